"""Tells what an unknown value is from the names around it, where they leave no doubt."""

from __future__ import annotations

from pagelint.flow.frame import Frame
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import Row, Unknown
from pagelint.flow.values.query import ROW, Query
from pagelint.project.schema import FOREIGN, Model, Relation, Schema

# Dictionaries, forms, requests and widgets have these too, so they need a telling receiver.
_COMMON = frozenset(
    [
        "items",
        "values",
        "keys",
        "data",
        "fields",
        "errors",
        "files",
        "meta",
        "name",
        "value",
        "parent",
        "children",
        "user",
        "session",
        "content",
        "text",
        "body",
        "path",
        "url",
        "label",
        "options",
        "choices",
        "attrs",
        "headers",
        "args",
        "params",
        "results",
        "objects",
        "object",
        "instance",
        "model",
        "form",
        "initial",
        "context",
        "config",
        "settings",
        "type",
        "index",
        "columns",
        "rows",
    ]
)


def row_with(frame: Frame, owner: Unknown | Row, name: str, hint: str) -> Row | None:
    """The row that has the attribute `name` and is held by a variable called `hint`."""
    if type(owner) is Row and owner.model != FOREIGN:
        return None
    in_loop = bool(owner.flags & ROW)
    key = "guess", name, hint, in_loop
    model = frame.index.memo.get(key, lambda: _model_with(frame.schema, name, hint, in_loop), None)
    return _row(model, owner) if model else None


def _model_with(schema: Schema, name: str, hint: str, in_loop: bool) -> Model | None:
    related, defining = schema.with_relation(name), schema.with_member(name)
    if not related and not defining:
        return None
    named = [m for m in schema.called(hint) if name in m.relations or name in m.members]
    if len(named) == 1:
        return named[0]
    if name in _COMMON or name in schema.field_names:
        return None
    if related and not defining:
        relations = [model.relations[name] for model in related]
        if len({(relation.target, relation.many) for relation in relations}) == 1:
            return _most_general(related)
    elif defining and not related and in_loop and "_" in name.strip("_"):
        general = _most_general(defining)
        if all(model is general or general.key in model.bases for model in defining):
            return general
    return None


def many_with(frame: Frame, owner: Unknown, name: str) -> tuple[Row, Relation] | None:
    """For a loop's item: a name that several models use, each for a relation to many rows."""
    schema = frame.schema
    related = schema.with_relation(name) if owner.flags & ROW else ()
    if not related or name in _COMMON or name in schema.field_names or schema.with_member(name):
        return None
    kinds = {(m.orm, m.relations[name].many, m.relations[name].loading) for m in related}
    orm, is_many, loading = kinds.pop()
    if kinds or not is_many:
        return None
    row = Row(FOREIGN, orm, owner.flags, opaque=True, guessed=True)
    return row, Relation(name, FOREIGN, many=True, loading=loading)


def query_with(frame: Frame, owner: Unknown | Query, method: str) -> Query | None:
    """The query that has this method, if just one of the project's query classes defines it."""
    models = frame.schema.with_query_method(method)
    telling = isinstance(owner, Query) or "_" in method.strip("_")
    if not models or not telling or method.startswith(("get_", "bulk_", "create")):
        return None
    classes = filter(None, map(frame.index.find_class, _most_general(models).query_classes))
    for cls in (cls for cls in classes if method in cls.names):
        if all(cls.key in model.query_classes for model in models):
            for orm in frame.machine.orms.values():
                if (query := orm.own_query(frame, cls)) is not None and orm.can_load(query):
                    return query.but(flags=owner.flags, guessed=True)
    return None


def _most_general(models: list[Model]) -> Model:
    return min(models, key=lambda model: len(model.bases))


def _row(model: Model, owner: Unknown | Row) -> Row:
    if type(owner) is Row:  # of a query whose model is not in sight
        return replace(owner, model=model.key, orm=model.orm, opaque=True, guessed=True)
    return Row(model.key, model.orm, owner.flags, opaque=True, guessed=True)
