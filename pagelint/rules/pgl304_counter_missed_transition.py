"""PGL304: a counter that rises but does not follow its rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pagelint.findings import Finding, Grade
from pagelint.fixes.counters import recounts
from pagelint.flow.events.writes import (
    ADMIN_DELETE,
    ADMIN_EDIT,
    Change,
    Edited,
    Flush,
    Occasion,
    Write,
)
from pagelint.flow.values.query import Condition
from pagelint.judge.counters import adjustments, definitions
from pagelint.judge.counters.inference import counters
from pagelint.judge.counters.model import (
    Counter,
    Transition,
)
from pagelint.judge.counters.writes import ByTable, WriteLog, around, parting, same_table
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.project import hints
from pagelint.project.mentions import mentions_at
from pagelint.rules.pgl301_bulk_bypasses_counter import bypasses
from pagelint.rules.rule import Rule
from pagelint.source.places import Span

_OCCASIONS: dict[Transition, Occasion] = {"insert": "insert", "delete": "delete"}
_SEEN = Grade("error", "the project does this, and nothing corrects the counter")


@dataclass(slots=True)
class Gap:
    """Something that happens to a counted row without the counter following."""

    transition: Transition
    grade: Grade
    # The child's field that changes, and where the project does it, if it is seen to.
    field: str = ""
    seen: Occurrence[Any] | None = None
    # The write, where `seen` is a recount that comes before it.
    write: Span | None = None

    @property
    def site(self) -> Span | None:
        return self.write or (self.seen.event.site if self.seen else None)


def gaps(evidence: Evidence, counter: Counter) -> list[Gap]:
    """Worst first."""
    if not counter.kept_on("insert"):
        return []
    assert counter.definition is not None
    unsure = definitions.doubt(counter, counter.definition)
    found: list[Gap] = []
    for finder in (_deletions, _inserts, _edits, _statements):
        for gap in finder(evidence, counter):
            occasion = _OCCASIONS.get(gap.transition, "update")
            grade = gap.grade.doubted(
                unsure and f"what it counts is not certain: {unsure}", "warning"
            )
            grade = grade.doubted(adjustments.meant_to_rise(evidence, counter))
            grade = grade.doubted(adjustments.only_presumed(counter, [gap.field]))
            grade = grade.doubted(adjustments.scheduled_recount(evidence, counter))
            grade = grade.doubted(adjustments.unread_hook(evidence, counter, occasion, True))
            if gap.seen is not None:
                grade = grade.doubted(adjustments.possible_recount(evidence, counter, gap.seen))
                grade = grade.doubted(hints.test_code(gap.seen.root.site.path))
            found.append(replace(gap, grade=grade))
    return sorted(found, key=lambda gap: -gap.grade.rank)


def _writes(evidence: Evidence, counter: Counter, op: str) -> Iterator[Occurrence[Write]]:
    """Those of rows that may be counted. A bulk write that skips a hook is PGL301's."""
    assert counter.definition is not None
    skipping = evidence.derived(bypasses)
    for seen in evidence.derived(WriteLog).of_model(Write, counter.child):
        write = seen.action
        uncounted = op != "update" and definitions.excludes(counter.definition, write.filters)
        skips = any(getattr(one, "counter", None) is counter for one in skipping.get(seen, ()))
        if write.op == op and not uncounted and not skips:
            yield seen


def _has_hook(counter: Counter, transition: Transition) -> bool:
    return any(one.hook for one in counter.kept_on(transition))


def _deletions(evidence: Evidence, counter: Counter) -> Iterator[Gap]:
    if _has_hook(counter, "delete") or counter.kept_on("insert")[0].library:
        return
    lowered = counter.kept_on("delete") or any(seen.action.sign <= 0 for seen in counter.bumps)
    automatic = _has_hook(counter, "insert")
    early = {gap.write for gap in early_recounts(evidence, counter)}
    for seen in _writes(evidence, counter, "delete"):
        if seen.action.api == ADMIN_DELETE:
            if automatic:
                yield Gap(
                    "delete", Grade("warning", "staff can delete them in the admin"), "", seen
                )
        elif not (
            lowered
            or not early.isdisjoint(seen.event.chain)
            or adjustments.is_compensated(evidence, counter, seen, "delete")
        ):
            yield Gap("delete", _SEEN, "", seen)
    # Cascades and shells delete rows too, unless the model does not let them.
    overridden = any(
        seen.action.kind == "override"
        and "delete" in seen.action.on
        and not any(getattr(event.action, "op", "") == "delete" for event in seen.action.events)
        for seen in evidence.derived(WriteLog).hooks_of(counter.child)
    )
    if automatic and not lowered and not overridden:
        yield Gap(
            "delete", Grade("warning", "a hook counts new rows, and none counts deleted ones")
        )


def _inserts(evidence: Evidence, counter: Counter) -> Iterator[Gap]:
    """Where plain code keeps the counter beside some inserts, those that have no such code."""
    if _has_hook(counter, "insert") or counter.kept_on("insert")[0].library:
        return
    assert counter.definition is not None
    early = {gap.write for gap in early_recounts(evidence, counter)}
    for seen in _writes(evidence, counter, "insert"):
        given = {one.column for one in seen.action.filters}
        fields = evidence.schema[counter.child].fields.values()
        defaults = [one for f in fields if f.name not in given for one in definitions.by_default(f)]
        if not early.isdisjoint(seen.event.chain) or definitions.excludes(
            counter.definition, defaults
        ):
            continue
        if not adjustments.is_compensated(evidence, counter, seen, "insert"):
            grade = Grade("warning", "other inserts of these rows keep the counter")
            if _comes_with_parent(evidence, counter, seen):
                if getattr(evidence.schema[counter.model].fields.get(counter.field), "default", 0):
                    continue  # the default counts this row
                grade = grade.doubted(
                    "a row that is made with its parent may be meant not to count"
                )
            yield Gap("insert", grade.doubted(counter.definition.doubt), "", seen)


def _comes_with_parent(evidence: Evidence, counter: Counter, seen: Occurrence[Write]) -> bool:
    writes = [event.action for event in around(seen)[0] if isinstance(event.action, Write)]
    made = (write.model for write in writes if write.op == "insert")
    return any(same_table(evidence.schema, model, counter.model) for model in made)


def _edited(evidence: Evidence) -> ByTable[Occurrence[Edited]]:
    own = (seen for seen in evidence.all(Edited) if not seen.event.depth)
    return ByTable(evidence.schema, ((seen.action.model, seen) for seen in own))


def _unkept(counter: Counter, field: str) -> Transition | None:
    """What a change of the child's field is to the counter, if no hook follows it."""
    assert counter.definition is not None
    transition: Transition = "move" if field == counter.definition.key else "condition"
    kept = any(one.hook for one in adjustments.keepers(counter, transition, [field]))
    return transition if field in counter.watched and not kept else None


def _edits(evidence: Evidence, counter: Counter) -> Iterator[Gap]:
    for seen in evidence.derived(_edited).get(counter.child):
        transition = _unkept(counter, seen.action.field)
        if transition is None or "migration" in seen.root.roles or not _is_saved(seen):
            continue
        function = mentions_at(evidence.index, seen.event.site)
        if _is_followed(evidence, counter, seen, transition):
            continue
        if seen.action.fetched:
            # Code that sets `_state.adding` saves a copy.
            if "_state" not in function.names():
                grade = _SEEN.doubted("it matters for rows whose value changes", "warning")
                yield Gap(transition, grade, seen.action.field, seen)
        elif "commit" not in function.names(0, seen.event.site.start):  # a form's unsaved object
            grade = Grade("warning", "the project does this, to a row that seems to be stored")
            if transition == "move" and not hints.MOVING(function.name):
                grade = grade.doubted("the row may be a new one")
            yield Gap(
                transition, grade.doubted(hints.MAKING(function.name)), seen.action.field, seen
            )


def _statements(evidence: Evidence, counter: Counter) -> Iterator[Gap]:
    """Updates that the counter's kind of hook would see, had it one for updates."""
    kinds = {one.kind for one in counter.upkeep}
    edits = (s for s in _writes(evidence, counter, "save") if s.action.api == ADMIN_EDIT)
    for seen in (*_writes(evidence, counter, "update"), *edits):
        write = seen.action
        grade = _SEEN if write.bulk else Grade("advice", "only the admin is seen to change it")
        for name in () if kinds.isdisjoint((*write.fires, "trigger")) else write.columns or ():
            transition = _unkept(counter, name)
            if transition and not adjustments.is_compensated(evidence, counter, seen, transition):
                yield Gap(transition, grade, name, seen)


def _is_saved(seen: Occurrence[Edited]) -> bool:
    edit, later = seen.action, [event.action for event in around(seen)[1]]
    saves = [one for one in later if isinstance(one, Write) and one.op == "save"]
    stored = any(one.row == edit.row and one.sets(edit.field) for one in saves)
    return stored or any(isinstance(one, Flush) for one in later)


def _is_followed(
    evidence: Evidence, counter: Counter, seen: Occurrence[Edited], transition: Transition
) -> bool:
    """Whether the function, or any that calls it, changes the counter too."""
    function = mentions_at(evidence.index, seen.event.site)
    hooked = {one.seen.event.site for one in counter.upkeep if one.hook and one.seen}
    traces = [
        other.trace
        for other in counter.changes
        if other.event.site not in hooked
        or (other.action.how == "recount" and transition != "move")
    ]
    sites = (site for trace in traces for event in trace.events for site in event.chain)
    return (
        any(map(function.extent.holds, sites))
        or counter.field in function.names()
        or (
            transition != "move" and adjustments.is_compensated(evidence, counter, seen, transition)
        )
    )


def early_recounts(evidence: Evidence, counter: Counter) -> list[Gap]:
    """The writes whose only recount runs before them. Each gap's `seen` is that recount."""
    if counter.definition is None:
        return []
    last = {id(seen.trace): seen for seen in counter.recounts if not seen.action.new}
    judged = {seen: _early(evidence, counter, seen) for seen in last.values() if seen.action.exact}
    # A caller that recounts once more makes up for it.
    later = (seen for seen, gap in judged.items() if gap is None)
    right = {e.site for seen in later for e in around(seen)[0] if isinstance(e.action, Write)}
    found = {gap.write: gap for gap in judged.values() if gap and gap.write not in right}
    return list(found.values())


def _exclusions(conditions: tuple[Condition, ...]) -> Iterator[Condition]:
    """The conditions that can leave one given row out; `id == self.id` can only bring it in."""
    for one in conditions:
        if one.op in ("and", "or"):
            yield from _exclusions(one.parts)
        elif one.op not in ("=", "in"):
            yield one


def _early(evidence: Evidence, counter: Counter, seen: Occurrence[Change]) -> Gap | None:
    schema, (before, after) = evidence.schema, around(seen)
    hook = evidence.derived(WriteLog).hook_of(seen)
    own = hook is not None and same_table(schema, hook.action.model, counter.child)
    writes = [
        event
        for event in (*before, *after)
        if isinstance(event.action, Write) and event.action.op != "update"
        if same_table(schema, event.action.model, counter.child)
    ]
    if hook and own and hook.action.before and hook.action.on != ("update",):
        site, deletes = seen.event.chain[0], "delete" in hook.action.on
    elif writes and writes[0] in after and not writes[0].action.bulk and seen.event.loop is None:
        site, deletes = (
            writes[0].chain[parting(seen.event, writes[0])],
            writes[0].action.op == "delete",
        )
        if writes[0].action.op == "save" and not own:
            return None  # it may be an edit that does not matter
    else:
        return None
    transition: Transition = "delete" if deletes else "insert"
    hooks = {one.hook for one in counter.kept_on(transition)} - {None, hook and hook.event.site}
    if hooks or any(getattr(event.action, "field", "") == counter.field for event in after):
        return None
    grade = Grade("error" if own and counter.certain else "warning", "no recount follows the write")
    counted = seen.action.counted
    conditions = (*counted.filters, *counted.optional) if counted else ()
    tested = definitions.columns_of([*_exclusions(conditions)])
    if not {"pk", *schema[counter.child].primary_key}.isdisjoint(tested):
        grade = grade.doubted("the recount tests the primary key, and may leave this row out")
    grade = grade.doubted(adjustments.possible_recount(evidence, counter, seen))
    grade = grade.doubted(hints.ordinal(counter.field))  # a count before the insert is a position
    return Gap(transition, grade.doubted(hints.test_code(site.path)), "", seen, site)


def _missed(evidence: Evidence, counter: Counter, gap: Gap) -> str:
    parent = evidence.schema[counter.model].name
    happenings = {"delete": "it is deleted", "move": f"it moves to another `{parent}`"}
    happenings["insert"] = "it is inserted elsewhere"
    return happenings.get(gap.transition, f"its `{gap.field}` changes")


def check(evidence: Evidence) -> Iterator[Finding]:
    # Of a count and a sum that share their code, the finding names the count.
    for counter in sorted(counters(evidence), key=lambda one: not one.counts_rows):
        child, cost = evidence.schema[counter.child].name, f"a wrong `{counter.name}`"
        for gap in early_recounts(evidence, counter):
            seen, site = gap.seen, gap.site
            assert seen is not None and site is not None
            ends = "ends" if gap.grade.level == "error" else "may end"
            yield evidence.finding(
                RULE.code,
                seen,
                site,
                f"`{counter.name}` {ends} up off by one: it is recounted before the "
                f"`{child}` is written",
                f"Recount `{counter.field}` after the write",
                [(seen.event.site, "the recount"), (counter.site, "the counter")],
                routes=[evidence.route(seen, gap.grade, [site])],
                cost=cost,
                tables=[counter.child],
            )
        rises = counter.kept_on("insert")
        if not rises:
            continue
        rise = min(rises, key=lambda one: (one.hook is None, not one.is_bump, one.site))
        if not (found := gaps(evidence, counter)):
            evidence.silent(
                RULE.code, rise.site, "the counter follows all that the project is seen to do"
            )
            continue
        told = [gap for gap in found if gap.grade.level != "advice"] or found
        callers = [gap for gap in told if gap.seen and len(gap.seen.event.chain) > 1]
        only_deletes = {gap.transition for gap in told} == {"delete"}
        missed = " or ".join([*dict.fromkeys(_missed(evidence, counter, gap) for gap in told)][:2])
        yield evidence.finding(
            RULE.code,
            None,
            rise.site,
            f"`{counter.name}` {'drifts' if found[0].grade.level == 'error' else 'may drift'}: it "
            f"follows a new `{child}` here, but not when {missed}",
            f"Adjust or recount `{counter.field}` then too, or run the code that "
            f"`pagelint counters --reconcile {counter.name}` prints on a schedule",
            [
                (counter.site, "the counter"),
                *((gap.site, f"here {_missed(evidence, counter, gap)}") for gap in told),
                *((gap.seen.event.chain[0], "reached from here") for gap in callers if gap.seen),
            ],
            partial(recounts.on_delete, evidence, rise.site, counter) if only_deletes else None,
            routes=[evidence.route(gap.seen or rise.site, gap.grade, [rise.site]) for gap in found],
            cost=cost,
            tables=[counter.child],
        )


RULE = Rule(
    code="PGL304",
    name="counter-missed-transition",
    summary="A counter rises with new rows but misses their deletion, move or change.",
    why="""\
The insert is the easy part. A counted row is also deleted, by admin pages and cascades too, or it
is marked as deleted, given to another parent, or changed so that it no longer counts. A counter
that misses one of these drifts for good. So does one that is kept beside some inserts and not
others, or recounted just before the write instead of after it. The last is advice if the column is
named like a position.""",
    silent="""\
- Tallies with no rows behind them, such as views.
- Moves and changes that the project is not seen to make.
- Counters kept by plain code beside each insert, if the project is not seen to delete the rows.""",
    fix="""\
Shown for a missed deletion in Django, if the counter's definition is certain: a receiver that
recounts it.""",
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
