"""The tests and calls that stand around a site, in Python or a template, worked out on demand."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import conditions, variables
from pagelint.syntax.nodes import NodeRef, Unfixable, around, find_in_template
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.project.index import Index

# Whether a comparison holds when its sides are the same.
_SAME = {"==": True, "is": True, "!=": False, "is not": False}


def _at(index: Index, site: Span) -> NodeRef | None:
    """As in Python files, also in templates."""
    try:
        return around(index, site) if site.path.endswith(".py") else find_in_template(index, site)
    except Unfixable:
        return None


def tested_fields(index: Index, site: Span) -> list[str]:
    """Each `field` for which the site only runs if `row.field` equals one constant."""
    ref, found = _at(index, site), []
    for test, holds in conditions.guards(ref) if ref else ():
        node = test.node
        if isinstance(node, facts.Compare) and [holds] == [_SAME.get(op) for op in node.ops]:
            for side, other in (node.operands, node.operands[::-1]):
                if isinstance(side, facts.Attribute) and _is_constant(other):
                    found.append(side.name)
    return found


def _is_constant(node: facts.Node) -> bool:
    """A literal other than None, which mostly marks a value to compute; or `Kind.GROUP`."""
    if isinstance(node, facts.Constant):
        return node.value is not None and not isinstance(node.value, bool)
    return any(part.isupper() for part in (path_of(node) or "").split(".")[-2:])


def names_tested(index: Index, site: Span) -> list[str]:
    """The names in the tests that have come out true where the site runs."""
    ref = _at(index, site)
    tests = [test.node for test, holds in (conditions.guards(ref) if ref else ()) if holds]
    return [last_name(n) for n in walk(tests) if isinstance(n, facts.Name | facts.Attribute)]


def compared_with_zero(index: Index, site: Span) -> set[str]:
    """Each `name` that the site's statement passes as `name=0`, `name__gte=1` or so."""
    ref = _at(index, site)
    return {
        node.name.partition("__")[0]
        for node in walk([ref.statement.node] if ref else [])
        if isinstance(node, facts.Keyword) and node.name
        if isinstance(node.value, facts.Constant)
        if node.value.value == node.name.endswith(("__gte", "__lt"))
    }


def is_compared(index: Index, site: Span, attribute: str) -> bool:
    """Whether the site's function compares that attribute with anything, as with a limit."""
    ref = _at(index, site)
    functions = ref.functions if ref else []
    return any(
        isinstance(side, facts.Attribute) and side.name == attribute
        for node in walk(functions, bodies=True)
        if isinstance(node, facts.Compare)
        for side in node.operands
    )


def is_conditional(index: Index, site: Span) -> bool:
    """Whether a test in its function or template decides if the site runs."""
    ref = _at(index, site)
    return bool(ref and conditions.guards(ref))


def attributes_missed(index: Index, site: Span) -> list[str]:
    """Each `name` for which the site only runs if `hasattr(something, "name")` is false."""
    ref = _at(index, site)
    failed = (test.node for test, holds in (conditions.guards(ref) if ref else ()) if not holds)
    calls = (n for n in failed if isinstance(n, facts.Call) and last_name(n) == "hasattr")
    names = (getattr(call.args[-1], "value", None) for call in calls if call.args)
    return [name for name in names if isinstance(name, str)]


def is_set_from_outside(index: Index, name: str) -> bool:
    """Whether code assigns an attribute of that name to another object than `self`."""
    refs = (_at(index, site) for site in index.sources.places_of(name))
    return any(
        ref and isinstance(ref.node, facts.Attribute) and path_of(ref.node.value) != "self"
        for ref in refs
        if ref and variables.binder(ref)
    )


def returns_before(index: Index, site: Span, later: Span) -> bool:
    """Whether the site stands in a branch that always returns, and `later` after that branch."""
    if site.path != later.path or later.start < site.end:
        return False
    ref, other = _at(index, site), _at(index, later)
    if ref is None or other is None or not ref.functions or ref.functions != other.functions:
        return False
    return any(
        isinstance(last := outer.block[-1], facts.Exit)
        and last.kind in ("return", "raise")
        and last.end <= later.start
        and isinstance(outer.holder, facts.Branch | facts.If)
        for outer in ref.upwards()
        if outer.block and outer.functions == ref.functions
    )


def only_goes_to(index: Index, site: Span, takers: Collection[Span]) -> bool:
    """Whether the local variable that the site measures or tests is else only given to these.

    They are calls or slices. A method of the variable makes a new query, and is no use of it.
    """
    ref = _at(index, site)
    names = [n for n in walk([ref.node]) if isinstance(n, facts.Name)] if ref else []
    if ref is None or not ref.functions or not names or not site.path.endswith(".py"):
        return False
    name = names[-1].id
    reads, binders = variables.mentions(ref, name)
    if not binders or not all(isinstance(one.node, facts.Assign) for one in binders):
        return False

    def is_taken(read: NodeRef) -> bool:
        user = read.parent
        user = user.parent if user and isinstance(user.node, facts.Keyword) else user
        return user is not None and (
            user.site in takers
            or isinstance(user.node, facts.Attribute)
            or user.text in (f"len({name})", f"not {name}")
            or getattr(user.node, "test", None) is read.node
        )

    return all(site.holds(read.site) or is_taken(read) for read in reads)


def is_listed_too(index: Index, site: Span) -> bool:
    """Whether the template that holds the site also loops over the rows that the site names."""
    ref = None if site.path.endswith(".py") else _at(index, site)
    if ref is None:
        return False
    named = next(filter(None, map(_rows_named, walk([ref.node]))), "")
    loops = (node for node in walk(ref.module.body, bodies=True) if isinstance(node, facts.For))
    return any(named and _rows_named(loop.iterable) == named for loop in loops)


def _rows_named(node: facts.Node) -> str:
    return (path_of(node) or "").removesuffix(".count").removesuffix(".all")
