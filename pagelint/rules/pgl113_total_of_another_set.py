"""PGL113: a list's total lacks a filter that its rows have."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding, Grade
from pagelint.fixes.pages import sets
from pagelint.flow.events.pages import AdminPage, Page
from pagelint.flow.events.reads import Count
from pagelint.flow.values.query import Condition, Query
from pagelint.judge.blame import Verdict, causes
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import orders, pages, totals
from pagelint.project import hints
from pagelint.project.hints import words
from pagelint.rules.rule import Rule

_RANGES = ("<", "<=", ">", ">=")


def _tests(query: Query) -> list[Condition]:
    return list(totals.leaves(query.filters + query.optional))


def _name(condition: Condition) -> str:
    """The last name of the column, which is the same by a join and by a subquery."""
    return condition.column.rpartition(":")[2].rpartition(".")[2].removesuffix("_id")


def _lacking(evidence: Evidence, rows: Query, counted: list[Query]) -> list[Condition]:
    """The conditions on the rows that no counted query has, other than those that seek."""
    present = [test for query in counted for test in _tests(query)]
    if any(not test.column for test in present) or any(q.opaque or q.inner for q in counted):
        return []  # a condition that can't be read may be the very one
    known = set(map(_name, present))
    sorted_by = {key.column for key in orders.order_of(evidence.schema, rows)}
    sorted_by |= set(orders.key_of(evidence.schema[rows.model]))
    return [
        test
        for test in _tests(rows)
        if test.column and _name(test) not in known
        if not (test.operand and test.operand.column)
        if sorted_by.isdisjoint(test.column.split(",")) or test.op not in (*_RANGES, "=", "in")
    ]


def _page_of(evidence: Evidence, seen: Occurrence[Count]) -> Occurrence[Page] | None:
    """A page of the same model, taken by the function that counts or by the one that calls it."""
    for page in pages.pages_beside(evidence, seen):
        query, pager = page.action.query, page.action.pager
        same = query.model == seen.action.query.model and query.shape != "count" and not query.group
        # A paginator that counts gives the list's own total; another number is meant as such.
        if same and totals.is_series(evidence, page) and not (pager and pager.counts):
            return page
    return None


def _missing(evidence: Evidence, seen: Occurrence[Count]) -> list[Condition]:
    page = _page_of(evidence, seen)
    counted = [
        event.action.query
        for event in seen.trace.events
        if isinstance(event.action, Count) and event.action.query.model == seen.action.query.model
    ]
    return _lacking(evidence, page.action.query, counted) if page else []


def _judge(evidence: Evidence, seen: Occurrence[Count]) -> Verdict:
    query, page = seen.action.query, _page_of(evidence, seen)
    if page is None or query.sliced or seen.action.mixed or seen.event.use in ("zero", "small"):
        return None
    if not _missing(evidence, seen):
        return "the filters of the page's rows are on a count too"
    tested = set(map(_name, _tests(page.action.query)))
    if any(_name(test) not in tested for test in _tests(query)):
        return "it has filters of its own, so it counts something else"
    labels = totals.use_of(evidence, seen).labels
    if plain := next((name for name in labels if all(map(hints.LIST_TOTAL, words(name)))), ""):
        return Grade("error", f"the number is given as `{plain}` beside the page")
    if named := next((name for name in labels if hints.TOTAL(name) or hints.COUNT(name)), ""):
        return Grade("advice", f"`{named}` may be meant as a grand total")
    return "the number is not used as a total"


def _message(evidence: Evidence, query: Query, missing: list[Condition]) -> str:
    columns = orders.listed(list(dict.fromkeys(test.column for test in missing))[:3])
    return (
        f"The total is too high: it lacks the filter on {columns} "
        f"that the listed {evidence.rows_of(query.model)} have"
    )


def check(evidence: Evidence) -> Iterator[Finding]:
    counts = evidence.in_context(Count)
    for cause in causes(evidence, RULE.code, counts, partial(_judge, evidence)):
        seen = cause.worst
        missing, page = _missing(evidence, seen), _page_of(evidence, seen)
        yield cause.finding(
            _message(evidence, seen.action.query, missing),
            "Count the query that is paged, after its last filter",
            [
                *((test.site, "only the rows have this filter") for test in missing),
                (page.event.site if page else None, "the page is taken here"),
            ],
            partial(sets.count_the_paged, evidence, seen, page),
            cost="a total that promises pages which are empty",
        )

    def unfiltered(seen: Occurrence[AdminPage]) -> list[Condition]:
        total = seen.action.total
        return _lacking(evidence, seen.action.query, [total]) if total else []

    grade = Grade("error", "the admin counts with a query of its own")
    lists = filter(unfiltered, evidence.in_context(AdminPage))
    for admin in causes(evidence, RULE.code, lists, lambda seen: grade):
        missing = unfiltered(admin.worst)
        yield admin.finding(
            _message(evidence, admin.worst.action.query, missing),
            "Override the view's count query too, with the same filters",
            [(test.site, "only the rows have this filter") for test in missing],
            cost="a total that promises pages which are empty",
        )


RULE = Rule(
    code="PGL113",
    name="total-of-another-set",
    summary="A list's total lacks a filter that its rows have.",
    why="""\
A client works out the number of pages from the total, so it is offered pages that are empty. Where
the filter is a permission, the total also tells of rows that the user may not see. It happens when
the rows and the total are built apart and only one gains a filter, and in Flask-Admin and sqladmin
when only the list's query is overridden.""",
    silent="""\
- A grand total beside the filtered one, as DataTables wants.
- Filters that only seek: ranges on the sort columns or the key.
- Counts with filters of their own, or with filters that are out of sight.
- A count beside a paginator that takes the list's total by itself.

A number with a name of its own, such as `total_users`, is advice.""",
    fix="Shown: a count of the query that is paged, if one function has both.",
    bad="""\
from shop.models import Order


def orders(start):
    page = Order.objects.filter(paid=True).order_by("id")[start : start + 50]
    return {"orders": list(page), "total": Order.objects.count()}
""",
    good="""\
from shop.models import Order


def orders(start):
    paid = Order.objects.filter(paid=True).order_by("id")
    return {"orders": list(paid[start : start + 50]), "total": paid.count()}
""",
    check=check,
)
