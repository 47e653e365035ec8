"""How SQL recounts a counter, and changes one in the database."""

from __future__ import annotations

import re
from textwrap import indent

from pagelint.counters.model import Definition
from pagelint.fixes.draft import require
from pagelint.fixes.figures import Figure, constant, is_path
from pagelint.flow.query import Condition
from pagelint.project.schema import Model

_RESERVED = frozenset(("user", "order", "group", "table", "like", "index", "key", "count", "check"))


def _name(figure: Figure, name: str) -> str:
    if re.fullmatch(r"[a-z_][a-z0-9_]*", name) and name not in _RESERVED:
        return name
    quote = "`" if figure.draft.evidence.knowledge.dialect == "mysql" else '"'
    return quote + name.replace(quote, quote * 2) + quote


def _column(figure: Figure, model: Model, field: str) -> str:
    return _name(figure, model.fields[field].column if field in model.fields else field)


def _table(figure: Figure, model: Model) -> str:
    require(model.table)
    return _name(figure, model.table)


def _condition(figure: Figure, child: Model, condition: Condition) -> str:
    parts = [_condition(figure, child, part) for part in condition.parts]
    if parts:
        joined = f" {condition.op.upper()} ".join(parts)
        return f"NOT ({joined})" if condition.op == "not" else f"({joined})"
    value, column = constant(condition, child), _column(figure, child, condition.column)
    if condition.op == "null":
        return f"c.{column} IS {'' if value else 'NOT '}NULL"
    text = "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value).upper()
    return f"c.{column} {condition.op} {text}"


def stored(figure: Figure) -> str:
    return _column(figure, figure.parent, figure.field)


def update(figure: Figure, value: str) -> str:
    return f"UPDATE {_table(figure, figure.parent)} SET {stored(figure)} = {value}"


def subquery(figure: Figure, definition: Definition) -> str:
    child, parent = figure.child(definition), figure.parent
    require(definition.link in ("key", "many") and definition.key)
    own = f"{_table(figure, parent)}.{_column(figure, parent, figure.key)}"
    wanted = [f"c.{_column(figure, child, definition.key)} = {own}"]
    wanted += [_condition(figure, child, one) for one in definition.conditions]
    value = "COUNT(*)"
    if definition.summed:
        value = f"COALESCE(SUM(c.{_column(figure, child, definition.summed)}), 0)"
    return f"(SELECT {value} FROM {_table(figure, child)} c WHERE {' AND '.join(wanted)})"


def assign(figure: Figure, key: str, value: str) -> str:
    """In the placeholder style of the call near by."""
    require(figure.spot is None)
    text = figure.near.statement.text if figure.near else ""
    calls = [link.method_call for link in figure.near.links()] if figure.near else []
    runner = next((call[0].text for call in calls if call and is_path(call[0].node)), "cursor")
    mark, given = "?" if "?" in text else "%s", f"({key},)"
    if "$1" in text:
        mark, given = "$1", key
    value = value.replace("%", "%%") if mark == "%s" else value
    sql = f"{update(figure, value)} WHERE {_column(figure, figure.parent, figure.key)} = {mark}"
    return f"{'await ' * figure.is_async}{runner}.execute(\n    {sql!r},\n    {given},\n)"


def recount(figure: Figure, definition: Definition, key: str, many: bool) -> str:
    statement = assign(figure, "parent_id" if many else key, subquery(figure, definition))
    return f"for parent_id in {key}:\n{indent(statement, '    ')}" if many else statement


def cleared(figure: Figure) -> str:
    return f"{update(figure, '0')} WHERE {stored(figure)} IS NULL"


def tightened(figure: Figure) -> str:
    start = f"ALTER TABLE {_table(figure, figure.parent)} ALTER COLUMN {stored(figure)}"
    return f"{start} SET DEFAULT 0;\n{start} SET NOT NULL;"
