"""Peewee's writes. Only `save` and `delete_instance`, and what calls them, fire any hook."""

from __future__ import annotations

from dataclasses import replace

from pagelint.flow.database import writing
from pagelint.flow.events.writes import SOME, Op
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.values.domain import (
    FALSE,
    NONE,
    UNKNOWN,
    Mapping,
    Pairs,
    Row,
    Term,
    Value,
    items,
    string,
    unknown,
)
from pagelint.flow.values.query import Condition, Query
from pagelint.orms import columns
from pagelint.orms.common import model_key
from pagelint.orms.declared import inherited
from pagelint.orms.peewee import entry
from pagelint.orms.peewee.models import PACKAGES
from pagelint.project.schema import Model

LIBRARY = Library(packages=PACKAGES)
_HOOKS: writing.Fires = ("override", "signal")
# The statements that run on `execute()`.
_STATEMENTS: dict[str, Op] = {
    **dict.fromkeys(("insert", "insert_many", "insert_from"), "insert"),
    **dict.fromkeys(("replace", "replace_many"), "upsert"),
    "update": "update",
    "delete": "delete",
}
_AT_ONCE = ("create", "get_or_create", "bulk_create", "bulk_update", "set_by_id", "delete_by_id")


def _values(given: Value | None, keywords: Pairs) -> tuple[Pairs, bool]:
    """The columns in `(data, **keywords)`, and whether there may be more."""
    if isinstance(given, Mapping):
        return given.entries + keywords, given.rest is not None
    return keywords, given is not None


def model_method(frame: Frame, model: Model, call: Call) -> Value | None:
    cls, site = frame.index.find_class(model.key), call.site
    if call.name in _STATEMENTS and cls is not None:
        return call.as_term(f"peewee.Model.{call.name}", cls)
    name = call.name.removeprefix("a")
    query = entry.start(model.key, site)
    if name == "truncate_table":
        writing.statement(frame, query, "delete", "TRUNCATE", site)
        return NONE
    if name not in _AT_ONCE:
        return None
    if name in ("create", "get_or_create"):
        defaults = call.get(None, "defaults")
        own = tuple(pair for pair in call.keywords if pair[0] != "defaults")
        given = replace(call, keywords=_values(defaults, own)[0])
        writing.create(frame, query, given, _HOOKS, skips=name != "create")
        row = Row(model.key, model.orm, call.flags)
        return row if name == "create" else items((row, UNKNOWN))
    if name == "bulk_create":
        writing.statement(frame, query, "insert", name, site, objects=call.site_of(0, "model_list"))
    elif name == "bulk_update":
        fields = writing.fields(model, call.get(1, "fields"))
        objects = call.site_of(0, "model_list")
        writing.statement(frame, query, "update", name, site, columns=fields, objects=objects)
    else:
        query = query.narrow(site, (entry.by_key(frame, model.key, call),), call.flags)
        if name == "delete_by_id":
            writing.statement(frame, query, "delete", name, site, cascade=())
        else:
            values, more = _values(call.get(1, "value") or UNKNOWN, ())
            writing.update(frame, query, name, site, values, open=more)
    return unknown(call.flags)


@LIBRARY.method("execute", "aexecute")
def _execute(frame: Frame, owner: Value, call: Call) -> Value | None:
    """Runs a statement, which has been kept as the chain of calls that built it."""
    steps: list[Term] = []
    first = call.get(0, "query") if call.name == "aexecute" and call.args else owner
    while isinstance(first, Term) and first.name.startswith("."):
        steps.insert(0, first)
        first = first.args[0]
    if not isinstance(first, Term) or not first.name.startswith("peewee.Model."):
        return None
    api, key = columns.short(first), model_key(frame, first.args[0]) or ""
    query = entry.start(key, call.site).but(filters=_filters(key, steps), flags=first.flags)
    op, (values, more) = _STATEMENTS[api], _values(first.get(1), first.keywords)
    if op == "update":
        writing.update(frame, query, api, call.site, values, open=more or not values)
    elif op == "delete":
        writing.statement(frame, query, op, api, call.site, cascade=())
    else:
        _insert(frame, query, first, steps, call)
    return UNKNOWN


def _filters(key: str, steps: list[Term]) -> tuple[Condition, ...]:
    found: list[Condition] = []
    for step in steps:
        if step.name == ".orwhere":
            found = [Condition("other", site=step.site)]
        for index, value in enumerate(step.args[1:] if step.name == ".where" else (), 1):
            found += columns.filters(key, value, step.site_of(index))
    return tuple(found)


def _insert(frame: Frame, query: Query, first: Term, steps: list[Term], call: Call) -> None:
    api, model = columns.short(first), frame.schema[query.model]
    op, skips, updated = _STATEMENTS[api], False, None
    for step in (step for step in steps if step.name.startswith(".on_conflict")):
        action = step.name.removeprefix(".on_conflict").lstrip("_")
        action = (action or string(step.get(1, "action")) or "update").lower()
        if action in ("ignore", "nothing"):
            skips = True
        elif action in ("replace", "update"):
            op = "upsert"
        if action == "update":
            values, more = _values(step.get(2, "update"), ())
            kept = writing.fields(model, step.get(3, "preserve")) or ()
            updated = (*(name for name, _ in values), *kept, *(SOME,) * more)
            writing.changes(frame, query, values, call.site)
    many = api.endswith("_many")
    values = _values(first.get(1), first.keywords)[0] if api in ("insert", "replace") else ()
    writing.statement(
        frame,
        query,
        op,
        api,
        call.site,
        filters=writing.given(model, values),
        returns=any(step.name == ".returning" for step in steps),
        columns=updated,
        skips=skips,
        objects=first.site_of(1) if many else None,
    )


def query_method(frame: Frame, query: Query, call: Call) -> Value | None:
    """A many-to-many field writes its link rows in bulk."""
    if query.parent is None or call.name not in ("add", "remove", "clear"):
        return None
    relation = frame.schema[query.parent.model].relations.get(query.parent.relation)
    if relation is not None and relation.through:
        links = entry.start(relation.through, call.site)
        writing.statement(
            frame, links, "insert" if call.name == "add" else "delete", call.name, call.site
        )
    return NONE


def row_method(frame: Frame, row: Row, call: Call) -> Value | None:
    name = call.name.removeprefix("a")
    if name == "save":
        only = writing.fields(frame.schema[row.model], call.get(1, "only"))
        if only is None and _saves_only_changes(frame, row):
            only = (SOME,)
        writing.one_row(frame, row, "save", call, _HOOKS, columns=only)
    elif name == "delete_instance":
        recursive = call.get(0, "recursive") not in (None, FALSE)
        writing.one_row(frame, row, "delete", call, _HOOKS, cascade=(), recursive=recursive)
    else:
        return None
    return UNKNOWN


def _saves_only_changes(frame: Frame, row: Row) -> bool:
    cls = frame.index.find_class(row.model)
    option = cls and inherited(frame.index, cls, "only_save_dirty")
    return bool(option and frame.index.constant(option.scope, option.value))
