"""PGL105: rows loaded only for their number."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding
from pagelint.fixes.counts import advice, is_safe
from pagelint.flow import surroundings
from pagelint.flow.events.gaps import NotQuery
from pagelint.flow.events.reads import Measure, Read
from pagelint.flow.values.query import Query
from pagelint.judge import counting, per_row
from pagelint.judge.blame import Verdict, causes
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import filters, pages
from pagelint.judge.paging.growth import size
from pagelint.judge.paging.tables import Scale
from pagelint.project import hints
from pagelint.rules.rule import Rule


def _is_at_hand(seen: Occurrence[Measure]) -> bool:
    """Whether the expression holds the query itself, so that the cure is a word or two."""
    query, site = seen.action.query, seen.event.site
    if query.style == "collection":
        return False
    if seen.event.use == "zero":
        return query.orm == "django" and site.holds(query.site) and site.path.endswith(".py")
    return query.orm == "django" or (query.site.path == site.path and query.site.start < site.end)


def _few_or_loaded(evidence: Evidence, seen: Occurrence[Measure]) -> str:
    query, found = seen.action.query, size(evidence, seen.action.query)
    if any(map(hints.PREFETCHED, surroundings.names_tested(evidence.index, seen.event.site))):
        return "the code seems to test first that the rows are prefetched"
    if surroundings.is_listed_too(evidence.index, seen.event.site):
        return "the template lists the same rows too"
    if found.scale == Scale.VAST:
        return ""
    if seen.event.use == "small":
        return "the number is compared with a small one, so few rows are expected"
    model = evidence.schema[query.model]
    for one in query.filters:
        field, given = model.find_field(one.column), one.operand
        is_listed = one.op == "in" and given and not given.is_constant and given.kind != "subquery"
        if is_listed and field and (field.primary or field.unique):
            return f"the rows are no more than the values given for `{one.column}`"
    return found.reason if found.scale <= Scale.FEW and not found.narrowed else ""


def _is_only_paged(evidence: Evidence, seen: Occurrence[Measure]) -> bool:
    """Whether the query's only other use is to have a page taken, which needs no loaded rows."""
    query = seen.action.query

    def is_same(other: Query) -> bool:
        return (other.origin, other.filters) == (query.origin, query.filters)

    paged = [one for one in pages.pages_beside(evidence, seen) if is_same(one.action.query)]
    if not paged or query.orm != "django":
        return False
    loads = (event for event in seen.trace.events if isinstance(event.action, Read))
    whole = {e.site for e in loads if is_same(e.action.query) and not e.action.query.sliced}
    measures = {event.site for event in seen.trace.events if isinstance(event.action, Measure)}
    if whole - measures:
        return False
    takers = {site for one in paged for site in one.event.chain}
    return surroundings.only_goes_to(evidence.index, seen.event.site, takers)


def _loads_little(evidence: Evidence, seen: Occurrence[Measure]) -> str:
    """Building rows is dear, so it takes a sign that there are few: mostly, one parent."""
    query, found = seen.action.query, size(evidence, seen.action.query)
    if found.scale <= Scale.FEW:
        return found.reason
    if query.shared:  # it is paged, and so expected to be long
        return ""
    if seen.root.handler and per_row.runs_per_row(evidence, seen, query):
        return ""
    return counting.slight(evidence, seen) if filters.pins(evidence, query) else ""


def check(evidence: Evidence) -> Iterator[Finding]:
    lists = {seen.event.site for seen in evidence.in_context(NotQuery) if seen.action.kind}

    def judge(seen: Occurrence[Measure]) -> Verdict:
        query = seen.action.query
        if per_row.is_in_memory(evidence, query):
            return "the rows are in memory already, or are prefetched"
        if query.shared and not _is_only_paged(evidence, seen):
            return "other code uses the rows too"
        if query.sliced or query.locked:
            return "the rows are a slice" if query.sliced else "the rows are loaded to lock them"
        used = "one page is used" if query.shared else "none is used"
        grade = counting.waste(evidence, seen, f"every row is fetched and built, and {used}")
        if seen.event.site in lists:
            return grade.doubted("on another path it is not a query, so the cure needs a branch")
        grade = grade.doubted(_few_or_loaded(evidence, seen))
        if _is_at_hand(seen) or query.shared:
            return grade
        if seen.event.use != "zero" and per_row.runs_per_row(evidence, seen, query):
            return grade
        # The cure is a second query beside one that other code needs, which pays on many rows.
        found = size(evidence, query)
        is_large = found.scale >= (Scale.VAST if query.filters or query.joins else Scale.MANY)
        reason = found.reason if found.narrowed else "nothing suggests that many rows match"
        return grade.doubted(None if is_large else reason)

    for cause in causes(evidence, RULE.code, evidence.in_context(Measure), judge):
        query, is_test = cause.worst.action.query, cause.worst.event.use == "zero"
        rows = evidence.rows_of(query.model)
        purpose = "learn whether there is one" if is_test else "take their number"
        build = advice(cause, lambda dialect, case: dialect.count_by_loading(case))
        counting.lower_slight(cause, partial(_loads_little, evidence), partial(is_safe, build))
        yield cause.finding(
            f"All matching {rows} are loaded only to {purpose}",
            "Test for existence" if is_test else "Let the database count",
            [(query.origin, "the rows come from here")],
            build,
            cost=f"a load of all matching {rows}",
        )


RULE = Rule(
    code="PGL105",
    name="count-by-loading",
    summary="Rows are loaded only for their number, or to learn whether there is one.",
    why="""\
`len()` and the `length` filter fetch every row and build an object for it, and so does
`if queryset:` in Django and Peewee. A COUNT sends one number back. A Django query that is also
paged is such a case: the page needs none of the other rows.

It is advice where the cure takes a new query and nothing suggests many rows, and where a template
also lists the rows. For one parent's rows it is a warning only where the fix is safe, or a
request loads them for each row of a list.""",
    silent="""\
- Rows that are also used, or that other code can get at.
- Prefetched relations, queries that have run already, slices, and rows loaded to lock them.""",
    fix="""\
Safe for a query that is used once and is built only by filters, plain orders, eager loads and its
own columns. A join, `distinct` or annotation makes it unsafe. Rows that are only tested become a
test for existence. The fix is only shown where the two numbers can differ, where the rows are
loaded elsewhere, and in a loop over rows, where a COUNT for each would be PGL101.""",
    bad="""\
from forum.models import Topic


def open_topics():
    return len(Topic.objects.filter(closed=False))
""",
    good="""\
from forum.models import Topic


def open_topics():
    return Topic.objects.filter(closed=False).count()
""",
    check=check,
)
