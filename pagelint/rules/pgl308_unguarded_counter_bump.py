"""PGL308: a bump for rows that were not inserted."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.counters.recounts import shown
from pagelint.fixes.counters.upkeep import only_new
from pagelint.flow.events.writes import Change, Write
from pagelint.judge.counters import guards
from pagelint.judge.counters.inference import counters
from pagelint.judge.counters.ledger import Ledger, around, same_table
from pagelint.judge.counters.model import Counter, Upkeep
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.project import hints
from pagelint.rules.rule import Rule
from pagelint.source.places import Span
from pagelint.syntax.outlines import body_at


def on_every_save(evidence: Evidence, counter: Counter) -> Iterator[Upkeep]:
    """The hooks that raise the counter whether the row is new or not."""
    ledger, child = evidence.derived(Ledger), evidence.schema[counter.child]
    if counter.kept_on("move") or hints.is_tally(counter.field):
        return  # each save may take the row off the count first
    for upkeep in counter.kept_on("insert"):
        seen = upkeep.seen
        hook = seen and ledger.hook_of(seen)
        if not seen or not hook or not upkeep.hook or hook.action.kind == "trigger":
            continue
        # One function may listen for inserts and for updates.
        updates = any(
            other.action.key == hook.action.key and "update" in other.action.on
            for other in ledger.hooks_of(counter.child)
        )
        if seen.action.how != "add" or seen.action.sign <= 0 or not updates:
            continue
        tested, complete = guards.conditions(seen.event, child)
        if hook.action.model and complete and guards.is_new(seen.event) is None:
            stamps = any(child.fields[c.column].kind != "boolean" and c.op != "=" for c in tested)
            if (
                not stamps
                and (seen.action.step == "one" or not counter.counts_rows)
                and not seen.event.loop
            ):
                yield upkeep


def overcounts(
    evidence: Evidence, counter: Counter
) -> Iterator[tuple[Occurrence[Change], Span, str]]:
    """Bumps by the number of rows given, with the write that may have skipped some."""
    ledger = evidence.derived(Ledger)
    for seen in counter.changes:
        change, hook = seen.action, ledger.hook_of(seen)
        if change.how != "add" or change.amount is None:
            continue
        if hook and hook.action.kind == "link":
            given = change.sign < 0 and evidence.text(change.amount) == "len(pk_set)"
            body = body_at(evidence.index, hook.event.site)
            before = "pre_remove" in body.names()  # then it can look up which are there
            if given and not before and not body.assigns("pk_set", 0, change.amount.start):
                yield seen, hook.event.site, "remove"
            continue
        for event in reversed(around(seen)[0]):
            write = event.action
            if not isinstance(write, Write) or not write.skips or event.depth > 1:
                continue
            if counter.child and not same_table(evidence.schema, write.model, counter.child):
                continue
            tested = set(seen.event.guards) - set(event.guards)
            known, near = bool(counter.child), seen.event.depth <= 1
            if near and not tested and _counts_given(evidence, seen, write, event.site, known):
                yield seen, event.site, write.api
            break


def _counts_given(
    evidence: Evidence, seen: Occurrence[Change], write: Write, site: Span, known: bool
) -> bool:
    change = seen.action
    if change.sign != (-1 if write.op == "delete" else 1):
        return False
    if change.step == "len":
        # What is left after the code has sorted out the stored rows is all inserted.
        names = body_at(evidence.index, site).names(0, site.start)
        sorted_out = {"exclude", "difference", "values_list", "existing", "returning"} & names
        returned = "returning" in evidence.text(site).lower()
        return not sorted_out and not returned and (known or write.objects is not None)
    return known and change.step == "one" and write.api in ("get_or_create", "aget_or_create")


def check(evidence: Evidence) -> Iterator[Finding]:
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
