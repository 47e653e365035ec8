"""What else the code does with rows or their query, which a fix for one use must not upset."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from pagelint.fixes import references, tracing
from pagelint.fixes.draft import require
from pagelint.project.symbols import argument, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import nodes, variables
from pagelint.syntax.calls import class_of
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.values import following

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

# After these, one more column changes the result or is refused.
RESHAPING = {"values", "values_list", "union", "intersection", "difference", "distinct"}
RESHAPING |= {"update", "delete", "subquery", "with_entities", "with_only_columns", "raw"}
_ADDING = {"append", "appendleft", "extend", "insert", "add", "update", "setdefault"}
_REMOVING = {"pop", "popleft", "popitem", "remove", "discard", "clear"}
_INSPECTING = {"vars", "dir", "__dict__", "getmembers"}
_Variable = tuple[facts.Function, str]


def holders(
    evidence: Evidence, starts: list[NodeRef], model: str = "", deriving: Collection[str] = ()
) -> Iterator[NodeRef]:
    """These expressions, and the variables, parameters and calls that get their values.

    A query is followed through the `deriving` methods.
    """
    pending, seen, opened = list(starts), set[Span](), set[_Variable]()
    while pending:
        ref = pending.pop()
        if ref.site in seen:
            continue
        seen.add(ref.site)
        yield ref
        while ref.parent and (outer := ref.parent.parent) and (call := outer.method_call):
            if call[0].node is not ref.node or call[1] not in deriving:
                break
            ref = outer
        pending += _receivers(evidence, ref, model, opened) if ref.functions else []


def _receivers(
    evidence: Evidence, ref: NodeRef, model: str, opened: set[_Variable]
) -> list[NodeRef]:
    """`opened` holds the variables whose reads have been given already."""
    holder = ref.parent
    if holder and isinstance(holder.node, facts.Keyword):
        holder = holder.parent
    node = holder.node if holder else None
    if isinstance(node, facts.Exit) and node.kind == "return":
        return list(_calls_of(evidence, ref, model))
    if isinstance(node, facts.Assign) and node.value is ref.node:
        names = [target.id for target in node.targets if isinstance(target, facts.Name)]
        outer = ref.functions[-1]
        names = [name for name in names if (outer, name) not in opened]
        opened.update((outer, name) for name in names)
        return [read for name in names for read in variables.mentions(ref, name)[0]]
    if holder is None or not isinstance(node, facts.Call) or not ref.site.path.endswith(".py"):
        return []
    try:
        function = tracing.callee(evidence, holder, model)
        called = [nodes.find(evidence.index, function.site)] if function else []
    except Unfixable:  # a subclass has one of its own
        called = list(references.definitions(evidence, last_name(node)))
    return [read for one in called for read in _parameter_reads(one, node, ref.node)]


def _parameter_reads(definition: NodeRef, call: facts.Call, given: facts.Node) -> Iterator[NodeRef]:
    function = definition.node
    assert isinstance(function, facts.Function)
    named = [one.name for one in function.parameters if one.name not in ("self", "cls")]
    for at, name in enumerate(named):
        if argument(call, at, name) is given and (body := function.body.get()):
            yield from variables.mentions(definition.child(body[0]), name)[0]


def _calls_of(evidence: Evidence, inside: NodeRef, model: str) -> Iterator[NodeRef]:
    """What may call the function around the node."""
    name, cls = inside.functions[0].name, class_of(evidence.index, inside)
    is_only = len(references.occurrences(evidence, f"def {name}")) == 1
    for use in references.uses(evidence, name):
        call = use.parent
        if call is None or getattr(call.node, "func", None) is not use.node:
            continue
        method, caller = call.method_call, class_of(evidence.index, call)
        if method and caller and last_name(method[0].node) in ("self", "cls", "super"):
            mro = evidence.index.mro
            is_it = cls is not None and (cls in mro(caller) or caller in mro(cls))
        else:
            found = tracing.callee(evidence, call, model)
            is_it = found.node is inside.functions[0] if found else is_only
        if is_it:
            yield call


def methods_after(ref: NodeRef) -> list[str]:
    return [link.node.name for link in following(ref) if isinstance(link.node, facts.Attribute)]


def is_reshaped(ref: NodeRef) -> bool:
    """Whether the chain that starts here goes on to something that one more column would upset."""
    end = [ref, *following(ref)][-1]
    is_combined = end.parent is not None and isinstance(end.parent.node, facts.Binary)
    return is_combined or not RESHAPING.isdisjoint(methods_after(ref))


def is_added_to(ref: NodeRef) -> bool:
    """Whether the list or object that the expression gives gets something new."""
    first = next(following(ref), None)
    if ref.parent and isinstance(ref.parent.node, facts.AugAssign):
        return ref.parent.node.target is ref.node
    if first is None:
        return False
    if isinstance(first.node, facts.Subscript):
        return variables.binder(first) is not None
    return last_name(first.node) in _ADDING


def is_changed(ref: NodeRef) -> bool:
    """Whether the expression is assigned to, or what it gives is changed in place."""
    if variables.binder(ref) is not None:
        return True
    return is_added_to(ref) or not _REMOVING.isdisjoint(methods_after(ref)[:1])


def check_not_inspected(evidence: Evidence, places: list[NodeRef], model: str) -> None:
    """Code that lists a row's attributes would show a new one too."""
    cls = evidence.index.find_class(model)
    scopes: list[facts.Node] = [base.node for base in evidence.index.ancestors(cls)] if cls else []
    scopes += [function for place in places for function in place.functions[-1:]]
    require(not any(last_name(node) in _INSPECTING for node in walk(scopes, bodies=True)))
