"""PGL305: a COUNT of just what a counter stores."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.counters.bumps import stored_read
from pagelint.flow.events.reads import Count
from pagelint.judge.blame import blame
from pagelint.judge.counters.inference import counters
from pagelint.judge.counters.live import counter_for
from pagelint.judge.evidence import Evidence
from pagelint.rules.rule import Rule


def check(evidence: Evidence) -> Iterator[Finding]:
    if not any(counter.certain for counter in counters(evidence)):
        return
    counts = [s for s in evidence.in_context(Count) if not s.action.mixed]
    counts = [s for s in counts if not s.action.query.loaded]
    stored = {seen: counter_for(evidence, seen, seen.action.query) for seen in counts}
    # A helper that also serves the recount has to go on counting.
    needed = {seen.event.site for seen in counts if stored[seen] is None}
    for site, group in blame(counts, lambda seen: stored[seen] is not None).items():
        seen, counter = group[0], stored[group[0]]
        if counter is None or site in needed:
            continue
        yield evidence.finding(
            RULE.code,
            seen,
            site,
            f"{evidence.quote(site)} counts {evidence.rows_of(counter.child)} in the database, "
            f"though `{counter.name}` stores that number",
            f"Read `{counter.field}` instead",
            [(seen.event.site, "the COUNT runs here"), (counter.site, "the counter")],
            stored_read(evidence, site, seen, counter),
        )


RULE = Rule(
    code="PGL305",
    name="live-count-despite-counter",
    summary="A live COUNT of exactly what a counter stores.",
    why="""\
The project pays for the counter on every write, and then pays for the COUNT as well. Pages that
show the one and the other also disagree as soon as the counter drifts.""",
    silent="""\
- The recount itself, and counts that are compared with the counter.
- Counts under another condition, and counters whose definition is not certain.
- Counters that miss deletions, and counts in code that writes the counted rows.
- Counts that prefetched rows serve.""",
    fix="""\
Unsafe where the parent's row is at hand: its counter is read instead. The two differ if the
counter has drifted, or if the row was loaded before a write. Otherwise the read is shown.""",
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
def post_added(instance, created, **kwargs):
    if created:
        Topic.objects.filter(pk=instance.topic_id).update(post_count=F("post_count") + 1)


@receiver(post_delete, sender=Post)
def post_removed(instance, **kwargs):
    Topic.objects.filter(pk=instance.topic_id).update(post_count=F("post_count") - 1)


def summary(pk):
    topic = Topic.objects.get(pk=pk)
    return {"posts": topic.posts.count()}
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


def summary(pk):
    topic = Topic.objects.get(pk=pk)
    return {"posts": topic.post_count}
""",
    check=check,
)
