"""PGL110: a relation loaded lazily for each row."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint import per_row
from pagelint.findings import Finding
from pagelint.rules import counts
from pagelint.rules.rule import Rule

if TYPE_CHECKING:
    from pagelint.evidence import Evidence


def check(evidence: Evidence) -> Iterator[Finding]:
    from pagelint.fixes.counting import case_for

    for site, group in counts.lazy_loads_per_row(evidence).items():
        seen = group[0]
        model, relation = counts.lazy_relation(seen)
        name = ".".join(filter(None, (evidence.schema[model].name, relation)))
        spelling, case = case_for(evidence, site, group)
        advice = spelling.per_row_lazy_load(case, model, relation)
        yield evidence.finding(
            RULE.code,
            seen,
            site,
            f"`{name}` is loaded by a query of its own for {per_row.each_row(evidence, seen)}, "
            "so the number of queries grows with the list",
            advice.help,
            per_row.story(seen, "query"),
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
    opt_in=True,
    every_query=True,
    check=check,
)
