"""What an adapter needs to spell a statement about a stored figure at some place."""

from __future__ import annotations

from dataclasses import dataclass
from types import ModuleType

from pagelint import orms
from pagelint.counters.model import Definition
from pagelint.fixes import spots
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.spots import Spot, Unfixable
from pagelint.flow.query import Condition
from pagelint.project.schema import Model
from pagelint.project.symbols import Site
from pagelint.source import facts


@dataclass(slots=True)
class Figure:
    draft: Draft
    # Where the code is to stand; None if it is only shown.
    spot: Spot | None
    parent: Model
    field: str
    # The code around the finding, for a hint at its style.
    near: Spot | None = None

    @property
    def key(self) -> str:
        """The parent's primary key."""
        require(len(self.parent.primary_key) < 2)
        return (*self.parent.primary_key, "id")[0]

    @property
    def is_async(self) -> bool:
        return self.near is not None and any(f.is_async for f in self.near.functions[:1])

    def model(self, model: Model) -> str:
        require(model.name)
        if self.spot is None:
            return model.name
        require(self.draft.evidence.index.find_class(model.key))
        return self.draft.project(self.spot, model.key)

    def library(self, name: str, *modules: str) -> str:
        place = self.spot or self.near
        return name if place is None else self.draft.library(place, name, *modules)

    def literal(self, value: object) -> str:
        if isinstance(value, str) and self.spot is not None:
            return self.draft.string(self.spot, value)
        return (
            f'"{value}"'
            if isinstance(value, str) and (value.isidentifier() or value == "*")
            else repr(value)
        )

    def child(self, definition: Definition) -> Model:
        return self.draft.evidence.schema[definition.child]


def spelling(orm: str) -> ModuleType:
    module = orms.part(orm, "recount")
    if module is None:
        raise Unfixable
    return module


def near(draft: Draft, site: Site) -> Spot | None:
    try:
        return spots.around(draft.evidence.index, site)
    except Unfixable:
        return None


def constant(condition: Condition, child: Model) -> object:
    """What a condition compares with, if the database holds just that value."""
    field, operand = child.fields.get(condition.column), condition.operand
    if field is None or operand is None or not operand.is_constant:
        raise Unfixable
    require(condition.op in ("=", "!=", "<", "<=", ">", ">=", "null"))
    # An enumeration's column may hold the member's name rather than its value.
    require(condition.op == "null" or field.kind in ("boolean", "integer", "number", "text"))
    return operand.constant


def is_path(node: facts.Node | None) -> bool:
    """Whether it is a name with attributes, which can be read again at no risk."""
    while isinstance(node, facts.Attribute):
        node = node.value
    return isinstance(node, facts.Name)
