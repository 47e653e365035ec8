"""Works out what keeps a counter when its rows are inserted, deleted, moved or changed."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.flow.events.writes import HOOK_ROW, SOME, Change, Edited, Hook, Write
from pagelint.judge.counters import definitions, guards
from pagelint.judge.counters.model import Counter, Transition, Upkeep
from pagelint.judge.counters.writes import WriteLog, same_table
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.project import hints
from pagelint.project.schema import Schema
from pagelint.source.places import Span

# A write and a bump belong together if one function reaches both within so many calls.
NEAR = 2


def hooked_model(evidence: Evidence, seen: Occurrence[Change]) -> str:
    """The model whose hook makes the change. A hook for all models tests the row's class."""
    hook = evidence.derived(WriteLog).hook_of(seen)
    if hook is None or hook.action.model:
        return hook.action.model if hook else ""
    tested = filter(None, map(evidence.schema.named, guards.classes(seen.event)))
    return next((model.key for model in tested), "")


def gather(evidence: Evidence, counter: Counter) -> None:
    """Fill in the counter's `watched` and `upkeep`."""
    schema, log = evidence.schema, evidence.derived(WriteLog)
    shown = frozenset(_watched(evidence, counter))
    counter.presumed = frozenset(_soft_deletions(schema, counter)) - shown
    counter.watched = shown | counter.presumed
    found: dict[tuple[object, ...], Upkeep] = {}
    routine: set[Span] = set()
    for seen in sorted(counter.changes, key=lambda one: one.event.depth):
        hook, model = log.hook_of(seen), hooked_model(evidence, seen)
        own = same_table(schema, model, counter.child) and seen.action.row != HOOK_ROW
        if hook and (own or not model):
            on, kind = _in_hook(hook.action, seen), hook.action.kind
            new = Upkeep(seen.event.chain[0], kind, on, seen, hook.event.site)
        else:
            new = Upkeep(seen.event.site, "inline", frozenset(_beside(schema, counter, seen)), seen)
        if new.on:
            known = found.setdefault((new.site, new.kind, new.hook), new)
            known.on |= new.on
            if not hints.script(seen.root.site.path):
                routine.add(new.site)
    # What a hook does is not also the work of the code that fires it.
    hooked = {
        u.seen.event.site for u in found.values() if u.hook and u.seen and u.kind == "override"
    }
    for one in found.values():
        # A script that writes rows and then recounts does not mean that every write should.
        if one.kind == "inline" and not one.is_bump and one.site not in routine:
            continue
        if one.kind == "inline" and one.site in hooked:
            one.on -= {t for other in found.values() if other.hook for t in other.on}
        if one.on:
            counter.upkeep.append(one)


def _watched(evidence: Evidence, counter: Counter) -> Iterator[str]:
    schema, definition = evidence.schema, counter.definition
    assert definition is not None
    child = schema[definition.child]
    yield from filter(None, (definition.key, definition.summed, definition.distinct))
    yield from definitions.columns_of(definition.conditions)
    if definition.link == "generic":
        yield "content_type"
    if definition.settled:
        return
    for seen in counter.changes:
        change = seen.action
        if change.counted is not None and same_table(schema, change.counted.model, child.key):
            names = definitions.columns_of(change.counted.filters)
            yield from (name for name in names if name not in child.primary_key)
        elif change.how == "add" and same_table(schema, hooked_model(evidence, seen), child.key):
            yield from guards.fields_read(seen.event, child)
        elif change.how == "add" and change.sign < 0 and not seen.event.depth:
            yield from _set_beside(schema, counter, seen)


def _soft_deletions(schema: Schema, counter: Counter) -> Iterator[str]:
    settled = counter.definition is not None and counter.definition.settled
    if not (counter.recounts or counter.upkeep or settled):
        fields = schema[counter.child].fields.values()
        yield from filter(hints.REMOVED, (f.name for f in fields if f.kind in ("boolean", "time")))


def _set_beside(schema: Schema, counter: Counter, seen: Occurrence[Change]) -> Iterator[str]:
    """The flags of the child that the function sets as it lowers the counter."""
    fields = schema[counter.child].fields
    for event in seen.trace.events:
        action = event.action
        if not isinstance(action, Write | Edited) or event.depth:
            continue
        names = [action.field] if isinstance(action, Edited) else list(action.columns or ())
        if same_table(schema, action.model, counter.child):
            yield from (n for n in names if n in fields and fields[n].kind == "boolean")


def _in_hook(hook: Hook, seen: Occurrence[Change]) -> frozenset[Transition]:
    change, new = seen.action, guards.is_new(seen.event)
    sign = change.sign if change.how == "add" else 0
    on: set[Transition] = set()
    if "insert" in hook.on and sign >= 0 and new is not False:
        on.add("insert")
    if "delete" in hook.on and sign <= 0:
        on.add("delete")
    # Only a rise means that nothing is taken from the count.
    if "update" in hook.on and not new and sign <= 0:
        on.add("condition")
        if change.how == "add" or _reaches_old_parent(seen):
            on.add("move")
    return frozenset(on)


def _reaches_old_parent(seen: Occurrence[Change]) -> bool:
    """Whether a hook recounts more than the row's present parent."""
    own = seen.action
    places = {
        event.chain[0]
        for event in seen.trace.events
        if isinstance(event.action, Change)
        and (event.action.model, event.action.field) == (own.model, own.field)
    }
    several = not own.row and not any(condition.op == "=" for condition in own.filters)
    return len(places) > 1 or several or seen.event.loop is not None


def _beside(schema: Schema, counter: Counter, seen: Occurrence[Change]) -> Iterator[Transition]:
    change, definition = seen.action, counter.definition
    assert definition is not None
    if change.new or seen.event.depth > NEAR + 1:
        return
    sign = change.sign if change.how == "add" else 0
    for event in seen.trace.events:
        action = event.action
        if not isinstance(action, Write | Edited) or event.depth > NEAR:
            continue
        if not same_table(schema, action.model, counter.child):
            continue
        columns = {action.field} if isinstance(action, Edited) else set(action.columns or ())
        if definition.key in columns:
            yield "move"
        if columns & (counter.watched - {definition.key}):
            yield "condition"
        if isinstance(action, Write) and change.how != "set":
            whole = action.op == "save" and columns <= {SOME}
            if sign >= 0 and (action.op in ("insert", "upsert") or whole):
                yield "insert"
            elif sign <= 0 and action.op == "delete":
                yield "delete"
