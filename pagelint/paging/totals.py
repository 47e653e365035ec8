"""Which counts are totals of a page's set, and which of those are wrong or dear."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pagelint import per_row
from pagelint.evidence import blame
from pagelint.flow.paging import Page
from pagelint.flow.query import REQUEST, Query
from pagelint.flow.reads import Aggregate, Count, Measure
from pagelint.paging import pages, seeks, uses
from pagelint.paging.growth import growth
from pagelint.project.symbols import Site

if TYPE_CHECKING:
    from pagelint.evidence import Evidence, Seen


def numbers_of_rows(evidence: Evidence) -> list[Seen[Any]]:
    """Counts, and lengths of lists of rows."""
    counts = [seen for seen in evidence.in_context(Count) if not seen.action.mixed]
    return [*counts, *evidence.in_context(Measure)]


def after_paging(evidence: Evidence) -> dict[Site, list[Seen[Any]]]:
    def is_wrong(seen: Seen[Any]) -> bool:
        query: Query = seen.action.query
        offset, limit = query.offset, query.limit
        skips = offset is not None and not offset.is_constant and not pages.is_stepping(offset)
        sized = offset is None and limit is not None and limit.flags & REQUEST
        if not (skips or sized) or seen.event.use == "zero" or _has_true_total(seen):
            return False
        if limit is not None and uses.test_for_exceeding(evidence, seen, limit):
            return False
        # A page's length is often given as its "count"; a COUNT of it is meant as the total.
        return uses.is_called_total(evidence, seen, skips and isinstance(seen.action, Count))

    return blame(numbers_of_rows(evidence), is_wrong)


def _has_true_total(seen: Seen[Any]) -> bool:
    model = seen.action.query.model
    return any(
        isinstance(action := event.action, Count)
        and action.query.model == model
        and not action.query.sliced
        and event.chain != seen.event.chain
        for event in seen.trace.events
    )


def _by_trace(evidence: Evidence) -> dict[int, list[Seen[Page]]]:
    found = defaultdict(list)
    for seen in pages.pages(evidence):
        found[id(seen.trace)].append(seen)
    return found


def _numbered(evidence: Evidence) -> set[Site]:
    return {seen.event.site for seen in pages.pages(evidence) if pages.is_numbered(evidence, seen)}


def _conditions(query: Query) -> set[tuple[str, str]]:
    return {(condition.op, condition.column) for condition in query.filters}


def page_beside(evidence: Evidence, seen: Seen[Any]) -> Seen[Page] | None:
    """The page of the counted set that the same request takes."""
    counted: Query = seen.action.query
    for other in evidence.derived(_by_trace).get(id(seen.trace), ()):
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


def _is_requested(page: Page) -> bool:
    offset = page.query.offset
    return bool((page.pager and page.pager.view) or (offset and offset.flags & REQUEST))


def _only_counts(seen: Seen[Count]) -> bool:
    """A statement that also computes other figures has to read every row for those."""
    if not seen.action.mixed:
        return True
    beside = (event.action for event in seen.trace.events if event.chain == seen.event.chain)
    added = [a for action in beside if isinstance(action, Aggregate) for a in action.added]
    return len(added) == 1 and added[0].path in ("id", "pk", "*") and not added[0].filtered


def unbounded(evidence: Evidence) -> dict[Site, list[Seen[Count]]]:
    def is_wrong(seen: Seen[Count]) -> bool:
        query, event = seen.action.query, seen.event
        capped = query.offset or (query.limit and not seen.action.clamped)
        if capped or query.loaded or not _only_counts(seen) or event.use == "zero":
            return False
        if per_row.runs_per_row(evidence, seen, query) or not growth(evidence, query):
            return False
        if event.incidental and not page_beside(evidence, seen):
            return False  # it fills a memo or a stored figure
        narrowed = query.filters or query.optional or query.parent or query.joins
        if (narrowed or query.opaque or query.guessed) and not page_beside(evidence, seen):
            return False
        return not uses.is_cached(evidence, seen) and not uses.is_on_demand(evidence, seen)

    def answers(seen: Seen[Count]) -> bool:
        taken = evidence.derived(_by_trace).get(id(seen.trace), ())
        return seen.root.handler or any(_is_requested(other.action) for other in taken)

    answering = [seen for seen in evidence.in_context(Count) if answers(seen)]
    # A job that shares the helper has every right to the exact number.
    others = [seen for seen in evidence.in_context(Count) if not answers(seen)]
    handled = {seen.event.chain[-1] for seen in answering}
    sharing = [s for s in others if s.event.site in handled and s.root.key not in evidence.reached]
    found = pages.without_guesses([*answering, *sharing])
    return pages.placed(evidence, found, lambda seen: answers(seen) and is_wrong(seen))


def without_sentinel(evidence: Evidence) -> Iterator[tuple[Seen[Any], Site]]:
    """Each limited count, with the test that asks whether it is above its limit."""
    found = [seen for seen in numbers_of_rows(evidence) if seen.action.query.limit]
    tests = [uses.test_for_exceeding(evidence, seen, seen.action.query.limit) for seen in found]
    # Where one branch or caller sets no such limit, the test has its use.
    limited = {id(seen) for seen, test in zip(found, tests, strict=True) if test}
    useful = {s.event.use_site for s in numbers_of_rows(evidence) if id(s) not in limited}
    for seen, test in zip(found, tests, strict=True):
        if test and seen.event.use_site not in useful:
            yield seen, test
