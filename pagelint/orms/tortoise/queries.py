"""What each method of a queryset does."""

from __future__ import annotations

from pagelint.flow.database import rows
from pagelint.flow.events.reads import Count
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.values.domain import UNKNOWN, AggregateResult, Value, string, unknown
from pagelint.flow.values.query import UNKNOWN_ORDER, Eager, Query
from pagelint.orms import lookups, querysets
from pagelint.orms.common import Methods, bound, preload

METHODS = Methods(querysets.METHODS)
method = METHODS.register
method("limit", "offset")(bound)
# The styles of a query that gives one row when it is awaited.
SINGLE = ("get", "first")


@method("all")
def _all(frame: Frame, query: Query, call: Call) -> Value:
    return query.derive(call.site, bare=query.bare)


METHODS.keep("using_db only force_index use_index")


@method("group_by")
def _group_by(frame: Frame, query: Query, call: Call) -> Value:
    names = [string(value) or "" for value in call.args]
    group = tuple(n and lookups.column(frame, query.model, n.split("__")) for n in names)
    return query.derive(call.site, group=group or ("",))


@method("select_related", "prefetch_related")
def _eager(frame: Frame, query: Query, call: Call) -> Value:
    return query.derive(call.site, eager=eager_loads(frame, query.eager, call.args, call))


def eager_loads(
    frame: Frame, loads: tuple[Eager, ...], given: tuple[Value, ...], call: Call
) -> tuple[Eager, ...]:
    loads = querysets.eager_loads(frame, loads, given, call.site)
    return preload(frame, loads, [], Eager("*"), call.site) if call.open else loads


@method("count")
def _count(frame: Frame, query: Query, call: Call) -> Value:
    if call.args:
        return UNKNOWN
    query = query.derive(query.site)  # rows in memory never serve it
    ordered = frame.schema[query.model].ordering if query.order is None else query.order
    order = "dropped" if ordered and ordered != UNKNOWN_ORDER else ""
    frame.emit(Count(query, order, call.receiver_site, clamped=query.sliced), call.site)
    return AggregateResult(query, flags=query.flags)


@method("exists", "contains")
def _exists(frame: Frame, query: Query, call: Call) -> Value:
    rows.read(frame, query.derive(query.site), "exists", call.site)
    return unknown(query.flags)


@method("get", "get_or_none")
def _get(frame: Frame, query: Query, call: Call) -> Value:
    found = query.narrow(call.site, lookups.call_filters(frame, query.model, call), call.flags)
    return found.but(style="get")


@method("first", "last", "latest", "earliest")
def _first(frame: Frame, query: Query, call: Call) -> Value:
    return query.derive(call.site, style="first")
