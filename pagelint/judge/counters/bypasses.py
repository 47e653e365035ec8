"""Finds the writes that go around what keeps a counter."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pagelint.flow.events.trace import Event
from pagelint.flow.events.writes import Occasion, Sent, Write, link_model
from pagelint.judge.blame import blame
from pagelint.judge.counters import definitions
from pagelint.judge.counters.inference import counters, counters_of
from pagelint.judge.counters.ledger import Ledger, around, same_table
from pagelint.judge.counters.model import Counter, Transition, Upkeep
from pagelint.judge.counters.upkeep import hooked_model
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.project import hints
from pagelint.project.schema import Schema
from pagelint.source.places import Span
from pagelint.syntax.outlines import body_at

_OCCASIONS: dict[Transition, Occasion] = {
    "insert": "insert",
    "delete": "delete",
    "move": "update",
    "condition": "update",
}
# So many functions are called so that the name says nothing.
_COMMON = frozenset(("save", "delete", "handle", "get", "post", "run", "update", "create", "main"))


@dataclass(slots=True)
class Bypass:
    counter: Counter
    seen: Occurrence[Write]
    transition: Transition
    # What would have kept the counter, or what keeps it otherwise.
    skipped: Upkeep
    # The counted rows go with those that it deletes.
    cascades: bool = False


def bypasses(evidence: Evidence) -> dict[Span, list[Bypass]]:
    """By the place where each is to be mended."""
    return evidence.derived(_bypasses)


def _bypasses(evidence: Evidence) -> dict[Span, list[Bypass]]:
    kept = any(counter.upkeep for counter in counters(evidence))
    writes = evidence.derived(Ledger).in_context(Write) if kept else []
    writes = [seen for seen in writes if seen.action.op != "save" and seen.action.api != "send"]
    found = {seen: _judge(evidence, seen) for seen in writes}
    blamed = blame(writes, lambda seen: bool(found[seen]))
    return {site: [b for seen in group for b in found[seen]] for site, group in blamed.items()}


def _judge(evidence: Evidence, seen: Occurrence[Write]) -> list[Bypass]:
    write, model = seen.action, evidence.schema[seen.action.model]
    near = counters_of(evidence, write.model)
    if write.op == "delete":
        dependent = evidence.derived(_by_owner)
        near = near + [one for key in (model.key, *model.bases) for one in dependent.get(key, ())]
    kept = [counter for counter in dict.fromkeys(near) if counter.upkeep]
    found = [b for counter in kept if (b := _bypass(evidence, counter, seen))]
    if not found or _is_handed_over(evidence, seen):
        return []
    mended = [b for b in found if is_compensated(evidence, b.counter, seen, b.transition)]
    # Whoever mends one parent's counter has thought of counters, and other parents may well be
    # out of the question; a second counter on the same parent has been forgotten.
    parents = {bypass.counter.model for bypass in mended}
    return [b for b in found if b not in mended and (not mended or b.counter.model in parents)]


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


def _bypass(evidence: Evidence, counter: Counter, seen: Occurrence[Write]) -> Bypass | None:
    schema, write = evidence.schema, seen.action
    # Even one link that is written as a row sends no many-to-many signal.
    around_links = {upkeep.kind for upkeep in counter.upkeep if upkeep.hook} == {"link"}
    direct = (write.bulk or around_links) and same_table(schema, write.model, counter.child)
    fires = write.fires if direct else _cascade(schema, counter, write)
    transition = _transition(counter, write) if direct else "delete"
    if fires is None or transition is None:
        return None
    if not direct and any(
        hooked_model(evidence, other) == write.model for other in counter.changes
    ):
        return None  # the deleted row's own hook sees to it
    keeping = counter.kept_on(transition)
    if not direct and not any(upkeep.hook for upkeep in keeping):
        return None
    if write.api != "TRUNCATE":
        fires = (*fires, "trigger")
    if any(upkeep.kind in fires for upkeep in keeping or counter.upkeep):
        return None  # a hook runs, or would if it were there, which is another mistake
    if "trigger" in fires and has_unread_trigger(evidence, counter, _OCCASIONS[transition]):
        return None
    if "signal" in fires and _is_passed_to_row(evidence, counter, _OCCASIONS[transition]):
        return None
    if transition == "delete" and not keeping and hints.is_tally(counter.field):
        return None
    skipped = min(keeping or counter.upkeep, key=lambda upkeep: upkeep.hook is None)
    return Bypass(counter, seen, transition, skipped, not direct)


def _is_passed_to_row(evidence: Evidence, counter: Counter, occasion: Occasion) -> bool:
    """Whether a receiver for every model calls a method of the row, which may keep the counter."""
    methods = set(evidence.schema[counter.child].members) - _COMMON
    return any(
        any(map(body_at(evidence.index, seen.event.site).calls, methods))
        for seen in evidence.derived(Ledger).general
        if seen.action.kind == "signal" and occasion in seen.action.on
    )


def has_unread_trigger(evidence: Evidence, counter: Counter, occasion: Occasion) -> bool:
    hooks = [seen.action for seen in evidence.derived(Ledger).hooks_of(counter.child)]
    return any(h.kind == "trigger" and occasion in h.on and not h.events for h in hooks)


def _transition(counter: Counter, write: Write) -> Transition | None:
    definition = counter.definition
    assert definition is not None
    if write.op in ("insert", "upsert"):
        return "insert"
    columns = set(write.columns or ()) & counter.watched
    if write.op == "update" and columns - {definition.key}:
        return "condition"
    wanted = {
        (c.op, c.column): c.operand for c in definition.conditions if definitions.is_constant(c)
    }
    for condition in definitions.plain(write.filters):
        other = wanted.get((condition.op, condition.column), condition.operand)
        excluded = condition.op in ("=", "null") and other != condition.operand
        if excluded and definitions.is_constant(condition):
            return None  # it only touches rows that are not counted
    return "delete" if write.op == "delete" else "move" if columns else None


def _cascade(schema: Schema, counter: Counter, write: Write) -> tuple[str, ...] | None:
    """The hooks that run for counted rows which go with the deleted ones; None if none go."""
    if write.op != "delete" or write.cascade is None or counter.definition is None:
        return None
    if same_table(schema, write.model, counter.child) or goes_with(schema, counter, write.model):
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


def _is_handed_over(evidence: Evidence, seen: Occurrence[Write]) -> bool:
    """Whether it goes on with a recount that is out of sight, to judge by a name."""
    return any(
        hints.recounts(name) and name not in evidence.derived(_known_functions)
        for name in _names_after(evidence, seen)
    )


def _known_functions(evidence: Evidence) -> set[str]:
    return {_function(seen) for counter in counters(evidence) for seen in counter.recounts}


def _function(seen: Occurrence[Any]) -> str:
    return seen.root.key.rpartition("::")[2].rpartition(".")[2].partition("@")[0]


def _names_after(evidence: Evidence, seen: Occurrence[Any]) -> set[str]:
    sites = [site for site in seen.event.chain if site.path.endswith(".py")]
    return {name for site in sites for name in body_at(evidence.index, site).others(site.end + 1)}


def is_compensated(
    evidence: Evidence, counter: Counter, seen: Occurrence[Any], transition: Transition
) -> bool:
    """Whether the code around the event sets the counter right, or does away with its row."""
    before, after = around(seen)
    repeated = [event for event in before if event.loop and event.loop == seen.event.loop]
    own = {id(other.event) for other in counter.changes if other.trace is seen.trace}
    fired = {u.seen.event.chain for u in counter.upkeep if u.kind == "override" and u.seen}
    wrong_way = {"insert": -1, "delete": 1}.get(transition)
    for event in (*before, *after):
        change = event.action
        if id(event) in own and (change.how != "recount" or event in after or event in repeated):
            # The bump for another row, by its own `save`, makes up for nothing.
            others = any(event.chain[-len(chain) :] == chain != event.chain for chain in fired)
            if change.how != "add" or not (others or change.sign == wrong_way):
                return True
    if any(_compensates_by_hook(evidence, counter, event) for event in after):
        return True
    hook = evidence.derived(Ledger).hook_of(seen)
    deleted = [hook.action.model] if hook and hook.action.on == ("delete",) else []
    deletions = [e.action for e in (*before, *after) if getattr(e.action, "op", "") == "delete"]
    deleted += [write.model for write in deletions]
    if transition != "insert" and (
        any(_owns(evidence.schema, counter, seen, key) for key in deleted)
        or any(_picks_alike(evidence.schema, counter, seen, write) for write in deletions)
    ):
        return True
    recounting = {_function(other) for other in counter.recounts if other.event.depth < 3} - _COMMON
    return _is_parents_doing(evidence, counter, seen) or not recounting.isdisjoint(
        _names_after(evidence, seen)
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
    if not isinstance(later, Write):
        return False
    if later.api == "send":
        return same_table(schema, later.model or counter.child, counter.child)
    return any(
        hook.action.kind in later.fires
        and same_table(schema, hook.action.model, later.model)
        and ("delete" in hook.action.on) == (later.op == "delete")
        for seen in counter.recounts
        if (hook := evidence.derived(Ledger).hook_of(seen))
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
