"""Which counts are totals of a page's set, and which of those are wrong or dear."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from pagelint.flow.events.pages import Page
from pagelint.flow.events.reads import Count, Measure
from pagelint.flow.values.query import Query
from pagelint.judge.paging import pages, seeks
from pagelint.source.places import Span

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence


def numbers_of_rows(evidence: Evidence) -> list[Occurrence[Any]]:
    """Counts, and lengths of lists of rows."""
    counts = [seen for seen in evidence.in_context(Count) if not seen.action.mixed]
    return [*counts, *evidence.in_context(Measure)]


def pages_by_trace(evidence: Evidence) -> dict[int, list[Occurrence[Page]]]:
    found = defaultdict(list)
    for seen in pages.pages(evidence):
        found[id(seen.trace)].append(seen)
    return found


def _numbered(evidence: Evidence) -> set[Span]:
    return {seen.event.site for seen in pages.pages(evidence) if pages.is_numbered(evidence, seen)}


def _conditions(query: Query) -> set[tuple[str, str]]:
    return {(condition.op, condition.column) for condition in query.filters}


def page_beside(evidence: Evidence, seen: Occurrence[Any]) -> Occurrence[Page] | None:
    """The page of the counted set that the same request takes."""
    counted: Query = seen.action.query
    for other in evidence.derived(pages_by_trace).get(id(seen.trace), ()):
        query = other.action.query
        if query.model != counted.model or query.shape == "count":
            continue
        if counted.opaque and counted.origin != query.origin:
            continue  # its filters are not in sight, so nothing says that they are the page's
        # A helper that takes any page costs as much for the caller that wants the first.
        if other.event.site in evidence.derived(_numbered) or other.action.pager:
            same = _conditions(counted) == _conditions(query)
        else:
            same = _conditions(counted) <= _conditions(query) and seeks.is_seeking(evidence, query)
        if same:
            return other
    return None
