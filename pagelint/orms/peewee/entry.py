"""The ways in which code comes by a query or a row."""

from __future__ import annotations

from dataclasses import replace

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import calls
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import UNKNOWN, Column, Term, Unknown, Value, operand, options
from pagelint.flow.values.query import UNSEEN_STEP, Condition, Query
from pagelint.orms.common import model_key, unseen_relation
from pagelint.orms.peewee import queries
from pagelint.orms.peewee.models import PACKAGES
from pagelint.orms.selects import is_evident
from pagelint.project.schema import FOREIGN
from pagelint.project.symbols import External, last_name
from pagelint.source.places import Span

LIBRARY = Library(packages=PACKAGES, symbolic=("peewee.", "playhouse.pwasyncio."))


def start(key: str, site: Span) -> Query:
    return Query("peewee", key, site, site, order=(), style="select")


def all_rows(frame: Frame, key: str, site: Span) -> Value:
    """`Model.select()` as Peewee calls it itself, so that the project's override has its say."""
    cls = frame.index.find_class(key)
    if cls is None or frame.index.member(cls, "select") is None:
        return start(key, site)

    def adopt(query: Value) -> Query:
        if not isinstance(query, Query):
            return start(key, site).obscure(site)
        return query.but(origin=site, site=site).after("own:select")

    return each(calls.hook(frame, cls, "select", site), adopt)


def model_method(frame: Frame, key: str, call: Call) -> Value | None:
    """The class methods that read."""
    if call.name == "select":
        return queries.select(frame, start(key, call.site), call)
    name = call.name.removeprefix("a") if call.name.startswith("aget") else call.name
    if name not in ("filter", "get", "get_or_none", "get_by_id"):
        return None

    def apply(query: Value) -> Value:
        assert isinstance(query, Query)
        first = call.get(0)
        if first and name != "filter" and not isinstance(options(first)[0], Term | Column):
            found = query.narrow(call.site, (by_key(frame, key, call),), call.flags)
        else:
            found = queries.narrowed(frame, query, call)
        if name == "filter":
            return found.after(name)
        return queries.one_row(frame, found, Call(call.site, name="get"))

    return each(all_rows(frame, key, call.site), apply)


def by_key(frame: Frame, key: str, call: Call) -> Condition:
    """The condition for a call whose first argument is a primary key."""
    column = (frame.schema[key].primary_key or ("id",))[0]
    return Condition("=", column, operand(call.get(0) or UNKNOWN, call.site_of(0)), site=call.site)


def as_query(frame: Frame, source: Value | None, site: Span) -> Value:
    """The query for a model, or the query itself."""

    def one(value: Value) -> Value:
        key = model_key(frame, value)
        return value if key is None else all_rows(frame, key, site)

    return each(source or UNKNOWN, one)


def _rest(call: Call, name: str) -> Call:
    """`function(query, ...)` as `query.name(...)`."""
    return replace(call, args=call.args[1:], nodes=call.nodes[1:], name=name, receiver=call.node(0))


@LIBRARY.function("peewee.prefetch")
def _prefetch(frame: Frame, call: Call) -> Value:
    return calls.send(frame, as_query(frame, call.get(0), call.site), _rest(call, "prefetch"))


@LIBRARY.function("playhouse.get_object_or_404", "flask_peewee.get_object_or_404")
def _get_or_404(frame: Frame, call: Call) -> Value:
    query = calls.send(frame, as_query(frame, call.get(0), call.site), _rest(call, "where"))
    return calls.hook(frame, query, "get", call.site)


@LIBRARY.method("get", "first", "list", "scalar", "count", "exists", "aprefetch", "iterate")
def _through_database(frame: Frame, owner: Value, call: Call) -> Value | None:
    """`await db.count(query)` and the like, of `playhouse.pwasyncio`."""
    query = call.get(0)
    if not isinstance(query, Query) or query.orm != "peewee" or not isinstance(owner, Term):
        return None
    name = {"list": "execute", "iterate": "iterator", "aprefetch": "prefetch"}.get(call.name)
    return calls.send(frame, query, _rest(call, name or call.name))


@LIBRARY.method("select")
def _foreign_model(frame: Frame, owner: Value, call: Call) -> Value | None:
    """`Post.select()`, where no model is in sight."""
    if isinstance(owner, Unknown) and "sqlalchemy" not in frame.machine.packages:
        # The model is chosen at run time; what follows tells it from a socket's or a soup's.
        node = frame.usage.nodes.get((call.site.start, call.site.end))
        if node and last_name(frame.usage.parents.get(node)) in ("where", "order_by", "count"):
            query = start(FOREIGN, call.site).but(flags=owner.flags, guessed=True)
            return queries.select(frame, query.after(UNSEEN_STEP), call)
    key = model_key(frame, owner) if isinstance(owner, External) else None
    if key is None or frame.schema[key].orm not in ("", "peewee"):
        return None
    if frame.imports("sqlalchemy", "sqlmodel", "pony") or not frame.imports(*PACKAGES):
        return None
    return model_method(frame, key, call)


@LIBRARY.method("count", "where")
def _unseen_relation(frame: Frame, owner: Value, call: Call) -> Value | None:
    query = (
        None
        if call.name == "count" and call.args
        else unseen_relation(frame, "peewee", owner, call)
    )
    if query is None or not (frame.imports(*PACKAGES) or not query.opaque):
        return None
    return calls.send(frame, query.but(style="select", order=(), maybe_loaded=False), call)


@LIBRARY.method("where", "order_by", "offset", "paginate")
def _evident(frame: Frame, owner: Value, call: Call) -> Value | None:
    """Some calls are only ever made on a query."""
    if not isinstance(owner, Unknown) or not is_evident(frame, "peewee", PACKAGES, call):
        return None
    query = start(FOREIGN, call.receiver_site).obscure(call.receiver_site)
    return calls.send(frame, query.but(flags=owner.flags, shared=True, guessed=True), call)


@LIBRARY.function("type:peewee.ModelSelect", "type:peewee.Select", "type:peewee.SelectQuery")
def _annotated(frame: Frame, call: Call) -> Value:
    return start(FOREIGN, call.site).obscure(call.site).but(shared=True)
