"""PGL308: a bump for rows that were not inserted."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint.findings import Finding
from pagelint.rules.rule import Rule

if TYPE_CHECKING:
    from pagelint.evidence import Evidence


def check(evidence: Evidence) -> Iterator[Finding]:
    from pagelint.counters.inference import counters
    from pagelint.counters.saves import on_every_save, overcounts
    from pagelint.fixes.recounts import shown
    from pagelint.fixes.upkeep import only_new

    for counter in counters(evidence):
        child = evidence.schema[counter.child].name
        for upkeep in on_every_save(evidence, counter):
            yield evidence.finding(
                RULE.code,
                None,
                upkeep.site,
                f"`{counter.name}` rises on every save of a `{child}`, so edits count it again",
                f"Raise `{counter.field}` only when the `{child}` is new",
                [(counter.site, "the counter")],
                only_new(evidence, counter, upkeep),
            )
        for seen, write, api in overcounts(evidence, counter):
            yield evidence.finding(
                RULE.code,
                None,
                seen.event.site,
                f"`{counter.name}` changes for every row given to `{api}`, which may skip some, "
                "so it drifts",
                f"Recount `{counter.field}`, or change it by the number of rows really written",
                [(write, "rows may be skipped here"), (counter.site, "the counter")],
                shown(evidence, seen.event.site, counter),
            )


RULE = Rule(
    code="PGL308",
    name="unguarded-counter-bump",
    summary="A counter is raised on every save, or for rows that a write may have skipped.",
    why="""\
A save hook runs for edits as well as for inserts, so a bump there must ask whether the row is new.
And `ignore_conflicts`, `ON CONFLICT`, `get_or_create` and a many-to-many `add` or `remove` pass
over some of the rows they are given, so the length of that list is not what the table gained.""",
    silent="""\
- Bumps behind any test that could tell a new row from a stored one.
- Hooks that also lower the counter on a save, and tallies such as a revision number.
- Lists from which the code has taken the stored rows first.""",
    fix="""\
Shown: the test for a new row, or the recount.""",
    bad="""\
from django.db import models
from django.db.models import F
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver


class Topic(models.Model):
    post_count = models.IntegerField(default=0)


class Post(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE, related_name="posts")


@receiver(post_save, sender=Post)
def post_added(instance, **kwargs):
    Topic.objects.filter(pk=instance.topic_id).update(post_count=F("post_count") + 1)


@receiver(post_delete, sender=Post)
def post_removed(instance, **kwargs):
    Topic.objects.filter(pk=instance.topic_id).update(post_count=F("post_count") - 1)
""",
    good="""\
from django.db import models
from django.db.models import F
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver


class Topic(models.Model):
    post_count = models.IntegerField(default=0)


class Post(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE, related_name="posts")


@receiver(post_save, sender=Post)
def post_added(instance, created, **kwargs):
    if created:
        Topic.objects.filter(pk=instance.topic_id).update(post_count=F("post_count") + 1)


@receiver(post_delete, sender=Post)
def post_removed(instance, **kwargs):
    Topic.objects.filter(pk=instance.topic_id).update(post_count=F("post_count") - 1)
""",
    check=check,
)
