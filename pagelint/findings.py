"""What a run reports."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from pagelint.source.codec import stored
from pagelint.source.places import Location

Level = Literal["advice", "warning", "error"]
LEVELS: tuple[Level, ...] = ("advice", "warning", "error")
FixLevel = Literal["safe", "unsafe", "shown"]


@stored
@dataclass(frozen=True, slots=True)
class Grade:
    """A level, and the reason for it as a plain clause: "the rows are one user's own"."""

    level: Level
    reason: str

    @property
    def rank(self) -> int:
        return LEVELS.index(self.level)

    def doubted(self, reason: str | None, level: Level = "advice") -> Grade:
        """The grade lowered to `level` if there is a reason for doubt. It is never raised."""
        return Grade(level, reason) if reason and LEVELS.index(level) < self.rank else self


@stored
@dataclass(frozen=True, slots=True)
class EntryPoint:
    """A view, task, command or function from which a finding is reached."""

    name: str
    location: Location
    handles_requests: bool


@stored
@dataclass(frozen=True, slots=True)
class Route:
    """One way to a finding: the calls that lead to it, outermost first.

    A `noqa` or a baseline entry on any of the steps accepts this route alone.
    """

    steps: tuple[Location, ...]
    grade: Grade
    entry_point: EntryPoint | None = None
    # Where the query begins that this route brings.
    origin: Location | None = None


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

    level: FixLevel
    message: str
    edits: tuple[Edit, ...] = ()
    code: str = ""
    # Why it is not of a higher level, as a plain clause.
    reason: str = ""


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
    # Those of its worst route.
    level: Level = "warning"
    reason: str = ""
    routes: tuple[Route, ...] = ()
    # The models whose rows it concerns, as "app.Model" or by their name alone.
    tables: tuple[str, ...] = ()
    # What one run of the code costs, for the ranking: "an exact total of `Post` rows".
    cost: str = ""
    counts_per_row: int = 0
    # Set only where the sizes file says that the set is large.
    rows_examined: int = 0

    def callers(self, route: Route) -> list[Location]:
        """The steps by which a route enters a shared finding, which it names as related places."""
        steps = route.steps
        outer = steps[: steps.index(self.location)] if self.location in steps else steps
        return [r.location for r in self.related if r.location in outer]

    def with_routes(self, keep: Callable[[Route], object]) -> Finding | None:
        """The finding as these routes alone give it, or None if there is none."""
        routes = tuple(filter(keep, self.routes))
        if len(routes) == len(self.routes):
            return self
        if not routes:
            return None
        gone = {place for route in self.routes for place in (*route.steps, route.origin)}
        gone -= {place for route in routes for place in (*route.steps, route.origin)}
        worst = max((route.grade for route in routes), key=lambda grade: grade.rank)
        related = tuple(r for r in self.related if r.location not in gone)
        return replace(self, routes=routes, related=related, level=worst.level, reason=worst.reason)
