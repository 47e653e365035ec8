"""PGL201: pages by OFFSET."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding
from pagelint.fixes.pages import cursors
from pagelint.flow import uses
from pagelint.flow.events.pages import Page, Paginator
from pagelint.flow.events.reads import Aggregate
from pagelint.judge.blame import Cause, Verdict
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import orders, pages, placing
from pagelint.judge.paging.growth import declaring, size
from pagelint.judge.paging.tables import Scale, has_sign_up, is_person, shows_its_tables
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def _judge(evidence: Evidence, seen: Occurrence[Page]) -> Verdict:
    offset = seen.action.query.offset
    if offset is None:
        return "it skips no rows"
    if pages.is_stepping(offset):
        return "the offset grows in a loop, which PGL202 covers"
    if not pages.is_numbered(evidence, seen):
        return "no caller can choose a far page"
    verdict = placing.cost_grade(evidence, seen)
    if isinstance(verdict, str):
        return verdict
    verdict = verdict.doubted(pages.doubt(evidence, seen))
    return verdict.doubted(_closed_membership(evidence, seen)).doubted(_no_gain(evidence, seen))


def _no_gain(evidence: Evidence, seen: Occurrence[Page]) -> str:
    """Why a seek would not make the request cheap, if there is a reason."""
    query = seen.action.query
    if size(evidence, query).measured or evidence.is_growing(query.model):
        return ""
    order = orders.order_of(evidence.schema, query)
    if order and any(one.name == order[0].column and one.function for one in query.annotations):
        return f"all rows are grouped to sort by `{order[0].column}`, whichever page is asked for"
    if not shows_its_tables(evidence):
        return ""
    if order and order[0].by_client:
        return "the client names the column to sort by, so no one index serves a seek"
    for event in seen.trace.events:
        action = event.action
        is_sum = isinstance(action, Aggregate) and action.final and action.query.shape != "count"
        if is_sum and action.query.model == query.model and event.loop is None:
            return "the same request aggregates the whole set anyway"
    return ""


def _closed_membership(evidence: Evidence, seen: Occurrence[Page]) -> str:
    """The accounts of a tool for one team or firm fill a few pages."""
    model = evidence.schema[seen.action.query.model]
    if size(evidence, seen.action.query).scale == Scale.VAST or not shows_its_tables(evidence):
        return ""
    if is_person(model) and not has_sign_up(evidence):
        return f"no code is seen to let people sign up, so `{model.name}` rows may stay few"
    return ""


def _in_paginators(placed: list[Cause[Occurrence[Page]]]) -> list[Cause[Occurrence[Page]]]:
    """A paginator class of the project's that several views name is reported once, in itself."""

    def defined(cause: Cause[Occurrence[Page]]) -> Span | None:
        pager = cause.worst.action.pager
        return pager.defined if pager and not pager.default and not pager.own else None

    counts = Counter(map(defined, placed))
    for cause in placed:
        if (site := defined(cause)) and counts[site] > 1:
            cause.site = site
    return placing.merged(placed, lambda cause: cause.site)


def _weigh_default(evidence: Evidence, cause: Cause[Occurrence[Page]]) -> None:
    """The default is the contract of a whole API, which only a list known to be long changes."""
    pager = cause.worst.action.pager
    if not pager or not pager.default:
        return
    others = (seen.action.pager for seen in pages.pages(evidence))
    reason = "it is the default of a whole API, and no list of it is known to be long"
    if any(other and other.paginator.seeks for other in others):
        reason = "the project already pages other lists by cursor"
    elif not shows_its_tables(evidence):
        return
    for seen, grade in cause.grades.items():
        query = seen.action.query
        if not size(evidence, query).measured and not evidence.is_growing(query.model):
            cause.grades[seen] = grade.doubted(reason)


def _list_of(evidence: Evidence, cause: Cause[Occurrence[Page]]) -> object:
    """The branches of one `if` that page the same model serve one list."""
    models = frozenset(seen.action.query.model for seen in cause.uses)
    return uses.branching_at(evidence.index, cause.site) or cause.site, models


def _message(evidence: Evidence, cause: Cause[Occurrence[Page]]) -> str:
    query, pager = cause.worst.action.query, cause.worst.action.pager
    rows = evidence.rows_of(query.model)
    subject = f"The default `{pager.name}` pages" if pager and pager.default else "This pages"
    if measured := size(evidence, query).measured:
        count = query.limit.constant if query.limit else None
        page = f"{count:,}" if isinstance(count, int) else "one page"
        return (
            f"{subject} by OFFSET, so the last page reads {measured.about()} {rows} "
            f"to return {page}"
        )
    if others := len({seen.action.query.model for seen in cause.uses}) - 1:
        rows += f" and those of {others} other model{'s' * (others > 1)}"
    return f"{subject} {rows} by OFFSET, so each page reads and discards all rows before it"


def _others(cause: Cause[Occurrence[Page]]) -> list[tuple[Span, str]]:
    """Where the other models that a shared paginator serves come from, once for each."""
    origins: dict[str, Span] = {}
    for seen in cause.uses:
        origins.setdefault(seen.action.query.model, seen.action.query.origin)
    del origins[cause.worst.action.query.model]
    rows_of = cause.evidence.rows_of
    return [(site, f"the {rows_of(model)} come from here") for model, site in origins.items()]


def check(evidence: Evidence) -> Iterator[Finding]:
    found = pages.pages(evidence)
    for site in {seen.event.site for seen in evidence.in_context(Page)} - {
        site for seen in found for site in seen.event.chain
    }:
        evidence.silent(RULE.code, site, "the page is judged at its last step, or by its callers")
    judge = partial(_judge, evidence)
    placed = _in_paginators(placing.page_causes(evidence, RULE.code, found, judge))
    for cause in placing.merged(placed, partial(_list_of, evidence)):
        _weigh_default(evidence, cause)
        seen = placing.largest(evidence, cause)
        query, pager = seen.action.query, seen.action.pager
        extent = size(evidence, query)
        action = (pager.paginator if pager else Paginator("")).cursor_help
        if pager and pager.counts:
            action += f"; that also spares the exact COUNT that `{pager.name}` runs for each page"
        yield cause.finding(
            _message(evidence, cause),
            action + declaring(evidence, query),
            [*pages.related_places(seen), (extent.site, "rows are created here"), *_others(cause)],
            partial(cursors.seek, evidence, seen),
            cost=f"an OFFSET into {evidence.rows_of(query.model)}",
            rows_examined=extent.measured.rows if extent.measured else 0,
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
global default is reported once, at the setting, and a helper or base class once, in itself.""",
    silent="""\
- Bounded sets. Sets that are likely small are advice: see [pagination](../pagination.md).
- Constant offsets, and offsets that the code keeps below a constant.
- Lists in memory, which PGL204 covers, and batch loops, which PGL202 covers.
- Cursor paginators and the stock Django admin.""",
    fix="""\
Shown: a seek in the query's own order, the encoding of its cursor, and the lines that change in
the view; for DRF and ninja, their cursor class. There is no code where a sort key can be NULL or
is not the table's own, where the view needs page numbers, or for raw SQL.""",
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
