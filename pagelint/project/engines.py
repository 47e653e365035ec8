"""Which engine a Django project's `TEMPLATES` setting gives a template to."""

from __future__ import annotations

import re
from dataclasses import dataclass

from pagelint.project.index import Index
from pagelint.project.layout import is_jinja
from pagelint.project.symbols import FunctionInfo, Scope, Variable, keyword
from pagelint.source import facts
from pagelint.source.walk import walk

# django-jinja's `match_regex`, in the form that its manual gives: "^(?!admin/|mail/).*". Any other
# pattern is not run, since it could take for ever.
_EXCLUDING = re.compile(r"\^?\(\?!([\w/|.()-]+)\)(?:\.\*)?\$?")


@dataclass(frozen=True)
class _Engine:
    language: facts.Language
    # The last names of the folders that it looks in; none if it may look anywhere.
    folders: tuple[str, ...]
    extensions: tuple[str, ...] = ("",)
    excluded: tuple[str, ...] = ()

    def loads(self, path: str, name: str) -> bool:
        folder = f"/{path}".removesuffix(f"/{name.lstrip('/')}")
        is_there = not self.folders or folder.endswith(self.folders)
        return is_there and name.endswith(self.extensions) and not name.startswith(self.excluded)


def languages(index: Index, path: str, name: str) -> list[facts.Language]:
    """What the file may be written in when Django loads it by `name`, the likelier first."""
    engines = index.memo.get("engines", lambda: _engines(index), ())
    chosen = [engine.language for engine in engines if engine.loads(path, name)]
    only_jinja = {engine.language for engine in engines} == {"jinja"}
    chosen = chosen or ["jinja" if only_jinja or is_jinja(path) else "django"]
    # Options that are out of sight may hand it to another of the engines.
    return list(dict.fromkeys([*chosen, *(engine.language for engine in engines)]))


def _engines(index: Index) -> tuple[_Engine, ...]:
    setting = index.setting("TEMPLATES")
    if setting is None or setting.value is None:
        return ()
    scope, found = setting.scope, []
    for node in walk([setting.value]):
        table = _followed(index, scope, node) if isinstance(node, facts.Name) else node
        backend = index.constant(scope, _entry(index, scope, table, "BACKEND"))
        if isinstance(backend, str) and table is not None:
            found.append(_engine(index, scope, table, backend))
    return tuple(found)


def _engine(index: Index, scope: Scope, table: facts.Node, backend: str) -> _Engine:
    if "jinja" not in backend.lower():
        return _Engine("django", _folders(index, scope, table, "templates"))
    if not backend.startswith("django_jinja."):
        return _Engine("jinja", _folders(index, scope, table, "jinja2"))
    options = _entry(index, scope, table, "OPTIONS")
    written = _entry(index, scope, options, "match_extension")
    ending = index.constant(scope, written) if written else ".jinja"
    endings = ending if isinstance(ending, tuple) else (ending,)
    regex = _EXCLUDING.fullmatch(
        str(index.constant(scope, _entry(index, scope, options, "match_regex")))
    )
    excluded = tuple(re.findall(r"[\w/.-]{2,}", regex[1])) if regex else ()
    return _Engine("jinja", (), tuple(str(one or "") for one in endings), excluded)


def _folders(index: Index, scope: Scope, table: facts.Node, in_apps: str) -> tuple[str, ...]:
    listed = _entry(index, scope, table, "DIRS")
    found = [in_apps]
    for item in listed.items if isinstance(listed, facts.Display) else filter(None, [listed]):
        parts = walk(filter(None, [_followed(index, scope, item)]))
        words = [n.value for n in parts if isinstance(n, facts.Constant)]
        if not words or not isinstance(words[-1], str):
            return ()
        found.append(words[-1].strip("/").rpartition("/")[2])
    return tuple(f"/{name}" for name in found)


def _followed(index: Index, scope: Scope, node: facts.Node | None) -> facts.Node | None:
    found = index.resolve(scope, node) if isinstance(node, facts.Name) else None
    return found.value if isinstance(found, Variable) else node


def _entry(index: Index, scope: Scope, table: facts.Node | None, key: str) -> facts.Node | None:
    found = keyword(table, key) if isinstance(table, facts.Call) else None
    if isinstance(table, facts.Dictionary):
        entries = zip(table.keys, table.values, strict=True)
        found = next((v for k, v in entries if getattr(k, "value", None) == key), None)
    return _followed(index, scope, found)


def context_processors(index: Index) -> list[FunctionInfo]:
    """The project's functions that the setting lists."""

    def gather() -> list[FunctionInfo]:
        setting = index.setting("TEMPLATES")
        found = []
        for table in walk([setting.value] if setting and setting.value else []):
            listed = _entry(index, setting.scope, table, "context_processors") if setting else None
            for node in walk(filter(None, [listed])):
                module, _, name = str(getattr(node, "value", "")).rpartition(".")
                paths = index.layout.ending_in(module) if isinstance(node, facts.Constant) else []
                found += [index.lookup(index.module(path), name) for path in paths]
        return [one for one in dict.fromkeys(found) if isinstance(one, FunctionInfo)]

    return index.memo.get("processors", gather, [])
