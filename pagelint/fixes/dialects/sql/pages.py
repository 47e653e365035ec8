"""Seeks and capped totals in raw SQL, for a statement that reads one table by equal values."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes import gate, sql_text
from pagelint.fixes.pages.dialect import PageDialect
from pagelint.fixes.pages.plan import Plan, nested
from pagelint.flow.database import keys
from pagelint.flow.values.query import Query

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence


def _name(evidence: Evidence, name: str) -> str:
    is_plain = re.fullmatch(r"[a-z_][a-z0-9_.]*", name) and name not in ("user", "order", "group")
    return name if is_plain else sql_text.table(name, evidence.knowledge.dialect)


def _source(evidence: Evidence, query: Query, *more: str) -> str:
    """FROM and WHERE; "" if the statement has more to it than can be written again."""
    model, held = evidence.schema[query.model], keys.held(query.filters)
    is_plain = not (query.joins or query.optional or query.opaque or query.distinct or query.inner)
    if not is_plain or len(held) < len(query.filters) or not all(map(str.isidentifier, held)):
        return ""
    columns = {name: field.column if (field := model.fields.get(name)) else name for name in held}
    tests = [*(f"{_name(evidence, column)} = :{name}" for name, column in columns.items()), *more]
    where = f" WHERE {' AND '.join(tests)}" if tests else ""
    return f"FROM {_name(evidence, model.table or model.name)}{where}"


class SqlPages(PageDialect):
    editable = False

    def statements(self, evidence: Evidence, plan: Plan, message: str) -> Fix | None:
        query, names = plan.query, {key: _name(evidence, key.column) for key in plan.keys}
        test = nested(plan.keys, lambda key, op: f"{names[key]} {op} :{key.last}", "AND", "OR")
        order = ", ".join(names[key] + " DESC" * key.descending for key in plan.keys)
        selected = dict.fromkeys((*query.columns, *(key.name for key in plan.keys)))
        fields = [plan.model.fields.get(name) for name in selected]
        if not _source(evidence, query) or query.annotations or (query.columns and not all(fields)):
            return None
        listed = ", ".join(_name(evidence, one.column) for one in fields if one and query.columns)
        start = f"SELECT {listed or '*'}"
        end = f"ORDER BY {order} LIMIT {(query.limit and query.limit.constant) or ':size'};"
        code = (
            f"{start} {_source(evidence, query)} {end}\n"
            "-- Then, with the values of the last row, until no row comes:\n"
            f"{start} {_source(evidence, query, test)} {end}\n"
        )
        return gate.statement(message, code)

    def capped_statement(self, evidence: Evidence, query: Query, cap: int) -> Fix | None:
        source = _source(evidence, query)
        if not source or query.group or query.combined:
            return None
        code = (
            f"SELECT COUNT(*) AS total, COUNT(*) > {cap} AS is_capped\n"
            f"FROM (SELECT 1 {source} LIMIT {cap + 1}) AS counted;\n"
        )
        return gate.statement("Stop counting at a cap", code)
