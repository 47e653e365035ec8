"""What the settings tell the analysis."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Knowledge:
    """What the settings tell the analysis about the project."""

    # Models known to stay small: "Model", "app.Model" or a table's name.
    bounded: tuple[str, ...] = ()
    # ("Model.field", "Child" or "Child.foreign_key") declares a counter; a None denies one.
    counters: tuple[tuple[str, str | None], ...] = ()
    dialect: str = "postgres"
    # Models known to grow, named as in `bounded`.
    growing: tuple[str, ...] = ()
