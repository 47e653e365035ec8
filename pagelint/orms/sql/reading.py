"""The events and the result of a SELECT."""

from __future__ import annotations

from sqlglot import exp

from pagelint.flow.database import changes, paging, rows
from pagelint.flow.events.reads import Aggregate, Count
from pagelint.flow.frame import Frame
from pagelint.flow.values.domain import (
    AggregateResult,
    FieldValue,
    Many,
    Value,
    items,
    many,
    unknown,
)
from pagelint.flow.values.query import Condition, Operand, Query
from pagelint.orms.sql import selects
from pagelint.orms.sql.clauses import Context, bare
from pagelint.source.places import Span
from pagelint.syntax.usage import path_of

_MAX_SUBQUERIES = 12


def note_parts(frame: Frame, context: Context, tree: exp.Expr, site: Span) -> None:
    """Pages and aggregates count wherever in a statement they stand."""
    for node in list(tree.find_all(exp.Select, exp.SetOperation))[:_MAX_SUBQUERIES]:
        if node is tree and not any(map(node.args.get, ("limit", "offset", "joins", "group"))):
            continue
        query = selects.read(context, node)
        if query.annotations and (query.joins or query.group or node is not tree):
            frame.emit(Aggregate(query, query.annotations, final=True), site)
        if query.shape not in ("count", "aggregate"):
            paging.note_page(frame, None, query, site)


def run(frame: Frame, context: Context, node: exp.Expr, how: str, site: Span) -> Many:
    if isinstance(node, exp.Select) and selects.source_of(node) is None:
        return _subqueries(frame, context, node, site)
    query = selects.read(context, node)
    if query.shape == "count":
        return _count(frame, query, node, site)
    rows.read(frame, query, "aggregate" if query.shape == "aggregate" else how, site)
    if query.shape == "aggregate":
        return Many(
            AggregateResult(query, query.annotations[0].function, query.flags), "fixed", query
        )
    if selects.is_catalogue(selects.source_of(node)):
        return many(unknown(query.flags), "fixed")
    result = rows.result(frame, query)
    if query.shape == "column" and query.columns[0] and ":" not in query.columns[0]:
        frame.notes["sql.read", _row_name(frame, query.model, query.filters)] = query.locked
        row = items([FieldValue(query.model, query.columns[0], query.flags)])
        return Many(row, "rows", query, whole=True)
    return result


def _row_name(frame: Frame, model: str, filters: tuple[Condition, ...]) -> tuple[object, ...]:
    """What tells, within a function, that two statements pick the same row."""
    operands = [(c.op, c.column, c.operand or Operand()) for c in filters]
    return model, *[
        (op, column, operand.constant, path_of(changes.node_at(frame, operand.site)))
        for op, column, operand in operands
    ]


def was_read_unlocked(frame: Frame, model: str, filters: tuple[Condition, ...]) -> bool:
    locked = frame.notes.get(("sql.read", _row_name(frame, model, filters)), True)
    return not locked and "sql.locked" not in frame.notes


def _subqueries(frame: Frame, context: Context, node: exp.Select, site: Span) -> Many:
    """`SELECT (SELECT COUNT(*) ...), EXISTS (...)` is each of those, in one round trip."""
    values: list[Value] = []
    for column in map(bare, node.expressions[:_MAX_SUBQUERIES]):
        value: Value = unknown(context.operand(column).flags)
        if isinstance(column, exp.Exists):
            rows.read(frame, selects.read(context, selects.unwrapped(column.this)), "exists", site)
        elif isinstance(column, exp.Subquery):
            item = run(frame, context, selects.unwrapped(column), "first", site).item
            value = item if isinstance(item, AggregateResult) else value
        values.append(value)
    return many(items(values), "fixed")


def _count(frame: Frame, query: Query, node: exp.Expr, site: Span) -> Many:
    first, inner = query.annotations[0], query.inner
    # Only COUNT(*), or the count of a key, is the number of rows and nothing else.
    plain = not (first.distinct or first.filtered) and _is_never_null(frame, query, first.path)
    plain = plain and isinstance(bare(node.expressions[0]), exp.Count)
    mixed = not plain or len(node.expressions) > 1
    # A limit on the one row of a count limits nothing.
    counted, order = query.but(limit=None), "invalid" if selects.sorts_by_column(node) else ""
    if inner is not None and not query.joins:
        # Under a limit the order picks the rows, which matters if more than their number does.
        picks = inner.sliced or inner.distinct == "on"
        needed = picks and (mixed or bool(query.filters))
        order = order or ("sent" if inner.order_site and not needed else "")
        counted = inner.but(
            filters=inner.filters + query.filters, flags=query.flags, text=query.text
        )
    frame.emit(Count(counted, order, query.site, mixed), site)
    tally = AggregateResult(counted, flags=counted.flags)
    if not mixed:
        return Many(tally, "fixed", query)
    row = [tally if plain else unknown(query.flags)]
    return many(items(row + [unknown(query.flags)] * (len(node.expressions) - 1)), "fixed", query)


def _is_never_null(frame: Frame, query: Query, path: str) -> bool:
    column = frame.schema[query.model].fields.get(path)
    return path in ("", "id") or (column is not None and not column.null)
