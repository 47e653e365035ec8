"""PGL102: a count that sorts."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.counts.dialect import case_for
from pagelint.flow.events.reads import Count
from pagelint.judge.blame import blame
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.rules.rule import Rule


def _sorts(seen: Occurrence[Count]) -> bool:
    return seen.action.order in ("sent", "needed", "invalid")


def check(evidence: Evidence) -> Iterator[Finding]:
    for site, group in blame(evidence.in_context(Count), _sorts).items():
        seen = group[0]
        count, query = seen.action, seen.action.query
        rows = evidence.rows_of(query.model)
        if count.order == "invalid":
            message = f"The count of {rows} keeps an ORDER BY, which PostgreSQL rejects"
        else:
            message = (
                f"The count keeps its ORDER BY, so the database sorts {rows} only to count them"
            )
        dialect, case = case_for(evidence, site, group)
        advice = dialect.ordered_count(case)
        yield evidence.finding(
            RULE.code,
            seen,
            site,
            message,
            advice.help,
            [
                (query.order_site or evidence.schema[query.model].site, "the order is set here"),
                (seen.event.site, "the COUNT runs here"),
            ],
            advice.fix,
        )


RULE = Rule(
    code="PGL102",
    name="ordered-count",
    summary="A count's ORDER BY reaches the database.",
    why="""\
Order can't change a count, yet the database sorts every row before it counts them. SQLAlchemy
keeps the order in `Query.count()` and in a counted subquery, a relationship's `order_by` too.
Django keeps it, `Meta.ordering` included, once the query is sliced or has `distinct("field")`.
Where the order stands beside the aggregate itself, PostgreSQL rejects the statement.""",
    silent="""\
- Counts from which the ORM drops the order, such as a plain Django count.
- Queries whose order is not in sight.""",
    fix="""\
Safe: the order is cleared for the count alone, before any limit. The fix is unsafe if the query is
distinct, grouped or partly built out of sight, or if a helper that counts may have callers that
pagelint could not follow. It is only shown where the order changes the number, and where the limit
is set on a query that other code uses too.""",
    bad="""\
from sqlalchemy import func, select

from shop.models import Order


def total(session):
    orders = select(Order).order_by(Order.placed)
    return session.scalar(select(func.count()).select_from(orders.subquery()))
""",
    good="""\
from sqlalchemy import func, select

from shop.models import Order


def total(session):
    orders = select(Order).order_by(Order.placed)
    return session.scalar(select(func.count()).select_from(orders.order_by(None).subquery()))
""",
    check=check,
)
