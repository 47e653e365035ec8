"""Rewrites a query that runs for each row as one for all rows, to be run before the loop."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pagelint.fixes.counts import escapes, guards, readers
from pagelint.fixes.counts.cases import Case
from pagelint.fixes.counts.numbers import awaited, unawaited
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.pages.snippet import Snippet
from pagelint.flow.values.query import REQUEST, ROW, Condition
from pagelint.project.schema import Field, Model, snake_case
from pagelint.project.symbols import ClassInfo, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import nodes, values, variables
from pagelint.syntax.calls import is_builtin
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

# What stands inside these may not run, or has variables of its own.
_OPTIONAL = (facts.Conditional, facts.Boolean, facts.Comprehension, facts.Function)


@dataclass(frozen=True)
class Batch:
    """A query of `model` whose `field` equals `key`, an expression of the loop's row."""

    ref: NodeRef
    model: Model
    field: Field
    key: str
    # The expression that the query begins as, unless that is a row's relation.
    start: NodeRef | None
    # The rest of what the query says, as ".method(...)" calls.
    rest: str
    # The loop, and the names for the lists of its rows and of their keys.
    loop: NodeRef
    rows: str
    keys: str
    setup: str

    @property
    def noun(self) -> str:
        return snake_case(self.model.name)

    @property
    def attribute(self) -> str:
        """The attribute of a row that holds the field's plain value."""
        is_named = self.field.name.endswith("_id") or not self.field.target
        return self.field.name if is_named else f"{self.field.name}_id"

    def shown(self, draft: Draft, lines: str, use: str) -> str:
        """Put `lines` before the loop, and `use` in the place of the query."""
        assert isinstance(draft, Snippet) and isinstance(self.loop.node, facts.For | facts.Clause)
        iterable = self.loop.child(self.loop.node.iterable)
        draft.insert_before(self.loop, f"{self.setup}\n{lines}")
        draft.replace(iterable, self.rows)
        start = self.loop.source.rfind("for", 0, self.loop.node.target.start)
        if self.loop.source[:start].endswith("async "):
            draft.edit(Span(iterable.site.path, start - len("async "), start), "")
        draft.replace(awaited(self.ref), use)
        return draft.shown("").code


def listed(rows: NodeRef) -> str:
    return f"list({rows.text})"


def showing(
    case: Case[Any],
    kept: dict[str, str],
    listed: Callable[[NodeRef], str],
    render: Callable[[Draft, Batch], str],
) -> str:
    """The code that `render` makes of the case's query; "" if no one key ties that to the row.

    `kept` has the methods that may be in the chain, each with what it becomes, or "".
    `listed` renders the list of what a loop goes over.
    """
    draft = Snippet(case.evidence)
    try:
        return render(draft, _find(draft, case, kept, listed))
    except Unfixable:
        return ""


def _find(
    draft: Draft, case: Case[Any], kept: dict[str, str], listed: Callable[[NodeRef], str]
) -> Batch:
    query, schema = case.query, case.evidence.schema
    model, ref = schema[query.model], nodes.find(case.evidence.index, case.event.site)
    loop = readers.loop_around(case, ref)
    row = path_of(getattr(loop.node, "target", None))
    # What only an outer loop varies is the same for all of this one's rows.
    varying = [one for one in query.filters if _varies(one) and _mentions(draft, one, row)]
    require(len(varying) == 1 and varying[0].op == "=" and varying[0].operand)
    require(not (query.sliced or query.distinct or query.group or query.optional))
    field, operand = model.find_field(varying[0].column), varying[0].operand
    if field is None or operand is None:
        raise Unfixable
    target = schema[field.target or ""]
    identity = "pk" if query.orm == "django" else (target.primary_key or ("id",))[0]
    require(len(target.primary_key) < 2 and not {"to_field", "field"} & set(field.options))
    if query.parent is not None:
        known = schema[query.parent.model].relations.get(query.parent.relation)
        require(known and not known.conditional and not known.generic)
    if operand.site is None:
        relation = draft.at(query.parent.site if query.parent else None)
        require(isinstance(relation.node, facts.Attribute))
        key = f"{relation.text.rpartition('.')[0].rstrip()}.{identity}"
    else:
        given = draft.at(operand.site)
        key = given.text + (f".{identity}" if field.target and _is_row(case, given) else "")
    plural = field.name if field.name.endswith("_id") else f"{field.name}_id"
    keys = draft.fresh(ref, f"{plural}s" if field.target else f"{field.name}s")
    calls, start = _calls(case, ref, kept)
    # A query that is begun before the loop may use variables that have changed since.
    require(all(loop.statement.site.holds(call.site) for call in calls))
    rest = ""
    for call in calls:
        assert isinstance(call.node, facts.Call)
        given_all = (call.child(node) for node in (*call.node.args, *call.node.keywords))
        parts = [part for one in given_all for part in _without(one, operand.site)]
        if (name := kept[last_name(call.node)]) and parts:
            check_steady(case.evidence, loop, parts)
            rest += f".{name}({', '.join(' '.join(part.text.split()) for part in parts)})"
    rows = draft.fresh(ref, "rows")
    row, items = _iterated(case, loop, key)
    setup = f"{rows} = {listed(items)}\n{keys} = [{key} for {row} in {rows}]"
    return Batch(ref, model, field, key, start, rest, loop, rows, keys, setup)


def check_steady(evidence: Evidence, loop: NodeRef, parts: list[NodeRef]) -> None:
    """The expressions must mean the same before the loop as in it."""
    whole = loop.parent if isinstance(loop.node, facts.Clause) and loop.parent else loop
    said = {path_of(one.node) for part in parts for one in variables.below(part)} - {""}
    require(not any("#" in part.text for part in parts))
    require(said.isdisjoint(one.name for one in getattr(loop.node, "parameters", ())))
    # A test in the loop may be what makes a value fit to use.
    for test in (test for part in parts for test in guards.tests_before(whole, part)):
        for one in variables.below(test):
            is_value = not isinstance(evidence.index.resolve(one.module, one.node), ClassInfo)
            require(not (is_value and path_of(one.node) in said - {"self"}))
    for one in variables.below(whole):
        call = one.method_call
        # Another method may change any attribute.
        require(not (call and call[0].text == "self" and "self" in said))
        if path_of(one.node) in said - {"self"}:
            require(not any(map(escapes.is_changed, escapes.holders(evidence, [one]))))


def _mentions(draft: Draft, condition: Condition, name: str) -> bool:
    site = condition.operand.site if condition.operand else None
    return site is None or name in {path_of(one.node) for one in variables.below(draft.at(site))}


def _varies(condition: Condition) -> bool:
    own = condition.operand is not None and condition.operand.flags & ROW
    return bool(own) or any(map(_varies, condition.parts))


def _is_row(case: Case[Any], given: NodeRef) -> bool:
    """Whether a foreign key is compared with an object, not with its key."""
    if isinstance(given.node, facts.Attribute):
        return bool(case.evidence.schema.with_relation(given.node.name))
    loop, holder = case.event.loop, given.parent.node if given.parent else None
    if loop is not None and loop.query is not None:
        return loop.query.shape == "rows"
    # With the items out of sight, only a comparison with the key's own column tells.
    names = [getattr(holder, "name", ""), *map(last_name, getattr(holder, "operands", ()))]
    require(any(name and name.endswith("_id") for name in names))
    return False


def _calls(
    case: Case[Any], ref: NodeRef, kept: dict[str, str]
) -> tuple[list[NodeRef], NodeRef | None]:
    """The chain's calls in order, and what it begins as if that is not a row's relation."""
    parent, calls = case.query.parent, list[NodeRef]()
    ref = unawaited(ref)
    if is_builtin(ref, "list") and isinstance(ref.node, facts.Call):
        ref = ref.child(ref.node.args[0])
    if case.query.style == "select" and case.orm == "sqlalchemy":  # `session.scalar(statement)`
        ref = nodes.find(case.evidence.index, getattr(case.action, "subject", None))
    while not (parent and ref.site == parent.site):
        call = ref.method_call
        if call is not None and call[1] in kept:
            calls.insert(0, ref)
        if ref.site == case.query.origin:
            return calls, ref
        value = call[0] if call and call[1] in kept else variables.sole_value(ref)
        if value is None:
            raise Unfixable
        ref = value
    return calls, None


def _without(argument: NodeRef, key: Span | None) -> list[NodeRef]:
    """The parts of an argument other than the condition on the key."""
    node = argument.node
    if key is None or not argument.site.holds(key):
        return [argument]
    if isinstance(node, facts.Binary) and node.op == "&":
        return [one for part in node.operands for one in _without(argument.child(part), key)]
    require(argument.site == key or isinstance(node, facts.Keyword | facts.Compare))
    return []


def _iterated(case: Case[Any], loop: NodeRef, key: str) -> tuple[str, NodeRef]:
    """The loop's variable and iterable, if its items can be listed in a statement before it."""
    node, items = loop.node, case.event.loop
    if not isinstance(node, facts.For | facts.Clause) or items is None:
        raise Unfixable
    # What a request lists are strings, which would not find the database's numbers.
    require(case.event.in_loop == 1 and (items.rows or not items.flags & REQUEST))
    require(getattr((loop.parent or loop).node, "clauses", (node,))[0] is node)
    row, rows = path_of(node.target), loop.child(node.iterable)
    # A longer path would load a relation for each row, or meet a null.
    require(row and row == key.partition(".")[0] and key.count(".") <= 1 and "#" not in rows.text)
    whole = loop.parent if isinstance(node, facts.Clause) and loop.parent else loop
    named = (one for one in variables.below(whole) if path_of(one.node) == row)
    require(sum(1 for one in named if variables.binder(one)) == 1)
    check_steady(case.evidence, loop, [rows] if path_of(rows.node) else [])
    check_room_before(loop)
    return row, rows


def check_room_before(loop: NodeRef) -> None:
    """A statement above the loop's own must run just when the loop does."""
    require(isinstance(loop.node, facts.For | facts.Clause))
    whole = loop.parent if isinstance(loop.node, facts.Clause) and loop.parent else loop
    around = (
        one for one in whole.upwards() if one is not whole and loop.statement.site.holds(one.site)
    )
    require(not any(isinstance(one.node, _OPTIONAL) for one in around if one.block is None))
    require(not isinstance(loop.statement.node, facts.If | facts.While))


def counted(draft: Draft, batch: Batch, pairs: str) -> str:
    """Shown code for a count, given the query for each key with its number."""
    # Counts of one model under different conditions, in one loop, each need a name of their own.
    label = re.sub(r"_?counts?$", "", values.label_of(awaited(batch.ref))) if batch.rest else ""
    name = draft.fresh(batch.ref, f"{label if label.isidentifier() else batch.noun}_counts")
    return batch.shown(draft, f"{name} = dict(\n    {pairs}\n)", f"{name}.get({batch.key}, 0)")


def present(draft: Draft, batch: Batch, keys: str) -> str:
    """Shown code for a test of existence, given the query for the keys that have rows."""
    name = draft.fresh(batch.ref, f"with_{batch.noun}")
    return batch.shown(draft, f"{name} = set(\n    {keys}\n)", f"{batch.key} in {name}")


def grouped(draft: Draft, batch: Batch, rows: str, how: str) -> str:
    """Shown code for a read of rows: "load" wants them all, any other kind the first."""
    name = draft.fresh(batch.ref, f"{batch.noun}_{'rows_' * (how == 'load')}by_{batch.field.name}")
    row = draft.fresh(batch.ref, batch.noun)
    # A missing row raises another exception than it did.
    require(how != "get" or not any(type(one.node) is facts.Try for one in batch.ref.upwards()))
    require(how in ("load", "first", "get"))
    if how == "load":
        keep, use = f"setdefault({row}.{batch.attribute}, []).append({row})", ", []"
    else:
        keep, use = f"setdefault({row}.{batch.attribute}, {row})", ""
    lines = f"{name} = {{}}\nfor {row} in {rows}:\n    {name}.{keep}"
    is_required = how == "get" and not last_name(unawaited(batch.ref).node).endswith("or_none")
    lookup = f"{name}[{batch.key}]" if is_required else f"{name}.get({batch.key}{use})"
    return batch.shown(draft, lines, lookup)
