"""What each method of a queryset does."""

from __future__ import annotations

from pagelint.flow.database import keys, rows
from pagelint.flow.events.reads import Aggregate, Count
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    AggregateResult,
    Value,
    flags_of,
    many,
    mapping,
    unknown,
)
from pagelint.flow.values.query import UNKNOWN_ORDER, Condition, Eager, Order, Query, add_eager
from pagelint.orms import lookups, querysets
from pagelint.orms.common import Methods, preload
from pagelint.orms.querysets import eager_loads, is_grouped
from pagelint.project.symbols import External
from pagelint.source.places import Span

METHODS = Methods(querysets.METHODS)
method = METHODS.register


METHODS.keep("all using db_manager only defer _clone")
METHODS.obscure("extra complex_filter")
METHODS.ignore("explain aexplain resolve_expression as_manager")


@method("fetch_mode")
def _fetch_mode(frame: Frame, query: Query, call: Call) -> Value:
    """Under FETCH_PEERS a relation to one row costs one query for all the rows, at any depth."""
    mode = call.get(0, "fetch_mode")
    if isinstance(mode, External) and mode.dotted.endswith("FETCH_ONE"):
        return query.derive(call.site)
    loads = query.eager
    for load in _to_one(frame, query.model, 3):
        loads = add_eager(loads, load)
    return query.derive(call.site, eager=loads)


def _to_one(frame: Frame, key: str, depth: int) -> tuple[Eager, ...]:
    return tuple(
        Eager(relation.name, nested=_to_one(frame, relation.target, depth - 1))
        for relation in frame.schema[key].relations.values()
        if depth and not relation.many
    )


@method("none")
def _none(frame: Frame, query: Query, call: Call) -> Value:
    # It tells the model of the rows that other branches give, but not what is loaded with them.
    empty = (Condition("other"),)
    return query.derive(call.site, loaded=True, filters=empty, eager=(*query.eager, Eager("*")))


@method("reverse")
def _reverse(frame: Frame, query: Query, call: Call) -> Value:
    order = tuple(replace(key, descending=not key.descending) for key in order_of(frame, query))
    return query.derive(call.site, order=order)


def order_of(frame: Frame, query: Query) -> tuple[Order, ...]:
    return keys.order_in_force(frame.schema, query)


@method("select_related", "prefetch_related")
def _eager(frame: Frame, query: Query, call: Call) -> Value:
    if call.args == (NONE,):
        model = frame.schema[query.model]
        many_only = call.name == "select_related"
        kept = [
            e for e in query.eager if (r := model.relations.get(e.relation)) and r.many == many_only
        ]
        return query.derive(call.site, eager=tuple(kept))
    loads = eager_loads(frame, query.eager, call.args, call.site)
    if call.open:
        loads = preload(frame, loads, [], Eager("*"), call.site)
    elif call.name == "select_related" and not call.args:
        for load in required_relations(frame, query.model):
            loads = add_eager(loads, load)
    return query.derive(call.site, eager=loads)


def required_relations(frame: Frame, key: str, depth: int = 2) -> tuple[Eager, ...]:
    """What `select_related()` loads when it is given no names."""
    return tuple(
        Eager(field.name, nested=required_relations(frame, field.target, depth - 1))
        for field in frame.schema[key].fields.values()
        if depth and field.target and not field.null
    )


@method("count", "acount")
def _count(frame: Frame, query: Query, call: Call) -> Value:
    if call.args:
        return UNKNOWN
    frame.emit(Count(query, _order_in_count(frame, query), call.receiver_site), call.site)
    return AggregateResult(query, flags=query.flags)


def _order_in_count(frame: Frame, query: Query) -> str:
    order = order_of(frame, query)
    if not order or order == UNKNOWN_ORDER or query.loaded:
        return ""
    if not query.sliced and query.distinct != "on":
        # Whether an order changes the groups differs between versions.
        return "" if query.group else "dropped"
    to_many = any(
        relation.many for key in order for relation in frame.schema.follow(query.model, key.column)
    )
    partial = query.shape != "rows" and query.distinct == "rows"
    return "needed" if query.sliced and (to_many or partial or query.group) else "sent"


@method("aggregate", "aaggregate")
def _aggregate(frame: Frame, query: Query, call: Call) -> Value:
    joined, added = lookups.computed(frame, query, call)
    query = query.derive(query.site)  # rows in memory do not serve it
    # Over groups, distinct rows or a slice it aggregates a subquery, whose joins are not its own.
    inner = query.distinct or query.sliced or is_grouped(query)
    own = tuple(join for join in joined.joined if not inner or join not in query.joined)
    whole = query.but(annotations=added, joined=own, shape="aggregate", group=())
    frame.emit(Aggregate(whole, added, final=True), call.site)
    if any(annotation.function == "count" for annotation in added):
        frame.emit(Count(query, mixed=True), call.site)
    else:
        rows.read(frame, query, "aggregate", call.site)
    results = ((a, query.but(annotations=(a,))) for a in added)
    return mapping((a.name, AggregateResult(own, a.function, query.flags)) for a, own in results)


@method("exists", "aexists", "contains", "acontains")
def _exists(frame: Frame, query: Query, call: Call) -> Value:
    rows.read(frame, query, "exists", call.site)
    return unknown(query.flags)


@method("get", "aget")
def get(frame: Frame, query: Query, call: Call) -> Value:
    query = query.narrow(call.site, lookups.call_filters(frame, query.model, call), call.flags)
    rows.read(frame, query, "get", call.site)
    return rows.row_of(frame, query)


@method("first", "last", "latest", "earliest", "afirst", "alast", "alatest", "aearliest")
def _first(frame: Frame, query: Query, call: Call) -> Value:
    # Rows in memory serve `first()` only if it need not sort them by key.
    if not call.name.endswith("first") or not order_of(frame, query):
        query = query.derive(call.site)
    rows.read(frame, query.but(bare=False), "first", call.site)
    return rows.row_of(frame, query)


@method("iterator", "aiterator")
def _iterator(frame: Frame, query: Query, call: Call) -> Value:
    loaded = rows.load(frame, query.derive(call.site), call.site)
    return many(loaded.item, "rows", loaded.query)


def combine(query: Query, op: str, other: Value, site: Span) -> Query:
    flags = query.flags | flags_of(other)
    if op == "&" and isinstance(other, Query):
        return query.narrow(site, other.filters, flags)
    if Eager("*") in query.eager and isinstance(other, Query):  # as after `none()`
        query = query.but(eager=other.eager)
    return query.derive(site, filters=(Condition("other"),), optional=(), parent=None, flags=flags)
