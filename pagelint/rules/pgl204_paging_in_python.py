"""PGL204: all rows are loaded, then sliced."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding
from pagelint.fixes.pages import slices
from pagelint.flow import uses
from pagelint.flow.events.pages import ListPage, Page
from pagelint.judge.blame import Verdict
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import pages, placing
from pagelint.judge.paging.growth import declaring, size
from pagelint.rules.rule import Rule


def _is_query_on_this_branch(evidence: Evidence, seen: Occurrence[ListPage]) -> bool:
    """Flow can't relate a caller's test to a callee's, and so slices both of its results."""
    here = (event.action for event in seen.trace.events if event.chain == seen.event.chain)
    return any(isinstance(action, Page) for action in here) and uses.repeats_test(
        evidence.index, seen.event.site, seen.action.query.site
    )


def _judge(evidence: Evidence, seen: Occurrence[ListPage]) -> Verdict:
    page, query = seen.action, seen.action.query
    if query.loaded and query.parent:
        return "the rows were loaded with their parent"
    if page.offset and uses.grows_in_loop(evidence.index, page.offset.site):
        return "the list is taken in chunks"
    if not pages.is_chosen(evidence, page.offset, page.pager is not None):
        ends = [end for end in (page.offset, page.limit) if end]
        if any(map(pages.is_stepping, ends)):
            return "the list is taken in chunks"
        if any(isinstance(end.constant, int) and end.constant < 0 for end in ends):
            return "the slice counts from the end"
        if not page.whole or page.shared or query.loaded:
            return "the rest of the list is used too"
    # Code far away may have run it on another branch only.
    if query.loaded and query.origin.path != seen.event.site.path:
        return "other code has loaded the rows already"
    if _is_query_on_this_branch(evidence, seen):
        return "the function that gives a list or a query makes the same test as this branch"
    if query.maybe_loaded and query.bare:
        return "the rows may have been loaded with their parent"
    verdict = placing.load_grade(evidence, seen)
    if isinstance(verdict, str):
        return verdict
    guess = "only a name says that the list comes from the database" * query.guessed
    return verdict.doubted(guess).doubted(pages.run_by_hand(seen))


def check(evidence: Evidence) -> Iterator[Finding]:
    found = pages.without_guesses(evidence.in_context(ListPage))
    for cause in placing.page_causes(evidence, RULE.code, found, partial(_judge, evidence)):
        seen = placing.largest(evidence, placing.with_breadth(evidence, cause))
        query = seen.action.query
        rows, measured = evidence.rows_of(query.model), size(evidence, query).measured
        action = "Limit the query before it runs"
        if not seen.action.whole:
            action = "Filter and sort in the query, limit it, and only then work on the rows"
        loaded = f"{measured.about()} {rows}" if measured else f"all matching {rows}"
        yield cause.finding(
            f"This takes a page in Python, after the query has loaded {loaded}",
            action + declaring(evidence, query),
            pages.related_places(seen),
            partial(slices.slice_in_database, evidence, seen, cause.site),
            cost=f"a load of all matching {rows} for one page",
            rows_examined=measured.rows if measured else 0,
        )


RULE = Rule(
    code="PGL204",
    name="paging-in-python",
    summary="A whole set is loaded, then sliced.",
    why="""\
The database sends every row, and the ORM builds an object for each, only for all but a page of
them to be thrown away. It happens with `list(queryset)[a:b]`, `query.all()[a:b]`, a paginator that
is given a list, `islice(queryset, n)`, and Peewee's `query[a:b]`, which sends no LIMIT.""",
    silent="""\
- Lists that don't come from the database, prefetched relations, and chunks taken in a loop.
- The first rows of a list that is also used whole, or that Python has filtered or sorted.
- Bounded sets. Sets that are likely small are advice: see [pagination](../pagination.md).""",
    fix="""\
Unsafe: the slice moves into the query, if the list has no other use. It is only shown where a
bound may be negative, and there is no code for rows that Python filters or sorts.""",
    bad="""\
from shop.models import Order


def newest():
    return list(Order.objects.order_by("-id"))[:50]
""",
    good="""\
from shop.models import Order


def newest():
    return list(Order.objects.order_by("-id")[:50])
""",
    check=check,
)
