"""For one counter, each thing that has to hold for it to stay right and cheap."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from pagelint.flow.values.query import Condition
from pagelint.judge.counters.backfills import backfills
from pagelint.judge.counters.bypasses import bypasses
from pagelint.judge.counters.definitions import doubt
from pagelint.judge.counters.model import Counter, Definition, Transition, Upkeep
from pagelint.judge.counters.saves import cascades, save_hooks
from pagelint.judge.counters.transitions import gaps, reconciliations
from pagelint.judge.evidence import Evidence
from pagelint.judge.indexes.counters import use_of
from pagelint.source.places import Span

Status = Literal["ok", "problem", "note"]
_KEEPERS = {
    "override": "a save or delete override",
    "signal": "a signal or event",
    "link": "a many-to-many signal",
    "statement": "a statement event",
    "trigger": "a database trigger",
    "custom": "the project's own signal",
    "inline": "code beside the write",
}


@dataclass
class Check:
    name: str
    status: Status
    message: str
    places: list[Span] = field(default_factory=list)


def _check(name: str, status: Status, message: str, sites: Iterable[Span | None] = ()) -> Check:
    return Check(name, status, message, sorted({site for site in sites if site}))


def checklist(evidence: Evidence, counter: Counter) -> list[Check]:
    """A tally of events has no rows, and so none of the checks that are about rows."""
    checks = [_default(evidence, counter)]
    if counter.definition is not None:
        checks += _transitions(evidence, counter, counter.definition)
        checks += [check(evidence, counter) for check in (_backfill, _bypasses, _reconciliation)]
    return [*checks, _parent_hooks(evidence, counter), _index(evidence, counter)]


def meaning(evidence: Evidence, counter: Counter) -> str:
    definition = counter.definition
    if definition is None:
        return "is raised, but no rows are seen to stand behind it"
    rows = evidence.rows_of(definition.child)
    text = f"sums `{definition.summed}` of {rows}" if definition.summed else f"counts {rows}"
    if definition.link == "many" and definition.relation:
        text = f"counts the links of `{definition.relation}`"
    elif definition.link == "generic":
        text += " by a generic relation"
    elif definition.key:
        text += f" {'through' if definition.link == 'path' else 'by'} `{definition.key}`"
    if definition.conditions:
        text += f" where {' and '.join(map(render, definition.conditions))}"
    why = doubt(counter, definition)
    return f"{text} (not certain: {why})" if why else text


def render(condition: Condition) -> str:
    if condition.parts:
        joined = (" or " if condition.op == "or" else " and ").join(map(render, condition.parts))
        return f"{'not ' * (condition.op == 'not')}({joined})"
    # A joined table's column is "path::Model:name".
    operand, column = condition.operand, condition.column.rpartition("::")[2].replace(":", ".")
    if operand is None or not operand.is_constant or condition.op == "other":
        return f"{column} ...".lstrip()
    if condition.op == "null":
        return f"{column} is {'' if operand.constant else 'not '}null"
    return f"{column} {condition.op} {operand.constant!r}"


def _default(evidence: Evidence, counter: Counter) -> Check:
    column = evidence.schema[counter.model].fields.get(counter.field)
    if column is None:
        return Check("default", "note", "its column is not in sight")
    faults = ["nullable"] * column.null + ["no zero default"] * counter.lacks_zero(column)
    if faults:
        return _check("default", "problem", ", ".join(faults), [column.site])
    if column.default not in (0, "0"):
        return _check("default", "note", "not null, but not seen to start at zero", [column.site])
    return Check("default", "ok", "not null, with a zero default")


def _keepers(kept: list[Upkeep]) -> str:
    return ", ".join(sorted({one.library or _KEEPERS[one.kind] for one in kept}))


def _recounts_one_parent(upkeep: Upkeep) -> bool:
    in_python_hook = upkeep.hook is not None and upkeep.kind != "trigger"
    return in_python_hook and upkeep.seen is not None and upkeep.seen.action.how == "recount"


def _transitions(evidence: Evidence, counter: Counter, definition: Definition) -> Iterator[Check]:
    missed = gaps(evidence, counter)
    transitions: tuple[Transition, ...] = ("insert", "delete", "move", "condition")
    for name in transitions:
        kept, own = counter.kept_on(name), [gap for gap in missed if gap.transition == name]
        if own:
            change = f"a change of `{own[0].field}`" if own[0].field else "a deletion"
            yield _check(name, "problem", f"{change} is not followed", (gap.site for gap in own))
        elif name == "condition" and counter.watched <= {definition.key, "content_type"}:
            yield Check(name, "ok", "it has no condition")
        elif name == "move" and kept and all(map(_recounts_one_parent, kept)):
            message = "a save recounts, but the parent that the row left is not seen to be included"
            yield _check(name, "note", message, (one.site for one in kept))
        elif kept:
            yield _check(name, "ok", f"kept by {_keepers(kept)}", (one.site for one in kept))
        elif counter.recounts:
            sites = (seen.event.site for seen in counter.recounts)
            yield _check(name, "note", "only where the code calls for a recount", sites)
        else:
            yield Check(name, "note", "nothing in sight keeps it")


def _backfill(evidence: Evidence, counter: Counter) -> Check:
    found = list(backfills(evidence, counter))
    if missing := [one.site for one in found if one.state == "missing"]:
        return _check("backfill", "problem", "added over existing rows, never filled", missing)
    if filled := [one.filled_by for one in found if one.state == "filled"]:
        return _check("backfill", "ok", "filled after it was added", filled)
    if found:
        return _check("backfill", "ok", "added before there were rows", (f.site for f in found))
    return Check("backfill", "note", "no migration in sight adds it to an existing table")


def _bypasses(evidence: Evidence, counter: Counter) -> Check:
    sites = [
        site
        for site, group in bypasses(evidence).items()
        if any(one.counter is counter for one in group)
    ]
    if sites:
        return _check("bypasses", "problem", "writes skip what keeps it", sites)
    return Check("bypasses", "ok", "no write in sight skips what keeps it")


def _reconciliation(evidence: Evidence, counter: Counter) -> Check:
    if jobs := [seen.root.site for seen in reconciliations(evidence, counter)]:
        return _check("reconciliation", "ok", "a job or command recounts it", jobs)
    return Check("reconciliation", "note", "no job or command recounts it")


def _parent_hooks(evidence: Evidence, counter: Counter) -> Check:
    found = list(cascades(evidence, counter))
    hooks = [seen.event.site for seen in save_hooks(evidence, counter.model)]
    if found:
        sites = [*(one.save for one in found), *hooks]
        return _check("parent-hooks", "problem", "a bump's full save fires its hooks", sites)
    if hooks and any(seen.action.pending for seen in counter.changes):
        return _check("parent-hooks", "note", "saving it through the object fires hooks", hooks)
    return Check("parent-hooks", "ok", "a bump fires none")


def _index(evidence: Evidence, counter: Counter) -> Check:
    model = evidence.schema[counter.model]
    if counter.field not in model.fields:
        return Check("index", "note", "its column is not in sight")
    use = use_of(evidence, model, counter.field)
    declared = [index.site for index in use.indexes]
    if use.unserved:
        sites = (sort.site for sort in use.unserved)
        return _check("index", "problem", "sorted on, but no index serves the sort", sites)
    if use.is_wasted:
        return _check("index", "problem", "indexed, but never searched or sorted on", declared)
    if use.indexes:
        return _check("index", "ok", "indexed, and a filter or an order names it", declared)
    if use.maybe_searched:
        return Check("index", "note", "not indexed, though a filter or an order names it")
    return Check("index", "ok", "not indexed, and not searched")
