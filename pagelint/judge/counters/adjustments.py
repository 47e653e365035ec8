"""Finds what sets a counter right again: code near a write, hooks out of sight, and jobs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pagelint.flow.events.trace import Event
from pagelint.flow.events.writes import AnyColumn, Change, Occasion, Sent, Write
from pagelint.flow.values.query import PARAM
from pagelint.judge.counters import definitions, guards
from pagelint.judge.counters.inference import counters, counters_of
from pagelint.judge.counters.model import Counter, Transition, Upkeep
from pagelint.judge.counters.writes import WriteLog, around, same_table
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.project import hints
from pagelint.project.mentions import mentions_at
from pagelint.project.schema import FOREIGN, Schema
from pagelint.source.places import Span

# How many calls from a job its recount of all parents is looked for.
_DEEPEST_SWEEP = 2
# So many functions are called so that the name says nothing.
_COMMON = frozenset(("save", "delete", "handle", "get", "post", "run", "update", "create", "main"))


def keepers(counter: Counter, transition: Transition, columns: Iterable[str]) -> list[Upkeep]:
    """What would keep the counter if one object were saved with these columns changed."""
    return [
        one
        for one in counter.kept_on(transition)
        if transition in ("insert", "delete")
        or not one.hook
        or not one.seen
        or guards.runs_for_columns(one.seen.event, columns)
    ]


def meant_to_rise(evidence: Evidence, counter: Counter) -> str:
    """Why it may count the rows that there ever were, so that deletions do not concern it."""

    def falls(one: Counter) -> bool:
        return bool(one.recounts) or any(seen.action.sign <= 0 for seen in one.bumps)

    writes = () if falls(counter) else evidence.derived(WriteLog).of_model(Write, counter.child)
    deletions = {seen.event.site for seen in writes if seen.action.op == "delete"}
    if any(
        counter.field in mentions_at(evidence.index, site).names(0, site.end) for site in deletions
    ):
        return "nothing ever lowers it, and code that deletes reads it, as it would a sequence"
    others = [one for one in counters_of(evidence, counter.child) if one.model == counter.model]
    falling = [one for one in others if falls(one) and one is not counter and one.counts_rows]
    if falling and counter.counts_rows and not counter.certain and not falls(counter):
        return f"nothing ever lowers it, unlike `{falling[0].name}`, so it may be a lifetime total"
    return hints.tally(counter.field)


def only_presumed(counter: Counter, columns: Iterable[str]) -> str:
    """Why a soft deletion may not concern a counter that is kept by hand."""
    changed = counter.watched.intersection(columns)
    if not changed or changed - counter.presumed or any(u.hook for u in counter.upkeep):
        return ""
    return f"no code that keeps the counter tests `{min(changed)}`"


def unread_hook(evidence: Evidence, counter: Counter, occasion: Occasion, signals: bool) -> str:
    """Why a trigger, or one of the `signals`, may keep the counter though it is not seen to."""
    log = evidence.derived(WriteLog)
    known = {one.hook for one in counter.upkeep}
    methods = set(evidence.schema[counter.child].members) - _COMMON
    for seen in (*log.hooks_of(counter.child), *log.general):
        hook = seen.action
        if occasion not in hook.on:
            continue
        if hook.kind == "trigger" and not hook.events:
            return f"the trigger `{hook.key.rpartition(':')[2]}` can't be read, and may keep it"
        written = [e.action for e in hook.events if isinstance(e.action, Change)]
        is_read = any(w.field == counter.field for w in written)
        if is_read and all(getattr(e.action, "model", "") != FOREIGN for e in hook.events):
            continue
        if signals and hook.kind != "trigger" and seen.event.site not in known:
            function = mentions_at(evidence.index, seen.event.site)
            called = function.called() - _functions_of_others(evidence, counter)
            handed_on = not hook.model and not methods.isdisjoint(called)
            handed_on |= "save" in function.called() and _follows_own_save(log, counter)
            if handed_on or counter.field in function.names() or any(map(hints.recount, called)):
                return f"the hook `{function.name}` may keep it in a way that can't be followed"
    return ""


def _follows_own_save(log: WriteLog, counter: Counter) -> bool:
    """Whether a hook of the parent writes it, so that any save of a parent may recount."""
    hooks = filter(None, map(log.hook_of, counter.changes))
    return any(hook.action.model == counter.model for hook in hooks)


def goes_with(schema: Schema, counter: Counter, deleted: str) -> bool:
    """Whether deleting a row of that model may take the counter's own row along."""
    pending = [counter.model]
    for key in pending:
        if same_table(schema, key, deleted):
            return True
        for field in schema[key].fields.values():
            if field.target and field.target not in pending and "CASCADE" in field.on_delete:
                pending.append(field.target)
    return False


def possible_recount(evidence: Evidence, counter: Counter, seen: Occurrence[Any]) -> str:
    """Why later code that can't be followed may be a recount."""
    site = seen.event.site
    later = mentions_at(evidence.index, site).names(site.end + 1)
    followed = any(other.trace is seen.trace for other in counter.changes)
    if counter.field in later and not followed:
        return f"the code after it names `{counter.field}`, in a way that can't be followed"
    names = _called_after(evidence, seen) - _functions_of_others(evidence, counter)
    return next(filter(None, map(hints.recount, sorted(names))), "")


def _functions_of_others(evidence: Evidence, counter: Counter) -> set[str]:
    """Those that are seen to write counters, but not this one."""
    return evidence.derived(_all_recounting) - {_function(s) for s in counter.changes}


def _all_recounting(evidence: Evidence) -> set[str]:
    return {_function(seen) for counter in counters(evidence) for seen in counter.recounts}


def recounting_functions(counter: Counter) -> set[str]:
    """Their names, by which a call that flow could not follow is still recognised."""
    return {_function(seen) for seen in counter.recounts if seen.event.depth < 3} - _COMMON


def _function(seen: Occurrence[Any]) -> str:
    return seen.root.key.rpartition("::")[2].rpartition(".")[2].partition("@")[0]


def _called_after(evidence: Evidence, seen: Occurrence[Any]) -> set[str]:
    chain = seen.event.chain
    return {name for site in chain for name in mentions_at(evidence.index, site).called(site.end)}


def reconciliations(evidence: Evidence, counter: Counter) -> dict[Span, bool]:
    """The jobs and commands that recount any number of parents, and which seem to be scheduled."""
    sweeps: list[Occurrence[Any]] = [
        seen
        for seen in counter.recounts
        if seen.event.loop is not None or not (seen.action.pending or seen.action.row)
    ]
    if any(one.dynamic for one in counter.upkeep):
        sweeps += [s for s in evidence.all(AnyColumn) if s.action.how == "recount"]
    found = {}
    for seen in (seen for seen in sweeps if not seen.root.handler):
        site = seen.root.site
        names = " ".join((site.path, *mentions_at(evidence.index, site).decorators))
        if hints.COMMAND(names) and not hints.JOB(site.path.rpartition("/")[2]):
            found[site] = False
        elif hints.JOB(names) and not _picks_by_argument(seen):
            found[site] = True
    return found


def _picks_by_argument(seen: Occurrence[Any]) -> bool:
    """As a task does that is queued for one event, and so leaves the other parents alone."""
    query = seen.event.loop.query if seen.event.loop else None
    filters = (*getattr(seen.action, "filters", ()), *(query.filters if query else ()))
    far = seen.event.depth > _DEEPEST_SWEEP
    return far or any(one.operand and one.operand.flags & PARAM for one in filters)


def scheduled_recount(evidence: Evidence, counter: Counter) -> str:
    jobs = [site for site, is_job in reconciliations(evidence, counter).items() if is_job]
    name = mentions_at(evidence.index, jobs[0]).name if jobs else ""
    return f"`{name}` recounts it, and looks like a scheduled job" if jobs else ""


def is_compensated(
    evidence: Evidence, counter: Counter, seen: Occurrence[Any], transition: Transition
) -> bool:
    """Whether the code around the event sets the counter right, or does away with its row."""
    before, after = around(seen)
    repeated = [event for event in before if event.loop and event.loop == seen.event.loop]
    own = {id(other.event) for other in counter.changes if other.trace is seen.trace}
    fired = {u.seen.event.chain for u in counter.upkeep if u.kind == "override" and u.seen}
    wrong_way = {"insert": -1, "delete": 1}.get(transition) if counter.counts_rows else None
    for event in (*before, *after):
        change = event.action
        if id(event) in own and (change.how != "recount" or event in after or event in repeated):
            # The bump for another row, by its own `save`, makes up for nothing.
            others = any(event.chain[-len(chain) :] == chain != event.chain for chain in fired)
            if change.how != "add" or not (others or change.sign == wrong_way):
                return True
    if any(_compensates_by_hook(evidence, counter, event) for event in after):
        return True
    hook = evidence.derived(WriteLog).hook_of(seen)
    deleted = [hook.action.model] if hook and hook.action.on == ("delete",) else []
    deletions = [e.action for e in (*before, *after) if getattr(e.action, "op", "") == "delete"]
    deleted += [write.model for write in deletions]
    if transition != "insert" and (
        any(_owns(evidence.schema, counter, seen, key) for key in deleted)
        or any(_picks_alike(evidence.schema, counter, seen, write) for write in deletions)
    ):
        return True
    recounting = recounting_functions(counter)
    return _is_parents_doing(evidence, counter, seen) or not recounting.isdisjoint(
        _called_after(evidence, seen)
    )


def _owns(schema: Schema, counter: Counter, seen: Occurrence[Any], deleted: str) -> bool:
    """Whether the rows that it writes may be just those of a parent that is being deleted."""
    if same_table(schema, deleted, counter.child) or not goes_with(schema, counter, deleted):
        return False
    return not same_table(schema, deleted, counter.model) or _is_of_one_parent(counter, seen)


def _picks_alike(schema: Schema, counter: Counter, seen: Occurrence[Any], deletion: Write) -> bool:
    """Whether the parents are deleted by the same columns, as all of a forum's topics and posts."""
    own = set(definitions.columns_of(getattr(seen.action, "filters", ())))
    same = own == set(definitions.columns_of(deletion.filters))
    return deletion.bulk and same and same_table(schema, deletion.model, counter.model)


def _is_of_one_parent(counter: Counter, seen: Occurrence[Any]) -> bool:
    """Whether the rows may be picked by their parent; not if they are plainly picked otherwise."""
    key = counter.definition.key if counter.definition else ""
    filters = getattr(seen.action, "filters", ())
    columns = [one.column.partition(".")[0] for one in filters if not one.parts]
    return not key or not filters or key in columns or "" in columns


def _compensates_by_hook(evidence: Evidence, counter: Counter, event: Event[Any]) -> bool:
    later, schema = event.action, evidence.schema
    if isinstance(later, AnyColumn):
        return any(one.dynamic for one in counter.upkeep)
    if not isinstance(later, Write):
        return False
    if later.api == "send":
        return same_table(schema, later.model or counter.child, counter.child)
    return any(
        hook.action.kind in later.fires
        and same_table(schema, hook.action.model, later.model)
        and ("delete" in hook.action.on) == (later.op == "delete")
        for seen in counter.recounts
        if (hook := evidence.derived(WriteLog).hook_of(seen))
    )


def _is_parents_doing(evidence: Evidence, counter: Counter, seen: Occurrence[Any]) -> bool:
    """Whether a parent asks for it by a signal, from a method whose callers are out of sight."""
    signals = [event for event in seen.trace.events if isinstance(event.action, Sent)]
    return _is_of_one_parent(counter, seen) and any(
        event.chain == seen.event.chain[: len(event.chain)]
        and same_table(evidence.schema, event.action.sender, counter.model)
        and counter.recounts
        for event in signals
    )
