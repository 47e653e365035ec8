"""What is known about a stored counter."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pagelint.project.mentions import mentions_at
from pagelint.project.schema import Model

if TYPE_CHECKING:
    from pagelint.findings import Grade
    from pagelint.flow.events.trace import Event
    from pagelint.flow.events.writes import Change, Hook, HookKind, Write
    from pagelint.flow.values.query import Condition
    from pagelint.judge.evidence import Occurrence
    from pagelint.project.index import Index
    from pagelint.source.places import Span

# What can happen to a counted row: "move" is to another parent, "condition" in or out of the count.
Transition = Literal["insert", "delete", "move", "condition"]
# By a foreign key, a link table, a generic relation or several steps; "" if that is not known.
Link = Literal["key", "many", "generic", "path", ""]
# The `library` of an upkeep that is only assumed, as the settings declare the counter.
SETTINGS = "the settings"


@dataclass(slots=True)
class Definition:
    """Which rows a counter stands for."""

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
    # Why the counter may differ from what this describes; "" if it is certain.
    doubt: str = ""
    # For a count of different values: the child's field that has them.
    distinct: str = ""
    # For "path": the to-one relations from the child to the parent, joined by dots.
    path: str = ""
    # The settings give all of it.
    settled: bool = False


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
    # The hook is seen to write a column that it picks at run time.
    dynamic: bool = False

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
    # Those of them that nothing but a name such as `deleted_at` speaks for.
    presumed: frozenset[str] = frozenset()
    upkeep: list[Upkeep] = dataclasses.field(default_factory=list)
    # Every write of the column, once for each root that reaches it.
    changes: list[Occurrence[Change]] = dataclasses.field(default_factory=list)
    # Why it may be no counter at all, to judge by its name.
    unlikely: str = ""

    @property
    def child(self) -> str:
        return self.definition.child if self.definition else ""

    @property
    def certain(self) -> bool:
        return self.definition is not None and not self.definition.doubt

    @property
    def counts_rows(self) -> bool:
        found = self.definition
        return found is not None and found.function == "count" and not found.distinct

    @property
    def bumps(self) -> list[Occurrence[Change]]:
        return [seen for seen in self.changes if seen.action.how == "add"]

    @property
    def recounts(self) -> list[Occurrence[Change]]:
        return [seen for seen in self.changes if seen.action.how == "recount"]

    def kept_on(self, transition: Transition) -> list[Upkeep]:
        return [upkeep for upkeep in self.upkeep if transition in upkeep.on]


@dataclass(slots=True)
class Bypass:
    """A write that goes around what keeps a counter."""

    counter: Counter
    seen: Occurrence[Write]
    transition: Transition
    # What would have kept the counter, or what keeps it otherwise.
    skipped: Upkeep
    grade: Grade
    # The counted rows go with those that it deletes.
    cascades: bool = False


@dataclass(slots=True)
class Race:
    """A change that a concurrent one can undo."""

    seen: Occurrence[Change]
    # What writes the stale value, if the code says.
    save: Event[Any] | None


@dataclass(slots=True)
class FullSave:
    """A save of a whole row that stores nothing but counters."""

    seen: Occurrence[Change]
    site: Span
    hooks: list[Occurrence[Hook]]
    # Every change that it stores.
    changes: list[Event[Change]]

    def is_handed_on(self, index: Index) -> bool:
        """Whether the function passes the row to a call before it saves it."""
        row = self.seen.action.row.lstrip("~")
        return mentions_at(index, self.site).passes(row, end=self.site.start)

    def mutable_field(self, index: Index, model: Model) -> str:
        """A field named before the save whose value, such as JSON, may be changed in place."""
        named = mentions_at(index, self.site).names(0, self.site.start)
        fields = (one for one in model.fields.values() if one.kind == "other" and not one.target)
        return next((one.name for one in fields if one.name in named and not one.primary), "")
