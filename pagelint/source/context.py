"""Files that a project's imports reach but that are not its own: they are read, never checked."""

from __future__ import annotations

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pagelint.source import discovery, workspace
from pagelint.source.discovery import Listing
from pagelint.source.globs import Globs
from pagelint.source.links import link_entry

# These only choose what to parse, so a match too many costs nothing but time.
_IMPORT = re.compile(
    rb"^([ \t]*)(?:from +([\w.]+) +import +(\([^()]*\)|.*)|import +([\w., ]+))", re.MULTILINE
)
# Models and hooks take effect without being imported.
_DECLARING = re.compile(rb"ForeignKey|ManyToMany|OneToOne|@receiver|listens_for|\.listen\(|sender=")


def context_files(root: Path, listing: Listing) -> dict[str, bytes]:
    """Entries for a job's files, by their paths from the root, which may start with ".."."""
    links: dict[str, bytes] = {}
    folders = {_relative(other, root): other for other in workspace.dependencies(root)}
    for link, target in listing.links.items():
        if target.is_relative_to(root):
            links[link_entry(link, _relative(target, root))] = b""
        elif os.path.exists(target / "__init__.py") and not root.is_relative_to(target):
            folders[link] = target
    if not folders:
        return links
    others: dict[str, bytes] = {}
    for prefix, folder in folders.items():
        others |= _read(folder, discovery.list_files(folder, Globs([])).files, f"{prefix}/")
    return links | _reached(_read(root, listing.files, ""), others)


def _read(folder: Path, paths: list[str], prefix: str) -> dict[str, bytes]:
    files = {}
    for path in paths:
        with suppress(OSError):
            files[prefix + path] = discovery.read(folder / path)
    return files


def _reached(own: Mapping[str, bytes], others: Mapping[str, bytes]) -> dict[str, bytes]:
    """Each member of a large workspace would otherwise analyse all of its shared core again."""
    by_ending = defaultdict(list)
    for path in (path for path in others if path.endswith(".py")):
        parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
        for start in range(len(parts)):
            by_ending["/".join(parts[start:])].append(path)
    kept: dict[str, bytes] = {}
    pending = [name for path, data in own.items() for name in _imported(path, data, nested=True)]
    if not any(name in by_ending for name in pending):
        return kept
    for path, data in others.items():
        if not path.endswith(".py") or _DECLARING.search(data):
            kept[path] = data
            pending += _imported(path, data, nested=False)
    while pending:
        for path in by_ending.pop(pending.pop(), ()):
            kept[path] = others[path]
            pending += _imported(path, others[path], nested=False)
    return kept


def _imported(path: str, data: bytes, nested: bool) -> Iterator[str]:
    """The modules and packages that a file may import, with slashes for dots."""
    for match in _IMPORT.finditer(data) if path.endswith(".py") else ():
        indent, source, members, plain = (part.decode("latin-1") for part in match.groups(b""))
        if indent and not nested:
            continue
        level = len(source) - len(source.lstrip("."))
        folder = "/".join(path.split("/")[:-level]) if level else ""
        package = posixpath.join(folder, source.lstrip(".").replace(".", "/"))
        for name in re.findall(r"[\w.]+", members + plain) or [""]:
            module = posixpath.join(package, name.replace(".", "/"))
            while module := module.rstrip("/"):
                yield module
                module = module.rpartition("/")[0]


def _relative(path: Path, root: Path) -> str:
    try:
        return Path(os.path.relpath(path, root)).as_posix()
    except ValueError:  # it is on another drive
        return path.as_posix()
