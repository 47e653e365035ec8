"""PGL302: a change of a counter that a concurrent one can undo."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from pagelint.findings import Finding, Grade
from pagelint.fixes.counters import bumps
from pagelint.flow.events.trace import Event
from pagelint.flow.events.writes import (
    Change,
    Edited,
    Lock,
    Reload,
    Write,
)
from pagelint.judge.blame import Verdict, causes
from pagelint.judge.counters import contention, guards
from pagelint.judge.counters.declared import is_denied
from pagelint.judge.counters.inference import find
from pagelint.judge.counters.model import (
    Race,
)
from pagelint.judge.counters.saves import is_rebound, stores
from pagelint.judge.counters.writes import WriteLog, around, parting, same_table
from pagelint.judge.counting import place_names
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.orms import orm_named
from pagelint.project import hints
from pagelint.project.mentions import mentions_at
from pagelint.rules.rule import Rule
from pagelint.source.places import Span

_NOT_SAVED = "the sum is not seen to be saved"


def lost_updates(evidence: Evidence) -> dict[Occurrence[Change], Race | str]:
    """For each sum that is done in Python: how it is stored, or why no change can be lost."""
    log = evidence.derived(WriteLog)
    found = {s: _judge(evidence, s) for s in log.in_context(Change) if _is_python_sum(evidence, s)}
    # A far caller may reach the sum and have no depth left for the save; a nearer one sees both.
    settled = {seen.event.site for seen, verdict in found.items() if verdict != _NOT_SAVED}
    unsettled = {seen.event.site for seen in found} - settled
    for seen in log.all(Change):
        if seen.event.site in unsettled and _is_python_sum(evidence, seen):
            found[seen] = _judge(evidence, seen)
    return found


def _is_python_sum(evidence: Evidence, seen: Occurrence[Change]) -> bool:
    change = seen.action
    plain = change.how == "add" and not change.atomic
    return plain and not is_denied(evidence, change.model, change.field)


def _judge(evidence: Evidence, seen: Occurrence[Change]) -> Race | str:
    change, (before, after) = seen.action, around(seen)
    if any(one.op == "=" and one.column == change.field for one in change.filters):
        return "it is only written if nobody has changed it meanwhile"
    locks = [event.action.model for event in before if isinstance(event.action, Lock)]
    if change.locked or any(same_table(evidence.schema, key, change.model) for key in locks):
        return "the row is locked, or has a version column"
    if not _is_stale(evidence, seen, before):
        return "the sum does not start from a number that others can change"
    if not change.pending:
        return Race(seen, None)
    for event in after:
        reloaded = isinstance(event.action, Reload) and event.action.row == change.row
        if reloaded or _replaces(event, seen):
            return "the sum is replaced before it is saved"
        if stores(evidence, event, seen):
            return Race(seen, event)
    flushed = orm_named(change.orm).unit_of_work and not change.guessed
    return Race(seen, None) if flushed else _NOT_SAVED


def _is_stale(evidence: Evidence, seen: Occurrence[Change], before: list[Event[Any]]) -> bool:
    """Whether the sum starts from what the database held a while ago."""
    change = seen.action
    for event in reversed(before):
        if isinstance(event.action, Reload) and event.action.row == change.row:
            return True
        if _replaces(event, seen) or _creates(evidence, event, seen):
            return False
    return bool(change.row) and not change.new


def _creates(evidence: Evidence, event: Event[Any], seen: Occurrence[Change]) -> bool:
    """Whether the event surely inserts the very row, which nobody else then knows of."""
    write, change = event.action, seen.action
    return (
        isinstance(write, Write)
        and (write.op, write.model, write.row) == ("insert", change.model, change.row)
        and not (write.skips or write.bulk)
        and set(event.tests) <= set(seen.event.tests)
        and not is_rebound(evidence, change.row, event, seen.event)
    )


def _same_cell(action: object, change: Change) -> bool:
    return isinstance(action, Change) and (action.row, action.field) == (change.row, change.field)


def _replaces(event: Event[Any], seen: Occurrence[Change]) -> bool:
    """Whether the event surely gives the attribute a value that does not rest on its old one."""
    action = event.action
    return (
        _same_cell(action, seen.action)
        and action.pending
        and (action.how != "add" or action.atomic)
        and set(event.tests) <= set(seen.event.tests)
    )


def _after_resets(evidence: Evidence) -> set[Span]:
    """By place, since a far caller may have no depth left to see the reset."""
    sums = (s for s in evidence.derived(WriteLog).all(Change) if _is_python_sum(evidence, s))
    return {s.event.site for s in sums if any(_resets(event, s) for event in around(s)[0])}


def _resets(event: Event[Any], seen: Occurrence[Change]) -> bool:
    """Whether a mere flag decides to assign it. After a test of the row, the sum still races."""
    action = event.action
    if not (_same_cell(action, seen.action) and action.pending and action.how == "set"):
        return False
    tests = set(event.tests) - set(seen.event.tests)
    return all(one.test.op == "path" and len(one.test.path) == 1 for one in tests)


def grade(evidence: Evidence, seen: Occurrence[Change]) -> Grade:
    change = seen.action
    counter = find(evidence, change.model, change.field)
    field = evidence.schema[change.model].fields.get(change.field)
    found = Grade("warning", "nothing in sight keeps two requests from doing this at once")
    if counter and counter.certain and not change.guessed:
        found = Grade("error", "a lost change leaves the counter different from its rows")
    if found.level != "error":
        in_background = not seen.root.handler and hints.BACKGROUND(place_names(evidence, seen.root))
        found = found.doubted(hints.RETRIES(change.field) if in_background else "")
        found = found.doubted(hints.VERSION_STAMP(change.field)).doubted(_stamp(evidence, seen))
        found = found.doubted(contention.single_writer(evidence, seen))
        # As in `for item in items: job.done += 1; job.save()`.
        if seen.event.in_loop == 1 and change.pending and change.row and not change.of_item:
            found = found.doubted("a loop counts its own progress in one row")
    # A script or a cron job does not run beside itself.
    writers = (
        one.root.site.path
        for one in evidence.derived(WriteLog).in_context(Change)
        if (one.action.model, one.action.field, one.action.how)
        == (change.model, change.field, "add")
    )
    if hints.runs_alone(seen.root.site.path) and all(map(hints.runs_alone, writers)):
        found = found.doubted("only a script or a cron job adds to it")
    if counter is None:
        whole = field.kind == "integer" if field else change.step == "one"
        if not (whole or hints.COUNTING(change.field) or hints.RUNNING_TOTAL(change.field)):
            found = found.doubted("nothing shows that the column is a running total")
        found = found.doubted(hints.ordinal(change.field))
    if seen.event.site in evidence.derived(_after_resets):
        found = found.doubted("a branch before it sets the number anew, so this may be a recount")
    return found.doubted(_possible_lock(evidence, seen)).doubted(
        hints.test_code(seen.root.site.path)
    )


def _stamp(evidence: Evidence, seen: Occurrence[Change]) -> str:
    """As in `if row.last_day < today: row.streak += 1; row.last_day = today`."""
    fields, tested = evidence.schema[seen.action.model].fields, set(guards.names(seen.event))
    for edit in (event.action for event in around(seen)[1]):
        own = isinstance(edit, Edited) and edit.row == seen.action.row and edit.field in tested
        if own and getattr(fields.get(edit.field), "kind", "") == "time":
            return f"`{edit.field}` guards it and is saved too, so racers may count one event"
    return ""


def _possible_lock(evidence: Evidence, seen: Occurrence[Change]) -> str:
    schema, change = evidence.schema, seen.action
    locks = {event.action.model for event in around(seen)[0] if isinstance(event.action, Lock)}
    owners = {f.target for f in schema[change.model].fields.values() if f.target and not f.null}
    if parents := sorted(locks & owners):
        return f"a `{schema[parents[0]].name}` row is locked first, which may be its parent"
    if any(key not in schema.models for key in locks):
        return "a row of an unknown model is locked first"
    for site in seen.event.chain:
        function = mentions_at(evidence.index, site)
        names = function.managers(site) + list(function.decorators)
        # A lock that flow has seen is on another table.
        names += [] if locks else sorted(filter(hints.DATABASE_LOCK, function.names(0, site.start)))
        if reason := next(filter(None, map(hints.LOCKING, names)), ""):
            return (
                reason if reason.isprintable() and len(reason) < 120 else "SQL takes a lock first"
            )
    return ""


def erased_bumps(evidence: Evidence) -> dict[Span, list[Race]]:
    """Saves of a whole object that put back the number from before a bump in the database."""
    found: dict[Span, list[Race]] = {}
    for seen in evidence.derived(WriteLog).all(Change):
        change = seen.action
        if change.how != "add" or change.pending or not change.atomic or change.row[:1] in "~":
            continue
        before, after = around(seen)
        if is_denied(evidence, change.model, change.field) or any(
            _same_cell(event.action, change) and event.action.pending for event in before
        ):
            continue
        for event in after:
            action = event.action
            if isinstance(action, Reload) and f"{change.row}.".startswith(f"{action.row}."):
                break
            if _same_cell(action, change) and action.pending:
                break
            whole = isinstance(action, Write) and action.columns is None
            if whole and stores(evidence, event, seen):
                site = event.chain[parting(seen.event, event)]
                found.setdefault(site, []).append(Race(seen, event))
                break
    return found


def _places(evidence: Evidence, judged: dict[Occurrence[Change], Race | str]) -> dict[Span, Span]:
    """Sums on one row that one save stores have one cause, and stand at the first of them."""
    every = sorted(evidence.derived(WriteLog).all(Change), key=lambda one: -one.event.depth)
    nearest = {seen.event.site: seen for seen in every}
    firsts: dict[object, Span] = {}
    places: dict[Span, Span] = {}
    for seen in sorted(judged, key=lambda one: (one.event.site, one.event.depth)):
        if isinstance(race := judged[seen], Race) and seen.event.site not in places:
            own = nearest[seen.event.site]
            function = mentions_at(evidence.index, seen.event.site).extent
            is_advice = grade(evidence, seen).level == "advice"
            key = function, own.action.row, race.save and race.save.site, is_advice
            places[seen.event.site] = firsts.setdefault(key, seen.event.site)
    return places


def check(evidence: Evidence) -> Iterator[Finding]:
    def name(change: Change) -> str:
        return "`" + f"{evidence.schema[change.model].name}.{change.field}".lstrip(".") + "`"

    judged = evidence.derived(lost_updates)

    def verdict(seen: Occurrence[Change]) -> Verdict:
        return found if isinstance(found := judged[seen], str) else grade(evidence, seen)

    places = _places(evidence, judged)
    for cause in causes(evidence, RULE.code, judged, verdict, lambda s: places[s.event.site]):
        uses = sorted(cause.uses, key=lambda seen: seen.event.site)
        found_races = (one for one in map(judged.get, uses) if isinstance(one, Race))
        group = list({race.seen.event.site: race for race in [*found_races][::-1]}.values())[::-1]
        race, counter = group[0], name(group[0].seen.action)
        more = f", as {'is' if len(group) == 2 else 'are'} {len(group) - 1} more" * (len(group) > 1)
        yield cause.finding(
            f"Of two concurrent changes of {counter} one is lost: it is changed in Python and "
            f"saved{more}",
            f"Let the database add to {counter}, or lock the row before it is read",
            [
                *((one.seen.event.site, f"so is {name(one.seen.action)}") for one in group[1:]),
                (race.save.site if race.save else None, "it is stored here"),
            ],
            partial(bumps.atomic, evidence, group),
            cost=f"lost changes of {counter}",
            tables=[race.seen.action.model],
        )
    for site, races in evidence.derived(erased_bumps).items():
        race, counter = races[0], name(races[0].seen.action)
        found = Grade("error", "the object was loaded before the change, and all of it is saved")
        if race.seen.action.guessed or (race.save and race.save.action.guessed):
            found = found.doubted("the saved object's model is inferred from a name", "warning")
        yield evidence.finding(
            RULE.code,
            race.seen,
            site,
            f"The change just made to {counter} is erased: {evidence.quote(site)} writes back "
            "the old number",
            f"Read {counter} anew before the save, or save only the fields that changed",
            [(race.seen.event.site, "the database changes it here")],
            partial(bumps.spared, evidence, site, race),
            routes=[evidence.route(one.seen, found, [site]) for one in races],
            cost=f"an erased change of {counter}",
            tables=[race.seen.action.model],
        )


RULE = Rule(
    code="PGL302",
    name="racy-counter-update",
    summary="A counter is changed in Python and saved, so concurrent changes are lost.",
    why="""\
Two requests read 7, both add 1, and both write 8. A transaction does not help at the usual
isolation level; a row lock does, and so does a sum that the database works out. That has a trap
of its own: a full `save()` of an object loaded before the sum writes the old number back.

It is advice where two writers seldom meet: in one user's own record of something, in a script, in a
loop that no request or task starts, or in a job's log of its own runs. So it is on a page for
staff, unless the column is money or stock, and for a number of attempts that is no limit. A sum
that a flag may start anew is advice too, as it may be a recount.""",
    silent="""\
- Rows that are new, guarded by a version column, or locked: by their own query, by an earlier one
  on their table, or through the locked parent that they are picked by.
- Database expressions, such as `F("n") + 1` and `Model.n + 1`.
- Values that are never saved, or that were just recounted.
- Objects that are no models.""",
    fix="""\
Unsafe: the database does the sum, or the save that would erase it leaves the column as it is. That
needs a plain model, with no hook, validator or library that could meet the expression, and a row
that no other code reads. Otherwise code is shown: in Django a lock from the read to a nearby
save, and else an UPDATE for a session, or a save that does the sum and is followed by a read.""",
    bad="""\
from django.db import models


class Article(models.Model):
    views = models.IntegerField(default=0)


def record_view(pk):
    article = Article.objects.get(pk=pk)
    article.views += 1
    article.save()
""",
    good="""\
from django.db import models
from django.db.models import F


class Article(models.Model):
    views = models.IntegerField(default=0)


def record_view(pk):
    Article.objects.filter(pk=pk).update(views=F("views") + 1)
""",
    check=check,
)
