"""Queries on tables that have a covering index. Other reads are too many to keep."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pagelint.flow.events.reads import QueryAction
from pagelint.flow.events.trace import Event
from pagelint.flow.values.domain import Value, options
from pagelint.flow.values.query import PARAM, Query
from pagelint.project.symbols import FunctionInfo
from pagelint.source.codec import stored
from pagelint.source.places import Span

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame


@stored
@dataclass(slots=True, unsafe_hash=True)
class Search(QueryAction):
    """`how` is as for `Read`, or "returned" for a query that is handed to a caller out of sight."""

    how: str

    def is_assumed(self) -> bool:
        return self.how == "returned" or QueryAction.is_assumed(self)

    def worth_keeping(self, event: Event[Any]) -> bool:
        return self.how != "returned" or not event.depth


def note_search(frame: Frame, query: Query, how: str, site: Span) -> None:
    model = frame.schema.models.get(query.model)
    if model and not query.loaded and any(index.include for index in model.indexes):
        frame.emit(Search(query, how), site)


def note_result(frame: Frame, info: FunctionInfo, result: Value) -> None:
    for query in options(result):
        # A method of a query class only adds to what its caller began.
        if isinstance(query, Query) and not (query.custom and query.flags & PARAM and info.owner):
            note_search(frame, query, "returned", query.site)
