"""PGL109: any other read for each row."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.counts.dialect import case_for
from pagelint.flow.events.reads import Count, Read
from pagelint.judge import per_row
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.per_row import is_lazy_load
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def other_reads_per_row(evidence: Evidence) -> dict[Span, list[Occurrence[Read]]]:
    counts = evidence.in_context(Count)
    counted = {
        s.event.loop_site for s in counts if per_row.runs_per_row(evidence, s, s.action.query)
    }
    return per_row.by_loop_site(
        seen
        for seen in evidence.in_context(Read)
        if not is_lazy_load(seen.action)
        and per_row.runs_per_row(evidence, seen, seen.action.query)
        and not (seen.event.loop_site in counted and seen.event.in_loop > 1)
    )


def check(evidence: Evidence) -> Iterator[Finding]:
    for site, group in other_reads_per_row(evidence).items():
        seen = group[0]
        dialect, case = case_for(evidence, site, group)
        advice = dialect.per_row_query(case)
        yield evidence.finding(
            RULE.code,
            seen,
            site,
            f"One query for {evidence.rows_of(seen.action.query.model)} is sent for "
            f"{per_row.each_row(evidence, seen)}, so the number of queries grows with the list",
            advice.help,
            per_row.related_places(seen, "query"),
            advice.fix,
        )


RULE = Rule(
    code="PGL109",
    name="per-row-query",
    summary="A query other than a count is sent for each row of a list.",
    why="""\
A test for existence, an aggregate, a `get` or a filtered list for each row makes the number of
queries grow with the list.""",
    silent="""\
- Writes, and loops over batches.
- A queryset from outside the loop, which keeps its rows.
- What PGL101 reports or exempts, and the plain use of a relation, which is PGL110.""",
    fix="""\
Shown: a subquery on the rows' own query, a filtered prefetch, or one query for all the rows.""",
    bad="""\
from django.db import models


class Forum(models.Model):
    name = models.CharField(max_length=80)


class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")


def used():
    return [forum for forum in Forum.objects.all() if forum.topics.exists()]
""",
    good="""\
from django.db import models


class Forum(models.Model):
    name = models.CharField(max_length=80)


class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")


def used():
    topics = Topic.objects.filter(forum=models.OuterRef("pk"))
    return list(Forum.objects.filter(models.Exists(topics)))
""",
    every_query=True,
    check=check,
)
