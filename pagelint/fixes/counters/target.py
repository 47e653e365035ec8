"""What a dialect needs to write a statement about a counter at some place."""

from __future__ import annotations

from dataclasses import dataclass

from pagelint.fixes.draft import Draft, require
from pagelint.flow.values.query import Condition
from pagelint.judge.counters.model import Definition
from pagelint.project.schema import Model
from pagelint.project.symbols import ClassInfo
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import nodes
from pagelint.syntax.nodes import NodeRef, Unfixable


@dataclass(slots=True)
class CounterColumn:
    draft: Draft
    # Where the code is to stand; None if it is only shown.
    ref: NodeRef | None
    parent: Model
    field: str
    # The code around the finding, for a hint at its style.
    near: NodeRef | None = None
    # An expression for the parent's object, if one is at hand.
    row: str = ""

    @property
    def key(self) -> str:
        """The parent's primary key."""
        require(len(self.parent.primary_key) < 2)
        return (*self.parent.primary_key, "id")[0]

    @property
    def is_async(self) -> bool:
        return self.near is not None and any(f.is_async for f in self.near.functions[:1])

    def model(self, model: Model) -> str:
        place = self.ref or self.near
        if place is None or not model.name or model.abstract:
            raise Unfixable
        cls = self.draft.evidence.index.find_class(model.key)
        made = cls is None or cls.name != model.name
        if self.ref is None and made and self.is_named(model):
            return model.name
        if self.ref is None and made and model.orm == "django" and model.app:
            # A factory makes it from an abstract class, so only the registry has it.
            apps = self.library("apps", "django.apps")
            return f"{apps}.get_model({self.literal(model.app)}, {self.literal(model.name)})"
        require(not made or (self.ref is None and cls is None))
        return self.draft.project(place, model.key)

    def is_named(self, model: Model) -> bool:
        """Whether the file has the model under its own name already."""
        place, index = self.ref or self.near, self.draft.evidence.index
        found = place and index.lookup(place.module, model.name)
        if isinstance(found, ClassInfo):
            return found.key == model.key and not model.abstract
        return place is not None and model.name in place.module.names

    def library(self, name: str, *modules: str) -> str:
        place = self.ref or self.near
        return name if place is None else self.draft.library(place, name, *modules)

    def literal(self, value: object) -> str:
        if isinstance(value, str) and self.ref is not None:
            return self.draft.string(self.ref, value)
        return (
            f'"{value}"'
            if isinstance(value, str) and (value.isidentifier() or value == "*")
            else repr(value)
        )

    def child(self, definition: Definition) -> Model:
        return self.draft.evidence.schema[definition.child]


def near(draft: Draft, site: Span) -> NodeRef | None:
    try:
        return nodes.around(draft.evidence.index, site)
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
