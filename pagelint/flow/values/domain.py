"""What the analysis knows about a value. Values are never changed, so they can be memo keys."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, Literal

from pagelint.flow.values.copying import replace
from pagelint.flow.values.query import (
    ALL_FLAGS,
    PARAM,
    UNSEEN,
    Annotation,
    Eager,
    Operand,
    Query,
    Scalar,
)
from pagelint.project.symbols import ClassInfo, External, FunctionInfo, Package
from pagelint.source.codec import stored
from pagelint.source.places import Span

# A value with more parts than this is forgotten, so that `x = [x, x]` can't grow without end.
# Each value counts its own parts: they are shared, so one low count would let it double unseen.
MAX_WEIGHT = 400
# The flag of a number that the code keeps below a constant.
CAPPED = ALL_FLAGS + 1
# The flag of a value that is unknown because flow gave up on it.
WIDENED = 2 * CAPPED
# The name of a `Term` that is a named tuple or a namespace, with its fields as keywords.
RECORD = "<record>"
# The step of a query that stands for several values, and only keeps what they have in common.
WIDENED_STEP = "widened"


@stored
@dataclass(slots=True, unsafe_hash=True)
class Origin:
    """The expression since which a value is unknown, and the reason as a plain clause."""

    site: Span
    reason: str
    # Inside a summary: the parameter whose argument has the real origin.
    parameter: str = ""


@dataclass(slots=True)
class Unknown:
    flags: int = 0
    origin: Origin | None = field(default=None, compare=False)
    # What a test has shown it to be: "true" or "not None".
    known: str = ""
    # The query that code out of sight made it from; see `handed`.
    query: Query | None = None

    def __hash__(self) -> int:
        return self.flags if self.query is None else hash(self.query.site)


@dataclass(slots=True, eq=False)
class Const:
    value: Scalar

    def __eq__(self, other: object) -> bool:
        # Unlike in Python, 1 is not True: a memo must not answer for one with the other.
        same = type(other) is Const and type(other.value) is type(self.value)
        return same and other.value == self.value  # type: ignore[attr-defined]

    def __hash__(self) -> int:
        return hash(self.value)


@dataclass(slots=True, unsafe_hash=True)
class Text:
    """A string with holes."""

    parts: tuple[str | Operand, ...]
    flags: int = 0


@dataclass(slots=True, unsafe_hash=True)
class Row:
    """An instance of a model."""

    model: str
    orm: str
    flags: int = 0
    eager: tuple[Eager, ...] = ()
    annotations: tuple[Annotation, ...] = ()
    attributes: Pairs = ()
    # Code out of sight loaded it, perhaps with relations and annotations.
    opaque: bool = False
    # For an opaque row: the relation that it was reached by, which any such load must name.
    via: str = ""
    guessed: bool = False
    locked: bool = False
    # Made by calling the model, not read from the database.
    new: bool = False
    weight: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.weight = weigh(map(_SECOND, self.attributes)) if self.attributes else 1


@dataclass(slots=True, unsafe_hash=True)
class FieldValue:
    """What was read from a row's field."""

    model: str
    field: str
    flags: int = 0


@dataclass(slots=True, unsafe_hash=True)
class AggregateResult:
    """The result of a count or another aggregate."""

    query: Query
    function: str = "count"
    flags: int = 0


@dataclass(slots=True, unsafe_hash=True)
class Many:
    """Any number of like items: rows in memory, or what was made of them one by one.

    `over` says what there is one item for: rows of `query`, something fixed by the code (such as
    constants or classes), or anything else. `whole` means the query's own result, untouched.
    """

    item: Value
    over: Literal["rows", "fixed", "unknown"] = "unknown"
    query: Query | None = None
    whole: bool = False
    shared: bool = False
    # How many items there are at most, if the code fixes that and they are more than a few.
    size: int | None = None
    weight: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.weight = weigh((self.item,))


@dataclass(slots=True, unsafe_hash=True)
class Items:
    """A list or tuple whose items are known one by one."""

    items: tuple[Value, ...]
    weight: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.weight = weigh(self.items)


@dataclass(slots=True, unsafe_hash=True)
class Mapping:
    """A dictionary: its known string keys, and what any other key holds."""

    entries: Pairs = ()
    rest: Many | None = None
    weight: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.weight = weigh(map(_SECOND, self.entries)) + (self.rest.weight if self.rest else 0)

    def get(self, key: str) -> Value | None:
        return lookup(self.entries, key)


@dataclass(slots=True, unsafe_hash=True)
class Instance:
    """An object of one of the project's classes."""

    cls: ClassInfo
    attributes: Pairs = ()
    flags: int = 0
    weight: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.weight = weigh(map(_SECOND, self.attributes))


@dataclass(slots=True, unsafe_hash=True)
class Super:
    owner: Value
    after: ClassInfo
    weight: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.weight = weigh((self.owner,))


@dataclass(slots=True, unsafe_hash=True)
class Function:
    info: FunctionInfo
    bound: Value | None = None
    closure: Pairs = ()
    weight: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.weight = weigh((self.bound, *map(_SECOND, self.closure)))


@dataclass(slots=True, unsafe_hash=True)
class Column:
    """A model's attribute used as an expression, as in `User.name == name`."""

    model: str
    name: str


@dataclass(slots=True, unsafe_hash=True)
class Term:
    """A library call or an operator, kept as written for its adapter to read later.

    The name is "django.Count" for a function, ".desc" for a method (whose first argument is the
    receiver) or the operator. `sites` has the place of each argument, then of each keyword.
    """

    name: str
    args: tuple[Value, ...] = ()
    keywords: Pairs = ()
    site: Span | None = None
    sites: tuple[Span, ...] = ()
    flags: int = 0
    weight: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.weight = weigh((*self.args, *map(_SECOND, self.keywords)))

    def get(self, index: int | None, name: str = "") -> Value | None:
        if index is not None and index < len(self.args):
            return self.args[index]
        return lookup(self.keywords, name)

    def site_of(self, index: int) -> Span | None:
        return self.sites[index] if index < len(self.sites) else self.site


# A key that is the same for the same test of the same values, and how the test came out.
Assumption = tuple[str, bool]


@dataclass(slots=True, unsafe_hash=True)
class Choice:
    """One of several values, each with the outcomes of tests under which it is the one."""

    options: tuple[tuple[Value, frozenset[Assumption]], ...]
    weight: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.weight = weigh(map(_FIRST, self.options))


Value = (
    Unknown
    | Const
    | Text
    | Query
    | Row
    | FieldValue
    | AggregateResult
    | Many
    | Items
    | Mapping
    | Instance
    | Super
    | Function
    | Column
    | Term
    | Choice
    | ClassInfo
    | External
    | Package
)
Pairs = tuple[tuple[str, Value], ...]

_UNKNOWNS = tuple(Unknown(flags) for flags in range(2 * WIDENED))
UNKNOWN = _UNKNOWNS[0]
NONE = Const(None)
TRUE = Const(True)
FALSE = Const(False)
# The result of a call that does not return.
NEVER = External("typing.NoReturn")
_ALWAYS_TRUE = frozenset((ClassInfo, Function, Instance, Column))
_FLAGGED = frozenset((Unknown, Text, Query, Row, FieldValue, AggregateResult, Instance, Term))
_WEIGHED = frozenset((Row, Many, Items, Mapping, Instance, Super, Function, Term, Choice))
_FIRST, _SECOND = itemgetter(0), itemgetter(1)


def unknown(flags: int) -> Unknown:
    return _UNKNOWNS[flags]


def unseen(flags: int) -> Unknown:
    """What code out of sight makes of values with these flags."""
    return _UNKNOWNS[flags | UNSEEN if flags & PARAM else flags]


def flags_of(*values: Value | None) -> int:
    flags = 0
    value: Any
    for value in values:
        kind = type(value)
        if kind in _FLAGGED:
            flags |= value.flags
        elif kind is Choice:
            for option, _ in value.options:
                flags |= option.flags if type(option) in _FLAGGED else flags_of(option)
        elif kind is Items:
            flags |= flags_of(*value.items)
        elif kind is Many:
            flags |= flags_of(value.item)
    return flags


def flagged(value: Value, flags: int) -> Value:
    """The same value, known to depend on more."""
    if isinstance(value, Unknown):
        if value.flags & flags == flags:
            return value
        return Unknown(value.flags | flags, value.origin, value.known, value.query)
    if isinstance(value, Query):
        return value.but(flags=value.flags | flags)
    if isinstance(value, (Row, FieldValue, Instance)):
        return value if value.flags & flags == flags else replace(value, flags=value.flags | flags)
    if isinstance(value, Items):
        return Items(tuple(flagged(item, flags) for item in value.items))
    if isinstance(value, Mapping):
        entries = tuple((key, flagged(item, flags)) for key, item in value.entries)
        return Mapping(entries, value.rest)
    if isinstance(value, Choice):
        return Choice(tuple((flagged(v, flags), g) for v, g in value.options))
    return value


def options(value: Value) -> tuple[Value, ...]:
    return tuple(map(_FIRST, value.options)) if type(value) is Choice else (value,)


def truth(value: Value) -> bool | None:
    if type(value) is Unknown:
        return True if value.known == "true" else None
    if type(value) is Const:
        return bool(value.value)
    if type(value) is Choice:
        truths = {truth(option) for option in options(value)}
        return truths.pop() if len(truths) == 1 else None
    return True if type(value) in _ALWAYS_TRUE else None


def weigh(values: Iterable[Value | None]) -> int:
    weight = 1
    value: Any
    for value in values:
        weight += value.weight if type(value) in _WEIGHED else 1
    return weight


def items(values: Iterable[Value]) -> Value:
    made = Items(tuple(values))
    return made if made.weight <= MAX_WEIGHT else Many(UNKNOWN, "fixed")


def many(
    item: Value,
    over: Literal["rows", "fixed", "unknown"],
    query: Query | None = None,
    size: int | None = None,
) -> Many:
    made = Many(item, over, query, size=size)
    return made if made.weight <= MAX_WEIGHT else replace(made, item=UNKNOWN)


def mapping(entries: Iterable[tuple[str, Value]], rest: Many | None = None) -> Mapping:
    made = Mapping(tuple(dict(entries).items()), rest)
    return made if made.weight <= MAX_WEIGHT else Mapping(_lighten(made.entries), rest)


def term(
    name: str,
    args: Iterable[Value],
    site: Span | None,
    keywords: Pairs = (),
    sites: tuple[Span, ...] = (),
) -> Value:
    args = tuple(args)
    parts = (*args, *[value for _, value in keywords]) if keywords else args
    made = Term(name, args, keywords, site, sites, flags_of(*parts))
    return made if made.weight <= MAX_WEIGHT else unknown(made.flags)


def lookup(pairs: Pairs, key: str) -> Value | None:
    for name, value in pairs:
        if name == key:
            return value
    return None


def with_attribute(owner: Row | Instance, name: str, value: Value) -> Row | Instance:
    pairs = tuple(sorted((dict(owner.attributes) | {name: value}).items()))
    if type(owner) is Instance:
        return within_weight(Instance(owner.cls, pairs, owner.flags))
    return within_weight(replace(owner, attributes=pairs))


def within_weight(owner: Row | Instance) -> Row | Instance:
    if owner.weight <= MAX_WEIGHT:
        return owner
    return replace(owner, attributes=_lighten(owner.attributes))


def _lighten(pairs: Pairs) -> Pairs:
    if weigh(map(_SECOND, pairs)) <= MAX_WEIGHT:
        return pairs
    share = MAX_WEIGHT // len(pairs) + 2
    return tuple((key, v if weigh([v]) <= share else UNKNOWN) for key, v in pairs[:MAX_WEIGHT])


def shared(value: Value) -> Value:
    """The same value, now that other code can get at it."""
    if type(value) is Query:
        return value if value.shared else value.but(shared=True)
    if type(value) is Many and value.whole:
        return replace(value, shared=True)
    if type(value) is Choice:
        return Choice(tuple((shared(v), guards) for v, guards in value.options))
    return value


def string(value: Value | None) -> str | None:
    return value.value if type(value) is Const and type(value.value) is str else None


def strings(value: Value | None) -> list[str]:
    """Every string that the value may be or hold."""
    if isinstance(value, (Items, Choice)):
        parts = value.items if isinstance(value, Items) else options(value)
        return [text for part in parts for text in strings(part)]
    text = string(value)
    return [] if text is None else [text]


def operand(value: Value, site: Span | None) -> Operand:
    if type(value) is Const:
        return Operand(value.value, True, 0, site)
    return Operand(None, False, number_flags(value), site)


def number_flags(value: Value) -> int:
    """Its flags as a number: one of a few constants is capped."""
    few = type(value) is Choice and all(type(one) is Const for one, _ in value.options)
    return CAPPED if few else flags_of(value)
