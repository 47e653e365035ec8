"""The project's tables, in no ORM's terms."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from pagelint.source.codec import stored
from pagelint.source.places import Span
from pagelint.source.watch import unwatched

Kind = Literal["integer", "number", "boolean", "text", "time", "other"]
# Starts the key of a model that the project uses but does not define.
FOREIGN = "?"


@stored
@dataclass(frozen=True, slots=True)
class Computed:
    """An option that is no literal, by the last name in it: "now" for `default=timezone.now`."""

    name: str


@stored
@dataclass(slots=True)
class Field:
    """A column. Its name is the one that filters use: "author" in Django, "author_id" elsewhere."""

    name: str
    column: str
    kind: Kind = "other"
    primary: bool = False
    unique: bool = False
    null: bool = False
    indexed: bool = False
    # A literal default; `has_default` is also true for one that is computed.
    default: object = None
    has_default: bool = False
    # For a foreign key: the model's key, and what deleting that row does ("CASCADE").
    target: str | None = None
    on_delete: str = ""
    # The class or function that declares it, such as "django.IntegerField".
    declared_as: str = ""
    site: Span | None = field(default=None, repr=False)
    # The last name of its type, in lower case: "datetimefield", "timestamp", "uuid".
    type_name: str = ""
    # Every keyword of the declaration, a column factory's too: a literal or `Computed`.
    options: dict[str, object] = field(default_factory=dict)
    # What fills it in a new row, if that is no literal. "clock" is Python's, read for each row.
    filled_by: Literal["", "clock", "database clock", "random", "other"] = ""
    # It is set anew each time that the row is saved, as by `auto_now` or `onupdate`.
    refreshed: bool = False
    # It takes one of a list of choices, or a member of an enumeration.
    enumerated: bool = False

    @property
    def has_time_of_day(self) -> bool:
        return self.kind == "time" and "time" in self.type_name

    @property
    def is_random(self) -> bool:
        """Whether its values come in no meaningful order, as those of `uuid4` do."""
        return self.filled_by == "random" or ("uuid" in self.type_name and not self.filled_by)


@stored
@dataclass(slots=True)
class Relation:
    """An attribute that leads to other rows."""

    name: str
    target: str
    many: bool
    # The foreign key that it follows: the target's field if `remote`, else this model's.
    key: str | None = None
    remote: bool = False
    # The name of the way back, and what a filter calls this relation if that is not `name`.
    back: str | None = None
    query_name: str = ""
    # For many-to-many: the link model's key, or "" if the ORM keeps the link table itself.
    through: str | None = None
    generic: bool = False
    # "lazy" loads on first use, "eager" with the parent; "query" gives a query; "never" raises.
    loading: Literal["lazy", "eager", "query", "never"] = "lazy"
    ordered: bool = False
    # It has a join condition of its own, so it need not reach every row with the key.
    conditional: bool = False
    site: Span | None = field(default=None, repr=False)
    # The keywords of SQLAlchemy's `relationship` or `backref`, as in `Field.options`.
    options: dict[str, object] = field(default_factory=dict)


@stored
@dataclass(slots=True)
class TableIndex:
    """Field names; "-name" is descending and "" an expression."""

    fields: tuple[str, ...]
    unique: bool = False
    include: tuple[str, ...] = ()
    partial: bool = False
    site: Span | None = field(default=None, repr=False)
    # The rows that a partial index covers, if its condition is no more than fields equal to
    # literals. None stands for NULL, and `NOT_NULL` for any other value.
    where: tuple[tuple[str, object], ...] = ()
    # False if two NULLs count as the same value.
    nulls_distinct: bool = True


NOT_NULL = Computed("not null")


@stored
@dataclass(slots=True)
class Model:
    # "path::Class" for a class of the project.
    key: str
    name: str
    orm: str
    table: str = ""
    app: str = ""
    abstract: bool = False
    # False if it inherits from classes out of sight, which may add anything.
    complete: bool = True
    # The keys of the project's classes that it inherits from, nearest first.
    bases: tuple[str, ...] = ()
    fields: dict[str, Field] = field(default_factory=dict)
    relations: dict[str, Relation] = field(default_factory=dict)
    indexes: list[TableIndex] = field(default_factory=list)
    # The default order, written like an index's fields.
    ordering: tuple[str, ...] = ()
    # The names of its methods and properties; a dictionary, so that look-ups can be watched.
    members: dict[str, None] = field(default_factory=dict)
    # The names of its declared managers, the default one first.
    managers: tuple[str, ...] = ()
    # The keys of its own query classes, and the names of the methods that they add.
    query_classes: tuple[str, ...] = ()
    query_methods: tuple[str, ...] = ()
    site: Span | None = field(default=None, repr=False)
    # The foreign key within which the ORM itself numbers the rows, in the column of `ordering`.
    numbered_within: str = ""

    @property
    def primary_key(self) -> tuple[str, ...]:
        return tuple(column.name for column in unwatched(self.fields) if column.primary)

    def find_field(self, name: str) -> Field | None:
        """A field by its name or its column's."""
        found = self.fields.get(name)
        if found is None and name.endswith("_id"):
            found = self.fields.get(name[:-3])
            found = found if found and found.target else None
        return found or next((f for f in unwatched(self.fields) if f.column == name), None)

    def find_relation(self, name: str) -> Relation | None:
        """A relation by the name that filters use."""
        named = (r for r in self.relations.values() if name and r.query_name == name)
        return next(named, None) or self.relations.get(name)


class Schema:
    def __init__(self) -> None:
        self.models: dict[str, Model] = {}
        self._named: dict[str, list[Model]] = defaultdict(list)
        self._tables: dict[str, Model] = {}
        self._subclasses: dict[str, list[Model]] = defaultdict(list)
        self._relations: dict[str, list[Model]] = defaultdict(list)
        self.field_names: set[str] = set()
        self._fields: dict[str, list[Model]] = defaultdict(list)
        self._members: dict[str, list[Model]] = defaultdict(list)
        self._query_methods: dict[str, list[Model]] = defaultdict(list)

    def add(self, models: Iterable[Model]) -> None:
        for model in models:
            self.models[model.key] = model
            if not model.abstract:
                self._named[model.name.lower()].append(model)
                self._tables.setdefault(model.table.rpartition(".")[2].lower(), model)
                for base in model.bases:
                    self._subclasses[base].append(model)

    def finish(self) -> None:
        """Called once every relation is in place."""
        for model in self.models.values():
            if not model.abstract:
                self.field_names |= model.fields.keys() - model.relations.keys()
                for name in model.fields:
                    self._fields[name].append(model)
                for name in model.relations:
                    self._relations[name].append(model)
                for name in model.members:
                    self._members[name].append(model)
                for name in model.query_methods:
                    self._query_methods[name].append(model)

    def __getitem__(self, key: str) -> Model:
        """The model, or an empty stand-in for one out of sight."""
        return self.models.get(key) or Model(key, key.removeprefix(FOREIGN), "", complete=False)

    def named(self, name: str, near: str = "") -> Model | None:
        """The model "Name" or "app.Name"; of several, the one in the folder nearest to `near`."""
        app, _, name = name.rpartition(".")
        found = self._named.get(name.lower(), [])
        if app:
            in_app = [model for model in found if model.app == app]
            found = in_app or [model for model in found if not model.key.startswith(FOREIGN)]
        if len(found) > 1:
            shared = [_shared_parts(model.key.partition("::")[0], near) for model in found]
            found = [model for model, n in zip(found, shared, strict=True) if n == max(shared)]
        return found[0] if len(found) == 1 else None

    def called(self, variable: str) -> list[Model]:
        """The models that a variable such as `order_line` is named after."""
        return self._named.get(variable.replace("_", "").lower(), [])

    def by_table(self, table: str) -> Model | None:
        return self._tables.get(table.rpartition(".")[2].lower()) if table else None

    def subclasses(self, key: str) -> list[Model]:
        """The models with tables that inherit from this class, be it a model or a mixin."""
        return self._subclasses.get(key, [])

    def of_class(self, key: str) -> Model | None:
        """The model that `self` is in this class: itself, or an abstract class's only subclass."""
        model = self.models.get(key)
        if model is not None and not model.abstract:
            return model
        subclasses = self.subclasses(key)
        keys = {subclass.key for subclass in subclasses}
        first = [subclass for subclass in subclasses if keys.isdisjoint(subclass.bases)]
        return first[0] if len(first) == 1 else model

    def names(self) -> set[str]:
        """Of all relations, members and query methods."""
        return {*self._relations, *self._members, *self._query_methods}

    def with_relation(self, name: str) -> list[Model]:
        return self._relations.get(name, [])

    def with_field(self, name: str) -> list[Model]:
        return self._fields.get(name, [])

    def with_member(self, name: str) -> list[Model]:
        return self._members.get(name, [])

    def with_query_method(self, name: str) -> list[Model]:
        return self._query_methods.get(name, [])

    def follow(self, key: str, path: str) -> list[Relation]:
        """The relations that a dotted path passes, as far as it names relations."""
        passed = []
        for name in path.split("."):
            relation = self[key].find_relation(name)
            if relation is None:
                break
            passed.append(relation)
            key = relation.target
        return passed


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def _shared_parts(path: str, other: str) -> int:
    pairs = zip(path.split("/"), other.split("/"), strict=False)
    return next((n for n, (a, b) in enumerate(pairs) if a != b), path.count("/") + 1)
