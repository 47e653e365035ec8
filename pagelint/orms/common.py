"""What the adapters have in common."""

from __future__ import annotations

from collections.abc import Callable

from pagelint.flow.database import rows
from pagelint.flow.events.reads import Preload
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    Const,
    Row,
    Unknown,
    Value,
    flags_of,
    operand,
    options,
)
from pagelint.flow.values.merging import join
from pagelint.flow.values.query import ROW, Eager, Query, add_eager, eager_path
from pagelint.project.index import Index
from pagelint.project.schema import FOREIGN, Kind, Relation
from pagelint.project.symbols import ClassInfo, External, FunctionInfo, Variable
from pagelint.source import facts
from pagelint.source.places import Span

# Their objects have a `count()` of their own.
_LOOKALIKES = ("pandas", "polars", "playwright", "pyspark", "PyQt5", "PyQt6", "PySide2", "PySide6")
_KINDS: tuple[tuple[Kind, tuple[str, ...]], ...] = (
    ("boolean", ("bool",)),
    ("time", ("date", "time", "interval")),
    ("text", ("char", "text", "str", "slug", "email", "url", "unicode")),
    ("other", ("point", "fingerprint")),
    ("integer", ("int", "auto", "counter", "countfield")),
    ("number", ("float", "decimal", "numeric", "double")),
)


Method = Callable[[Frame, Query, Call], Value]


class Methods(dict[str, Method]):
    """What each method of a query does, by its name."""

    def register(self, *names: str) -> Callable[[Method], Method]:
        def add(handler: Method) -> Method:
            self.update(dict.fromkeys(names, handler))
            return handler

        return add

    def keep(self, names: str) -> None:
        """These methods give the query again, changed in nothing that the record holds."""
        self.register(*names.split())(lambda frame, query, call: query.derive(call.site))

    def obscure(self, names: str) -> None:
        """These give a query that may differ in any way."""
        self.register(*names.split())(lambda frame, query, call: query.obscure(call.site))

    def ignore(self, names: str) -> None:
        """These give no query and read no rows."""
        self.register(*names.split())(lambda frame, query, call: UNKNOWN)


def kind_of(type_name: str) -> Kind:
    """The kind of a column, from the name of its type or field class."""
    name = type_name.rpartition(".")[2].lower()
    return next((kind for kind, words in _KINDS if any(word in name for word in words)), "other")


def declarations(index: Index, cls: ClassInfo) -> dict[str, Variable]:
    """The class's attributes, inherited ones too, in the order of their declaration."""
    found: dict[str, Variable] = {}
    for base in reversed(index.ancestors(cls)):
        for name, member in base.names.items():
            if isinstance(member, Variable) and (member.value or name not in found):
                found[name] = member
            elif not isinstance(member, Variable):
                found.pop(name, None)
    return found


def method_names(index: Index, cls: ClassInfo) -> dict[str, None]:
    names = {
        name
        for base in index.ancestors(cls)
        for name, member in base.names.items()
        if isinstance(member, FunctionInfo) and not name.startswith("__")
    }
    return dict.fromkeys(sorted(names))


def model_key(frame: Frame, value: Value | None) -> str | None:
    """The model that a class stands for; one from outside the project gets a stand-in."""
    if isinstance(value, ClassInfo):
        model = frame.schema.of_class(value.key)
        return model.key if model else None
    if isinstance(value, External):
        name = value.dotted.rpartition(".")[2]
        return FOREIGN + name if name[:1].isupper() and not name.isupper() else None
    return None


def preload(
    frame: Frame, loads: tuple[Eager, ...], path: list[str], last: Eager, site: Span
) -> tuple[Eager, ...]:
    """Add the eager load of `last`, which is reached through `path`."""
    added = eager_path(path, last)
    pending = [added]
    for load in pending:
        pending += load.nested
        for name in (
            load.relation,
            *(f"{load.relation}.{inner.relation}" for inner in load.nested),
        ):
            frame.emit(Preload(name), site)
    return add_eager(loads, added)


def unseen_relation(frame: Frame, orm: str, owner: Value, call: Call) -> Query | None:
    """`row.name`, where no model is in sight, if it is the receiver of a query's method."""
    receiver = call.receiver
    if not isinstance(owner, Unknown) or not isinstance(receiver, facts.Attribute):
        return None
    base = frame.names.get(receiver.value.id) if isinstance(receiver.value, facts.Name) else None
    if receiver.name.startswith("_"):
        return None
    if isinstance(base, Row) and base.model.startswith(FOREIGN) and base.orm == orm:
        if base.model == FOREIGN and frame.schema.models:
            return None  # it may be any of the project's models, and none has such a relation
        row = base
    elif isinstance(base, Unknown) and not frame.schema.models and not frame.imports(*_LOOKALIKES):
        row = Row(FOREIGN, orm, base.flags, opaque=True)
    else:
        return None
    if not flags_of(row) & ROW:
        return None
    relation = Relation(receiver.name, FOREIGN, many=True)
    eager = rows.eager_load(row, receiver.name)
    return rows.related_query(frame, row, relation, eager, call.receiver_site).but(guessed=True)


def bound(frame: Frame, query: Query, call: Call) -> Value:
    index, name = (0, "") if call.args or not call.keywords else (None, call.keywords[0][0])
    value = call.get(index, name) or NONE
    chosen = [one for one in options(value) if not isinstance(one, Const)]
    value = join(chosen) if chosen else options(value)[-1]
    given = None if value == NONE else operand(value, call.site_of(index, name))
    return query.derive(call.site, **{"offset" if call.name == "offset" else "limit": given})
