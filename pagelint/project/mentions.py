"""A cross-reference: the names that a function mentions, whether or not flow can follow them.

It shows what code may do. So it is ground for doubt about a finding, and never for a finding.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk

if TYPE_CHECKING:
    from pagelint.project.index import Index


@dataclass(slots=True)
class Mentions:
    """Of one function, or of a module's top level."""

    name: str
    decorators: tuple[str, ...]
    # From its name to the end of its body.
    extent: Span
    _nodes: list[facts.Node]

    def names(self, start: int = 0, end: int | None = None) -> set[str]:
        """The names, attributes, keywords and strings that end in that range."""
        found: set[object] = set()
        for node in self._nodes:
            if start <= node.end and (end is None or node.end <= end):
                if isinstance(node, facts.Name | facts.Attribute):
                    found.add(last_name(node))
                elif isinstance(node, facts.Keyword | facts.Constant):
                    found.add(node.name if isinstance(node, facts.Keyword) else node.value)
        return {name for name in found if isinstance(name, str)}

    def called(self, start: int = 0) -> set[str]:
        """What is called from that place on, or handed to a call: `f` in `f.delay()` and `g(f)`."""
        calls = [n for n in self._nodes if isinstance(n, facts.Call) and n.end > start]
        parts = [p for c in calls for p in (c.func, getattr(c.func, "value", None), *c.args)]
        local = {t.id for t in self._targets(0, self.extent.end) if isinstance(t, facts.Name)}
        return {last_name(part) for part in parts if part and part.end > start} - local - {""}

    def constructed(self) -> set[str]:
        """The names that are themselves called, as a class is."""
        return {last_name(node.func) for node in self._nodes if isinstance(node, facts.Call)}

    def _targets(self, start: int, end: int) -> list[facts.Node]:
        targets = [
            target
            for node in self._nodes
            if isinstance(node, facts.Assign | facts.For) and start <= node.start < end
            for target in (node.targets if isinstance(node, facts.Assign) else (node.target,))
        ]
        return [part for target in targets for part in getattr(target, "items", (target,))]

    def rebinds(self, name: str, start: int, end: int) -> bool:
        return any(isinstance(t, facts.Name) and t.id == name for t in self._targets(start, end))

    def passes(self, *names: str, end: int | None = None) -> bool:
        """Whether a call other than `super(...)` is given one of the variables, before `end`."""
        calls = [n for n in self._nodes if isinstance(n, facts.Call) and last_name(n) != "super"]
        calls = [call for call in calls if end is None or call.end <= end]
        given = [part for c in calls for part in (*c.args, *(k.value for k in c.keywords))]
        return any(isinstance(part, facts.Name) and part.id in names for part in given)

    def managers(self, site: Span) -> list[str]:
        """The last name of each context manager whose `with` holds the place."""
        return [
            last_name(manager)
            for node in self._nodes
            if isinstance(node, facts.With) and node.start <= site.start < node.end
            for manager in node.managers
        ]


def mentions_at(index: Index, site: Span) -> Mentions:
    """Those of the outermost function that holds the place, or whose own place it is."""
    nothing = Mentions("", (), site, [])
    if not site.path.endswith(".py"):
        return nothing
    return index.memo.get(("mentions", site), lambda: _find(index, site), nothing)


def _find(index: Index, site: Span) -> Mentions:
    pending = list(walk(index.module(site.path).body))
    while True:
        definitions = [n for n in pending if isinstance(n, facts.Function | facts.Class)]
        before = [n for n in definitions if n.start <= site.start and n.name != "<lambda>"]
        node = max(before, key=lambda one: one.start, default=None)
        body = node.body.get() if node else ()
        if isinstance(node, facts.Class):
            pending = list(walk(body))
            continue
        nodes = list(walk(body, bodies=True))
        if node is None or site.start >= (end := max(one.end for one in (node, *nodes))):
            return Mentions("", (), site, pending)
        decorators = tuple(map(last_name, node.decorators))
        return Mentions(node.name, decorators, Span(site.path, node.start, end), nodes)
