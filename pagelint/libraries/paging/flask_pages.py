"""The paginators of Flask-SQLAlchemy and of Peewee that are no plain function or class."""

from __future__ import annotations

from dataclasses import replace

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import templates
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    Instance,
    Term,
    Value,
    lookup,
    mapping,
    options,
    shared,
    string,
    unknown,
)
from pagelint.flow.values.query import STEP, Query
from pagelint.libraries.paging import described
from pagelint.libraries.paging.paginators import FLASK_SQLALCHEMY, PEEWEE, PLAYHOUSE
from pagelint.project.symbols import External

LIBRARY = Library(watches=("flask_sqlalchemy",))
_DATABASE = "flask_sqlalchemy.SQLAlchemy"
_OBJECT_LIST = ("template_name", "query", "context_variable", "paginate_by", "page_var", "page")


def _is_of(orm: str, value: Value | None) -> bool:
    return any(isinstance(one, Query) and one.orm == orm for one in options(value or NONE))


def _may_be_database(frame: Frame, owner: Value) -> bool:
    """Whether it is Flask-SQLAlchemy's object, or something out of sight that may be."""
    if isinstance(owner, Instance):
        return frame.index.inherits(owner.cls, {_DATABASE})
    if isinstance(owner, Term):
        return owner.name == _DATABASE
    if isinstance(owner, External) and not owner.dotted.startswith("unresolved."):
        # An object that is imported, as in `from extensions import db`; not a library's module.
        return owner.dotted.count(".") > 0 and not owner.dotted.startswith("fastapi_pagination")
    return frame.imports("flask") or "flask_sqlalchemy" in frame.machine.packages


@LIBRARY.method("paginate")
def _paginate(frame: Frame, owner: Value, call: Call) -> Value | None:
    record = PEEWEE if _is_of("peewee", owner) else FLASK_SQLALCHEMY
    if record is PEEWEE or _is_of("sqlalchemy", owner):
        rows = owner
    elif _is_of("sqlalchemy", select := call.get(0, "select")) and _may_be_database(frame, owner):
        rows, call = select or UNKNOWN, replace(call, args=())
    else:
        return None
    given = described.arguments(record.parameters, replace(call, args=(rows, *call.args)))
    return described.page(frame, record, given, (call.site,))


@LIBRARY.method("next")
def _next(frame: Frame, page: Value, call: Call) -> Value | None:
    rows = lookup(page.attributes, described.WHOLE) if isinstance(page, Instance) else None
    if rows is None or not frame.repetitions:
        return None
    given = {"query": rows, "page": unknown(STEP), "per_page": UNKNOWN}
    return described.page(frame, FLASK_SQLALCHEMY, given, (call.site,))


@LIBRARY.function("playhouse.object_list")
def _object_list(frame: Frame, call: Call) -> Value:
    given = described.arguments(_OBJECT_LIST, call)
    given[PLAYHOUSE.rows] = given.get("query", UNKNOWN)
    # Here `check_bounds` is on unless the call turns it off, and checking takes a COUNT.
    record = replace(PLAYHOUSE, counts=True)
    rows = described.page(frame, record, given, (call.site,))
    name = string(given.get("context_variable")) or "object_list"
    context = mapping((*call.keywords, (name, each(rows, shared))))
    template = given.get("template_name", UNKNOWN)
    templates.render(frame, template, context, "jinja", call.site, call.site_of(0))
    return UNKNOWN
