"""The check that all shown code passes: pasted into its file, it brings no fault of its own.

A fault that the file has already does not count against it.
"""

from __future__ import annotations

import ast
import builtins
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes import references
from pagelint.fixes.outline import Outline, first_line, parsed
from pagelint.fixes.scopes import Definition, Scope, scopes_of
from pagelint.source import facts
from pagelint.source.templates import parse_template

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_BUILT_IN = frozenset(dir(builtins))
_ONLY_PYTHON_2 = {"iteritems()", "itervalues()", "import urlparse", "from urlparse", "urllib2"}
_ONLY_PYTHON_2 |= {"cStringIO", "xrange", "basestring", "__unicode__", "__metaclass__"}
_ONLY_PYTHON_3 = re.compile(r"""[ (=]f["'].*\{|^ *async def |^ *def .*\) *->|super\(\)\.""", re.M)
_NEWER_NODES = (ast.NamedExpr, ast.JoinedStr, ast.AnnAssign, ast.YieldFrom, ast.Await)


@dataclass(frozen=True)
class Block:
    """Code in place of `count` lines from line `first` on."""

    first: int
    count: int
    code: str


def pasted(text: str, blocks: Iterable[Block]) -> str:
    lines = text.split("\n")
    for block in reversed(list(blocks)):
        start = block.first - 1
        lines[start : start + block.count] = block.code.split("\n") if block.code else []
    return "\n".join(lines)


def objection(evidence: Evidence, path: str, blocks: list[Block], imports: str) -> str:
    """Why the blocks, with the imports at the top, can't be pasted into the file, if they can't."""
    sources = evidence.index.sources
    old = sources.text(path).text
    if path.endswith(".py"):
        outline = evidence.derived(_outline, path)
        replaced = [range(one.first - 1, one.first - 1 + one.count) for one in blocks]
        old = outline.around(replaced, "\n".join([imports, *(one.code for one in blocks)]))
        return next(faults(old, pasted(old, blocks), imports, evidence.derived(_is_python_2)), "")
    new = pasted(old, blocks)
    languages: tuple[facts.Language, ...] = ("django", "jinja")
    read = (one for one in languages if isinstance(sources.template(path, one), facts.Module))
    parses = any(isinstance(parse_template(new, one), facts.Module) for one in read)
    return "" if parses else "the template does not parse"


def _outline(evidence: Evidence, path: str) -> Outline:
    return Outline(evidence.index.sources.text(path).text)


def statement(message: str, code: str) -> Fix | None:
    """Code that has no place in the project yet, such as a migration's operation or an index."""
    is_whole = code and not re.search(r"\.\.\.|…", code)
    return Fix("shown", message, code=code) if is_whole else None


def faults(old: str, new: str, imports: str = "", is_python_2: bool = False) -> Iterator[str]:
    """What is wrong with a Python file's new text, and was not with its old one."""
    try:
        before, after = _Version(old), _Version(new, imports)
        changed = after.unlike(before)
        with warnings.catch_warnings(action="ignore"):
            # Only the compiler sees a misplaced `await` or `break`. Nothing is run.
            compile(ast.Module(changed, []), "", "exec", dont_inherit=True)
        was, now = before.scopes(after), after.scopes(before)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        yield "it does not parse"
        return
    marks = _marks(changed) - _marks(before.unlike(after))
    if marks["placeholder"]:
        yield "it has a placeholder"
    if marks["newer"] and is_python_2:
        yield "it needs Python 3"
    starred = set(re.findall(r"\w+", old)) if "*" in was[""].bound else set()
    for scope in now.values():
        earlier = was.get(scope.name) or Scope(scope.name, was[""], scope.is_function)
        yield from _unbound(earlier, scope, starred)
        yield from _hidden(earlier, scope, was.values(), starred - after.passed_on())


def _unbound(old: Scope, new: Scope, starred: set[str]) -> Iterator[str]:
    for name in new.early:
        if name in old.bound and name not in new.bound:
            yield f"`{name}` is still read, but no longer bound"
        elif _may_fail(new, name, starred):
            known = old.early[name] if _may_fail(old, name, starred) else 0
            if new.early[name] > known:
                yield f"`{name}` may be read before it is bound"


def _may_fail(scope: Scope, name: str, starred: set[str]) -> bool:
    """Whether a read fails that comes before the scope's own bindings of the name."""
    owner = scope.owner(name)
    if owner is scope and scope.is_function:
        return True
    if owner is scope:  # a class or a module goes on to look outside
        owner = scope.parent and scope.parent.owner(name)
    return owner is None and name not in _BUILT_IN and name not in starred


def _hidden(old: Scope, new: Scope, every: Iterable[Scope], starred: set[str]) -> Iterator[str]:
    for name, times in new.bound.items():
        if name in old.bound and times > max(old.bound[name], 1):
            yield f"`{name}` is given another value"
        elif name not in old.bound and (old.owner(name) or name in _BUILT_IN or name in starred):
            inside = (one for one in every if f"{one.name}.".startswith(f"{new.name}."))
            if not new.name or any(one.early[name] for one in inside):
                yield f"`{name}` hides a name that is in use"
    for name in new.reads - old.reads:
        owner = new.owner(name)
        if name in _BUILT_IN and owner and new.calls[name] > old.calls[name]:
            yield f"`{name}` is not the built-in one here"
        elif owner and owner.parent and owner.is_function and name not in owner.imported:
            outer = owner.parent.owner(name)
            if outer and name in outer.imported and old.bound:
                yield f"a variable hides `{name}` here"


def _marks(statements: list[ast.stmt]) -> Counter[str]:
    found = Counter[str]()
    for node in (node for one in statements for node in ast.walk(one)):
        found["placeholder"] += isinstance(node, ast.Constant) and node.value is Ellipsis
        is_super = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "super"
        found["newer"] += (
            isinstance(node, _NEWER_NODES)
            or getattr(node, "attr", "") == "fromisoformat"
            or getattr(node, "annotation", None) is not None
            or (is_super and not getattr(node, "args", ()))
        )
    return found


class _Version:
    """One text of a file. Only the statements and functions that differ are looked into."""

    def __init__(self, text: str, imports: str = "") -> None:
        self.lines, self.body = text.split("\n"), parsed(text).body
        self.imports = ast.parse(imports).body

    def _text(self, node: ast.stmt) -> tuple[str, ...]:
        return tuple(self.lines[first_line(node) - 1 : node.end_lineno])

    def passed_on(self) -> set[str]:
        """The new imports from a package that the file has a star import of: the same names."""

        def package(node: ast.ImportFrom) -> str:
            return "." if node.level else (node.module or "").partition(".")[0]

        own, new = (
            [node for node in body if isinstance(node, ast.ImportFrom)]
            for body in (self.body, self.imports)
        )
        starred = {package(node) for node in own if node.names[0].name == "*"}
        return {alias.name for node in new if package(node) in starred for alias in node.names}

    def unlike(self, other: _Version) -> list[ast.stmt]:
        known = set(map(other._text, other.body))
        return [node for node in self.body if self._text(node) not in known]

    def scopes(self, other: _Version) -> dict[str, Scope]:
        inside = (node for one in other.unlike(self) for node in ast.walk(one))
        known = {other._text(node) for node in inside if isinstance(node, Definition)}
        lines = [range(one.lineno, (one.end_lineno or 0) + 1) for one in self.unlike(other)]

        def differs(node: Definition) -> bool:
            return any(node.lineno in span for span in lines) and self._text(node) not in known

        return scopes_of(ast.Module([*self.imports, *self.body], []), differs)


def _is_python_2(evidence: Evidence) -> bool:
    """Whether the project has words of Python 2, and no file with them has any of Python 3."""
    sources = evidence.index.sources
    found = (site for word in _ONLY_PYTHON_2 for site in references.occurrences(evidence, word))
    paths = {site.path for site in found if site.path.endswith(".py")}
    paths |= set(sources.saying("super().")) if paths else set()
    newer = (path for path in paths if _ONLY_PYTHON_3.search(sources.text(path).text))
    return bool(paths) and not any(path.endswith(".py") for path in newer)
