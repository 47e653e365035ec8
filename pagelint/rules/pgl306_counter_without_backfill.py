"""PGL306: a migration that adds a counter and leaves it at zero."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from pagelint.findings import Finding, Grade
from pagelint.fixes.counters import upkeep
from pagelint.flow.events.writes import (
    Migrated,
)
from pagelint.judge.counters import adjustments, definitions
from pagelint.judge.counters.inference import counters
from pagelint.judge.counters.model import (
    Counter,
)
from pagelint.judge.counters.writes import ByTable
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.project import hints
from pagelint.project.migrated import History
from pagelint.rules.rule import Rule
from pagelint.source.places import Span

# Tables that arrive this close together belong to one feature.
_SAME_RELEASE_DAYS = 14


@dataclass(slots=True)
class Backfill:
    # The operation that adds the column.
    site: Span
    # "unneeded" if there are no rows to count at that point, "unknown" if no rows are known.
    state: Literal["filled", "missing", "unneeded", "unknown"]
    child: str
    # The migration that fills it.
    filled_by: Span | None = None
    # The counted rows are seen to arrive in an earlier migration.
    proven: bool = False


def backfills(evidence: Evidence, counter: Counter) -> Iterator[Backfill]:
    """One for each migration that adds the counter to a table."""
    for site in _migrated(evidence, counter.model, counter.field):
        child = counter.child or _namesake(evidence, counter)
        key = counter.definition.key if counter.definition else ""
        tables = _migrated(evidence, child, "")
        arrivals = [*tables, *_migrated(evidence, counter.model, "")]
        arrivals += _migrated(evidence, child, key) if key else []
        if counter.definition and counter.definition.link == "many":
            arrivals += _migrated(evidence, counter.model, counter.definition.relation)
        history = evidence.derived(_history)
        if not child:
            yield Backfill(site, "unknown", child)
        elif history.is_squashed(site.path) or not all(
            _is_earlier(history, one.path, site.path) for one in arrivals
        ):
            yield Backfill(site, "unneeded", child)
        else:
            filler = next(_fillers(evidence, counter, site), None)
            yield Backfill(site, "filled" if filler else "missing", child, filler, bool(tables))


def _migrated(evidence: Evidence, model: str, field: str) -> list[Span]:
    found = evidence.derived(_operations).get(model)
    return [seen.event.site for seen in found if seen.action.field == field]


def _operations(evidence: Evidence) -> ByTable[Occurrence[Migrated]]:
    return ByTable(evidence.schema, ((seen.action.model, seen) for seen in evidence.all(Migrated)))


def _history(evidence: Evidence) -> History:
    return History(evidence.index, {seen.event.site.path for seen in evidence.all(Migrated)})


def _namesake(evidence: Evidence, counter: Counter) -> str:
    """The model that a tally such as `num_orders` is about."""
    if hints.tally(counter.field) or not hints.COUNTING(counter.field):
        return ""
    words = hints.words(counter.field)[:2]
    models = [model.key for word in words for model in evidence.schema.called(word)]
    return next((key for key in models if key != counter.model), "")


def _fillers(evidence: Evidence, counter: Counter, added: Span) -> Iterator[Span]:
    """Where this or a later migration runs code that names the counter or its recount."""
    history = evidence.derived(_history)
    wanted = {counter.field, *adjustments.recounting_functions(counter)}
    for path in history.paths:
        for name, site in history.code_names(path).items():
            own = path == added.path and (name == "call_command" or hints.recount(name))
            if (own or name in wanted) and not history.descends(added.path, path):
                yield site


def _is_earlier(history: History, path: str, other: str) -> bool:
    """Whether rows could be written between the first migration and the second."""
    if path == other or history.descends(path, other):
        return False
    first, second = history.date_of(path), history.date_of(other)
    if history.descends(other, path):
        return first is None or first != second
    if first is None or second is None:
        return path.rpartition("/")[0] != other.rpartition("/")[0] or path < other
    return (second - first).days > _SAME_RELEASE_DAYS


def grade(evidence: Evidence, counter: Counter, found: Backfill) -> Grade:
    if counter.definition is None:
        return Grade("advice", "only its name says which rows it counts")
    result = Grade("error", "the rows were there before the column")
    if not found.proven:
        result = result.doubted("no migration in sight creates the counted rows' table", "warning")
    unsure = definitions.doubt(counter, counter.definition)
    result = result.doubted(unsure and f"what it counts is not certain: {unsure}", "warning")
    if adjustments.reconciliations(evidence, counter):
        result = result.doubted("a job or a command recounts it, and may have been run for this")
    if not counter.bumps and not any(one.library for one in counter.upkeep):
        result = result.doubted("each row is right again after its next recount")
    return result.doubted(adjustments.meant_to_rise(evidence, counter))


def check(evidence: Evidence) -> Iterator[Finding]:
    silences = {"filled": "a migration fills it", "unneeded": "there are no rows to count yet"}
    for counter in counters(evidence):
        for found in backfills(evidence, counter):
            if found.state != "missing":
                evidence.silent(
                    RULE.code, found.site, silences.get(found.state, "it counts no rows")
                )
                continue
            yield evidence.finding(
                RULE.code,
                None,
                found.site,
                f"`{counter.name}` leaves out the {evidence.rows_of(found.child)} that are there "
                "already: it is added and nothing fills it",
                f"Recount `{counter.field}` for all {evidence.rows_of(counter.model)} in a "
                "data migration after this one",
                [(counter.site, "the counter")],
                partial(upkeep.backfill, evidence, counter, found.site),
                grade=grade(evidence, counter, found),
                cost=f"a wrong `{counter.name}`",
                tables=[counter.model],
            )


RULE = Rule(
    code="PGL306",
    name="counter-without-backfill",
    summary="A migration adds a counter over existing rows, and nothing fills it.",
    why="""\
The new column is zero for every parent, however many children it has. Bumps then move it from the
wrong start, and the first deletion takes it below zero. This applies to Django's `AddField` and to
Alembic's `add_column`.

It is advice for a counter that is only ever recounted, as each row then comes right by itself.""",
    silent="""\
- Counters that the same or a later migration fills.
- Counters whose child table, parent table or foreign key arrives with them.
- Squashed migrations, which only new databases run.
- Tallies of events, such as views, of which there is no record to count.""",
    fix="""\
Shown where the counter's definition is certain: the statement that fills it.""",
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
