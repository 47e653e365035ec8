"""PGL110: a relation loaded lazily for each row."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pagelint.findings import Finding, Grade
from pagelint.fixes.counts import advice
from pagelint.flow.events.reads import LazyLoad, Read
from pagelint.flow.values.query import ROW
from pagelint.judge import counting, per_row
from pagelint.judge.blame import Cause, Verdict
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.rules.rule import Rule


def _of_load(evidence: Evidence, seen: Occurrence[LazyLoad]) -> Verdict:
    load, verdict = seen.action, per_row.of_loop(evidence, seen)
    if load.loaded:
        return "the relation is loaded with the rows"
    if not load.row_flags & ROW:
        return "the row is from outside the loop, and keeps what it has loaded"
    if load.maybe_loaded and load.guessed:
        return "neither the row's model nor its query is in sight"
    if isinstance(verdict, Grade):
        verdict = verdict.doubted(counting.GUESSED if load.guessed else None)
    return per_row.unless_loaded(evidence, seen, verdict, load) if load.maybe_loaded else verdict


def _relation(seen: Occurrence[Any]) -> tuple[str, str]:
    """The model and the relation that a lazy load is of."""
    action = seen.action
    if isinstance(action, LazyLoad):
        return action.model, action.relation
    parent = action.query.parent
    return (parent.model, parent.relation) if parent else (action.query.model, "")


def check(evidence: Evidence) -> Iterator[Finding]:
    verdicts: dict[Occurrence[Any], Verdict] = {}
    loaded = set()
    for load in evidence.in_context(LazyLoad):
        if load.event.loop is not None:
            key = load.root, load.event.loop.site, _relation(load)
            verdict = "an earlier use has loaded it" if key in loaded else _of_load(evidence, load)
            loaded |= {key} if isinstance(verdict, Grade) else set()
            verdicts[load] = verdict
    for read in evidence.in_context(Read):
        if per_row.is_lazy_load(read.action) and read.action.query.flags & ROW:
            verdicts[read] = per_row.of_query(evidence, read)
    for cause in per_row.placed(evidence, RULE.code, verdicts, verdicts.get):
        yield _finding(evidence, cause)


def _finding(evidence: Evidence, cause: Cause[Occurrence[Any]]) -> Finding:
    model, relation = _relation(cause.worst)
    name = ".".join(filter(None, (evidence.schema[model].name, relation)))
    return cause.finding(
        f"`{name}` is loaded by a query of its own for {per_row.each_row(evidence, cause.worst)}, "
        "so the number of queries grows with the list",
        f"Load `{relation}` with the rows",
        per_row.related_places(cause, "query"),
        advice(cause, lambda dialect, case: dialect.per_row_lazy_load(case, model, relation)),
        cost="1 query for each row",
    )


RULE = Rule(
    code="PGL110",
    name="per-row-lazy-load",
    summary="A relation is loaded lazily for each row of a list.",
    why="""\
The first use of a relation on a row sends a query, unless the row's own query loaded it.""",
    silent="""\
- Relations that are loaded eagerly, and the way back to the row that a list was reached from.
- A row from outside the loop, which keeps what it has loaded, and keys filtered to NULL.
- In SQLAlchemy, a related row that the query selects too, or that a filter on the key makes common.
- Plain columns, and foreign key columns such as `forum_id`.""",
    fix="""\
Unsafe: the eager load is added to the query that yields the rows, once its path is found in the
models. There is only the help if that query is out of sight, leaves columns out or is streamed, or
if the code writes the related rows.""",
    bad="""\
from django.db import models


class Forum(models.Model):
    name = models.CharField(max_length=80)


class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")


def forum_names():
    return [topic.forum.name for topic in Topic.objects.all()]
""",
    good="""\
from django.db import models


class Forum(models.Model):
    name = models.CharField(max_length=80)


class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")


def forum_names():
    return [topic.forum.name for topic in Topic.objects.select_related("forum")]
""",
    every_query=True,
    check=check,
)
