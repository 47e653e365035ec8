"""Ties each placeholder to the Python value that is passed for it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from pagelint.flow.frame import Frame
from pagelint.flow.python import expressions
from pagelint.flow.python.strings import Piece
from pagelint.flow.values.domain import (
    Choice,
    Items,
    Many,
    Mapping,
    Value,
    flags_of,
    operand,
    options,
    unknown,
)
from pagelint.flow.values.merging import join
from pagelint.flow.values.query import STEP, UNCAPPED, Operand
from pagelint.orms.sql.placeholders import Script, Slot
from pagelint.orms.sql.written import entries, last_items
from pagelint.source import facts
from pagelint.source.places import Span

# What a slot holds, and the same as an operand.
Filling = tuple[Value, Operand]


@dataclass(slots=True)
class Parameters:
    frame: Frame
    site: Span
    ordered: list[Piece] = field(default_factory=list)
    named: dict[str, Piece] = field(default_factory=dict)
    # The flags of the values that can't be told apart.
    flags: int = 0
    # The call's one argument is taken for one parameter, though it may hold them all.
    spread: bool = False

    def add(self, value: Value, node: facts.Node | None = None) -> None:
        """Take in a sequence or a mapping of parameters."""
        site = self._site(node)
        if isinstance(value, Choice):
            # A list that branches append to: the longest shows the most.
            lists = [one for one in options(value) if isinstance(one, Items)]
            longest = max(lists, key=lambda one: len(one.items), default=None)
            for one in options(value):
                if one is longest or not isinstance(one, Items):
                    self.add(one, node)
        elif isinstance(value, Items):
            sites = [site] * len(value.items) + [*map(self._site, last_items(self.frame, node))]
            self.ordered += zip(value.items, sites[len(sites) - len(value.items) :], strict=True)
        elif isinstance(value, Mapping):
            written = entries(self.frame, node)
            for name, entry in value.entries:
                self.named[name] = entry, self._site(written.get(name, node))
            self.flags |= flags_of(value.rest)
        elif isinstance(value, Many) and isinstance(value.item, Mapping):
            self.add(value.item, node)
        else:
            self.flags |= flags_of(value)
            self.ordered = self.ordered or [*map(self._read, last_items(self.frame, node))]
            for key, entry_node in entries(self.frame, node).items():
                self.named.setdefault(str(key), self._read(entry_node))

    def _read(self, node: facts.Node) -> Piece:
        """The value of an expression that has been evaluated before, if that has no effects."""
        if isinstance(node, facts.Name | facts.Constant):
            return expressions.evaluate(self.frame, node), self._site(node)
        return unknown(self.flags & ~UNCAPPED), self._site(node)

    def _site(self, node: facts.Node | None) -> Span:
        return self.site if node is None else Span(self.site.path, node.start, node.end)

    def fill(self, script: Script, holes: list[Operand]) -> list[Filling]:
        """What each of the script's slots holds."""
        aligned = script.positions in (0, len(self.ordered))
        return [
            _from_holes([holes[n] for n in slot.holes])
            if slot.parameter is None
            else self._parameter(script, slot, aligned)
            for slot in script.slots
        ]

    def _parameter(self, script: Script, slot: Slot, aligned: bool) -> Filling:
        which = slot.parameter
        found = self.named.get(which) if isinstance(which, str) else None
        if isinstance(which, int):
            # Where conditions come and go, only the page's values surely stay: at the end.
            index = which if aligned else which - script.positions + len(self.ordered)
            if (aligned or (slot.pages and not self.spread)) and 0 <= index < len(self.ordered):
                found = self.ordered[index]
        if found is None:
            flags = self.flags | flags_of(*[value for value, _ in self.ordered])
            # Any one of them may be this one, so nothing that accuses a value is passed on.
            found = unknown(flags & ~UNCAPPED & ~(0 if slot.pages else STEP)), self.site
        return found[0], operand(*found)


def _from_holes(holes: list[Operand]) -> Filling:
    flags = 0
    for hole in holes:
        flags |= hole.flags
    return unknown(flags), replace(holes[0], flags=flags)


def one_of(rows: Value) -> Value:
    """The parameters of one row, given those of all that `executemany` takes."""
    if isinstance(rows, Items) and rows.items:
        return join(rows.items)
    return rows.item if isinstance(rows, Many) else unknown(flags_of(rows))
