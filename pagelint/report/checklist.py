"""For one counter, each thing that has to hold for it to stay right and cheap."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from pagelint.findings import Grade
from pagelint.flow.values.query import Condition
from pagelint.judge.counters.adjustments import reconciliations
from pagelint.judge.counters.definitions import doubt
from pagelint.judge.counters.model import SETTINGS, Counter, Definition, Race, Transition, Upkeep
from pagelint.judge.counters.saves import save_hooks
from pagelint.judge.evidence import Evidence
from pagelint.judge.indexes.counters import use_of
from pagelint.rules import pgl301_bulk_bypasses_counter as pgl301
from pagelint.rules import pgl302_racy_counter_update as pgl302
from pagelint.rules import pgl303_nullable_counter as pgl303
from pagelint.rules import pgl304_counter_missed_transition as pgl304
from pagelint.rules import pgl306_counter_without_backfill as pgl306
from pagelint.rules import pgl307_counter_save_cascade as pgl307
from pagelint.rules import pgl308_unguarded_counter_bump as pgl308
from pagelint.source.places import Span

# A "note" is anything that the code does not settle: what is not checked, and a rule's advice.
Status = Literal["ok", "problem", "note"]
# What is wrong, how sure that is, and where.
Fault = tuple[str, Grade, Span | None]
_KEEPERS = {
    "override": "a save or delete override",
    "signal": "a signal or event",
    "link": "a many-to-many signal",
    "statement": "a statement event",
    "query": "a bulk event",
    "trigger": "a database trigger",
    "custom": "the project's own signal",
    "inline": "code beside the write",
}
_HAPPENINGS = {"insert": "an insert", "delete": "a deletion"}


@dataclass
class Check:
    name: str
    status: Status
    message: str
    places: list[Span] = field(default_factory=list)


def _check(name: str, status: Status, message: str, sites: Iterable[Span | None] = ()) -> Check:
    return Check(name, status, message, sorted({site for site in sites if site}))


def _faulty(name: str, faults: Iterable[Fault]) -> Check | None:
    """The worst faults. If all are advice, a note with the reason."""
    found = sorted(faults, key=lambda fault: -fault[1].rank)
    if not found:
        return None
    if sure := [fault for fault in found if fault[1].level != "advice"]:
        message = "; ".join(dict.fromkeys(text for text, _, _ in sure))
        return _check(name, "problem", message, (site for _, _, site in sure))
    return _check(name, "note", f"{found[0][0]}, but {found[0][1].reason}", (f[2] for f in found))


def checklist(evidence: Evidence, counter: Counter) -> list[Check]:
    """A tally of events has no rows, and so none of the checks that are about rows."""
    checks = [_default(evidence, counter)]
    if counter.definition is not None:
        checks += _transitions(evidence, counter, counter.definition)
        checks += [check(evidence, counter) for check in (_backfill, _bypasses, _reconciliation)]
    return [*checks, *(check(evidence, counter) for check in (_bumps, _parent_hooks, _index))]


def meaning(evidence: Evidence, counter: Counter) -> str:
    definition = counter.definition
    if definition is None:
        return "is raised, but no rows are seen to stand behind it"
    rows = evidence.rows_of(definition.child)
    text = f"sums `{definition.summed}` of {rows}" if definition.summed else f"counts {rows}"
    if definition.distinct:
        text = f"counts the distinct `{definition.distinct}` of {rows}"
    if definition.link == "many" and definition.relation:
        text = f"counts the links of `{definition.relation}`"
    elif definition.link == "generic":
        text += " by a generic relation"
    elif definition.key:
        way = "through" if definition.link == "path" else "by"
        text += f" {way} `{definition.path or definition.key}`"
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
        return Check("default", "note", "not checked: its column is not in sight")
    found = pgl303.fault(evidence, counter, column)
    if faulty := _faulty("default", [(*found, column.site)] if found else []):
        return faulty
    if column.null:
        return _check("default", "note", "nullable, though nothing adds to it", [column.site])
    if not column.has_default or pgl303.start_of(counter, column) != 0:
        return _check("default", "note", "not null, but not seen to start at zero", [column.site])
    return Check("default", "ok", "not null, with a zero default")


def _is_assumed(counter: Counter) -> bool:
    return all(one.library == SETTINGS for one in counter.upkeep)


def _recounts_one_parent(upkeep: Upkeep) -> bool:
    in_python_hook = upkeep.hook is not None and upkeep.kind != "trigger"
    return in_python_hook and upkeep.seen is not None and upkeep.seen.action.how == "recount"


def _transitions(evidence: Evidence, counter: Counter, definition: Definition) -> Iterator[Check]:
    faults: dict[Transition, list[Fault]] = {
        "insert": [],
        "delete": [],
        "move": [],
        "condition": [],
    }
    for gap in pgl304.gaps(evidence, counter):
        happening = _HAPPENINGS.get(gap.transition, f"a change of `{gap.field}`")
        faults[gap.transition].append((f"{happening} is not followed", gap.grade, gap.site))
    for early in pgl304.early_recounts(evidence, counter):
        faults[early.transition].append(("recounted before the write", early.grade, early.site))
    for name, own in faults.items():
        kept = counter.kept_on(name)
        sites = [one.site for one in kept]
        keepers = ", ".join(sorted({one.library or _KEEPERS[one.kind] for one in kept}))
        plain = name == "condition" and counter.watched <= {definition.key, "content_type"}
        if faulty := _faulty(name, own):
            yield faulty
        elif plain and not doubt(counter, definition):
            yield Check(name, "ok", "it has no condition")
        elif _is_assumed(counter) and not counter.recounts:
            yield Check(name, "note", "not checked: no code in sight keeps it")
        elif name == "move" and kept and all(map(_recounts_one_parent, kept)):
            message = "a save recounts, but the parent that the row left is not seen to be included"
            yield _check(name, "note", message, sites)
        elif kept and name in ("move", "condition") and all(one.dynamic for one in kept):
            yield _check(name, "note", f"not checked: {keepers} run, but are not followed", sites)
        elif kept and not _is_assumed(counter):
            yield _check(name, "ok", f"kept by {keepers}", sites)
        elif counter.recounts:
            recounts = (seen.event.site for seen in counter.recounts)
            yield _check(name, "note", "only where the code calls for a recount", recounts)
        else:
            yield Check(name, "note", "nothing in sight keeps it")


def _backfill(evidence: Evidence, counter: Counter) -> Check:
    found = list(pgl306.backfills(evidence, counter))
    message = "added over existing rows, and no migration fills it"
    missing = (one for one in found if one.state == "missing")
    faults = ((message, pgl306.grade(evidence, counter, one), one.site) for one in missing)
    if faulty := _faulty("backfill", faults):
        return faulty
    if filled := [one.filled_by for one in found if one.state == "filled"]:
        return _check("backfill", "ok", "a migration's code names it after it is added", filled)
    if found:
        return _check("backfill", "ok", "added before there were rows", (f.site for f in found))
    return Check("backfill", "note", "no migration in sight adds it to an existing table")


def _bypasses(evidence: Evidence, counter: Counter) -> Check:
    groups = (one for one in evidence.derived(pgl301.bypasses).values() if isinstance(one, list))
    own = (one for group in groups for one in group if one.counter is counter)
    faults = (("writes skip what keeps it", one.grade, one.seen.event.site) for one in own)
    if faulty := _faulty("bypasses", faults):
        return faulty
    if _is_assumed(counter):
        return Check("bypasses", "note", "not checked: no code in sight keeps it")
    links = counter.definition is not None and counter.definition.link == "many"
    if counter.child not in evidence.schema.models and not links:
        return Check("bypasses", "note", "not checked: the counted model is not in sight")
    return Check("bypasses", "ok", "no write in sight skips what keeps it")


def _reconciliation(evidence: Evidence, counter: Counter) -> Check:
    if jobs := reconciliations(evidence, counter):
        return _check("reconciliation", "ok", "a job or command recounts it", jobs)
    return Check("reconciliation", "note", "no job or command recounts it")


def _bumps(evidence: Evidence, counter: Counter) -> Check:
    own = set(counter.bumps)
    faults: list[Fault] = [
        ("a concurrent change can be lost", pgl302.grade(evidence, seen), seen.event.site)
        for seen, verdict in evidence.derived(pgl302.lost_updates).items()
        if seen in own and isinstance(verdict, Race)
    ]
    for site, races in evidence.derived(pgl302.erased_bumps).items():
        if any(race.seen in own for race in races):
            faults.append(("a save erases a change", Grade("error", ""), site))
    faults += [(one.message, one.grade, one.site) for one in pgl308.miscounts(evidence, counter)]
    if not own:
        return Check("bumps", "note", "not checked: no code in sight adds to it")
    return _faulty("bumps", faults) or Check("bumps", "ok", "none in sight races or miscounts")


def _parent_hooks(evidence: Evidence, counter: Counter) -> Check:
    hooks = [seen.event.site for seen in save_hooks(evidence, counter.model)]
    faults = (
        ("a bump's full save fires its hooks", pgl307.grade(evidence, counter, one), one.site)
        for one in pgl307.full_saves(evidence, counter)
    )
    if faulty := _faulty("parent-hooks", faults):
        return faulty
    if hooks and any(seen.action.pending for seen in counter.changes):
        return _check("parent-hooks", "note", "saving it through the object fires hooks", hooks)
    if not counter.changes and not any(one.dynamic for one in counter.upkeep):
        return Check("parent-hooks", "note", "not checked: no code in sight writes it")
    return Check("parent-hooks", "ok", "a bump fires none")


def _index(evidence: Evidence, counter: Counter) -> Check:
    model = evidence.schema[counter.model]
    if counter.field not in model.fields:
        return Check("index", "note", "not checked: its column is not in sight")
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
