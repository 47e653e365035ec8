"""PGL403: a counter whose index and use do not match."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding, Grade
from pagelint.fixes.pages.indexes import index_for, without_key
from pagelint.judge.counters.inference import counters
from pagelint.judge.evidence import Evidence
from pagelint.judge.indexes.counters import use_of
from pagelint.rules.rule import Rule


def check(evidence: Evidence) -> Iterator[Finding]:
    for counter in counters(evidence):
        model = evidence.schema[counter.model]
        if counter.site is None or counter.field not in model.fields:
            continue
        use, rows = use_of(evidence, model, counter.field), evidence.rows_of(model.key)
        index = next((index for index in use.indexes if not index.unique), None)
        if use.unserved:
            sort = use.unserved[0]
            verdicts = ((one.seen, one.verdict(evidence)) for one in use.unserved)
            yield evidence.finding(
                RULE.code,
                None,
                counter.site,
                f"{rows} are ranked by `{counter.name}`, which no index serves, "
                "so all are sorted to show the first few",
                f"Add an index on {sort.columns}; each bump then has to update it",
                [(one.site, "sorted on here") for one in use.unserved],
                partial(index_for, evidence, sort.model, sort.equal, sort.keys)
                if sort.is_clear
                else None,
                routes=[evidence.route(s, g) for s, g in verdicts if isinstance(g, Grade)],
                tables=[model.key],
                cost=f"a sort of {rows}",
            )
        elif index is None or use.searched:
            indexed = "the counter's index is searched or sorted on"
            evidence.silent(RULE.code, counter.site, indexed if index else "no sort needs an index")
        else:
            yield evidence.finding(
                RULE.code,
                None,
                index.site or counter.site,
                f"`{counter.name}` is indexed but never searched or sorted on, so each bump "
                "updates the table's indexes for nothing",
                f"Take `{counter.field}` out of the index",
                [(seen.event.site, "the counter changes here") for seen in counter.changes[:1]],
                None if use.doubt else partial(without_key, evidence, model, index, counter.field),
                grade=Grade("warning", "no filter or order names it").doubted(use.doubt),
                tables=[model.key],
                cost="a write to every index for each bump",
            )


RULE = Rule(
    code="PGL403",
    name="counter-index",
    summary="A counter is sorted on but unindexed, or indexed and never searched.",
    why="""\
"Most commented" needs an index on the counter, or the database sorts the table for the top ten.
But that index has a price. PostgreSQL can update a row without touching any index only while no
indexed column changes, so with one on the counter every bump writes to all of them. Have the
index exactly when something searches or sorts by it.""",
    silent="""\
- Sorts of bounded sets, and sorts with no limit, which an index hardly helps.
- Indexed counters whose name stands in any filter or order. In a list of options, it is advice.
- Unique indexes.""",
    fix="Shown: the index, or the declaration without it.",
    bad="""\
from django.db import models


class Post(models.Model):
    views = models.IntegerField(default=0)


def viewed(pk):
    Post.objects.filter(pk=pk).update(views=models.F("views") + 1)


def popular():
    return list(Post.objects.order_by("-views")[:10])
""",
    good="""\
from django.db import models


class Post(models.Model):
    views = models.IntegerField(default=0, db_index=True)


def viewed(pk):
    Post.objects.filter(pk=pk).update(views=models.F("views") + 1)


def popular():
    return list(Post.objects.order_by("-views")[:10])
""",
    check=check,
)
