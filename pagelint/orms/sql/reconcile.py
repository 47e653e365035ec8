"""A reconciliation in plain SQL, on a DB-API connection."""

from __future__ import annotations

from pagelint.fixes.recount import Recount, Spelling, constant
from pagelint.fixes.sql_text import identifier, table
from pagelint.flow.query import Condition, Scalar
from pagelint.project.schema import Model


def spell(recount: Recount) -> Spelling:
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
            return f"{compared} IS {'' if constant(condition) else 'NOT '}NULL"
        constants.append(constant(condition))
        return f"{compared} {condition.op.replace('!=', '<>')} {mark}"

    parent, link = source(recount.parent), column(recount.child, recount.link)
    key, field = column(recount.parent, recount.key), column(recount.parent, recount.field)
    conditions = recount.conditions(comparison, (" AND ", " OR ", "NOT "))
    filters, summed = "".join(f"{one} AND " for one in conditions), recount.definition.summed
    figure = f"SUM({column(recount.child, summed)})" if summed else "COUNT(*)"
    select = f"SELECT {key}, {field} FROM {parent}"
    counted = f"SELECT {link}, {figure} FROM {source(recount.child)}"
    marks = f'", ".join([{mark!r}] * len(ids))'
    lock = "" if dialect == "sqlite" else " FOR UPDATE"
    return Spelling(
        [],
        "reconcile(connection)  # a DB-API connection that is not in autocommit mode",
        "connection",
        batch=(
            f"sql, given = {select!r}, []\n"
            "if last is not None:\n"
            f"    sql, given = sql + {f' WHERE {key} > {mark}'!r}, [last]\n"
            f"return _pairs(connection, sql + {f' ORDER BY {key} LIMIT {mark}'!r}, [*given, size])"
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


_PAIRS = """\
def _pairs(connection, sql, parameters):
    cursor = connection.cursor()
    cursor.execute(sql, parameters)
    return {row[0]: row[1] for row in cursor.fetchall()}
"""
