"""PGL402: an INCLUDE column taken for a key."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pagelint.findings import Finding
from pagelint.flow.paging import Page
from pagelint.flow.reads import Count
from pagelint.flow.searches import Search
from pagelint.rules.rule import Rule

if TYPE_CHECKING:
    from pagelint.evidence import Evidence, Seen


def check(evidence: Evidence) -> Iterator[Finding]:
    if not any(i.include for model in evidence.schema.models.values() for i in model.indexes):
        return
    from pagelint.fixes.indexes import index_for
    from pagelint.indexes.declared import spelled
    from pagelint.indexes.included import reliance

    runs: list[Seen[Any]] = [*evidence.in_context(Search), *evidence.in_context(Count)]
    runs += [seen for seen in evidence.in_context(Page) if seen.action.pager]
    for seen in runs:
        found = reliance(evidence, seen)
        if found is None:
            continue
        model = evidence.schema[seen.action.query.model]
        column, index = f"`{model.name}.{found.column}`", spelled(found.index)
        cost = "every matching row is read and sorted" if found.sorts else "it scans every row"
        keys = [*found.equal, *(key.column for key in found.keys)]
        kept = [n for n in found.index.include if n not in keys and n in model.fields]
        yield evidence.finding(
            RULE.code,
            seen,
            found.site,
            f"The {'sort' if found.sorts else 'search'} relies on {column}, which the index on "
            f"{index} only INCLUDEs, so {cost}",
            f"Make {column} a key: index `({', '.join(keys)})`",
            [(found.index.site, "the covering index"), (seen.event.site, "the query runs here")],
            index_for(evidence, model, found.equal, found.keys, kept if found.sorts else ()),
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
- Queries with filters out of sight, and models declared `bounded`.""",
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
