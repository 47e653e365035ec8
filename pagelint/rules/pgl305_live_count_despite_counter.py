"""PGL305: a COUNT of just what a counter stores."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from pagelint.findings import Finding, Grade
from pagelint.fixes.counters import reading
from pagelint.flow.events.reads import Aggregate, Count
from pagelint.judge.blame import Cause, Verdict, causes
from pagelint.judge.counters import definitions
from pagelint.judge.counters.inference import counters, counters_of
from pagelint.judge.counters.live import counter_for
from pagelint.judge.counters.model import Counter
from pagelint.judge.evidence import Evidence, FixBuilder, Occurrence
from pagelint.project import hints
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def _grade(seen: Occurrence[Any], counter: Counter) -> Grade:
    reason = "the counter has the same condition, and follows inserts and deletions"
    doubt = definitions.doubt(counter, counter.definition) if counter.definition else ""
    return Grade("warning", reason).doubted(doubt).doubted(hints.script(seen.root.site.path))


def _finding(cause: Cause[Any], counter: Counter, fix: FixBuilder | None = None) -> Finding:
    return cause.finding(
        f"A needless COUNT of {cause.evidence.rows_of(counter.child)}: `{counter.name}` stores "
        "that number",
        f"Read `{counter.field}` instead",
        [(cause.worst.event.site, "the COUNT runs here"), (counter.site, "the counter")],
        fix,
        cost=f"a COUNT that `{counter.name}` would save",
    )


def _annotations(evidence: Evidence) -> Iterator[Finding]:
    """`annotate(n=Count("posts"))`, where no filter or grouping narrows what it counts."""
    stored: dict[Occurrence[Aggregate], tuple[Span, Counter]] = {}
    for seen in evidence.in_context(Aggregate):
        query = seen.action.query
        for added in () if seen.action.final or query.group or query.opaque else seen.action.added:
            rows = definitions.counted_relation(evidence.schema, query, added)
            narrowed = any(
                join.name == added.path and join.made_by != "annotate" for join in query.joined
            )
            if rows and not narrowed and (counter := counter_for(evidence, seen, rows)):
                stored.setdefault(seen, (added.site or seen.event.site, counter))
    # One caller that compares it with the counter needs the true number.
    needed = {seen.event.site for seen in evidence.in_context(Aggregate) if seen not in stored}
    uses = [seen for seen in stored if seen.event.site not in needed]

    def verdict(seen: Occurrence[Aggregate]) -> Verdict:
        return _grade(seen, stored[seen][1])

    for cause in causes(evidence, RULE.code, uses, verdict, lambda seen: stored[seen][0]):
        yield _finding(cause, stored[cause.worst][1])


def _counts(evidence: Evidence) -> Iterator[Finding]:
    counts = [s for s in evidence.in_context(Count) if not s.action.mixed]
    counts = [s for s in counts if not s.action.query.loaded]
    stored = {seen: counter_for(evidence, seen, seen.action.query) for seen in counts}
    # A helper that also serves the recount has to go on counting, so its caller has to change.
    needed = {site for seen in counts if stored[seen] is None for site in seen.event.chain}

    def place(seen: Occurrence[Count]) -> Span | None:
        return next((site for site in reversed(seen.event.chain) if site not in needed), None)

    def verdict(seen: Occurrence[Count]) -> Verdict:
        if (counter := stored[seen]) is None or place(seen) is None:
            has_counter = counters_of(evidence, seen.action.query.model)
            return "no counter can stand in for this count" if has_counter else None
        return _grade(seen, counter)

    for cause in causes(evidence, RULE.code, counts, verdict, lambda s: place(s) or s.event.site):
        counter = stored[cause.worst]
        assert counter is not None
        yield _finding(
            cause, counter, partial(reading.stored_read, evidence, cause.site, cause.uses, counter)
        )


def check(evidence: Evidence) -> Iterator[Finding]:
    if any(counter.certain for counter in counters(evidence)):
        yield from _counts(evidence)
        yield from _annotations(evidence)


RULE = Rule(
    code="PGL305",
    name="live-count-despite-counter",
    summary="A live COUNT of exactly what a counter stores.",
    why="""\
The project pays for the counter on every write, and then pays for the COUNT as well. Pages that
show the one and the other also disagree as soon as the counter drifts. An annotation such as
`Count("posts")` is such a COUNT too. It is advice where the counter's hooks test a field that
its recount does not.""",
    silent="""\
- The recount itself, and counts that are compared with the counter.
- Counts under another condition, and counters whose definition is not certain.
- Counters that miss deletions, and counts in code that writes the counted rows.
- Counts that prefetched rows serve.""",
    fix="""\
Unsafe where the parent's row is at hand: its counter is read instead. The two differ if the
counter has drifted, or if the row was loaded before a write. Otherwise there is no code.""",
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
