"""The ways in which code comes by a query or a row."""

from __future__ import annotations

from pagelint.flow.database import rows
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import calls
from pagelint.flow.python.branches import each
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    UNKNOWN,
    Column,
    Instance,
    Row,
    Term,
    Unknown,
    Value,
    flags_of,
    options,
    term,
)
from pagelint.flow.values.query import UNKNOWN_ORDER, UNSEEN_STEP, Query
from pagelint.orms.columns import as_column, short
from pagelint.orms.common import model_key, unseen_relation
from pagelint.orms.selects import is_evident, note_run
from pagelint.orms.sqlalchemy import queries
from pagelint.orms.sqlalchemy.models import PACKAGES
from pagelint.project.hints import ORM_SESSION
from pagelint.project.schema import FOREIGN
from pagelint.project.symbols import External, last_name
from pagelint.source.places import Span

LIBRARY = Library(
    packages=(*PACKAGES, "flask", "fastapi"),
    watches=("django",),
    symbolic=("sqlalchemy.", "sqlmodel.", "flask_sqlalchemy.SQLAlchemy"),
)
# What Flask-SQLAlchemy's `db` passes on from SQLAlchemy.
_FORWARDED = [
    "select",
    "insert",
    "update",
    "delete",
    "text",
    "desc",
    "asc",
    "and_",
    "or_",
    "not_",
    "tuple_",
    "case",
    "cast",
    "exists",
    "distinct",
    "aliased",
    "joinedload",
    "selectinload",
    "subqueryload",
    "contains_eager",
    "Table",
    "column_property",
    "deferred",
    "undefer",
]


def start(key: str, site: Span, style: str) -> Query:
    return Query("sqlalchemy", key, site, site, order=(), style=style)


def any_query(site: Span, style: str, flags: int = 0, guessed: bool = False) -> Query:
    """A query that code out of sight has made."""
    query = start(FOREIGN, site, style).after(UNSEEN_STEP)
    return query.but(flags=flags, order=UNKNOWN_ORDER, shared=True, opaque=True, guessed=guessed)


def _selecting(frame: Frame, call: Call, style: str) -> Value:
    values = tuple(v for value in call.args for v in getattr(value, "items", (value,)))

    def build(first: Value) -> Value:
        if call.open and as_column(first):
            return any_query(call.site, style)  # the columns out of sight may be another table's
        query = queries.select(frame, start(FOREIGN, call.site, style), (first, *values[1:]))
        return query.but(flags=query.flags | call.flags)

    return each(values[0], build) if values else any_query(call.site, style)


@LIBRARY.function("sqlalchemy.select", "sqlmodel.select")
def _select(frame: Frame, call: Call) -> Value:
    return _selecting(frame, call, "select")


def _names_table(frame: Frame, value: Value | None) -> bool:
    """Whether it is a model, a column, a subquery or an expression, as `session.query` takes."""
    if isinstance(value, Query):
        return value.orm == "sqlalchemy" and value.style == "subquery"
    if isinstance(value, Term):
        return value.name.startswith(("sqlalchemy.", "sqlmodel.")) or _names_table(
            frame, value.get(0)
        )
    key = value.model if isinstance(value, Column) else model_key(frame, value)
    return key is not None and frame.schema[key].orm == "sqlalchemy"


def _is_session(call: Call) -> bool:
    return bool(ORM_SESSION(last_name(call.receiver)))


@LIBRARY.method("query")
def _query(frame: Frame, owner: Value, call: Call) -> Value | None:
    first = call.get(0)
    foreign = isinstance(first, External) and (as_column(first) or model_key(frame, first))
    unseen = foreign or (isinstance(first, Unknown) and frame.imports(*PACKAGES))
    if any(_names_table(frame, one) for one in options(first or UNKNOWN)) or (
        unseen and _is_session(call)
    ):
        return _selecting(frame, call, "query")
    return None


@LIBRARY.attribute("query")
def _foreign_query(frame: Frame, owner: Value, name: str, site: Span) -> Value | None:
    key = model_key(frame, owner) if isinstance(owner, External) else None
    if key is not None:
        return start(key, site, "query")
    node = frame.usage.nodes.get((site.start, site.end)) if isinstance(owner, Unknown) else None
    following = last_name(frame.usage.parents.get(node)) if node else ""
    if following in ("filter_by", "filter", "paginate") and frame.imports(*PACKAGES):
        return start(FOREIGN, site, "query").but(flags=flags_of(owner), guessed=True)
    return None


@LIBRARY.method("get", "get_one", "get_or_404")
def _get(frame: Frame, owner: Value, call: Call) -> Value | None:
    key = model_key(frame, call.get(0)) if len(call.args) == 2 else None
    if key is None or frame.schema[key].orm != "sqlalchemy":
        return None
    query = start(key, call.site, "select").but(
        flags=call.flags,
        locked=call.get(None, "with_for_update") is not None,
        opaque=call.get(None, "options") is not None,
    )
    rows.read(frame, query, "get", call.site)
    return rows.row_of(frame, query)


def is_database(frame: Frame, value: Value, name: str) -> bool:
    """Whether it is Flask-SQLAlchemy's object; `name` is what the code calls it."""
    if isinstance(value, Instance):
        return frame.index.inherits(value.cls, {"flask_sqlalchemy.SQLAlchemy"})
    if isinstance(value, Term):
        return value.name == "flask_sqlalchemy.SQLAlchemy"
    unseen = isinstance(value, External) and "django" not in frame.machine.packages
    return unseen and name in ("db", "database")


@LIBRARY.method(*_FORWARDED)
def _forwarded(frame: Frame, owner: Value, call: Call) -> Value | None:
    if is_database(frame, owner, last_name(call.receiver)):
        return calls.call(frame, External(f"sqlalchemy.{call.name}"), replace(call, receiver=None))
    if call.name == "select" and isinstance(owner, Term) and short(owner) == "Table":
        return start(queries.entity(frame, owner) or FOREIGN, call.site, "select").but(
            shape="columns"
        )
    return None


@LIBRARY.attribute("func")
def _func(frame: Frame, owner: Value, name: str, site: Span) -> Value | None:
    called = owner.dotted.rpartition(".")[2] if isinstance(owner, External) else ""
    return External("sqlalchemy.func") if is_database(frame, owner, called) else None


@LIBRARY.attribute("c", "columns")
def _table_columns(frame: Frame, owner: Value, name: str, site: Span) -> Value | None:
    key = queries.entity(frame, owner) if isinstance(owner, Term) else None
    return None if key is None else start(key, site, "table columns")


def column_of(query: Query, name: str, site: Span) -> Value | None:
    """An attribute of a subquery, or of the collection of its or a table's columns."""
    if query.style == "subquery" and name in ("c", "columns"):
        return query.but(style="subquery columns")
    if query.style == "subquery columns":
        return term("sqlalchemy.column", (query.but(style="subquery"),), site)
    return Column(query.model, name) if query.style == "table columns" else None


@LIBRARY.function("sqlalchemy.aliased")
def _aliased(frame: Frame, call: Call) -> Value | None:
    # Its columns read as the model's own.
    return call.get(0) if len(call.args) == 1 and model_key(frame, call.get(0)) else None


@LIBRARY.function("type:sqlalchemy.Select", "type:sqlmodel.SelectOfScalar", "type:sqlmodel.Select")
def _annotated_select(frame: Frame, call: Call) -> Value:
    return any_query(call.site, "select")


@LIBRARY.function("type:sqlalchemy.Query", "type:flask_sqlalchemy.Query")
def _annotated_query(frame: Frame, call: Call) -> Value:
    return any_query(call.site, "query")


@LIBRARY.method("count", "filter_by")
def _unseen(frame: Frame, owner: Value, call: Call) -> Value | None:
    if not isinstance(owner, Unknown) or call.args or frame.imports("django"):
        return None
    query = unseen_relation(frame, "sqlalchemy", owner, call)
    if query is not None and (frame.imports(*LIBRARY.packages) or not query.opaque):
        return calls.send(frame, query.but(style="query", order=(), maybe_loaded=False), call)
    if call.name == "filter_by" and frame.imports(*PACKAGES):
        return calls.send(frame, any_query(call.receiver_site, "query", owner.flags, True), call)
    return None


@LIBRARY.method("filter", "where", "order_by", "join", "with_entities", "offset", "paginate")
def _evident(frame: Frame, owner: Value, call: Call) -> Value | None:
    """Some calls are only ever made on a query."""
    if not isinstance(owner, Unknown) or not is_evident(frame, "sqlalchemy", PACKAGES, call):
        return None
    return calls.send(frame, any_query(call.receiver_site, "query", owner.flags, True), call)


@LIBRARY.function("sqlalchemy.column_property", "sqlalchemy.deferred")
def _computed_column(frame: Frame, call: Call) -> None:
    if isinstance(query := call.get(0), Query):  # before 2.0 it needs no `scalar_subquery()`
        note_run(frame, query, call.site, inner=True)


@LIBRARY.attribute("awaitable_attrs")
def _awaitable(frame: Frame, owner: Value, name: str, site: Span) -> Value | None:
    return owner if isinstance(owner, Row) else None
