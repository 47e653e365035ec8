"""Django REST framework's pagination classes, and the setting that picks one for every view."""

from __future__ import annotations

from dataclasses import replace

from pagelint.flow.events.pages import Paginator, Paging
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import calls, expressions, names
from pagelint.flow.python.branches import each, truth
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    Const,
    Instance,
    Items,
    Value,
    flags_of,
    lookup,
    string,
    unknown,
)
from pagelint.flow.values.query import REQUEST, UNCAPPED, UNKNOWN_ORDER, Query
from pagelint.libraries.paging import common, orders
from pagelint.libraries.paging.common import CLIENT, Request, kind_of, option
from pagelint.libraries.paging.paginators import DRF, DRF_NUMBERED
from pagelint.project.symbols import ClassInfo, External, Variable, keyword
from pagelint.source import facts
from pagelint.source.places import Span

LIBRARY = Library(packages=("rest_framework",))
_RECORDS = {call: one for one in DRF for call in one.calls}
_CLASSES = tuple(_RECORDS)
_BY_DEFAULT = "<default>"


def _setting(frame: Frame, key: str) -> tuple[Value, Span] | None:
    """An entry of `REST_FRAMEWORK`, with its place."""
    variable = frame.index.setting("REST_FRAMEWORK")
    if variable is None:
        return None
    table, scope = variable.value, variable.scope
    found = keyword(table, key) if isinstance(table, facts.Call) else None
    if isinstance(table, facts.Dictionary):
        entries = zip(table.keys, table.values, strict=True)
        found = next((v for k, v in entries if getattr(k, "value", None) == key), None)
    if found is None:
        return None
    return expressions.evaluate(Frame(frame.machine, scope, depth=1), found), scope.site(found)


def _imported(frame: Frame, value: Value) -> Value:
    path = string(value)
    return value if path is None else frame.index.class_by_path(path) or External(path)


def _is_view(frame: Frame, cls: ClassInfo) -> bool:
    bases = frame.index.library_bases(cls)
    return any(b.startswith("rest_framework") and ("View" in b or "ModelMixin" in b) for b in bases)


@LIBRARY.function(*_CLASSES)
def _paginator(frame: Frame, call: Call) -> Value:
    return common.library_object(frame, External(call.name).name)


@LIBRARY.method("django_paginator_class", "get_page_number")
def _parts_of_numbered(frame: Frame, paginator: Value, call: Call) -> Value | None:
    """What a subclass builds its own `paginate_queryset` from."""
    if _RECORDS.get(kind_of(frame, paginator, _CLASSES)) is not DRF_NUMBERED:
        return None
    if call.name == "get_page_number":
        return CLIENT
    return calls.call(frame, External("django.Paginator"), call)


@LIBRARY.attribute("paginator")
def _paginator_of(frame: Frame, view: Value, name: str, site: Span) -> Value | None:
    if not isinstance(view, Instance) or not _is_view(frame, view.cls):
        return None
    member = frame.index.member(view.cls, "pagination_class")
    places, held = common.declaration(frame, view.cls, "pagination_class"), {}
    cls = lookup(view.attributes, "pagination_class")
    if cls is None and member is not None:
        plain = isinstance(member, Variable)
        cls = names.value_of(frame, member) if plain else option(frame, view, "pagination_class")
    if cls is None or (isinstance(cls, External) and "DEFAULT_PAGINATION" in cls.dotted):
        setting = _setting(frame, "DEFAULT_PAGINATION_CLASS")
        if setting is None:
            return NONE
        cls, places = _imported(frame, setting[0]), (places[0], setting[1])
        held = {_BY_DEFAULT: Const(True)}
    if cls == NONE:
        return NONE

    def equip(made: Value) -> Value:
        if not isinstance(made, Instance):
            return made
        return common.with_attributes(common.placed(made, places), **held)

    return each(calls.call(frame, cls, Call(site, by_framework=True)), equip)


@LIBRARY.method("paginate_queryset")
def _paginate_in_view(frame: Frame, view: Value, call: Call) -> Value | None:
    if not isinstance(view, Instance) or not _is_view(frame, view.cls):
        return None
    if kind_of(frame, view, _CLASSES):  # a view may be its own paginator
        return None
    paginator = option(frame, view, "paginator", UNKNOWN)
    if paginator == UNKNOWN:
        paginator = _paginator_of(frame, view, "paginator", call.site) or UNKNOWN
    is_extra = frame.function is not None and "action" in frame.function.decorators
    is_extra = is_extra and not call.by_framework
    given = call.get(0, "queryset") or UNKNOWN
    rows = each(given, lambda one: _as_filtered(frame, view, one, not is_extra))

    def paginate(one: Value) -> Value:
        if not isinstance(one, Instance):
            return common.listed(frame, rows, call.site)
        # An extra action pages a query of its own, and can be at fault where the list is not.
        if is_extra:
            one = common.placed(one, (call.site, *common.places_of(one)))
        with common.own_paginator(frame, _pager(one), common.places_of(one)):
            return calls.hook(frame, one, "paginate_queryset", call.site, rows, UNKNOWN, view=view)

    with common.asked_by(frame, call):
        return NONE if paginator == NONE else each(paginator, paginate)


def _pager(paginator: Instance, kind: Paginator = DRF_NUMBERED) -> Paging:
    default = lookup(paginator.attributes, _BY_DEFAULT) is not None
    view = next(iter(common.places_of(paginator)), None)
    return replace(common.used_as(kind, paginator, counts=False), default=default, view=view)


def _backends(frame: Frame, view: Instance) -> tuple[Value, ...]:
    declared = option(frame, view, "filter_backends")
    if declared == NONE and (setting := _setting(frame, "DEFAULT_FILTER_BACKENDS")):
        declared = setting[0]
    listed = declared.items if isinstance(declared, Items) else (declared,)
    return tuple(_imported(frame, backend) for backend in listed if backend != NONE)


def _as_filtered(frame: Frame, view: Instance, query: Value, lists: bool) -> Value:
    """The query in the order that the view's filter backends leave it in."""
    for backend in _backends(frame, view):
        query = orders.after_backend(frame, view, backend, query, lists)
    return query


@LIBRARY.method("get_page_size", "get_limit")
def _size(frame: Frame, paginator: Value, call: Call) -> Value | None:
    kind = _RECORDS.get(kind_of(frame, paginator, _CLASSES))
    if not kind or not isinstance(paginator, Instance):
        return None
    if (
        "size" in kind.from_request
        or truth(option(frame, paginator, "page_size_query_param")) is not False
    ):
        capped = truth(option(frame, paginator, kind.maximum, Const(kind.capped))) is not False
        return unknown(REQUEST) if capped else CLIENT
    setting = _setting(frame, "PAGE_SIZE")
    # Settings that are out of sight may well give a size.
    absent = NONE if frame.index.setting("REST_FRAMEWORK") else UNKNOWN
    return option(frame, paginator, "page_size", setting[0] if setting else absent)


@LIBRARY.method("paginate_queryset")
def _paginate(frame: Frame, paginator: Value, call: Call) -> Value | None:
    kind = _RECORDS.get(kind_of(frame, paginator, _CLASSES))
    if not kind or not isinstance(paginator, Instance):
        return None
    size = calls.hook(frame, paginator, kind.size, call.site, UNKNOWN)
    if truth(size) is False:
        return NONE
    cls, places = paginator.cls, common.places_of(paginator) or (call.site,)
    recounts = any(frame.index.member(cls, n) for n in ("get_count", "django_paginator_class"))
    pager = replace(_pager(paginator, kind), counts=kind.counts and not recounts)
    if flags_of(size) & UNCAPPED and frame.index.member(cls, kind.size) is None:
        parameter = frame.index.member(cls, "page_size_query_param")
        place = cls.site(cls.node) if cls.node.end else places[-1]
        pager.uncapped = parameter.site if isinstance(parameter, Variable) else place
    rows, number = call.get(0, "queryset") or UNKNOWN, None if kind.seeks else CLIENT
    if kind.seeks:
        rows = _in_cursor_order(frame, rows, paginator, call.get(2, "view"))
    page = common.take(frame, rows, Request(pager, places, number, size))
    return common.listed(frame, page, places[-1])


def _in_cursor_order(frame: Frame, rows: Value, paginator: Instance, view: Value | None) -> Value:
    if frame.index.member(paginator.cls, "get_ordering"):
        return each(rows, lambda q: q.but(order=UNKNOWN_ORDER) if isinstance(q, Query) else q)
    if isinstance(view, Instance) and option(frame, view, "ordering") != NONE:
        backends = _backends(frame, view)
        if any(orders.may_order(frame, backend) for backend in backends):
            return rows  # a filter's order comes before the paginator's own
    return each(rows, lambda one: orders.ordered(frame, one, paginator, Const("-created")))
