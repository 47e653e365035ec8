"""PGL201: pages by OFFSET."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.pages import seeks
from pagelint.flow.events.pages import Page, Paginator
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import pages, uses
from pagelint.judge.paging.growth import declaring, grows, growth
from pagelint.judge.paging.pages import placed
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def by_offset(evidence: Evidence) -> dict[Span, list[Occurrence[Page]]]:
    def is_wrong(seen: Occurrence[Page]) -> bool:
        return pages.is_numbered(evidence, seen) and grows(evidence, seen.action.query)

    def stands_alone(seen: Occurrence[Page]) -> bool:
        pager = seen.action.pager
        return pager is not None and (pager.default or pager.own)

    found = pages.pages(evidence)
    others = [seen for seen in found if not stands_alone(seen)]
    blamed = placed(evidence, others, is_wrong, _aliases(evidence, others))
    for seen in filter(is_wrong, filter(stands_alone, found)):
        blamed[seen.event.site].append(seen)
    return blamed


def _aliases(evidence: Evidence, found: list[Occurrence[Page]]) -> list[Span]:
    """The paginators that a function only passes its arguments on to, whatever the model."""
    models: dict[Span, set[str]] = defaultdict(set)
    for seen in found:
        if seen.action.pager and not seen.action.pager.view:
            models[seen.event.site].add(seen.action.query.model)
    return [s for s, keys in models.items() if len(keys) > 1 and uses.only_forwards(evidence, s)]


def check(evidence: Evidence) -> Iterator[Finding]:
    for site, group in by_offset(evidence).items():
        # Of the sets that one helper pages, name one that is seen to grow.
        grown = [(seen, found) for seen in group if (found := growth(evidence, seen.action.query))]
        seen, found = min(grown, key=lambda pair: pair[1].site is None)
        query, pager = seen.action.query, seen.action.pager
        rows = evidence.rows_of(query.model)
        if others := len({other.action.query.model for other in group}) - 1:
            rows += f" and those of {others} other model{'s' * (others > 1)}"
        subject = f"The default `{pager.name}` pages" if pager and pager.default else "This pages"
        action = (pager.paginator if pager else Paginator("")).cursor_help
        if pager and pager.counts:
            action += f"; that also spares the exact COUNT that `{pager.name}` runs for each page"
        yield evidence.finding(
            RULE.code,
            seen,
            site,
            f"{subject} {rows} by OFFSET, so each page reads and discards all rows before it",
            f"{action}. {declaring(evidence, query, found)}",
            [*pages.related_places(seen), (found.site, "rows are created here")],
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
