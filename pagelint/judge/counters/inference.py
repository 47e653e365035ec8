"""Finds the counters: a column is one by how it is written."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from pagelint.flow.events.writes import HOOK_ROW, Change, Declared, Write
from pagelint.judge.counters import declared, definitions, guards, upkeep
from pagelint.judge.counters.model import SETTINGS, Counter, Definition, Transition, Upkeep
from pagelint.judge.counters.writes import ByTable, WriteLog, same_table
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.project import hints
from pagelint.project.schema import FOREIGN, Model, Schema


def counters(evidence: Evidence) -> list[Counter]:
    """Every counter of rows and every tally of events, by name."""
    return [counter for counter in raised_columns(evidence) if not counter.unlikely]


def raised_columns(evidence: Evidence) -> list[Counter]:
    """Also those whose name suggests a position or an amount."""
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


def _infer(evidence: Evidence) -> list[Counter]:
    schema, log = evidence.schema, evidence.derived(WriteLog)
    changes: dict[declared.Column, list[Occurrence[Change]]] = defaultdict(list)
    for seen in log.all(Change):
        for model in _owners(schema, log, seen):
            changes[model, seen.action.field].append(seen)
    fields, settings = declared.by_fields(evidence), evidence.derived(declared.settings)
    found = []
    for model, name in sorted({*changes, *fields, *settings}):
        if declared.is_denied(evidence, model, name):
            continue
        own, field = changes.get((model, name), []), schema[model].fields.get(name)
        orm = schema[model].orm or (own[0].action.orm if own else "")
        title = f"{schema[model].name}.{name}"
        counter = Counter(orm, model, name, title, field.site if field else None, changes=own)
        if (model, name) in fields:
            _from_field(schema, counter, *fields[model, name])
        else:
            counter.definition = _definition(evidence, counter)
        if given := settings.get((model, name)):
            declared.from_settings(schema, counter, given)
        if counter.definition is not None:
            upkeep.gather(evidence, counter)
            if given and not counter.upkeep and counter.site:
                every: frozenset[Transition] = frozenset(("insert", "delete", "move", "condition"))
                counter.upkeep.append(Upkeep(counter.site, "signal", every, library=SETTINGS))
            # A total that is only stored now and then is a result, not a running sum.
            if counter.upkeep or counter.definition.function == "count":
                found.append(counter)
                continue
            counter.definition = None
        if _is_raised(schema, counter):
            counter.unlikely = hints.ordinal(name) or hints.amount(name)
            found.append(counter)
    return sorted(found, key=lambda counter: (counter.name, counter.model))


def _owners(schema: Schema, log: WriteLog, seen: Occurrence[Change]) -> list[str]:
    """The models whose column it may be."""
    key, name = seen.action.model, seen.action.field
    model = schema[key]
    if key == FOREIGN:  # the far end of a generic relation
        hook = log.hook_of(seen)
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


def _is_raised(schema: Schema, counter: Counter) -> bool:
    """Adding to a set of flags sets one; it counts nothing."""
    field = schema[counter.model].fields.get(counter.field)
    return (
        (field is None or field.kind == "integer")
        and any(seen.action.sign >= 0 for seen in counter.bumps)
        and not any(seen.action.masks for seen in counter.changes)
    )


def _from_field(
    schema: Schema, counter: Counter, seen: Occurrence[Declared], kept: list[Upkeep]
) -> None:
    action = seen.action
    found = definitions.of_query(schema, counter.model, action.counted, action.function)
    counter.definition = found or Definition(action.counted.model, doubt="its rows are not plain")
    counter.site = counter.site or seen.event.site
    counter.upkeep += kept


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
    schema = evidence.schema
    for seen in counter.recounts:
        change = seen.action
        if change.new or change.counted is None:
            continue
        found = definitions.of_query(schema, counter.model, change.counted, change.function)
        if found is None or change.of_siblings:
            continue
        if same_table(schema, found.child, counter.model) and hints.ordinal(counter.field):
            continue  # a row's place among its siblings
        adjusted = any(
            isinstance(event.action, Change) and event.action.how == "add" and not event.depth
            for event in (seen.trace.events if not seen.event.depth else ())
            if getattr(event.action, "field", "") == change.field
        )
        if adjusted or not change.exact:
            found.doubt = found.doubt or "the count is adjusted before it is stored"
        yield found


def _hooked(evidence: Evidence, counter: Counter) -> Definition | None:
    """The rows whose hooks raise or lower the column."""
    schema, log = evidence.schema, evidence.derived(WriteLog)
    bumps: dict[str, list[Occurrence[Change]]] = defaultdict(list)
    for seen in sorted(counter.changes, key=lambda one: one.event.depth):
        if seen.action.how == "add" and seen.action.row != HOOK_ROW:
            bumps[upkeep.hooked_model(evidence, seen)].append(seen)
    bumps.pop("", None)
    named = [key for key in bumps if hints.is_named_after(counter.field, schema[key].name)]
    for child in dict.fromkeys([*named, *bumps]):
        own = bumps[child]
        hooks = [hook.action for seen in own if (hook := log.hook_of(seen))]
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
        counts = hints.COUNTING(counter.field) and first.action.step == "one"
        if not evident and not (
            found and (on_insert or (counts and not hints.tally(counter.field)))
        ):
            continue
        found = found or Definition(child, doubt="no foreign key leads to the parent")
        # A decrement that tests nothing says less about the rows than an increment that does.
        tested = [guards.conditions(s.event, schema[child]) for s in (first, *rising[:1])]
        conditions, complete = next((one for one in tested if one[0]), tested[0])
        found.conditions = definitions.plain(conditions)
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
    model, name = change.amount_field or ("", "")
    if same_table(evidence.schema, model, found.child):
        found.function, found.summed = "sum", name
    else:
        found.doubt = found.doubt or "it does not change by one for each row"


def _paired(evidence: Evidence, counter: Counter) -> Definition | None:
    """The rows beside whose insertion or deletion plain code raises or lowers the column."""
    schema = evidence.schema
    signs: dict[str, set[int]] = defaultdict(set)
    for seen in counter.changes:
        change = seen.action
        summed = change.amount_field[0] if change.amount_field else ""
        telling = change.step != "other" or summed
        if change.how == "add" and telling and seen.event.depth <= upkeep.NEAR:
            wanted = ("delete",) if change.sign < 0 else ("insert", "save", "upsert")
            for event in seen.trace.events:
                write = event.action
                near = isinstance(write, Write) and event.depth <= upkeep.NEAR
                if near and write.op in wanted and summed in ("", write.model):
                    signs[write.model].add(change.sign)
    options = []
    for child, seen_signs in signs.items():
        found = definitions.of_path(schema, counter.model, child, "") if child else None
        if found is None and definitions.keys_to(schema, child, counter.model):
            found = Definition(child, doubt="several foreign keys lead to the parent")
        if found is not None:
            named = hints.is_named_after(counter.field, schema[child].name, found.relation)
            sums = any(seen.action.amount_field for seen in counter.bumps)
            lowered = {-1, 1} <= seen_signs and (sums or hints.COUNTING(counter.field))
            if (named and not hints.tally(counter.field)) or lowered:
                options.append((not named, len(schema[child].name), child, found))
    if not options:
        return None
    found = min(options, key=lambda option: option[:3])[3]
    found.doubt = found.doubt or definitions.ONLY_BUMPS
    for change in (seen.action for seen in counter.bumps if seen.action.amount_field):
        _by_amount(evidence, found, change)
    return found
