"""The state of a query, in no ORM's terms."""

from __future__ import annotations

from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, Literal

from pagelint.source.codec import stored
from pagelint.source.places import Span

# Where a value comes from. A value carries the flags of all that went into it.
PARAM = 1  # a parameter of the function where the analysis began
REQUEST = 2  # the client chooses it
UNCAPPED = 4  # the client chooses it and nothing limits it
ROW = 8  # the current item of a loop
STEP = 16  # a number that grows as a loop goes on
UNSEEN = 32  # with PARAM: code out of sight has had a hand in it since
GENERAL = 64  # it stands for what any caller may pass; see `general`

Scalar = str | int | float | bool | None


@stored
@dataclass(slots=True, unsafe_hash=True)
class Operand:
    """What a filter compares with, or a limit or offset."""

    constant: Scalar = None
    is_constant: bool = False
    flags: int = 0
    site: Span | None = None
    # Set if it is a column rather than a Python value, as in a join or a correlated subquery.
    column: str = ""


@stored
@dataclass(slots=True, unsafe_hash=True)
class Condition:
    """One condition. `column` is a field's name, or a dotted path through relations.

    The operator is one of = != < <= > >= in, "null" (with a true or false operand), "like" and
    "other"; or "or", "and" and "not", which have `parts` instead. A comparison of row values
    lists its columns with commas between them. A column of another table is "key:name".
    """

    op: str
    column: str = ""
    operand: Operand | None = None
    parts: tuple[Condition, ...] = ()
    site: Span | None = None


@stored
@dataclass(slots=True, unsafe_hash=True)
class Order:
    """A sort key. The column is "" for an expression and "?" if it is not known at all."""

    column: str
    descending: bool = False
    nulls: Literal["", "first", "last"] = ""


UNKNOWN_ORDER = (Order("?"),)


@stored
@dataclass(slots=True, unsafe_hash=True)
class Annotation:
    """A computed column; `function` is "count", "sum" and so on for an aggregate of `path`."""

    name: str
    function: str = ""
    path: str = ""
    distinct: bool = False
    filtered: bool = False
    site: Span | None = None


@stored
@dataclass(slots=True, unsafe_hash=True)
class Eager:
    """A relation loaded with the rows, with what is known about the related rows in turn.

    The relation "*" stands for any, when what is loaded can't be read from the code.
    """

    relation: str
    attribute: str = ""
    nested: tuple[Eager, ...] = ()
    annotations: tuple[Annotation, ...] = ()
    filtered: bool = False
    # All the rows lead to one and the same object, or to none.
    common: bool = False


@stored
@dataclass(slots=True, unsafe_hash=True)
class Parent:
    """The row whose relation a query began as, and the expression that names that relation."""

    model: str
    relation: str
    site: Span | None = None
    flags: int = 0
    # The relation by which that row was reached in turn, if it is opaque; "*" if any
    # relation may have been loaded with it.
    via: str = ""


@stored
@dataclass(slots=True, unsafe_hash=True)
class Query:
    orm: str
    model: str
    # The expression that it began as, and the one that last changed it.
    origin: Span
    site: Span
    flags: int = 0
    filters: tuple[Condition, ...] = ()
    # Filters that only some branches apply.
    optional: tuple[Condition, ...] = ()
    parent: Parent | None = None
    # None is the model's default order. The site is that of the call that set the order.
    order: tuple[Order, ...] | None = None
    order_site: Span | None = None
    limit: Operand | None = None
    offset: Operand | None = None
    # What a result row is: a model's row, several columns, one column, or one aggregate.
    shape: Literal["rows", "columns", "column", "count", "aggregate"] = "rows"
    # The columns selected; where a whole model is one of them, its key.
    columns: tuple[str, ...] = ()
    annotations: tuple[Annotation, ...] = ()
    eager: tuple[Eager, ...] = ()
    # Relation paths, or the keys of joined models.
    joins: tuple[str, ...] = ()
    # The joined tables whose own key column points at the query's table, as the join says.
    children: tuple[str, ...] = ()
    distinct: Literal["", "rows", "on"] = ""
    group: tuple[str, ...] = ()
    # The query that it selects from.
    inner: Query | None = None
    # The keys of the project's own query class, and of the class that makes its queries.
    custom: str = ""
    manager: str = ""
    # The ORM's own word for the kind of object, such as "manager", "select" or "query".
    style: str = ""
    locked: bool = False
    combined: bool = False
    raw: bool = False
    # It is a row's relation and nothing more, which an eager load could serve.
    bare: bool = False
    # Its rows are in memory already.
    loaded: bool = False
    # Other code may use this very object, and so its rows.
    shared: bool = False
    # It is taken for a query on the evidence of a name.
    guessed: bool = False
    # Code out of sight had a hand in it: there may be more filters and eager loads.
    opaque: bool = False
    # It is the relation of a row that code out of sight may have loaded it for.
    maybe_loaded: bool = False
    # The statement, where the project writes the SQL itself.
    text: str = ""

    def but(self, **changes: Any) -> Query:
        copy = Query(*_values(self))
        for name, value in changes.items():
            setattr(copy, name, value)
        return copy

    def derive(self, site: Span, **changes: Any) -> Query:
        """A new query made from this one: it has run nothing yet and nobody else holds it."""
        copy = self.but(site=site, bare=False, loaded=False, maybe_loaded=False, shared=False)
        for name, value in changes.items():
            setattr(copy, name, value)
        return copy

    def narrow(self, site: Span, filters: tuple[Condition, ...], flags: int) -> Query:
        return self.derive(site, filters=self.filters + filters, flags=self.flags | flags)

    def obscure(self, site: Span) -> Query:
        """What is left to know after code out of sight has worked on it."""
        return self.derive(site, opaque=True, order=UNKNOWN_ORDER, order_site=None)

    @property
    def sliced(self) -> bool:
        return self.limit is not None or self.offset is not None


_values = attrgetter(*(field.name for field in fields(Query)))


def add_eager(loads: tuple[Eager, ...], new: Eager) -> tuple[Eager, ...]:
    for index, old in enumerate(loads):
        if (old.relation, old.attribute) == (new.relation, new.attribute):
            nested = old.nested
            for inner in new.nested:
                nested = add_eager(nested, inner)
            annotations = tuple(dict.fromkeys(old.annotations + new.annotations))
            filtered, common = old.filtered or new.filtered, old.common or new.common
            both = Eager(old.relation, old.attribute, nested, annotations, filtered, common)
            return (*loads[:index], both, *loads[index + 1 :])
    return (*loads, new)


def eager_path(names: list[str], last: Eager) -> Eager:
    """`last`, reached through the relations `names`."""
    for name in reversed(names):
        last = Eager(name, nested=(last,))
    return last
