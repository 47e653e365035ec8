"""Finds the counters: a column is one by how it is written."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from pagelint.flow.events.writes import HOOK_ROW, Change, Declared, Write
from pagelint.judge.counters import definitions, guards, upkeep
from pagelint.judge.counters.ledger import ByTable, Ledger, same_table
from pagelint.judge.counters.model import Counter, Definition, Transition, Upkeep
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.project import hints
from pagelint.project.schema import FOREIGN, Model, Schema

Place = tuple[str, str]


def counters(evidence: Evidence) -> list[Counter]:
    """Every counter of rows and every tally of events, by name."""
    return evidence.derived(_infer)


def counters_of(evidence: Evidence, child: str) -> list[Counter]:
    """Those that count rows of this model."""
    return evidence.derived(_by_child).get(child)


def _by_child(evidence: Evidence) -> ByTable[Counter]:
    return ByTable(evidence.schema, ((one.child, one) for one in counters(evidence)))


def find(evidence: Evidence, model: str, field: str) -> Counter | None:
    return next(
        (one for one in evidence.derived(_by_parent).get(model) if one.field == field), None
    )


def _by_parent(evidence: Evidence) -> ByTable[Counter]:
    return ByTable(evidence.schema, ((one.model, one) for one in counters(evidence)))


def is_denied(evidence: Evidence, model: str, field: str) -> bool:
    """Whether the settings say that the column is no counter."""
    return any(
        child is None and name == field and same_table(evidence.schema, key, model)
        for (key, name), child in evidence.derived(_settings).items()
    )


def _infer(evidence: Evidence) -> list[Counter]:
    schema, ledger = evidence.schema, evidence.derived(Ledger)
    changes: dict[Place, list[Occurrence[Change]]] = defaultdict(list)
    for seen in ledger.all(Change):
        for model in _owners(schema, ledger, seen):
            changes[model, seen.action.field].append(seen)
    declared = {(seen.action.model, seen.action.field): seen for seen in evidence.all(Declared)}
    settings = evidence.derived(_settings)
    found = []
    for model, name in sorted({*changes, *declared, *settings}):
        if is_denied(evidence, model, name):
            continue
        own, field = changes.get((model, name), []), schema[model].fields.get(name)
        orm = schema[model].orm or (own[0].action.orm if own else "")
        title = f"{schema[model].name}.{name}"
        counter = Counter(orm, model, name, title, field.site if field else None, changes=own)
        if library := declared.get((model, name)):
            _from_library(schema, counter, library)
        else:
            counter.definition = _definition(evidence, counter)
        if child := settings.get((model, name)):
            _from_settings(schema, counter, child)
        if counter.definition is not None:
            upkeep.gather(evidence, counter)
            if child and not counter.upkeep and counter.site:
                every: frozenset[Transition] = frozenset(("insert", "delete", "move", "condition"))
                counter.upkeep.append(Upkeep(counter.site, "signal", every, library="the settings"))
            found.append(counter)
        elif _is_tally(schema, counter) and not _holds_bits(evidence, counter):
            found.append(counter)
    return sorted(found, key=lambda counter: (counter.name, counter.model))


def _owners(schema: Schema, ledger: Ledger, seen: Occurrence[Change]) -> list[str]:
    """The models whose column it may be."""
    key, name = seen.action.model, seen.action.field
    model = schema[key]
    if key == FOREIGN:  # the far end of a generic relation
        hook = ledger.hook_of(seen)
        relations = schema[hook.action.model].relations.values() if hook else ()
        if not any(relation.generic for relation in relations):
            return []
        models = [m for m in schema.models.values() if name in m.fields and not m.abstract]
        tested = [m for m in models if m.name in guards.classes(seen.event)]
        return [m.key for m in tested or models]
    models = schema.subclasses(key) if model.abstract else [model]
    return list(dict.fromkeys(_holder(schema, one, name) for one in models))


def _holder(schema: Schema, model: Model, field: str) -> str:
    """A child table or a proxy shares its parent's column."""
    tables = [
        key for key in model.bases if field in schema[key].fields and not schema[key].abstract
    ]
    return tables[-1] if tables else model.key


def _is_tally(schema: Schema, counter: Counter) -> bool:
    field = schema[counter.model].fields.get(counter.field)
    return (
        (field is None or field.kind == "integer")
        and not (hints.is_ordinal(counter.field) or hints.is_amount(counter.field))
        and any(s.action.how == "add" and s.action.sign >= 0 for s in counter.changes)
    )


def _holds_bits(evidence: Evidence, counter: Counter) -> bool:
    """Adding to a set of flags sets one; it counts nothing."""
    masked = re.compile(rf"\.{re.escape(counter.field)}\s*[|&^]=")
    return any(masked.search(evidence.text(seen.event.site)) for seen in counter.changes)


def _settings(evidence: Evidence) -> dict[Place, str | None]:
    found = {}
    for name, child in evidence.knowledge.counters:
        owner, _, field = name.rpartition(".")
        model = _named(evidence.schema, owner)
        found[model.key if model else FOREIGN + owner.rpartition(".")[2], field] = child
    return found


def _named(schema: Schema, name: str) -> Model | None:
    return schema.named(name) or schema.by_table(name)


def _from_settings(schema: Schema, counter: Counter, given: str) -> None:
    owner, _, key = given.rpartition(".")
    holder = _named(schema, owner) if owner else None
    field = holder.find_field(key) if holder else None
    child = holder if field else _named(schema, given)
    name = child.key if child else FOREIGN + (owner if key.islower() and owner else key)
    path = f"{HOOK_ROW}.{field.name}" if field else ""
    declared = definitions.of_path(schema, counter.model, name, path)
    declared = declared or Definition(name, doubt="no foreign key leads to the parent")
    known = counter.definition
    if known is None or known.child != name or (field and known.key != field.name):
        counter.definition = declared


def _from_library(schema: Schema, counter: Counter, seen: Occurrence[Declared]) -> None:
    action, site = seen.action, seen.event.site
    found = definitions.of_query(schema, counter.model, action.counted, action.function)
    counter.definition = found or Definition(action.counted.model, doubt="its rows are not plain")
    counter.site = counter.site or site
    on: set[Transition] = {"insert", "delete", "condition"}
    if action.moves:
        on.add("move")
    counter.upkeep.append(Upkeep(site, action.kind, frozenset(on), None, site, action.library))


def _definition(evidence: Evidence, counter: Counter) -> Definition | None:
    recounted = list(_recounted(evidence, counter))
    if recounted:
        best = min(recounted, key=lambda one: (bool(one.doubt), -len(one.conditions)))
        unread = len(recounted) < sum(not seen.action.new for seen in counter.recounts)
        if unread or any(replace(one, relation=best.relation) != best for one in recounted):
            best.doubt = best.doubt or "its recounts do not agree"
        return best
    return _hooked(evidence, counter) or _paired(evidence, counter)


def _recounted(evidence: Evidence, counter: Counter) -> Iterator[Definition]:
    schema, ledger = evidence.schema, evidence.derived(Ledger)
    for seen in counter.recounts:
        change = seen.action
        if change.new or change.counted is None:
            continue
        found = definitions.of_query(schema, counter.model, change.counted, change.function)
        if found is None or _counts_siblings(evidence, counter, found, change):
            continue
        # A total that plain code stores now and then is a result, not a running figure.
        if found.function == "sum" and not any(map(ledger.hook_of, counter.changes)):
            continue
        adjusted = any(
            isinstance(event.action, Change) and event.action.how == "add" and not event.depth
            for event in (seen.trace.events if not seen.event.depth else ())
            if getattr(event.action, "field", "") == change.field
        )
        if adjusted or not change.exact:
            found.doubt = found.doubt or "the count is adjusted before it is stored"
        yield found


def _counts_siblings(
    evidence: Evidence, counter: Counter, found: Definition, change: Change
) -> bool:
    """As in `node.position = node.parent.children.count()`."""
    if not same_table(evidence.schema, found.child, counter.model) or not change.counted:
        return False
    query = change.counted
    sites = [c.operand.site for c in query.filters if c.column == found.key and c.operand]
    sites += [query.parent.site] if query.parent else []
    key = found.key.removesuffix("_id")
    texts = [evidence.text(site) for site in sites if site]
    return hints.is_ordinal(counter.field) or (
        any(f".{key}" in text for text in texts) and key not in change.row
    )


def _hooked(evidence: Evidence, counter: Counter) -> Definition | None:
    """The rows whose hooks raise or lower the column."""
    schema, ledger = evidence.schema, evidence.derived(Ledger)
    bumps: dict[str, list[Occurrence[Change]]] = defaultdict(list)
    for seen in sorted(counter.changes, key=lambda one: one.event.depth):
        if seen.action.how == "add" and seen.action.row != HOOK_ROW:
            bumps[upkeep.hooked_model(evidence, seen)].append(seen)
    bumps.pop("", None)
    named = [key for key in bumps if hints.is_named_after(counter.field, schema[key].name)]
    for child in dict.fromkeys([*named, *bumps]):
        own = bumps[child]
        hooks = [hook.action for seen in own if (hook := ledger.hook_of(seen))]
        rising = [
            s for s, h in zip(own, hooks, strict=True) if "insert" in h.on and s.action.sign >= 0
        ]
        falling = [
            s for s, h in zip(own, hooks, strict=True) if "delete" in h.on and s.action.sign <= 0
        ]
        first = (falling or rising or own)[0]
        path = max((seen.action.row for seen in own), key=lambda row: row.startswith(HOOK_ROW))
        found = definitions.of_path(schema, counter.model, child, path)
        evident = child in named or bool(rising and falling)
        on_insert = any(
            guards.is_new(seen.event) or "update" not in hook.on
            for seen, hook in zip(own, hooks, strict=True)
        )
        counts = "count" in counter.field and first.action.step == "one"
        if not evident and not (
            found and (on_insert or (counts and not hints.is_tally(counter.field)))
        ):
            continue
        found = found or Definition(child, doubt="no foreign key leads to the parent")
        found.conditions, complete = guards.conditions(first.event, schema[child])
        found.conditions = definitions.plain(found.conditions)
        if first.action.step != "one" and found.link != "many":
            _by_amount(evidence, found, first.action)
        if not complete or (rising and not _agree(schema[child], rising[0], first)):
            found.doubt = found.doubt or "its hooks test more than fields against constants"
        return found
    return None


def _agree(child: Model, one: Occurrence[Change], other: Occurrence[Change]) -> bool:
    tests = [definitions.plain(guards.conditions(s.event, child)[0]) for s in (one, other)]
    return tests[0] == tests[1] and guards.conditions(one.event, child)[1]


def _by_amount(evidence: Evidence, found: Definition, change: Change) -> None:
    name = evidence.text(change.amount).partition(".")[2] if change.amount else ""
    if name in evidence.schema[found.child].fields:
        found.function, found.summed = "sum", name
    else:
        found.doubt = found.doubt or "it does not change by one for each row"


def _paired(evidence: Evidence, counter: Counter) -> Definition | None:
    """The rows beside whose insertion or deletion plain code raises or lowers the column."""
    schema = evidence.schema
    signs: dict[str, set[int]] = defaultdict(set)
    for seen in counter.changes:
        change = seen.action
        if change.how == "add" and change.step != "other" and seen.event.depth <= upkeep.NEAR:
            wanted = ("delete",) if change.sign < 0 else ("insert", "save", "upsert")
            for event in seen.trace.events:
                write = event.action
                if isinstance(write, Write) and write.op in wanted and event.depth <= upkeep.NEAR:
                    signs[write.model].add(change.sign)
    options = []
    for child, seen_signs in signs.items():
        found = definitions.of_path(schema, counter.model, child, "") if child else None
        if found is None and definitions.keys_to(schema, child, counter.model):
            found = Definition(child, doubt="several foreign keys lead to the parent")
        if found is not None:
            named = hints.is_named_after(counter.field, schema[child].name, found.relation)
            lowered = {-1, 1} <= seen_signs and "count" in counter.field
            if (named and not hints.is_tally(counter.field)) or lowered:
                options.append((not named, len(schema[child].name), child, found))
    if not options:
        return None
    found = min(options, key=lambda option: option[:3])[3]
    found.doubt = found.doubt or "only bumps beside writes show what it counts"
    return found
