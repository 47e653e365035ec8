"""Rewrites a query that runs for each row as one for all rows, in Peewee's or Tortoise's words."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pagelint.fixes.counts.cases import Case
from pagelint.fixes.draft import Draft, require
from pagelint.flow.values.query import ROW, Condition
from pagelint.project.schema import Field, Model, snake_case
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import nodes, variables
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import path_of


@dataclass(frozen=True)
class Batch:
    """A query of `model` whose `field` equals `key`, an expression of the loop's row."""

    ref: NodeRef
    model: Model
    field: Field
    key: str
    # The rest of what the query says, as ".method(...)" calls.
    rest: str
    # The name of the list of all keys, and the lines that make it.
    keys: str
    setup: str

    @property
    def noun(self) -> str:
        return snake_case(self.model.name)

    @property
    def attribute(self) -> str:
        """The attribute of a row that holds the field's plain value."""
        return f"{self.field.name}_id" if self.field.target else self.field.name

    def shown(self, draft: Draft, lines: str, use: str) -> str:
        return draft.with_imports(f"{self.setup}\n{lines}\n# For each row:\n{use}")


def showing(
    case: Case[Any],
    kept: dict[str, str],
    listed: Callable[[NodeRef], str],
    spell: Callable[[Draft, Batch], str],
) -> str:
    """The code that `spell` makes of the case's query; "" if no one key ties that to the row.

    `kept` has the methods that may be in the chain, each with what it becomes, or "".
    `listed` spells the list of what a loop goes over.
    """
    draft = Draft(case.evidence)
    try:
        return spell(draft, _find(draft, case, kept, listed))
    except Unfixable:
        return ""


def _find(
    draft: Draft, case: Case[Any], kept: dict[str, str], listed: Callable[[NodeRef], str]
) -> Batch:
    query, schema = case.query, case.evidence.schema
    model, ref = schema[query.model], nodes.find(case.evidence.index, case.event.site)
    varying = [condition for condition in query.filters if _varies(condition)]
    require(len(varying) == 1 and varying[0].op == "=" and varying[0].operand)
    require(not (query.sliced or query.distinct or query.group or query.optional))
    field, operand = model.find_field(varying[0].column), varying[0].operand
    if field is None or operand is None:
        raise Unfixable
    identity = (schema[field.target or ""].primary_key or ("id",))[0]
    if operand.site is None:
        relation = draft.at(query.parent.site if query.parent else None)
        require(isinstance(relation.node, facts.Attribute))
        key = f"{relation.text.rpartition('.')[0].rstrip()}.{identity}"
    else:
        given = draft.at(operand.site)
        key = given.text + (f".{identity}" if field.target and _is_row(case, given) else "")
    keys = draft.fresh(ref, f"{field.name}_ids" if field.target else f"{field.name}s")
    setup = _setup(draft, case, key, keys, listed)
    try:
        rest = "".join(reversed(list(_rest(case, ref, kept, operand.site))))
    except Unfixable:
        rest, setup = "", f"{setup}\n# Add what else the original query says to this one:"
    return Batch(ref, model, field, key, rest, keys, setup)


def _varies(condition: Condition) -> bool:
    own = condition.operand is not None and condition.operand.flags & ROW
    return bool(own) or any(map(_varies, condition.parts))


def _is_row(case: Case[Any], given: NodeRef) -> bool:
    """Whether a foreign key is compared with an object, not with its key."""
    if isinstance(given.node, facts.Attribute):
        return bool(case.evidence.schema.with_relation(given.node.name))
    loop = case.event.loop
    of_rows = loop is not None and (loop.query is None or loop.query.shape == "rows")
    return isinstance(given.node, facts.Name) and of_rows and not given.text.endswith(("id", "pk"))


def _rest(case: Case[Any], ref: NodeRef, kept: dict[str, str], key: Span | None) -> Iterator[str]:
    """The chain's calls, last first, without the condition on the key."""
    parent = case.query.parent
    if isinstance(ref.node, facts.Await):
        ref = ref.child(ref.node.value)
    while not (parent and ref.site == parent.site):
        if (call := ref.method_call) is not None and isinstance(ref.node, facts.Call):
            require(call[1] in kept)
            given = [*ref.node.args, *ref.node.keywords]
            texts = [text for node in given for text in _without(ref.child(node), key)]
            if kept[call[1]] and texts:
                yield f".{kept[call[1]]}({', '.join(texts)})"
            if ref.site == case.query.origin:
                return
            ref = call[0]
        elif (value := variables.sole_value(ref)) is not None:
            ref = value
        else:
            raise Unfixable


def _without(argument: NodeRef, key: Span | None) -> list[str]:
    node = argument.node
    if key is None or not argument.site.holds(key):
        return [argument.text]
    if isinstance(node, facts.Binary) and node.op == "&":
        return [text for part in node.operands for text in _without(argument.child(part), key)]
    require(argument.site == key or isinstance(node, facts.Keyword | facts.Compare))
    return []


def _setup(
    draft: Draft, case: Case[Any], key: str, keys: str, listed: Callable[[NodeRef], str]
) -> str:
    loop, in_words = case.event.loop, f"# `{keys}` lists `{key}` of every row."
    if loop is None or case.event.in_loop > 1 or not loop.site.path.endswith(".py"):
        return in_words
    rows = nodes.around(case.evidence.index, loop.site)
    holder = rows.parent.node if rows.parent else None
    if not isinstance(holder, facts.For | facts.Clause):
        return in_words
    row = path_of(holder.target)
    if row != key.partition(".")[0]:
        return in_words
    name = rows.text if isinstance(rows.node, facts.Name) else draft.fresh(rows, "rows")
    return f"{name} = {listed(rows)}\n{keys} = [{key} for {row} in {name}]"


def counted(draft: Draft, batch: Batch, pairs: str) -> str:
    """Shown code for a count, given the query for each key with its number."""
    name = draft.fresh(batch.ref, f"{batch.noun}_counts")
    return batch.shown(draft, f"{name} = dict(\n    {pairs}\n)", f"{name}.get({batch.key}, 0)")


def present(draft: Draft, batch: Batch, keys: str) -> str:
    """Shown code for a test of existence, given the query for the keys that have rows."""
    name = draft.fresh(batch.ref, f"with_{batch.noun}s")
    return batch.shown(draft, f"{name} = set(\n    {keys}\n)", f"{batch.key} in {name}")


def grouped(draft: Draft, batch: Batch, rows: str, how: str) -> str:
    """Shown code for a read of rows: "load" wants them all, any other kind the first."""
    name = draft.fresh(batch.ref, f"{batch.noun}s_by_{batch.field.name}")
    row = draft.fresh(batch.ref, batch.noun)
    if how == "load":
        keep, use = f"setdefault({row}.{batch.attribute}, []).append({row})", ", []"
    else:
        keep, use = f"setdefault({row}.{batch.attribute}, {row})", ""
    lines = f"{name} = {{}}\nfor {row} in {rows}:\n    {name}.{keep}"
    return batch.shown(draft, lines, f"{name}.get({batch.key}{use})")
