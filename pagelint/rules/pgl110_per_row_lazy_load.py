"""PGL110: a relation loaded lazily for each row."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pagelint.findings import Finding
from pagelint.fixes.counts.dialect import case_for
from pagelint.flow.events.reads import LazyLoad, Read
from pagelint.flow.values.query import ROW
from pagelint.judge import per_row
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.per_row import is_lazy_load
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def lazy_loads_per_row(
    evidence: Evidence,
) -> dict[Span, list[Occurrence[LazyLoad] | Occurrence[Read]]]:
    """Each relation once in a loop: after its first use it is on the row."""
    found: list[Occurrence[Any]] = [
        seen
        for seen in evidence.in_context(Read)
        if is_lazy_load(seen.action)
        and per_row.runs_per_row(evidence, seen, seen.action.query)
        and seen.action.query.flags & ROW
    ]
    first: dict[tuple[object, ...], Occurrence[LazyLoad]] = {}
    for seen in evidence.in_context(LazyLoad):
        load, loop = seen.action, seen.event.loop
        if loop is None or load.loaded or not load.row_flags & ROW:
            continue
        if load.maybe_loaded and (
            load.guessed or per_row.may_be_loaded(evidence, seen, load, load.row_flags)
        ):
            continue
        if per_row.repeats(evidence, seen):
            first.setdefault((seen.root, loop.site, load.model, load.relation), seen)
    return dict(per_row.by_loop_site([*first.values(), *found]))


def lazy_relation(seen: Occurrence[LazyLoad] | Occurrence[Read]) -> tuple[str, str]:
    """The model and the relation that a lazy load is of."""
    action = seen.action
    if isinstance(action, LazyLoad):
        return action.model, action.relation
    parent = action.query.parent
    return (parent.model, parent.relation) if parent else (action.query.model, "")


def check(evidence: Evidence) -> Iterator[Finding]:
    for site, group in lazy_loads_per_row(evidence).items():
        seen = group[0]
        model, relation = lazy_relation(seen)
        name = ".".join(filter(None, (evidence.schema[model].name, relation)))
        dialect, case = case_for(evidence, site, group)
        advice = dialect.per_row_lazy_load(case, model, relation)
        yield evidence.finding(
            RULE.code,
            seen,
            site,
            f"`{name}` is loaded by a query of its own for {per_row.each_row(evidence, seen)}, "
            "so the number of queries grows with the list",
            advice.help,
            per_row.related_places(seen, "query"),
            advice.fix,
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
models. It is only shown if that query is out of sight, leaves columns out or is streamed, or if
the code writes the related rows.""",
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
