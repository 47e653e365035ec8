"""Django's writes, and the hooks that each of them fires."""

from __future__ import annotations

from pagelint.flow.database import changes, rows, writing
from pagelint.flow.database.writing import Fires
from pagelint.flow.events.writes import SOME, AnyColumn, Op, link_model
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import expressions
from pagelint.flow.values.domain import (
    FALSE,
    NONE,
    TRUE,
    UNKNOWN,
    Mapping,
    Row,
    Term,
    Unknown,
    Value,
    items,
    many,
)
from pagelint.flow.values.query import Query
from pagelint.orms.common import model_key
from pagelint.orms.django import hooks, libraries, migrations
from pagelint.project.schema import FOREIGN, Relation
from pagelint.project.symbols import External, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax.usage import path_of

LIBRARY = Library(packages=("django",))
for _part in (hooks, libraries, migrations):
    _part.register(LIBRARY)

_EVERY: Fires = ("override", "signal")
_RELATING = ("add", "remove", "set", "clear")
_NAMES = {
    *_RELATING,
    *("create", "get_or_create", "update_or_create", "bulk_create", "bulk_update", "update"),
    *("delete", "save", "refresh_from_db", "_raw_delete"),
}


def _name(call: Call) -> str:
    """The method, or the one that it is the async twin of."""
    return call.name if call.name in _NAMES else call.name.removeprefix("a")


def query_method(frame: Frame, query: Query, call: Call) -> Value | None:
    name, site = _name(call), call.site
    if query.style == "manager":  # the rest goes to its queryset, which may be the project's own
        return _relate(frame, query, call, name) if name in _RELATING else None
    if name in ("create", "get_or_create", "update_or_create"):
        return _create(frame, query, call, name)
    if name == "bulk_create":
        return _bulk_create(frame, query, call)
    if name == "bulk_update":
        columns = writing.fields(frame.schema[query.model], call.get(1, "fields")) or (SOME,)
        writing.statement(frame, query, "update", name, site, columns=columns)
    elif name == "update":
        writing.update(frame, query, name, site, call.keywords, open=call.open)
        _any_column(frame, call)
    elif name == "delete":
        writing.statement(frame, query, "delete", name, site, ("signal",), cascade=("signal",))
    elif name == "_raw_delete":
        writing.statement(frame, query, "delete", name, site, cascade=())
    else:
        return None
    return UNKNOWN


def _create(frame: Frame, query: Query, call: Call, name: str) -> Value:
    writing.create(frame, query, call, _EVERY, skips=name != "create")
    relation = _relation(frame, query)
    if relation and relation.through is not None:
        _link(frame, query, relation, "insert", call)
    row = rows.row_of(frame, query)
    if name == "create":
        return row
    if isinstance(defaults := call.get(0, "defaults"), Mapping):
        writing.changes(frame, query, defaults.entries, call.site, new=name == "get_or_create")
    return items((row, UNKNOWN))


def _bulk_create(frame: Frame, query: Query, call: Call) -> Value:
    upsert = call.get(None, "update_conflicts") == TRUE
    writing.statement(
        frame,
        query,
        "upsert" if upsert else "insert",
        "bulk_create",
        call.site,
        skips=upsert or call.get(None, "ignore_conflicts") == TRUE,
        objects=call.site_of(0, "objs"),
        filters=() if upsert else writing.given_to_all(frame, call.get(0, "objs")),
    )
    return many(Row(query.model, query.orm, new=True), "unknown")


@LIBRARY.method("update", "aupdate")
def _unknown_update(frame: Frame, owner: Value, call: Call) -> None:
    _any_column(frame, call)


def _any_column(frame: Frame, call: Call) -> None:
    """`update(**{name: value})`, where the name is not known."""
    node = changes.node_at(frame, call.site) if call.open else None
    for spread in node.keywords if isinstance(node, facts.Call) else ():
        given = changes.defined(frame, spread.value)
        if spread.name is None and isinstance(given, facts.Dictionary) and len(given.values) == 1:
            scratch = Frame(frame.machine, frame.scope, frame.function, frame.depth)
            scratch.names = dict(frame.names)
            if how := changes.of_any_column(expressions.evaluate(scratch, given.values[0])):
                frame.emit(AnyColumn(how), call.site)


@LIBRARY.function("simple_history.bulk_create_with_history")
@LIBRARY.function("simple_history.bulk_update_with_history")
def _with_history(frame: Frame, call: Call) -> None:
    if key := model_key(frame, call.get(1, "model")):
        query, api = Query("django", key, call.site, call.site), call.name.rpartition(".")[2]
        if "create" in api:
            skips = call.get(3, "ignore_conflicts") == TRUE
            objects = call.site_of(0, "objs")
            writing.statement(frame, query, "insert", api, call.site, skips=skips, objects=objects)
        else:
            columns = writing.fields(frame.schema[key], call.get(2, "fields")) or (SOME,)
            writing.statement(frame, query, "update", api, call.site, columns=columns)


def _relation(frame: Frame, query: Query) -> Relation | None:
    parent = query.parent
    return frame.schema[parent.model].relations.get(parent.relation) if parent else None


def _relate(frame: Frame, query: Query, call: Call, name: str) -> Value | None:
    relation = _relation(frame, query)
    if relation is None:
        return None
    if query.guessed and len(frame.schema.with_relation(relation.name)) > 1:
        return NONE  # the rows are of one model, but each owner keeps its own links to them
    fires = _EVERY if call.get(None, "bulk") == FALSE else ()
    if relation.through is not None:
        if name != "add":
            _link(frame, query, relation, "delete", call)
        if name in ("add", "set"):
            _link(frame, query, relation, "insert", call)
    elif relation.generic and name in ("remove", "clear"):
        writing.statement(frame, query, "delete", name, call.site, fires or ("signal",))
    elif not fires:
        columns = (relation.key or "object_id",)
        writing.statement(frame, query, "update", name, call.site, columns=columns)
    return NONE


def _link(frame: Frame, query: Query, relation: Relation, op: Op, call: Call) -> None:
    assert query.parent is not None
    links = query.but(model=link_model(frame.schema, query.parent.model, relation), filters=())
    fires: Fires = ("link", "signal") if relation.through and op == "delete" else ("link",)
    writing.statement(frame, links, op, _name(call), call.site, fires, skips=True)


@LIBRARY.attribute("through")
def _through(frame: Frame, owner: Value, name: str, site: Span) -> Value | None:
    """`Post.tags.through`."""
    if not isinstance(owner, Term) or owner.site is None:
        return None
    for model in frame.schema.models.values():
        for relation in () if model.abstract else model.relations.values():
            if relation.through is not None and relation.site and relation.site.holds(owner.site):
                key = link_model(frame.schema, model.key, relation)
                made = External(f"unresolved.{key.removeprefix(FOREIGN)}")
                return frame.index.find_class(key) or made
    return None


def row_method(frame: Frame, row: Row, call: Call) -> Value | None:
    name = _name(call)
    if name == "save":
        columns = writing.fields(frame.schema[row.model], call.get(None, "update_fields"))
        columns = (SOME,) if columns is None and call.open else columns
        writing.one_row(frame, row, "save", call, _EVERY, columns=columns)
    elif name == "delete":
        writing.one_row(frame, row, "delete", call, _EVERY, cascade=("signal",))
    elif name == "refresh_from_db":
        writing.reload(frame, call.receiver, call.site)
    else:
        return None
    return UNKNOWN


@LIBRARY.method("save", "asave", "delete", "adelete", "refresh_from_db", "arefresh_from_db")
def _unknown_row(frame: Frame, owner: Value, call: Call) -> None:
    """What is saved may be a row whose field was just assigned, though its type is not known."""
    if isinstance(owner, Unknown) and not call.args and path_of(call.receiver):
        named = frame.schema.called(last_name(call.receiver))
        key = named[0].key if len(named) == 1 else ""
        if key or _name(call) != "delete":
            row_method(frame, Row(key, named[0].orm if key else "django", guessed=True), call)
