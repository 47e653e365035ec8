"""Limits, offsets and slices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.flow.query import Query
from pagelint.flow.reads import QueryAction
from pagelint.flow.values import NONE, Const, Many, Value, many, operand
from pagelint.project.symbols import Site
from pagelint.source import facts
from pagelint.source.codec import stored

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame


@stored
@dataclass(slots=True, unsafe_hash=True)
class Page(QueryAction):
    """A query gets a limit or an offset, or a new order while it has one."""


def note_page(frame: Frame, before: Query, after: Query, site: Site) -> None:
    """Called for every query that an adapter derives from another."""
    changed = (before.limit, before.offset, before.order) != (
        after.limit,
        after.offset,
        after.order,
    )
    if after.sliced and changed:
        frame.emit(Page(after), site)


def slice_query(
    frame: Frame, query: Query, node: facts.Slice, lower: Value, upper: Value, site: Site
) -> Query:
    """`query[lower:upper]` as a limit and an offset."""
    limit, offset = query.limit, query.offset
    if node.lower is not None and lower not in (NONE, Const(0)):
        offset = operand(lower, frame.site(node.lower))
    if node.upper is not None and upper != NONE:
        limit = operand(upper, frame.site(node.upper))
    sliced = query.derive(site, limit=limit, offset=offset)
    note_page(frame, query, sliced, site)
    return sliced


def slice_rows(
    frame: Frame, rows: Many, node: facts.Slice, lower: Value, upper: Value, site: Site
) -> Value:
    """`rows[lower:upper]`, for a list in memory."""
    return many(rows.item, rows.over, rows.query)
