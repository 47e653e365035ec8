"""The events of INSERT, UPDATE, DELETE and TRUNCATE."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from pagelint.flow.database import changes, writing
from pagelint.flow.events.writes import HOOK_ROW, SOME, Change
from pagelint.flow.frame import Frame
from pagelint.flow.values.domain import UNKNOWN, Const, FieldValue, Term, Value
from pagelint.flow.values.query import Condition, Operand, Query
from pagelint.orms.sql import reading, selects
from pagelint.orms.sql.clauses import Context, Tables, bare
from pagelint.orms.sql.placeholders import MARKER
from pagelint.orms.sql.tables import field_of
from pagelint.project.schema import FOREIGN
from pagelint.source.places import Span

# A column's field, and what it is set to.
Assignment = tuple[str, exp.Expr]


def run(frame: Frame, context: Context, tree: exp.Expr, replaces: bool, site: Span) -> None:
    """A WITH may hold more writes than the statement's own."""
    for node in tree.find_all(exp.Insert, exp.Update, exp.Delete, exp.TruncateTable):
        if isinstance(node, exp.Insert):
            _insert(frame, context, node, replaces, site)
        elif isinstance(node, exp.Update):
            _update(frame, context, node, site)
        elif isinstance(node, exp.Delete):
            _delete(frame, _target(context, node)[0], "DELETE", site)
        else:
            for table in node.expressions:
                _delete(frame, _rows(context, context.model(table)), "TRUNCATE", site)


def _rows(context: Context, key: str, filters: tuple[Condition, ...] = ()) -> Query:
    return Query("sql", key, context.site, context.site, filters=filters, order=(), raw=True)


def _sources(node: exp.Expr) -> list[exp.Expr]:
    """The table that is written, and those that are only read."""
    given = [node.this, selects.source_of(node), *(node.args.get("using") or ())]
    first = [source for source in given if isinstance(source, exp.Expr)]
    found = [s for one in first for s in (one, *(j.this for j in one.args.get("joins") or ()))]
    named = [table.name for table in node.args.get("tables") or ()]  # MySQL's `DELETE t FROM`
    return sorted(found, key=lambda source: source.alias_or_name not in named)


def _target(context: Context, node: exp.Expr) -> tuple[Query, Tables]:
    tables = selects.tables_of(context, _sources(node))
    filters = tables.conditions(node.args.get("where"))
    if context.opaque:
        filters += (Condition("other", site=context.site),)
    return _rows(context, tables.main, filters), tables


def _delete(frame: Frame, query: Query, api: str, site: Span) -> None:
    # Django cascades in Python, so its tables have no ON DELETE.
    cascade = None if frame.schema[query.model].orm == "django" else ()
    writing.statement(frame, query, "delete", api, site, cascade=cascade)


def _field(tables: Tables, node: exp.Expr) -> str:
    found = field_of(tables.context.schema[tables.main], node.name)
    if found is not None:
        return found.name
    return SOME if not node.name or MARKER.search(node.name) else node.name.lower()


def _assignments(tables: Tables, clauses: list[exp.Expr]) -> list[Assignment]:
    found: list[Assignment] = []
    for clause in clauses:
        left, right = clause.this, clause.args.get("expression")
        if not isinstance(clause, exp.EQ) or right is None:
            found.append((SOME, clause))
        elif isinstance(left, exp.Tuple):
            values = right.expressions if isinstance(right, exp.Tuple) else []
            for place, column in enumerate(left.expressions):
                found.append((_field(tables, column), (values[place:] or [exp.Var()])[0]))
        else:
            found.append((_field(tables, left), right))
    return found


def _update(frame: Frame, context: Context, node: exp.Update, site: Span) -> None:
    query, tables = _target(context, node)
    assignments = _assignments(tables, node.expressions)
    columns = tuple(dict.fromkeys(name for name, _ in assignments))
    # A piece that is out of sight may set more columns; after a WHERE it is taken for conditions.
    more = (SOME,) if context.opaque and not node.args.get("where") else ()
    given = [(name, context.operand(value)) for name, value in assignments]
    values = tuple(
        Condition("=", name, tables.typed(name, one))
        for name, one in given
        if one.is_constant and one.constant is not None
    )
    writing.statement(frame, query, "update", "UPDATE", site, columns=columns + more, values=values)
    for name, value in assignments:
        _change(frame, query, tables, name, value, site)


def _insert(frame: Frame, context: Context, node: exp.Insert, replaces: bool, site: Span) -> None:
    listed = isinstance(node.this, exp.Schema)
    tables = selects.tables_of(context, [node.this.this if listed else node.this])
    names = [_field(tables, column) for column in node.this.expressions] if listed else []
    source = selects.unwrapped(node.expression) if node.expression else node
    written = source.expressions if isinstance(source, exp.Values) else [source]
    rows = [row.expressions for row in written if len(row.expressions) == len(names)]
    given = []
    for place, name in enumerate(names):
        operands = {context.operand(row[place]) for row in rows}
        same = operands.pop() if len(operands) == 1 else None
        given.append(Condition("=", name, same and tables.typed(name, same)))
    query = _rows(context, tables.main, tuple(given))

    conflict, alternative = node.args.get("conflict"), str(node.args.get("alternative")).upper()
    assignments = _assignments(tables, conflict.expressions) if conflict else []
    if replaces or alternative == "REPLACE":
        writing.statement(frame, query, "upsert", "INSERT", site, skips=True)
    elif assignments:
        columns = tuple(name for name, _ in assignments)
        writing.statement(frame, query, "upsert", "INSERT", site, skips=True, columns=columns)
    else:
        skips = bool(conflict or node.args.get("ignore") or alternative == "IGNORE")
        returns = bool(node.args.get("returning"))
        writing.statement(frame, query, "insert", "INSERT", site, skips=skips, returns=returns)
    for name, value in zip(names, rows[0] if rows else (), strict=False):
        _change(frame, query.but(filters=()), tables, name, value, site, new=True)
    for name, value in assignments:
        _change(frame, query, tables, name, value, site)


def _change(
    frame: Frame,
    query: Query,
    tables: Tables,
    name: str,
    value: exp.Expr,
    site: Span,
    new: bool = False,
) -> None:
    field = frame.schema[query.model].fields.get(name)
    if name == SOME or not (changes.is_numeric(field) if field else query.model[0] == FOREIGN):
        return
    change = Change("sql", query.model, name, "set", filters=query.filters, new=new)
    change.row = _picked_row(frame, query, tables)
    change = _classify(frame, change, tables, value)
    if change.how != "set" or (field and not new):
        frame.emit(change, site)


def _picked_row(frame: Frame, query: Query, tables: Tables) -> str:
    """In a trigger, `WHERE id = NEW.game_id` picks the parent of the trigger's row."""
    for condition in query.filters:
        key, _, name = (condition.operand.column if condition.operand else "").rpartition(":")
        if condition.op == "=" and name and (key or query.model) == tables.context.trigger_model:
            return f"{HOOK_ROW}.{name}"
    return writing.picked_row(frame, query)


def _number(node: exp.Expr) -> exp.Expr:
    """Without a floor or a stand-in for NULL."""
    node = bare(node)
    while isinstance(node, exp.Coalesce | exp.Greatest | exp.Max) and node.expressions:
        parts = [bare(part) for part in (node.this, *node.expressions)]
        node = next((part for part in parts if not isinstance(part, exp.Literal)), parts[0])
    return node


def _classify(frame: Frame, change: Change, tables: Tables, node: exp.Expr) -> Change:
    context, node = tables.context, _number(node)
    if (filling := context.filling(node)) is not None:
        return _from_python(frame, change, filling[0])
    if isinstance(node, exp.Add | exp.Sub):
        return _sum(frame, change, tables, node)
    if isinstance(node, exp.Case):  # as in `CASE WHEN n > 0 THEN n - 1 ELSE 0 END`
        results = [*(c.args["true"] for c in node.args["ifs"]), node.args.get("default")]
        sums = [r for r in results if r and isinstance(_number(r), exp.Add | exp.Sub)]
        found = [_classify(frame, change, tables, result) for result in sums]
        signs = {one.sign for one in found}
        return replace(found[0], sign=signs.pop() if len(signs) == 1 else 0) if found else change
    select, column = _selection(node)
    if select is None or column is None:
        return change
    counted = selects.read(replace(context, outer=tables.aliases), select)
    call = _number(column)
    if not isinstance(call, exp.Count | exp.Sum):
        return change
    exact = not counted.joins
    # The keys that it is grouped by tie it to the written row, as a correlation does.
    ties = tuple(Condition("=", key, Operand(column="id")) for key in counted.group if key)
    counted = counted.but(filters=counted.filters + ties, group=())
    function = "count" if isinstance(call, exp.Count) else "sum"
    return replace(change, how="recount", counted=counted, function=function, exact=exact)


def _selection(node: exp.Expr) -> tuple[exp.Expr | None, exp.Expr | None]:
    """The SELECT that computes a value, and the column in which it does."""
    if isinstance(node, exp.Subquery):
        select = selects.unwrapped(node)
        return select, next(iter(select.expressions), None)
    if isinstance(node, exp.Column) and (update := node.find_ancestor(exp.Update)):
        for source in _sources(update):
            defined = selects.defined(source)
            if defined is not None and node.table in ("", source.alias_or_name):
                return defined, next((c for c in defined.expressions if c.alias == node.name), None)
    return node.find_ancestor(exp.Select), node  # a column of `INSERT ... SELECT`


def _sum(frame: Frame, change: Change, tables: Tables, node: exp.Add | exp.Sub) -> Change:
    op, sides = "+" if isinstance(node, exp.Add) else "-", (node.this, node.expression)
    for own, other in (sides, sides[::-1])[: 2 if op == "+" else 1]:
        if tables.name(_number(own)) == change.field and not change.new:
            operand, filling = tables.context.operand(other), tables.context.filling(other)
            amount: Value = Const(operand.constant) if operand.is_constant else UNKNOWN
            amount, site = filling[0] if filling else amount, operand.site if filling else None
            if_null = 0 if isinstance(bare(own), exp.Coalesce) else None
            summing = replace(change, atomic=True, if_null=if_null)
            bump = changes.bump(frame, summing, op, amount, site)
            # What the database computes, such as `NEW.a - OLD.a`, may have either sign.
            return bump if filling or operand.is_constant else replace(bump, sign=0)
    first = _number(node.this)
    while isinstance(first, exp.Add | exp.Sub) and isinstance(
        _number(first.this), exp.Add | exp.Sub
    ):
        first = _number(first.this)
    inner = _classify(frame, change, tables, first)
    return change if inner.how == "set" else replace(inner, exact=False, sign=0, step="other")


def _from_python(frame: Frame, change: Change, value: Value) -> Change:
    """A count, or the old value that this function has selected plus something."""
    if isinstance(value, Term) and value.name in ("+", "-") and len(value.args) == 2:
        old = value.args[0]
        is_own = isinstance(old, FieldValue) and (old.model, old.field) == (
            change.model,
            change.field,
        )
        if is_own and reading.was_read_unlocked(frame, change.model, change.filters):
            change = replace(change, row=change.row or "~row")  # no object stands for it
            return changes.bump(frame, change, value.name, value.args[1], value.site_of(1))
    return changes.classify(frame, change, value)
