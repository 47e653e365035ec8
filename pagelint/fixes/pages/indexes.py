"""The code shown for an index, and for the rollup that may take its place."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from textwrap import indent
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.sql_text import identifier, table
from pagelint.flow.values.query import Order
from pagelint.project.schema import Model, TableIndex

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

# Django allows an index no longer name.
_LONGEST_NAME = 30
_INDEX_OPTION = re.compile(r",\s*(db_)?index\s*=\s*True|\b(db_)?index\s*=\s*True(,\s*)?")


def _name(*words: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", "_".join(words).lower()).lstrip("_0123456789")
    if name and len(name) + len("_idx") <= _LONGEST_NAME:
        return f"{name}_idx"
    return (
        f"{name[: _LONGEST_NAME - 9] or 'table'}_{sha256(repr(words).encode()).hexdigest()[:4]}_idx"
    )


def index_for(
    evidence: Evidence,
    model: Model,
    equal: Sequence[str],
    order: Sequence[Order],
    include: Sequence[str] = (),
) -> Fix:
    """The index for rows that have given values in `equal` and are wanted in that order."""
    # An index is read backwards as well as forwards.
    if all(key.descending and not key.nulls for key in order):
        order = [replace(key, descending=False) for key in order]
    keys = [*map(Order, equal), *order]
    name = _name(model.name, *(key.column for key in keys))
    code = dialect_of(model.orm).pages.declare_index(model, name, keys, include)
    dialect = evidence.knowledge.dialect
    return Fix("shown", "Add the index", code=code or _create(model, name, keys, include, dialect))


def _columns(model: Model, fields: Sequence[str], dialect: str) -> list[str]:
    return [identifier(model.fields[field].column, dialect) for field in fields]


def _create(
    model: Model, name: str, keys: Sequence[Order], include: Sequence[str], dialect: str
) -> str:
    columns = _columns(model, [key.column for key in keys], dialect)
    parts = [
        f"{column}{' DESC' * key.descending}{f' NULLS {key.nulls.upper()}' if key.nulls else ''}"
        for column, key in zip(columns, keys, strict=True)
    ]
    covered = f" INCLUDE ({', '.join(_columns(model, include, dialect))})" if include else ""
    return f"CREATE INDEX {name} ON {table(model.table, dialect)} ({', '.join(parts)}){covered};\n"


def without_key(evidence: Evidence, model: Model, index: TableIndex, field: str) -> Fix:
    """The index without one key, or the column's declaration without its index."""
    others = [name for name in index.fields if name.lstrip("-") != field]
    if others and all(name.lstrip("-") in model.fields for name in others):
        keys = [Order(name.lstrip("-"), name.startswith("-")) for name in others]
        return replace(index_for(evidence, model, (), keys), message="Replace the index")
    declared = evidence.text(index.site) if index.site else ""
    code, found = _INDEX_OPTION.subn("", declared)
    code = f"{code}\n" if found else indent(f"Remove:\n{declared}\n", "# ")
    return Fix("shown", "Drop the index", code=code)


def rollup_for(evidence: Evidence, model: Model, index: TableIndex) -> Fix | None:
    dialect = evidence.knowledge.dialect
    keys = [name.lstrip("-") for name in index.fields]
    if not all(name in model.fields for name in (*keys, *index.include)):
        return None
    summed = [name for name in index.include if model.fields[name].kind in ("integer", "number")]
    grouped = ", ".join(_columns(model, keys, dialect))
    sums = "".join(f", SUM({column}) AS {column}" for column in _columns(model, summed, dialect))
    rollup, source = table(f"{model.table}_rollup", dialect), table(model.table, dialect)
    select = f"SELECT {grouped}, COUNT(*) AS row_count{sums}\nFROM {source} GROUP BY {grouped};\n"
    name = _name(model.name, "rollup")
    code = (
        f"-- Once, in place of the covering index:\nCREATE TABLE {rollup} AS\n{select}"
        f"CREATE UNIQUE INDEX {name} ON {rollup} ({grouped});\n\n"
        f"-- At the end of the job, in one transaction:\nDELETE FROM {rollup};\n"
        f"INSERT INTO {rollup}\n{select}"
    )
    return Fix("shown", "Have the job write a rollup", code=code)
