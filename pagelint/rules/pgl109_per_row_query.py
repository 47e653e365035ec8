"""PGL109: any other read for each row."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding, Grade
from pagelint.fixes.counts import advice
from pagelint.flow.events.reads import Count, Read
from pagelint.judge import per_row
from pagelint.judge.blame import Verdict
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.rules.rule import Rule


def check(evidence: Evidence) -> Iterator[Finding]:
    counted = {
        seen.event.loop_site
        for seen in evidence.in_context(Count)
        if isinstance(per_row.of_query(evidence, seen), Grade)
    }

    def judge(seen: Occurrence[Read]) -> Verdict:
        if per_row.is_lazy_load(seen.action):
            return None
        if seen.event.loop_site in counted and seen.event.in_loop > 1:
            return "PGL101 reports the same call"
        return per_row.of_query(evidence, seen)

    for cause in per_row.placed(evidence, RULE.code, evidence.in_context(Read), judge):
        seen, number = cause.worst, len(per_row.query_sites(cause))
        rows = evidence.rows_of(seen.action.query.model)
        sent = f"One query for {rows} is" if number == 1 else f"{number} queries are"
        yield cause.finding(
            f"{sent} sent for {per_row.each_row(evidence, seen)}, "
            "so the number of queries grows with the list",
            "Fetch it for all rows at once",
            per_row.related_places(cause, "query"),
            advice(cause, lambda dialect, case: dialect.per_row_query(case)),
            cost=f"{number} {'query' if number == 1 else 'queries'} for each row",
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
Shown: one query for all the rows before the loop, where the read stands in the loop itself, one key
ties it to the row, and the loop doesn't write those rows.""",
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
