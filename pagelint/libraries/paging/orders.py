"""The orders that DRF's and django-filter's `OrderingFilter` let the client pick from."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

from pagelint.flow.events.pages import OfferedOrders
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import calls, expressions
from pagelint.flow.python.branches import each, truth
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    Const,
    Instance,
    Items,
    Mapping,
    Value,
    items,
    lookup,
    options,
    string,
    with_attribute,
)
from pagelint.flow.values.query import UNKNOWN_ORDER, Condition, Query
from pagelint.libraries.common import declared_calls, from_library
from pagelint.libraries.paging import common
from pagelint.libraries.paging.common import kind_of, option
from pagelint.project.hints import SORTING
from pagelint.project.symbols import ClassInfo, External, Variable, keyword
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk

LIBRARY = Library(packages=("rest_framework", "django_filters"))
_BACKEND, _FILTER = "rest_framework.OrderingFilter", "django_filters.OrderingFilter"
# On a backend: the field that the client asks for, or None.
_PICKED = "<picked>"
_MAX_OFFERED = 12


def ordered(frame: Frame, query: Value, owner: Instance, default: Value) -> Value:
    """The query in the order that the `ordering` attribute of a view or paginator names."""
    ordering = option(frame, owner, "ordering", default)
    if _is_empty(ordering) or not isinstance(query, Query):
        return query
    member = frame.index.member(owner.cls, "ordering")
    site = member.site if isinstance(member, Variable) else query.site
    keys = ordering.items if isinstance(ordering, Items) else (ordering,)
    return calls.hook(frame, query, "order_by", site, *keys)


def _is_empty(keys: Value) -> bool:
    return truth(keys) is False or keys == Items(())


def _unordered(query: Query) -> Query:
    return query.but(order=UNKNOWN_ORDER, order_site=None)


def _calls_order_by(frame: Frame, cls: ClassInfo) -> bool:
    def search(base: ClassInfo) -> bool:
        frame.index.memo.read(base.path)
        nodes = walk([base.node], bodies=True)
        return any(isinstance(node, facts.Attribute) and node.name == "order_by" for node in nodes)

    memo, bases = frame.index.memo, frame.index.ancestors(cls)
    return any(memo.get(("orders", base), partial(search, base), False) for base in bases)


def _fields(value: Value | None) -> list[str]:
    """The model's fields in `["a", ("b", "label")]` or `{"a": "parameter"}`."""
    if isinstance(value, Mapping):
        return [name for name, _ in value.entries]
    listed = value.items if isinstance(value, Items) else ()
    firsts = (one.items[0] if isinstance(one, Items) and one.items else one for one in listed)
    return [name for one in firsts if (name := string(one))]


def _offer(
    frame: Frame,
    default: Value,
    fields: Iterable[str],
    sort: Callable[[Frame, str], Value],
    site: Span,
    apart: bool,
) -> None:
    """`sort` gives the query for one of the fields. Only its order is kept, and no event."""
    scratch = Frame(frame.machine, frame.scope, depth=frame.depth)
    results = [one for name in list(fields)[:_MAX_OFFERED] for one in options(sort(scratch, name))]
    orders = dict.fromkeys(one.order for one in results if isinstance(one, Query) and one.order)
    known = tuple(order for order in orders if order and order != UNKNOWN_ORDER)
    for query in options(default) if known else ():
        if isinstance(query, Query):
            frame.emit(OfferedOrders(query, known, apart), site)


# Django REST framework


def may_order(frame: Frame, backend: Value) -> bool:
    if not isinstance(backend, ClassInfo):
        return not isinstance(backend, External) or bool(SORTING(backend.name))
    return any(map(SORTING, frame.index.library_bases(backend))) or _calls_order_by(frame, backend)


def after_backend(frame: Frame, view: Instance, backend: Value, query: Value, lists: bool) -> Value:
    """The query in the order that a filter backend leaves it in. `lists`: it is the view's own."""
    if not isinstance(query, Query):
        return query
    bases = frame.index.library_bases(backend) if isinstance(backend, ClassInfo) else ()
    kinds = (backend.name,) if isinstance(backend, External) else bases
    if _BACKEND in kinds:
        own = Instance(backend) if isinstance(backend, ClassInfo) else None
        return _sorted(frame, view, own or common.library_object(frame, _BACKEND), query, lists)
    if may_order(frame, backend):
        return _unordered(query)
    return (
        of_view(frame, view, query)
        if lists and "django_filters.DjangoFilterBackend" in kinds
        else query
    )


def _sorted(frame: Frame, view: Instance, backend: Instance, query: Query, lists: bool) -> Value:
    def sort(frame: Frame, name: str | None) -> Value:
        asked = with_attribute(backend, _PICKED, Const(name))
        return calls.hook(frame, asked, "filter_queryset", query.site, UNKNOWN, query, view)

    # What else a subclass does to the query is not followed here, but for the order.
    results = options(sort(Frame(frame.machine, frame.scope, depth=frame.depth), None))
    left = {(one.order, one.order_site) if isinstance(one, Query) else None for one in results}
    only = left.pop() if len(left) == 1 else None
    default = query.but(order=only[0], order_site=only[1]) if only else _unordered(query)
    for owner in (view, backend) if lists else ():
        if isinstance(member := frame.index.member(owner.cls, "ordering_fields"), Variable):
            listed = option(frame, owner, "ordering_fields")
            fields = list(frame.schema[query.model].fields) if listed == Const("__all__") else []
            _offer(frame, default, fields or _fields(listed), sort, member.site, apart=False)
            break
    return default


@LIBRARY.method("get_ordering")
def _get_ordering(frame: Frame, backend: Value, call: Call) -> Value | None:
    picked = lookup(backend.attributes, _PICKED) if isinstance(backend, Instance) else None
    if picked is None:
        return None
    view = call.get(2, "view") or UNKNOWN
    default = calls.hook(frame, backend, "get_default_ordering", call.site, view)
    return default if picked == NONE else items([picked])


@LIBRARY.method("get_default_ordering")
def _default_ordering(frame: Frame, backend: Value, call: Call) -> Value | None:
    view = call.get(0, "view")
    if not kind_of(frame, backend, (_BACKEND,)) or not isinstance(view, Instance):
        return None
    ordering = option(frame, view, "ordering")
    return items([ordering]) if string(ordering) else ordering


@LIBRARY.method("filter_queryset")
def _filter_queryset(frame: Frame, backend: Value, call: Call) -> Value | None:
    if not isinstance(backend, Instance) or not kind_of(frame, backend, (_BACKEND,)):
        return None
    rows, view = call.get(1, "queryset") or UNKNOWN, call.get(2, "view") or UNKNOWN
    if lookup(backend.attributes, _PICKED) is None:
        return rows  # the order is worked out when they are paged
    member = frame.index.member(view.cls, "ordering") if isinstance(view, Instance) else None

    def sort(keys: Value) -> Value:
        if _is_empty(keys):
            return rows
        site = member.site if isinstance(member, Variable) else call.site
        return calls.hook(frame, rows, "order_by", site, *getattr(keys, "items", (UNKNOWN,)))

    return each(calls.hook(frame, backend, "get_ordering", call.site, UNKNOWN, rows, view), sort)


# django-filter


def of_view(frame: Frame, view: Instance, rows: Value) -> Value:
    """The rows in the order that the view's `filterset_class` leaves them in."""
    cls = option(frame, view, "filterset_class")
    if not isinstance(cls, ClassInfo):
        return rows
    return each(rows, lambda one: _filtered(frame, cls, one) if isinstance(one, Query) else one)


def _filtered(frame: Frame, cls: ClassInfo, query: Query) -> Query:
    bases = frame.index.library_bases(cls)
    if _calls_order_by(frame, cls) or not all(b.startswith("django_filters.") for b in bases):
        return _unordered(query)
    for variable, node in declared_calls(frame, cls).values():
        kind = frame.index.resolve(variable.scope, node.func)
        if frame.index.library_name(variable.scope, node.func) == _FILTER:
            return _with_ordering_filter(frame, query, variable, node)
        if isinstance(kind, ClassInfo) and _calls_order_by(frame, kind):
            return _unordered(query)
    return query


def _with_ordering_filter(frame: Frame, query: Query, field: Variable, node: facts.Call) -> Query:
    kind = frame.index.resolve(field.scope, node.func)
    made = Instance(kind) if isinstance(kind, ClassInfo) else common.library_object(frame, _FILTER)

    def sort(frame: Frame, name: str) -> Value:
        return calls.hook(
            frame, made, "filter", field.site, query, items([Const(name)] if name else [])
        )

    scratch = Frame(frame.machine, field.scope, depth=frame.depth)
    unasked = sort(scratch, "")
    if not isinstance(unasked, Query) or keyword(node, "method"):
        return _unordered(query)
    default = query.but(order=unasked.order, order_site=unasked.order_site)
    listed = keyword(node, "fields")
    fields = _fields(expressions.evaluate(scratch, listed)) if listed else []
    _offer(frame, default, fields, sort, field.site, apart=True)
    return default


@LIBRARY.method("filter")
def _sort(frame: Frame, owner: Value, call: Call) -> Value | None:
    if not kind_of(frame, owner, (_FILTER,)):
        return None
    rows, asked = call.get(0, "qs") or UNKNOWN, call.get(1, "value") or UNKNOWN
    if _is_empty(asked):
        return rows
    return calls.hook(frame, rows, "order_by", call.site, *getattr(asked, "items", (UNKNOWN,)))


@LIBRARY.method("get_ordering_value")
def _field(frame: Frame, owner: Value, call: Call) -> Value | None:
    return call.get(0, "param") if kind_of(frame, owner, (_FILTER,)) else None


@LIBRARY.constructors.append
def _filter_set(frame: Frame, made: Value, call: Call) -> Value | None:
    """Its `qs` is the given query, with the filters and the order that the client picks."""
    rows = call.get(1, "queryset")
    if not isinstance(made, Instance) or not isinstance(rows, Query):
        return None
    if not from_library(frame, made.cls, "django_filters", "FilterSet"):
        return None
    if frame.index.member(made.cls, "qs") or frame.index.member(made.cls, "filter_queryset"):
        return None
    filters = (*rows.filters, Condition("other"))
    narrowed = rows.derive(call.site, filters=filters, style="queryset", shared=True)
    return with_attribute(made, "qs", _filtered(frame, made.cls, narrowed))
