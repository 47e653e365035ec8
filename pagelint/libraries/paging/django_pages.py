"""Django's `Paginator`, and the list views that use it."""

from __future__ import annotations

from dataclasses import replace

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import attributes, calls, targets
from pagelint.flow.python.branches import each, truth
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    Const,
    Instance,
    Items,
    Many,
    Value,
    items,
    lookup,
    many,
    options,
    shared,
    string,
    unknown,
)
from pagelint.flow.values.query import STEP, Query
from pagelint.libraries.common import from_library
from pagelint.libraries.paging import common, orders
from pagelint.libraries.paging.common import CLIENT, Request, kind_of, option
from pagelint.libraries.paging.paginators import (
    DJANGO,
    TAGS,
)
from pagelint.orms.django.entry import queryset_of
from pagelint.project.hints import CONFIRMATION
from pagelint.project.symbols import ClassInfo, External
from pagelint.source import facts
from pagelint.source.places import Span

LIBRARY = Library(packages=("django",))
# Marks a list view's own paginator, and holds any doubt that its pages are shown.
_OF_VIEW = "<of view>"
_LIST_VIEWS = ("ListView", "MultipleObject", "FilterView", "SingleTableView", "Archive")


def _is_paginator(frame: Frame, value: Value) -> bool:
    return bool(kind_of(frame, value, DJANGO.calls))


def _initialised(paginator: Instance, call: Call) -> Instance:
    rows = shared(call.get(0, "object_list") or UNKNOWN)
    size = call.get(1, "per_page") or UNKNOWN
    return common.with_attributes(paginator, object_list=rows, per_page=size)


@LIBRARY.function(*DJANGO.calls)
def _paginator(frame: Frame, call: Call) -> Value:
    made = common.library_object(frame, "django.Paginator")
    return common.placed(_initialised(made, call), (call.site,))


@LIBRARY.constructors.append
def _subclass(frame: Frame, made: Value, call: Call) -> Value | None:
    if not isinstance(made, Instance) or not _is_paginator(frame, made):
        return None
    if frame.index.member(made.cls, "__init__") is None:
        made = _initialised(made, call)
    return common.placed(made, (call.site,))


@LIBRARY.method("__init__")
def _initialise(frame: Frame, owner: Value, call: Call) -> Value | None:
    if not isinstance(owner, Instance) or not _is_paginator(frame, owner):
        return None
    targets.update(frame, call.receiver, _initialised(owner, call))
    return NONE


@LIBRARY.method("page", "get_page", "apage", "aget_page", "__iter__")
def _page(frame: Frame, owner: Value, call: Call) -> Value | None:
    if not isinstance(owner, Instance) or not _is_paginator(frame, owner):
        return None
    number = call.get(0, "number") or UNKNOWN
    if call.name == "__iter__":
        return many(calls.hook(frame, owner, "page", call.site, unknown(STEP)), "fixed")
    if call.name == "get_page" and frame.index.member(owner.cls, "page"):
        return calls.send(frame, owner, replace(call, name="page"))
    counts = frame.index.member(owner.cls, "count") is None
    places = common.places_of(owner) or (call.site,)
    doubt = string(lookup(owner.attributes, _OF_VIEW))
    view = None if doubt is None else places[0]
    pager = replace(common.used_as(DJANGO, owner, counts), view=view, doubt=doubt or "")
    request = Request(pager, places, number, option(frame, owner, "per_page", UNKNOWN))
    rows = common.take(frame, option(frame, owner, "object_list", UNKNOWN), request)
    return common.page_object(frame, "object_list", rows, paginator=owner)


@LIBRARY.method("_get_page")
def _wrap_page(frame: Frame, owner: Value, call: Call) -> Value | None:
    return _page_class(frame, call) if _is_paginator(frame, owner) else None


@LIBRARY.function("django.Page")
def _page_class(frame: Frame, call: Call) -> Value:
    rows, paginator = call.get(0, "object_list"), call.get(2, "paginator")
    return common.page_object(
        frame, "object_list", shared(rows or UNKNOWN), paginator=paginator or UNKNOWN
    )


@LIBRARY.method("validate_number")
def _number(frame: Frame, owner: Value, call: Call) -> Value | None:
    return call.get(0, "number") if _is_paginator(frame, owner) else None


@LIBRARY.attribute("page_range")
def _page_range(frame: Frame, owner: Value, name: str, site: Span) -> Value | None:
    return Many(unknown(STEP), "fixed") if _is_paginator(frame, owner) else None


@LIBRARY.method("next_page_number")
def _next_number(frame: Frame, owner: Value, call: Call) -> Value | None:
    return unknown(STEP) if frame.repetitions else None


def paging_tag(frame: Frame, call: Call) -> Value | None:
    """`{% paginate 20 posts %}` replaces the variable with the page that the request asks for."""
    record = next((record for record in TAGS if record.name == call.name), None)
    for n, rows in enumerate(call.args):
        if record and any(isinstance(one, Query | Many) for one in options(rows)):
            page = common.take(frame, rows, Request(common.use(record), (call.site,)))
            if isinstance(node := call.node(n), facts.Name):
                frame.bind(node.id, page)
            return page
    return None


def _is_list_view(frame: Frame, cls: ClassInfo) -> bool:
    bases = frame.index.library_bases(cls)
    return any(b.startswith("django") and any(w in b for w in _LIST_VIEWS) for b in bases)


def _places(frame: Frame, view: Instance) -> tuple[Span, ...]:
    named = truth(option(frame, view, "paginate_by")) is not False
    return common.declaration(frame, view.cls, *["paginate_by"] * named, "get_paginate_by")


@LIBRARY.method("get_paginator")
def _get_paginator(frame: Frame, view: Value, call: Call) -> Value | None:
    if not isinstance(view, Instance) or not _is_list_view(frame, view.cls):
        return None
    cls = option(frame, view, "paginator_class", External("django.Paginator"))
    given = call.get(0, "queryset") or UNKNOWN, call.get(1, "per_page") or UNKNOWN
    made = calls.call(frame, cls, Call(call.site, given, by_framework=True))
    places = _places(frame, view)

    def equip(one: Value) -> Value:
        if not isinstance(one, Instance):
            return one
        held = {_OF_VIEW: Const(_doubt(frame, view))}
        return common.with_attributes(common.placed(one, places), **held)

    return each(made, equip)


@LIBRARY.function("django.as_view")
def _stock_view(frame: Frame, call: Call) -> None:
    """`ListView.as_view(model=..., paginate_by=...)`, as a URLconf has it."""
    size = call.get(None, "paginate_by") or NONE
    if not call.name.endswith(".ListView.as_view") or truth(size) is False:
        return
    rows = queryset_of(frame, call.get(None, "queryset") or call.get(None, "model"), call.site)
    if (ordering := call.get(None, "ordering")) is not None:
        rows = calls.hook(
            frame, rows, "order_by", call.site, *getattr(ordering, "items", (ordering,))
        )
    common.take(frame, rows, Request(common.use(DJANGO), (call.site,), size=size))


def _answers_no_get(frame: Frame, view: Instance) -> bool:
    methods = option(frame, view, "http_method_names")
    return isinstance(methods, Items) and all(string(m) not in ("get", None) for m in methods.items)


def _doubt(frame: Frame, view: Instance) -> str:
    """A view may only inherit the paging of the list that it acts on."""
    template = string(option(frame, view, "template_name")) or ""
    return CONFIRMATION(template.rpartition("/")[2]) if len(_places(frame, view)) > 1 else ""


@LIBRARY.method("paginate_queryset")
def _paginate_queryset(frame: Frame, view: Value, call: Call) -> Value | None:
    if not isinstance(view, Instance) or not _is_list_view(frame, view.cls):
        return None
    if _answers_no_get(frame, view):
        return None
    rows, size = call.get(0, "queryset") or UNKNOWN, call.get(1, "page_size") or UNKNOWN
    if from_library(frame, view.cls, "django_filters", "FilterView"):
        rows = orders.of_view(frame, view, rows)
    paginator = calls.hook(frame, view, "get_paginator", call.site, rows, size)
    if not isinstance(paginator, Instance):
        return None
    pager = common.used_as(DJANGO, paginator, counts=False)
    with common.asked_by(frame, call), common.own_paginator(frame, pager, _places(frame, view)):
        page = calls.hook(frame, paginator, "page", call.site, CLIENT)
    if not isinstance(page, Instance):
        return None
    return items((paginator, page, attributes.read(frame, page, "object_list", call.site), UNKNOWN))
