"""PGL404: a covering index whose table is rewritten whole."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding, Grade
from pagelint.fixes.pages.indexes import rollup_for
from pagelint.flow.events.writes import Write
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.indexes.declared import render
from pagelint.rules.rule import Rule


def _rewrites_all(seen: Occurrence[Write]) -> bool:
    write, loop = seen.action, seen.event.loop
    if write.guessed or seen.root.handler or "migration" in seen.root.roles:
        return False
    if write.op == "delete":  # emptied, and filled anew
        actions = (event.action for event in seen.trace.events)
        refilled = any(
            isinstance(a, Write) and a.model == write.model and a.op != "delete" for a in actions
        )
        return write.bulk and not write.filters and refilled
    if write.bulk:
        return write.op == "update" and not write.filters and "bulk" not in write.api
    rows = loop.query if loop else None
    if rows is None or rows.model != write.model or write.op == "insert" or seen.event.tests:
        return False
    return not (rows.filters or rows.optional or rows.sliced or rows.opaque or rows.parent)


def check(evidence: Evidence) -> Iterator[Finding]:
    jobs: dict[str, list[Occurrence[Write]]] = {}
    for seen in evidence.in_context(Write):
        if any(index.include for index in evidence.schema[seen.action.model].indexes):
            if _rewrites_all(seen):
                jobs.setdefault(seen.action.model, []).append(seen)
            else:
                evidence.silent(RULE.code, seen, "it is no job that rewrites every row")
    for key, group in jobs.items():
        model = evidence.schema[key]
        measured = evidence.knowledge.sizes.of_model(evidence.schema, key)
        is_small = measured is not None and measured.rows < evidence.knowledge.large
        if is_small or evidence.is_bounded(key):
            evidence.silent(RULE.code, group[0], "the table is bounded or measured small")
            continue
        grade = Grade("warning", "a table that is given a covering index is expected to be large")
        for index in (index for index in model.indexes if index.include):
            yield evidence.finding(
                RULE.code,
                group[0],
                index.site or group[0].event.site,
                f"A job rewrites all {evidence.rows_of(key)}, so until the next VACUUM the "
                f"covering index on {render(index)} has to visit the table for every row",
                f"Have the job store the aggregates that are read from `{model.name}` in a rollup "
                "table, or run VACUUM at its end",
                [(seen.event.site, "every row is rewritten here") for seen in group],
                partial(rollup_for, evidence, model, index),
                routes=[evidence.route(seen, grade) for seen in group],
                tables=[key],
                cost="a visit to the table for each indexed row",
            )


RULE = Rule(
    code="PGL404",
    name="covering-index-on-rewritten-table",
    summary="A covering index is on a table that a job rewrites whole.",
    why="""\
PostgreSQL can answer from a covering index alone only for pages that VACUUM has marked as visible
to all. Rewriting every row clears every mark. Until the next VACUUM the index saves nothing, and
the job has paid to maintain it. The job knows the aggregates already: it can store them.""",
    silent="""\
- Updates and deletions with a filter, or under a test inside the loop.
- Migrations, which run once, and request handlers.""",
    fix="Shown: the SQL for a rollup over the index's keys.",
    bad="""\
from django.db import models


class Score(models.Model):
    league = models.IntegerField()
    points = models.IntegerField()

    class Meta:
        indexes = [models.Index(fields=["league"], include=["points"], name="score_league")]


def decay():
    Score.objects.update(points=models.F("points") / 2)
""",
    good="""\
from django.db import models


class Score(models.Model):
    league = models.IntegerField()
    points = models.IntegerField()

    class Meta:
        indexes = [models.Index(fields=["league"], include=["points"], name="score_league")]


def decay(league):
    Score.objects.filter(league=league).update(points=models.F("points") / 2)
""",
    check=check,
)
