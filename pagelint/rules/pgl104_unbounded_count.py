"""PGL104: an exact total on every request."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.pages import seeks
from pagelint.flow.events.pages import Page
from pagelint.flow.events.reads import Aggregate, Count
from pagelint.flow.values.query import REQUEST
from pagelint.judge import per_row
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import pages, totals, uses
from pagelint.judge.paging.growth import declaring, growth
from pagelint.judge.paging.totals import page_beside, pages_by_trace
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def _is_requested(page: Page) -> bool:
    offset = page.query.offset
    return bool((page.pager and page.pager.view) or (offset and offset.flags & REQUEST))


def _only_counts(seen: Occurrence[Count]) -> bool:
    """A statement that also computes other figures has to read every row for those."""
    if not seen.action.mixed:
        return True
    beside = (event.action for event in seen.trace.events if event.chain == seen.event.chain)
    added = [a for action in beside if isinstance(action, Aggregate) for a in action.added]
    return len(added) == 1 and added[0].path in ("id", "pk", "*") and not added[0].filtered


def unbounded(evidence: Evidence) -> dict[Span, list[Occurrence[Count]]]:
    def is_wrong(seen: Occurrence[Count]) -> bool:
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

    def answers(seen: Occurrence[Count]) -> bool:
        taken = evidence.derived(pages_by_trace).get(id(seen.trace), ())
        return seen.root.handler or any(_is_requested(other.action) for other in taken)

    answering = [seen for seen in evidence.in_context(Count) if answers(seen)]
    # A job that shares the helper has every right to the exact number.
    others = [seen for seen in evidence.in_context(Count) if not answers(seen)]
    handled = {seen.event.chain[-1] for seen in answering}
    sharing = [s for s in others if s.event.site in handled and s.root.key not in evidence.reached]
    found = pages.without_guesses([*answering, *sharing])
    return pages.placed(evidence, found, lambda seen: answers(seen) and is_wrong(seen))


def check(evidence: Evidence) -> Iterator[Finding]:
    for site, (seen, *_) in unbounded(evidence).items():
        query, page = seen.action.query, totals.page_beside(evidence, seen)
        found, rows = growth(evidence, query), evidence.rows_of(query.model)
        assert found is not None
        only_more = page is not None and uses.is_only_compared(evidence, seen)
        if only_more:
            message = (
                f"Every request counts all matching {rows} only to learn whether there are more"
            )
            action = "Fetch one row more than the page holds, and see whether it comes"
        elif page is not None:
            message = f"Every request counts all matching {rows}, so a page costs the whole set"
            action = (
                'Stop counting at a cap and show "10,000+"; '
                "a link to the last page would then be wrong, so drop it"
            )
        else:
            message = f"Every request counts all {rows}, which reads the whole table"
            action = 'Stop counting at a cap and show "10,000+", or serve a stored figure'
        yield evidence.finding(
            RULE.code,
            seen,
            site,
            message,
            f"{action}. {declaring(evidence, query, found)}",
            [
                (seen.event.site, "the COUNT runs here"),
                (page.event.site if page else None, "the page is taken here"),
                (found.site, "rows are created here"),
            ],
            seeks.capped_total(evidence, page.action.query if page else query, only_more),
        )


RULE = Rule(
    code="PGL104",
    name="unbounded-count",
    summary="A request handler takes an exact total of a growing table, or of the set it pages.",
    why="""\
An exact count reads every row that it counts, so the request gets slower as the table grows,
however small its page. Few readers need more than "10,000+", and "is there a next page?" needs
no count.""",
    silent="""\
- A filtered count, such as one parent's, with no page of the same rows beside it.
- Capped counts, cached ones, and counts per row (PGL101) or against zero (PGL106).
- Counts that only run for an index from the end, or behind a flag such as `with_total=False`.
- Commands, jobs and other code that no request is seen to reach.
- A library paginator's own count, which the help of PGL201 mentions.
- Sets that are bounded or likely small.""",
    fix="""\
Shown: a count that stops at 10,001, or one row more than a page where only "more?" is asked. A
link to the last page can't be right beside a capped total.""",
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
