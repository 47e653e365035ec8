"""The code shown for an index, and for the rollup that may take its place."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from itertools import takewhile
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes import gate
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import require
from pagelint.fixes.pages.plan import Plan
from pagelint.fixes.pages.snippet import Snippet, show
from pagelint.fixes.sql_text import identifier, table
from pagelint.flow.values.query import Order
from pagelint.judge.indexes import declared
from pagelint.project.schema import Model, TableIndex
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import nodes, variables
from pagelint.syntax.nodes import NodeRef

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

# Django allows an index no longer name.
_LONGEST_NAME = 30


def _name(model: Model, words: Sequence[str], *details: object) -> str:
    """Readable, and with a hash that keeps it apart from any other index's in the database."""
    name = re.sub(r"[^a-z0-9]+", "_", "_".join((model.name, *words)).lower()).lstrip("_0123456789")
    digest = sha256(repr((model.table, words, details)).encode()).hexdigest()[:4]
    return f"{name[: _LONGEST_NAME - 9].rstrip('_') or 'table'}_{digest}_idx"


def index_for(
    evidence: Evidence,
    model: Model,
    equal: Sequence[str],
    order: Sequence[Order],
    include: Sequence[str] = (),
) -> Fix | None:
    """The index for rows that have given values in `equal` and are wanted in that order."""
    schema, dialect = evidence.schema, evidence.knowledge.dialect
    if model.abstract or not order or order[0].column not in model.fields:
        return None
    owner = declared.owner_of(schema, model, order[0].column)

    def is_local(name: str) -> bool:
        return name in owner.fields and declared.owner_of(schema, model, name).table == owner.table

    order = list(takewhile(lambda key: is_local(key.column), order))
    # An index is read backwards as well as forwards.
    if all(key.descending and not key.nulls for key in order):
        order = [replace(key, descending=False) for key in order]
    columns = [key.column for key in order]
    keys = [*(Order(name) for name in equal if is_local(name) and name not in columns), *order]
    include = list(filter(is_local, include))
    types = [owner.fields[key.column].type_name for key in keys]
    if any("json" in name or (dialect == "mysql" and "text" in name) for name in types):
        return None
    shape = [(key.descending, key.nulls) for key in keys]
    name = _name(owner, [key.column for key in keys], shape, include)
    code = dialect_of(owner.orm).pages.declare_index(owner, name, keys, include)
    return gate.statement("Add the index", code or _create(owner, name, keys, include, dialect))


def for_seek(evidence: Evidence, plan: Plan) -> list[str]:
    """A note with the index that a seek needs, if the model lacks it."""
    model, query = plan.model, plan.query
    keys = declared.sort_keys(model, query.but(distinct=""), plan.order)
    known = declared.indexes_of(evidence, model)
    if not declared.shows_its_filters(model, query):
        return []
    if not keys or any(declared.gives_order(model, query, index, keys) for index in known):
        return []
    fix = index_for(evidence, model, declared.leading_columns(model, query), keys)
    lines = [line.removeprefix("# ") for line in fix.code.split("\n") if line] if fix else []
    return ["\n  ".join(["the seek needs this index.", *lines])] if lines else []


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


def without_key(evidence: Evidence, model: Model, index: TableIndex, field: str) -> Fix | None:
    """The index without one key, or the column's declaration without its index."""

    def build(snippet: Snippet) -> None:
        ref = nodes.around(evidence.index, index.site)
        require(
            not snippet.evidence.schema.subclasses(model.key) and "migrations/" not in ref.site.path
        )
        parts = list(variables.below(ref))
        if index.site == model.fields[field].site:
            options = [p for p in parts if isinstance(p.node, facts.Keyword)]
            parts = [p for p in options if getattr(p.node, "name", "") in ("index", "db_index")]
        elif len(index.fields) > 1:
            named = (getattr(p.node, "value", None) for p in parts)
            names = (field, f"-{field}", model.fields[field].column)
            parts = [p for p, value in zip(parts, named, strict=True) if value in names]
        else:
            parts = [ref]
        require(len(parts) == 1)
        _remove_item(snippet, parts[0])

    return show(evidence, "Take the counter out of the index", build)


def _remove_item(snippet: Snippet, item: NodeRef) -> None:
    """Take an argument or a list's item out, with its comma."""
    if item.block is not None:
        return snippet.remove(item.site)
    source, start, end = item.source, item.node.start, item.node.end
    if after := re.match(r"\s*,\s*", source[end : end + 200]):
        # A tuple of one item needs its comma, and the other items may be tuples' too.
        require(getattr(item.parent and item.parent.node, "kind", "") != "tuple")
        end += after.end()
    elif source[:start].rstrip().endswith(","):
        start = len(source[:start].rstrip()) - (
            getattr(item.parent and item.parent.node, "kind", "") != "tuple"
        )
    snippet.edit(Span(item.site.path, start, end), "")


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
    name = _name(model, ["rollup"])
    code = (
        f"-- Once, in place of the covering index:\nCREATE TABLE {rollup} AS\n{select}"
        f"CREATE UNIQUE INDEX {name} ON {rollup} ({grouped});\n\n"
        f"-- At the end of the job, in one transaction:\nDELETE FROM {rollup};\n"
        f"INSERT INTO {rollup}\n{select}"
    )
    return gate.statement("Have the job write a rollup", code)
