"""Files that a project's imports reach but that are not its own: they are read, never checked."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from pagelint.source import discovery, workspace
from pagelint.source.discovery import Listing
from pagelint.source.globs import Globs
from pagelint.source.links import link_entry


def context_files(root: Path, listing: Listing) -> dict[str, bytes]:
    """Entries for a job's files, by their paths from the root, which may start with ".."."""
    files: dict[str, bytes] = {}
    folders = {_relative(other, root): other for other in workspace.dependencies(root)}
    for link, target in listing.links.items():
        if target.is_relative_to(root):
            files[link_entry(link, _relative(target, root))] = b""
        elif os.path.exists(target / "__init__.py") and not root.is_relative_to(target):
            folders[link] = target
    for prefix, folder in folders.items():
        for path in discovery.list_files(folder, Globs([])).files:
            with suppress(OSError):
                files[f"{prefix}/{path}"] = discovery.read(folder / path)
    return files


def _relative(path: Path, root: Path) -> str:
    try:
        return Path(os.path.relpath(path, root)).as_posix()
    except ValueError:  # it is on another drive
        return path.as_posix()
