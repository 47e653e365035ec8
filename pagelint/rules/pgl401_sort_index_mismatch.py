"""PGL401: pages in an order that no index holds."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.pages.indexes import index_for
from pagelint.judge.evidence import Evidence
from pagelint.judge.indexes.declared import indexes_of, keys_of, render
from pagelint.judge.indexes.sorts import sorts
from pagelint.rules.rule import Rule


def check(evidence: Evidence) -> Iterator[Finding]:
    for sort in evidence.derived(sorts):
        model, first = sort.model, sort.keys[0].column
        if not sort.paged or not sort.is_costly(evidence):
            continue
        indexes = indexes_of(evidence, model)
        if any(first in index.include for index in indexes):
            continue  # PGL402 has the more telling story
        near = [index for index in indexes if first in keys_of(index)]
        yield evidence.finding(
            RULE.code,
            sort.seen,
            sort.site,
            f"No index holds {evidence.rows_of(model.key)} in the order {sort.render}, "
            "so each page sorts every matching row",
            f"Add an index on {sort.columns} to `{model.name}`",
            [
                (sort.seen.event.site, "the page is taken here"),
                *((index.site, f"{render(index)} does not serve this order") for index in near),
            ],
            index_for(evidence, model, sort.equal, sort.keys),
        )


RULE = Rule(
    code="PGL401",
    name="sort-index-mismatch",
    summary="No declared index serves a paged order.",
    why="""\
A page costs O(page) only if an index holds the rows in its order. Without one, the database reads
and sorts every matching row, for the first page too, and a seek saves nothing.

An index serves the order if its keys, after those that the query fixes with `=`, begin with the
first sort key. `DESC NULLS LAST` needs an index that says so. After a boolean, the next key and
its direction must match as well. Indexes are read from models, from Django's and Alembic's
migrations and from `CREATE INDEX` statements. The rule is opt-in because it can't see those made
by hand, nor how few rows a filter leaves.""",
    silent="""\
- Mixed directions or an unindexed tie-breaker after a served key: PostgreSQL 13 and later sorts
  only the ties.
- Bounded and likely small sets.
- Orders by an expression or by another table's column, and grouped or `DISTINCT` queries.
- Models with a base class out of sight, which may declare indexes.""",
    fix="Shown: the index, in your ORM.",
    bad="""\
from django.db import models


class Order(models.Model):
    placed = models.DateTimeField()


def page(start):
    return list(Order.objects.order_by("-placed", "-id")[start : start + 20])
""",
    good="""\
from django.db import models


class Order(models.Model):
    placed = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["placed", "id"], name="order_placed_id_idx")]


def page(start):
    return list(Order.objects.order_by("-placed", "-id")[start : start + 20])
""",
    check=check,
)
