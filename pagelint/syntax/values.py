"""Where the value of an expression goes, within its function."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax import variables
from pagelint.syntax.nodes import NodeRef
from pagelint.syntax.usage import path_of

# Functions and methods that give back the same value, or take it out of a result.
_CONVERTERS = ("int", "float", "Decimal", "round", "loads", "dict", "list", "cast")
_UNWRAPPERS = ("decode", "get", "scalar", "scalar_one", "first", "afirst", "one", "fetchone")
# Dictionaries in dictionaries.
_DEEPEST = 3


def following(ref: NodeRef) -> Iterator[NodeRef]:
    """For the `a` of `a.b()[1]`: `a.b`, `a.b()` and `a.b()[1]`."""
    while ref.parent and isinstance(
        outer := ref.holder, facts.Attribute | facts.Call | facts.Subscript
    ):
        if (outer.func if isinstance(outer, facts.Call) else outer.value) is not ref.node:
            return
        ref = ref.parent
        yield ref


def next_call(ref: NodeRef) -> NodeRef | None:
    """For the `a` of `a.b()`: that call."""
    outer = ref.parent.parent if ref.parent else None
    call = outer.method_call if outer else None
    return outer if call and call[0] == ref else None


def variable_of(ref: NodeRef) -> str:
    """The local variable that the expression is assigned to; "" if there is none."""
    holder = ref.holder if ref.functions else None
    if isinstance(holder, facts.Walrus) and holder.value is ref.node:
        return holder.target.id
    if isinstance(holder, facts.Assign) and holder.value is ref.node and len(holder.targets) == 1:
        return holder.targets[0].id if isinstance(holder.targets[0], facts.Name) else ""
    return ""


def label_of(use: NodeRef) -> str:
    """The key, keyword or attribute that the value is given to, or "" if none is."""
    node = use.holder
    if isinstance(node, facts.Dictionary) and use.node in node.values:
        return str(getattr(node.keys[node.values.index(use.node)], "value", ""))
    if isinstance(node, facts.Assign) and len(node.targets) == 1 and node.value is use.node:
        target = node.targets[0]
        if isinstance(target, facts.Subscript):
            return str(getattr(target.index, "value", ""))
        return last_name(target)
    return (node.name or "") if isinstance(node, facts.Keyword) else ""


def uses_of(ref: NodeRef) -> list[NodeRef]:
    """The expression itself, or the reads that its assignment to a variable reaches."""
    name = variable_of(ref)
    if not name or ref.parent is None:
        return [ref]
    reads = variables.mentions(ref, name)[0]
    reached = [read for read in reads if ref.parent in variables.reaching(read, name)]
    return [ref.parent, *reached] if isinstance(ref.holder, facts.Walrus) else reached


def wrapper(ref: NodeRef) -> NodeRef | None:
    """The expression around this one, if it may have the same value: `await a`, `a or 0`."""
    holder = ref.holder
    if isinstance(holder, facts.Attribute):
        call = next_call(ref) if holder.name in _UNWRAPPERS else None
        given = getattr(call.node, "args", ()) if call else ()
        return call if all(isinstance(one, facts.Constant) for one in given) else None
    is_same = (
        isinstance(holder, facts.Await | facts.Boolean)
        or (isinstance(holder, facts.Conditional) and holder.test is not ref.node)
        or (isinstance(holder, facts.Subscript) and isinstance(holder.index, facts.Constant))
        or (
            isinstance(holder, facts.Call)
            and last_name(holder) in _CONVERTERS
            and ref.node in holder.args
        )
    )
    return ref.parent if is_same else None


def unwrapped(ref: NodeRef) -> NodeRef:
    """The whole expression that takes a value out of a call's result, short of any choice."""
    while (outer := wrapper(ref)) and not isinstance(outer.node, facts.Conditional):
        if isinstance(outer.node, facts.Boolean) and outer.node.operands[0] is not ref.node:
            break
        ref = outer
    return ref


def holders(ref: NodeRef) -> list[NodeRef]:
    """Every expression of the function that may have the value unchanged, this one first."""
    found = {ref: None}
    pending = [ref]
    for one in pending:
        outer = wrapper(one)
        new = [use for use in ([outer] if outer else uses_of(one)) if use not in found]
        found.update(dict.fromkeys(new))
        pending += new
    return list(found)


def destinations(ref: NodeRef, depth: int = 0) -> set[str]:
    """Under which names and keys a value ends up unchanged, and from where it is returned."""
    found: set[str] = set()
    for one in holders(ref):
        holder = one.holder
        if isinstance(holder, facts.Exit) and holder.kind == "return" and one.functions:
            found.add(f"return {one.functions[0].start}")
        elif isinstance(holder, facts.Assign | facts.Walrus) and holder.value is one.node:
            targets = holder.targets if isinstance(holder, facts.Assign) else (holder.target,)
            found.update(map(_name_of, targets))
        elif isinstance(holder, facts.Dictionary) and one.parent and one.node in holder.values:
            key, whole = holder.keys[holder.values.index(one.node)], one.parent
            whole = whole.parent if whole.parent and type(whole.holder) is facts.Call else whole
            if isinstance(key, facts.Constant) and depth < _DEEPEST:
                found.update(f"{end}[{key.value}]" for end in destinations(whole, depth + 1))
    return found - {""}


def _name_of(target: facts.Node) -> str:
    if isinstance(target, facts.Subscript) and isinstance(target.index, facts.Constant):
        return f"{path_of(target.value)}[{target.index.value}]"
    return path_of(target)


def is_returned(ref: NodeRef) -> bool:
    return any(end.startswith("return ") for end in destinations(ref))
