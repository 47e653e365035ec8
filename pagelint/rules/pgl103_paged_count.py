"""PGL103: a total taken after paging."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pagelint.findings import Finding
from pagelint.fixes.pages import edits
from pagelint.flow.events.reads import Count
from pagelint.flow.values.query import REQUEST, Query
from pagelint.judge.blame import blame
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import pages, uses
from pagelint.judge.paging.totals import numbers_of_rows
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def after_paging(evidence: Evidence) -> dict[Span, list[Occurrence[Any]]]:
    def is_wrong(seen: Occurrence[Any]) -> bool:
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


def _has_true_total(seen: Occurrence[Any]) -> bool:
    model = seen.action.query.model
    return any(
        isinstance(action := event.action, Count)
        and action.query.model == model
        and not action.query.sliced
        and event.chain != seen.event.chain
        for event in seen.trace.events
    )


def check(evidence: Evidence) -> Iterator[Finding]:
    for site, (seen, *_) in after_paging(evidence).items():
        query = seen.action.query
        bound = query.offset or query.limit
        yield evidence.finding(
            RULE.code,
            seen,
            site,
            f"The total of {evidence.rows_of(query.model)} is taken after the page's LIMIT "
            "and OFFSET, so it is never more than one page",
            "Count the query as it is before it is paged",
            [
                (bound.site, "the page is taken here"),
                (seen.event.site, "the rows are counted here"),
            ],
            edits.count_before_paging(evidence, seen, site),
        )


RULE = Rule(
    code="PGL103",
    name="paged-count",
    summary="A total is taken after the page's LIMIT and OFFSET.",
    why="""\
The count then only covers the page, so a client that works out the number of pages from it never
asks for the second. With an OFFSET on the counting statement itself there is no number at all.""",
    silent="""\
- Deliberate caps: a constant limit with no offset.
- Numbers that the code does not call a total or a count, and the length of a page called a count.
- Code that also counts the whole set.""",
    fix="""\
Unsafe: the count is taken without the limit and offset. The number changes, and an exact total has
a cost of its own (PGL104).""",
    bad="""\
from shop.models import Order


def orders(start):
    page = Order.objects.order_by("id")[start : start + 50]
    return {"orders": list(page), "total": page.count()}
""",
    good="""\
from shop.models import Order


def orders(start):
    every = Order.objects.order_by("id")
    return {"orders": list(every[start : start + 50]), "total": every.count()}
""",
    check=check,
)
