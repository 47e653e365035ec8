"""Tortoise's writes. Only an object's `save` and `delete`, and what calls them, fire any hook."""

from __future__ import annotations

from dataclasses import replace

from pagelint.flow.database import rows, writing
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.values.domain import FALSE, NONE, UNKNOWN, Mapping, Row, Value, items, unknown
from pagelint.flow.values.query import Query
from pagelint.orms.tortoise import entry
from pagelint.project.schema import Model

_HOOKS: writing.Fires = ("override", "signal")
_CREATING = ("create", "get_or_create", "update_or_create")


def model_method(frame: Frame, model: Model, call: Call) -> Value | None:
    if call.name in _CREATING or call.name.startswith("bulk_"):
        return query_method(frame, entry.start(model.key, call.site), call)
    return None


def query_method(frame: Frame, query: Query, call: Call) -> Value | None:
    name, site, model = call.name, call.site, frame.schema[query.model]
    if name in _CREATING:
        return _create(frame, query, call)
    if name == "update":
        writing.update(frame, query, name, site, call.keywords, open=call.open)
    elif name == "delete":
        writing.statement(frame, query, "delete", name, site, cascade=())
    elif name == "bulk_update":
        fields, objects = writing.fields(model, call.get(1, "fields")), call.site_of(0, "objects")
        writing.statement(frame, query, "update", name, site, columns=fields, objects=objects)
    elif name == "bulk_create":
        fields = writing.fields(model, call.get(3, "update_fields"))
        writing.statement(
            frame,
            query.but(filters=()),
            "insert" if fields is None else "upsert",
            name,
            site,
            columns=fields,
            skips=call.get(2, "ignore_conflicts") not in (None, FALSE),
            objects=call.site_of(0, "objects"),
        )
    elif name in ("add", "remove", "clear") and query.parent is not None:
        relation = frame.schema[query.parent.model].relations.get(query.parent.relation)
        if relation is not None and relation.through:
            links = entry.start(relation.through, site)
            writing.statement(frame, links, "insert" if name == "add" else "delete", name, site)
    else:
        return None
    return unknown(query.flags)


def _create(frame: Frame, query: Query, call: Call) -> Value:
    defaults = call.get(0, "defaults")
    values = tuple(pair for pair in call.keywords if pair[0] not in ("defaults", "using_db"))
    values += defaults.entries if isinstance(defaults, Mapping) else ()
    writing.create(frame, query, replace(call, keywords=values), _HOOKS, call.name != "create")
    row = rows.row_of(frame, query.but(flags=query.flags | call.flags, eager=()))
    return row if call.name == "create" else items((row, UNKNOWN))


def row_method(frame: Frame, row: Row, call: Call) -> Value | None:
    if call.name == "save":
        fields = writing.fields(frame.schema[row.model], call.get(1, "update_fields"))
        writing.one_row(frame, row, "save", call, _HOOKS, columns=fields)
    elif call.name == "delete":
        writing.one_row(frame, row, "delete", call, _HOOKS, cascade=())
    elif call.name == "refresh_from_db":
        writing.reload(frame, call.receiver, call.site)
    else:
        return row if call.name == "update_from_dict" else None
    return NONE
