"""PGL108: aggregates that multiply each other."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint.findings import Finding
from pagelint.rules import counts
from pagelint.rules.rule import Rule

if TYPE_CHECKING:
    from pagelint.evidence import Evidence


def check(evidence: Evidence) -> Iterator[Finding]:
    from pagelint.fixes.counting import case_for

    for seen, annotation, other in counts.multiplied(evidence):
        site = annotation.site if annotation in seen.action.added else None
        spelling, case = case_for(evidence, seen.event.site, [seen])
        advice = spelling.multiplied_count(case, annotation)
        yield evidence.finding(
            RULE.code,
            seen,
            site if site and seen.event.site.holds(site) else seen.event.site,
            f"{evidence.quote(annotation.site or seen.event.site)} is multiplied by the join to "
            f"`{other}`, so the figure is too high",
            advice.help,
            [(annotation.site, "the aggregate is added here")],
            advice.fix,
        )


RULE = Rule(
    code="PGL108",
    name="multiplied-count",
    summary="Aggregates over different to-many joins multiply each other.",
    why="""\
Two joins to many rows give every pairing of those rows. A forum with 100 topics and 5 members
then counts 500 of each, and the database builds all 500 rows to do so.""",
    silent="""\
- Counts with `distinct`, subqueries, minimums and maximums.
- Several aggregates over the same relation.""",
    fix="""\
Unsafe, as the figure changes to the right one. In Django the aggregate moves to a subquery of its
own, so the pairings are never built. Where that is not possible, and in SQLAlchemy, a count of
rows is made distinct. For other aggregates the subquery is shown.""",
    bad="""\
from django.db import models


class Forum(models.Model):
    name = models.CharField(max_length=80)


class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")


class Member(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="members")


def overview():
    return Forum.objects.annotate(
        topic_count=models.Count("topics"),
        member_count=models.Count("members"),
    )
""",
    good="""\
from django.db import models


class Forum(models.Model):
    name = models.CharField(max_length=80)


class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")


class Member(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="members")


def overview():
    return Forum.objects.annotate(
        topic_count=models.Count("topics", distinct=True),
        member_count=models.Count("members", distinct=True),
    )
""",
    check=check,
)
