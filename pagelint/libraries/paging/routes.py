"""Functions that answer requests, and what the framework passes them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.flow.events.pages import SizeRead
from pagelint.flow.events.trace import Event
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import annotations as types
from pagelint.flow.python import calls, expressions
from pagelint.flow.python.branches import each
from pagelint.flow.python.numbers import CAPPED
from pagelint.flow.values.domain import (
    UNKNOWN,
    Function,
    Instance,
    Many,
    Unknown,
    Value,
    flagged,
    flags_of,
    unknown,
)
from pagelint.flow.values.query import PARAM, REQUEST, USER
from pagelint.libraries import pyramid_views
from pagelint.libraries.paging.common import CLIENT, with_attributes
from pagelint.libraries.paging.requests import note_size
from pagelint.orms.common import declarations
from pagelint.project import engines
from pagelint.project.hints import CURRENT_USER
from pagelint.project.symbols import ClassInfo, FunctionInfo, Scope, Variable, argument, last_name
from pagelint.source import facts
from pagelint.source.walk import walk

_TYPED = ("fastapi", "ninja", "ninja_extra", "litestar")
_UNTYPED = (
    "flask",
    "quart",
    "sanic",
    "aiohttp",
    "starlette",
    "flask_restful",
    "flask_restx",
    "tornado",
    "falcon",
    "bottle",
    "grpc",
)
_GRAPHQL = ("graphene", "strawberry")
LIBRARY = Library(packages=(*_TYPED, *_UNTYPED, *_GRAPHQL, "django", "rest_framework", "pyramid"))
VERBS = frozenset(("get", "post", "put", "patch", "delete"))
_ROUTES = VERBS | {"route", "api_route", "api_operation", "expose"}
_VIEW_CLASSES = (
    "MethodView",
    "Resource",
    "HTTPEndpoint",
    "HTTPMethodView",
    "tornado.RequestHandler",
    "aiohttp.View",
)
# By framework: a word that every file with routes has, and the calls that add one.
_ROUTERS = {
    "django": ("urlpatterns", {"path", "re_path", "url"}),
    **dict.fromkeys(("flask", "quart"), ("add_url_rule", {"add_url_rule"})),
    "starlette": ("starlette.routing", {"Route"}),
    "aiohttp": ("aiohttp", {*VERBS, *(f"add_{verb}" for verb in (*VERBS, "route"))}),
}
_VIEW_KEYS = ("view", "view_func", "endpoint", "handler")
_RESPONSES = ("render", "redirect", "render_to_response")
_PLAIN = {"int", "str", "Optional", "Union", "Annotated", "conint", "PositiveInt", "NonNegativeInt"}
_DEPENDENCY_DEPTH = 3


def _is_route(info: FunctionInfo) -> bool:
    for node in info.node.decorators:
        if isinstance(node, facts.Call) and last_name(node) in _ROUTES:
            path = argument(node, 0, "path")
            text = path.value if isinstance(path, facts.Constant) else "/"
            # Unlike `@mock.patch("a.b")`, a route names a path.
            if isinstance(text, str) and (text.startswith("/") or "." not in text):
                return True
    return False


def _is_registered(frame: Frame, info: FunctionInfo) -> bool:
    """Whether a call routes to it, as `path("/", f)` and `app.add_url_rule("/", "f", f)` do."""
    index = frame.index

    def gather(package: str) -> set[str]:
        word, names = _ROUTERS[package]
        modules = [
            index.module(path) for path in index.sources.saying(word) if path.endswith(".py")
        ]
        return {
            found.key
            for module in modules
            for node in walk(module.statements(), bodies=True)
            if isinstance(node, facts.Call) and last_name(node) in names
            for given in (*node.args[1:], *(k.value for k in node.keywords if k.name in _VIEW_KEYS))
            if isinstance(found := index.resolve(module, _undecorated(given)), FunctionInfo)
        }

    if info.owner or info.nested:
        return False
    # All but Flask pass the request first.
    takes_request = [p.name for p in info.node.parameters[:1]] == ["request"]
    return any(
        info.key in index.memo.get(("routed", package), partial(gather, package), set[str]())
        for package in _ROUTERS
        if package in frame.machine.packages and takes_request != (package in ("flask", "quart"))
    )


def _undecorated(node: facts.Node) -> facts.Node:
    """`view` in `login_required(view)`."""
    while isinstance(node, facts.Call) and node.args:
        node = node.args[0]
    return node


def _is_function_view(frame: Frame, info: FunctionInfo) -> bool:
    parameters = info.node.parameters
    if (info.owner and not info.nested) or not parameters or parameters[0].name != "request":
        return False
    if "api_view" in info.decorators:
        return True
    returned = (
        last_name(node.value)
        for node in frame.machine.syntax.usage(info.node).nodes.values()
        if isinstance(node, facts.Exit | facts.Assign) and isinstance(node.value, facts.Call)
    )
    return any(name in _RESPONSES or name.endswith("Response") for name in returned)


def _is_context_processor(frame: Frame, info: FunctionInfo) -> bool:
    """It runs for every page that is rendered."""
    if not info.decorators.isdisjoint(("context_processor", "app_context_processor")):
        return True
    if len(info.node.parameters) != 1 or info.nested or info.owner:
        return False
    by_custom = info.scope.path.endswith("context_processors.py")
    if by_custom and info.node.parameters[0].name == "request":
        return True
    return "django" in frame.machine.packages and info in engines.context_processors(frame.index)


def _is_view_method(frame: Frame, info: FunctionInfo) -> bool:
    if info.owner is None or info.nested:
        return False
    if "action" in info.decorators and "rest_framework" in frame.machine.packages:
        return any(p.name == "request" for p in info.node.parameters)
    if _is_rpc(frame, info):
        return True
    if "falcon" in frame.machine.packages and info.node.name.startswith("on_"):
        return info.node.name.split("_")[1] in VERBS
    bases = frame.index.library_bases(info.owner) if info.node.name in VERBS else ()
    return any(base.endswith(_VIEW_CLASSES) for base in bases)


def _is_rpc(frame: Frame, info: FunctionInfo) -> bool:
    """A method of a gRPC servicer: `def ListPosts(self, request, context)`."""
    if info.owner is None or len(info.node.parameters) < 3 or not info.node.name[0].isupper():
        return False
    return any(base.name.endswith("Servicer") for base in frame.index.mro(info.owner)[1:])


def _is_handler(frame: Frame, info: FunctionInfo) -> bool:
    def judge() -> bool:
        if _is_route(info) or _is_function_view(frame, info) or _is_view_method(frame, info):
            return True
        configured = bool(pyramid_views.configurations(frame, info))
        return configured or _is_context_processor(frame, info) or _is_registered(frame, info)

    return frame.index.memo.get(("handler", info.node), judge, False)


@LIBRARY.roles.append
def _roles(frame: Frame, info: FunctionInfo) -> tuple[str, ...]:
    return ("handler",) if _is_handler(frame, info) or _is_root_resolver(frame, info) else ()


def _is_root_resolver(frame: Frame, info: FunctionInfo) -> bool:
    """A field of a GraphQL schema's `Query`."""
    if info.owner is None or info.nested or not info.owner.name.endswith(("Query", "Queries")):
        return False
    resolves = info.node.name.startswith("resolve_") or "field" in info.decorators
    return resolves and frame.imports(*_GRAPHQL)


@LIBRARY.parameters.append
def _parameter(frame: Frame, info: FunctionInfo, parameter: facts.Parameter) -> Value | None:
    if _is_rpc(frame, info):  # each field of the message is the client's to choose
        return flagged(CLIENT, PARAM) if parameter is info.node.parameters[1] else None
    if parameter.name == "request" or parameter.kind[0] == "*" or not _is_handler(frame, info):
        return None
    if pyramid_views.configurations(frame, info):
        return None  # it is given a context, which is an object of the project's
    if _is_route(info) and not frame.machine.packages.isdisjoint(_TYPED):
        value = _injected(frame, info.scope.module, parameter)
        return flagged(value, PARAM) if isinstance(value, Unknown) else value
    return from_client(parameter)


def from_client(parameter: facts.Parameter) -> Value | None:
    """What a handler's parameter holds, unless the framework passes an object of its own."""
    if parameter.name in ("request", "req", "resp") or parameter.kind[0] == "*":
        return None
    is_plain = parameter.annotation is None or last_name(parameter.annotation) in _PLAIN
    return unknown(PARAM | REQUEST) if is_plain else None


def _declaration(
    frame: Frame, scope: Scope, node: facts.Node | None, depth: int = 4
) -> Iterator[tuple[Scope, facts.Node]]:
    """The parts of an annotation or default, with aliases of `Annotated[...]` opened."""
    if isinstance(node, facts.Subscript | facts.Binary | facts.Display):
        parts = (node.value, node.index) if isinstance(node, facts.Subscript) else ()
        for part in parts or getattr(node, "operands", None) or getattr(node, "items", ()):
            yield from _declaration(frame, scope, part, depth)
    elif node is not None:
        named = isinstance(node, facts.Name | facts.Attribute)
        alias = frame.index.resolve(scope.module, node) if named else None
        if isinstance(alias, Variable) and depth:
            yield from _declaration(frame, alias.scope, alias.value, depth - 1)
        else:
            yield scope, node


def _injected(frame: Frame, scope: Scope, parameter: facts.Parameter) -> Value:
    """What FastAPI or ninja makes of a parameter's annotation and default."""
    typed = list(_declaration(frame, scope, parameter.annotation))
    parts = [*typed, *_declaration(frame, scope, parameter.default)]
    resolved = (frame.index.resolve(where.module, node) for where, node in typed)
    cls = next((found for found in resolved if isinstance(found, ClassInfo)), None)
    declared = (
        types.of_parameter(frame, scope, parameter, PARAM) if parameter.annotation else UNKNOWN
    )
    for where, node in parts:
        if isinstance(node, facts.Call) and last_name(node) in ("Depends", "Security"):
            made = _dependency(frame, where, node, cls)
            made = declared if isinstance(made, Unknown) and declared != UNKNOWN else made
            is_user = CURRENT_USER(last_name(argument(node, 0, "dependency")))
            return flagged(made, USER) if is_user or last_name(node) == "Security" else made
    if cls is not None:
        return each(declared, lambda one: _filled(frame, one) if type(one) is Instance else one)
    names = {last_name(node) for _, node in typed if not isinstance(node, facts.Call)}
    if not names <= _PLAIN | {""}:
        return flagged(declared, REQUEST)
    bounds = {k.name for _, node in parts for k in getattr(node, "keywords", ())}
    markers = {last_name(node) for _, node in parts}
    if not bounds.isdisjoint(("le", "lt")) or not markers.isdisjoint(("Le", "Lt", "Interval")):
        return unknown(REQUEST | CAPPED)
    # A function of the project's own may well declare a maximum, or a dependency that checks.
    called = (frame.index.resolve(w.module, n.func) for w, n in parts if isinstance(n, facts.Call))
    if any(m.endswith("Validator") for m in markers) or FunctionInfo in map(type, called):
        return unknown(REQUEST)
    note_size(frame, parameter.name, scope.site(parameter), declared=True)
    return CLIENT


def _filled(frame: Frame, model: Instance) -> Value:
    """A Pydantic model or a dataclass whose fields come from the request."""
    validated = {
        getattr(node, "value", None)
        for base in frame.index.ancestors(model.cls)
        for member in base.names.values()
        if isinstance(member, FunctionInfo) and any("validator" in d for d in member.decorators)
        for node in walk([*member.node.decorators])
        if isinstance(node, facts.Constant)
    }
    fields = {}
    for name, variable in declarations(frame.index, model.cls).items():
        node = variable.node
        if node.annotation is not None and any(
            last_name(part).lower().endswith("int")
            for _, part in _declaration(frame, variable.scope, node.annotation)
        ):
            field = facts.Parameter(
                node.start, node.end, name, "plain", node.value, node.annotation
            )
            checked = name in validated
            fields[name] = unknown(REQUEST) if checked else _injected(frame, variable.scope, field)
    return with_attributes(model, **fields)


def _dependency(frame: Frame, scope: Scope, node: facts.Call, cls: ClassInfo | None) -> Value:
    def solve() -> tuple[Value, tuple[Event[SizeRead], ...]]:
        frame.index.memo.read(scope.path)
        inner = Frame(frame.machine, scope.module, depth=_DEPENDENCY_DEPTH)
        named = argument(node, 0, "dependency")
        value = _provide(inner, cls if named is None else expressions.evaluate(inner, named), node)
        return value, tuple(e for e in inner.events if isinstance(e.action, SizeRead))

    value, reads = frame.index.memo.get(("dependency", node, cls), solve, (UNKNOWN, ()))
    frame.events += reads
    return value


def _provide(frame: Frame, provider: Value | None, node: facts.Call) -> Value:
    info = provider.info if isinstance(provider, Function) else None
    if isinstance(provider, ClassInfo):
        initialiser = frame.index.member(provider, "__init__")
        if not isinstance(initialiser, FunctionInfo):
            return _filled(frame, Instance(provider))
        info = initialiser
    if info is None or provider is None:
        return UNKNOWN
    bound = not isinstance(provider, Function) or provider.bound is not None
    given = tuple(
        (p.name, UNKNOWN if p.name == "request" else _injected(frame, info.scope.module, p))
        for p in info.node.parameters[bound:]
        if p.kind[0] != "*"
    )
    # Sessions and users are better known by their annotations.
    if not any(flags_of(v) & REQUEST or isinstance(v, Instance) for _, v in given):
        return UNKNOWN
    made = calls.call(frame, provider, Call(frame.site(node), (), given, by_framework=True))
    return made.item if isinstance(made, Many) and made.over == "fixed" else made
