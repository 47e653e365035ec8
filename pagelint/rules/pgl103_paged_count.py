"""PGL103: a total taken after paging."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint.findings import Finding
from pagelint.rules.rule import Rule

if TYPE_CHECKING:
    from pagelint.evidence import Evidence


def check(evidence: Evidence) -> Iterator[Finding]:
    from pagelint.fixes import page_edits
    from pagelint.paging import totals

    for site, (seen, *_) in totals.after_paging(evidence).items():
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
            page_edits.count_before_paging(evidence, seen, site),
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
