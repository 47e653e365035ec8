"""PGL112: an aggregate over a join, on a list that is paged."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from pagelint.findings import Finding, Grade
from pagelint.fixes.counts import advice
from pagelint.flow.database import joins, keys
from pagelint.flow.events.pages import AdminPage
from pagelint.flow.values.query import REQUEST, Annotation, Query
from pagelint.judge import counting
from pagelint.judge.blame import Cause, Verdict, causes
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging.growth import Scale, size
from pagelint.judge.paging.pages import pages
from pagelint.rules.rule import Rule
from pagelint.source.places import Span

_MANY_JOINS = 3


def over_joins(evidence: Evidence, query: Query) -> list[Annotation]:
    """The aggregates of a to-many join, in a query that has a group for each of its own rows."""
    model = evidence.schema[query.model]
    by_row = not {query.model, *model.primary_key}.isdisjoint(query.group)
    if query.shape in ("count", "aggregate") or (query.group and not by_row):
        return []
    many = {one.join.name for one in joins.to_many(evidence.schema, query) if not one.pinned}
    return [
        annotation
        for annotation in query.annotations
        if annotation.function
        and annotation.site
        and (many.intersection(annotation.tables) or (many and not annotation.tables))
    ]


def _depends_on_them(evidence: Evidence, seen: Occurrence[Any]) -> bool:
    """Whether the page is sorted or filtered by an aggregate."""
    query: Query = seen.action.query
    model = evidence.schema[query.model]
    computed = {annotation.name for annotation in query.annotations}
    order = keys.order_in_force(evidence.schema, query) if query.order else ()
    sorts = [name for key in order for name in (key.column, *key.inputs) if name]
    functions = {one.function for one in query.annotations} & {key.function for key in order}
    sorts += [name.lstrip("-") for name in getattr(seen.action, "sorts", ())]
    conditions = list(query.filters + query.optional)
    for condition in conditions:
        conditions += condition.parts
    compared = [one.operand.column for one in conditions if one.operand]
    named = [*sorts, *filter(None, (*compared, *(one.column for one in conditions)))]
    is_computed = (name in computed and name not in model.fields for name in named)
    return "having" in query.steps or bool(functions - {""}) or any(is_computed)


def _judge(evidence: Evidence, seen: Occurrence[Any], needed: set[Span | None]) -> Verdict:
    query: Query = seen.action.query
    found = over_joins(evidence, query)
    if not found:
        return "no aggregate over a join is on this list"
    if any(one.site in needed for one in found):
        return "the list is sorted or filtered by an aggregate, which only a counter cache serves"
    # However large the joined table, a subquery saves little unless there are many pages.
    verdict = size(evidence, query).verdict
    if not isinstance(verdict, Grade):
        return verdict
    tables = {table for one in found for table in one.tables}
    extent = size(evidence, query)
    if len(tables) >= _MANY_JOINS and extent.scale == Scale.SOME and not extent.narrowed:
        verdict = Grade("warning", f"the rows of {len(tables)} joins multiply each other")
    pager = getattr(seen.action, "pager", None)
    is_counted = isinstance(seen.action, AdminPage) or (pager.counts if pager else query.offset)
    first = tuple(key.column for key in keys.order_in_force(evidence.schema, query)[:1])
    if not is_counted and first == evidence.schema[query.model].primary_key:
        return "rows are grouped in the order of their key, so the work stops at the page's end"
    is_unknown = any(key.column in ("", "?") and not key.inputs for key in query.order or ())
    is_lookup = any(
        one.op in ("=", "in") and one.operand and one.operand.flags & REQUEST
        for one in query.filters
    )
    return (
        verdict.doubted("the request picks the rows by a value" if is_lookup else None)
        .doubted(counting.runs_rarely(evidence, seen))
        .doubted(counting.GUESSED if query.guessed else None)
        .doubted(None if is_counted or pager else "only the first rows are taken, and no total")
        .doubted("an order that can't be read may use the aggregate" if is_unknown else None)
    )


def check(evidence: Evidence) -> Iterator[Finding]:
    def place(seen: Occurrence[Any]) -> Span:
        return over_joins(evidence, seen.action.query)[0].site or seen.event.site

    lists: list[Occurrence[Any]] = [*pages(evidence), *evidence.in_context(AdminPage)]
    # If any branch or caller sorts by an aggregate, a subquery would be slower for that one.
    needed = {
        one.site
        for seen in lists
        for one in over_joins(evidence, seen.action.query)
        if _depends_on_them(evidence, seen)
    }
    judge = partial(_judge, evidence, needed=needed)
    for cause in causes(evidence, RULE.code, lists, judge, place):
        yield _finding(evidence, cause)


def _finding(evidence: Evidence, cause: Cause[Occurrence[Any]]) -> Finding:
    query = cause.worst.action.query
    found, rows = over_joins(evidence, query), evidence.rows_of(query.model)
    what = f"`{found[0].name}`" if found[0].name else "this aggregate"
    return cause.finding(
        f"For {what}, all matching {rows} are joined and grouped before the page is cut",
        "Compute it in a correlated subquery, which runs only for the rows of the page",
        [
            *((one.site, "this is computed over a join too") for one in found),
            *((seen.event.site, "the page is taken here") for seen in cause.uses),
        ],
        advice(cause, lambda dialect, case: dialect.aggregate_under_page(case, found)),
        cost=f"a join and grouping of all matching {rows}",
        also=lambda seen: [cause.site],
    )


RULE = Rule(
    code="PGL112",
    name="aggregate-under-page",
    summary="A paged list has an aggregate over a join, so all rows are grouped for each page.",
    why="""\
`annotate(Count("topics"))` is the usual cure for one COUNT per row, and on a paged list it is often
slower than what it cures. The database joins every forum to its topics and groups them before it
can sort and cut the page, and a paginator's total does the same work again. A correlated subquery
runs only for the rows of the page, and Django leaves it out of the total.

The lists of the stock admins count as pages. It is advice where the set looks small or the
request picks it by a value, where only the first rows are taken, and where the order
can't be read. Three or more joins multiply each other, which is a warning on a modest
table too.""",
    silent="""\
- Aggregates in a subquery, and reports that group by something other than the row.
- Lists that are sorted or filtered by an aggregate. They need it for every row, and only a
  counter cache makes them cheap.
- A page in primary key order with no total and no offset: the grouping stops with the page.
- Bounded sets, and joins that a unique key holds to one row.""",
    fix="""\
Unsafe: each aggregate becomes a correlated subquery. In SQLAlchemy and Peewee the outer join and
the grouping go too, if they stand in the same expression. Tortoise has no correlated subqueries:
count for the page's keys in a second query. The fix needs an index on the foreign key, and a query
that is not distinct and has no other join to many rows.""",
    bad="""\
from django.core.paginator import Paginator
from django.db import models


class Forum(models.Model):
    name = models.CharField(max_length=80)


class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")


def overview(request):
    forums = Forum.objects.annotate(topic_count=models.Count("topics")).order_by("-id")
    return Paginator(forums, 50).get_page(request.GET.get("page"))
""",
    good="""\
from django.core.paginator import Paginator
from django.db import models


class Forum(models.Model):
    name = models.CharField(max_length=80)


class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")


def overview(request):
    own = Forum.objects.filter(pk=models.OuterRef("pk")).annotate(n=models.Count("topics"))
    forums = Forum.objects.annotate(topic_count=models.Subquery(own.values("n"))).order_by("-id")
    return Paginator(forums, 50).get_page(request.GET.get("page"))
""",
    check=check,
)
