"""Where a function gives a variable its values, and where it reads them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from pagelint.fixes.spots import Spot, Unfixable
from pagelint.project.symbols import ModuleInfo, last_name
from pagelint.source import facts
from pagelint.source.walk import children, walk


def below(spot: Spot) -> Iterator[Spot]:
    """The spot and all inside it, nested functions too."""
    pending = [spot]
    while pending:
        current = pending.pop()
        yield current
        pending += [current.child(node) for node in children(current.node, bodies=True)][::-1]


def function_of(spot: Spot) -> Spot:
    """The outermost function around the spot."""
    outermost = spot.functions[-1:]
    for outer in spot.upwards():
        if outer.node in outermost:
            return outer
    raise Unfixable


def binder(spot: Spot) -> Spot | None:
    """For a name or parameter that is being bound: the statement or clause that binds it."""
    if isinstance(spot.node, facts.Parameter | facts.Import):
        return spot
    while spot.parent and isinstance(spot.parent.node, facts.Display | facts.Starred):
        spot = spot.parent
    holder = spot.parent.node if spot.parent else None
    targets = (getattr(holder, "target", None), *getattr(holder, "targets", ()))
    return spot.parent if spot.node in targets else None


def mentions(spot: Spot, name: str) -> tuple[list[Spot], list[Spot]]:
    """The reads of a name in the function around the spot, and what binds it there."""
    reads, binders = [], []
    for inner in _names(function_of(spot)).get(name, ()):
        bound = binder(inner)
        binders += [bound] if bound else []
        reads += [inner] if bound is None or isinstance(bound.node, facts.AugAssign) else []
    return reads, binders


def _names(function: Spot) -> dict[str, list[Spot]]:
    known = function.module.notes
    if function.node not in known:
        found = known[function.node] = defaultdict(list)
        for inner in below(function):
            node = inner.node
            if type(node) is facts.Name:
                found[node.id].append(inner)
            elif type(node) is facts.Parameter:
                found[node.name].append(inner)
            elif type(node) is facts.Import:
                found[node.binds].append(inner)
    names: dict[str, list[Spot]] = known[function.node]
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


def assigned(bound: Spot) -> Spot:
    """The value of `name = value`."""
    node = bound.node
    if not isinstance(node, facts.Assign) or node.value is None or len(node.targets) > 1:
        raise Unfixable
    if not isinstance(node.targets[0], facts.Name):
        raise Unfixable
    return bound.child(node.value)


def sole_value(spot: Spot) -> Spot | None:
    """The value of a local variable that is assigned once and read nowhere but here."""
    if not isinstance(spot.node, facts.Name) or not spot.functions:
        return None
    reads, binders = mentions(spot, spot.node.id)
    if len(reads) != 1 or len(binders) != 1 or mentions(spot, "locals")[0]:
        return None
    try:
        return assigned(binders[0])
    except Unfixable:
        return None


def reaching(spot: Spot, name: str) -> list[Spot]:
    """What may have bound the name that is read at the spot."""
    binders = mentions(spot, name)[1]
    around = [outer.node for outer in spot.upwards()]
    own = [bound for bound in binders if _is_loop_over(bound, around)]
    if clauses := [bound for bound in own if isinstance(bound.node, facts.Clause)]:
        return clauses[-1:]
    blocks = {node for outer in spot.upwards() for node in outer.block or ()}
    # The assignments that every way to the spot goes through.
    passed = [b for b in binders if type(b.node) is facts.Assign and b.node in blocks]
    sure = [*own, *(bound for bound in passed if bound.node.end <= spot.node.start)]
    since = max((bound.node.start for bound in sure), default=0)
    # A later binding comes round again in a loop that the sure one is outside of.
    loops = (node for node in around if isinstance(node, facts.For | facts.While))
    again = max((loop.end for loop in loops if loop.start > since), default=0)
    is_closure = len(spot.functions) > 1
    return [
        bound
        for bound in binders
        if bound.node.start >= since
        and not isinstance(bound.node, facts.Clause)
        and (bound in own or bound.node.end <= max(spot.node.start, again) or is_closure)
    ]


def _is_loop_over(bound: Spot, around: list[facts.Node]) -> bool:
    """Whether it is the target of a loop or comprehension that repeats the spot."""
    node = bound.node
    if not isinstance(node, facts.For | facts.Clause) or node.iterable in around:
        return False
    if isinstance(node, facts.For):
        return any(statement in around for statement in node.body)
    return bound.parent is not None and bound.parent.node in around
