"""What each method of a select query does."""

from __future__ import annotations

from pagelint.flow.database import joins, rows
from pagelint.flow.events.reads import Count
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import (
    FALSE,
    TRUE,
    UNKNOWN,
    AggregateResult,
    Const,
    Many,
    Term,
    Value,
    many,
    options,
    string,
    unknown,
)
from pagelint.flow.values.query import UNKNOWN_ORDER, Annotation, Condition, Eager, Order, Query
from pagelint.orms import columns, lookups, selects
from pagelint.orms.common import Methods, bound, model_key, preload
from pagelint.orms.peewee import eager
from pagelint.project.schema import FOREIGN

METHODS = Methods(selects.METHODS)
method = METHODS.register
method("limit", "offset")(bound)
# Peewee's lookups that the other ORMs name otherwise.
_LOOKUPS = {"eq": "exact", "is": "exact", "ne": "not", "is_not": "not"}
_LOOKUPS |= {"like": "contains", "ilike": "icontains", "regexp": "regex"}


METHODS.keep("clone bind with_cte window lateral models")


@method("select", "columns", "select_extend")
def select(frame: Frame, query: Query, call: Call) -> Value:
    """Whichever columns are selected, a result is still a model instance."""
    if not call.args and not call.open:
        return query.derive(call.site)
    names: list[str] = []
    added: list[Annotation] = []
    if call.name == "select_extend":
        names, added = list(query.columns or (query.model,)), list(query.annotations)
    for value in call.args:
        if aggregates := selects.aggregates_in(value):
            added += aggregates
            continue
        added += selects.windows_in(value)
        names.append(model_key(frame, value) or columns.name_of(query.model, value))
        if isinstance(value, Term) and value.name == ".alias" and (name := string(value.get(1))):
            added.append(Annotation(name, site=value.site))
    selected = query.derive(call.site, columns=tuple(names), annotations=tuple(added))
    selected.flags |= call.flags
    new = names[len(query.columns) if call.name == "select_extend" else 0 :]
    if call.open or any(eager.is_selected(key, new) for key in query.joins):
        selected.eager = preload(frame, query.eager, [], Eager("*"), call.site)
    if not names and not call.open:
        counts = any(annotation.function == "count" for annotation in added)
        selected.shape = "count" if counts else "aggregate"
    elif query.shape != "columns":
        selected.shape = "rows"
    return selected


@method("dicts", "tuples", "namedtuples")
def _plain_rows(frame: Frame, query: Query, call: Call) -> Value:
    if query.shape != "rows":
        return query.derive(call.site)
    names = tuple("" if name in frame.schema.models else name for name in query.columns)
    return query.derive(call.site, shape="columns", columns=names, eager=())


@method("objects")
def _flat_rows(frame: Frame, query: Query, call: Call) -> Value:
    if call.args or call.keywords:
        return _plain_rows(frame, query, call)
    # Joined columns land on the row itself, where they may stand in for a relation.
    return query.derive(call.site, eager=(Eager("*"),) if query.joins else query.eager)


def narrowed(frame: Frame, query: Query, call: Call) -> Query:
    found: list[Condition] = []
    for index, value in enumerate(call.args):
        found += columns.filters(query.model, value, call.site_of(index))
    for name, value in call.keywords:
        path, _, last = name.rpartition("__")
        lookup = f"{path}__{_LOOKUPS[last]}" if path and last in _LOOKUPS else name
        site = call.site_of(None, name)
        found.append(lookups.condition(frame, query.model, lookup, value, site))
    found += [Condition("other", site=call.site)] if call.open else []
    return query.narrow(call.site, tuple(found), call.flags)


method("filter")(narrowed)


@method("orwhere")
def _or_where(frame: Frame, query: Query, call: Call) -> Value:
    widened = (Condition("other", site=call.site),)
    flags = query.flags | call.flags
    return query.derive(call.site, filters=widened, optional=(), parent=None, flags=flags)


@method("order_by", "order_by_extend")
def _order_by(frame: Frame, query: Query, call: Call) -> Value:
    query = selects.with_aggregates(frame, query, call)

    def ordered(first: Value | None) -> Query:
        values = call.args if first is None else (first, *call.args[1:])
        keys = [columns.order(query.model, value) for value in values]
        if call.name == "order_by_extend":
            keys[:0] = (Order(""),) if query.order == UNKNOWN_ORDER else query.order or ()
        keys += [Order("")] if call.open else []
        return query.derive(call.site, order=tuple(keys), order_site=call.site if keys else None)

    return each(call.args[0], ordered) if call.args else ordered(None)


@method("join", "left_outer_join", "join_from", "ensure_join")
def _join(frame: Frame, query: Query, call: Call) -> Value:
    first = 1 if call.name in ("join_from", "ensure_join") else 0
    key = model_key(frame, call.get(first, "dest")) or FOREIGN
    source = (model_key(frame, call.get(0, "src")) if first else query.manager) or query.model
    loads = eager.joined(frame, query, source, key, call.get(first + 2, "on"), call.site)
    made = selects.join_on(frame, query.but(manager=source), key, call.get(first + 2, "on"), call)
    made.outer = "outer" in call.name or "OUTER" in getattr(
        call.get(first + 1, "join_type"), "dotted", ""
    )
    dest = call.get(first, "dest")
    if isinstance(inner := dest.get(0) if isinstance(dest, Term) else dest, Query):
        made = joins.to_subquery(inner, call.site)
    return selects.with_join(frame, query, made, call).but(eager=loads, manager=key)


@method("switch")
def _switch(frame: Frame, query: Query, call: Call) -> Value:
    """Peewee has no managers, so `manager` holds the model that the next join starts from."""
    return query.derive(call.site, manager=model_key(frame, call.get(0, "ctx")) or "")


@method("distinct")
def _distinct(frame: Frame, query: Query, call: Call) -> Value:
    kind = "" if call.args == (FALSE,) else "rows" if call.args in ((), (TRUE,)) else "on"
    return query.derive(call.site, distinct=kind)


@method("from_", "select_from")
def _from(frame: Frame, query: Query, call: Call) -> Value:
    return query.obscure(call.site)


@method("alias", "cte")
def _expression(frame: Frame, query: Query, call: Call) -> Value:
    # What it counts is part of another statement, and costs no query of its own.
    selects.note_run(frame, query, call.site, inner=True)
    return call.as_term(f".{call.name}", query)


@method("with_related")
def _with_related(frame: Frame, query: Query, call: Call) -> Value:
    loads = query.eager
    for value in (*call.args, *([UNKNOWN] if call.open else [])):
        for one in options(value):
            loads = eager.with_related(frame, loads, one, [], call.site)[0]
    return query.derive(call.site, eager=loads)


@method("prefetch")
def prefetch(frame: Frame, query: Query, call: Call) -> Value:
    given = (*call.args, *([UNKNOWN] if call.open else []))
    if not given:
        return query
    loads = eager.prefetch(frame, query, given, call.site)
    return rows.load(frame, query.derive(call.site, eager=loads), call.site)


@method("count")
def _count(frame: Frame, query: Query, call: Call) -> Value:
    # It asks the database even if the rows are in memory, and clears the order first.
    counted = query.but(loaded=False, maybe_loaded=False, bare=False)
    if call.get(1, "clear_limit") not in (None, FALSE) or call.args == (TRUE,):
        counted = counted.but(limit=None, offset=None)
    ordered = query.order and query.order != UNKNOWN_ORDER
    frame.emit(Count(counted, "dropped" if ordered else "", call.receiver_site), call.site)
    return AggregateResult(counted, flags=counted.flags)


def _run(frame: Frame, query: Query, how: str, call: Call) -> Many:
    selects.note_run(frame, query, call.site)
    if query.shape != "count" or query.group:
        how = "aggregate" if query.shape == "aggregate" else how
        rows.read(frame, query, how, call.site)
        return rows.result(frame, query)
    # Beside an aggregate, PostgreSQL rejects an order by a column.
    order = "invalid" if query.order and query.order != UNKNOWN_ORDER else ""
    counted = query.but(limit=None)  # a limit on the one row of a count limits nothing
    frame.emit(Count(counted, order, call.receiver_site, len(query.annotations) > 1), call.site)
    return Many(AggregateResult(counted, flags=counted.flags), "fixed", query)


@method("scalar")
def _scalar(frame: Frame, query: Query, call: Call) -> Value:
    value = _run(frame, query.derive(query.site), "first", call).item
    return value if isinstance(value, AggregateResult) else unknown(query.flags)


@method("get", "get_or_none", "first", "peek")
def one_row(frame: Frame, query: Query, call: Call) -> Value:
    how = "get" if call.name.startswith("get") else "first"
    asked = query if call.name == "peek" else query.derive(query.site)
    result = _run(frame, asked, how, call)
    several = call.get(None, "n") not in (None, Const(1))
    return many(result.item, "rows", result.query) if several else result.item


@method("execute", "aexecute", "iterator", "scalars")
def _execute(frame: Frame, query: Query, call: Call) -> Value:
    if call.name.endswith("execute") and query.shape != "count":
        return rows.load(frame, query, call.site, call.receiver)
    result = _run(frame, query, "load", call)
    item = unknown(query.flags) if call.name == "scalars" else result.item
    return many(item, result.over, result.query)


@method("exists")
def _exists(frame: Frame, query: Query, call: Call) -> Value:
    rows.read(frame, query.derive(query.site), "exists", call.site)
    return unknown(query.flags)
