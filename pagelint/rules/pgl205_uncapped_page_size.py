"""PGL205: a page size with no maximum."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint.findings import Finding
from pagelint.rules.rule import Rule

if TYPE_CHECKING:
    from pagelint.evidence import Evidence


def check(evidence: Evidence) -> Iterator[Finding]:
    from pagelint.fixes import seeks
    from pagelint.paging import faults, pages

    for site, (seen, read) in faults.uncapped(evidence).items():
        query, pager = seen.action.query, seen.action.pager
        rows = evidence.rows_of(query.model)
        if pager and pager.uncapped:
            subject = f"`{pager.name}` takes the page size from the client with no maximum"
            help, fix = f"Set `{pager.maximum}`", seeks.class_maximum(pager)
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
        yield evidence.finding(RULE.code, seen, site, message, help, pages.story(seen), fix)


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
