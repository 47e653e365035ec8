"""PGL301: a bulk write that goes around what keeps a counter."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.counters.recounts import after_write
from pagelint.judge.counters.bypasses import bypasses
from pagelint.judge.evidence import Evidence
from pagelint.rules.rule import Rule

_KEEPERS = {
    "override": "the model's own `{method}`",
    "signal": "the hook",
    "link": "the many-to-many signal",
    "statement": "the session's listener",
    "trigger": "the trigger",
    "inline": "the code",
}
_DOINGS = {"insert": "inserts", "delete": "deletes", "move": "moves", "condition": "changes"}
_RESULTS = {"insert": "too low", "delete": "too high"}


def check(evidence: Evidence) -> Iterator[Finding]:
    for site, found in bypasses(evidence).items():
        group = sorted(
            found, key=lambda one: (not one.counter.certain, not one.counter.counts_rows)
        )
        first = group[0]
        counter, write, skipped = first.counter, first.seen.action, first.skipped
        names = list(dict.fromkeys(f"`{one.counter.name}`" for one in group))
        keeper = _KEEPERS[skipped.kind].format(
            method="delete" if "delete" in skipped.on else "save"
        )
        doing = "cascades to" if first.cascades else _DOINGS[first.transition]
        result = _RESULTS.get(first.transition, "wrong") if counter.counts_rows else "wrong"
        own = min(counter.recounts, key=lambda seen: seen.event.depth, default=None)
        yield evidence.finding(
            RULE.code,
            first.seen,
            site,
            f"`{write.api}` {doing} {evidence.rows_of(counter.child)} without {keeper} that keeps "
            f"{names[0]}, which ends up {result}"
            + (f" (as may {', '.join(names[1:])})" if names[1:] else ""),
            f"Recount {names[0]} for the affected {evidence.rows_of(counter.model)} right after "
            "this, in the same transaction",
            [
                (first.seen.event.site, "the rows are written here"),
                (counter.site, "the counter"),
                (skipped.site, "it is kept here"),
                (own.event.site if own else None, "the project recounts it here"),
            ],
            after_write(evidence, site, group),
        )


RULE = Rule(
    code="PGL301",
    name="bulk-bypasses-counter",
    summary="A bulk or raw write skips what keeps a counter.",
    why="""\
A stored counter is right only while every write of the counted rows goes through the code that
keeps it. `bulk_create`, `update`, `Query.delete` and raw SQL run no override and, for the most
part, no signal or listener. Nothing fails: the number is wrong from then on. Which write fires
which hook differs by ORM; [counters](../counters.md) has the table.""",
    silent="""\
- Models whose rows no counter counts, and updates of columns that the counter ignores.
- Writes that do fire the hook, such as Django's `QuerySet.delete()` with a `post_delete` receiver.
- Counters that a database trigger keeps.
- Writes followed by a recount or an adjustment, also in a helper or a caller.
- Rows that are deleted along with the counter's own row, and migrations.""",
    fix="""\
Unsafe where the counter's definition is certain and the code names the parents: a statement that
recounts them is added after the write. Otherwise that statement is shown.""",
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


def import_posts(topic, number):
    Post.objects.bulk_create([Post(topic=topic) for _ in range(number)])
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


def import_posts(topic, number):
    Post.objects.bulk_create([Post(topic=topic) for _ in range(number)])
    Topic.objects.filter(pk=topic.pk).update(post_count=topic.posts.count())
""",
    check=check,
)
