"""Limits, offsets and slices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from pagelint.flow import numbers
from pagelint.flow.events import Action
from pagelint.flow.query import Condition, Operand, Query
from pagelint.flow.reads import QueryAction
from pagelint.flow.values import NONE, Const, Many, Value, many, operand
from pagelint.project.symbols import Site
from pagelint.source import facts
from pagelint.source.codec import stored

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame


@stored
@dataclass(slots=True, unsafe_hash=True)
class Pager:
    """The paginator that takes a page."""

    # The library whose words the advice is in, such as "drf", and the class's name.
    family: str
    name: str
    # It runs an exact COUNT for every page.
    counts: bool = False
    # It seeks instead of skipping: on "all" sort keys, or on the "first" alone.
    seeks: str = ""
    # A setting chose it for every view; that setting ends the event's chain.
    default: bool = False
    # For a view that only declares its paginator: the step of the chain that is the view's.
    view: Site | None = None
    # It is a class of the project's that slices for itself.
    own: bool = False
    # If it lets the client choose any size: where a maximum belongs, and how one is spelled.
    uncapped: Site | None = None
    maximum: str = ""
    # What the view calls its rows, in the singular, which tells of rows of no known model.
    noun: str = ""


@stored
@dataclass(slots=True, unsafe_hash=True)
class Page(QueryAction):
    """A query gets a limit or an offset, or changes while it has one."""

    pager: Pager | None = None
    # This step is the one that sets the offset.
    skips: bool = False
    # The expression for the query so far: its `subject` if it had no limit or offset yet, else
    # the step that this one comes `after`.
    subject: Site | None = None
    after: Site | None = None


@stored
@dataclass(slots=True, unsafe_hash=True)
class ListPage(QueryAction):
    """All rows of `query` are in memory, and a part of them is taken."""

    offset: Operand | None
    limit: Operand | None
    # The list is the query's own result; other code uses it too.
    whole: bool
    shared: bool
    pager: Pager | None = None


@stored
@dataclass(slots=True, unsafe_hash=True)
class OtherPage(Action):
    """A paginator is given something that is not known to come from a table."""


@stored
@dataclass(slots=True, unsafe_hash=True)
class SizeRead(Action):
    """The code takes from the request a value whose name says that it is a number of rows."""

    name: str
    # It is a declared parameter or field, which can carry its own bound.
    declared: bool = False


@stored
@dataclass(slots=True, unsafe_hash=True)
class Creation(Action):
    """Rows of a model are made: by a stock "admin", a "form", an "api", "code", or in "bulk".

    A "helper" is code that only runs if other code calls it. It is not `certain` if the code
    may as well mean a namesake.
    """

    local: ClassVar[bool] = True

    model: str
    how: str
    certain: bool = True


def note_page(frame: Frame, before: Query | None, after: Query, site: Site) -> None:
    """Called for every query that an adapter derives from another, or makes in one go."""
    if not after.sliced or (before is not None and _paging(before) == _paging(after)):
        return
    page = Page(after, skips=after.offset != (before and before.offset))
    if before is not None:
        page.subject, page.after = (None, _step(before)) if before.sliced else (before.site, None)
    frame.emit(page, site)


def _paging(query: Query) -> tuple[object, ...]:
    return query.limit, query.offset, query.order, query.filters


def _step(query: Query) -> Site:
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
    frame: Frame, query: Query, node: facts.Slice, lower: Value, upper: Value, site: Site
) -> Query:
    """`query[lower:upper]` as an offset and a limit, which is the number of rows."""
    offset, limit = bounds(frame, node, lower, upper)
    sliced = query.derive(site, limit=limit or query.limit, offset=offset or query.offset)
    if query.limit is None:  # a part of a page is no new page
        note_page(frame, query, sliced, site)
    return sliced


def slice_rows(
    frame: Frame, rows: Many, node: facts.Slice, lower: Value, upper: Value, site: Site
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
    site: Site,
    pager: Pager | None = None,
) -> Many:
    query = rows.query
    whole_set = query and rows.over == "rows" and not query.limit and not is_empty(query)
    if query and whole_set and limit and frame.language == "python":
        frame.emit(ListPage(query, offset, limit, rows.whole, rows.shared, pager), site)
    return many(rows.item, rows.over, query)
