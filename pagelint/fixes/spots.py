"""Finds the very node that a fix edits."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.project.spots import (
    Spot,
    Unfixable,
    around,
    descend,
    is_definition,
    line_start,
    start_of,
)
from pagelint.project.symbols import ModuleInfo, Site
from pagelint.source import facts

if TYPE_CHECKING:
    from pagelint.project.index import Index

__all__ = ["Spot", "Unfixable", "around", "is_definition", "line_start", "start_of"]

_LANGUAGES: tuple[facts.Language, ...] = ("django", "jinja")


def find(index: Index, site: Site | None) -> Spot:
    """The innermost node with exactly this range. Raises `Unfixable` if there is none."""
    spot = around(index, site)
    if spot.site != site:
        raise Unfixable
    return spot


def find_in_template(index: Index, site: Site) -> Spot:
    """As `find`, in whichever of the two languages reads an expression there."""
    source = index.sources.text(site.path).text
    for language in _LANGUAGES:
        template = index.template(site.path, language)
        if isinstance(template, ModuleInfo):
            spot = descend(template, source, site)
            if spot is not None and spot.site == site:
                return spot
    raise Unfixable


def line_end(source: str, offset: int) -> int:
    end = source.find("\n", offset)
    return len(source) if end < 0 else end
