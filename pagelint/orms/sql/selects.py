"""Reads a SELECT into the same `Query` that an ORM's calls would build."""

from __future__ import annotations

from sqlglot import exp

from pagelint.flow.database import joins
from pagelint.flow.values.query import (
    UNKNOWN_ORDER,
    Annotation,
    Condition,
    Join,
    Operand,
    Order,
    Query,
)
from pagelint.orms.sql.clauses import Context, Tables, bare
from pagelint.project.schema import FOREIGN

_FUNCTIONS: dict[type, str] = {exp.Count: "count", exp.Sum: "sum", exp.Avg: "avg"}
_FUNCTIONS |= {exp.Min: "min", exp.Max: "max", exp.ArrayAgg: "array_agg"}
_FUNCTIONS |= {exp.GroupConcat: "group_concat"}
_MAX_DEPTH = 6


def unwrapped(node: exp.Expr) -> exp.Expr:
    """A query without the parentheses around it."""
    while isinstance(node, exp.Subquery | exp.Paren) and not node.args.get("limit"):
        node = node.this
    return node


def source_of(node: exp.Expr) -> exp.Expr | None:
    clause = node.args.get("from_")
    return clause.this if clause else None


def tables_of(context: Context, sources: list[exp.Expr], main: str | None = None) -> Tables:
    """`sources` are the tables and subqueries after FROM and JOIN."""
    keys = [FOREIGN if defined(source) else context.model(source) for source in sources]
    if main is not None and keys:
        keys[0] = main
    aliases = {s.alias_or_name.lower(): key for s, key in zip(sources, keys, strict=True)}
    return Tables(context, keys[0] if keys else FOREIGN, aliases)


def defined(source: exp.Expr | None) -> exp.Expr | None:
    """The query behind a subquery, or behind a name that a WITH defines."""
    if isinstance(source, exp.Subquery):
        return unwrapped(source)
    holder = source if isinstance(source, exp.Table) and not source.db else None
    name, inside = holder.name.lower() if holder else "", []
    node: exp.Expr | None = holder
    while node is not None:
        inside.append(node)
        for named in getattr(node.args.get("with_"), "expressions", ()):
            if named.alias.lower() == name and not any(named is outer for outer in inside):
                return unwrapped(named.this)
        node = node.parent
    return None


def read(context: Context, node: exp.Expr, depth: int = 0) -> Query:
    site, flags = context.site, context.operand(node).flags
    query = Query("sql", FOREIGN, site, site, flags, order=(), shape="columns", raw=True)
    query.text = context.text if node.parent is None else ""
    if depth > _MAX_DEPTH or not isinstance(node, exp.Select | exp.SetOperation):
        return query.obscure(site)
    if isinstance(node, exp.SetOperation):
        first = read(context, unwrapped(node.this), depth + 1)
        query = query.but(model=first.model, combined=True, opaque=True)
        return _paged(query, Tables(context, query.model), node)
    source, others = source_of(node), node.args.get("joins") or []
    subquery = defined(source)
    inner = None if subquery is None else read(context, subquery, depth + 1)
    sources = [] if source is None else [source, *(join.this for join in others)]
    tables = tables_of(context, sources, inner.model if inner else None)
    query = query.but(
        model=tables.main,
        inner=inner,
        filters=_filters(tables, node),
        joins=tuple(tables.aliases[join.this.alias_or_name.lower()] for join in others if sources),
        joined=_joined(tables, others, depth) if sources else (),
        locked=bool(node.args.get("locks")),
        opaque=context.opaque,
        tableless=inner is None and _is_no_table(source),
    )
    if (distinct := node.args.get("distinct")) is not None:
        query.distinct = "on" if distinct.args.get("on") else "rows"
    if (group := node.args.get("group")) is not None:
        query.group = tuple(tables.name(_selected(node, key)) for key in group.expressions) or ("",)
    return _paged(_shaped(query, tables, node), tables, node)


def _is_no_table(source: exp.Expr | None) -> bool:
    return (
        not isinstance(source, exp.Table)
        or is_catalogue(source)
        or isinstance(source.this, exp.Func)
    )


def is_catalogue(table: exp.Expr | None) -> bool:
    """Whether it lists the database's own tables or columns, which don't grow with the data."""
    return isinstance(table, exp.Table) and any(
        name.lower().startswith(("sqlite_", "pg_", "information_schema"))
        for name in (table.db, table.name)
    )


def _joined(tables: Tables, nodes: list[exp.Join], depth: int) -> tuple[Join, ...]:
    found: tuple[Join, ...] = ()
    context = tables.context
    for node in nodes:
        if (inner := defined(node.this)) is not None:
            # Each level could double the work, so a joined subquery's own joins are not read.
            join = joins.to_subquery(read(context, inner, max(depth + 1, _MAX_DEPTH)), context.site)
        else:
            join = _join_on(tables, node)
        found = joins.added(context.schema, tables.main, list(found), join)
    return found


def _join_on(tables: Tables, node: exp.Join) -> Join:
    key = tables.aliases[node.this.alias_or_name.lower()]
    join = Join(key, key, outer=bool(node.side), site=tables.context.site)
    join.known = key != FOREIGN and not node.method
    for name in (column.name.lower() for column in node.args.get("using") or ()):
        join.equal, join.known = (*join.equal, (f"{key}:{name}", f"{tables.main}:{name}")), False
    for condition in tables.conditions(node.args.get("on")):
        own = _qualified(tables, condition.column)
        if condition.op == "=" and condition.operand and condition.operand.column:
            join.equal += ((own, _qualified(tables, condition.operand.column)),)
        elif own.startswith(f"{key}:") and joins.holds_one(condition):
            join.held += (own.rpartition(":")[2],)
        elif not condition.column:
            join.known = False
    return join


def _qualified(tables: Tables, column: str) -> str:
    return column if ":" in column else f"{tables.main}:{column}"


def _filters(tables: Tables, node: exp.Select) -> tuple[Condition, ...]:
    found = tables.conditions(node.args.get("where"))
    for join in node.args.get("joins") or ():
        if not join.side:  # an outer join's conditions leave every row in
            on = tables.conditions(join.args.get("on"))
            found += tuple(c for c in on if not (c.operand and c.operand.column))
    if node.args.get("having") or tables.context.opaque:
        found += (Condition("other", site=tables.context.site),)
    return found


def _aggregates(node: exp.Expr) -> list[exp.Expr]:
    """Those that sum up the statement's own rows: not a window's, nor a subquery's."""
    stops = exp.Window | exp.Select | exp.AggFunc
    return [n for n in node.dfs(lambda n: isinstance(n, stops)) if isinstance(n, exp.AggFunc)]


def _annotation(tables: Tables, name: str, call: exp.Expr) -> Annotation:
    argument = call.this if isinstance(call.this, exp.Expr) else call
    column = next((c for c in argument.find_all(exp.Column) if tables.name(c)), None)
    path = tables.name(column) if column else ""
    filtered = isinstance(call.parent, exp.Filter) or argument.find(exp.Case) is not None
    function = _FUNCTIONS.get(type(call), "other")
    if _only_asks_for_any(call):
        function = "any"
    distinct = isinstance(argument, exp.Distinct)
    read = tuple(dict.fromkeys(tables.locate(c)[0] for c in argument.find_all(exp.Column)))
    site, nested = tables.context.site, isinstance(call.parent, exp.Binary)
    return Annotation(name or function, function, path, distinct, filtered, site, read, nested)


def _only_asks_for_any(call: exp.Expr) -> bool:
    """Whether it is a group's `COUNT(x) > 0`, which a repeated row does not change."""
    test, select = call.parent, call.parent_select
    is_grouped = select is not None and select.args.get("group") is not None
    if not is_grouped or not isinstance(test, exp.GT | exp.EQ | exp.NEQ):
        return False
    return isinstance(call, exp.Count) and test.expression == exp.Literal.number(0)


def _shaped(query: Query, tables: Tables, node: exp.Select) -> Query:
    selected = node.expressions
    annotations = tuple(
        _annotation(tables, column.alias, call)
        for column in selected
        for call in _aggregates(column)
    )
    windows = tuple(
        Annotation(column.alias, site=tables.context.site, window="count")
        for column in selected
        if isinstance(over := bare(column), exp.Window) and isinstance(over.this, exp.Count)
        if not over.args.get("partition_by") and not over.args.get("order")
    )
    query = query.but(annotations=annotations + windows)
    if annotations and not query.group:
        counts = any(annotation.function == "count" for annotation in annotations)
        return query.but(shape="count" if counts else "aggregate")
    if any(column.is_star for column in selected):
        owner = tables.aliases.get(selected[0].text("table").lower()) if len(selected) == 1 else ""
        own = owner == tables.main and query.joined  # `SELECT t.*`, and nothing of the joined rows
        return query.but(columns=tuple(tables.context.schema[tables.main].fields)) if own else query
    names = tuple(tables.name(column) for column in selected)
    return query.but(columns=names, shape="column" if len(names) == 1 else "columns")


def _selected(node: exp.Expr, key: exp.Expr) -> exp.Expr:
    """ORDER BY and GROUP BY may name a selected column by its place or its alias."""
    selected: list[exp.Expr] = node.expressions if isinstance(node, exp.Select) else []
    for place, column in enumerate(selected, 1):
        by_place = isinstance(key, exp.Literal) and not key.is_string and key.name == str(place)
        by_alias = isinstance(key, exp.Column) and not key.table and key.name == column.alias
        if by_place or by_alias:
            return column.unalias()
    return key


def _order(tables: Tables, node: exp.Expr, key: exp.Expr) -> Order:
    column, descending = _selected(node, key.this or key), bool(key.args.get("desc"))
    if tables.context.filling(column):
        return Order("?", descending)
    name = tables.name(column)
    if name.lower() in ("rowid", "_rowid_"):
        name = (tables.context.schema[tables.main].primary_key or ("id",))[0]
    if isinstance(column, exp.Func):
        inputs = tuple(tables.name(part) for part in column.find_all(exp.Column))
        function = "random" if isinstance(column, exp.Rand) else column.sql_name().lower()
        return Order("", descending, function=function, inputs=inputs)
    return Order(name, descending)


def _paged(query: Query, tables: Tables, node: exp.Expr) -> Query:
    context = tables.context
    if (clause := node.args.get("order")) is not None:
        order = tuple(_order(tables, node, key) for key in clause.expressions)
        unseen = context.opaque or any(key.column == "?" for key in order)
        query = query.but(order=UNKNOWN_ORDER if unseen else order, order_site=context.site)
    elif context.opaque:
        query = query.but(order=UNKNOWN_ORDER)
    limit, offset = (_bound(context, node.args.get(name)) for name in ("limit", "offset"))
    return query.but(limit=limit, offset=None if offset and offset.constant == 0 else offset)


def _bound(context: Context, clause: exp.Expr | None) -> Operand | None:
    if isinstance(clause, exp.Fetch) and not clause.args.get("count"):
        return Operand(1, True, site=context.site)
    value = clause and (clause.args.get("expression") or clause.args.get("count"))
    if value is None or bare(value).name.upper() == "ALL":
        return None
    found = context.operand(value)
    # LIMIT NULL, and SQLite's LIMIT -1, are no limit.
    return None if found.is_constant and found.constant in (None, -1) else found


def sorts_by_column(node: exp.Expr) -> bool:
    """Whether it orders by anything but the aggregates that it selects."""
    keys = getattr(node.args.get("order"), "expressions", ())
    return any(not _aggregates(_selected(node, key.this or key)) for key in keys)
