"""Symbolic links within a project, as entries in its list of paths.

What an import means then depends on nothing but that list, which is all that the cache compares.
"""

from __future__ import annotations

from collections.abc import Iterable

_ARROW = " -> "


def link_entry(link: str, target: str) -> str:
    """No file's path ends in a slash."""
    return f"{link}{_ARROW}{target}/"


def links_in(paths: Iterable[str]) -> dict[str, str]:
    entries = (path[:-1].partition(_ARROW) for path in paths if path.endswith("/"))
    return {link: target for link, _, target in entries}
