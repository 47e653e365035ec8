"""PGL402: an INCLUDE column taken for a key."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from pagelint.findings import Finding, Grade
from pagelint.fixes.pages.indexes import index_for
from pagelint.flow.database.searches import Search
from pagelint.flow.events.pages import Page
from pagelint.flow.events.reads import Count
from pagelint.flow.values.query import Order, Query
from pagelint.judge.blame import Verdict, causes
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.indexes.declared import (
    equal_columns,
    finds_rows,
    gives_order,
    indexes_of,
    leaves,
    render,
    sort_keys,
)
from pagelint.judge.paging.growth import size
from pagelint.project.schema import Model, TableIndex
from pagelint.rules.rule import Rule
from pagelint.source.places import Span

_SEARCHABLE = ("=", "<", "<=", ">", ">=", "in")


@dataclass
class Reliance:
    column: str
    index: TableIndex
    site: Span
    # The keys of the index that would serve: those with one value, then the others.
    equal: list[str]
    keys: list[Order]
    sorts: bool = False


def reliance(evidence: Evidence, seen: Occurrence[Any]) -> Reliance | None:
    query: Query = seen.action.query
    model = evidence.schema[query.model]
    covering = {name: index for index in model.indexes for name in index.include}
    if not covering or query.opaque or query.guessed or query.loaded or query.combined:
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


def check(evidence: Evidence) -> Iterator[Finding]:
    if not any(i.include for model in evidence.schema.models.values() for i in model.indexes):
        return
    runs: list[Occurrence[Any]] = [*evidence.in_context(Search), *evidence.in_context(Count)]
    runs += [seen for seen in evidence.in_context(Page) if seen.action.pager]
    relying = {seen: found for seen in runs if (found := reliance(evidence, seen))}

    def judge(seen: Occurrence[Any]) -> Verdict:
        query = seen.action.query
        if "migration" in seen.root.roles:
            return "a migration runs once"
        # A search reads the whole table, however few rows it finds.
        read = query if relying[seen].sorts else query.but(filters=(), optional=(), parent=None)
        found = size(evidence, read)
        if isinstance(found.verdict, str) or found.measured:
            return found.verdict
        return Grade("warning", "a table that is given a covering index is expected to be large")

    for cause in causes(evidence, RULE.code, relying, judge, lambda seen: relying[seen].site):
        seen, found = cause.worst, relying[cause.worst]
        model = evidence.schema[seen.action.query.model]
        column, index = f"`{model.name}.{found.column}`", render(found.index)
        harm = "every matching row is read and sorted" if found.sorts else "it scans every row"
        keys = [*found.equal, *(key.column for key in found.keys)]
        kept = [n for n in found.index.include if n not in keys and n in model.fields]
        yield cause.finding(
            f"The {'sort' if found.sorts else 'search'} relies on {column}, which the index on "
            f"{index} only INCLUDEs, so {harm}",
            f"Make {column} a key: index `({', '.join(keys)})`",
            [(found.index.site, "the covering index"), (seen.event.site, "the query runs here")],
            partial(
                index_for, evidence, model, found.equal, found.keys, kept if found.sorts else ()
            ),
            cost=f"a {'sort' if found.sorts else 'scan'} of {evidence.rows_of(model.key)}",
        )


RULE = Rule(
    code="PGL402",
    name="filter-on-include-column",
    summary="A search or sort relies on a column that an index only INCLUDEs.",
    why="""\
An INCLUDE column is cargo: it is stored in the index's leaves, in no order. It saves a visit to
the table for rows that the keys have found, but it can neither find rows nor sort them. A filter
on it alone scans everything, and a sort on it reads all matching rows before it returns one.""",
    silent="""\
- A filter on the INCLUDE column beside one on a key: that is what the index is for.
- Queries that another index serves, and filters on a boolean, which no index would help.
- Queries with filters out of sight, and tables that are `bounded` or measured small.""",
    fix="Shown: the index with that column as a key.",
    bad="""\
from django.db import models


class Order(models.Model):
    placed = models.DateTimeField()
    reference = models.CharField(max_length=20)

    class Meta:
        indexes = [models.Index(fields=["placed"], include=["reference"], name="order_placed")]


def find(reference):
    return Order.objects.filter(reference=reference).first()
""",
    good="""\
from django.db import models


class Order(models.Model):
    placed = models.DateTimeField()
    reference = models.CharField(max_length=20, db_index=True)

    class Meta:
        indexes = [models.Index(fields=["placed"], include=["reference"], name="order_placed")]


def find(reference):
    return Order.objects.filter(reference=reference).first()
""",
    check=check,
)
