"""SQLAlchemy's event listeners, `@aggregated` columns, and what Alembic's migrations add."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.flow.database import changes, rows, writing
from pagelint.flow.events.trace import Root
from pagelint.flow.events.writes import (
    ALWAYS,
    SAVING,
    Declared,
    HookKind,
    Migrated,
    Occasion,
    link_model,
)
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.python import expressions
from pagelint.flow.values.domain import NONE, Column, Function, Row, Term, Value, options, string
from pagelint.flow.values.query import Annotation, Condition
from pagelint.orms.common import model_key
from pagelint.project.symbols import ClassInfo, FunctionInfo, argument, last_name
from pagelint.source import facts
from pagelint.source.walk import walk

_MAPPER_EVENTS: dict[str, Occasion] = {
    f"{when}_{occasion}": occasion for when in ("before", "after") for occasion in ALWAYS
}
_SESSION_EVENTS = ("before_flush", "after_flush", "after_flush_postexec", "before_commit")
_STATEMENT_EVENTS: dict[str, HookKind] = {
    "do_orm_execute": "statement",
    "after_bulk_delete": "query",
    "after_bulk_update": "query",
}
_COLLECTION_EVENTS: dict[str, Occasion] = {"append": "insert", "remove": "delete"}


def register(library: Library) -> None:
    library.entries += [_overrides, _decorated]
    library.function("sqlalchemy.listen", "flask_sqlalchemy.listen")(_listen)
    library.method("listen")(lambda frame, owner, call: _listen(frame, call))
    library.function("alembic.create_table", "alembic.add_column")(_migrate)
    library.method("add_column")(lambda frame, owner, call: _migrate(frame, call))
    library.function("alembic.batch_alter_table")(lambda frame, call: call.as_term("alembic.batch"))


def _overrides(frame: Frame, subject: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    methods: list[tuple[str, tuple[Occasion, ...]]] = [("save", SAVING), ("delete", ("delete",))]
    return writing.overrides(frame, subject, "sqlalchemy", methods)


def _decorated(frame: Frame, subject: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    if not isinstance(subject, FunctionInfo) or not subject.decorators & {
        "listens_for",
        "aggregated",
    }:
        return

    def run(frame: Frame) -> None:
        for node in subject.node.decorators:
            if isinstance(node, facts.Call) and last_name(node) == "aggregated":
                _aggregated(frame, subject, node)
            elif isinstance(node, facts.Call) and last_name(node) == "listens_for":
                given = argument(node, 0, "target"), argument(node, 1, "identifier")
                target, name = (expressions.evaluate(frame, n) if n else NONE for n in given)
                _declare(frame, target, string(name) or "", Function(subject))

    yield Entry(Root("framework", f"{subject.key}:hook", subject.site), run)


def _listen(frame: Frame, call: Call) -> None:
    function = call.get(2, "fn")
    for target in options(call.get(0, "target") or NONE):
        for name in options(call.get(1, "identifier") or NONE):
            if isinstance(function, Function):
                _declare(frame, target, string(name) or "", function)


def _declare(frame: Frame, target: Value, name: str, function: Function) -> None:
    site = function.info.site
    if name in _MAPPER_EVENTS:
        subclasses = frame.schema.subclasses(target.key) if isinstance(target, ClassInfo) else []
        key = model_key(frame, target) or ""
        concrete = key and not frame.schema[key].abstract
        for one in (
            [key] if concrete or not subclasses else [subclass.key for subclass in subclasses]
        ):
            on, before = (_MAPPER_EVENTS[name],), name.startswith("before_")
            writing.hook(frame, one, "signal", on, function, site, 2, before=before)
    elif name in _SESSION_EVENTS or name in _STATEMENT_EVENTS:
        occasions = tuple(occasion for occasion in ALWAYS if occasion in name) or ALWAYS
        kind = _STATEMENT_EVENTS.get(name, "signal")
        writing.hook(frame, "", kind, occasions, function, site, 0)
    elif isinstance(target, Column) and name == "set":
        writing.hook(frame, target.model, "signal", ("update",), function, site, 0)
    elif isinstance(target, Column) and name in _COLLECTION_EVENTS:
        relation = frame.schema[target.model].relations.get(target.name)
        if relation is not None:
            linked = relation.through is not None
            key = link_model(frame.schema, target.model, relation) if linked else relation.target
            writing.hook(frame, key, "signal", (_COLLECTION_EVENTS[name],), function, site, 1)


def _aggregated(frame: Frame, info: FunctionInfo, node: facts.Call) -> None:
    model = frame.schema.of_class(info.scope.key) if isinstance(info.scope, ClassInfo) else None
    path = frame.index.constant(info.scope, argument(node, 0, "relationship"))
    passed = frame.schema.follow(model.key, str(path)) if model else []
    called = [part for part in walk(info.node.body.get()) if isinstance(part, facts.Call)]
    if model is None or not passed or not called or last_name(called[0]) not in ("count", "sum"):
        return
    query = rows.related_query(frame, Row(model.key, model.orm), passed[0], None, info.site)
    if len(passed) > 1 or len(called) > 1:
        query = query.but(model=passed[-1].target, filters=(Condition("other"),), parent=None)
    function = last_name(called[0])
    if function == "sum" and called[0].args:
        query.annotations = (Annotation("", "sum", last_name(called[0].args[0])),)
    declared = Declared(model.key, info.node.name, query, "@aggregated", "signal", function, False)
    frame.emit(declared, info.site)


def _migrate(frame: Frame, call: Call) -> None:
    batch = frame.names.get(last_name(call.receiver))
    table = batch.get(0) if isinstance(batch, Term) and batch.name == "alembic.batch" else None
    model = frame.schema.by_table(string(table or call.get(0, "table_name")) or "")
    if model is None:
        return
    column = call.get(0 if table else 1, "column")
    if call.name.endswith("create_table"):
        frame.emit(Migrated(model.key, ""), call.site)
    elif isinstance(column, Term):
        field = model.find_field(string(column.get(0, "name")) or "")
        if field and (field.target or changes.is_numeric(field)):
            frame.emit(Migrated(model.key, field.name), call.site)
