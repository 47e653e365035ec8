"""PGL308: a bump for rows that were not inserted."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from pagelint.findings import Finding, Grade
from pagelint.fixes.counters import recounts, upkeep
from pagelint.flow.events.writes import (
    Change,
    Write,
)
from pagelint.judge.counters import definitions, guards
from pagelint.judge.counters.inference import counters
from pagelint.judge.counters.model import (
    Counter,
)
from pagelint.judge.counters.writes import WriteLog, around, same_table
from pagelint.judge.evidence import Evidence, FixBuilder, Occurrence
from pagelint.project import hints
from pagelint.project.mentions import mentions_at
from pagelint.rules.rule import Rule
from pagelint.source.places import Span

# The calls in a test that can't be asking whether a row exists.
_CONVERSIONS = frozenset(("int", "str", "bool", "len", "isinstance", "lower", "upper", "strip"))


@dataclass(slots=True)
class Miscount:
    """A bump for rows that were not inserted or deleted."""

    seen: Occurrence[Change]
    site: Span
    # What follows the counter's name in the message, and the help.
    message: str
    help: str
    grade: Grade
    related: tuple[Span | None, str] = (None, "")
    fix: FixBuilder | None = None


def miscounts(evidence: Evidence, counter: Counter) -> Iterator[Miscount]:
    unsure = counter.definition and definitions.doubt(counter, counter.definition)
    for finder in (_on_every_save, _unconditional_decrements, _beside_skipping_writes):
        for found in finder(evidence, counter):
            grade = found.grade.doubted(hints.test_code(found.site.path))
            if unsure or counter.definition is None:
                why = f"what it counts is not certain: {unsure or 'no rows are seen behind it'}"
                grade = grade.doubted(why, "warning")
            yield replace(found, grade=grade)


def _on_every_save(evidence: Evidence, counter: Counter) -> Iterator[Miscount]:
    """The hooks that raise the counter whether the row is new or not."""
    log, child = evidence.derived(WriteLog), evidence.schema[counter.child]
    if counter.kept_on("move"):
        return  # each save may take the row off the count first
    for kept in counter.kept_on("insert"):
        seen = kept.seen
        hook = seen and log.hook_of(seen)
        if not seen or not hook or not kept.hook or hook.action.kind == "trigger":
            continue
        # One function may listen for inserts and for updates.
        updates = any(
            other.action.key == hook.action.key and "update" in other.action.on
            for other in log.hooks_of(counter.child)
        )
        if seen.action.how != "add" or seen.action.sign <= 0 or not updates:
            continue
        tested, complete = guards.conditions(seen.event, child, new=False)
        # A field that is filled on the first save tells a new row too.
        stamps = any(one.op == "null" for one in tested)
        steady = (seen.action.step == "one" or not counter.counts_rows) and not seen.event.loop
        if guards.is_new(seen.event) or not complete or stamps:
            evidence.silent(RULE.code, seen, "a test that may tell a new row guards the increment")
        elif hook.action.model and steady:
            yield Miscount(
                seen,
                kept.site,
                f"rises on every save of a `{child.name}`, so edits count it again",
                f"Raise `{counter.field}` only when the `{child.name}` is new",
                Grade("error", "no test tells a new row").doubted(hints.tally(counter.field)),
                fix=partial(upkeep.only_new, evidence, counter, kept, hook.action),
            )


def _unconditional_decrements(evidence: Evidence, counter: Counter) -> Iterator[Miscount]:
    """The hooks that take a deleted row off the count, though it may never have been counted."""
    child = evidence.schema[counter.child]
    rises = [one.seen for one in counter.kept_on("insert") if one.hook and one.seen and one.is_bump]
    tested = [set(definitions.columns_of(guards.conditions(s.event, child)[0])) for s in rises]
    needed = set.intersection(*tested) if tested else set()
    for kept in counter.kept_on("delete") if needed else ():
        seen = kept.seen
        if not seen or not kept.hook or not kept.is_bump or seen.action.sign >= 0:
            continue
        asked = {
            *guards.fields_read(seen.event, child),
            *definitions.columns_of(seen.action.filters),
        }
        if not (missing := sorted(needed - asked)):
            evidence.silent(RULE.code, seen, "the decrement tests what the increment does")
            continue
        grade = Grade("error", f"only the increment tests `{missing[0]}`")
        if not guards.conditions(seen.event, child)[1]:
            grade = grade.doubted("another test guards the decrement, and may come to the same")
        yield Miscount(
            seen,
            kept.site,
            f"ends up too low: it falls for each deleted `{child.name}`, but whether it rose "
            f"depends on `{missing[0]}`",
            f"Lower `{counter.field}` only under the increment's test of `{missing[0]}`",
            grade,
            (rises[0].event.site, "the increment"),
        )


def _beside_skipping_writes(evidence: Evidence, counter: Counter) -> Iterator[Miscount]:
    """Bumps by the number of rows given to a write that may skip some, or may find none."""
    log = evidence.derived(WriteLog)
    for seen in counter.bumps:
        hook, found = log.hook_of(seen), None
        if hook and hook.action.kind == "link":
            # With `pre_remove` it can look up which links are there.
            looks = "pre_remove" in mentions_at(evidence.index, hook.event.site).names()
            if seen.action.sign < 0 and seen.action.sized == "pk_set" and not looks:
                found = hook.event.site, "remove", Grade("warning", "`pk_set` has absent links too")
        elif seen.action.amount is not None and seen.event.depth <= 1:
            found = _skipping_write(evidence, counter, seen) or _empty_delete(
                evidence, counter, seen
            )
        if found is not None:
            site, api, grade = found
            one = seen.action.step == "one"
            yield Miscount(
                seen,
                seen.event.site,
                f"drifts: it changes even if `{api}` "
                + ("finds nothing to write" if one else "skips some of the rows"),
                f"Recount `{counter.field}`, or change it by the number of rows really written",
                grade,
                (site, "rows may be skipped here"),
                partial(recounts.in_place_of, evidence, seen, counter, site),
            )


def _skipping_write(
    evidence: Evidence, counter: Counter, seen: Occurrence[Change]
) -> tuple[Span, str, Grade] | None:
    change = seen.action
    for event in reversed(around(seen)[0]):
        write = event.action
        if not isinstance(write, Write) or not write.skips or event.depth > 1:
            continue
        if counter.child and not same_table(evidence.schema, write.model, counter.child):
            continue
        if set(seen.event.tests) - set(event.tests) or write.returns:
            return None
        if change.sign != (-1 if write.op == "delete" else 1):
            return None
        grade = Grade("error", "nothing tests how many rows were written")
        if change.step == "len" and (counter.child or write.objects is not None):
            names = sorted(mentions_at(evidence.index, event.site).names(0, event.site.start))
            grade = grade.doubted(next(filter(None, map(hints.FILTERING_OUT, names)), ""))
            return event.site, write.api, grade
        single = counter.child and change.step == "one" and write.api.endswith("get_or_create")
        return (event.site, write.api, grade) if single else None
    return None


def _empty_delete(
    evidence: Evidence, counter: Counter, seen: Occurrence[Change]
) -> tuple[Span, str, Grade] | None:
    """`filter(...).delete()` beside a decrement by one, where no test asks if the row is there."""
    if seen.action.sign >= 0 or seen.action.step != "one" or seen.event.depth or seen.event.loop:
        return None
    writes = [
        event
        for part in around(seen)
        for event in part
        if isinstance(event.action, Write) and not event.depth
        if same_table(evidence.schema, event.action.model, counter.child)
    ]
    if len(writes) != 1 or not set(seen.event.tests) <= set(writes[0].tests):
        return None
    write = writes[0].action
    keys = ("pk", *evidence.schema[counter.child].primary_key)
    by_own_key = any(
        one.column in keys and one.operand and one.operand.kind == "row" for one in write.filters
    )
    if write.op != "delete" or not write.bulk or not write.filters or by_own_key:
        return None
    assert counter.definition is not None
    about_rows = {evidence.schema[counter.child].name, counter.definition.relation}
    if not about_rows.isdisjoint(guards.names(seen.event)):
        return None
    grade = Grade("warning", "no test asks whether there is a row to delete")
    parts = [part for guard in seen.event.tests for part in guard.test.walk()]
    if calls := [p.path[-1] for p in parts if p.op == "call" and p.path[-1] not in _CONVERSIONS]:
        grade = grade.doubted(f"`{calls[0]}` is called first, and may ask whether the row is there")
    return writes[0].site, write.api, grade


def check(evidence: Evidence) -> Iterator[Finding]:
    for counter in counters(evidence):
        for found in miscounts(evidence, counter):
            yield evidence.finding(
                RULE.code,
                None,
                found.site,
                f"`{counter.name}` {found.message}",
                found.help,
                [found.related, (counter.site, "the counter")],
                found.fix,
                routes=[evidence.route(found.seen, found.grade)],
                cost=f"a wrong `{counter.name}`",
                tables=[counter.model],
            )


RULE = Rule(
    code="PGL308",
    name="unguarded-counter-bump",
    summary="A counter is changed for rows that were not inserted, deleted or counted.",
    why="""\
A save hook runs for edits as well as for inserts, so a bump there must ask whether the row is new.
And `ignore_conflicts`, `ON CONFLICT`, `get_or_create` and a many-to-many `add` or `remove` pass
over some of the rows they are given, so the length of that list is not what the table gained.
A decrement goes wrong in the same ways: beside a `delete` that may find no row, or for a row that
the increment's condition had left out.""",
    silent="""\
- Bumps behind any test that could tell a new row from a stored one.
- Hooks that also lower the counter on a save.
- Writes that give back the rows which they wrote, and decrements behind a test of the rows.""",
    fix="""\
Shown: the test for a new row, or the recount. A missing condition gets help and no code.""",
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
