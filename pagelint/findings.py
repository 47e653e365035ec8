"""What a run reports."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from pagelint.source.codec import stored
from pagelint.source.places import Location

Level = Literal["safe", "unsafe", "shown"]


@stored
@dataclass(frozen=True, slots=True, order=True)
class Related:
    location: Location
    message: str


@stored
@dataclass(frozen=True, slots=True, order=True)
class Edit:
    """Text to put in a range's place. Its lines end in "\\n", whatever the file's do."""

    location: Location
    content: str


@stored
@dataclass(frozen=True, slots=True)
class Fix:
    """Safe and unsafe fixes have edits, applied all or none. A shown fix has code instead."""

    level: Level
    message: str
    edits: tuple[Edit, ...] = ()
    code: str = ""


@stored
@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    message: str
    location: Location
    help: str = ""
    related: tuple[Related, ...] = ()
    fix: Fix | None = None
    # For a finding in a template: the Python code that renders it, where flake8 reports it.
    view: Location | None = None
