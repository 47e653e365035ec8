"""What the settings tell the analysis."""

from __future__ import annotations

from dataclasses import dataclass, field

from pagelint.project.counter_setting import CounterSetting
from pagelint.project.paginator import Paginator
from pagelint.project.sizes import LARGE, Sizes


@dataclass(frozen=True)
class Knowledge:
    """What the settings tell the analysis about the project."""

    # Models known to stay small: "Model", "app.Model" or a table's name.
    bounded: tuple[str, ...] = ()
    counters: tuple[CounterSetting, ...] = ()
    dialect: str = "postgres"
    # Models known to grow, named as in `bounded`.
    growing: tuple[str, ...] = ()
    # What pagelint-sizes.json has, and the number of rows from which a set is large.
    sizes: Sizes = field(default_factory=Sizes)
    large: int = LARGE
    # The project's own paginators, and the decorators and base classes that mark its handlers.
    paginators: tuple[Paginator, ...] = ()
    handlers: tuple[str, ...] = ()
