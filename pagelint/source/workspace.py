"""The other projects on this disk that a project depends on, as its `pyproject.toml` says."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pagelint.source.discovery import PYPROJECT, read

_NAME = re.compile(r"\s*([A-Za-z0-9][\w.-]*)")
# PDM and Hatch write a path as a URL that starts at a placeholder for the project's root.
_BY_PATH = re.compile(r"(?:\$\{PROJECT_ROOT\}|\{root:uri\})/([^#\s;]+)")


def dependencies(root: Path) -> list[Path]:
    """The roots of workspace members and path dependencies, direct or not."""
    found = [root]
    for project in found:
        for other in _direct(project):
            other = Path(os.path.realpath(other))
            if other not in found and os.path.isdir(other):
                found.append(other)
    return found[1:]


def _direct(root: Path) -> Iterator[Path]:
    document = _load(root)
    lists = [
        _table(document, "project").get("dependencies"),
        *_table(document, "project", "optional-dependencies").values(),
    ]
    required = [r for one in lists if isinstance(one, list) for r in one if isinstance(r, str)]
    yield from (root / match[1] for text in required if (match := _BY_PATH.search(text)))
    for tool in (("uv", "sources"), ("poetry", "dependencies")):
        for source in _table(document, "tool", *tool).values():
            path = source.get("path") if isinstance(source, dict) else None
            if isinstance(path, str) and "\0" not in path:
                yield root / path
    if names := {_normalised(text) for text in required}:
        yield from (member for member in _members(root) if _name_of(member) in names)


def _members(root: Path) -> list[Path]:
    """The projects of the nearest workspace that holds this one."""
    for top in (root, *root.parents):
        tools = _table(_load(top), "tool")
        for table in (
            _table(tools, "uv", "workspace"),
            _table(tools, "rye", "workspace"),
            _table(tools, "hatch", "envs", "default", "workspace"),
        ):
            if isinstance(patterns := table.get("members"), list):
                return [top, *(found for p in patterns for found in _matching(top, p))]
        if os.path.exists(top / ".git"):
            break
    return []


def _matching(top: Path, pattern: object) -> list[Path]:
    from glob import glob

    valid = isinstance(pattern, str) and "\0" not in pattern
    return [top / path for path in sorted(glob(str(pattern), root_dir=top))] if valid else []


def _name_of(root: Path) -> str | None:
    name = _table(_load(root), "project").get("name")
    return _normalised(name) if isinstance(name, str) else None


def _normalised(requirement: str) -> str:
    match = _NAME.match(requirement)
    return re.sub(r"[-_.]+", "-", match[1]).lower() if match else ""


def _load(root: Path) -> dict[str, Any]:
    """A file that can't be read is reported when its own project is checked."""
    try:
        return tomllib.loads(read(root / PYPROJECT).decode("utf-8-sig"))
    except (OSError, ValueError, RecursionError):
        return {}


def _table(document: dict[str, Any], *keys: str) -> dict[str, Any]:
    found: Any = document
    for key in keys:
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}
