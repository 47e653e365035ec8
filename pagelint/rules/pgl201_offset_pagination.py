"""PGL201: pages by OFFSET."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint.findings import Finding
from pagelint.rules.rule import Rule

if TYPE_CHECKING:
    from pagelint.evidence import Evidence


_CURSORS = {
    "drf": "Use `CursorPagination`, which seeks past the last row",
    "ninja": "Use ninja's `CursorPagination`, which seeks past the last row",
    "fastapi": "Return a `CursorPage`, or seek past the last row yourself",
    "graphene": "Its cursors are only offsets: resolve it with a seek past the last row",
}


def check(evidence: Evidence) -> Iterator[Finding]:
    from pagelint.fixes import seeks
    from pagelint.paging import faults, pages
    from pagelint.paging.growth import declaring, growth

    for site, group in faults.by_offset(evidence).items():
        # Of the sets that one helper pages, name one that is seen to grow.
        grown = [(seen, found) for seen in group if (found := growth(evidence, seen.action.query))]
        seen, found = min(grown, key=lambda pair: pair[1].site is None)
        query, pager = seen.action.query, seen.action.pager
        rows = evidence.rows_of(query.model)
        if others := len({other.action.query.model for other in group}) - 1:
            rows += f" and those of {others} other model{'s' * (others > 1)}"
        subject = f"The default `{pager.name}` pages" if pager and pager.default else "This pages"
        action = _CURSORS.get(pager.family if pager else "")
        action = (
            action
            or "Take the last row's sort values in place of a page number, and seek past them"
        )
        if pager and pager.counts:
            action += f"; that also spares the exact COUNT that `{pager.name}` runs for each page"
        yield evidence.finding(
            RULE.code,
            seen,
            site,
            f"{subject} {rows} by OFFSET, so each page reads and discards all rows before it",
            f"{action}. {declaring(evidence, query, found)}",
            [*pages.story(seen), (found.site, "rows are created here")],
            seeks.seek(evidence, query, pager),
        )


RULE = Rule(
    code="PGL201",
    name="offset-pagination",
    summary="A caller chooses an OFFSET into a set that grows.",
    why="""\
To skip rows the database has to read them, so a page costs as much as all pages before it, and
one crawler that follows the "next" links reads the table over and over. Rows that are added or
deleted meanwhile shift the pages. Slices, `offset()`, raw SQL and the paginators of Django,
DRF, ninja, graphene, Flask-SQLAlchemy, fastapi-pagination and Peewee all work this way. DRF's
global default is reported once, at the setting.""",
    silent="""\
- Sets that are bounded or likely small: see [pagination](../pagination.md).
- Constant offsets, and offsets that the code keeps below a constant.
- Lists in memory, which PGL204 covers, and batch loops, which PGL202 covers.
- Cursor paginators and the stock Django admin.""",
    fix="""\
Shown: the seek for this query's order, spelled so that an index can serve it, with that index;
for DRF and ninja, their cursor class. It changes what clients send, so it is never applied.""",
    bad="""\
from django.http import JsonResponse

from shop.models import Order


def orders(request):
    start = int(request.GET.get("page", 0)) * 50
    page = Order.objects.order_by("-id")[start : start + 50]
    return JsonResponse({"orders": [order.number for order in page]})
""",
    good="""\
from django.http import JsonResponse

from shop.models import Order


def orders(request):
    page = Order.objects.order_by("-id")
    if "after" in request.GET:
        page = page.filter(id__lt=request.GET["after"])
    return JsonResponse({"orders": [order.number for order in page[:50]]})
""",
    check=check,
)
