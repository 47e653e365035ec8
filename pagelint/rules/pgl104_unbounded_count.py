"""PGL104: an exact total on every request."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding
from pagelint.fixes.pages.totals import capped_total
from pagelint.flow import uses
from pagelint.flow.events.pages import Page
from pagelint.flow.events.reads import Aggregate, Count
from pagelint.flow.events.trace import Event
from pagelint.flow.events.writes import Write
from pagelint.flow.values.query import REQUEST, Query
from pagelint.judge import per_row
from pagelint.judge.blame import Cause, Verdict
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import filters, pages, placing, totals
from pagelint.judge.paging.growth import Scale, declaring, size
from pagelint.project import hints
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def _is_requested(page: Page) -> bool:
    offset = page.query.offset
    return bool((page.pager and page.pager.view) or (offset and offset.flags & REQUEST))


def _only_counts(seen: Occurrence[Count]) -> bool:
    """A statement that also computes other aggregates has to read every row for those."""
    if not seen.action.mixed:
        return True
    beside = (event.action for event in seen.trace.events if event.chain == seen.event.chain)
    added = [a for action in beside if isinstance(action, Aggregate) for a in action.added]
    return len(added) == 1 and added[0].path in ("id", "pk", "*") and not added[0].filtered


def _is_cached(evidence: Evidence, seen: Occurrence[Count]) -> bool:
    """Whether code on the way to the count keeps its result between requests."""
    index = evidence.index
    return any(
        uses.is_memoised(index, site) or any(map(hints.CACHING, uses.stores_at(index, site)))
        for site in seen.event.chain
    )


def _exemption(evidence: Evidence, seen: Occurrence[Count]) -> str:
    query, event = seen.action.query, seen.event
    paged = pages.pages_beside(evidence, seen)
    if not seen.root.handler and not any(_is_requested(other.action) for other in paged):
        return "no request is seen to reach it"
    if query.offset or (query.limit and not seen.action.clamped):
        return "the count stops at a limit"
    if query.loaded:
        return "the rows are in memory already"
    if not _only_counts(seen):
        return "the statement has to read every row for its other aggregates"
    if event.use in ("zero", "small"):
        return "the number is only compared with a constant, which PGL106 covers"
    if per_row.runs_per_row(evidence, seen, query):
        return "it runs for each row, which PGL101 covers"
    return ""


def _seldom(evidence: Evidence, seen: Occurrence[Count]) -> str:
    """Why a table's total seems to be taken seldom, or to be needed exactly; or ""."""
    if totals.use_of(evidence, seen).only_compared:
        return "the number is only compared with another, as with a quota"
    writes = (event.action for event in seen.trace.events if isinstance(event.action, Write))
    if any(write.bulk and write.op != "update" for write in writes):
        return "the request also writes rows in bulk, so it is no page view"
    return placing.for_staff(evidence, seen) or placing.entry_hint(seen, hints.SELDOM)


def _judge(evidence: Evidence, seen: Occurrence[Count]) -> Verdict:
    if reason := _exemption(evidence, seen):
        return reason
    query, first = seen.action.query, seen.event.chain[0]
    verdict = placing.cost_grade(evidence, seen)
    if isinstance(verdict, str):
        return verdict
    if totals.page_beside(evidence, seen) is None:
        if seen.event.incidental:
            return "it only fills a cache or a stored aggregate"
        most = all(filters.leaves_most(evidence.schema, query, one) for one in query.filters)
        joined = query.joins and not query.filters
        if not most or joined or query.optional or query.parent or query.opaque or query.guessed:
            return "it counts a part of the table, and no page of the same rows is taken"
        if not size(evidence, query).measured and not evidence.is_growing(query.model):
            verdict = verdict.doubted(_seldom(evidence, seen))
    if _is_cached(evidence, seen):
        return "the result is cached"
    if uses.adjusts_negative_index(evidence.index, first):
        return "it only runs for an index from the end"
    switches = uses.switches_at(evidence.index, first)
    if switch := next((name for name in switches if hints.TOTAL(name) or hints.COUNT(name)), ""):
        return f"it only runs if the client asks for it with `{switch}`"
    return verdict


def _windows(evidence: Evidence) -> Iterator[Occurrence[Count]]:
    """`COUNT(*) OVER ()` beside a page's rows counts the set that the page is cut from."""
    for seen in pages.pages(evidence):
        query = seen.action.query
        for column in query.annotations:
            if column.window == "count" and column.site is not None:
                chain = (*seen.event.chain[:-1], column.site)
                count = Count(query.but(limit=None, offset=None))
                event = Event(count, chain, seen.event.depth, seen.event.loop, seen.event.in_loop)
                yield Occurrence(event, seen.trace)


def _list_of(evidence: Evidence, cause: Cause[Occurrence[Count]]) -> Span:
    """The counts that branches take beside one page are one fault."""
    page = totals.page_beside(evidence, cause.worst)
    return page.event.site if page and page.event.site.path == cause.site.path else cause.site


def _defer_to_offset(evidence: Evidence, cause: Cause[Occurrence[Count]]) -> None:
    """One list that is not known to be vast gets one warning, and that is for its OFFSET."""
    if len({seen.root.key for seen in cause.uses}) >= placing.MANY_LISTS:
        return
    for seen, grade in cause.grades.items():
        page = totals.page_beside(evidence, seen)
        if page is None or size(evidence, seen.action.query).scale == Scale.VAST:
            continue
        if pages.is_numbered(evidence, page) and not totals.use_of(evidence, seen).only_compared:
            cause.grades[seen] = grade.doubted("numbered pages need a total; see PGL201 first")


def _wording(query: Query, rows: str, paged: bool, only_more: bool) -> tuple[str, str]:
    if only_more:
        return (
            f"This counts all matching {rows} only to learn whether there are more",
            "Fetch one row more than the page holds, and see whether it comes",
        )
    if paged:
        return (
            f"This counts all matching {rows} for each page, so a page costs the whole set",
            'Stop counting at a cap and show "10,000+"; '
            "a link to the last page would then be wrong, so drop it",
        )
    nearly = "nearly " if query.filters else ""
    return (
        f"This counts {nearly}all {rows} during a request, which reads the whole table",
        'Cache the number, or stop counting at a cap and show "10,000+"',
    )


def check(evidence: Evidence) -> Iterator[Finding]:
    counts = pages.without_guesses([*evidence.in_context(Count), *_windows(evidence)])
    placed = placing.page_causes(evidence, RULE.code, counts, partial(_judge, evidence))
    for cause in placing.merged(placed, partial(_list_of, evidence)):
        _defer_to_offset(evidence, cause)
        seen = placing.largest(evidence, placing.with_breadth(evidence, cause))
        query, page = seen.action.query, totals.page_beside(evidence, seen)
        found, rows = size(evidence, query), evidence.rows_of(query.model)
        only_more = page is not None and totals.use_of(evidence, seen).only_compared
        message, action = _wording(query, rows, page is not None, only_more)
        if found.measured:
            message = f"This exact total reads {found.measured.about()} {rows} for one number"
        yield cause.finding(
            message,
            action + declaring(evidence, query),
            [
                (page.event.site if page else None, "the page is taken here"),
                (found.site, "rows are created here"),
            ],
            partial(capped_total, evidence, seen, page is not None),
            cost=f"an exact total of {rows}",
            rows_examined=found.measured.rows if found.measured else 0,
        )


RULE = Rule(
    code="PGL104",
    name="unbounded-count",
    summary="A request handler takes an exact total of a growing table, or of the set it pages.",
    why="""\
An exact count reads every row that it counts, so the request gets slower as the table grows,
however small its page. Few readers need more than "10,000+", and "is there a next page?" needs
no count. `COUNT(*) OVER ()` beside a page's rows costs as much as a count of its own.""",
    silent="""\
- A filtered count, such as one parent's, with no page of the same rows beside it. A filter that
  only drops exceptions, such as hidden rows, leaves a count of the whole table.
- Capped counts, cached ones, and counts per row (PGL101) or against zero (PGL106).
- Counts that only run for an index from the end, or behind a flag such as `with_total=False`.
- Commands, jobs and other code that no request is seen to reach.
- A library paginator's own count, which the help of PGL201 mentions.
- Bounded sets. Sets that are likely small are advice: see [pagination](../pagination.md).""",
    fix="""\
Shown: the count stopped at 10,001, as a number and a flag, or stopped just past what it is
compared with. There is no code where a cap would falsify another number.""",
    bad="""\
from django.http import JsonResponse

from shop.models import Order


def summary(request):
    return JsonResponse({"orders": Order.objects.count()})
""",
    good="""\
from django.http import JsonResponse

from shop.models import Order


def summary(request):
    total = Order.objects.order_by()[:10_001].count()
    return JsonResponse({"orders": "10,000+" if total > 10_000 else total})
""",
    check=check,
)
