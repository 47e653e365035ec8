"""The function around a place, and the names that it spells."""

from __future__ import annotations

from dataclasses import dataclass

from pagelint.project.index import Index
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk


@dataclass(slots=True)
class Body:
    """A function, or a module's top level."""

    name: str
    decorators: tuple[str, ...]
    nodes: list[facts.Node]

    def names(self, start: int = 0, end: int | None = None) -> set[str]:
        """The names, attributes, keywords and strings that end in that range."""
        found: set[object] = set()
        for node in self.nodes:
            if start <= node.end and (end is None or node.end <= end):
                if isinstance(node, facts.Name | facts.Attribute):
                    found.add(last_name(node))
                elif isinstance(node, facts.Keyword | facts.Constant):
                    found.add(node.name if isinstance(node, facts.Keyword) else node.value)
        return {name for name in found if isinstance(name, str)}

    def others(self, start: int) -> set[str]:
        """The names from that place on, but for the function's own variables."""
        targets = [t for node in self.nodes if isinstance(node, facts.Assign) for t in node.targets]
        return self.names(start) - {t.id for t in targets if isinstance(t, facts.Name)}

    def assigns(self, name: str, start: int, end: int) -> bool:
        """Whether the name is bound anew in that range."""
        targets = [
            target
            for node in self.nodes
            if isinstance(node, facts.Assign | facts.For) and start <= node.start < end
            for target in (node.targets if isinstance(node, facts.Assign) else (node.target,))
        ]
        parts = [part for target in targets for part in getattr(target, "items", (target,))]
        return any(isinstance(part, facts.Name) and part.id == name for part in parts)

    def name_given(self, site: Span) -> str:
        """The name that the expression there is assigned to, if any."""
        assignments = (node for node in self.nodes if isinstance(node, facts.Assign))
        own = [node.targets[0] for node in assignments if node.value and node.value.end == site.end]
        return own[0].id if own and isinstance(own[0], facts.Name) else ""

    def attributes_set(self, end: int) -> list[tuple[str, str]]:
        """The owner's last name and the attribute, for each assignment before that place."""
        targets = [t for node in self.nodes if isinstance(node, facts.Assign) for t in node.targets]
        targets += [node.target for node in self.nodes if isinstance(node, facts.AugAssign)]
        return [
            (last_name(target.value), target.name)
            for target in targets
            if isinstance(target, facts.Attribute) and target.end <= end
        ]

    def calls(self, name: str) -> bool:
        return any(isinstance(n, facts.Call) and last_name(n.func) == name for n in self.nodes)

    def hands_on(self, *names: str) -> bool:
        """Whether a call other than `super(...)` is given one of the names."""
        calls = [n for n in self.nodes if isinstance(n, facts.Call) and last_name(n) != "super"]
        given = [part for c in calls for part in (*c.args, *(k.value for k in c.keywords))]
        return any(isinstance(part, facts.Name) and part.id in names for part in given)

    def managers(self, site: Span) -> list[str]:
        """The last name of each context manager whose `with` holds the place."""
        return [
            last_name(manager)
            for node in self.nodes
            if isinstance(node, facts.With) and node.start <= site.start < node.end
            for manager in node.managers
        ]


def body_at(index: Index, site: Span) -> Body:
    """The outermost function that holds the place, or whose own place it is."""
    return index.memo.get(("body", site), lambda: _body_at(index, site), Body("", (), []))


def _body_at(index: Index, site: Span) -> Body:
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
        if node is None or site.start >= max(one.end for one in (node, *nodes)):
            return Body("", (), pending)
        return Body(node.name, tuple(map(last_name, node.decorators)), nodes)
