"""What each method of a `select()` or `Query` does."""

from __future__ import annotations

from pagelint.flow.database import joins, operands, paging
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.python import calls
from pagelint.flow.python.branches import each
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    NONE,
    TRUE,
    Choice,
    Column,
    Const,
    Term,
    Value,
    flags_of,
    options,
    string,
)
from pagelint.flow.values.merging import join
from pagelint.flow.values.query import UNKNOWN_ORDER, Condition, Eager, Join, Order, Query
from pagelint.orms import columns, selects
from pagelint.orms.columns import as_column, inside, short
from pagelint.orms.common import Methods, bound, model_key, preload
from pagelint.orms.selects import aggregates_in, windows_in
from pagelint.project.schema import FOREIGN
from pagelint.source import facts
from pagelint.source.places import Span

METHODS = Methods(selects.METHODS)
method = METHODS.register
_LOADERS = {"selectinload", "joinedload", "subqueryload", "immediateload", "contains_eager"}
_LOADERS |= {"raiseload", "noload", "defaultload", "undefer"}


def entity(frame: Frame, value: Value | None) -> str | None:
    """The model that a class, an alias of one or a `Table` stands for."""
    if isinstance(value, Term) and short(value) == "aliased":
        return entity(frame, value.get(0))
    if isinstance(value, Term) and short(value) == "Table":
        table = frame.schema.by_table(string(value.get(0)) or "")
        return table.key if table else None
    return model_key(frame, value)


def select(frame: Frame, query: Query, values: tuple[Value, ...]) -> Query:
    """The query with those things selected. One without a model yet gets it from them."""
    found = [(value, aggregates_in(value)) for value in values]
    parts = [part for value in values for part in inside(value)]
    keys = [entity(frame, part) or getattr(as_column(part), "model", None) for part in parts]
    key = query.model if query.model != FOREIGN else next(filter(None, keys), FOREIGN)
    plain = [entity(frame, v) or columns.name_of(key, v) for v, aggregate in found if not aggregate]
    aggregates = tuple(one for _, several in found for one in several)
    windows = tuple(one for value in values for one in windows_in(value))
    query = query.but(model=key, columns=tuple(plain), annotations=aggregates + windows)
    if aggregates and not plain:
        query.shape = "count" if any(a.function == "count" for a in aggregates) else "aggregate"
    elif plain == [key] and not aggregates:
        query.shape, query.columns = "rows", ()
    else:
        query.shape = "column" if len(values) == 1 else "columns"
        query.columns = tuple(
            "" if aggregate else entity(frame, v) or columns.name_of(key, v)
            for v, aggregate in found
        )
    for part in parts:
        if isinstance(part, Query) and part.style == "subquery" and key == FOREIGN:
            return _from_subquery(query, part)
    return query


def _from_subquery(query: Query, inner: Query) -> Query:
    return query.but(model=inner.model, inner=inner, flags=query.flags | inner.flags)


@method("with_only_columns", "with_entities")
def _reselect(frame: Frame, query: Query, call: Call) -> Value:
    values = tuple(v for value in call.args for v in getattr(value, "items", (value,)))
    return select(frame, query.derive(call.site), values)


@method("add_columns", "add_entity", "add_column", "column")
def _add_columns(frame: Frame, query: Query, call: Call) -> Value:
    added = tuple(one for value in call.args for one in aggregates_in(value) + windows_in(value))
    before = query.columns or ((query.model,) if query.shape == "rows" else ("",))
    names = tuple(entity(frame, value) or "" for value in call.args)
    return query.derive(
        call.site, shape="columns", columns=before + names, annotations=query.annotations + added
    )


@method("select_from")
def _select_from(frame: Frame, query: Query, call: Call) -> Value:
    def apply(source: Value) -> Value:
        if isinstance(source, Query):
            return _from_subquery(query.derive(call.site), source)
        key = entity(frame, source)
        if key is None:
            return query.derive(call.site, opaque=True, flags=query.flags | flags_of(source))
        if key == query.model or query.shape != "rows":
            return query.derive(call.site, model=key)
        return query.derive(call.site, joined=(*query.joined, Join(key, key, site=call.site)))

    return each(call.get(0) or NONE, apply)


@method("filter_by")
def filter_by(frame: Frame, query: Query, call: Call) -> Query:
    model, found = frame.schema[query.model], []
    for name, value in call.keywords:
        site, relation = call.site_of(None, name), model.relations.get(name)
        column = relation.key if relation and relation.key and not relation.remote else name
        if query.joins:  # it applies to what was joined last
            column = f"{query.joins[-1]}:{name}"
        op, value = ("null", TRUE) if value == NONE else ("=", value)
        found.append(Condition(op, column, operands.compared(value, site), site=site))
    found += [Condition("other", site=call.site)] if call.open else []
    return query.narrow(call.site, tuple(found), call.flags)


def _by_column(key: Value) -> Value:
    """`desc(column)` for each column that it may be."""
    if isinstance(key, Term) and len(key.args) == 1 and isinstance(key.args[0], Choice):
        return each(key.args[0], lambda column: replace(key, args=(column,)))
    return key


@method("with_parent")
def _with_parent(frame: Frame, query: Query, call: Call) -> Value:
    return query.narrow(call.site, (Condition("other", site=call.site),), call.flags)


@method("order_by")
def _order_by(frame: Frame, query: Query, call: Call) -> Value:
    query = selects.with_aggregates(frame, query, call)

    def ordered(first: Value) -> Value:
        if first in (NONE, Const(False)) and len(call.args) == 1:
            return query.derive(call.site, order=(), order_site=None)
        values = (first, *call.args[1:]) if call.args else ()
        keys = [columns.order(query.model, value) for value in values]
        keys += [Order("")] if call.open else []
        before = (Order(""),) if query.order == UNKNOWN_ORDER else query.order or ()
        return (
            query.derive(call.site, order=(*before, *keys), order_site=call.site) if keys else query
        )

    first = each(call.get(0) or TRUE, _by_column) if call.get(0) != NONE else NONE
    return join(map(ordered, options(first))) if isinstance(first, Choice) else ordered(first)


method("limit", "offset", "fetch")(bound)


@method("slice")
def _slice(frame: Frame, query: Query, call: Call) -> Value:
    ends = facts.Slice(call.site.start, call.site.end, call.node(0), call.node(1), None)
    start, size = paging.bounds(frame, ends, call.get(0) or NONE, call.get(1) or NONE)
    return query.derive(call.site, offset=start, limit=size)


@method("join", "outerjoin", "join_from", "outerjoin_from")
def _join(frame: Frame, query: Query, call: Call) -> Value:
    first = int(call.name.endswith("_from"))
    target, on = call.get(first, "target"), call.get(first + 1, "onclause")
    path = on if isinstance(on, Column) else target
    extra: tuple[Value, ...] = ()
    while isinstance(path, Term) and path.name in (".and_", ".of_type"):
        extra += path.args[1:] if path.name == ".and_" else ()
        path = path.args[0]
    column = as_column(path)
    relation = column and frame.schema[column.model].relations.get(column.name)
    if column and relation:
        key = relation.target
        made = joins.along(frame.schema, column.model, column.model, relation, key, call.site)
        for part in extra:
            made.held += selects.join_on(frame, query, key, part, call).held
    elif isinstance(target, Query):
        made = joins.to_subquery(target, call.site)
    else:
        made = selects.join_on(frame, query, entity(frame, target) or FOREIGN, on, call)
    made.outer = call.name.startswith("outer") or call.get(None, "isouter") == TRUE
    return selects.with_join(frame, query, made, call)


@method("options")
def _options(frame: Frame, query: Query, call: Call) -> Value:
    loads = query.eager
    for value in (one for given in call.args for one in options(given)):
        loads = _load(frame, loads, value, [], call.site)[0]
    if call.open:
        loads = preload(frame, loads, [], Eager("*"), call.site)
    return query.derive(call.site, eager=loads)


def _load(
    frame: Frame, loads: tuple[Eager, ...], option: Value, path: list[str], site: Span
) -> tuple[tuple[Eager, ...], list[str]]:
    """Add a chain of loader options; also gives the path at which it ends."""
    if not isinstance(option, Term):
        return preload(frame, loads, path, Eager("*"), site), path
    arguments = option.args
    if option.name.startswith("."):
        (loads, path), arguments = _load(frame, loads, arguments[0], path, site), arguments[1:]
    if short(option) == "options":
        for inner in arguments:
            loads = _load(frame, loads, inner, path, site)[0]
    elif short(option) == "undefer_group":
        return preload(frame, loads, path, Eager("*"), site), path
    elif short(option) in _LOADERS and arguments:
        target = next(filter(None, map(as_column, inside(arguments[0]))), None)
        name = target.name if target else string(arguments[0]) or "*"
        return preload(frame, loads, path, Eager(name), site), [*path, name]
    return loads, path


@method("subquery", "alias", "cte", "lateral")
def _subquery(frame: Frame, query: Query, call: Call) -> Value:
    selects.note_run(frame, query, call.site, inner=True)
    return query.but(style="subquery", site=call.receiver_site)


@method("scalar_subquery", "as_scalar", "label", "exists")
def _expression(frame: Frame, query: Query, call: Call) -> Value:
    # What it counts is part of another statement, and costs no query of its own.
    selects.note_run(frame, query, call.site, inner=True)
    return Term(f"sqlalchemy.{call.name}", (), (("query", query),), call.site, flags=query.flags)


@method("from_self", "select")
def _from_self(frame: Frame, query: Query, call: Call) -> Value:
    if call.name == "select" and query.parent is not None and query.style == "query":
        return query.derive(call.site, style="select")  # a write-only collection
    selects.note_run(frame, query, call.site)
    outer = Query(query.orm, query.model, query.origin, call.site, order=(), style=query.style)
    outer = outer.but(steps=query.steps, shape=query.shape, columns=query.columns)
    outer = _from_subquery(outer, query.but(style="subquery", site=call.receiver_site))
    return select(frame, outer, call.args) if call.args else outer


@method("with_transformation")
def _transform(frame: Frame, query: Query, call: Call) -> Value:
    return calls.call(frame, call.get(0, "fn") or NONE, Call(call.site, (query,)))


METHODS.keep("""
    add_cte apply_labels autoflush correlate correlate_except enable_assertions enable_eagerloads
    execution_options only_return_tuples params populate_existing prefix_with reduce_columns
    reset_joinpoint self_group set_label_style suffix_with tuples unique_params with_hint
    with_labels with_polymorphic with_session with_statement_hint yield_per
""")
METHODS.obscure("ext from_statement replace_selectable select_entity_from")
METHODS.ignore("""
    append_column append_correlation append_from append_group_by append_having append_order_by
    append_prefix append_whereclause apply_syntax_extension_point argument_for compare compile
    corresponding_column create_legacy_select get_children get_dialect_option
    get_execution_options get_final_froms get_label_style instances into is_derived_from
    memoized_attribute memoized_instancemethod merge_result
""")
