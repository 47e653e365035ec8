"""What Django's class-based views do with a request."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.flow.events.trace import Root
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.python import calls, containers, templates
from pagelint.flow.python.branches import truth
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    Const,
    Instance,
    Mapping,
    Row,
    Value,
    lookup,
    mapping,
    options,
    shared,
    string,
    strings,
)
from pagelint.flow.values.query import Query
from pagelint.libraries.common import Driven, driven, from_library
from pagelint.orms.django.entry import queryset_of
from pagelint.project.schema import Model
from pagelint.project.symbols import ClassInfo, FunctionInfo

LIBRARY = Library(packages=("django",))
_LISTS = ("ListView", "MultipleObject", "FilterView", "SingleTableView", "Archive")
_DETAILS = ("DetailView", "UpdateView", "DeleteView", "SingleObject")


def is_view(frame: Frame, cls: ClassInfo) -> bool:
    if not from_library(frame, cls, "django", "View", "ContextMixin", *_LISTS, *_DETAILS):
        return False
    # A mixin from a package whose name starts with "django" may be for an API view.
    return not from_library(frame, cls, "rest_framework", "APIView", "ViewSet")


def _is(view: Driven, *words: str) -> bool:
    return from_library(view.frame, view.cls, "django", *words)


view_method = driven(is_view)


@LIBRARY.entries.append
def _entries(frame: Frame, cls: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    def run(frame: Frame) -> None:
        assert isinstance(cls, ClassInfo)
        view = Driven(frame, Instance(cls))
        view.call("setup", UNKNOWN)
        view.call("dispatch", UNKNOWN)

    if isinstance(cls, ClassInfo) and from_library(frame, cls, "django", "View"):
        yield Entry(Root("framework", cls.key, cls.site(cls.node), handler=True), run)


@LIBRARY.method("dispatch")
@view_method
def _dispatch(view: Driven, call: Call) -> Value:
    # Other methods are analysed by themselves; only GET is known to list and render.
    return view.call("get", call.get(0) or UNKNOWN)


@LIBRARY.method("get")
@view_method
def _get(view: Driven, call: Call) -> Value:
    if _is(view, *_LISTS):
        view.set("object_list", view.call("get_queryset"))
    elif _is(view, *_DETAILS):
        view.set("object", view.call("get_object"))
    elif not _is(view, "TemplateView", "FormView", "CreateView"):
        return UNKNOWN
    return view.call("render_to_response", view.call("get_context_data"))


@LIBRARY.method("get_queryset")
@view_method
def _get_queryset(view: Driven, call: Call) -> Value:
    name = "queryset" if view.get("queryset") not in (None, NONE) else "model"
    query = queryset_of(view.frame, view.get(name), view.site_of(name))
    if not any(isinstance(one, Query) for one in options(query)):
        return UNKNOWN
    query = calls.hook(view.frame, query, "all", view.site_of(name))
    ordering = view.call("get_ordering") if _is(view, *_LISTS) else NONE
    if truth(ordering) is False:
        return query
    keys = getattr(ordering, "items", (ordering,))
    return calls.hook(view.frame, query, "order_by", view.site_of("ordering"), *keys)


@LIBRARY.method("get_ordering", "get_paginate_by", "get_context_object_name")
@view_method
def _option(view: Driven, call: Call) -> Value:
    found = view.get(call.name.removeprefix("get_")) or NONE
    model = _model(view.frame, call.get(0))
    if found == NONE and call.name.endswith("name") and model:
        return Const(model.name.lower() + ("_list" if _is(view, *_LISTS) else ""))
    return found


def _model(frame: Frame, value: Value | None) -> Model | None:
    found = [one for one in options(value or NONE) if isinstance(one, Query | Row)]
    return frame.schema[found[0].model] if found else None


@LIBRARY.method("get_object")
@view_method
def _get_object(view: Driven, call: Call) -> Value:
    query = call.get(0, "queryset") or NONE
    query = view.call("get_queryset") if query == NONE else query
    return calls.hook(view.frame, query, "get", call.site, pk=UNKNOWN)


@LIBRARY.method("get_context_data")
@view_method
def _get_context_data(view: Driven, call: Call) -> Value:
    context: dict[str, Value] = {"view": view.instance}
    if _is(view, *_LISTS):
        rows = call.get(None, "object_list")
        if rows in (None, NONE):
            rows = lookup(view.instance.attributes, "object_list")
        context |= _list_context(view, shared(rows)) if rows else {}
    elif (row := lookup(view.instance.attributes, "object")) is not None:
        context["object"] = row
        context |= dict.fromkeys(strings(view.call("get_context_object_name", row)), row)
    extra = view.get("extra_context")
    given = [(name, value) for name, value in call.keywords if name != "object_list"]
    return mapping((*context.items(), *given, *getattr(extra, "entries", ())))


def _list_context(view: Driven, rows: Value) -> dict[str, Value]:
    names = strings(view.call("get_context_object_name", rows))
    size, context = view.call("get_paginate_by", rows), {}
    if truth(size) is not False:
        parts = containers.unpack(view.call("paginate_queryset", rows, size), 4)
        if len(parts) == 4:
            context["paginator"], context["page_obj"], rows = parts[0], parts[1], shared(parts[2])
    return context | dict.fromkeys(("object_list", *names), rows)


@LIBRARY.method("get_template_names")
@view_method
def _get_template_names(view: Driven, call: Call) -> Value:
    named = view.get("template_name") or NONE
    held = view.instance.attributes
    model = _model(view.frame, lookup(held, "object_list") or lookup(held, "object"))
    if named != NONE or model is None:
        return named
    suffixes = {"_list": _LISTS, "_form": ("UpdateView",), "_confirm_delete": ("DeleteView",)}
    default = next((suffix for suffix, words in suffixes.items() if _is(view, *words)), "_detail")
    suffix = string(view.get("template_name_suffix")) or default
    return Const(f"{model.app}/{model.name.lower()}{suffix}.html")


@LIBRARY.method("render_to_response")
@view_method
def _render_to_response(view: Driven, call: Call) -> Value:
    site, context = view.site_of("template_name"), call.get(0, "context") or Mapping()
    templates.render(view.frame, view.call("get_template_names"), context, "django", site, site)
    return UNKNOWN
