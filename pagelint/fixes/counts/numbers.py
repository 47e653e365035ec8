"""Finds the expression that holds a count's number: the call that counts may give a result."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import require
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax import variables
from pagelint.syntax.nodes import NodeRef, Unfixable

_SCALAR = dict.fromkeys(("scalar", "scalar_one", "scalar_one_or_none"), "number")
_ONE = ("one", "one_or_none", "first", "fetchone")
# What each method gives, by what it is called on.
_GIVES = {
    "query": {
        **_SCALAR,
        **dict.fromkeys(("count", "acount"), "number"),
        **dict.fromkeys((*_ONE, "aggregate", "aaggregate"), "row"),
        **dict.fromkeys(("scalars", "exec"), "column"),
        "execute": "result",
    },
    "result": {**_SCALAR, **dict.fromkeys(_ONE, "row"), "scalars": "column"},
    "column": dict.fromkeys(_ONE, "number"),
}
_RUNNING = ("execute", "exec", "scalar", "scalars")


@dataclass
class Number:
    ref: NodeRef
    # The values of the variables that carry the result there, and do nothing else.
    carriers: list[NodeRef] = field(default_factory=list)


def number_of(count: NodeRef, orm: str) -> Number:
    """Raises `Unfixable` unless the result is used for its number alone."""
    call = unawaited(count)
    found, kind = Number(awaited(count)), _GIVES["query"].get(last_name(call.node))
    require(kind and (found.ref.node is not call.node or not _needs_await(call, orm)))
    while kind != "number":
        ref = found.ref
        holder = ref.parent
        if holder is None or kind is None:
            raise Unfixable
        node = holder.node
        if isinstance(node, facts.Assign):
            found.carriers.append(ref)
            found.ref = sole_read(ref)
        elif kind == "row":
            require(isinstance(node, facts.Subscript) and isinstance(node.index, facts.Constant))
            found.ref, kind = holder, "number"
        elif isinstance(node, facts.Attribute) and holder.parent and holder.parent.method_call:
            require(getattr(holder.parent.node, "func", None) is node)
            found.ref, kind = holder.parent, _GIVES[kind].get(node.name)
        else:
            raise Unfixable
    # SQLModel's `exec` gives rows after all, if the statement is SQLAlchemy's own.
    require(not isinstance(found.ref.parent and found.ref.parent.node, facts.Subscript))
    return found


def awaited(ref: NodeRef) -> NodeRef:
    return ref.parent if ref.parent and isinstance(ref.parent.node, facts.Await) else ref


def unawaited(ref: NodeRef) -> NodeRef:
    return ref.child(ref.node.value) if isinstance(ref.node, facts.Await) else ref


def _needs_await(call: NodeRef, orm: str) -> bool:
    """Whether it only gives something to await, as for `gather`."""
    method = call.method_call
    if dialect_of(orm).counts.always_awaited or last_name(call.node) in ("acount", "aaggregate"):
        return True
    if method is None or method[1] not in _RUNNING or not call.functions:
        return False
    if call.functions[0].is_async and "AsyncSession" in call.source:
        return True
    inside = variables.below(variables.function_of(call))
    others = (unawaited(one).method_call for one in inside if isinstance(one.node, facts.Await))
    return any(other and other[0].text == method[0].text for other in others)


def sole_read(value: NodeRef) -> NodeRef:
    statement = value.statement
    require(value.functions and variables.assigned(statement).node is value.node)
    assert isinstance(statement.node, facts.Assign)
    name = last_name(statement.node.targets[0])
    reads = [
        read
        for read in variables.mentions(value, name)[0]
        if statement.node in [bound.node for bound in variables.reaching(read, name)]
    ]
    require(len(reads) == 1 and len(variables.reaching(reads[0], name)) == 1)
    require(reads[0].statement.block == statement.block)
    return reads[0]


def written_out(ref: NodeRef) -> NodeRef:
    """For a local variable that can have only one value here, that value; else the node."""
    if not isinstance(ref.node, facts.Name) or not ref.functions:
        return ref
    binders = variables.reaching(ref, ref.node.id)
    if len(binders) != 1 or not isinstance(binders[0].node, facts.Assign):
        return ref
    return variables.assigned(binders[0])


def builders(count: NodeRef) -> Iterator[NodeRef]:
    """The values of the variables in which the query is built, if they serve nothing else."""
    call = unawaited(count)
    given = getattr(call.node, "args", ())
    ref = call.child(given[0]) if given and last_name(call.node) in _RUNNING else call
    while True:
        while method := ref.method_call:
            ref = method[0]
        value = variables.sole_value(ref)
        if value is None or value.statement.block != count.statement.block:
            return
        yield value
        ref = value
