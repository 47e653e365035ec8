"""PGL205: a page size with no maximum."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding
from pagelint.fixes.pages import caps
from pagelint.flow import uses
from pagelint.flow.events.pages import OtherPage, Page, SizeRead
from pagelint.flow.values.query import UNCAPPED
from pagelint.judge.blame import Cause, Verdict, causes
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import pages, placing
from pagelint.judge.paging.growth import size
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def _paged_again(evidence: Evidence) -> set[Span]:
    """The slices that a paginator comes after, which does not count as a page of its own."""
    found = set()
    for seen in pages.pages(evidence):
        events = seen.trace.events
        first = next((n for n, event in enumerate(events) if event.site == seen.event.site), 0)
        is_cut = any(isinstance(event.action, OtherPage) for event in events[first:])
        if is_cut and seen.action.pager is None:
            found.add(seen.event.site)
    return found


def _judge(evidence: Evidence, seen: Occurrence[Page]) -> Verdict:
    query, pager = seen.action.query, seen.action.pager
    if query.limit is None or query.shape == "count":
        return None
    if not query.limit.flags & UNCAPPED:
        return "the client can't choose any size"
    verdict = size(evidence, query).verdict
    if isinstance(verdict, str):
        return verdict
    if seen.event.site in evidence.derived(_paged_again):
        verdict = verdict.doubted(
            "a paginator follows, which may cut a page before rows are loaded"
        )
    return verdict.doubted(placing.for_staff(evidence, seen)).doubted((pager and pager.doubt) or "")


def _size_read(evidence: Evidence, seen: Occurrence[Page]) -> tuple[Span, SizeRead] | None:
    """Where the size is taken from the request, unless the paginator takes it by itself."""
    if seen.action.pager and seen.action.pager.uncapped:
        return None
    reads = {e.site: e.action for e in seen.trace.events if isinstance(e.action, SizeRead)}
    limit = seen.action.query.limit
    if len(reads) > 1 and limit:
        names = uses.names_behind(evidence.index, limit.site)
        reads = {site: read for site, read in reads.items() if read.name in names}
    return reads.popitem() if len(reads) == 1 else None


def _place(evidence: Evidence, seen: Occurrence[Page]) -> Span:
    """Where the cap belongs: at the paginator, or where the size is taken from the request."""
    pager, read = seen.action.pager, _size_read(evidence, seen)
    if pager and pager.uncapped and not pager.paginator.maximum_per_call:
        return pager.uncapped
    return read[0] if read else seen.event.site


def _limit_of(cause: Cause[Occurrence[Page]]) -> object:
    """Branches that set an offset or none, with the same limit, need one cap."""
    seen = cause.worst
    limit = seen.action.query.limit
    return (seen.root.key, limit.site) if limit and cause.site == seen.event.site else cause.site


def check(evidence: Evidence) -> Iterator[Finding]:
    judge, place = partial(_judge, evidence), partial(_place, evidence)
    found = causes(evidence, RULE.code, pages.pages(evidence), judge, place)
    found = placing.merged(found, _limit_of)
    # One cap in a helper serves all the views that hand it their sizes.
    for cause in placing.in_helpers(found):
        seen = placing.largest(evidence, placing.with_breadth(evidence, cause))
        query, pager = seen.action.query, seen.action.pager
        rows, measured = evidence.rows_of(query.model), size(evidence, query).measured
        site, read = _size_read(evidence, seen) or (None, None)
        if pager and pager.uncapped:
            subject = f"`{pager.name}` takes the page size from the client with no maximum"
            help = f"Set `{pager.paginator.maximum}`"
        else:
            name = f"`{read.name}`" if read else "the page size"
            subject = f"The client chooses {name} and nothing limits it"
            declared = read is not None and read.declared and site == cause.site
            help = (
                "Declare a maximum with `le=`"
                if declared
                else "Cap it with `min()`, or reject more"
            )
        matching = "matching " if query.filters or query.parent else ""
        loaded = f"{measured.about()} {rows}" if measured else f"all {matching}{rows}"
        reads = [(place(use), "the size is chosen here") for use in cause.uses]
        limits = [use.action.query.limit for use in cause.uses]
        reads += [(one.site, "it becomes the limit here") for one in limits if one and one.site]
        yield cause.finding(
            f"{subject}, so one request can load {loaded}",
            help,
            [*pages.related_places(seen), *reads],
            partial(caps.size_cap, evidence, seen, cause.site),
            cost=f"a page of any number of {rows}",
            also=lambda use: [place(use)],
            rows_examined=measured.rows if measured else 0,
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
- Bounded sets. Sets that are likely small are advice: see [pagination](../pagination.md).""",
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
