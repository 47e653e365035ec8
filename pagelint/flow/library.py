"""How flow learns about ORMs and frameworks. It knows none of them itself."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeVar

from pagelint.flow.database import paging
from pagelint.flow.events.trace import Root
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    UNKNOWN,
    Items,
    Pairs,
    Row,
    Term,
    Value,
    flags_of,
    lookup,
    options,
    term,
    unknown,
)
from pagelint.flow.values.merging import join
from pagelint.flow.values.query import UNSEEN_STEP, Eager, Query
from pagelint.project.index import Index
from pagelint.project.schema import Model, Relation, Schema, TableIndex
from pagelint.project.symbols import ClassInfo, FunctionInfo, ModuleInfo
from pagelint.source import facts
from pagelint.source.places import Span

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame

_VALUE = itemgetter(1)


@dataclass(slots=True)
class Call:
    """A call with its arguments evaluated and unpacked."""

    site: Span
    args: tuple[Value, ...] = ()
    keywords: Pairs = ()
    # The expression for each argument, then for each keyword, if they are in sight.
    nodes: tuple[facts.Node, ...] = ()
    # The function's dotted name, or the method's name.
    name: str = ""
    # The expression before the dot.
    receiver: facts.Node | None = None
    # It has `*` or `**` arguments whose contents are not known.
    open: bool = False
    # The project's code does not show the call, so it is no step in an event's chain.
    by_framework: bool = False
    # If it is open: what each such argument holds, and its expression.
    rest: tuple[tuple[Value, facts.Node], ...] = ()

    def get(self, index: int | None, name: str = "") -> Value | None:
        if index is not None and index < len(self.args):
            return self.args[index]
        return lookup(self.keywords, name)

    def node(self, index: int | None, name: str = "") -> facts.Node | None:
        if index is None or index >= len(self.args):
            names = [key for key, _ in self.keywords]
            index = len(self.args) + names.index(name) if name in names else len(self.nodes)
        return self.nodes[index] if index < len(self.nodes) else None

    def site_of(self, index: int | None, name: str = "") -> Span:
        return self._site(self.node(index, name))

    def _site(self, node: facts.Node | None) -> Span:
        return self.site if node is None else Span(self.site.path, node.start, node.end)

    @property
    def receiver_site(self) -> Span:
        return self._site(self.receiver)

    @property
    def values(self) -> tuple[Value, ...]:
        """Of the arguments, then of the keywords."""
        return (*self.args, *map(_VALUE, self.keywords)) if self.keywords else self.args

    @property
    def flags(self) -> int:
        return flags_of(*self.values)

    def named(self, name: str) -> Call:
        return Call(
            self.site,
            self.args,
            self.keywords,
            self.nodes,
            name,
            self.receiver,
            self.open,
            self.by_framework,
            self.rest,
        )

    def as_term(self, name: str, receiver: Value | None = None) -> Value:
        args, path = self.args, self.site.path
        sites = tuple([Span(path, node.start, node.end) for node in self.nodes])
        if receiver is not None:
            args, sites = (receiver, *args), (self.receiver_site, *sites)
        return term(name, args, self.site, self.keywords, sites)


@dataclass(slots=True)
class Entry:
    """Something that a framework runs by itself."""

    root: Root
    run: Callable[[Frame], object]


# A handler returns None if the call or attribute is not its own.
FunctionHandler = Callable[["Frame", Call], Value | None]
MethodHandler = Callable[["Frame", Value, Call], Value | None]
AttributeHandler = Callable[["Frame", Value, str, Span], Value | None]
ParameterHandler = Callable[["Frame", FunctionInfo, facts.Parameter], Value | None]
ResultHandler = Callable[["Frame", FunctionInfo, Value], Value | None]
EntryFinder = Callable[["Frame", ClassInfo | FunctionInfo], Iterable[Entry]]
RoleFinder = Callable[["Frame", FunctionInfo], Iterable[str]]
H = TypeVar("H", bound=Callable[..., Any])


@dataclass
class Library:
    """Handlers, registered with the decorators below, for what the project does not define."""

    # They apply if the project imports one of these packages; always, if none is given.
    packages: tuple[str, ...] = ()
    # Other packages whose use in the project its handlers ask about.
    watches: tuple[str, ...] = ()
    # By short name, as "django.render"; "*.name" matches any function so called, the project's too.
    # "type:django.QuerySet" is asked what a value with that annotation is, and "template.tag" and
    # "template.filter" what a tag or filter does, and "template.global" a function of Jinja's.
    functions: list[tuple[str, FunctionHandler]] = field(default_factory=list)
    methods: list[tuple[str, MethodHandler]] = field(default_factory=list)
    # By name, or as "request.user" for a receiver that is called so.
    attributes: list[tuple[str, AttributeHandler]] = field(default_factory=list)
    # Calls of dotted names that start so are kept as terms.
    symbolic: tuple[str, ...] = ()
    # What a parameter holds when no caller is in sight.
    parameters: list[ParameterHandler] = field(default_factory=list)
    # What more is known about `self` in a method, and what becomes of a function's result.
    selves: list[ResultHandler] = field(default_factory=list)
    results: list[ResultHandler] = field(default_factory=list)
    entries: list[EntryFinder] = field(default_factory=list)
    # The same for a file as a whole.
    files: list[Callable[[Frame, ModuleInfo], Iterable[Entry]]] = field(default_factory=list)
    # What a function is to the framework; the role "handler" means that it answers requests.
    roles: list[RoleFinder] = field(default_factory=list)
    # Called when the project makes an object of a class of its own that extends a library's.
    constructors: list[MethodHandler] = field(default_factory=list)

    def function(self, *names: str) -> Callable[[H], H]:
        return _registrar(self.functions, names)

    def method(self, *names: str) -> Callable[[H], H]:
        return _registrar(self.methods, names)

    def attribute(self, *names: str) -> Callable[[H], H]:
        return _registrar(self.attributes, names)


def _registrar(table: list[tuple[str, Any]], names: Sequence[str]) -> Callable[[H], H]:
    def register(handler: H) -> H:
        table.extend((name, handler) for name in names)
        return handler

    return register


# Their keywords name columns and values, not options.
_TAKE_COLUMNS = frozenset(("filter", "exclude", "filter_by", "annotate", "alias", "values")) | {
    *("get", "aget", "get_or_none", "params", "aggregate", "aaggregate", "update", "create")
}
# They change nothing about the query, so they are no step of it.
_RUN = frozenset(("count", "acount", "exists", "aexists", "get_queryset"))


def _alternatives(call: Call) -> list[Call]:
    """A call for each list, where it ends in `*keys` and branches give that different lists."""
    if len(call.rest) != 1:
        return [call]
    (value, node), given = call.rest[0], len(call.args)
    lists = [one.items for one in options(value) if isinstance(one, Items)]
    if len(lists) < len(options(value)) or any(n.start > node.start for n in call.nodes[:given]):
        return [call]
    before, after = call.nodes[:given], call.nodes[given:]
    closed = replace(call, open=False, rest=())
    return [
        replace(closed, args=call.args + one, nodes=(*before, *[node] * len(one), *after))
        for one in lists
    ]


def _steps(call: Call) -> list[str]:
    if call.name in _RUN:
        return []
    if call.name in _TAKE_COLUMNS:
        return [call.name]
    named = [name for name, _ in call.keywords]
    if call.name == "options":
        named += [name for value in call.args for name in _chained(value)]
    if call.open:
        named.append(UNSEEN_STEP)
    return [call.name, *(f"{call.name}({name})" for name in named)]


def _chained(value: Value) -> list[str]:
    """The functions in a chain such as `selectinload(a).joinedload(b)`."""
    if not isinstance(value, Term):
        parts = options(value)
        return [name for one in parts for name in _chained(one)] if parts[1:] else [UNSEEN_STEP]
    inner = [part for part in value.args if isinstance(part, Term)]
    return [value.name.rpartition(".")[2], *(name for part in inner for name in _chained(part))]


class Orm:
    """An adapter. Flow asks it about the models, rows and queries that carry its name."""

    name: str
    packages: tuple[str, ...]
    libraries: Sequence[Library] = ()
    # It adds to the models of the other adapters.
    declares_last = False
    # Rows with the same key are one object, so a relation to a row in memory costs nothing.
    shares_rows = False
    # Following a one-to-one relation also fills in the way back.
    links_both_ways = False
    # A session stores every object that has changed, whether or not the code names it again.
    unit_of_work = False

    def migrated_indexes(self, index: Index, schema: Schema) -> Iterable[tuple[Model, TableIndex]]:
        """The indexes that the project's migrations leave behind."""
        return ()

    def declare(self, index: Index, schema: Schema) -> None:
        """Add the project's models to the schema."""

    def model_attribute(self, frame: Frame, model: Model, name: str, site: Span) -> Value | None:
        """`Model.name`. It is asked before the class's own body is."""
        return None

    def model_method(self, frame: Frame, model: Model, call: Call) -> Value | None:
        """`Model.name(...)`, where the project defines no such method."""
        return None

    def row_method(self, frame: Frame, row: Row, call: Call) -> Value | None:
        """`row.name(...)`, where the project defines no such method."""
        return None

    def row_attribute(
        self, frame: Frame, row: Row, name: str, declared: Value, site: Span
    ) -> Value | None:
        """`row.name`, where the class assigns `declared`, which is no field or relation."""
        return None

    def related(
        self, frame: Frame, row: Row, relation: Relation, load: Eager | None, query: Query
    ) -> Value:
        """A to-many relation of a row. `query` selects its rows; `load` says they came with it."""
        return query

    def loads_lazily(self, frame: Frame, site: Span) -> bool:
        """Whether this use of a to-one relation fetches its row, if that is not loaded yet."""
        return True

    def query_method(self, frame: Frame, query: Query, call: Call) -> Value | None:
        """`query.name(...)`, where the project defines no such method. It records the step."""
        calls = _alternatives(call)
        if len(calls) == 1:
            return self.apply(frame, query.after(*_steps(calls[0])), calls[0])
        return join([self.apply(frame, query.after(*_steps(one)), one) or UNKNOWN for one in calls])

    def apply(self, frame: Frame, query: Query, call: Call) -> Value | None:
        """What the method does. The query already has the call among its steps."""
        return None

    def query_attribute(self, frame: Frame, query: Query, name: str, site: Span) -> Value | None:
        return None

    def query_member(self, frame: Frame, query: Query, name: str) -> FunctionInfo | None:
        """The project's own method of that name on the query."""
        cls = frame.index.find_class(query.custom)
        found = cls and frame.index.member(cls, name)
        return found if isinstance(found, FunctionInfo) else None

    def own_query(self, frame: Frame, cls: ClassInfo) -> Query | None:
        """What `self` is in a query class of the project's."""
        return None

    def can_load(self, query: Query) -> bool:
        """Whether iterating over it runs it."""
        return True

    def has_length(self, query: Query) -> bool:
        return self.can_load(query)

    def keeps_rows(self, query: Query) -> bool:
        """Whether it keeps its rows once it has run."""
        return False

    def slice(
        self, frame: Frame, query: Query, node: facts.Slice, lower: Value, upper: Value, site: Span
    ) -> Value:
        return paging.slice_query(frame, query, node, lower, upper, site)

    def awaited(self, frame: Frame, query: Query, site: Span) -> Value:
        return query

    def combine(self, frame: Frame, op: str, left: Query, right: Value, site: Span) -> Value:
        """`left | right` and the like."""
        return unknown(flags_of(left, right))
