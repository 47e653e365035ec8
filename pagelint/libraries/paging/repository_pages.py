"""Advanced Alchemy's repositories and services, and Litestar's paginator classes."""

from __future__ import annotations

from typing import TypeGuard

from pagelint.flow.database.rows import read, row_of
from pagelint.flow.events.pages import Creation
from pagelint.flow.events.reads import Count
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import calls, names
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    AggregateResult,
    Column,
    Const,
    Instance,
    Items,
    Term,
    Value,
    items,
    options,
    string,
    term,
    unknown,
)
from pagelint.flow.values.query import REQUEST, UNKNOWN_ORDER, UNSEEN_STEP, Condition, Order, Query
from pagelint.libraries.common import from_library
from pagelint.libraries.paging import common
from pagelint.libraries.paging.common import Request, option
from pagelint.libraries.paging.paginators import ADVANCED_ALCHEMY
from pagelint.project.symbols import ClassInfo, External
from pagelint.source import facts
from pagelint.source.walk import walk

LIBRARY = Library(packages=("advanced_alchemy", "litestar"))
# Litestar passes the library's classes on from its own modules.
_PACKAGES = ("advanced_alchemy", "litestar")
_LIMIT_OFFSET = tuple(f"{package}.LimitOffset" for package in _PACKAGES)
_ORDER_BY = tuple(f"{package}.OrderBy" for package in _PACKAGES)
_COUNTING = ("get_many_and_count", "list_and_count")
# Any other keyword filters by a column.
_OPTIONS = {"statement", "auto_expunge", "count_with_window_function", "order_by", "load"}
_OPTIONS |= {"error_messages", "execution_options", "uniquify", "use_cache", "bind_group"}


@LIBRARY.function(*_LIMIT_OFFSET, *_ORDER_BY)
def _filter(frame: Frame, call: Call) -> Value:
    return call.as_term(External(call.name).name)


@LIBRARY.function(*(f"type:{name}" for name in _LIMIT_OFFSET))
def _provided(frame: Frame, call: Call) -> Value:
    """A dependency makes it from the query string, perhaps with a cap."""
    return term(_LIMIT_OFFSET[0], (unknown(REQUEST), unknown(REQUEST)), call.site)


def _model(frame: Frame, cls: ClassInfo, depth: int = 2) -> ClassInfo | None:
    """Its `model_type`, that of its `repository_type`, or the model in `Base[Model]`."""
    for name in ("model_type", "repository_type"):
        found = names.value_of(frame, frame.index.member(cls, name))
        if isinstance(found, ClassInfo) and frame.schema.of_class(found.key):
            return found
        if isinstance(found, ClassInfo) and depth and (model := _model(frame, found, depth - 1)):
            return model
    for base in frame.index.ancestors(cls):
        for node in walk(n.index for n in base.node.bases if isinstance(n, facts.Subscript)):
            given = frame.index.resolve(base.module, node)
            if isinstance(given, ClassInfo) and frame.schema.of_class(given.key):
                return given
    return None


def _is_repository(owner: Value, frame: Frame) -> TypeGuard[Instance]:
    return isinstance(owner, Instance) and any(
        from_library(frame, owner.cls, package, "Repository") for package in _PACKAGES
    )


def _selected(frame: Frame, owner: Instance, call: Call) -> Value:
    """The statement, with the filters and the order that the call's arguments give it."""
    rows = call.get(None, "statement") or NONE
    if rows == NONE:
        model = _model(frame, owner.cls) or UNKNOWN
        rows = calls.call(frame, External("sqlalchemy.select"), Call(call.site, (model,)))
        if frame.index.member(owner.cls, "statement") and isinstance(rows, Query):
            rows = rows.obscure(call.site)
    filters = [one for given in call.args for one in options(given)]
    rows = each(rows, lambda one: _narrowed(frame, one, owner, filters, call))
    # No edit can be made to a statement that the library builds.
    return each(rows, lambda one: one.after(UNSEEN_STEP) if isinstance(one, Query) else one)


@LIBRARY.method("count", "get", "get_one", "get_one_or_none")
def _one(frame: Frame, owner: Value, call: Call) -> Value | None:
    if not _is_repository(owner, frame):
        return None

    def run(query: Value) -> Value:
        if not isinstance(query, Query):
            return UNKNOWN
        query = query.but(order=(), order_site=None, flags=query.flags | call.flags)
        if call.name == "count":
            frame.emit(Count(query), call.site)
            return AggregateResult(query, "count", query.flags)
        read(frame, query, "get", call.site)
        return row_of(frame, query)

    return each(_selected(frame, owner, call), run)


@LIBRARY.method("create", "create_many", "add", "add_many", "upsert", "get_or_upsert")
def _create(frame: Frame, owner: Value, call: Call) -> None:
    if _is_repository(owner, frame) and (model := _model(frame, owner.cls)):
        frame.emit(Creation(model.key, "bulk" if call.name.endswith("many") else "code"), call.site)


@LIBRARY.method("get_many", "list", *_COUNTING)
def _list(frame: Frame, owner: Value, call: Call) -> Value | None:
    if not _is_repository(owner, frame):
        return None
    rows = _selected(frame, owner, call)
    filters = [one for given in call.args for one in options(given)]
    limits = [one for one in filters if isinstance(one, Term) and one.name in _LIMIT_OFFSET]
    pager = common.use(ADVANCED_ALCHEMY, call.name, counts=call.name in _COUNTING)
    if limits:
        offset, size = limits[0].get(1, "offset") or UNKNOWN, limits[0].get(0, "limit") or UNKNOWN
        rows = common.take(frame, rows, Request(pager, (call.site,), offset, size))
    elif call.open and _provides_pages(frame):
        rows = common.take(frame, rows, Request(pager, (call.site,), size=unknown(REQUEST)))
    listed = common.listed(frame, rows, call.site)
    return items((listed, UNKNOWN)) if call.name in _COUNTING else listed


def _provides_pages(frame: Frame) -> bool:
    """Whether the file asks for filters with `{"pagination_type": "limit_offset"}`."""
    nodes = walk(frame.scope.module.statements(), bodies=True)
    return any(isinstance(node, facts.Constant) and node.value == "limit_offset" for node in nodes)


def _narrowed(
    frame: Frame, rows: Value, owner: Instance, filters: list[Value], call: Call
) -> Value:
    if not isinstance(rows, Query):
        return rows
    site, keys, unseen = call.site, [], call.open
    pairs = call.get(None, "order_by") or option(frame, owner, "order_by")
    if isinstance(pairs, Items):
        nested = all(isinstance(pair, Items) for pair in pairs.items)
        for pair in pairs.items if nested else (pairs,):
            column, descending = (*getattr(pair, "items", ()), UNKNOWN, UNKNOWN)[:2]
            keys.append(Order(_column(column), descending == Const(True)))
    # A service takes its default order from its repository, which is out of sight here.
    unseen = unseen or not isinstance(pairs, Items | Const) or _repository_sorts(frame, owner.cls)
    for one in filters:
        if isinstance(one, Term) and one.name in _ORDER_BY:
            column = one.get(0, "field_name") or UNKNOWN
            keys.append(Order(_column(column), string(one.get(1, "sort_order")) == "desc"))
        elif isinstance(one, Term) and not one.name.startswith(_PACKAGES):
            rows = calls.hook(frame, rows, "where", site, one)
        elif not isinstance(one, Term) and isinstance(rows, Query):
            rows, unseen = rows.narrow(site, (Condition("other", site=site),), 0), True
    if equal := {name: value for name, value in call.keywords if name not in _OPTIONS}:
        rows = calls.hook(frame, rows, "filter_by", site, **equal)
    if not isinstance(rows, Query):
        return rows
    if call.get(None, "load") or frame.index.member(owner.cls, "loader_options") or unseen:
        rows = rows.but(opaque=True)
    if unseen or any(not key.column for key in keys):
        return rows.but(order=UNKNOWN_ORDER, order_site=None)
    return rows.but(order=(*(rows.order or ()), *keys), order_site=site) if keys else rows


def _repository_sorts(frame: Frame, cls: ClassInfo) -> bool:
    repository = names.value_of(frame, frame.index.member(cls, "repository_type"))
    return isinstance(repository, ClassInfo) and bool(frame.index.member(repository, "order_by"))


def _column(value: Value) -> str:
    return value.name if isinstance(value, Column) else string(value) or ""


@LIBRARY.method("__call__")
def _paginator(frame: Frame, owner: Value, call: Call) -> Value | None:
    """Litestar's abstract paginators leave both queries to the project's subclass."""
    if not isinstance(owner, Instance) or not from_library(
        frame, owner.cls, "litestar", "Paginator"
    ):
        return None
    if frame.index.member(owner.cls, "get_total"):
        calls.send(frame, owner, Call(call.site, name="get_total", open=True))
    taking = Call(call.site, call.args, call.keywords, call.nodes, "get_items", open=call.open)
    return common.page_object(frame, "items", calls.send(frame, owner, taking))
