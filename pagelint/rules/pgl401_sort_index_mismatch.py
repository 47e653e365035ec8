"""PGL401: pages in an order that no index holds."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding
from pagelint.fixes.pages.indexes import index_for
from pagelint.flow.events.pages import Page
from pagelint.judge.blame import Verdict, causes
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.indexes.declared import indexes_of, keys_of, owner_of, render
from pagelint.judge.indexes.sorts import sorts
from pagelint.judge.paging.growth import size
from pagelint.rules.rule import Rule


def check(evidence: Evidence) -> Iterator[Finding]:
    paged = {sort.seen: sort for sort in evidence.derived(sorts) if sort.paged}

    def judge(seen: Occurrence[Page]) -> Verdict:
        sort = paged[seen]
        if any(sort.keys[0].column in index.include for index in indexes_of(evidence, sort.model)):
            return "PGL402 covers a sort on a column that an index includes"
        return sort.verdict(evidence)

    for cause in causes(evidence, RULE.code, paged, judge, lambda seen: paged[seen].site):
        sort, measured = paged[cause.worst], size(evidence, cause.worst.action.query).measured
        model, rows = sort.model, evidence.rows_of(sort.model.key)
        near = [i for i in indexes_of(evidence, model) if sort.keys[0].column in keys_of(i)]
        owner = owner_of(evidence.schema, model, sort.keys[0].column)
        sorted_rows = f"{measured.about()} rows" if measured else "every matching row"
        yield cause.finding(
            f"No index holds {rows} in the order {sort.order}, so each page sorts {sorted_rows}",
            f"Add an index on {sort.columns} to `{owner.name}`",
            [
                (sort.seen.event.site, "the page is taken here"),
                *((index.site, f"{render(index)} does not serve this order") for index in near),
            ],
            partial(index_for, evidence, model, sort.equal, sort.keys) if sort.is_clear else None,
            cost=f"a sort of {rows} for each page",
            rows_examined=measured.rows if measured else 0,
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
by hand, nor how few rows a filter leaves. It joins a default run for sets that are
[measured large](../sizes.md).""",
    silent="""\
- Mixed directions or an unindexed tie-breaker after a served key: PostgreSQL 13 and later sorts
  only the ties.
- Sets that are bounded or measured small. Likely small ones are advice.
- Orders by an expression or by another table's column, and grouped or `DISTINCT` queries.
- Models with a base class out of sight, which may declare indexes.""",
    fix="Shown: the index, in your ORM, if the filters that it must begin with are in sight.",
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
