"""PGL203: pages over an order with ties."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint.findings import Finding
from pagelint.rules.rule import Rule

if TYPE_CHECKING:
    from pagelint.evidence import Evidence


def check(evidence: Evidence) -> Iterator[Finding]:
    from pagelint.fixes import page_edits, seeks
    from pagelint.paging import faults, orders, pages

    for site, group in faults.unstable(evidence).items():
        seen = group[0]
        query, pager = seen.action.query, seen.action.pager
        rows, order = evidence.rows_of(query.model), orders.order_of(evidence.schema, query)
        added = orders.spelled(orders.made_unique(evidence.schema, query, order))
        if faults.is_shuffled(evidence, query):
            message = (
                f"This shuffles {rows} anew for each page, so a row can be on two pages or on none"
            )
            help = "Order by a stored random column and the key, which stay put between pages"
            fix = seeks.seek(evidence, query, pager)
        elif pager and pager.seeks == "first" and order:
            first = orders.spelled(order[:1])
            message = (
                f"The cursor seeks on {first} alone, in which {rows} tie, "
                "so pages can repeat rows or never end"
            )
            help = "Begin the order with a column that is unique or nearly so, such as the key"
            fix = seeks.seek(evidence, query, pager)
        else:
            how = f"by {orders.spelled(order)}, in which they can tie" if order else "in no order"
            message = f"This pages {rows} {how}, so a row can be on two pages or on none"
            help = f"End the order with {added}" if order else f"Order the query by {added}"
            fix = page_edits.tie_breaker(evidence, group)
        ordered = query.order_site or (evidence.schema[query.model].site if order else None)
        related = [*pages.story(seen), (ordered, "the order is set here")]
        yield evidence.finding(RULE.code, seen, site, message, help, related, fix)


RULE = Rule(
    code="PGL203",
    name="unstable-page-order",
    summary="Pages are taken in no order, a random one, or one with ties.",
    why="""\
Each page is a query of its own, and the database may put rows that tie in another order each time:
PostgreSQL does, since it sorts differently for each LIMIT. Some rows then show twice and others
never. The cursors of DRF and ninja seek on the first sort column alone, so for them that column
must be nearly unique by itself.""",
    silent="""\
- Orders that hold a primary key, a unique column, or all of a unique constraint but for columns
  that the query compares with `=`.
- Orders that are not wholly in sight, such as expressions or a name that the client sends.
- A cursor on a timestamp, whose few ties it handles.
- Single pages, and sets that are bounded or likely small.""",
    fix="""\
Unsafe: the primary key is added to the order, in the direction of its last column. Rows that tied
may come in another order than before. It is shown instead for raw SQL and for cursors.""",
    bad="""\
from sqlalchemy import select

from shop.models import Order


def orders(session, page):
    return session.scalars(select(Order).offset(page * 50).limit(50)).all()
""",
    good="""\
from sqlalchemy import select

from shop.models import Order


def orders(session, page):
    return session.scalars(select(Order).order_by(Order.id).offset(page * 50).limit(50)).all()
""",
    check=check,
)
