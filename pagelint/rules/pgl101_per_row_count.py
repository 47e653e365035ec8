"""PGL101: one COUNT for each row."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint.findings import Finding
from pagelint.flow.reads import Count
from pagelint.rules import per_row
from pagelint.rules.rule import Rule

if TYPE_CHECKING:
    from pagelint.rules.evidence import Evidence


def check(evidence: Evidence) -> Iterator[Finding]:
    counts = evidence.in_context(Count)
    wrong = [seen for seen in counts if per_row.runs_per_row(evidence, seen, seen.action.query)]
    for site, group in per_row.by_loop_site(wrong).items():
        seen = group[0]
        counted = evidence.rows_of(seen.action.query.model)
        yield evidence.finding(
            RULE.code,
            seen,
            site,
            f"One COUNT of {counted} is sent for {per_row.each_row(evidence, seen)}, "
            "so the number of queries grows with the list",
            f"Select the number with the rows, as a correlated subquery, and read that in place "
            f"of {evidence.quote(site)}; if reads far outnumber writes, keep a counter cache",
            per_row.story(seen, "COUNT"),
        )


RULE = Rule(
    code="PGL101",
    name="per-row-count",
    summary="One COUNT query is sent for each row of a list.",
    why="""\
A page of 50 rows then costs 51 queries, and an export of the table costs one for every row in it.
The count is found in loops, comprehensions, `map` and sort keys, and where there is no visible
loop: serializers, admin and table columns, GraphQL resolvers, response models, templates, and
hooks that a base class calls for each item.
It may be several properties and helpers away.""",
    silent="""\
- A relation that the rows' query prefetches, where the ORM then counts in memory.
- `list.count` and `str.count`, and any receiver that is not known to be a query.
- Loops over constants, model classes, chunks of ids or a `bounded` model.
- A count in the loop's iterable, in a subquery, or just before the loop is left.""",
    fix="",
    bad="""\
from django.db import models


class Forum(models.Model):
    name = models.CharField(max_length=80)


class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")


def overview():
    return [(forum.name, forum.topics.count()) for forum in Forum.objects.all()]
""",
    good="""\
from django.db import models
from django.db.models.functions import Coalesce


class Forum(models.Model):
    name = models.CharField(max_length=80)


class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")


def overview():
    topics = Topic.objects.filter(forum=models.OuterRef("pk")).order_by().values("forum")
    total = models.Subquery(topics.annotate(n=models.Count("*")).values("n"))
    forums = Forum.objects.annotate(topic_count=Coalesce(total, 0))
    return [(forum.name, forum.topic_count) for forum in forums]
""",
    check=check,
)
