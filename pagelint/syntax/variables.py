"""Where a function gives a variable its values, and where it reads them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from pagelint.project.symbols import ModuleInfo, last_name
from pagelint.source import facts
from pagelint.source.walk import children, walk
from pagelint.syntax.nodes import NodeRef, Unfixable

_CHANGERS = ("append", "extend", "insert", "add", "update", "setdefault", "execute")


@dataclass(frozen=True)
class Source:
    """Code that gives a variable its value, or changes that value."""

    statement: NodeRef
    values: tuple[NodeRef, ...]
    # The variable is given that very value, and what it held before is gone.
    plain: bool = False


def below(ref: NodeRef) -> Iterator[NodeRef]:
    """The node and all inside it, nested functions too."""
    pending = [ref]
    while pending:
        current = pending.pop()
        yield current
        pending += [current.child(node) for node in children(current.node, bodies=True)][::-1]


def function_of(ref: NodeRef) -> NodeRef:
    """The outermost function around the node."""
    outermost = ref.functions[-1:]
    for outer in ref.upwards():
        if outer.node in outermost:
            return outer
    raise Unfixable


def binder(ref: NodeRef) -> NodeRef | None:
    """For a name or parameter that is being bound: the statement or clause that binds it."""
    if isinstance(ref.node, facts.Parameter | facts.Import | facts.Function):
        return ref
    while ref.parent and isinstance(ref.parent.node, facts.Display | facts.Starred):
        ref = ref.parent
    holder = ref.parent.node if ref.parent else None
    targets = (getattr(holder, "target", None), *getattr(holder, "targets", ()))
    return ref.parent if ref.node in targets else None


def mentions(ref: NodeRef, name: str) -> tuple[list[NodeRef], list[NodeRef]]:
    """The reads of a name in the function around the node, and what binds it there."""
    reads, binders = [], []
    for inner in _names(function_of(ref)).get(name, ()):
        bound = binder(inner)
        binders += [bound] if bound else []
        reads += [inner] if bound is None or isinstance(bound.node, facts.AugAssign) else []
    return reads, binders


def _names(function: NodeRef) -> dict[str, list[NodeRef]]:
    known = function.module.notes
    if function.node not in known:
        found = known[function.node] = defaultdict(list)
        assert isinstance(function.node, facts.Function)
        # Its decorators run outside it.
        parts = (*function.node.parameters, *function.node.body.get())
        for inner in (one for part in parts for one in below(function.child(part))):
            node = inner.node
            if type(node) is facts.Name and not inner.functions:
                continue
            if type(node) is facts.Name:
                found[node.id].append(inner)
            elif type(node) is facts.Parameter or type(node) is facts.Function:
                found[node.name].append(inner)
            elif type(node) is facts.Import:
                found[node.binds].append(inner)
    names: dict[str, list[NodeRef]] = known[function.node]
    return names


def is_bound(template: ModuleInfo, name: str) -> bool:
    """Whether a template gives the name a value of its own, anywhere."""
    for node in walk(template.body, bodies=True):
        targets = [getattr(node, "target", None), *getattr(node, "targets", ())]
        bound = [
            last_name(inner) for t in targets if isinstance(t, facts.Node) for inner in walk([t])
        ]
        bound += [keyword.name for keyword in getattr(node, "bindings", ())]
        if name in (*bound, *targets) or (isinstance(node, facts.Parameter) and node.name == name):
            return True
    return False


def assigned(bound: NodeRef) -> NodeRef:
    """The value of `name = value`."""
    node = bound.node
    if not isinstance(node, facts.Assign) or node.value is None or len(node.targets) > 1:
        raise Unfixable
    if not isinstance(node.targets[0], facts.Name):
        raise Unfixable
    return bound.child(node.value)


def sole_value(ref: NodeRef) -> NodeRef | None:
    """The value of a local variable that is assigned once and read nowhere but here."""
    if not isinstance(ref.node, facts.Name) or not ref.functions:
        return None
    reads, binders = mentions(ref, ref.node.id)
    if len(reads) != 1 or len(binders) != 1 or mentions(ref, "locals")[0]:
        return None
    try:
        return assigned(binders[0])
    except Unfixable:
        return None


def reaching(ref: NodeRef, name: str) -> list[NodeRef]:
    """What may have bound the name that is read at the node."""
    binders = mentions(ref, name)[1]
    around = [outer.node for outer in ref.upwards()]
    own = [bound for bound in binders if _is_loop_over(bound, around)]
    if clauses := [bound for bound in own if isinstance(bound.node, facts.Clause)]:
        return clauses[-1:]
    blocks = {node for outer in ref.upwards() for node in outer.block or ()}
    # The assignments that every way to the node goes through.
    passed = [b for b in binders if type(b.node) is facts.Assign and b.node in blocks]
    sure = [*own, *(bound for bound in passed if bound.node.end <= ref.node.start)]
    since = max((bound.node.start for bound in sure), default=0)
    # A later binding comes round again in a loop that the sure one is outside of.
    loops = (node for node in around if isinstance(node, facts.For | facts.While))
    again = max((loop.end for loop in loops if loop.start > since), default=0)
    is_closure = len(ref.functions) > 1
    return [
        bound
        for bound in binders
        if bound.node.start >= since
        and not isinstance(bound.node, facts.Clause)
        and (bound in own or bound.node.end <= max(ref.node.start, again) or is_closure)
    ]


def _is_loop_over(bound: NodeRef, around: list[facts.Node]) -> bool:
    """Whether it is the target of a loop or comprehension that repeats the node."""
    node = bound.node
    if not isinstance(node, facts.For | facts.Clause) or node.iterable in around:
        return False
    if isinstance(node, facts.For):
        return any(statement in around for statement in node.body)
    return bound.parent is not None and bound.parent.node in around


def value_of(ref: NodeRef) -> NodeRef:
    """The expression itself; for a variable that one assignment reaches, the value assigned."""
    while isinstance(ref.node, facts.Name) and ref.functions:
        binders = reaching(ref, ref.node.id)
        if len(binders) != 1 or binders[0].node.start >= ref.node.start:
            break
        try:
            ref = assigned(binders[0])
        except Unfixable:
            break
    return ref


def means_the_same(ref: NodeRef, place: NodeRef) -> bool:
    """Whether each variable of the expression has, at that other place, the value it has here."""
    names = (one for one in below(ref) if isinstance(one.node, facts.Name))
    return (
        bool(ref.functions)
        and ref.functions == place.functions
        and all(reaching(name, name.text) == reaching(place, name.text) for name in names)
    )


def sources(ref: NodeRef, name: str) -> list[Source]:
    """What may have given the variable its value at the node, or changed that value in place."""
    known, key = ref.module.notes, (ref.node, name)
    if key not in known:
        known[key] = _sources(ref, name)
    return list(known[key])


def _sources(ref: NodeRef, name: str) -> list[Source]:
    binders, functions = reaching(ref, name), ref.functions
    found = [source for bound in binders for source in _given(bound, name)]
    since = min((bound.node.start for bound in binders), default=0)
    for read in mentions(ref, name)[0]:
        is_earlier = since <= read.node.start < ref.node.start or read.functions != functions
        changer = _changer(read) if is_earlier else None
        if changer and not changer.statement.site.holds(ref.site):
            found.append(changer)
    return found


def _given(bound: NodeRef, name: str) -> Iterator[Source]:
    node = bound.node
    if isinstance(node, facts.Assign) and node.value:
        for target in node.targets:
            yield from _assigned(bound, target, bound.child(node.value), name, plain=True)
    elif isinstance(node, facts.Walrus | facts.AugAssign):
        yield Source(bound, (bound.child(node.value),))
    elif isinstance(node, facts.For | facts.Clause):
        yield Source(bound, (bound.child(node.iterable),))
    elif isinstance(node, facts.With):
        yield Source(bound, tuple(map(bound.child, node.managers)))
    else:
        yield Source(bound, (bound,) if isinstance(node, facts.Function) else ())


def _assigned(
    statement: NodeRef, target: facts.Node, value: NodeRef, name: str, plain: bool
) -> Iterator[Source]:
    if isinstance(target, facts.Name) and target.id == name:
        yield Source(statement, (value,), plain)
    elif isinstance(target, facts.Display):
        items = value.node.items if isinstance(value.node, facts.Display) else ()
        paired = len(items) == len(target.items)
        for at, item in enumerate(target.items):
            part = value.child(items[at]) if paired else value
            yield from _assigned(statement, item, part, name, plain and paired)


def _changer(read: NodeRef) -> Source | None:
    """For the `a` of `a.append(x)` or `a[k] = x`."""
    link, outer = read.holder, read.parent.parent if read.parent else None
    if outer is None or read.parent is None:
        return None
    node = outer.node
    if isinstance(node, facts.Call) and node.func is link and last_name(link) in _CHANGERS:
        return Source(outer, tuple(map(outer.child, (*node.args, *node.keywords))))
    if isinstance(link, facts.Subscript) and link.value is read.node and binder(read.parent):
        value = getattr(node, "value", None)
        return value and Source(outer, (read.parent.child(link.index), outer.child(value)))
    return None
