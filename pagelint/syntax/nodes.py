"""Finds the fact at a site, with all that surrounds it."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.project.symbols import ModuleInfo
from pagelint.source import facts, watch
from pagelint.source.places import Span
from pagelint.source.walk import children

if TYPE_CHECKING:
    from pagelint.project.index import Index


class Unfixable(Exception):
    """The code is not there, or not as it must be. A fix that meets this drops a level."""


@dataclass(frozen=True, slots=True, eq=False)
class NodeRef:
    """A node of a Python file, and the way up from it."""

    module: ModuleInfo
    _source: str
    node: facts.Node
    parent: NodeRef | None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NodeRef) and other.node is self.node

    def __hash__(self) -> int:
        return id(self.node)

    @property
    def source(self) -> str:
        """The whole file. What is made of it is repeated after any edit there; prefer `text`."""
        watch.read(watch.text_key(self.module.path))
        return self._source

    @property
    def holder(self) -> facts.Node | None:
        """The node that it is a part of."""
        return self.parent.node if self.parent else None

    @property
    def site(self) -> Span:
        return self.module.site(self.node)

    @property
    def text(self) -> str:
        return self.text_of(self.node)

    def text_of(self, node: facts.Node) -> str:
        return self._source[node.start : node.end]

    def child(self, node: facts.Node) -> NodeRef:
        return NodeRef(self.module, self._source, node, self)

    def upwards(self) -> Iterator[NodeRef]:
        """This node and those around it, innermost first."""
        ref: NodeRef | None = self
        while ref is not None:
            yield ref
            ref = ref.parent

    @property
    def block(self) -> tuple[facts.Node, ...] | None:
        """The statements that it is one of; None if it is not a statement."""
        if self.parent is None:
            return self.module.body
        return next((body for body in _bodies(self.parent.node) if self.node in body), None)

    @property
    def statement(self) -> NodeRef:
        return next(ref for ref in self.upwards() if ref.block is not None)

    @property
    def functions(self) -> list[facts.Function]:
        """The functions and lambdas whose bodies it is in, innermost first."""
        found, ref = [], self
        while (parent := ref.parent) is not None:
            if type(parent.node) is facts.Function and ref.node in parent.node.body.get():
                found.append(parent.node)
            ref = parent
        return found

    @property
    def indent(self) -> str:
        """That of the line on which it starts."""
        line = self._source[line_start(self._source, self.node.start) : self.node.start]
        return line[: len(line) - len(line.lstrip())]

    @property
    def method_call(self) -> tuple[NodeRef, str] | None:
        """For `receiver.name(...)`: the receiver and the name."""
        node = self.node
        if isinstance(node, facts.Call) and isinstance(node.func, facts.Attribute):
            return self.child(node.func).child(node.func.value), node.func.name
        return None

    def links(self) -> Iterator[NodeRef]:
        """For `a.b().c[1:]`: itself, `a.b().c`, `a.b()`, `a.b` and `a`."""
        ref = self
        while True:
            yield ref
            if isinstance(ref.node, facts.Attribute | facts.Subscript):
                ref = ref.child(ref.node.value)
            elif isinstance(ref.node, facts.Call):
                ref = ref.child(ref.node.func)
            else:
                return


def around(index: Index, site: Span | None) -> NodeRef:
    """The innermost node that holds the range. Raises `Unfixable` outside Python statements."""
    if site is None or not site.path.endswith(".py"):
        raise Unfixable
    ref = descend(index.module(site.path), index.sources.code(site.path), site)
    if ref is None:
        raise Unfixable
    return ref


def holding(index: Index, site: Span | None) -> NodeRef | None:
    """As `around`, but None if there is no such node."""
    try:
        return around(index, site)
    except Unfixable:
        return None


def descend(module: ModuleInfo, source: str, site: Span) -> NodeRef | None:
    """The innermost node of a module or template that holds the range."""
    ref, nodes = None, _near(module.unwatched, site)
    top = _holder(nodes, site)
    if isinstance(top, facts.Function | facts.Class) and top.name in module.names:
        nodes = [top]
    else:
        watch.read(module.key)
    while (node := _holder(nodes, site)) is not None:
        ref, nodes = NodeRef(module, source, node, ref), list(children(node))
        if is_definition(node) and site.end <= node.end:
            continue  # the site is in its heading, and does not depend on its body
        if isinstance(node, facts.Function | facts.Class):
            nodes += _near(node.body.get(), site)
    return ref


def _near(body: tuple[facts.Node, ...], site: Span) -> list[facts.Node]:
    """The statements that may hold the site. The cause of a `raise` comes before it."""
    after = bisect_right(body, site.start, key=start_of)
    return list(body[max(0, after - 2) : after + 2])


def _holder(nodes: list[facts.Node], site: Span) -> facts.Node | None:
    last = None
    for node in nodes:
        if node.start <= site.start and site.end <= node.end:
            return node
        if start_of(node) <= site.start and (last is None or node.start > last.start):
            last = node
    # The range of a definition is only that of its first words.
    return last if is_definition(last) else None


def is_definition(node: facts.Node | None) -> bool:
    return isinstance(node, facts.Function | facts.Class) and node.name != "<lambda>"


def start_of(node: facts.Node) -> int:
    """Where a node starts, counting a definition's decorators but for the first "@"."""
    decorators: tuple[facts.Node, ...] = getattr(node, "decorators", ())
    return decorators[0].start if decorators else node.start


def _bodies(node: facts.Node) -> tuple[tuple[facts.Node, ...], ...]:
    if isinstance(node, facts.Function | facts.Class):
        return (node.body.get(),) if is_definition(node) else ()
    named = (getattr(node, name, ()) for name in ("body", "otherwise", "final"))
    return *(body for body in named if isinstance(body, tuple)), *getattr(node, "handlers", ())


def line_start(source: str, offset: int) -> int:
    return source.rfind("\n", 0, offset) + 1


_LANGUAGES: tuple[facts.Language, ...] = ("django", "jinja")


def find(index: Index, site: Span | None) -> NodeRef:
    """The innermost node with exactly this range. Raises `Unfixable` if there is none."""
    ref = around(index, site)
    if ref.site != site:
        raise Unfixable
    return ref


def at(index: Index, site: Span | None) -> NodeRef | None:
    """As `find`, but None if there is no such node."""
    try:
        return find(index, site)
    except Unfixable:
        return None


def find_in_template(index: Index, site: Span) -> NodeRef:
    """As `find`, in whichever of the two languages reads an expression there."""
    source = index.sources.code(site.path)
    for language in _LANGUAGES:
        template = index.template(site.path, language)
        if isinstance(template, ModuleInfo):
            ref = descend(template, source, site)
            if ref is not None and ref.site == site:
                return ref
    raise Unfixable


def line_end(source: str, offset: int) -> int:
    end = source.find("\n", offset)
    return len(source) if end < 0 else end
