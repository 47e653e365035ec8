"""PGL306: a migration that adds a counter and leaves it at zero."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.counters.upkeep import backfill
from pagelint.judge.counters.backfills import backfills
from pagelint.judge.counters.inference import counters
from pagelint.judge.evidence import Evidence
from pagelint.rules.rule import Rule


def check(evidence: Evidence) -> Iterator[Finding]:
    for counter in counters(evidence):
        for found in backfills(evidence, counter):
            if found.state == "missing":
                yield evidence.finding(
                    RULE.code,
                    None,
                    found.site,
                    f"`{counter.name}` is added and nothing fills it, so it leaves out the "
                    f"{evidence.rows_of(found.child)} that are there already",
                    f"Recount `{counter.field}` for all {evidence.rows_of(counter.model)} in a "
                    "data migration after this one",
                    [(counter.site, "the counter")],
                    backfill(evidence, counter, found.site, found.child),
                )


RULE = Rule(
    code="PGL306",
    name="counter-without-backfill",
    summary="A migration adds a counter over existing rows, and nothing fills it.",
    why="""\
The new column is zero for every parent, however many children it has. Bumps then move it from the
wrong start, and the first deletion takes it below zero. This applies to Django's `AddField` and to
Alembic's `add_column`.""",
    silent="""\
- Counters that the same or a later migration fills, or that a job or a command recounts.
- Counters whose child table, parent table or foreign key arrives with them.
- Tallies of events, such as views, of which there is no record to count.""",
    fix="""\
Shown: the statement that fills the counter.""",
    bad="""\
from django.db import migrations, models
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


class Migration(migrations.Migration):
    operations = [
        migrations.AddField("topic", "post_count", models.IntegerField(default=0)),
    ]
""",
    good="""\
from django.db import migrations, models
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


FILL = (
    "UPDATE app_topic "
    "SET post_count = (SELECT COUNT(*) FROM app_post WHERE topic_id = app_topic.id)"
)


class Migration(migrations.Migration):
    operations = [
        migrations.AddField("topic", "post_count", models.IntegerField(default=0)),
        migrations.RunSQL(FILL),
    ]
""",
    check=check,
)
