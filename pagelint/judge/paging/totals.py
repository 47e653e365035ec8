"""Which counts are totals of a page's set."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from pagelint.flow import surroundings, uses
from pagelint.flow.events.pages import Page
from pagelint.flow.events.reads import Count, Measure
from pagelint.flow.values.query import Condition, Operand, Query
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import filters, pages, seeks
from pagelint.source.places import Span


def numbers_of_rows(evidence: Evidence) -> list[Occurrence[Any]]:
    """Counts, and lengths of lists of rows."""
    counts = [seen for seen in evidence.in_context(Count) if not seen.action.mixed]
    return [*counts, *evidence.in_context(Measure)]


def use_of(evidence: Evidence, seen: Occurrence[Any]) -> uses.NumberUse:
    return uses.number_use(evidence.index, seen.event.use_site or seen.event.site)


def comparison_past(evidence: Evidence, seen: Occurrence[Any], limit: Operand) -> Span | None:
    """A comparison that asks whether the number is above its own limit."""
    for test in use_of(evidence, seen).comparisons:
        strictly = test.op in (">", "<=")
        if isinstance(test.constant, int) and isinstance(limit.constant, int):
            exceeds = test.constant + strictly == limit.constant + 1
        else:
            exceeds = strictly and uses.are_alike(evidence.index, test.other, limit.site)
        if exceeds and test.op in (">", ">=", "<", "<="):
            return test.site
    return None


def _numbered(evidence: Evidence) -> set[Span]:
    return {seen.event.site for seen in pages.pages(evidence) if pages.is_numbered(evidence, seen)}


def is_series(evidence: Evidence, seen: Occurrence[Page]) -> bool:
    """A helper that takes any page is one of a series for the caller that wants the first, too."""
    return seen.action.pager is not None or seen.event.site in evidence.derived(_numbered)


def leaves(conditions: Iterable[Condition]) -> Iterator[Condition]:
    """The comparisons in the conditions, however these combine them."""
    for condition in conditions:
        yield from leaves(condition.parts) if condition.parts else (condition,)


def _conditions(query: Query) -> set[tuple[object, ...]]:
    found = {(c.op, c.column, c.operand and c.operand.constant) for c in query.filters}
    return {*found, (query.parent.model, query.parent.relation)} if query.parent else {*found}


def _is_instead(evidence: Evidence, count: Occurrence[Any], page: Occurrence[Page]) -> bool:
    """Whether a request gets the count or the page, and never both."""
    ours, theirs = set(count.event.chain), set(page.event.chain)
    pairs = product(ours - theirs, theirs - ours)
    return any(surroundings.returns_before(evidence.index, *pair) for pair in pairs)


def page_beside(evidence: Evidence, seen: Occurrence[Any]) -> Occurrence[Page] | None:
    """The page of the counted set that the same request takes."""
    counted: Query = seen.action.query
    for other in pages.pages_beside(evidence, seen):
        query = other.action.query
        if query.model != counted.model or query.shape == "count":
            continue
        if _is_instead(evidence, seen, other):
            continue
        if counted.opaque and counted.origin != query.origin:
            continue  # its filters are not in sight, so nothing says that they are the page's
        if any(one.window and one.site == seen.event.site for one in query.annotations):
            return other
        if is_series(evidence, other):
            same = _conditions(counted) == _conditions(query)
        else:
            same = _conditions(counted) <= _conditions(query) and seeks.is_seeking(evidence, query)
            # The few latest rows beside a total are no page of it.
            added = (one for one in query.filters if one not in counted.filters)
            same = same and not any(filters.is_recent(evidence, one) for one in added)
        if same:
            return other
    return None
