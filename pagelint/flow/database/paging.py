"""Limits, offsets and slices."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.flow.events.pages import ListPage, Page, Paging
from pagelint.flow.python import numbers
from pagelint.flow.values.domain import NONE, Const, Many, Value, many, operand
from pagelint.flow.values.query import Condition, Operand, Query
from pagelint.source import facts
from pagelint.source.places import Span

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame


def note_page(frame: Frame, before: Query | None, after: Query, site: Span) -> None:
    """Called for every query that an adapter derives from another, or makes in one go."""
    if not after.sliced or (before is not None and _paging(before) == _paging(after)):
        return
    page = Page(after, skips=after.offset != (before and before.offset))
    if before is not None:
        page.subject, page.after = (None, _step(before)) if before.sliced else (before.site, None)
    frame.emit(page, site)


def _paging(query: Query) -> tuple[object, ...]:
    return query.limit, query.offset, query.order, query.filters


def _step(query: Query) -> Span:
    """A place that tells a limited query from others of the same origin."""
    return next((b.site for b in (query.offset, query.limit) if b and b.site), query.origin)


def bounds(
    frame: Frame, node: facts.Slice, lower: Value, upper: Value
) -> tuple[Operand | None, Operand | None]:
    """A slice's offset and its size."""
    offset = limit = None
    from_start = lower == NONE or (lower == Const(0) and isinstance(node.lower, facts.Constant))
    if node.lower is not None and not from_start:
        offset = operand(lower, frame.site(node.lower))
    if node.upper is not None and upper != NONE:
        limit = operand(upper, frame.site(node.upper))
        if node.lower is not None and offset is not None:
            limit = numbers.distance(frame, node.lower, node.upper, limit)
    return offset, limit


def slice_query(
    frame: Frame, query: Query, node: facts.Slice, lower: Value, upper: Value, site: Span
) -> Query:
    """`query[lower:upper]` as an offset and a limit, which is the number of rows."""
    offset, limit = bounds(frame, node, lower, upper)
    sliced = query.derive(site, limit=limit or query.limit, offset=offset or query.offset)
    if query.limit is None:  # a part of a page is no new page
        note_page(frame, query, sliced, site)
    return sliced


def slice_rows(
    frame: Frame, rows: Many, node: facts.Slice, lower: Value, upper: Value, site: Span
) -> Value:
    """`rows[lower:upper]`, for a list in memory."""
    if rows.query is None or node.step is not None:
        return many(rows.item, rows.over, rows.query)
    return take_rows(frame, rows, *bounds(frame, node, lower, upper), site)


def is_empty(query: Query) -> bool:
    """Whether it is a stand-in without rows, such as `none()` gives."""
    return query.loaded and query.filters == (Condition("other"),)


def take_rows(
    frame: Frame,
    rows: Many,
    offset: Operand | None,
    limit: Operand | None,
    site: Span,
    pager: Paging | None = None,
) -> Many:
    query = rows.query
    whole_set = query and rows.over == "rows" and not query.limit and not is_empty(query)
    if query and whole_set and limit and frame.language == "python":
        frame.emit(ListPage(query, offset, limit, rows.whole, rows.shared, pager), site)
    most = limit.constant if limit else None
    return many(rows.item, rows.over, query, most if type(most) is int and most > 0 else None)
