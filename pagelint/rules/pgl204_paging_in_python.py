"""PGL204: all rows are loaded, then sliced."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.pages import edits
from pagelint.flow.events.pages import ListPage
from pagelint.judge.blame import blame
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import pages
from pagelint.judge.paging.growth import declaring, grows, growth
from pagelint.judge.paging.pages import placed
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def in_memory(evidence: Evidence) -> dict[Span, list[Occurrence[ListPage]]]:
    def is_doubtful(seen: Occurrence[ListPage]) -> bool:
        """Such a caller neither blames a helper nor clears it."""
        query = seen.action.query
        # Code far away may have run it on another branch only.
        elsewhere = query.loaded and query.origin.path != seen.event.site.path
        return elsewhere or query.guessed or (query.maybe_loaded and query.bare)

    def is_wrong(seen: Occurrence[ListPage]) -> bool:
        page, query = seen.action, seen.action.query
        if (query.loaded and query.parent) or not grows(evidence, query):
            return False
        if pages.is_chosen(evidence, page.offset, page.pager is not None):
            return True
        from_end = any(
            str(end.constant).startswith("-") for end in (page.offset, page.limit) if end
        )
        stepping = pages.is_stepping(page.offset) or pages.is_stepping(page.limit)
        return page.whole and not (page.shared or query.loaded or from_end or stepping)

    found = [s for s in pages.without_guesses(evidence.in_context(ListPage)) if not is_doubtful(s)]
    sliced = blame((seen for seen in found if seen.action.pager is None), is_wrong)
    return sliced | placed(evidence, (seen for seen in found if seen.action.pager), is_wrong)


def check(evidence: Evidence) -> Iterator[Finding]:
    for site, (seen, *_) in in_memory(evidence).items():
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
            pages.related_places(seen),
            edits.slice_in_database(evidence, seen, site),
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
