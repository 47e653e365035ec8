"""The paginators of django-ninja, graphene-django and fastapi-pagination."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.flow import roots
from pagelint.flow.events.trace import Root
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Entry, Library
from pagelint.flow.python import calls, expressions, names
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    Const,
    Function,
    Instance,
    Items,
    Many,
    Mapping,
    Value,
    options,
    string,
    unknown,
)
from pagelint.flow.values.query import REQUEST, Query
from pagelint.libraries.common import from_library
from pagelint.libraries.paging import common
from pagelint.libraries.paging.common import CLIENT, Request
from pagelint.libraries.paging.paginators import (
    FASTAPI,
    FASTAPI_CURSOR,
    GRAPHENE,
    GRAPHENE_DJANGO,
    NINJA,
    NINJA_CURSOR,
)
from pagelint.orms.common import model_key
from pagelint.orms.django.entry import queryset_of
from pagelint.project.symbols import (
    ClassInfo,
    External,
    FunctionInfo,
    Scope,
    Variable,
    argument,
    keyword,
    last_name,
)
from pagelint.source import facts
from pagelint.source.walk import walk

LIBRARY = Library(
    packages=("ninja", "ninja_extra", "graphene", "graphene_django", "fastapi_pagination")
)
_CAPPED = unknown(REQUEST)
_SIZE_FIELDS = ("size", "limit")
_FIELD_SETTERS = ("UseParamsFields", "with_custom_options")


def _value(frame: Frame, scope: Scope, node: facts.Node) -> Value:
    return expressions.evaluate(Frame(frame.machine, scope, depth=1), node)


@LIBRARY.entries.append
def _entries(frame: Frame, subject: ClassInfo | FunctionInfo) -> Iterator[Entry]:
    if isinstance(subject, FunctionInfo):
        for node in subject.node.decorators:
            if _is_paginate(frame, subject, node) or _is_paginated_route(frame, subject, node):
                root = Root("framework", f"{subject.key}.<pages>", subject.site, handler=True)
                yield Entry(root, partial(_ninja, subject, node))
        return
    for name, member in subject.names.items():
        made = member.value if isinstance(member, Variable) else None
        if not isinstance(member, Variable) or not isinstance(made, facts.Call):
            continue
        kind = frame.index.library_name(subject.module, made.func)
        root = Root("framework", f"{subject.key}.<{name}>", member.site, handler=True)
        if kind in GRAPHENE_DJANGO.calls:
            yield Entry(root, partial(_connection, subject, member, made))
        elif kind in GRAPHENE.calls:
            yield Entry(root, partial(_plain_connection, subject, member))


def _is_paginate(frame: Frame, info: FunctionInfo, node: facts.Node) -> bool:
    named = node.func if isinstance(node, facts.Call) else node
    found = frame.index.library_name(info.scope.module, named)
    return found in NINJA.calls


def _is_paginated_route(frame: Frame, info: FunctionInfo, node: facts.Node) -> bool:
    """`RouterPaginated` pages every operation that responds with a list."""
    if not isinstance(node, facts.Call) or not isinstance(node.func, facts.Attribute):
        return False
    router = frame.index.resolve(info.scope.module, node.func.value)
    made = router.value if isinstance(router, Variable) else None
    return (
        isinstance(made, facts.Call)
        and last_name(made) == "RouterPaginated"
        and last_name(keyword(node, "response")).lower() in ("list", "sequence")
    )


def _ninja(info: FunctionInfo, decorator: facts.Node, frame: Frame) -> None:
    scope, site = info.scope.module, info.scope.site(decorator)
    given = tuple(roots.parameters(frame, info, info.owner).items())
    rows = calls.call(frame, Function(info), Call(site, (), given, by_framework=True))
    chosen: Value = External("ninja.LimitOffsetPagination")
    if setting := frame.index.setting("NINJA_PAGINATION_CLASS"):
        path = string(names.value_of(frame, setting)) or ""
        chosen = frame.index.class_by_path(path) or External(path)
    named: dict[str | None, Value] = {}
    if isinstance(decorator, facts.Call) and _is_paginate(frame, info, decorator):
        chosen = _value(frame, scope, decorator.args[0]) if decorator.args else chosen
        named = {k.name: _value(frame, scope, k.value) for k in decorator.keywords}
    kind = chosen.name if isinstance(chosen, External) else ""
    name, own_input = kind.partition(".")[2], False
    if isinstance(chosen, ClassInfo):
        if frame.index.member(chosen, "paginate_queryset"):
            asked = Mapping(rest=Many(_CAPPED))
            with common.own_paginator(frame, common.used_as(NINJA, chosen, counts=False), (site,)):
                calls.hook(frame, Instance(chosen), "paginate_queryset", site, rows, asked)
            return
        kind = "".join(frame.index.library_bases(chosen)[:1])
        own_input = any(frame.index.member(chosen, n) for n in ("Input", "__init__"))
    record = NINJA_CURSOR if kind.endswith("CursorPagination") else NINJA
    pager = (
        common.used_as(record, chosen)
        if isinstance(chosen, ClassInfo)
        else common.use(record, name)
    )
    request = Request(pager, (site,), size=_CAPPED)
    if record.seeks:
        request.number = None
        ordering = named.get("ordering", Const("-pk"))
        keys = ordering.items if isinstance(ordering, Items) else (ordering,)
        rows = calls.hook(frame, rows, "order_by", site, *keys)
    elif kind.endswith("LimitOffsetPagination"):
        limited = NINJA.maximum in named or frame.index.setting("NINJA_PAGINATION_MAX_LIMIT")
        if not limited and not own_input:
            request.size, pager.uncapped = CLIENT, site
    elif "PageNumberPagination" not in kind:
        return
    common.take(frame, rows, request)


def _connection(cls: ClassInfo, field: Variable, made: facts.Call, frame: Frame) -> None:
    site, node = field.site, _node_type(frame, cls, made)
    meta = node and frame.index.member(node, "Meta")
    model = frame.index.member(meta, "model") if isinstance(meta, ClassInfo) else None
    rows = queryset_of(frame, names.value_of(frame, model), site)
    resolver = frame.index.member(cls, f"resolve_{field.name}")
    if isinstance(resolver, FunctionInfo):
        call = Call(site, (UNKNOWN, UNKNOWN), open=True, by_framework=True)
        resolved = calls.call(frame, Function(resolver), call)
        rows = rows if resolved == NONE else queryset_of(frame, resolved, site)
    if node and frame.index.member(node, "get_queryset"):
        rows = calls.hook(frame, node, "get_queryset", site, rows, UNKNOWN)
    pager = common.use(GRAPHENE_DJANGO, last_name(made))
    request = Request(pager, (site,), size=_CAPPED)
    limit = keyword(made, GRAPHENE_DJANGO.maximum)
    if limit is not None and _value(frame, cls.module, limit) == NONE:
        request.size, pager.uncapped = CLIENT, site
    common.take(frame, rows, request)


def _plain_connection(cls: ClassInfo, field: Variable, frame: Frame) -> None:
    """graphene's own field takes the `len()` of what is resolved, which loads all of it."""
    resolver = frame.index.member(cls, f"resolve_{field.name}")
    if isinstance(resolver, FunctionInfo):
        call = Call(field.site, (UNKNOWN, UNKNOWN), open=True, by_framework=True)
        rows = common.listed(frame, calls.call(frame, Function(resolver), call), field.site)
        pager = common.use(GRAPHENE)
        common.take(frame, rows, Request(pager, (field.site,), size=_CAPPED))


def _node_type(frame: Frame, cls: ClassInfo, made: facts.Call) -> ClassInfo | None:
    for node in walk(made.args[:1], bodies=True):
        found = frame.index.resolve(cls.module, node)
        if isinstance(node, facts.Constant):
            found = frame.index.class_by_path(str(node.value))
        if isinstance(found, ClassInfo):
            return found
    return None


@LIBRARY.function(*FASTAPI.calls)
def _fastapi(frame: Frame, call: Call) -> Value:
    given = [*call.args[:2], call.get(None, "query") or call.get(None, "sequence") or UNKNOWN]
    rows = next((v for v in given if any(isinstance(o, Query | Many) for o in options(v))), UNKNOWN)
    if rows == UNKNOWN and model_key(frame, given[0]):
        tortoise = "tortoise" in call.name
        rows = (
            calls.hook(frame, given[0], "all", call.site)
            if tortoise
            else queryset_of(frame, given[0], call.site)
        )
    request = Request(common.use(FASTAPI), (call.site,), size=_CAPPED)
    if ".ext." not in call.name:  # this one takes the length of what it is given, then slices it
        rows = each(rows, lambda one: one if isinstance(one, Many | Query) else UNKNOWN)
    elif _answers_with_cursor(frame):
        request.pager, request.number = common.use(FASTAPI_CURSOR), None
    _customise(frame, request)
    page = common.take(frame, rows, request)
    return common.page_object(frame, "items", common.listed(frame, page, call.site))


def _page_types(frame: Frame) -> list[tuple[Scope, facts.Node]]:
    """The parts of the route's signature and decorators, and of the page types that they name."""
    if frame.function is None:
        return []
    node, scope = frame.function.node, frame.function.scope.module
    header = [*node.decorators, *node.parameters, *filter(None, [node.returns])]
    found: list[tuple[Scope, facts.Node]] = [(scope, part) for part in walk(header)]
    opened = set()
    for where, part in found:
        named = isinstance(part, facts.Name | facts.Attribute)
        symbol = frame.index.resolve(where, part) if named else None
        if isinstance(symbol, Variable) and symbol not in opened and _is_page_type(symbol.value):
            opened.add(symbol)
            found += [(symbol.scope, inner) for inner in walk(filter(None, [symbol.value]))]
    return found


def _is_page_type(node: facts.Node | None) -> bool:
    return isinstance(node, facts.Subscript) or last_name(node) == "with_custom_options"


def _answers_with_cursor(frame: Frame) -> bool:
    """The route's page type decides; in a helper, the file's imports have to tell."""
    kinds = [frame.index.library_name(scope, part) for scope, part in _page_types(frame)]
    words = [kind.partition(".")[2] for kind in kinds if kind.startswith("fastapi_pagination.")]
    if not any(word.endswith(("Page", "Params")) for word in words):
        words = [imported.member or "" for imported in frame.scope.module.imports]
    return any(word in ("CursorPage", "CursorParams") for word in words)


def _customise(frame: Frame, request: Request) -> None:
    """A page type or a `Params` class may replace the size's field, and with it the cap of 100."""
    sizes: list[tuple[Scope, facts.Node]] = []
    for scope, part in _page_types(frame):
        if isinstance(part, facts.Call) and last_name(part) == "UseIncludeTotal":
            given = argument(part, 0, "include_total")
            request.pager.counts = frame.index.constant(scope, given) is not False
        elif isinstance(part, facts.Call) and last_name(part) in _FIELD_SETTERS:
            sizes += [(scope, k.value) for k in part.keywords if k.name in _SIZE_FIELDS]
        elif isinstance(cls := frame.index.resolve(scope, part), ClassInfo) and from_library(
            frame, cls, "fastapi_pagination", "Params"
        ):
            fields = (frame.index.member(cls, name) for name in _SIZE_FIELDS)
            sizes += [(one.scope, one.node) for one in fields if isinstance(one, Variable)]
    for scope, node in sizes[:1]:
        made = [part for part in walk([node]) if isinstance(part, facts.Call)]
        bounds = {given.name for one in made for given in one.keywords}
        # A plain number given to `UseParamsFields` is only a new default.
        replaces = made or isinstance(node, facts.Assign)
        stock = all(last_name(one) in ("Query", "Field") for one in made)
        if replaces and stock and bounds.isdisjoint(("le", "lt", None)):
            request.size, request.pager.uncapped = CLIENT, scope.site(node)
