"""PGL207: a page of parents over a join that repeats them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding, Grade
from pagelint.fixes.pages import sets
from pagelint.flow import uses
from pagelint.flow.database.joins import Fanout, to_many
from pagelint.flow.events.pages import Page
from pagelint.flow.values.query import Condition, Query
from pagelint.judge.blame import Verdict, causes
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import filters, pages, placing, totals
from pagelint.judge.paging.seeks import is_cursor
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def _fanouts(evidence: Evidence, query: Query) -> list[Fanout]:
    """The joins that repeat a row and add no column to it."""
    found = to_many(evidence.schema, query)
    return [
        one for one in found if not one.pinned and one.join.made_by not in ("annotate", "values")
    ]


def _selects_pairs(query: Query) -> bool:
    """Whether a column of another table is selected, so that each row of the join is meant."""
    others = [name for name in query.columns if name != query.model]
    return any(":" in name or "." in name for name in others) or (
        query.shape != "rows" and ("" in others or not query.columns)
    )


def _conditions_on(evidence: Evidence, query: Query, fanouts: list[Fanout]) -> list[Condition]:
    """The query's own conditions, outside any OR, on the joined tables and those behind them."""
    owners = {one.join.model for one in fanouts}
    return [
        condition
        for condition in query.filters + query.optional
        if condition.column
        and (
            filters.resolve(evidence.schema, query, condition.column)[0].key != query.model
            or condition.column.partition(".")[0] in {one.join.name for one in fanouts}
            or condition.column.partition(":")[0] in owners
        )
    ]


def _judge(evidence: Evidence, seen: Occurrence[Page]) -> Verdict:
    query = seen.action.query
    if not query.joined or not (totals.is_series(evidence, seen) or is_cursor(evidence, query)):
        return None
    fanouts = _fanouts(evidence, query)
    if not fanouts:
        return "each join matches one row at most"
    if query.distinct or any(step.startswith("distinct") for step in query.steps):
        return "the rows are made distinct"
    if query.group or "group_by" in query.steps or any(a.function for a in query.annotations):
        return "the rows are grouped"
    if query.combined or query.shape in ("count", "aggregate") or _selects_pairs(query):
        return "each row of the join is meant as a result"
    child = evidence.schema[fanouts[0].join.model].name
    if not child or not evidence.schema[query.model].name:
        return "one of the tables is not in sight"
    grade = Grade("error", f"one row can match several `{child}` rows")
    unread = any(one.op == "other" and not one.column for one in query.filters + query.optional)
    if unread or not all(one.certain for one in fanouts):
        return grade.doubted("code that is out of sight may hold the join to one row")
    if any(one.join.held for one in fanouts) or any(
        filters.is_equality(condition) for condition in _conditions_on(evidence, query, fanouts)
    ):
        return grade.doubted(f"the filter may match one `{child}` at most, though no key says so")
    listed = (one.operand for one in _conditions_on(evidence, query, fanouts) if one.op == "in")
    names = (name for one in listed if one for name in uses.names_behind(evidence.index, one.site))
    if "settings" in names:
        return grade.doubted("the values come from the settings, which may list only one")
    return grade.doubted(pages.doubt(evidence, seen))


def check(evidence: Evidence) -> Iterator[Finding]:
    def joined_at(seen: Occurrence[Page]) -> Span:
        return _fanouts(evidence, seen.action.query)[0].join.site or seen.event.site

    def place(seen: Occurrence[Page]) -> Span:
        """The step on the way to the page that is nearest to the join."""
        join = joined_at(seen)
        near = [site for site in seen.event.chain if site.path == join.path]
        return min(near, key=lambda site: abs(site.start - join.start), default=seen.event.chain[0])

    placed = causes(evidence, RULE.code, pages.pages(evidence), partial(_judge, evidence), place)
    for cause in placing.merged(placed, lambda cause: joined_at(cause.worst)):
        seen = cause.worst
        query = seen.action.query
        rows = evidence.rows_of(query.model)
        child = evidence.schema[_fanouts(evidence, query)[0].join.model].name
        harm = "repeat rows"
        if "unique" in query.steps or (query.orm == "sqlalchemy" and query.style == "query"):
            harm = "come short"
        pager = seen.action.pager
        total = " and their total is too high" if pager and pager.counts else ""
        yield cause.finding(
            f"Pages of {rows} {harm}{total}, as a join gives a row for each matching `{child}`",
            f"Test for `{child}` with `EXISTS` in place of the join, or make the rows distinct",
            [*pages.related_places(seen), (joined_at(seen), "the join is made here")],
            partial(sets.exists, evidence, seen, _fanouts(evidence, query)),
            cost=f"pages of {rows} that {harm}",
        )


RULE = Rule(
    code="PGL207",
    name="page-over-to-many-join",
    summary="A page of parents is taken over a join to their many children.",
    why="""\
The join gives a parent once for each child that matches, and LIMIT counts those rows. Django,
Peewee and Tortoise then show the parent several times; SQLAlchemy's `Query` and Flask-SQLAlchemy
drop the repeats afterwards, so the page comes short. Either way the total is too high. In Django,
`filter(children__x=...)` and `order_by("children__x")` make such a join.

It is advice where a filter may match one child at most: an equality, or a list in the settings.""",
    silent="""\
- `distinct`, grouping, and `EXISTS` or `IN` in place of the join.
- A join that a unique key holds to one row.
- Queries that select columns of both tables.
- Eager loads, which the ORM wraps around the page.

A join that `=` narrows with no unique key to back it is advice.""",
    fix="Shown, in Django and SQLAlchemy: `EXISTS` in place of a join that only filters.",
    bad="""\
from sqlalchemy import ForeignKey, select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "order"
    id: Mapped[int] = mapped_column(primary_key=True)
    lines: Mapped[list["Line"]] = relationship()


class Line(Base):
    __tablename__ = "line"
    id: Mapped[int] = mapped_column(primary_key=True)
    order_id: Mapped[int] = mapped_column(ForeignKey("order.id"))
    price: Mapped[int]


def dear_orders(session, page):
    orders = select(Order).join(Order.lines).where(Line.price > 100)
    return session.scalars(orders.order_by(Order.id).offset(page * 50).limit(50)).all()
""",
    good="""\
from sqlalchemy import ForeignKey, select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "order"
    id: Mapped[int] = mapped_column(primary_key=True)
    lines: Mapped[list["Line"]] = relationship()


class Line(Base):
    __tablename__ = "line"
    id: Mapped[int] = mapped_column(primary_key=True)
    order_id: Mapped[int] = mapped_column(ForeignKey("order.id"))
    price: Mapped[int]


def dear_orders(session, page):
    orders = select(Order).where(Order.lines.any(Line.price > 100))
    return session.scalars(orders.order_by(Order.id).offset(page * 50).limit(50)).all()
""",
    check=check,
)
