"""SQLAlchemy's writes, and the hooks that each of them fires."""

from __future__ import annotations

from typing import Any

from pagelint.flow.database import writing
from pagelint.flow.database.writing import Fires
from pagelint.flow.events.writes import SOME, Flush, Op, link_model
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import loops, targets
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    FALSE,
    NONE,
    UNKNOWN,
    Const,
    Items,
    Many,
    Mapping,
    Pairs,
    Row,
    Term,
    Unknown,
    Value,
    operand,
    options,
    term,
)
from pagelint.flow.values.query import Condition, Query
from pagelint.orms import columns
from pagelint.orms.columns import short
from pagelint.orms.common import model_key
from pagelint.orms.sqlalchemy import entry, hooks, queries
from pagelint.orms.sqlalchemy.models import PACKAGES
from pagelint.project import hints
from pagelint.project.schema import Relation
from pagelint.project.symbols import last_name
from pagelint.source.places import Span

LIBRARY = Library(packages=PACKAGES)
hooks.register(LIBRARY)

_STATEMENTS = ("insert", "update", "delete")
_BY_QUERY: Fires = ("statement", "query")
_SKIPPING = ("on_conflict_do_nothing", "prefix_with")
_UPSERTING = ("on_conflict_do_update", "on_duplicate_key_update")


def _start(key: str, site: Span) -> Query:
    return entry.start(key, site, "select")


def query_method(frame: Frame, query: Query, call: Call) -> Value | None:
    relation = _relation(frame, query)
    if call.name in _STATEMENTS and relation and relation.options.get("lazy") == "write_only":
        return call.as_term(f"sqlalchemy.{call.name}", query)
    if call.name == "update" and query.style == "query":
        values, open = _values(call.get(0, "values"))
        writing.update(frame, query, "update", call.site, values, _BY_QUERY, open)
    elif call.name == "delete" and query.style == "query":
        writing.statement(frame, query, "delete", "delete", call.site, _BY_QUERY, cascade=())
    else:
        return _collection(frame, query, call) if query.parent else None
    return UNKNOWN


def _relation(frame: Frame, query: Query) -> Relation | None:
    parent = query.parent
    return frame.schema[parent.model].relations.get(parent.relation) if parent else None


def _values(given: Value | None) -> tuple[Pairs, bool]:
    """The values in a dictionary or a list of them, and whether there may be more."""
    if isinstance(given, Items | Many):
        given = given.item if isinstance(given, Many) else (*given.items, UNKNOWN)[0]
    return (given.entries, given.rest is not None) if isinstance(given, Mapping) else ((), True)


@LIBRARY.attribute("__table__")
def _table(frame: Frame, owner: Value, name: str, site: Span) -> Value | None:
    table = frame.schema[model_key(frame, owner) or ""].table
    return term("sqlalchemy.Table", (Const(table),), site) if table else None


@LIBRARY.method("execute", "exec", "scalar", "scalars")
def _execute(frame: Frame, owner: Value, call: Call) -> None:
    for statement in options(call.get(0, "statement") or NONE):
        steps: list[Term] = []
        while isinstance(statement, Term) and statement.args:
            steps.insert(0, statement)
            if short(statement) in _STATEMENTS:
                if isinstance(rows := statement.args[0], Query):  # a write-only collection
                    _run(frame, rows, steps, call)
                elif key := queries.entity(frame, statement.args[0]):
                    _run(frame, _start(key, call.site), steps, call)
                break
            statement = statement.args[0]


def _run(frame: Frame, query: Query, steps: list[Term], call: Call) -> None:
    api, names = short(steps[0]), {short(step) for step in steps}
    fires: Fires = () if hints.CONNECTION(last_name(call.receiver)) else ("statement",)
    query = query.but()
    given: list[Value] = []
    for step in steps[1:]:
        if short(step) in ("where", "filter"):
            for index, part in enumerate(step.args[1:], 1):
                query.filters += columns.filters(query.model, part, step.site_of(index))
        elif short(step) == "filter_by":
            for index, (name, value) in enumerate(step.keywords, len(step.args)):
                site = step.site_of(index)
                query.filters += (Condition("=", name, operand(value, site), site=site),)
        elif short(step) in ("values", "on_duplicate_key_update"):
            given.append(step.get(1) or Mapping(step.keywords))
        elif short(step) == "on_conflict_do_update":
            given.append(step.get(None, "set_") or UNKNOWN)
    found = [_values(one) for one in given or [call.get(1, "params") or UNKNOWN]]
    values = tuple(pair for pairs, _ in found for pair in pairs)
    if api == "update":
        writing.update(frame, query, api, call.site, values, fires, any(o for _, o in found))
    elif api == "delete":
        writing.statement(frame, query, "delete", api, call.site, fires, cascade=())
    else:
        upsert = not names.isdisjoint(_UPSERTING)
        listed = [s.site_of(1) for s in steps if short(s) == "values" and len(s.args) > 1]
        objects = call.site_of(1) if call.get(1) else next(iter(listed), None)
        skips = upsert or not names.isdisjoint(_SKIPPING)
        op: Op = "upsert" if upsert else "insert"
        more: dict[str, Any] = {"skips": skips, "objects": objects, "returns": "returning" in names}
        # Of a list of dictionaries only the first is read, which says nothing of the others.
        if objects is None and not upsert and not any(open for _, open in found):
            more["filters"] = query.filters + writing.given(frame.schema[query.model], values)
        writing.statement(frame, query, op, api, call.site, fires, **more)
        writing.changes(frame, query, values, call.site, new=not upsert)


def _rows(frame: Frame, value: Value | None) -> list[Row]:
    found = options(value or NONE)
    return [row for row in found if isinstance(row, Row) and row.orm == "sqlalchemy"]


def _listed(frame: Frame, call: Call) -> list[Row]:
    given = call.get(0, "objects") or call.get(None, "instances") or NONE
    held = [one for one in options(given) if isinstance(one, Items | Many)]
    return [
        row for one in held for row in _rows(frame, loops.iterate(frame, one, call.site, None).item)
    ]


@LIBRARY.method("bulk_save_objects")
def _bulk_save(frame: Frame, owner: Value, call: Call) -> None:
    for row in _listed(frame, call):
        query, objects = _start(row.model, call.site), call.site_of(0, "objects")
        if row.new:
            writing.statement(frame, query, "insert", call.name, call.site, objects=objects)
        else:
            writing.statement(frame, query, "update", call.name, call.site, columns=(SOME,))


@LIBRARY.method("bulk_insert_mappings", "bulk_update_mappings")
def _bulk_mappings(frame: Frame, owner: Value, call: Call) -> None:
    key = model_key(frame, call.get(0, "mapper"))
    if key is None:
        return
    query = _start(key, call.site)
    if "insert" in call.name:
        objects = call.site_of(1, "mappings")
        writing.statement(frame, query, "insert", call.name, call.site, objects=objects)
    else:
        values, open = _values(call.get(1, "mappings"))
        writing.update(frame, query, call.name, call.site, values, open=open)


def _is_session(call: Call) -> bool:
    name = last_name(call.receiver)
    return bool(hints.SESSION(name) or hints.SHORT_SESSION(name))


@LIBRARY.method("add", "add_all", "merge", "delete")
def _one_row(frame: Frame, owner: Value, call: Call) -> None:
    node = call.node(0)
    found = _listed(frame, call) if call.name == "add_all" else _rows(frame, call.get(0))
    if isinstance(call.get(0), Unknown) and _is_session(call):
        named = frame.schema.called(last_name(node))
        found = [Row(model.key, model.orm, guessed=True) for model in named if len(named) == 1]
    if node is None or not (isinstance(owner, Unknown) or _is_session(call)):
        return
    op: Op = "delete" if call.name == "delete" else "save"
    # A model's own `save` is a hook by custom: it has run if the session is called from there.
    own = frame.function and frame.function.node.name == op and last_name(node) == frame.self_name
    fires: Fires = ("override", "signal") if own else ("signal",)
    for row in found:
        more = _cascade(frame, row) if op == "delete" else {}
        writing.one_row(frame, row, op, call, fires, node, columns=(SOME,), **more)


def _cascade(frame: Frame, row: Row) -> dict[str, Any]:
    """The session loads a relationship's rows to delete or unlink them, unless it is passive."""
    relations = frame.schema[row.model].relations.values()
    loaded = [r.target for r in relations if r.remote and not r.options.get("passive_deletes")]
    return {"cascade": (), "handled": tuple(loaded)}


@LIBRARY.method("append", "extend", "remove")
def _in_list(frame: Frame, owner: Value, call: Call) -> None:
    if isinstance(owner, Many) and owner.query and owner.query.style == "collection":
        _collection(frame, owner.query, call)


def _collection(frame: Frame, query: Query, call: Call) -> Value | None:
    if call.name not in ("append", "extend", "add", "add_all", "remove") or not query.parent:
        return None
    relation = _relation(frame, query)
    if relation and relation.through is not None:
        query = query.but(model=link_model(frame.schema, query.parent.model, relation))
    op: Op = "delete" if call.name == "remove" else "insert"
    writing.statement(frame, query, op, call.name, call.site, ("signal",), bulk=False)
    return NONE


@LIBRARY.method("commit", "flush")
def _flush(frame: Frame, owner: Value, call: Call) -> None:
    if _is_session(call):
        frame.emit(Flush("sqlalchemy"), call.site)


@LIBRARY.method("refresh", "expire")
def _refresh(frame: Frame, owner: Value, call: Call) -> None:
    if _is_session(call):
        writing.reload(frame, call.node(0), call.site)
        if call.get(None, "with_for_update") not in (None, NONE, FALSE):
            for row in _rows(frame, call.get(0)):
                targets.update(frame, call.node(0), replace(row, locked=True))
