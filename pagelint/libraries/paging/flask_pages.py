"""The paginators of Flask-SQLAlchemy and of Peewee."""

from __future__ import annotations

from dataclasses import replace

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import calls, templates
from pagelint.flow.python.branches import each, truth
from pagelint.flow.values.domain import (
    NONE,
    TRUE,
    UNKNOWN,
    Const,
    Instance,
    Value,
    flags_of,
    lookup,
    mapping,
    options,
    shared,
    string,
    unknown,
)
from pagelint.flow.values.query import REQUEST, STEP, UNCAPPED, Query
from pagelint.libraries.paging import common
from pagelint.libraries.paging.common import CLIENT, Request, kind_of, option
from pagelint.libraries.paging.paginators import (
    FLASK_SQLALCHEMY,
    PEEWEE,
    PLAYHOUSE,
)
from pagelint.orms.common import model_key
from pagelint.source.places import Span

LIBRARY = Library()
_SET = "<set>"


def _is_of(orm: str, value: Value | None) -> bool:
    return any(isinstance(one, Query) and one.orm == orm for one in options(value or NONE))


def _pagination(frame: Frame, rows: Value, call: Call, name: str, ceiling: Value) -> Value:
    """`call` has the page and its size first; `ceiling` is the default of `max_per_page`."""
    unset = UNKNOWN if call.open else NONE
    number, size = call.get(0, "page") or NONE, call.get(1, "per_page") or unset
    pager = FLASK_SQLALCHEMY.use(name, truth(call.get(None, "count") or TRUE) is not False)
    if (call.get(3, FLASK_SQLALCHEMY.maximum) or (UNKNOWN if call.open else ceiling)) != NONE:
        size = unknown(REQUEST) if size == NONE or flags_of(size) & UNCAPPED else size
    elif size == NONE:  # it then reads `per_page` from the query string
        size, pager.uncapped = CLIENT, call.site
    request = Request(pager, (call.site,), CLIENT if number == NONE else number, size)
    page = common.take(frame, rows, request)
    listed = common.listed(frame, page, call.site)
    return common.page_object(frame, "items", listed, **{_SET: rows})


@LIBRARY.method("next")
def _next(frame: Frame, page: Value, call: Call) -> Value | None:
    rows = lookup(page.attributes, _SET) if isinstance(page, Instance) else None
    if rows is None or not frame.repetitions:
        return None
    return _pagination(frame, rows, Call(call.site, (unknown(STEP), UNKNOWN)), "paginate", NONE)


@LIBRARY.method("paginate")
def _paginate(frame: Frame, owner: Value, call: Call) -> Value | None:
    if _is_of("sqlalchemy", owner):
        return _pagination(frame, owner, call, "paginate", NONE)
    if _is_of("peewee", owner):
        number, size = call.get(0, "page") or UNKNOWN, call.get(1, "paginate_by") or Const(20)
        request = Request(PEEWEE.use(), (call.site,), number, size)
        page = common.take(frame, owner, request)
        return page.but(shared=False) if isinstance(page, Query) else page
    select = call.get(0, "select")
    database = call.receiver is not None and frame.machine.syntax.test(call.receiver)[0]
    if select and _is_of("sqlalchemy", select) and database and "db" in database.lower():
        rest = replace(call, args=(), nodes=call.nodes[len(call.args) :])
        return _pagination(frame, select, rest, "paginate", NONE)
    return None


@LIBRARY.function(*FLASK_SQLALCHEMY.calls)
def _pagination_class(frame: Frame, call: Call, name: str = "") -> Value | None:
    rows = call.get(None, "select") or call.get(None, "query")
    name = name or call.name.rpartition(".")[2]
    return None if rows is None else _pagination(frame, rows, call, name, Const(100))


@LIBRARY.constructors.append
def _subclass(frame: Frame, made: Value, call: Call) -> Value | None:
    if not isinstance(made, Instance):
        return None
    if kind_of(frame, made, FLASK_SQLALCHEMY.calls):
        return _pagination_class(frame, call, made.cls.name)
    if kind_of(frame, made, PLAYHOUSE.calls) and not frame.index.member(made.cls, "__init__"):
        return _holding(frame, made, call)
    return None


def _holding(frame: Frame, paginator: Instance, call: Call) -> Instance:
    query = call.get(0, "query_or_model") or UNKNOWN
    if model_key(frame, query):
        query = calls.hook(frame, query, "select", call.site)
    return common.with_attributes(
        common.placed(paginator, (call.site,)),
        query=query,
        paginate_by=call.get(1, "paginate_by") or UNKNOWN,
        page=call.get(3, "page") or NONE,
        check_bounds=call.get(4, "check_bounds") or NONE,
    )


@LIBRARY.function(*PLAYHOUSE.calls)
def _paginated_query(frame: Frame, call: Call) -> Value:
    return _holding(frame, common.library_object(frame, PLAYHOUSE.calls[0]), call)


@LIBRARY.method("get_object_list")
def _get_object_list(frame: Frame, owner: Value, call: Call) -> Value | None:
    if isinstance(owner, Instance) and kind_of(frame, owner, PLAYHOUSE.calls):
        return _objects(frame, owner, call.site)
    return None


def _objects(frame: Frame, paginator: Instance, site: Span) -> Value:
    counts = truth(option(frame, paginator, "check_bounds")) is not False
    pager = PLAYHOUSE.use(common.class_name(paginator), counts)
    number, size = option(frame, paginator, "page"), option(frame, paginator, "paginate_by")
    places = common.places_of(paginator) or (site,)
    request = Request(pager, places, CLIENT if number == NONE else number, size)
    return common.take(frame, option(frame, paginator, "query", UNKNOWN), request)


@LIBRARY.function("playhouse.object_list")
def _object_list(frame: Frame, call: Call) -> Value:
    given = (
        call.get(1, "query") or UNKNOWN,
        call.get(3, "paginate_by") or Const(20),
        UNKNOWN,
        call.get(5, "page") or NONE,
        call.get(6, "check_bounds") or TRUE,
    )
    made = common.library_object(frame, PLAYHOUSE.calls[0])
    rows = _objects(frame, _holding(frame, made, Call(call.site, given)), call.site)
    name = string(call.get(2, "context_variable")) or "object_list"
    context = mapping((*call.keywords, (name, each(rows, shared))))
    template = call.get(0, "template_name") or UNKNOWN
    templates.render(frame, template, context, "jinja", call.site, call.site_of(0))
    return UNKNOWN
