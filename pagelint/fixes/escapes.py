"""What else the code does with rows or their query, which a fix for one use must not upset."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from pagelint.fixes import references, spots, tracing, variables
from pagelint.fixes.spots import Spot, Unfixable
from pagelint.project.symbols import Site, argument, last_name
from pagelint.source import facts

if TYPE_CHECKING:
    from pagelint.evidence import Evidence

# After these, one more column changes the result or is refused.
RESHAPING = {"values", "values_list", "union", "intersection", "difference", "distinct"}
RESHAPING |= {"update", "delete", "subquery", "with_entities", "with_only_columns", "raw"}
_ADDING = {"append", "appendleft", "extend", "insert", "add", "update", "setdefault"}
_REMOVING = {"pop", "popleft", "popitem", "remove", "discard", "clear"}
_Variable = tuple[facts.Function, str]


def holders(
    evidence: Evidence, starts: list[Spot], model: str = "", deriving: Collection[str] = ()
) -> Iterator[Spot]:
    """These expressions, and the variables, parameters and calls that get their values.

    A query is followed through the `deriving` methods.
    """
    pending, seen, opened = list(starts), set[Site](), set[_Variable]()
    while pending:
        spot = pending.pop()
        if spot.site in seen:
            continue
        seen.add(spot.site)
        yield spot
        while spot.parent and (outer := spot.parent.parent) and (call := outer.method_call):
            if call[0].node is not spot.node or call[1] not in deriving:
                break
            spot = outer
        pending += _receivers(evidence, spot, model, opened) if spot.functions else []


def _receivers(evidence: Evidence, spot: Spot, model: str, opened: set[_Variable]) -> list[Spot]:
    """`opened` holds the variables whose reads have been given already."""
    holder = spot.parent
    if holder and isinstance(holder.node, facts.Keyword):
        holder = holder.parent
    node = holder.node if holder else None
    if isinstance(node, facts.Exit) and node.kind == "return":
        return list(_calls_of(evidence, spot, model))
    if isinstance(node, facts.Assign) and node.value is spot.node:
        names = [target.id for target in node.targets if isinstance(target, facts.Name)]
        outer = spot.functions[-1]
        names = [name for name in names if (outer, name) not in opened]
        opened.update((outer, name) for name in names)
        return [read for name in names for read in variables.mentions(spot, name)[0]]
    if holder is None or not isinstance(node, facts.Call) or not spot.site.path.endswith(".py"):
        return []
    try:
        function = tracing.callee(evidence, holder, model)
        called = [spots.find(evidence.index, function.site)] if function else []
    except Unfixable:  # a subclass has one of its own
        called = list(references.definitions(evidence, last_name(node)))
    return [read for one in called for read in _parameter_reads(one, node, spot.node)]


def _parameter_reads(definition: Spot, call: facts.Call, given: facts.Node) -> Iterator[Spot]:
    function = definition.node
    assert isinstance(function, facts.Function)
    named = [one.name for one in function.parameters if one.name not in ("self", "cls")]
    for at, name in enumerate(named):
        if argument(call, at, name) is given and (body := function.body.get()):
            yield from variables.mentions(definition.child(body[0]), name)[0]


def _calls_of(evidence: Evidence, inside: Spot, model: str) -> Iterator[Spot]:
    """What may call the function around the spot."""
    name, cls = inside.functions[0].name, tracing.class_of(evidence, inside)
    is_only = len(references.occurrences(evidence, f"def {name}")) == 1
    for use in references.uses(evidence, name):
        call = use.parent
        if call is None or getattr(call.node, "func", None) is not use.node:
            continue
        method, caller = call.method_call, tracing.class_of(evidence, call)
        if method and caller and last_name(method[0].node) in ("self", "cls", "super"):
            mro = evidence.index.mro
            is_it = cls is not None and (cls in mro(caller) or caller in mro(cls))
        else:
            found = tracing.callee(evidence, call, model)
            is_it = found.node is inside.functions[0] if found else is_only
        if is_it:
            yield call


def following(spot: Spot) -> Iterator[Spot]:
    """For the `a` of `a.b()[1]`: `a.b`, `a.b()` and `a.b()[1]`."""
    while spot.parent is not None:
        outer = spot.parent.node
        inner = outer.func if isinstance(outer, facts.Call) else getattr(outer, "value", None)
        is_link = isinstance(outer, facts.Attribute | facts.Call | facts.Subscript)
        if not is_link or inner is not spot.node:
            return
        spot = spot.parent
        yield spot


def methods_after(spot: Spot) -> list[str]:
    return [link.node.name for link in following(spot) if isinstance(link.node, facts.Attribute)]


def is_reshaped(spot: Spot) -> bool:
    """Whether the chain that starts here goes on to something that one more column would upset."""
    end = [spot, *following(spot)][-1]
    is_combined = end.parent is not None and isinstance(end.parent.node, facts.Binary)
    return is_combined or not RESHAPING.isdisjoint(methods_after(spot))


def is_added_to(spot: Spot) -> bool:
    """Whether the list or object that the expression gives gets something new."""
    first = next(following(spot), None)
    if spot.parent and isinstance(spot.parent.node, facts.AugAssign):
        return spot.parent.node.target is spot.node
    if first is None:
        return False
    if isinstance(first.node, facts.Subscript):
        return variables.binder(first) is not None
    return last_name(first.node) in _ADDING


def is_changed(spot: Spot) -> bool:
    """Whether the expression is assigned to, or what it gives is changed in place."""
    if variables.binder(spot) is not None:
        return True
    return is_added_to(spot) or not _REMOVING.isdisjoint(methods_after(spot)[:1])
