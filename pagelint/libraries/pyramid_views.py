"""Pyramid's views, whose `renderer` turns the dictionary that they return into a page."""

from __future__ import annotations

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import annotations as types
from pagelint.flow.python import templates
from pagelint.flow.values.domain import UNKNOWN, Const, Mapping, Value, options, strings
from pagelint.flow.values.query import PARAM
from pagelint.project.symbols import ClassInfo, FunctionInfo, argument, keyword, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk

LIBRARY = Library(packages=("pyramid",))
_DECORATORS = ("view_config", "notfound_view_config", "forbidden_view_config")


def configurations(frame: Frame, info: FunctionInfo) -> list[facts.Call]:
    """The `@view_config(...)` and, in its own module, `config.add_view(...)` that name it."""
    if "pyramid" not in frame.machine.packages:
        return []
    module, owner = info.scope.module, info.owner

    def added() -> list[facts.Call]:
        frame.index.memo.read(module.path)
        nodes = walk(module.statements(), bodies=True)
        return [n for n in nodes if isinstance(n, facts.Call) and last_name(n) == "add_view"]

    marks = [*info.node.decorators]
    if owner is not None and info.node.name == "__call__":
        marks += owner.node.decorators
    found = [n for n in marks if isinstance(n, facts.Call) and last_name(n) in _DECORATORS]
    if owner is None and module.path in frame.index.sources.saying("add_view"):
        calls = frame.index.memo.get(("added views", module), added, list[facts.Call]())
        found += [n for n in calls if last_name(argument(n, 0, "view")) == info.node.name]
    return found


def _default_renderer(info: FunctionInfo) -> facts.Node | None:
    marks = info.owner.node.decorators if info.owner else ()
    defaults = (n for n in marks if isinstance(n, facts.Call) and last_name(n) == "view_defaults")
    return next((keyword(node, "renderer") for node in defaults), None)


@LIBRARY.parameters.append
def _context(frame: Frame, info: FunctionInfo, parameter: facts.Parameter) -> Value | None:
    """`def view(context, request)` is given an object of the class that `context=` names."""
    parameters = info.node.parameters
    if info.owner or len(parameters) != 2 or parameter is not parameters[0] or parameter.annotation:
        return None
    named = filter(None, (keyword(node, "context") for node in configurations(frame, info)))
    classes = {frame.index.resolve(info.scope, node) for node in named}
    cls = classes.pop() if len(classes) == 1 else None
    return types.instance_of(frame, cls, PARAM) if isinstance(cls, ClassInfo) else None


@LIBRARY.results.append
def _returned(frame: Frame, info: FunctionInfo, result: Value) -> None:
    for node in configurations(frame, info):
        renderer = keyword(node, "renderer") or _default_renderer(info)
        name = frame.index.constant(info.scope, renderer)
        if renderer is not None and isinstance(name, str):
            for context in (one for one in options(result) if isinstance(one, Mapping)):
                _render(frame, name, context, info.scope.site(renderer))


@LIBRARY.function("pyramid.render", "pyramid.render_to_response")
def _call(frame: Frame, call: Call) -> Value:
    for name in strings(call.get(0, "renderer_name")):
        _render(frame, name, call.get(1, "value") or UNKNOWN, call.site)
    return UNKNOWN


def _render(frame: Frame, asset: str, context: Value, site: Span) -> None:
    """An asset is a path, or "package.sub:path" for one inside a package."""
    package, _, path = asset.rpartition(":")
    inside = f"{package.replace('.', '/')}/{path}"
    name = inside if package and frame.index.layout.template(inside, site.path) else path
    templates.render(frame, Const(name), context, "jinja", site, site)
