"""What else the code does with rows or their query, which a fix for one use must not upset."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from pagelint.fixes import references, tracing
from pagelint.fixes.draft import require
from pagelint.fixes.steps import KINDS
from pagelint.project.symbols import Variable, argument, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import nodes, variables
from pagelint.syntax.calls import class_of, is_self
from pagelint.syntax.nodes import NodeRef, Unfixable
from pagelint.syntax.usage import path_of
from pagelint.syntax.values import following

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

# After these, one more column changes the result or is refused.
RESHAPING = {"values", "values_list", "union", "intersection", "difference", "distinct"}
RESHAPING |= {"update", "delete", "subquery", "with_entities", "with_only_columns", "raw"}
RESHAPING |= {"dicts", "tuples", "namedtuples", "scalar", "cte", "union_all", "except_"}
# These take a query as a subquery, with just the columns that it has.
_NESTING = ("in_", "not_in", "from_", "join", "insert_from", "from_select")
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
        return list(calls_of(evidence, ref, model))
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


def parameters_given(evidence: Evidence, value: NodeRef) -> list[NodeRef]:
    """For an argument of one of the project's functions: the reads of its parameter."""
    is_argument = isinstance(value.holder, facts.Keyword | facts.Call)
    return _receivers(evidence, value, "", set()) if is_argument else []


def _parameter_reads(definition: NodeRef, call: facts.Call, given: facts.Node) -> Iterator[NodeRef]:
    function = definition.node
    assert isinstance(function, facts.Function)
    named = [one.name for one in function.parameters if one.name not in ("self", "cls")]
    for at, name in enumerate(named):
        if argument(call, at, name) is given and (body := function.body.get()):
            yield from variables.mentions(definition.child(body[0]), name)[0]


def calls_of(evidence: Evidence, inside: NodeRef, model: str) -> Iterator[NodeRef]:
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


def later_calls(evidence: Evidence, query: NodeRef, model: str) -> Iterator[NodeRef]:
    """The methods that any code goes on to call on a query, or on one that is made from it."""
    return (
        link
        for use in users(evidence, [query], model, KINDS)
        for link in following(use)
        if link.method_call
    )


def users(
    evidence: Evidence, starts: list[NodeRef], model: str, deriving: Collection[str]
) -> Iterator[NodeRef]:
    """As `holders`, and on through attributes, properties and the variables of a module."""
    pending, seen = starts, set[Span]()
    while pending:
        found, pending = list(holders(evidence, pending, model, deriving)), []
        for use in found:
            if use.site not in seen:
                seen.add(use.site)
                yield use
                pending += [one for one in _kept(evidence, use) if one.site not in seen]


def _kept(evidence: Evidence, use: NodeRef) -> Iterator[NodeRef]:
    """The reads of the attribute, property or global that the chain from here ends up in."""
    end = [use, *following(use)][-1]
    holder, name = end.holder, ""
    if not set(methods_after(use)) <= KINDS.keys():
        return
    if isinstance(holder, facts.Assign) and holder.value is end.node:
        target = holder.targets[0]
        is_local = isinstance(target, facts.Name) and end.functions
        name = last_name(target) if path_of(target) and not is_local else ""
    elif isinstance(holder, facts.Exit) and end.functions:
        is_property = any("property" in last_name(one) for one in end.functions[0].decorators)
        name = end.functions[0].name * is_property
    if not name:
        return
    cls, mro = class_of(evidence.index, end), evidence.index.mro
    is_only = len(references.occurrences(evidence, f"{name} =")) < 2
    for read in references.uses(evidence, name):
        node, reader = read.node, class_of(evidence.index, read)
        if isinstance(node, facts.Constant) or variables.binder(read):
            continue
        if cls is None and not end.functions:
            found = evidence.index.resolve(read.module, node)
            is_it = isinstance(found, Variable) and found.node is holder
        elif isinstance(node, facts.Attribute) and is_self(node.value):
            is_it = bool(cls and reader and (cls in mro(reader) or reader in mro(cls)))
        else:
            is_it = is_only and isinstance(node, facts.Attribute)
        if is_it:
            yield read


def methods_after(ref: NodeRef) -> list[str]:
    return [link.node.name for link in following(ref) if isinstance(link.node, facts.Attribute)]


def is_reshaped(ref: NodeRef) -> bool:
    """Whether the chain that starts here goes on to something that one more column would upset."""
    end = [ref, *following(ref)][-1]
    is_combined = end.parent is not None and isinstance(end.parent.node, facts.Binary)
    is_nested = isinstance(end.holder, facts.Call) and last_name(end.holder) in _NESTING
    return is_combined or is_nested or not RESHAPING.isdisjoint(methods_after(ref))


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
    # The helpers that the loop gives a variable to may get the row.
    own = [variables.function_of(place) for place in places[:1] if place.functions]
    names = (ref for scope in own for ref in variables.below(scope) if type(ref.node) is facts.Name)
    given = [ref for ref in names if ref.functions and ref.node in getattr(ref.holder, "args", ())]
    scopes += {
        one
        for use in holders(evidence, given, model)
        for one in use.functions[-1:]
        if use.site.path.endswith(".py")
    }
    require(not any(last_name(node) in _INSPECTING for node in walk(scopes, bodies=True)))
