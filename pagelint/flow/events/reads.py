"""The actions that read from the database."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from pagelint.flow.events.trace import Action, Event
from pagelint.flow.values.query import ANY_MODEL_STEP, PARAM, Annotation, Query
from pagelint.source.codec import stored
from pagelint.source.places import Span


@dataclass(slots=True, unsafe_hash=True)
class QueryAction(Action):
    query: Query

    def is_assumed(self) -> bool:
        query = self.query
        guessed = query.guessed and ANY_MODEL_STEP not in query.steps
        return bool(query.flags & PARAM) and (guessed or query.maybe_loaded)


@stored
@dataclass(slots=True, unsafe_hash=True)
class Count(QueryAction):
    """The rows of `query` are counted: by the database, unless they are `loaded` already."""

    has_result: ClassVar[bool] = True

    # What the ORM does with the query's order: "" if it has none, or if that is not known.
    # "dropped", "sent" (sorted for nothing), "needed" (it changes the number) or "invalid".
    order: str = ""
    # The expression for the counted query, where its order could be cleared.
    subject: Span | None = None
    # The same statement computes more than the count.
    mixed: bool = False
    # The database counts every row; the query's limit is only applied to the number.
    clamped: bool = False


@stored
@dataclass(slots=True, unsafe_hash=True)
class Measure(QueryAction):
    """The rows of `query` are loaded, and nothing but their number is taken."""

    has_result: ClassVar[bool] = True


@stored
@dataclass(slots=True, unsafe_hash=True)
class Read(QueryAction):
    """Any other read: "load", "get", "first", "exists" or "aggregate"."""

    detail: ClassVar[bool] = True

    how: str

    def worth_keeping(self, event: Event[Any]) -> bool:
        # Outside a loop, only the load of a whole set matters.
        return event.loop is not None or (self.how == "load" and not self.query.sliced)


@stored
@dataclass(slots=True, unsafe_hash=True)
class LazyLoad(Action):
    """A row's relation is used as it is; it costs a query unless it is `loaded`."""

    detail: ClassVar[bool] = True

    orm: str
    model: str
    relation: str
    row_flags: int
    loaded: bool
    maybe_loaded: bool
    guessed: bool
    via: str = ""

    def is_assumed(self) -> bool:
        return bool(self.row_flags & PARAM) and self.maybe_loaded


@stored
@dataclass(slots=True, unsafe_hash=True)
class Aggregate(QueryAction):
    """Aggregates are added to a query; `query` already has them among its annotations."""

    added: tuple[Annotation, ...]
    # The query runs here, so no later step can add a join or a filter.
    final: bool = False

    def reach(self) -> int:
        return 2


@stored
@dataclass(slots=True, unsafe_hash=True)
class Preload(Action):
    """A relation is named in an eager load; also as "a.b", where it is loaded for rows of "a"."""

    local: ClassVar[bool] = True

    relation: str


@stored
@dataclass(slots=True, unsafe_hash=True)
class BadTemplate(Action):
    """The code renders a template that can't be parsed."""

    path: str
    reason: str
    row: int
    column: int


@stored
@dataclass(slots=True, unsafe_hash=True)
class Skipped(Action):
    """Callers inherit it, since it is often they who supply what can't be read."""

    reason: str
