"""PGL301: a bulk write that goes around what keeps a counter."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding, Grade
from pagelint.fixes.counters import recounts
from pagelint.flow.events.writes import (
    ADMIN_DELETE,
    Occasion,
    Write,
    link_model,
)
from pagelint.judge import counting
from pagelint.judge.blame import Verdict, causes
from pagelint.judge.counters import adjustments, definitions
from pagelint.judge.counters.inference import counters, counters_of
from pagelint.judge.counters.model import (
    SETTINGS,
    Bypass,
    Counter,
    Definition,
    Transition,
    Upkeep,
)
from pagelint.judge.counters.upkeep import hooked_model
from pagelint.judge.counters.writes import WriteLog, around, same_table
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging.tables import shows_its_tables
from pagelint.project import hints
from pagelint.project.mentions import mentions_at
from pagelint.project.schema import Schema
from pagelint.rules.rule import Rule
from pagelint.source.places import Span

_KEEPERS = {
    "override": "the model's `{method}`",
    "signal": "the hook",
    "link": "the many-to-many signal",
    "statement": "the listener",
    "query": "the listener",
    "trigger": "the trigger",
    "inline": "the code",
}
_OCCASIONS: dict[Transition, Occasion] = {"insert": "insert", "delete": "delete"}
_DOINGS = {"insert": "inserts", "delete": "deletes", "move": "moves", "condition": "changes"}
_RESULTS = {"insert": "too low", "delete": "too high"}


def bypasses(evidence: Evidence) -> dict[Occurrence[Write], list[Bypass] | str]:
    """For each write of counted rows: the counters that it skips, worst first, or why none."""
    kept = any(counter.upkeep for counter in counters(evidence))
    writes = evidence.derived(WriteLog).in_context(Write) if kept else []
    writes = [seen for seen in writes if seen.action.op != "save" and seen.action.api != "send"]
    return {seen: found for seen in writes if (found := _judge(evidence, seen))}


def _judge(evidence: Evidence, seen: Occurrence[Write]) -> list[Bypass] | str:
    write, model = seen.action, evidence.schema[seen.action.model]
    near = counters_of(evidence, write.model)
    if write.op == "delete":
        dependent = evidence.derived(_by_owner)
        near = near + [one for key in (model.key, *model.bases) for one in dependent.get(key, ())]
    verdicts = [_bypass(evidence, one, seen) for one in dict.fromkeys(near) if one.upkeep]
    found = [one for one in verdicts if isinstance(one, Bypass)]
    right = [
        b for b in found if adjustments.is_compensated(evidence, b.counter, seen, b.transition)
    ]
    found = [bypass for bypass in found if bypass not in right]
    adjusted = f"the code around it sets `{right[0].counter.name}` right" if right else ""
    # Whoever corrects one parent's counter has thought of counters, and other parents may be out
    # of the question; a second counter on the same parent has been forgotten.
    for bypass in [
        b for b in found if right and b.counter.model not in {r.counter.model for r in right}
    ]:
        bypass.grade = bypass.grade.doubted(adjusted)
        if bypass.transition == "condition" and not bypass.counter.certain:
            found.remove(bypass)  # nor is it known that the new value changes what is counted
    found.sort(
        key=lambda one: (-one.grade.rank, not one.counter.certain, not one.counter.counts_rows)
    )
    return found or adjusted or next((one for one in verdicts if isinstance(one, str) and one), "")


def _by_owner(evidence: Evidence) -> dict[str, list[Counter]]:
    """By model: the counters whose rows may go when one of its rows does."""
    found: dict[str, list[Counter]] = {}
    for counter in counters(evidence):
        name = counter.definition.relation if counter.definition else ""
        relation = evidence.schema[counter.model].relations.get(name)
        targets = [field.target for field in evidence.schema[counter.child].fields.values()]
        for target in filter(None, (*targets, relation.target if relation else None)):
            found.setdefault(target, []).append(counter)
    return found


def _bypass(evidence: Evidence, counter: Counter, seen: Occurrence[Write]) -> Bypass | str:
    """The text is why the write is harmless, or "" if it has nothing to do with the counter."""
    schema, write = evidence.schema, seen.action
    # Even one link that is written as a row sends no many-to-many signal.
    around_links = {one.kind for one in counter.upkeep if one.hook} == {"link"}
    direct = (write.bulk or around_links) and same_table(schema, write.model, counter.child)
    fires = write.fires if direct else _cascade(schema, counter, write)
    if fires is None:
        return ""
    transition = _transition(counter, write) if direct else "delete"
    if transition is None:
        return f"it changes nothing that `{counter.name}` counts"
    if not direct and any(hooked_model(evidence, s) == write.model for s in counter.changes):
        return f"the deleted row's own hook keeps `{counter.name}`"
    columns = counter.watched.intersection(write.columns or ())
    keeping = adjustments.keepers(counter, transition, columns)
    if (not direct or write.api == ADMIN_DELETE) and not any(one.hook for one in keeping):
        return ""  # no hook is skipped, as there is none: that is PGL304
    if len(keeping) < len(counter.kept_on(transition)) and not any(one.hook for one in keeping):
        assert counter.definition is not None
        if not keeping or definitions.excludes(counter.definition, write.values):
            return f"the hook that keeps `{counter.name}` would not run for these columns either"
    fires = fires if write.api == "TRUNCATE" else (*fires, "trigger")
    if any(one.kind in fires for one in keeping or counter.upkeep):
        return f"it fires the kind of hook that keeps `{counter.name}`"
    skipped = min(keeping or counter.upkeep, key=lambda one: one.hook is None)
    grade = _grade(evidence, counter, seen, transition, skipped)
    if "trigger" in fires:
        occasion = _OCCASIONS.get(transition, "update")
        grade = grade.doubted(
            adjustments.unread_hook(evidence, counter, occasion, "signal" in fires)
        )
    if transition == "delete" and not keeping:
        grade = grade.doubted(adjustments.meant_to_rise(evidence, counter))
    if transition == "condition":
        grade = grade.doubted(adjustments.only_presumed(counter, columns))
    return Bypass(counter, seen, transition, skipped, grade, not direct)


def _grade(
    evidence: Evidence,
    counter: Counter,
    seen: Occurrence[Write],
    transition: Transition,
    skipped: Upkeep,
) -> Grade:
    write, definition = seen.action, counter.definition
    assert definition is not None
    grade = Grade("error", "nothing around the write corrects the counter")
    unsure = definitions.doubt(counter, definition)
    grade = grade.doubted(unsure and f"what it counts is not certain: {unsure}", "warning")
    if not skipped.hook or skipped.library == SETTINGS:
        grade = grade.doubted("other writes of these rows keep the counter, by no hook", "warning")
    if not skipped.hook and skipped.library != SETTINGS:
        grade = grade.doubted(_kept_by_hand(evidence.schema, counter, write, transition))
    if write.guessed:
        grade = grade.doubted("the model is inferred from a name", "warning")
    if write.api == ADMIN_DELETE:
        grade = grade.doubted("it happens when staff use the admin's bulk deletion", "warning")
    if unknown := _unknown_state(evidence.schema, counter, write, transition):
        # Code that keeps a counter by hand leaves out the writes that it knows not to matter.
        grade = grade.doubted(unknown, "warning" if skipped.hook else "advice")
    if transition == "insert" and not skipped.hook and _inserts_parents(evidence, counter, seen):
        grade = grade.doubted("the parents are inserted too, and may come with their number")
    if transition == "insert" and (unset := _left_out(evidence.schema, definition, write)):
        grade = grade.doubted(f"the new rows are not seen to get a `{unset}` that is counted")
    if not skipped.hook and skipped.library != SETTINGS and shows_its_tables(evidence):
        # With no hook, a script's author is the one who knows which rows count.
        grade = grade.doubted(counting.runs_rarely(evidence, seen))
        grade = grade.doubted(unsure and f"no hook keeps the counter, and {unsure}")
    grade = grade.doubted(adjustments.possible_recount(evidence, counter, seen))
    grade = grade.doubted(adjustments.scheduled_recount(evidence, counter), "warning")
    return grade.doubted(hints.test_code(seen.root.site.path))


def _kept_by_hand(schema: Schema, counter: Counter, write: Write, transition: Transition) -> str:
    """With no hook, the code adjusts a counter wherever it sees fit, as at a soft deletion."""
    if transition == "delete" and any(one.action.sign < 0 for one in counter.changes):
        flag = next(filter(hints.REMOVED, schema[counter.child].fields), "")
        return flag and f"no hook keeps the counter, and it may fall when `{flag}` is set"
    if transition == "condition" and not write.values:
        return "no hook keeps the counter, and the new values are not seen to change what it counts"
    unsure = transition == "move" and not counter.certain
    return "no hook keeps the counter, and other code may move it with the rows" if unsure else ""


def _unknown_state(schema: Schema, counter: Counter, write: Write, transition: Transition) -> str:
    """Why the rows may be counted neither before nor after, though the code does not show it."""
    definition, fields = counter.definition, schema[counter.child].fields
    assert definition is not None
    named = set(definitions.columns_of((*write.filters, *write.values))) | {*(write.columns or ())}
    for one in definition.conditions:
        field = fields.get(one.column)
        # Most rows have a flag's counted value, or the one that they start with.
        usual = field and (
            field.kind == "boolean" or definitions.holds(one, definitions.by_default(field))
        )
        is_state = one.op == "=" and not usual
        seen_in = any(definitions.holds(one, known) for known in (write.filters, write.values))
        if is_state and one.column in named and not seen_in:
            return f"the rows are not seen to have the one `{one.column}` that is counted"
    picked = set(definitions.columns_of(write.filters)) & (counter.watched - {definition.key})
    read = (one for one in definition.conditions if definitions.is_constant(one))
    unread = sorted(picked - set(definitions.columns_of(read)) - {"content_type"})
    is_own = unread and getattr(fields.get(unread[0]), "target", True) is None
    picks = is_own and transition != "insert"
    return (
        f"the rows are picked by `{unread[0]}`, and may be ones that do not count" if picks else ""
    )


def _inserts_parents(evidence: Evidence, counter: Counter, seen: Occurrence[Write]) -> bool:
    """As an import from another database does."""
    writes = [event.action for event in around(seen)[0] if isinstance(event.action, Write)]
    made = (write.model for write in writes if write.op == "insert" and write.bulk)
    return any(same_table(evidence.schema, model, counter.model) for model in made)


def _left_out(schema: Schema, definition: Definition, write: Write) -> str:
    """A field that the new rows are not given, and whose default keeps them out of the count."""
    given = {one.column for one in write.filters}
    for name, field in schema[definition.child].fields.items() if given else ():
        if name not in given and definitions.excludes(definition, definitions.by_default(field)):
            return name
    return ""


def _transition(counter: Counter, write: Write) -> Transition | None:
    definition = counter.definition
    assert definition is not None
    if write.op in ("insert", "upsert"):
        uncounted = write.op == "insert" and definitions.excludes(definition, write.filters)
        return None if uncounted else "insert"
    if write.op == "delete":
        return None if definitions.excludes(definition, write.filters) else "delete"
    columns = counter.watched.intersection(write.columns or ())
    after = (
        *(one for one in write.filters if columns.isdisjoint(definitions.columns_of([one]))),
        *write.values,
    )
    if all(definitions.excludes(definition, known) for known in (write.filters, after)):
        return None
    return "condition" if columns - {definition.key} else "move" if columns else None


def _cascade(schema: Schema, counter: Counter, write: Write) -> tuple[str, ...] | None:
    """The hooks that run for counted rows which go with the deleted ones; None if none go."""
    if write.op != "delete" or write.cascade is None or counter.definition is None:
        return None
    if same_table(schema, write.model, counter.child) or counter.child in write.handled:
        return None
    if adjustments.goes_with(schema, counter, write.model):
        return None
    for condition in write.filters:  # it picks the rows that have none
        passed = schema.follow(write.model, condition.column) if condition.op == "null" else []
        empty = condition.operand is not None and condition.operand.constant is True
        if empty and len(passed) == 1 and same_table(schema, passed[0].target, counter.child):
            return None
    relation = schema[counter.model].relations.get(counter.definition.relation)
    if relation and relation.through == "" and same_table(schema, relation.target, write.model):
        return () if link_model(schema, counter.model, relation) == counter.child else None
    for key in definitions.keys_to(schema, counter.child, write.model):
        field = schema[counter.child].fields[key]
        if field.on_delete == "DB_CASCADE":
            return ()
        if field.on_delete == "CASCADE" or (write.recursive and not field.null):
            return write.cascade
    return None


def _message(evidence: Evidence, group: list[Bypass]) -> str:
    first = group[0]
    counter, skipped = first.counter, first.skipped
    keeper = _KEEPERS[skipped.kind].format(method="delete" if "delete" in skipped.on else "save")
    doing = "cascades to" if first.cascades else _DOINGS[first.transition]
    result = _RESULTS.get(first.transition, "wrong") if counter.counts_rows else "wrong"
    others = len({one.counter for one in group}) - 1
    return (
        f"`{counter.name}` {'ends' if first.grade.level == 'error' else 'may end'} up {result}: "
        f"`{first.seen.action.api}` {doing} {evidence.rows_of(counter.child)} without {keeper} "
        "that keeps it" + (f" and {others} more" if others else "")
    )


def check(evidence: Evidence) -> Iterator[Finding]:
    judged = evidence.derived(bypasses)
    faults = {seen: found for seen, found in judged.items() if isinstance(found, list)}

    def verdict(seen: Occurrence[Write]) -> Verdict:
        found = judged[seen]
        return found if isinstance(found, str) else found[0].grade

    # One recount at the end of a function makes up for all its writes, so they are one finding.
    places: dict[tuple[Span, Counter], Span] = {}

    def place(seen: Occurrence[Write]) -> Span:
        function = mentions_at(evidence.index, seen.event.site).extent
        return places.setdefault((function, faults[seen][0].counter), seen.event.site)

    for seen in sorted(faults, key=lambda one: (-faults[one][0].grade.rank, one.event.site)):
        place(seen)
    for cause in causes(evidence, RULE.code, judged, verdict, place):
        uses = sorted(cause.uses, key=lambda seen: seen.event.site != cause.site)
        group = [bypass for seen in uses for bypass in faults[seen]]
        counter = group[0].counter
        own = min(counter.recounts, key=lambda seen: seen.event.depth, default=None)
        yield cause.finding(
            _message(evidence, group),
            f"Recount `{counter.name}` for the affected {evidence.rows_of(counter.model)} right "
            "after this, in the same transaction",
            [
                *((seen.event.site, "this write skips it too") for seen in uses),
                *((one.counter.site, f"the counter `{one.counter.name}`") for one in group),
                (group[0].skipped.site, "it is kept here"),
                (own.event.site if own else None, "the project recounts it here"),
            ],
            partial(recounts.after_write, evidence, cause.site, group),
            cost=f"a wrong `{counter.name}`",
            tables=[counter.child],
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
- Models whose rows no counter counts, updates of columns that the counter ignores, and rows that
  are counted neither before nor after the write.
- Writes that do fire the hook, such as Django's `QuerySet.delete()` with a `post_delete` receiver,
  and columns for which a hook that tests `update_fields` would not run on a `save` either.
- Counters that a database trigger keeps.
- Writes followed by a recount or an adjustment, also in a helper or a caller.
- Rows that are deleted along with the counter's own row, and migrations.""",
    fix="""\
Unsafe where the counter's definition is certain and the code names the parents: a statement that
recounts them is added after the write. Otherwise a recount of all parents is shown, if the
definition is certain or the parent has a method for it, but not in a request's handler or in a
function that a loop calls.""",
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
