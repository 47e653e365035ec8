"""Goes through facts without recursion."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from typing import Any

from pagelint.source import facts
from pagelint.source.facts import Node
from pagelint.source.lazy import Lazy

_HOLDERS = ("Node", "Name", "Keyword", "Clause", "Branch", "Parameter")
# For each kind of node, the fields that can hold nodes.
_FIELDS = {
    kind: tuple(f.name for f in fields(kind) if any(word in str(f.type) for word in _HOLDERS))
    for kind in vars(facts).values()
    if isinstance(kind, type) and issubclass(kind, Node)
}
# For nine in ten of the nodes that hold any.
_COMMON: dict[type, Callable[[Any], list[Node]]] = {
    facts.Attribute: lambda node: [node.value],
    facts.Keyword: lambda node: [node.value],
    facts.Call: lambda node: [node.func, *node.args, *node.keywords],
    facts.Assign: lambda node: [*node.targets, *filter(None, (node.value, node.annotation))],
    facts.If: lambda node: [*node.branches, *node.otherwise],
    facts.Branch: lambda node: [node.test, *node.body],
    facts.Subscript: lambda node: [node.value, node.index],
    facts.Display: lambda node: [*node.items],
    **dict.fromkeys((facts.Compare, facts.Boolean, facts.Binary), lambda node: [*node.operands]),
}


def _gather(value: Any, bodies: bool, found: list[Node]) -> None:
    for item in value:
        if type(item) in _FIELDS:
            found.append(item)
        elif type(item) is tuple:
            _gather(item, bodies, found)
        elif bodies and type(item) is Lazy:
            found += item.get()


def children(node: Node, bodies: bool = False) -> list[Node]:
    """The nodes directly inside one, in the order of its fields.

    The body of a function, lambda or class is left out unless `bodies` is true.
    """
    if (common := _COMMON.get(type(node))) is not None:
        return common(node)
    found: list[Node] = []
    for name in _FIELDS[type(node)]:
        value = getattr(node, name)
        if type(value) in _FIELDS:
            found.append(value)
        elif value:
            _gather(value if type(value) is tuple else (value,), bodies, found)
    return found


def walk(nodes: Iterable[Node], bodies: bool = False) -> Iterator[Node]:
    """The nodes and all that is inside them, each before its children."""
    stack = list(nodes)[::-1]
    while stack:
        node = stack.pop()
        yield node
        if _FIELDS[type(node)]:
            stack += children(node, bodies)[::-1]


def calls_in(nodes: Iterable[Node]) -> list[facts.Call]:
    """The calls among all that `walk` gives with `bodies`, each before those inside it.

    Of neighbours, the last comes first.
    """
    found = []
    pending: list[Any] = list(nodes)
    while pending:
        node = pending.pop()
        kind = type(node)
        if kind is facts.Attribute or kind is facts.Keyword:
            pending.append(node.value)
        elif kind is facts.Call:
            found.append(node)
            pending += node.func, *node.args, *node.keywords
        elif kind is not facts.Name and kind is not facts.Constant:
            pending += children(node, True)
    return found


def count(nodes: Iterable[Node]) -> int:
    """How many `walk` gives with `bodies`."""
    found = list(nodes)
    for node in found:
        if _FIELDS[type(node)]:
            found += children(node, True)
    return len(found)
