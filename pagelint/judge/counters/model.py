"""What is known about a stored counter."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from pagelint.flow.events.writes import Change, HookKind
    from pagelint.flow.values.query import Condition
    from pagelint.judge.evidence import Occurrence
    from pagelint.project.schema import Field
    from pagelint.source.places import Span

# What can happen to a counted row: "move" is to another parent, "condition" in or out of the count.
Transition = Literal["insert", "delete", "move", "condition"]
# By a foreign key, a link table, a generic relation or several steps; "" if that is not known.
Link = Literal["key", "many", "generic", "path", ""]


@dataclass(slots=True)
class Definition:
    """Which rows a figure stands for."""

    # The model whose rows are counted; for "many", the link model.
    child: str
    link: Link = ""
    # The child's field that leads to the parent, and the parent's relation that leads back.
    key: str = ""
    relation: str = ""
    conditions: tuple[Condition, ...] = ()
    # "count", or "sum" of the child's field `summed`.
    function: str = "count"
    summed: str = ""
    # Why the figure may differ from what this describes; "" if it is certain.
    doubt: str = ""


@dataclass(slots=True)
class Upkeep:
    """A piece of code that keeps a counter up."""

    # Where it acts, as seen from the hook or function that it is part of.
    site: Span
    # "inline" is plain code beside the write.
    kind: HookKind | Literal["inline"]
    on: frozenset[Transition]
    # The change that it makes; None if a library or the settings declare it.
    seen: Occurrence[Change] | None = None
    # The hook's own place, and the library that provides it.
    hook: Span | None = None
    library: str = ""

    @property
    def is_bump(self) -> bool:
        return self.seen is not None and self.seen.action.how == "add"


@dataclass(slots=True, eq=False)
class Counter:
    orm: str
    model: str
    field: str
    # As in "Topic.post_count".
    name: str
    # The field's declaration.
    site: Span | None
    # None for a tally of events, such as views.
    definition: Definition | None = None
    # The child's fields that decide whether a row is counted, and for which parent.
    watched: frozenset[str] = frozenset()
    upkeep: list[Upkeep] = dataclasses.field(default_factory=list)
    # Every write of the column, once for each root that reaches it.
    changes: list[Occurrence[Change]] = dataclasses.field(default_factory=list)

    @property
    def child(self) -> str:
        return self.definition.child if self.definition else ""

    @property
    def certain(self) -> bool:
        return self.definition is not None and not self.definition.doubt

    @property
    def counts_rows(self) -> bool:
        return self.definition is not None and self.definition.function == "count"

    def lacks_zero(self, column: Field) -> bool:
        """Whether it has no default though it counts one by one, or starts rows at another."""
        if not column.has_default:
            steps = {seen.action.step for seen in self.changes if seen.action.how == "add"}
            return self.counts_rows or (steps == {"one"} and "count" in self.field)
        return self.counts_rows and column.default not in (None, 0, "0")

    @property
    def recounts(self) -> list[Occurrence[Change]]:
        return [seen for seen in self.changes if seen.action.how == "recount"]

    def kept_on(self, transition: Transition) -> list[Upkeep]:
        return [upkeep for upkeep in self.upkeep if transition in upkeep.on]
