"""PGL205: a page size with no maximum."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.pages import seeks
from pagelint.flow.events.pages import Page, SizeRead
from pagelint.flow.values.query import UNCAPPED
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import pages
from pagelint.judge.paging.growth import grows
from pagelint.judge.paging.pages import placed
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def uncapped(evidence: Evidence) -> dict[Span, tuple[Occurrence[Page], SizeRead | None]]:
    """By where the cap belongs: at the paginator, or where the size is taken from the request."""

    def is_wrong(seen: Occurrence[Page]) -> bool:
        query = seen.action.query
        free = query.limit is not None and query.limit.flags & UNCAPPED
        return bool(free) and query.shape != "count" and grows(evidence, query)

    found: dict[Span, tuple[Occurrence[Page], SizeRead | None]] = {}
    for site, group in placed(evidence, pages.pages(evidence), is_wrong).items():
        for seen in group:
            pager, place, read = seen.action.pager, site, None
            if pager and pager.uncapped:
                # A call that leaves out the maximum may be wrong for only some of its callers.
                place = site if pager.paginator.maximum_per_call else pager.uncapped
            else:
                # A paginator class is mended once, however many views it serves.
                own = seen.event.site if pager and pager.own else site
                place, read = _source_of_size(evidence, seen) or (own, None)
            found.setdefault(place, (seen, read))
    return found


def _source_of_size(evidence: Evidence, seen: Occurrence[Page]) -> tuple[Span, SizeRead] | None:
    reads = {e.site: e.action for e in seen.trace.events if isinstance(e.action, SizeRead)}
    limit = seen.action.query.limit
    if len(reads) > 1 and limit and limit.site:
        words = re.findall(r"\w+", evidence.text(limit.site))
        reads = {site: read for site, read in reads.items() if read.name in words}
    return reads.popitem() if len(reads) == 1 else None


def check(evidence: Evidence) -> Iterator[Finding]:
    for site, (seen, read) in uncapped(evidence).items():
        query, pager = seen.action.query, seen.action.pager
        rows = evidence.rows_of(query.model)
        if pager and pager.uncapped:
            subject = f"`{pager.name}` takes the page size from the client with no maximum"
            help, fix = f"Set `{pager.paginator.maximum}`", seeks.class_maximum(pager)
        else:
            name = f"`{read.name}`" if read else "the page size"
            subject = f"The client chooses {name} and nothing limits it"
            declared = read is not None and read.declared
            help = (
                "Declare a maximum with `le=`"
                if declared
                else "Cap it with `min()`, or reject more"
            )
            given = site if read else query.limit and query.limit.site
            text = evidence.text(given) if given and given != query.site else "size"
            fix = seeks.size_cap(text, read.name if read else "", declared)
        message = f"{subject}, so one request can load all {rows}"
        yield evidence.finding(
            RULE.code, seen, site, message, help, pages.related_places(seen), fix
        )


RULE = Rule(
    code="PGL205",
    name="uncapped-page-size",
    summary="The client chooses the page size, and nothing limits it.",
    why="""\
`?limit=1000000` turns a page into the whole table, with every query and object that each row
brings. Some libraries allow it by default: `LimitOffsetPagination` in DRF and in ninja, DRF's other
classes once `page_size_query_param` is set, and Flask-SQLAlchemy's `paginate()` without
`per_page`.""",
    silent="""\
- Sizes that pass through `min()`, a comparison that rejects or replaces larger ones, a bound such
  as `le=100`, a validator, a form, or code that is out of sight.
- Paginators with a maximum, and a `min()` with a maximum that settings may turn off.
- Sets that are bounded or likely small.""",
    fix="Shown: the cap, or the paginator's setting for it. The number is yours to choose.",
    bad="""\
from django.http import JsonResponse

from shop.models import Order


def newest(request):
    size = int(request.GET.get("size", 50))
    return JsonResponse({"orders": [o.number for o in Order.objects.order_by("-id")[:size]]})
""",
    good="""\
from django.http import JsonResponse

from shop.models import Order


def newest(request):
    size = min(int(request.GET.get("size", 50)), 100)
    return JsonResponse({"orders": [o.number for o in Order.objects.order_by("-id")[:size]]})
""",
    check=check,
)
