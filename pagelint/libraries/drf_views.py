"""What Django REST framework's generic views and viewsets do with a request."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.flow.events.trace import Root
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.python import calls, expressions, names
from pagelint.flow.python.branches import each
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    NONE,
    TRUE,
    UNKNOWN,
    Const,
    Instance,
    Items,
    Many,
    Unknown,
    Value,
    lookup,
    many,
    mapping,
    options,
    string,
    with_attribute,
)
from pagelint.flow.values.query import Eager, Query, add_eager
from pagelint.libraries.common import Driven, driven, from_library
from pagelint.libraries.drf_routes import routed_actions
from pagelint.libraries.drf_serializers import as_list, serialize
from pagelint.orms.django.entry import queryset_of
from pagelint.project.hints import EAGER_LOADING
from pagelint.project.symbols import ClassInfo, External, FunctionInfo, Variable, keyword
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk

LIBRARY = Library(packages=("rest_framework",))
_ACTIONS = ("list", "retrieve", "create", "update", "partial_update", "destroy")
_LIST_SERIALIZERS = ("list_serializer_class", "base_serializer_class")
_LOADS = ("prefetch_related", "select_related", "annotate")
# The library's classes that bring each action with them.
_BRINGS = {"list": ("List", "ModelViewSet"), "retrieve": ("Retrieve", "ModelViewSet")}


def is_view(frame: Frame, cls: ClassInfo) -> bool:
    return from_library(frame, cls, "rest_framework", "APIView", "ViewSet", "ModelMixin")


view_method = driven(is_view)


def _run(cls: ClassInfo, action: str, frame: Frame) -> None:
    view = Driven(frame, Instance(cls, (("action", Const(action)),)))
    viewset = from_library(frame, cls, "rest_framework", "ViewSet")
    view.call("get" if not viewset and view.defines("get") else action, UNKNOWN)


@LIBRARY.entries.append
def _entries(frame: Frame, cls: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    if not isinstance(cls, ClassInfo) or not is_view(frame, cls):
        return
    site = cls.site(cls.node)
    is_viewset = from_library(frame, cls, "rest_framework", "ViewSet")
    routed = routed_actions(frame.index, cls) if is_viewset else None
    for action, words in _BRINGS.items():
        if routed is not None and action not in routed:
            continue
        if from_library(frame, cls, "rest_framework", *words) or frame.index.member(cls, action):
            root = Root("framework", f"{cls.key}.<{action}>", site, handler=True)
            yield Entry(root, partial(_run, cls, action))
    # A view may list with a serializer that it builds from the one that it names.
    for name, member in cls.names.items():
        if name in _LIST_SERIALIZERS and isinstance(member, Variable):
            named = names.value_of(frame, member)
            if isinstance(named, ClassInfo) and _serializes_lists(frame, cls):
                root = Root("fallback", as_list(named), member.site)
                yield Entry(root, partial(_list_anything, named, member.site))


def _list_anything(serializer: ClassInfo, site: Span, frame: Frame) -> None:
    serialize(frame, Instance(serializer), many(UNKNOWN, "rows"), True, site)


def _serializes_lists(frame: Frame, cls: ClassInfo) -> bool:
    bodies = [base.node for base in frame.index.ancestors(cls)]
    return any(isinstance(n, facts.Keyword) and n.name == "many" for n in walk(bodies, bodies=True))


@LIBRARY.selves.append
def _action(frame: Frame, info: FunctionInfo, this: Value) -> Value | None:
    name = info.node.name
    if isinstance(this, Instance) and (name in _ACTIONS or "action" in info.decorators):
        if not is_view(frame, this.cls):
            return None
        view = with_attribute(this, "action", Const(name))
        for node in info.node.decorators:  # `@action` sets its other keywords on the view
            for option in ("serializer_class", "queryset"):
                if isinstance(node, facts.Call) and (given := keyword(node, option)):
                    outer = Frame(frame.machine, info.scope, depth=2)
                    view = with_attribute(view, option, expressions.evaluate(outer, given))
        return view
    return None


@LIBRARY.attribute("request.method")
def _method(frame: Frame, request: Value, name: str, site: Span) -> Value | None:
    view = frame.names.get(frame.self_name)
    if isinstance(view, Instance) and string(lookup(view.attributes, "action")) in _BRINGS:
        return Const("GET")
    return None


@LIBRARY.method("__contains__")
def _is_safe(frame: Frame, methods: Value, call: Call) -> Value | None:
    safe = isinstance(methods, External) and methods.name == "rest_framework.SAFE_METHODS"
    return TRUE if safe and call.args == (Const("GET"),) else None


@LIBRARY.method("get")
@view_method
def _get(view: Driven, call: Call) -> Value:
    is_list = from_library(view.frame, view.cls, "rest_framework", "List")
    return view.call("list" if is_list else "retrieve", call.get(0) or UNKNOWN)


@LIBRARY.method("list")
@view_method
def _list(view: Driven, call: Call) -> Value:
    rows = view.call("filter_queryset", view.call("get_queryset"))
    page = view.call("paginate_queryset", rows)
    if page == NONE or isinstance(page, Unknown):
        page = rows
    view.call("get_serializer", page, many=TRUE)
    return UNKNOWN


@LIBRARY.method("retrieve")
@view_method
def _retrieve(view: Driven, call: Call) -> Value:
    view.call("get_serializer", view.call("get_object"))
    return UNKNOWN


@LIBRARY.method("get_queryset")
@view_method
def _get_queryset(view: Driven, call: Call) -> Value:
    site = view.site_of("queryset")
    query = queryset_of(view.frame, view.get("queryset"), site)
    known = any(isinstance(one, Query) for one in options(query))
    rows = calls.hook(view.frame, query, "all", site) if known else UNKNOWN
    optimised = any(map(_optimises, view.frame.index.library_bases(view.cls)))
    return _with_any_loads(rows) if optimised else rows


@LIBRARY.method("filter_queryset")
@view_method
def _filter_queryset(view: Driven, call: Call) -> Value | None:
    rows = call.get(0, "queryset")
    backends = view.get("filter_backends")
    for backend in backends.items if isinstance(backends, Items) else ():
        if rows and isinstance(backend, ClassInfo) and _loads_eagerly(view.frame, backend):
            given = (UNKNOWN, rows, view.instance)
            rows = calls.hook(view.frame, Instance(backend), "filter_queryset", call.site, *given)
        elif rows and isinstance(backend, External) and _optimises(backend.name):
            rows = _with_any_loads(rows)
    return rows


def _loads_eagerly(frame: Frame, backend: ClassInfo) -> bool:
    nodes = walk([base.node for base in frame.index.ancestors(backend)], bodies=True)
    return any(isinstance(node, facts.Attribute) and node.name in _LOADS for node in nodes)


def _optimises(name: str) -> bool:
    """Whether a library's class is of those that add the eager loads which a serializer needs."""
    return bool(EAGER_LOADING(name.partition(".")[2]))


def _with_any_loads(rows: Value) -> Value:
    def load(one: Value) -> Value:
        return one.but(eager=add_eager(one.eager, Eager("*"))) if isinstance(one, Query) else one

    return each(rows, load)


@LIBRARY.method("get_object")
@view_method
def _get_object(view: Driven, call: Call) -> Value:
    return calls.hook(view.frame, view.call("get_queryset"), "get", call.site, pk=UNKNOWN)


@LIBRARY.method("get_serializer_class")
@view_method
def _get_serializer_class(view: Driven, call: Call) -> Value | None:
    return view.get("serializer_class")


@LIBRARY.method("get_serializer")
@view_method
def _get_serializer(view: Driven, call: Call) -> Value:
    made = replace(call, receiver=None)
    if call.get(None, "context") is None:
        action = tuple(pair for pair in view.instance.attributes if pair[0] == "action")
        context = mapping([("view", Instance(view.cls, action))], Many(UNKNOWN))
        made = replace(made, keywords=(*call.keywords, ("context", context)))
    return each(view.call("get_serializer_class"), lambda cls: calls.call(view.frame, cls, made))
