"""PGL203: pages over an order with ties."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pagelint.findings import Finding, Grade, Level
from pagelint.fixes.pages.ties import tie_breaker
from pagelint.flow import uses
from pagelint.flow.events.pages import OfferedOrders, Page
from pagelint.flow.values.query import Query
from pagelint.judge.blame import Cause, Verdict
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import filters, orders, pages, placing
from pagelint.judge.paging.growth import Scale, size
from pagelint.judge.paging.seeks import is_cursor
from pagelint.judge.paging.tables import table_size
from pagelint.judge.paging.ties import tie_grade
from pagelint.project import hints
from pagelint.rules.rule import Rule
from pagelint.source.places import Span

Use = Occurrence[Page]
# A longer list of orders offers every column, as `ordering_fields = "__all__"` does.
_MOST = 8
_WHOLE_LIST = 500


def _is_shuffled(evidence: Evidence, query: Query) -> bool:
    """Whether it is sorted by chance alone, and so anew for each page."""
    order = orders.order_of(evidence.schema, query)
    return len(order) == 1 and order[0].function in ("random", "rand") and not order[0].inputs


def _seeks_on_first(seen: Use) -> bool:
    return seen.action.pager is not None and seen.action.pager.paginator.seeks == "first"


def _of_order(evidence: Evidence, seen: Use) -> Verdict:
    schema, query = evidence.schema, seen.action.query
    order = orders.order_of(schema, query)
    if _is_shuffled(evidence, query):
        return Grade("error", "each page is a new draw")
    if _seeks_on_first(seen):
        field = schema[query.model].fields.get(order[0].column) if order else None
        if field is None or field.has_time_of_day or not orders.has_ties(schema, query, order[:1]):
            return "the cursor's first column is not seen to tie often"
        # With a unique order it only fails where ties run to thousands.
        if field.kind == "boolean":
            return Grade("error", f"`{field.name}` has two values")
    ties = orders.has_ties(schema, query, order)
    if ties is None and len(order) == 1 and order[0].by_client:
        return Grade("advice", "the client names the column, and most columns can tie")
    if not ties:
        return "the order is not wholly in sight" if ties is None else "the order is unique"
    if not order and query.order_site is not None and not query.combined:
        return Grade("advice", "the code clears the order, as if on purpose")
    if not order and uses.is_sorted_by_its_class(evidence.index, query.origin):
        return Grade("advice", "a method that is not seen to be called sorts the query")
    return tie_grade(evidence, query, order)


def _judge(evidence: Evidence, picked: set[str], seen: Use) -> Verdict:
    """`picked` has the columns that other branches sort the same query by."""
    query, pager = seen.action.query, seen.action.pager
    seeking = (pager and pager.paginator.seeks) or is_cursor(evidence, query)
    if not seeking and not pages.is_numbered(evidence, seen):
        return "it is not one of a series of pages"
    found = size(evidence, query)
    # Ties matter from the second page on, long before a set is large.
    if found.scale == Scale.BOUNDED:
        return found.reason
    unordered = not orders.order_of(evidence.schema, query)
    if not query.order and picked and (unordered or "" in picked or "?" in picked):
        return "the code picks an order, and is not seen to ever pick none"
    verdict = _of_order(evidence, seen)
    if not isinstance(verdict, Grade):
        return verdict
    if _is_shuffled(evidence, query) and picked - {""}:
        verdict = verdict.doubted("chance is one of several orders, as if for a sample")
    most = query.limit.constant if query.limit else None
    if found.scale < Scale.MANY and isinstance(most, int) and most >= _WHOLE_LIST:
        verdict = verdict.doubted(f"a page of {most:,} rows seems meant to hold them all")
    if found.scale < Scale.MANY and not hints.STREAM(evidence.schema[query.model].name):
        parents = (pin for pin in filters.pins(evidence, query) if not (pin.tenant or pin.person))
        verdict = verdict.doubted(next((pin.reason for pin in parents), None))
    if found.scale < Scale.MANY:
        lower: Level = "warning" if verdict.level == "error" else "advice"
        verdict = verdict.doubted(verdict.reason, lower)
        verdict = verdict.doubted("" if unordered else placing.entry_hint(seen, hints.LOOKUP))
    if found.scale < Scale.VAST and placing.for_staff(evidence, seen):
        verdict = verdict.doubted(verdict.reason, "warning")
    return verdict.doubted(found.reason if found.scale == Scale.FEW else None).doubted(
        pages.doubt(evidence, seen)
    )


def _offered(evidence: Evidence) -> dict[Use, Occurrence[OfferedOrders]]:
    """Each page in each of the orders that its client can pick, with the list of those."""
    found = {}
    for offer in evidence.in_context(OfferedOrders):
        for seen in pages.pages_beside(evidence, offer):
            query = seen.action.query
            for order in offer.action.orders if offer.action.applies_to(query) else ():
                page = replace(
                    seen.action, query=query.but(order=order, order_site=offer.event.site)
                )
                found[Occurrence(replace(seen.event, action=page), seen.trace)] = offer
    return found


def _as_offered(evidence: Evidence, offer: Occurrence[OfferedOrders], grade: Grade) -> Grade:
    """An order that a client has to ask for matters if it was chosen for a large list."""
    query, reason = offer.action.query, "the rows only tie if a client asks for this order"
    columns = {order[0].column for order in offer.action.orders}
    any_column = len(columns) >= min(len(evidence.schema[query.model].fields), _MOST)
    found = size(evidence, query)
    whole = not found.narrowed and table_size(evidence, query.model).scale >= Scale.MANY
    large = whole or found.scale >= Scale.MANY
    return grade.doubted(reason, "warning" if large and not any_column else "advice")


def _falls_back(evidence: Evidence, seen: Use) -> bool:
    """A paginator with both a cursor and page numbers keeps the latter for orders that tie."""
    others = (one for one in pages.pages_beside(evidence, seen) if not _seeks_on_first(one))
    same = (one for one in others if one.action.query.origin == seen.action.query.origin)
    return _seeks_on_first(seen) and any(one.action.query.offset for one in same)


def _source(seen: Use) -> object:
    """What one edit would change: the call that sorts, or else the query that lacks one."""
    query = seen.action.query
    return query.order_site or (query.origin, query.model)


def _faults(evidence: Evidence) -> list[Cause[Use]]:
    offered = _offered(evidence)
    found = [*pages.pages(evidence), *offered]
    picked: dict[object, set[str]] = defaultdict(set)
    sources: dict[Span, set[object]] = defaultdict(set)
    by_caller: dict[tuple[Span, ...], set[object]] = defaultdict(set)
    for seen in pages.pages(evidence):
        query = seen.action.query
        by_caller[seen.event.chain].add(_source(seen))
        picked[seen.event.chain, query.origin].update(key.column for key in query.order or ())
        for site in seen.event.chain:
            sources[site].add(_source(seen))

    def judge(seen: Use) -> Verdict:
        verdict = _judge(evidence, picked[seen.event.chain, seen.action.query.origin], seen)
        if seen not in offered:
            return verdict
        if not isinstance(verdict, Grade) or _falls_back(evidence, seen):
            return None
        return _as_offered(evidence, offered[seen], verdict)

    def place(seen: Use) -> Span:
        """Each order is a fault of its own, so a helper that is given others is not the place."""
        chain, pager = seen.event.chain, seen.action.pager
        if seen in offered and offered[seen].action.declared_apart:
            return offered[seen].event.site
        if pager and (pager.default or pager.own):
            return chain[0]
        return next((site for site in chain[::-1] if sources[site] <= by_caller[chain]), chain[0])

    def edit(cause: Cause[Use]) -> object:
        query = cause.worst.action.query
        inherited = query.order is None and orders.order_of(evidence.schema, query)
        return query.model if inherited else query.order_site or cause.site

    placed = placing.merged(placing.page_causes(evidence, RULE.code, found, judge, place), edit)
    # A helper that is given many unstable orders is the place to add the key to them all.
    return placing.in_helpers(placed)


def check(evidence: Evidence) -> Iterator[Finding]:
    for cause in _faults(evidence):
        seen = cause.worst
        query = seen.action.query
        rows, order = evidence.rows_of(query.model), orders.order_of(evidence.schema, query)
        added = orders.render(orders.made_unique(evidence.schema, query, order))
        harm = "A row can be on two pages or on none"
        fix = None
        if _is_shuffled(evidence, query):
            message = f"{harm}: this shuffles {rows} anew for each page"
            help = "Order by a stored random column and the key, which stay put between pages"
        elif _seeks_on_first(seen) and order:
            message = (
                "Pages can repeat rows or never end: "
                f"the cursor seeks on {orders.render(order[:1])} alone, in which {rows} tie"
            )
            help = "Begin the order with a column that is unique or nearly so, such as the key"
        else:
            how = f"by {orders.render(order)}, in which they can tie" if order else "in no order"
            if order and order[0].by_client:
                how = "by any column that the client names"
            message = f"{harm}: this pages {rows} {how}"
            help = f"End the order with {added}" if order else f"Order the query by {added}"
            fix = partial(tie_breaker, evidence, cause.uses)
        ordered = query.order_site or (evidence.schema[query.model].site if order else None)
        yield cause.finding(
            message,
            help,
            [*pages.related_places(seen), (ordered, "the order is set here")],
            fix,
            cost=f"pages that can lose or repeat {rows}",
        )


RULE = Rule(
    code="PGL203",
    name="unstable-page-order",
    summary="Pages are taken in no order, a random one, or one with ties.",
    why="""\
Each page is a query of its own, and the database may put rows that tie in another order each time:
PostgreSQL does, since it sorts differently for each LIMIT. Some rows then show twice and others
never. The cursors of DRF and ninja seek on the first sort column alone, so for them that column
must be nearly unique by itself.""",
    silent="""\
- Orders that hold a primary key, a unique column, or all of a unique constraint but for columns
  that the query compares with `=`. A key that allows NULL, or whose condition the filters don't
  imply, can tie.
- A timestamp that Python's clock fills, and a cursor on any timestamp.
- Orders that are not wholly in sight, such as expressions or any name that the client sends. Those
  that the client picks from a list in the code are each judged.
- Single pages, and bounded sets. Ties that are rare, as among names, are advice.""",
    fix="""\
Unsafe: the primary key is added to the order, or at the paginator's argument where other code
shares that order. Rows that tied may come in another order than before.""",
    bad="""\
from sqlalchemy import select

from shop.models import Order


def orders(session, page):
    return session.scalars(select(Order).offset(page * 50).limit(50)).all()
""",
    good="""\
from sqlalchemy import select

from shop.models import Order


def orders(session, page):
    return session.scalars(select(Order).order_by(Order.id).offset(page * 50).limit(50)).all()
""",
    check=check,
)
