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
USER = 128  # the signed-in user, or a row that is one-to-one with them
DECODED = 256  # it was unpacked from an opaque token, as a cursor is
ALL_FLAGS = 511

# The step of a query that stands for whatever code out of sight did to it.
UNSEEN_STEP = "?"
# It is surely a query, but its model is chosen at run time.
ANY_MODEL_STEP = "any-model"

Scalar = str | int | float | bool | None
Source = Literal[
    "", "constant", "column", "subquery", "decoded", "user", "row", "request", "parameter"
]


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
    # What the value is, if it is a query or all of its rows, a row or one of its fields, or a
    # list of limited length.
    kind: Literal["", "subquery", "row", "list"] = ""
    # For a row or a subquery: its model, and the field taken from it, if one is.
    model: str = ""
    field: str = ""
    # For a range: the variable, attribute or key that the comparison reads it by.
    name: str = ""
    # For a list: it has exactly one item.
    single: bool = False

    @property
    def source(self) -> Source:
        """Where the value comes from. Of several answers, the most specific."""
        if self.is_constant or self.column:
            return "column" if self.column else "constant"
        if self.kind == "subquery":
            return "subquery"
        if self.flags & (USER | DECODED):
            return "decoded" if self.flags & DECODED else "user"
        if self.kind == "row":
            return "row"
        return "request" if self.flags & REQUEST else "parameter" if self.flags & PARAM else ""


@stored
@dataclass(slots=True, unsafe_hash=True)
class Condition:
    """One condition. `column` is a field's name, or a dotted path through relations.

    The operator is one of = != < <= > >= in, "null" (with a true or false operand), "like" and
    "other"; or "or", "and", "not" and "maybe" (on some branches), which have `parts` instead.
    A comparison of row values lists its columns with commas between them. A column of another
    table is "key:name".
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
    # For an expression: its outermost function in lower case ("lower", "random"), and the
    # columns that it reads.
    function: str = ""
    inputs: tuple[str, ...] = ()
    # The request names the column, and the code does not show which it can be.
    by_client: bool = False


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
    # The tables whose columns the aggregate reads, each named as in `Join.name`.
    tables: tuple[str, ...] = ()
    # The aggregate is only a part of the computed column, as in `Count("a") + Count("b")`.
    nested: bool = False
    # The aggregate of a window over all the rows, which groups nothing: `count() OVER ()`.
    window: str = ""
    # For a date that is cut to a period, or a part of one: "month", "year" and so on.
    period: str = ""


@stored
@dataclass(slots=True, unsafe_hash=True)
class Join:
    """A table in a query beside its own. `database.joins` tells which of them repeat rows.

    Its name is its model's key or, where lookups make the joins, their path, with "#2" after
    it for a second join along the same path. The query's own table is named by its model's key.
    """

    name: str
    model: str
    # "join", or what implies it: "filter", "annotate", "order_by" or "values".
    made_by: str = "join"
    # Pairs of columns that the join makes equal, each written "table name:field".
    equal: tuple[tuple[str, str], ...] = ()
    # Its own fields that the join holds to one value.
    held: tuple[str, ...] = ()
    outer: bool = False
    # False if the condition of the join could not be read in full.
    known: bool = True
    site: Span | None = None
    # Its condition tests more than `equal` and `held` say.
    narrowed: bool = False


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
@dataclass(slots=True)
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
    # It selects from a function, or from the database's catalogue, and not from a table of data.
    tableless: bool = False
    # All that went into it on any branch, sorted: methods ("filter"), their options
    # ("options(joinedload)", "join(isouter)"), operators ("|", "[:]"), the project's overrides
    # ("own:get_queryset") and `UNSEEN_STEP`.
    steps: tuple[str, ...] = ()
    joined: tuple[Join, ...] = ()

    def __hash__(self) -> int:
        # These tell nearly all queries apart, at a tenth of the cost of all the parts.
        places = self.origin.end, self.site.end, self.order_site and self.order_site.end
        last = self.filters[-1].column if self.filters else ""
        return hash((self.model, places, self.flags, self.steps, len(self.filters), last))

    def but(self, **changes: Any) -> Query:
        copy = Query(*_values(self))
        for name, value in changes.items():
            setattr(copy, name, value)
        return copy

    def derive(self, site: Span, **changes: Any) -> Query:
        """A new query made from this one: it has run nothing yet and nobody else holds it."""
        copy = Query(*_values(self))
        copy.site = site
        copy.bare = copy.loaded = copy.maybe_loaded = copy.shared = False
        for name, value in changes.items():
            setattr(copy, name, value)
        return copy

    def narrow(self, site: Span, filters: tuple[Condition, ...], flags: int) -> Query:
        query = self.derive(site)
        query.flags |= flags
        for condition in filters:
            if condition.op == "maybe":
                query.optional += condition.parts
            else:
                query.filters += (condition,)
        return query

    def obscure(self, site: Span) -> Query:
        """What is left to know after code out of sight has worked on it."""
        query = self.derive(site, opaque=True, order=UNKNOWN_ORDER, order_site=None)
        return query.after(UNSEEN_STEP)

    def after(self, *steps: str) -> Query:
        """The same query, with those among its steps."""
        for step in steps:
            if step not in self.steps:
                copy = Query(*_values(self))
                copy.steps = tuple(sorted({*self.steps, *steps}))
                return copy
        return self

    def absorb(self, other: Query) -> Query:
        """The same query, with the steps and joins that another branch's query has."""
        query = self if self.steps == other.steps else self.after(*other.steps)
        if self.joined == other.joined:
            return query
        names = {join.name for join in self.joined}
        added = tuple(join for join in other.joined if join.name not in names)
        return query.but(joined=self.joined + added)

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
