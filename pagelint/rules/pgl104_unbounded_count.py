"""PGL104: an exact total on every request."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint.findings import Finding
from pagelint.rules.rule import Rule

if TYPE_CHECKING:
    from pagelint.evidence import Evidence


def check(evidence: Evidence) -> Iterator[Finding]:
    from pagelint.fixes import seeks
    from pagelint.paging import totals, uses
    from pagelint.paging.growth import declaring, growth

    for site, (seen, *_) in totals.unbounded(evidence).items():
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
