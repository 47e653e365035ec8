"""The query methods that Django and Tortoise have in common."""

from __future__ import annotations

from pagelint.flow.database import rows
from pagelint.flow.events.reads import Aggregate
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import (
    NONE,
    TRUE,
    UNKNOWN,
    Const,
    Term,
    Value,
    many,
    mapping,
    options,
    string,
)
from pagelint.flow.values.query import UNKNOWN_ORDER, Condition, Eager, Order, Query
from pagelint.orms import lookups
from pagelint.orms.common import Methods, preload
from pagelint.source.places import Span

METHODS = Methods()
method = METHODS.register


@method("filter", "exclude")
def _filter(frame: Frame, query: Query, call: Call) -> Value:
    filters = lookups.call_filters(frame, query.model, call)
    if query.annotations:
        filters = tuple(lookups.on_annotations(query, condition) for condition in filters)
    if call.name == "exclude" and filters:
        filters = (lookups.negated(filters, call.site),)
    narrowed = lookups.joined_by(frame, query, filters, call).narrow(call.site, filters, call.flags)
    if len(narrowed.joined) > len(query.joined) and is_grouped(query):
        frame.emit(Aggregate(narrowed, ()), call.site)  # the join repeats what they read
    return narrowed


@method("order_by")
def _order_by(frame: Frame, query: Query, call: Call) -> Value:
    def sort_keys(value: Value) -> tuple[Order, ...]:
        text = string(value) or ""
        if name := lookups.annotated(query, text.lstrip("-")):
            return (Order(name, text.startswith("-")),)
        return lookups.order(frame, query.model, value)

    def ordered(first: Value | None) -> Query:
        values = call.args if first is None else (first, *call.args[1:])
        keys = tuple(key for value in values for key in sort_keys(value))
        order = (*keys, Order("")) if call.open else keys
        # The joins of an order go when it does.
        kept = query.but(joined=tuple(j for j in query.joined if j.made_by != "order_by"))
        for path in (path for key in keys for path in (key.column, *key.inputs)):
            kept = lookups.follow(frame, kept, path, call, fresh=False)[0]
        return kept.derive(call.site, order=order, order_site=call.site)

    return each(call.args[0], ordered) if call.args else ordered(None)


def is_grouped(query: Query) -> bool:
    return any(annotation.function for annotation in query.annotations)


@method("distinct")
def _distinct(frame: Frame, query: Query, call: Call) -> Value:
    query = query.after("distinct(on)") if call.args else query
    return query.derive(call.site, distinct="on" if call.args else "rows")


@method("values", "values_list", "dates", "datetimes")
def _values(frame: Frame, query: Query, call: Call) -> Value:
    names = [string(value) or "" for value in call.args]
    columns = tuple(n and lookups.column(frame, query.model, n.split("__")) for n in names)
    shape = "column" if call.get(None, "flat") == TRUE else "columns"
    if call.name.startswith("date"):
        return query.derive(call.site, shape="column", distinct="rows", order=UNKNOWN_ORDER)
    for path in columns:
        query = lookups.follow(frame, query, path, call, fresh=False)[0]
    return query.derive(call.site, shape=shape, columns=columns, eager=())


@method("annotate", "alias")
def _annotate(frame: Frame, query: Query, call: Call) -> Value:
    query, added = lookups.computed(frame, query, call)
    group = query.group
    if query.shape != "rows" and not is_grouped(query) and any(a.function for a in added):
        group = query.columns
    annotated = query.derive(
        call.site,
        annotations=query.annotations + added,
        group=group,
        opaque=query.opaque or call.open,
    )
    if any(annotation.function for annotation in added):
        frame.emit(Aggregate(annotated, added), call.site)
    return annotated


def eager_loads(
    frame: Frame, loads: tuple[Eager, ...], values: tuple[Value, ...], site: Span
) -> tuple[Eager, ...]:
    for value in (one for given in values for one in options(given)):
        target, attribute, inner = value, "", None
        if isinstance(value, Term) and lookups.short(value) == "Prefetch":
            target, inner = (
                value.get(0, "lookup") or value.get(0, "relation") or UNKNOWN,
                value.get(1, "queryset"),
            )
            attribute = string(value.get(2, "to_attr") or Const("")) or ""
        *path, name = (string(target) or "*").split("__")
        last = Eager(name, attribute)
        for given in () if inner in (None, NONE) else options(inner or UNKNOWN):
            if isinstance(given, Query):
                nested = (*given.eager, Eager("*")) if given.opaque else given.eager
                filtered = bool(given.filters or given.optional or given.sliced)
                last = Eager(name, attribute, nested, given.annotations, filtered)
                break
            last = Eager(name, attribute, (Eager("*"),), filtered=True)
        loads = preload(frame, loads, _real_names(loads, path), last, site)
    return loads


def _real_names(loads: tuple[Eager, ...], path: list[str]) -> list[str]:
    """A path may go through the `to_attr` of an earlier load."""
    return [next((e.relation for e in loads if e.attribute == name), name) for name in path]


@method("select_for_update")
def _lock(frame: Frame, query: Query, call: Call) -> Value:
    return query.derive(call.site, locked=True)


@method("union", "intersection", "difference")
def _combine(frame: Frame, query: Query, call: Call) -> Value:
    flags = query.flags | call.flags
    return query.derive(call.site, combined=True, order=(), limit=None, offset=None, flags=flags)


@method("in_bulk", "ain_bulk")
def _in_bulk(frame: Frame, query: Query, call: Call) -> Value:
    loaded = rows.load(frame, query.narrow(call.site, (Condition("in"),), call.flags), call.site)
    return mapping((), many(loaded.item, "rows", loaded.query))
