"""What the analysis is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

# Called with the stage's name, the files done and the files in all.
Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Knowledge:
    """What the settings tell the analysis about the project."""

    # Models known to stay small: "Model", "app.Model" or a table's name.
    bounded: tuple[str, ...] = ()
    # ("Model.field", "Child" or "Child.foreign_key") declares a counter; a None denies one.
    counters: tuple[tuple[str, str | None], ...] = ()
    dialect: str = "postgres"


@dataclass(frozen=True)
class Job:
    # Every Python file and template of the project, by its path from the root.
    files: Mapping[str, bytes]
    codes: frozenset[str]
    knowledge: Knowledge = Knowledge()
    cache_dir: Path | None = None
    processes: int = 1
    progress: Progress | None = None
    # Receives what --verbose prints.
    note: Callable[[str], None] | None = None
