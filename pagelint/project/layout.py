"""Which file an import or a template name means."""

from __future__ import annotations

import posixpath
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pagelint.project.hints import SIGN_UP
from pagelint.source.links import links_in

_TEMPLATE_FOLDERS = ("templates", "jinja2")


class Layout:
    def __init__(self, paths: Sequence[str]) -> None:
        self.python = [path for path in paths if path.endswith(".py")]
        self._files = {path[:-3].removesuffix("/__init__"): path for path in self.python}
        if "__init__" in self._files:
            self._files[""] = self._files.pop("__init__")
        # Each linked module is known by both names, and leads to the one file.
        seen_as = {path: path for path in self.python}
        for link, target in links_in(paths).items():
            for path in self.python:
                if path == target or path.startswith(f"{target}/"):
                    seen_as[alias := link + path.removeprefix(target)] = path
                    self._files.setdefault(alias[:-3].removesuffix("/__init__"), path)
        self._folders = {folder for path in seen_as for folder in _folders(path)}
        self._packages = {posixpath.dirname(p) for p in seen_as if p.endswith("__init__.py")}
        self._top_packages: dict[str, list[str]] = defaultdict(list)
        for folder in sorted(self._packages - {""}):
            if self._is_import_root(posixpath.dirname(folder)):
                self._top_packages[posixpath.basename(folder)].append(folder)
        self._imported: dict[tuple[str, str, int], str | None] = {}
        self._roots: dict[str, list[str]] = {}
        self._endings: dict[str, list[str]] = defaultdict(list)
        for stem in sorted(self._files.keys() | self._folders):
            self._endings[stem.rpartition("/")[2]].append(stem)
        self._templates: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            if not path.endswith((".py", "/")):
                self._templates[posixpath.basename(path)].append(path)

    def in_folders(self, *names: str) -> list[str]:
        """The Python files that lie, at any depth, in a folder with one of these names."""
        return [path for path in self.python if not set(names).isdisjoint(path.split("/")[:-1])]

    def has_sign_up(self) -> bool:
        """Whether a module or a template is named for signing up."""
        return any(map(SIGN_UP, (*map(posixpath.basename, self.python), *self._templates)))

    def _is_import_root(self, folder: str) -> bool:
        return (
            not folder
            or folder not in self._packages
            or posixpath.join(folder, "manage") in self._files
        )

    def file(self, stem: str) -> str | None:
        return self._files.get(stem)

    def exists(self, stem: str) -> bool:
        return stem in self._files or stem in self._folders

    def imported(self, importer: str, module: str, level: int) -> str | None:
        """The stem of the project's module that `importer` means, if it is one of the project's."""
        key = importer, module, level
        if key not in self._imported:
            self._imported[key] = self._find(importer, module.replace(".", "/"), level)
        return self._imported[key]

    def _find(self, importer: str, tail: str, level: int) -> str | None:
        if level:
            folder = importer
            for _ in range(level):
                folder = posixpath.dirname(folder)
            stem = posixpath.join(folder, tail).rstrip("/")
            return stem if self.exists(stem) else None
        top = tail.partition("/")[0]
        if importer not in self._roots:
            self._roots[importer] = [*filter(self._is_import_root, _folders(importer)), "src"]
        holders = [package.rpartition("/")[0] for package in self._top_packages.get(top, ())]
        for root in self._roots[importer] + holders:
            stem = f"{root}/{tail}" if root else tail
            # A folder without `__init__.py` may be a namespace package, and not on the path.
            if top in sys.stdlib_module_names and root and f"{root}/manage" not in self._files:
                continue
            # A file that imports its own name means the library it is named after.
            if self.exists(stem) and self.file(stem) != importer:
                return stem
        # The root may itself be the package, whose name no path holds.
        rest = tail.partition("/")[2]
        if "" in self._packages and top not in _LIBRARIES and rest in self._files and rest:
            return rest
        return None

    def ending_in(self, module: str) -> list[str]:
        """The files whose dotted name ends so."""
        tail = "/" + module.replace(".", "/")
        stems = self._endings.get(tail.rpartition("/")[2], ())
        return [self._files[s] for s in stems if s in self._files and f"/{s}".endswith(tail)]

    def elsewhere(self, module: str) -> list[str]:
        """The stems that `module` would mean if other folders were on `sys.path`."""
        if module.partition(".")[0] in _LIBRARIES:
            return []
        tail = "/" + module.replace(".", "/")
        return [s for s in self._endings.get(tail.rpartition("/")[2], ()) if f"/{s}".endswith(tail)]

    def template(self, name: str, user: str) -> str | None:
        """The template of that name; of several, the one nearest to the file that asks."""
        if name.startswith(("./", "../")):
            name = posixpath.normpath(posixpath.join(posixpath.dirname(user), name))
        name = "/" + name.lstrip("/")
        found = [
            path
            for path in self._templates.get(posixpath.basename(name), ())
            if f"/{path}".endswith(name) and path != user
        ]

        def rank(path: str) -> tuple[bool, int, int]:
            rooted = f"/{path}".removesuffix(name).endswith(_TEMPLATE_FOLDERS)
            return rooted, len(posixpath.commonpath([path, user])), -len(path)

        return max(found, key=rank, default=None)


def is_jinja(path: str) -> bool:
    """By a folder or an extension. A template called "about_jinja.html" says nothing."""
    folder, _, name = path.lower().rpartition("/")
    return "jinja" in folder or not {"jinja", "jinja2", "j2"}.isdisjoint(name.split(".")[1:])


_LIBRARIES = sys.stdlib_module_names | {
    *("django", "flask", "rest_framework", "sqlalchemy", "tortoise", "fastapi", "peewee"),
    *("alembic", "celery", "pydantic", "starlette", "sqlmodel", "jinja2", "graphene"),
}


def _folders(path: str) -> Iterator[str]:
    while path:
        path = posixpath.dirname(path)
        yield path
