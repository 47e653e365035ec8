"""PGL304: a counter that rises but does not follow its rows."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.counters.recounts import shown
from pagelint.judge.counters.inference import counters
from pagelint.judge.counters.transitions import gaps
from pagelint.judge.evidence import Evidence
from pagelint.rules.rule import Rule


def check(evidence: Evidence) -> Iterator[Finding]:
    # Of a count and a sum that share their code, the finding names the count.
    for counter in sorted(counters(evidence), key=lambda one: not one.counts_rows):
        found = gaps(evidence, counter)
        if not found:
            continue
        rises = counter.kept_on("insert")
        rise = min(rises, key=lambda one: (one.hook is None, not one.is_bump, one.site))
        parent, child = (evidence.schema[key].name for key in (counter.model, counter.child))
        happenings = {"delete": "it is deleted", "move": f"it moves to another `{parent}`"}
        missed = [happenings.get(gap.transition, f"its `{gap.field}` changes") for gap in found]
        yield evidence.finding(
            RULE.code,
            None,
            rise.site,
            f"`{counter.name}` follows each new `{child}`, but not when {' or '.join(missed)}, "
            "so it drifts",
            f"Adjust or recount `{counter.field}` then too, or reconcile it on a schedule",
            [
                (counter.site, "the counter"),
                *((gap.site, f"here {text}") for gap, text in zip(found, missed, strict=True)),
            ],
            shown(evidence, rise.site, counter),
        )


RULE = Rule(
    code="PGL304",
    name="counter-missed-transition",
    summary="A counter rises with new rows but misses their deletion, move or change.",
    why="""\
The insert is the easy part. A counted row is also deleted, by admin pages and cascades too, or it
is marked as deleted, given to another parent, or changed so that it no longer counts. A counter
that misses one of these drifts for good.""",
    silent="""\
- Tallies of events, such as views, which are not meant to fall.
- Counters that a job or a command recounts.
- Moves and changes that the project is not seen to make.
- Counters kept by plain code beside each insert, if the project is not seen to delete the rows.""",
    fix="""\
Shown: the recount to run at that point.""",
    bad="""\
from django.db import models
from django.db.models import F
from django.db.models.signals import post_save
from django.dispatch import receiver


class Topic(models.Model):
    post_count = models.IntegerField(default=0)


class Post(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE, related_name="posts")


@receiver(post_save, sender=Post)
def post_added(instance, created, **kwargs):
    if created:
        Topic.objects.filter(pk=instance.topic_id).update(post_count=F("post_count") + 1)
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
