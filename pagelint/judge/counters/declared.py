"""The counters that the settings, a library or a field class declare."""

from __future__ import annotations

from pagelint.flow.events.writes import HOOK_ROW, AnyColumn, Declared
from pagelint.flow.values.query import Condition, Operand
from pagelint.judge.counters import definitions
from pagelint.judge.counters.model import Counter, Definition, Transition, Upkeep
from pagelint.judge.counters.writes import WriteLog, same_table
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.project.counter_setting import Counted, Test
from pagelint.project.schema import FOREIGN, Model, Schema

# A model's key and a field's name.
Column = tuple[str, str]


def settings(evidence: Evidence) -> dict[Column, str | Counted | None]:
    found: dict[Column, str | Counted | None] = {}
    for name, child in evidence.knowledge.counters:
        owner, _, field = name.rpartition(".")
        model = _named(evidence.schema, owner)
        found[model.key if model else FOREIGN + owner.rpartition(".")[2], field] = child
    return found


def is_denied(evidence: Evidence, model: str, field: str) -> bool:
    """Whether the settings say that the column is no counter."""
    return any(
        child is None and name == field and same_table(evidence.schema, key, model)
        for (key, name), child in evidence.derived(settings).items()
    )


def _named(schema: Schema, name: str) -> Model | None:
    return schema.named(name) or schema.by_table(name)


def from_settings(schema: Schema, counter: Counter, given: str | Counted) -> None:
    """A name alone only says which rows; what else the code shows about them still holds."""
    known = counter.definition
    found = _rows(schema, counter.model, given if isinstance(given, str) else given.rows)
    if isinstance(given, Counted):
        child = schema[found.child]
        found.settled, found.conditions = True, _conjuncts(schema, child, given.where)
        found.summed, found.distinct = (_own(child, n) for n in (given.sum, given.distinct))
        found.function = "sum" if given.sum else "count"
        named = [found.summed, found.distinct, *definitions.columns_of(found.conditions)]
        if missing := [name for name in named if name and name not in child.fields]:
            found.doubt = f"the settings name `{missing[0]}`, which `{child.name}` does not have"
    elif known and known.doubt != definitions.ONLY_BUMPS:
        same = known.child == found.child and found.key in ("", known.key)
        found = known if same else found
    counter.definition = found


def _rows(schema: Schema, parent: str, given: str) -> Definition:
    """For "Child", "app.Child.key" or "Child.key.next_key"."""
    parts = given.split(".")
    for cut in range(1, len(parts) + 1):
        child = _named(schema, ".".join(parts[:cut]))
        # An app may be called as a model is.
        if child and all(child.find_field(_own(child, one)) for one in parts[cut : cut + 1]):
            path = ".".join(parts[cut:])
            if "." in path:
                found = definitions.by_path(schema, parent, child.key, path)
            else:
                found = definitions.of_path(schema, parent, child.key, f"{HOOK_ROW}.{path}")
                found = found if found and _own(child, path) in ("", found.key) else None
            return found or Definition(child.key, doubt="no foreign key leads to the parent")
    if len(parts) > 1 and (child := _named(schema, ".".join(parts[:-1]))):
        return Definition(child.key, doubt=f"`{child.name}` has no foreign key `{parts[-1]}`")
    has_key = len(parts) > 1 and parts[-1].islower()
    key, name = (parts[-1], ".".join(parts[:-1])) if has_key else ("", parts[-1])
    return Definition(FOREIGN + name, key=key, doubt="its model is not in sight")


def _own(model: Model, name: str) -> str:
    field, relation = model.find_field(name) if name else None, model.relations.get(name)
    return field.name if field else (relation and relation.key) or name


def _conjuncts(schema: Schema, child: Model, test: Test | None) -> tuple[Condition, ...]:
    def condition(one: Test) -> Condition:
        if one.parts:
            return Condition(one.op, parts=tuple(map(condition, one.parts)))
        column = _own(child, one.column)
        if one.value is None:
            return Condition("null", column, Operand(one.op == "=", True))
        found = Condition(one.op, column, Operand(one.value, True))
        if one.op == "!=" and isinstance(one.value, bool):
            found = Condition("=", column, Operand(not one.value, True))
        # As in Python, None differs from any value.
        if one.op == "!=" and getattr(child.fields.get(column), "null", False):
            return Condition("or", parts=(found, Condition("null", column, Operand(True, True))))
        return found

    tests = () if test is None else test.parts if test.op == "and" else (test,)
    return definitions.plain(map(condition, tests))


def by_fields(evidence: Evidence) -> dict[Column, tuple[Occurrence[Declared], list[Upkeep]]]:
    """Each declaration with what keeps it. A project's field class needs hooks that write it."""
    found = {}
    for seen in evidence.all(Declared):
        action, site = seen.action, seen.event.site
        on: set[Transition] = {"insert", "delete", "condition"}
        if action.moves:
            on.add("move")
        kept = [Upkeep(site, action.kind, frozenset(on), None, site, action.library)]
        if kept := _field_hooks(evidence, action) if action.field_classes else kept:
            found[action.model, action.field] = seen, kept
    return found


def _field_hooks(evidence: Evidence, field: Declared) -> list[Upkeep]:
    found = []
    for seen in evidence.derived(WriteLog).general:
        hook = seen.action
        writes = [event for event in hook.events if isinstance(event.action, AnyColumn)]
        if writes and not set(hook.field_classes).isdisjoint(field.field_classes):
            on: set[Transition] = {"delete"} if "delete" in hook.on else {"insert"}
            if "update" in hook.on:
                on |= {"move", "condition"}
            keeper = f"the receivers of {field.library}"
            site = writes[0].chain[0]
            found.append(
                Upkeep(site, hook.kind, frozenset(on), None, seen.event.site, keeper, True)
            )
    return found
