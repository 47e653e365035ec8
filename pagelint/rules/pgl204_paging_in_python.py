"""PGL204: all rows are loaded, then sliced."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint.findings import Finding
from pagelint.rules.rule import Rule

if TYPE_CHECKING:
    from pagelint.evidence import Evidence


def check(evidence: Evidence) -> Iterator[Finding]:
    from pagelint.fixes import page_edits
    from pagelint.paging import faults, pages
    from pagelint.paging.growth import declaring, growth

    for site, (seen, *_) in faults.in_memory(evidence).items():
        query = seen.action.query
        found = growth(evidence, query)
        assert found is not None
        action = "Limit the query before it runs"
        if not seen.action.whole:
            action = "Filter and sort in the query, limit it, and only then work on the rows"
        yield evidence.finding(
            RULE.code,
            seen,
            site,
            f"All {evidence.rows_of(query.model)} of the query are loaded "
            "before this takes a page of them, so each page costs the whole set",
            f"{action}. {declaring(evidence, query, found)}",
            pages.story(seen),
            page_edits.slice_in_database(evidence, seen, site),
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
- Sets that are bounded or likely small.""",
    fix="""\
Unsafe: the slice moves into the query, if the list has no other use. A negative bound, which a
list accepts, is then an error. Otherwise it is shown.""",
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
