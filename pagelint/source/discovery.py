"""Finds a project's root and its files."""

from __future__ import annotations

import os
import re
import stat
from dataclasses import dataclass, field
from pathlib import Path

from pagelint.source.globs import Gitignore, Globs
from pagelint.source.limits import MAX_BYTES, TEMPLATE_SUFFIXES

PYPROJECT = "pyproject.toml"

# Why a path is left out, as the end of "skipped PATH: ...".
TEST = "test code"
ENVIRONMENT = "a virtual environment, or installed or built files"
HIDDEN = "hidden"
IGNORED = "ignored by git"
LINKED = "a link to a folder"

_TEST = re.compile(r"/(tests?/|(test_[^/]*|[^/]*_test|tests|conftest)\.py\Z)")
_INSTALLED = frozenset({"site-packages", "dist-packages", "__pypackages__", "node_modules"})
# Also the names of real apps, so these are skipped only at the root and when not packages.
_BUILT = frozenset({"build", "dist", "_build", "htmlcov", "venv"})
# Too common to be taken for templates wherever they lie.
_PLAIN_SUFFIXES = (".txt", ".xml")
_TEMPLATE_FOLDER = re.compile(r"(template|jinja)[^/]*/", re.IGNORECASE)


@dataclass
class Listing:
    """What lies under a root. Paths start there, with forward slashes; a folder's ends in one."""

    files: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    # Folders that are the roots of other projects.
    nested: list[str] = field(default_factory=list)
    unlistable: dict[str, OSError] = field(default_factory=dict)
    # Links to folders, and links to files that are listed under their own names.
    links: dict[str, Path] = field(default_factory=dict)


def nearest(folder: Path, marker: str) -> Path | None:
    return next((f for f in (folder, *folder.parents) if os.path.exists(f / marker)), None)


def marked_root(folder: Path) -> Path | None:
    return nearest(folder, PYPROJECT) or nearest(folder, ".git")


def import_root(file: Path) -> Path:
    """The root for a file that is in no project: the folder from which it would be imported."""
    if managed := nearest(file.parent, "manage.py"):
        return managed
    folder = file.parent
    while os.path.exists(folder / "__init__.py") and folder.parent.name not in {"", *_INSTALLED}:
        folder = folder.parent
    return folder


def is_source(path: str) -> bool:
    if path.endswith(_PLAIN_SUFFIXES):
        return _TEMPLATE_FOLDER.search(path) is not None
    return path.endswith((".py", ".pyw", *TEMPLATE_SUFFIXES))


def reason_by_name(path: str) -> str | None:
    return HIDDEN if "/." in f"/{path}" else TEST if _TEST.search(f"/{path}") else None


def read(path: str | Path) -> bytes:
    """The file's bytes, or enough of them to show that it is too large."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(0, "Not a regular file")  # opening a pipe would wait for ever
    with open(path, "rb") as file:
        return file.read(MAX_BYTES + 1) if status.st_size > MAX_BYTES else file.read()


def list_files(root: Path, include: Globs, only_packages: bool = False) -> Listing:
    """`only_packages` is for a guessed root, which may be a home folder full of other things."""
    listing = Listing()
    base = os.path.join(root, "")
    markers = {PYPROJECT} if os.path.exists(root / PYPROJECT) else {PYPROJECT, ".git"}
    pending: list[tuple[str, list[Gitignore], str | None]] = [("", _outer_gitignores(root), None)]
    while pending:
        folder, gitignores, inherited = pending.pop()
        try:
            with os.scandir(base + folder) as scan:
                entries = {entry.name: entry for entry in scan}
        except OSError as error:
            if not inherited:
                listing.unlistable[folder] = error
            continue
        if folder and not markers.isdisjoint(entries):
            if not inherited:
                listing.nested.append(folder)
            continue
        if ".gitignore" in entries:
            gitignores = [_gitignore(root / folder / ".gitignore", cut=len(folder)), *gitignores]
        for name, entry in entries.items():
            path = folder + name
            if entry.is_dir(follow_symlinks=False):
                if name == "__pycache__" or (only_packages and not folder and _is_other(entry)):
                    continue
                path += "/"
                reason = _folder_reason(entry, at_root=not folder)
            elif entry.is_symlink() and os.path.isdir(entry):
                listing.skipped[path + "/"] = LINKED
                if name.isidentifier() and not inherited and not _folder_reason(entry, not folder):
                    listing.links[path] = Path(os.path.realpath(entry))
                continue
            elif is_source(path):
                reason = reason_by_name(name)
            else:
                continue
            reason = reason or inherited
            if not reason and _is_ignored(path, name, gitignores):
                reason = IGNORED
            if reason and include.verdict(path):
                reason = None
            if reason:
                listing.skipped[path] = reason
            if path[-1] == "/":
                if not reason or (include.patterns and reason in (TEST, IGNORED)):
                    pending.append((path, gitignores, reason))
            elif not reason and entry.is_symlink() and _is_alias(entry, base):
                listing.links[path] = Path(os.path.realpath(entry))
            elif not reason:
                listing.files.append(path)
    listing.files.sort()
    listing.nested.sort()
    return listing


def _is_package(folder: os.DirEntry[str]) -> bool:
    return os.path.exists(f"{folder.path}/__init__.py")


def _is_other(folder: os.DirEntry[str]) -> bool:
    return not _is_package(folder) and not _TEMPLATE_FOLDER.search(folder.name + "/")


def _is_alias(link: os.DirEntry[str], base: str) -> bool:
    """Whether the link's target is listed under its own name."""
    target = os.path.realpath(link)
    return target.startswith(base) and is_source(target[len(base) :]) and os.path.isfile(target)


def _folder_reason(folder: os.DirEntry[str], at_root: bool) -> str | None:
    name = folder.name
    if (
        name in _INSTALLED
        or (at_root and name in _BUILT and not _is_package(folder))
        or os.path.exists(f"{folder.path}/pyvenv.cfg")
        or os.path.exists(f"{folder.path}/conda-meta")
    ):
        return ENVIRONMENT
    return reason_by_name(f"{name}/")


def _gitignore(file: Path, prefix: str = "", cut: int = 0) -> Gitignore:
    try:
        return Gitignore(os.fsdecode(read(file)).removeprefix("\ufeff"), prefix, cut)
    except OSError:
        return Gitignore("", prefix, cut)


def _outer_gitignores(root: Path) -> list[Gitignore]:
    top = nearest(root, ".git")
    if top is None:
        return []
    files = [(f, f / ".gitignore") for f in root.parents if f.is_relative_to(top)]
    found = [
        _gitignore(file, prefix="".join(f"{part}/" for part in root.relative_to(folder).parts))
        for folder, file in [*files, (top, top / ".git/info/exclude")]
    ]
    # Whoever checks a project that is ignored as a whole means it to be checked.
    return [] if _is_ignored(PYPROJECT, PYPROJECT, found) and root != top else found


def _is_ignored(path: str, name: str, gitignores: list[Gitignore]) -> bool:
    for gitignore in gitignores:
        if (verdict := gitignore.verdict(path, name)) is not None:
            return verdict
    return False
