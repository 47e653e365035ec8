"""PGL102: a count that sorts."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding, Grade
from pagelint.fixes.counts import advice, is_safe
from pagelint.flow.events.reads import Count
from pagelint.judge import counting
from pagelint.judge.blame import Verdict, causes
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging.growth import size
from pagelint.rules.rule import Rule


def _sorts_little(evidence: Evidence, seen: Occurrence[Count]) -> str:
    query = seen.action.query
    if query.limit is not None:
        return "the sort keeps only as many rows as the limit allows"
    is_shared = len(seen.event.chain) > 1 and not size(evidence, query).narrowed
    return "" if is_shared else counting.few_match(evidence, seen)


def check(evidence: Evidence) -> Iterator[Finding]:
    def judge(seen: Occurrence[Count]) -> Verdict:
        order = seen.action.order
        if order == "invalid":
            guessed = counting.GUESSED if seen.action.query.guessed else None
            return Grade("error", "the statement fails on PostgreSQL").doubted(guessed)
        if order in ("sent", "needed"):
            query = seen.action.query
            if query.distinct == "on" and len(query.order or ()) == 1 and not query.sliced:
                return "DISTINCT ON needs the same sort"
            waste = counting.waste(evidence, seen, "the sort grows with the rows, and is not used")
            if query.distinct == "on" and isinstance(waste, Grade):
                return waste.doubted("DISTINCT ON sorts by the first keys anyway")
            return waste
        return "the ORM leaves the order out of this count" if order else "no order is in sight"

    for cause in causes(evidence, RULE.code, evidence.in_context(Count), judge):
        count = cause.worst.action
        models = {seen.action.query.model for seen in cause.uses}
        rows = evidence.rows_of(count.query.model) if len(models) == 1 else "rows"
        message = f"The count keeps its ORDER BY, so the database sorts {rows} only to count them"
        if count.order == "invalid":
            message = f"The count of {rows} keeps an ORDER BY, which PostgreSQL rejects"
        ordered = count.query.order_site or evidence.schema[count.query.model].site
        build = advice(cause, lambda dialect, case: dialect.ordered_count(case))
        counting.lower_slight(cause, partial(_sorts_little, evidence), partial(is_safe, build))
        yield cause.finding(
            message,
            "Clear the order for the count alone",
            [(ordered, "the order is set here")],
            build,
            cost=f"a sort of all matching {rows}",
        )


RULE = Rule(
    code="PGL102",
    name="ordered-count",
    summary="A count's ORDER BY reaches the database.",
    why="""\
Order can't change a count, yet the database sorts every row before it counts them. SQLAlchemy
keeps the order in `Query.count()` and in a counted subquery, a relationship's `order_by` too.
Django keeps it, `Meta.ordering` included, once the query is sliced or has `distinct("field")`.
Where the order stands beside the aggregate itself, PostgreSQL rejects the statement.

It is a warning where the fix is safe, the set looks large, or a helper counts whole lists.""",
    silent="""\
- Counts from which the ORM drops the order, such as a plain Django count.
- `DISTINCT ON` with one sort key, which it needs. With more keys, it is advice.
- Queries whose order is not in sight.""",
    fix="""\
Safe: the order is cleared for the count alone, before any limit. The fix is unsafe if the query is
distinct, grouped or partly built out of sight, if a helper's callers can't all be followed, and on
a dynamic relationship, whose row may not be in a session yet. It is only shown where the order
changes the number, and where the limit is set on a query that other code uses too.""",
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
