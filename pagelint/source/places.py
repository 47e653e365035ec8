"""The two ways to name a place: by offsets inside the analysis, and by rows in reports."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from pagelint.source.codec import stored


@stored
@dataclass(slots=True, unsafe_hash=True, order=True)
class Span:
    """A range of characters in a file."""

    path: str
    start: int
    end: int

    def holds(self, other: Span) -> bool:
        return self.path == other.path and self.start <= other.start and other.end <= self.end


@stored
@dataclass(frozen=True, slots=True, order=True)
class Location:
    """A range in a file. The path is relative to the project root, with forward slashes.

    Rows and columns count characters from 1, a BOM aside; the end is just past the range.
    """

    path: str
    row: int
    column: int
    end_row: int
    end_column: int


def relative(path: Path, start: str | None = None) -> str:
    """From the working directory, or `start`, if it lies there; else absolute."""
    base = os.path.realpath(start) if start else os.getcwd()
    return str(path).removeprefix(os.path.join(base, "")).replace(os.sep, "/")
