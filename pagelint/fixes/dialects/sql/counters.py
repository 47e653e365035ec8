"""Bumps, recounts and reconciliations of a counter, in raw SQL."""

from __future__ import annotations

import re

from pagelint.fixes.counters import definition as recounting
from pagelint.fixes.counters.definition import Program, Recount
from pagelint.fixes.counters.dialect import CounterDialect
from pagelint.fixes.counters.target import CounterColumn, constant, is_path
from pagelint.fixes.draft import require
from pagelint.fixes.sql_text import identifier, table
from pagelint.flow.values.query import Condition, Scalar
from pagelint.judge.counters.model import Definition
from pagelint.project.schema import Model

_RESERVED = frozenset(("user", "order", "group", "table", "like", "index", "key", "count", "check"))


def _name(target: CounterColumn, name: str) -> str:
    if re.fullmatch(r"[a-z_][a-z0-9_]*", name) and name not in _RESERVED:
        return name
    quote = "`" if target.draft.evidence.knowledge.dialect == "mysql" else '"'
    return quote + name.replace(quote, quote * 2) + quote


def _column(target: CounterColumn, model: Model, field: str) -> str:
    return _name(target, model.fields[field].column if field in model.fields else field)


def _table(target: CounterColumn, model: Model) -> str:
    require(model.table)
    return _name(target, model.table)


def _condition(target: CounterColumn, child: Model, condition: Condition) -> str:
    parts = [_condition(target, child, part) for part in condition.parts]
    if parts:
        joined = f" {condition.op.upper()} ".join(parts)
        return f"NOT ({joined})" if condition.op == "not" else f"({joined})"
    value, column = constant(condition, child), _column(target, child, condition.column)
    if condition.op == "null":
        return f"c.{column} IS {'' if value else 'NOT '}NULL"
    text = "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value).upper()
    return f"c.{column} {condition.op} {text}"


_PAIRS = """\
def _pairs(connection, sql, parameters):
    cursor = connection.cursor()
    cursor.execute(sql, parameters)
    return {row[0]: row[1] for row in cursor.fetchall()}
"""


class SqlCounters(CounterDialect):
    is_raw = True

    def stored(self, target: CounterColumn) -> str:
        return _column(target, target.parent, target.field)

    def update(self, target: CounterColumn, value: str) -> str:
        return f"UPDATE {_table(target, target.parent)} SET {self.stored(target)} = {value}"

    def subquery(self, target: CounterColumn, definition: Definition) -> str:
        child, parent = target.child(definition), target.parent
        require(definition.link in ("key", "many") and definition.key)
        own = f"{_table(target, parent)}.{_column(target, parent, target.key)}"
        wanted = [f"c.{_column(target, child, definition.key)} = {own}"]
        wanted += [_condition(target, child, one) for one in definition.conditions]
        value = "COUNT(*)"
        if definition.distinct:
            value = f"COUNT(DISTINCT c.{_column(target, child, definition.distinct)})"
        if definition.summed:
            value = f"COALESCE(SUM(c.{_column(target, child, definition.summed)}), 0)"
        return f"(SELECT {value} FROM {_table(target, child)} c WHERE {' AND '.join(wanted)})"

    def assign(self, target: CounterColumn, key: str, value: str, many: bool = False) -> str:
        """In the placeholder style of the call near by."""
        require(target.ref is None and not many)
        text = target.near.statement.text if target.near else ""
        calls = [link.method_call for link in target.near.links()] if target.near else []
        runner = next((call[0].text for call in calls if call and is_path(call[0].node)), "")
        require(runner)
        start = f"{'await ' * target.is_async}{runner}.execute("
        if not key:
            return f"{start}\n    {self.update(target, value)!r}\n)"
        mark, given = "?" if "?" in text else "%s", f"({key},)"
        if "$1" in text:
            mark, given = "$1", key
        value = value.replace("%", "%%") if mark == "%s" else value
        column = _column(target, target.parent, target.key)
        sql = f"{self.update(target, value)} WHERE {column} = {mark}"
        return f"{start}\n    {sql!r},\n    {given},\n)"

    def recount(self, target: CounterColumn, definition: Definition, key: str, many: bool) -> str:
        return self.assign(target, key, self.subquery(target, definition), many)

    def cleared(self, target: CounterColumn, start: int) -> str:
        return f"{self.update(target, str(start))} WHERE {self.stored(target)} IS NULL"

    def tightened(self, target: CounterColumn, start: int) -> str:
        """SQLite can't alter a column, and MySQL needs its whole declaration."""
        require(target.draft.evidence.knowledge.dialect == "postgres")
        alter = f"ALTER TABLE {_table(target, target.parent)} ALTER COLUMN {self.stored(target)}"
        return f"{alter} SET DEFAULT {start};\n{alter} SET NOT NULL;"

    def program(self, recount: Recount) -> Program:
        dialect = recount.dialect
        mark = "?" if dialect == "sqlite" else "%s"
        constants: list[Scalar] = []

        def escaped(name: str) -> str:
            return name if mark == "?" else name.replace("%", "%%")

        def source(model: Model) -> str:
            return escaped(table(model.table, dialect))

        def column(model: Model, name: str) -> str:
            return escaped(identifier(model.fields[name].column, dialect))

        def comparison(condition: Condition) -> str:
            compared = column(recount.child, recount.own_column(condition))
            if condition.op == "null":
                return f"{compared} IS {'' if recounting.constant(condition) else 'NOT '}NULL"
            constants.append(recounting.constant(condition))
            return f"{compared} {condition.op.replace('!=', '<>')} {mark}"

        parent, link = source(recount.parent), column(recount.child, recount.link)
        key, field = column(recount.parent, recount.key), column(recount.parent, recount.field)
        conditions = recount.conditions(comparison, (" AND ", " OR ", "NOT "))
        filters, summed = "".join(f"{one} AND " for one in conditions), recount.definition.summed
        aggregate = f"SUM({column(recount.child, summed)})" if summed else "COUNT(*)"
        if distinct := recount.definition.distinct:
            aggregate = f"COUNT(DISTINCT {column(recount.child, distinct)})"
        select = f"SELECT {key}, {field} FROM {parent}"
        counted = f"SELECT {link}, {aggregate} FROM {source(recount.child)}"
        marks = f'", ".join([{mark!r}] * len(ids))'
        lock = "" if dialect == "sqlite" else " FOR UPDATE"
        return Program(
            [],
            "reconcile(connection)  # a DB-API connection that is not in autocommit mode",
            "connection",
            batch=(
                f"sql, given = {select!r}, []\n"
                "if last is not None:\n"
                f"    sql, given = sql + {f' WHERE {key} > {mark}'!r}, [last]\n"
                f"return _pairs(connection, sql + {f' ORDER BY {key} LIMIT {mark}'!r}, "
                "[*given, size])"
            ),
            locked=(
                f"sql = {f'{select} WHERE {key} IN ('!r} + {marks}\n"
                f"return _pairs(connection, sql + {f') ORDER BY {key}{lock}'!r}, ids)"
            ),
            actual=(
                f"sql = {counted!r}\n"
                f"sql += {f' WHERE {filters}{link} IN ('!r} + {marks}\n"
                f"return _pairs(connection, sql + {f') GROUP BY {link}'!r}, {constants!r} + ids)"
            ),
            store=(
                "connection.cursor().execute("
                f"{f'UPDATE {parent} SET {field} = {mark} WHERE {key} = {mark}'!r}, [new, key])"
            ),
            commit="connection.commit()",
            helpers=_PAIRS,
        )
