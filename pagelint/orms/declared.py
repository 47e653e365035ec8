"""Reads models whose fields are calls and whose options are in `Meta`: Peewee's and Tortoise's."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from pagelint.orms import fields
from pagelint.orms.common import declarations, kind_of
from pagelint.project.index import Index
from pagelint.project.schema import FOREIGN, Field, Model, Relation, Schema
from pagelint.project.symbols import ClassInfo, Variable, keyword, last_name
from pagelint.source import facts


@dataclass(slots=True)
class Declared:
    """`name = SomeField(...)` in a model."""

    index: Index
    variable: Variable
    call: facts.Call
    # The library's class, such as "peewee.IntegerField".
    declared_as: str

    def option(self, *names: str) -> object:
        node = next(filter(None, (keyword(self.call, name) for name in names)), None)
        return self.index.constant(self.variable.scope, node)

    def field(self, column: str, primary: bool, unique: bool, indexed: bool) -> Field:
        default = keyword(self.call, "default") or keyword(self.call, "db_default")
        unique = unique or primary or self.option("unique") is True
        made = Field(
            self.variable.name,
            column,
            kind_of(self.declared_as),
            primary,
            unique,
            null=self.option("null") is True,
            indexed=unique or indexed,
            default=self.index.constant(self.variable.scope, default),
            has_default=default is not None,
            declared_as=self.declared_as,
            site=self.variable.site,
        )
        return fields.describe(self.index, self.variable.scope, made, [self.call])

    def target(self, schema: Schema, model: Model, node: facts.Node | None) -> str:
        """The key of the model that an argument names, as a class or in a string."""
        scope = self.variable.scope
        found = self.index.resolve(scope.module, node)
        if isinstance(found, ClassInfo):
            return found.key
        name = self.index.constant(scope, node)
        if not isinstance(name, str):
            return FOREIGN + last_name(node)
        if name == "self":
            return model.key
        name = name.rpartition(".")[2]
        known = schema.named(name, model.key)
        if known is None or known.orm != model.orm:
            known = _nearest(schema, model, name)
        return known.key if known else FOREIGN + name


def _nearest(schema: Schema, model: Model, name: str) -> Model | None:
    """The one model of that name in the same ORM, where another ORM has one too."""
    found = [other for other in schema.called(name) if other.orm == model.orm]
    return found[0] if len(found) == 1 else None


def fields_of(index: Index, cls: ClassInfo) -> Iterator[Declared]:
    for variable in declarations(index, cls).values():
        call = variable.value
        if isinstance(call, facts.Call) and variable.index is None:
            name, call = fields.unfold_field(index, variable.scope, call)
            if "Field" in name or name.endswith("ForeignKey"):
                yield Declared(index, variable, call, name)


def meta(index: Index, cls: ClassInfo, name: str) -> Variable | None:
    """An option in the class's own `Meta`."""
    options = cls.names.get("Meta")
    found = index.member(options, name) if isinstance(options, ClassInfo) else None
    return found if isinstance(found, Variable) else None


def inherited(index: Index, cls: ClassInfo, name: str) -> Variable | None:
    """An option that subclasses take over from their bases' `Meta`."""
    return next(filter(None, (meta(index, base, name) for base in index.ancestors(cls))), None)


def option(index: Index, cls: ClassInfo, name: str) -> object:
    variable = meta(index, cls, name)
    return variable and index.constant(variable.scope, variable.value)


def field_names(value: object) -> tuple[str, ...]:
    values = value if isinstance(value, tuple) else (value,)
    return tuple(item if isinstance(item, str) else "" for item in values)


def link(schema: Schema, model: Model, relation: Relation, many: bool = True) -> None:
    """Add the relation, and give the other side its way back."""
    model.relations[relation.name] = relation
    if relation.back is None or model.abstract:
        return
    key = relation.target
    if key not in schema.models:
        if not key.startswith(FOREIGN):
            return
        schema.add([Model(key, key.removeprefix(FOREIGN), model.orm, complete=False)])
    back = replace(relation, name=relation.back, target=model.key, back=relation.name)
    schema[key].relations.setdefault(back.name, replace(back, many=many, remote=True))
