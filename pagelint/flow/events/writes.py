"""The actions that write to the database, and the code that runs when they do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pagelint.flow.events.trace import Action, Event
from pagelint.flow.values.copying import replace
from pagelint.flow.values.query import Condition, Query
from pagelint.project.schema import FOREIGN, Relation, Schema
from pagelint.source.codec import stored
from pagelint.source.places import Span

# "save" inserts or updates one row; "upsert" inserts rows or updates those that are there.
Op = Literal["insert", "update", "delete", "save", "upsert"]
Occasion = Literal["insert", "update", "delete"]
# The model's own `save` or `delete`; a signal or mapper event; a many-to-many signal; an event
# for any whole statement; one for a query object's `update` or `delete` alone; a database
# trigger; a signal that the project sends itself.
HookKind = Literal["override", "signal", "link", "statement", "query", "trigger", "custom"]
SAVING: tuple[Occasion, ...] = ("insert", "update")
ALWAYS: tuple[Occasion, ...] = ("insert", "update", "delete")
# Among a write's columns: some that can't be read from the code.
SOME = "*"
# In a hook's events, the name of the row that it runs for.
HOOK_ROW = "<row>"
# The `api` of what an admin site lets its users do: delete the ticked rows, and edit one.
ADMIN_DELETE, ADMIN_EDIT = "delete_selected", "change_view"


def moved(path: str, arguments: dict[str, str]) -> str:
    """An access path in a caller's words. One that the caller can't name starts with "~"."""
    if not path or path[0] == "~":
        return path
    head, dot, rest = path.partition(".")
    given = arguments.get(head)
    return f"{given}{dot}{rest}" if given else f"~{path}"


def link_model(schema: Schema, owner: str, relation: Relation) -> str:
    """The model of a many-to-many relation's links; a stand-in if the ORM keeps them itself."""
    if relation.through:
        return relation.through
    ends = sorted([(owner, relation.name), (relation.target, relation.back or "")])
    key, name = next(end for end in ends if end[1])
    return f"{FOREIGN}{schema[key].name}_{name}"


@dataclass(slots=True, unsafe_hash=True)
class Writing(Action):
    """What the counter rules read."""


@stored
@dataclass(slots=True, unsafe_hash=True)
class Write(Writing):
    """Rows are written."""

    guarded: ClassVar[bool] = True
    writes: ClassVar[bool] = True

    orm: str
    model: str
    op: Op
    # The ORM's word for it, such as "bulk_create".
    api: str
    # The hooks that run for each row. Triggers do unless the api is "TRUNCATE".
    fires: tuple[HookKind, ...] = ()
    # It is a statement about any number of rows, not the saving or deleting of one object.
    bulk: bool = True
    # The fields that an update sets; None if it sets every one.
    columns: tuple[str, ...] | None = None
    # Which rows it writes; for an insert, the values that all of them are known to get.
    filters: tuple[Condition, ...] = ()
    # The access path of the one object, such as "self.topic".
    row: str = ""
    # It may leave out some of the rows that it is given.
    skips: bool = False
    # The hooks that run for the rows to which a deletion cascades; None if that is not known.
    cascade: tuple[HookKind, ...] | None = None
    # It cascades along every key that can't be null, whatever the key declares.
    recursive: bool = False
    # The expression for the objects that it is given.
    objects: Span | None = None
    guessed: bool = False
    # The constants that an update sets, each as the condition that holds afterwards.
    values: tuple[Condition, ...] = ()
    # The models whose dependent rows the ORM loads and handles itself, whatever `cascade` says.
    handled: tuple[str, ...] = ()
    # It gives back the rows that it really wrote.
    returns: bool = False

    def seen_from(self, arguments: dict[str, str]) -> Action:
        row = moved(self.row, arguments)
        return self if row == self.row else replace(self, row=row)

    def sets(self, field: str) -> bool:
        return self.columns is None or field in self.columns or SOME in self.columns


@stored
@dataclass(slots=True, unsafe_hash=True)
class Change(Writing):
    """A numeric column gets a new value: its old one plus something, a count, or anything else."""

    guarded: ClassVar[bool] = True

    orm: str
    model: str
    field: str
    how: Literal["add", "recount", "set"]
    # For "add": the direction (0 if either), and by how much. "len" is the size of a collection.
    sign: int = 0
    step: Literal["one", "len", "other"] = "other"
    amount: Span | None = None
    # The database does the sum, so nobody else's is lost.
    atomic: bool = False
    # For "recount": the rows, "count" or "sum", and whether the number is stored as it is.
    counted: Query | None = None
    function: str = "count"
    exact: bool = True
    # It is an object's attribute, and reaches the database only when that is saved.
    pending: bool = False
    # The access path of the row, if the code has one; otherwise `filters` pick the rows.
    row: str = ""
    filters: tuple[Condition, ...] = ()
    locked: bool = False
    new: bool = False
    guessed: bool = False
    # The amount, if it is a row's field, as (model, field); or the parameter whose `len` it is.
    amount_field: tuple[str, str] | None = None
    sized: str = ""
    # The number that the code puts in the place of a NULL before it adds.
    if_null: int | None = None
    # The value is made with a bitwise operator.
    masks: bool = False
    # The counted rows are those of the row's parent: `node.n = node.parent.children.count()`.
    of_siblings: bool = False
    # For an attribute: its row comes from the item of a loop.
    of_item: bool = False

    def seen_from(self, arguments: dict[str, str]) -> Action:
        row = moved(self.row, arguments)
        return self if row == self.row else replace(self, row=row)


@stored
@dataclass(slots=True, unsafe_hash=True)
class Edited(Writing):
    """A field of an object that is not known to be new is assigned."""

    # "" if the row or the field is not known.
    model: str
    field: str
    row: str
    # The row is seen to come from the database; any other may be about to be inserted.
    fetched: bool

    def reach(self) -> int:
        return 2

    def seen_from(self, arguments: dict[str, str]) -> Action:
        row = moved(self.row, arguments)
        return self if row == self.row else replace(self, row=row)


@stored
@dataclass(slots=True, unsafe_hash=True)
class AnyColumn(Writing):
    """A column chosen at run time is added to or recounted: `update(**{name: F(name) + 1})`."""

    how: Literal["add", "recount"]


@stored
@dataclass(slots=True, unsafe_hash=True)
class Lock(Writing):
    """Rows of the model are locked until the transaction ends."""

    model: str


@stored
@dataclass(slots=True, unsafe_hash=True)
class Reload(Writing):
    """An object's fields are read anew."""

    row: str

    def seen_from(self, arguments: dict[str, str]) -> Action:
        return Reload(moved(self.row, arguments))


@stored
@dataclass(slots=True, unsafe_hash=True)
class Flush(Writing):
    """A session stores every object that has changed."""

    orm: str


@stored
@dataclass(slots=True, unsafe_hash=True)
class Sent(Writing):
    """One of the project's own signals is sent, by a row of `sender` if that is known."""

    signal: Span
    sender: str


@stored
@dataclass(slots=True, unsafe_hash=True)
class Hook(Writing):
    """Code that runs when rows of `model` are written; of any model, if that is ""."""

    model: str
    kind: HookKind
    on: tuple[Occasion, ...]
    # The function's key, or the trigger's name.
    key: str
    # What it writes in turn.
    events: tuple[Event[Any], ...] = ()
    # For "custom": where the signal is made.
    signal: Span | None = None
    # It runs before the row is written.
    before: bool = False
    # The project's field classes for which it is connected, to models that are found at run time.
    field_classes: tuple[str, ...] = ()


@stored
@dataclass(slots=True, unsafe_hash=True)
class Declared(Writing):
    """A library keeps `model.field` equal to the number of `counted`, by a kind of hook."""

    local: ClassVar[bool] = True

    model: str
    field: str
    counted: Query
    library: str
    kind: HookKind
    function: str = "count"
    # It follows a row that moves to another parent.
    moves: bool = True
    # Set if it is no library's field but of these classes of the project, whose hooks keep it.
    field_classes: tuple[str, ...] = ()


@stored
@dataclass(slots=True, unsafe_hash=True)
class Migrated(Writing):
    """A migration adds a column to a model's table, or creates the table if `field` is ""."""

    local: ClassVar[bool] = True

    model: str
    field: str


def worth_storing(events: list[Event[Any]]) -> list[Event[Any]]:
    """Saves of single objects are everywhere; a caller's copy only matters beside a counter."""
    for event in events:
        action = event.action
        if type(action) in (Change, AnyColumn) or (type(action) is Write and action.bulk):
            return events
    return [
        event
        for event in events
        if not isinstance(event.action, Writing)
        or isinstance(event.action, Hook | Sent)
        or _is_telling(event.action, event.depth)
    ]


def _is_telling(action: Writing, depth: int) -> bool:
    if isinstance(action, Write):
        return bool(action.model) and depth < 2
    return action.local or (isinstance(action, Edited) and bool(action.model) and not depth)
