"""The tests and calls that stand around a site, in Python or a template, worked out on demand."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import conditions
from pagelint.syntax.nodes import NodeRef, Unfixable, around, find_in_template
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.project.index import Index

# Whether a comparison holds when its sides are the same.
_SAME = {"==": True, "is": True, "!=": False, "is not": False}


def _at(index: Index, site: Span) -> NodeRef | None:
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
