"""Finds the queries that take an INCLUDE column for a key."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pagelint.flow.query import Order, Query
from pagelint.flow.reads import Count
from pagelint.flow.searches import Search
from pagelint.indexes.declared import indexes_of
from pagelint.indexes.serving import equal_columns, finds_rows, gives_order, leaves, sort_keys
from pagelint.project.schema import Model, TableIndex
from pagelint.project.symbols import Site

if TYPE_CHECKING:
    from pagelint.evidence import Evidence, Seen

_SEARCHABLE = ("=", "<", "<=", ">", ">=", "in")


@dataclass
class Reliance:
    column: str
    index: TableIndex
    site: Site
    # The keys of the index that would serve: those with one value, then the others.
    equal: list[str]
    keys: list[Order]
    sorts: bool = False


def reliance(evidence: Evidence, seen: Seen[Any]) -> Reliance | None:
    query: Query = seen.action.query
    model = evidence.schema[query.model]
    covering = {name: index for index in model.indexes for name in index.include}
    if not covering or query.opaque or query.guessed or query.loaded or query.combined:
        return None
    if evidence.is_bounded(model.key) or "migration" in seen.root.roles:
        return None
    indexes = indexes_of(evidence, model)
    how = seen.action.how if isinstance(seen.action, Search) else "count"
    ordered = not isinstance(seen.action, Count) and how not in ("exists", "aggregate", "get")
    keys = sort_keys(model, query, query.order or ()) if ordered else None
    limited = query.limit is not None or how == "first"
    served = keys is not None and any(gives_order(model, query, i, keys) for i in indexes)
    holder = covering.get(keys[0].column) if keys and not served else None
    if keys and holder and (limited or finds_rows(query, holder)):
        equal, site = equal_columns(model, query.filters), query.order_site or query.site
        return Reliance(keys[0].column, holder, site, equal, keys, sorts=True)
    if (served and limited) or any(finds_rows(query, index) for index in indexes):
        return None
    return _search(model, query, covering)


def _search(model: Model, query: Query, covering: dict[str, TableIndex]) -> Reliance | None:
    # A join, or a filter that can't be read, may be what finds the rows.
    if query.parent or any(c.column not in model.fields for c in leaves(query.filters)):
        return None
    for condition in (*query.filters, *query.optional):
        column, operand = condition.column, condition.operand
        if (
            column not in covering
            or condition.op not in _SEARCHABLE
            or (operand and operand.column)
        ):
            continue
        if column in model.fields and model.fields[column].kind != "boolean":
            site = condition.site or query.site
            return Reliance(column, covering[column], site, [], [Order(column)])
    return None
