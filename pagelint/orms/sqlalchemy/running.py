"""The calls that run a query, and their results."""

from __future__ import annotations

from dataclasses import replace

from pagelint.flow.database import rows
from pagelint.flow.events.reads import Count
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import (
    AggregateResult,
    Items,
    Many,
    Row,
    Value,
    flagged,
    items,
    many,
    options,
    unknown,
)
from pagelint.flow.values.query import ROW, UNKNOWN_ORDER, Query
from pagelint.orms import selects
from pagelint.orms.sqlalchemy import queries
from pagelint.source.places import Span

LIBRARY = Library()
_ONE_ROW = ("first", "one", "one_or_none", "fetchone")
_ONE_VALUE = ("scalar", "scalar_one", "scalar_one_or_none")


def is_ours(value: Value | None) -> bool:
    return isinstance(value, Query) and value.orm == "sqlalchemy"


def _order_in_subquery(query: Query) -> str:
    if not query.order or query.order == UNKNOWN_ORDER:
        return ""
    # DISTINCT ON picks by the order, and a plain DISTINCT may take the sort column in.
    return "needed" if query.distinct == "rows" and query.shape != "rows" else "sent"


def run(frame: Frame, query: Query, how: str, site: Span, subject: Span) -> Many:
    selects.note_run(frame, query, site)
    if query.shape != "count" or query.group:
        rows.read(frame, query, "aggregate" if query.shape == "aggregate" else how, site)
        return rows.result(frame, query)
    counted, mixed = query.inner or query, len(query.annotations) > 1
    if query.inner is None:
        # Beside an aggregate, PostgreSQL rejects an order by a column.
        order = "invalid" if _order_in_subquery(query) else ""
        # A limit on the one row of a count limits nothing.
        counted = query.but(limit=None)
    else:
        order, subject = _order_in_subquery(counted), counted.site
        counted = counted.but(filters=counted.filters + query.filters, flags=query.flags)
    frame.emit(Count(counted, order, subject, mixed), site)
    return Many(AggregateResult(counted, flags=counted.flags), "fixed", query)


def query_method(frame: Frame, query: Query, call: Call) -> Value | None:
    """The methods of `Query` that run it."""
    site, subject = call.site, call.receiver_site
    if call.name == "execute":  # SQLAlchemy 1.4, on a bound statement
        return run(frame, query, "load", site, subject)
    if query.style != "query" and call.name != "scalar":
        return None
    if call.name == "value" or call.name == "values":
        chosen = queries.select(frame, query.derive(site), call.args)
        result = run(frame, chosen, "first" if call.name == "value" else "load", site, subject)
        return result.item if call.name == "value" else result
    if call.name == "count" and not call.args:
        frame.emit(Count(query, _order_in_subquery(query), subject), site)
        return AggregateResult(query, flags=query.flags)
    if call.name == "all":
        return run(frame, query, "load", site, subject)
    if call.name in ("get", "get_or_404"):
        return run(frame, query.narrow(site, (), call.flags), "get", site, subject).item
    if call.name in (*_ONE_ROW, *_ONE_VALUE, "first_or_404", "one_or_404"):
        return run(frame, query, "first", site, subject).item
    return None


@LIBRARY.method(
    *("execute", "scalar", "scalars", "exec", "stream", "stream_scalars"),
    *("fetch_all", "fetch_one", "fetch_val", "first_or_404", "one_or_404"),
)
def _execute(frame: Frame, owner: Value, call: Call) -> Value | None:
    statement = call.get(0, "statement")
    if statement is None or not any(map(is_ours, options(statement))):
        return None

    def execute(query: Value) -> Value:
        if not isinstance(query, Query):
            return unknown(call.flags)
        single = call.name in ("scalar", "fetch_one", "fetch_val", "first_or_404", "one_or_404")
        result = run(frame, query, "first" if single else "load", call.site, call.site_of(0))
        if single or call.name.endswith("scalars"):
            result = _first_column(result)
        elif call.name in ("execute", "stream") and isinstance(result.item, Row):
            result = replace(result, item=items((result.item,)))
        return result.item if single else result

    return each(statement, execute)


def _first_column(result: Many) -> Many:
    row = result.item
    return replace(result, item=row.items[0]) if isinstance(row, Items) and row.items else result


@LIBRARY.method(
    *("all", "fetchall", "unique", "scalars", "tuples", "mappings", "yield_per", "columns"),
    *("fetchmany", "partitions", *_ONE_ROW, *_ONE_VALUE),
)
def _result_method(frame: Frame, result: Value, call: Call) -> Value | None:
    if not isinstance(result, Many) or not is_ours(result.query):
        return None
    if call.name.startswith("scalar"):
        result = _first_column(result)
    if call.name in (*_ONE_ROW, *_ONE_VALUE):
        return flagged(result.item, ROW if call.name == "fetchone" and frame.repetitions else 0)
    if call.name in ("mappings", "columns"):
        return replace(result, item=unknown(0))
    if call.name in ("fetchmany", "partitions"):
        part = many(result.item, "rows", result.query)
        return part if call.name == "fetchmany" else many(part, "fixed")
    return result
