"""What every template can use: context processors' values, and Jinja's globals and filters."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import calls, names
from pagelint.flow.values.domain import (
    UNKNOWN,
    Function,
    Many,
    Mapping,
    Value,
    flags_of,
    options,
    shared,
)
from pagelint.flow.values.query import ROW, Query
from pagelint.project import engines
from pagelint.project.index import Index
from pagelint.project.symbols import (
    ClassInfo,
    FunctionInfo,
    ModuleInfo,
    Package,
    argument,
    last_name,
)
from pagelint.source import facts
from pagelint.source.walk import walk

LIBRARY = Library()
# Flask's and django-jinja's decorators and methods, and the table that each adds to.
_REGISTERS = {
    **dict.fromkeys(("template_global", "global_function"), "globals"),
    **dict.fromkeys(("template_filter", "template_test"), "filters"),
    "context_processor": "processors",
}
_TABLES = {"globals": "globals", "filters": "filters", "tests": "filters"}
_WORDS = (*_REGISTERS, "env.globals", "env.filters", "ment.globals", "ment.filters", "django_jinja")
_PROCESSOR_DEPTH = 3

# The table, the name in it, and the function's definition or an expression for it.
_Entry = tuple[str, str, facts.Node]


@LIBRARY.function("template.global")
def _global(frame: Frame, call: Call) -> Value | None:
    if not _has_row(call):
        return None
    function = _registered(frame).get(("globals", call.name)) or _processed(frame).get(call.name)
    return calls.call(frame, function, call) if isinstance(function, Function) else None


@LIBRARY.function("template.filter")
def _filter(frame: Frame, call: Call) -> Value | None:
    if frame.language != "jinja" or not _has_row(call):
        return None
    function = _registered(frame).get(("filters", call.name))
    return calls.call(frame, function, call) if function else None


def _has_row(call: Call) -> bool:
    """Each function is also analysed by itself, so it is only followed for a loop's item."""
    return bool(flags_of(*call.args, *(value for _, value in call.keywords)) & ROW)


@LIBRARY.function("template.name")
def _name(frame: Frame, call: Call) -> Value | None:
    value = _processed(frame).get(call.name) or _registered(frame).get(("globals", call.name))
    # A module or a class is a way to hand templates many helpers at once.
    return value if isinstance(value, Query | Many | Package | ClassInfo) else None


def _processed(frame: Frame) -> dict[str, Value]:
    """What the context processors return."""

    def gather() -> dict[str, Value]:
        own = (f for (table, _), f in _registered(frame).items() if table == "processors")
        flask = [function for function in own if isinstance(function, Function)]
        found: dict[str, Value] = {}
        for function in (*flask, *map(Function, engines.context_processors(frame.index))):
            inner = Frame(frame.machine, function.info.scope.module, depth=_PROCESSOR_DEPTH)
            given = (UNKNOWN,) * len(function.info.node.parameters)
            result = calls.call(inner, function, Call(function.info.site, given))
            for one in options(result):
                found |= {k: shared(v) for k, v in one.entries} if isinstance(one, Mapping) else {}
        return found

    return frame.index.memo.get("context processors", gather, {})


def _registered(frame: Frame) -> dict[tuple[str, str], Value]:
    def gather() -> dict[tuple[str, str], Value]:
        found: dict[tuple[str, str], Value] = {}
        for module in _registering(frame.index):
            inner = Frame(frame.machine, module, depth=_PROCESSOR_DEPTH)
            nodes = list(walk(module.statements(), bodies=True))
            for table, name, node in _entries(frame.index, module, nodes):
                if isinstance(function := _function(inner, node, nodes), Function):
                    found[table, function.info.key if table == "processors" else name] = function
                elif isinstance(function, Package | ClassInfo) and table == "globals":
                    found[table, name] = function
        return found

    return frame.index.memo.get("template functions", gather, {})


def _registering(index: Index) -> list[ModuleInfo]:
    paths = {path for word in _WORDS for path in index.sources.saying(word)}
    return [index.module(path) for path in sorted(paths) if path.endswith(".py")]


def _function(frame: Frame, node: facts.Node, nodes: list[facts.Node]) -> Value:
    if not isinstance(node, facts.Function):
        if (found := frame.index.resolve(frame.scope, node)) is not None:
            return names.value_of(frame, found)
        name = node.id if isinstance(node, facts.Name) else None
        node = next((n for n in nodes if isinstance(n, facts.Function) and n.name == name), node)
    if not isinstance(node, facts.Function):
        return UNKNOWN
    own = frame.scope.names.get(node.name)
    is_top = isinstance(own, FunctionInfo) and own.node is node
    return Function(own) if is_top and isinstance(own, FunctionInfo) else calls.closure(frame, node)


def _table_of(index: Index, module: ModuleInfo, node: facts.Node) -> str | None:
    """The table that a decorator or method adds to, as `app.add_template_filter` does."""
    name = last_name(node).removeprefix("add_").removeprefix("app_")
    if name in ("filter", "test"):
        func = node.func if isinstance(node, facts.Call) else node
        return "filters" if index.library_name(module, func).startswith("django_jinja.") else None
    return _REGISTERS.get(name)


def _entries(index: Index, module: ModuleInfo, nodes: list[facts.Node]) -> Iterator[_Entry]:
    def named(node: facts.Node | None, default: str) -> str:
        name = index.constant(module, node)
        return name if isinstance(name, str) else default

    for node in nodes:
        if isinstance(node, facts.Function):
            for one in node.decorators:
                if table := _table_of(index, module, one):
                    given = argument(one, 0, "name") if isinstance(one, facts.Call) else None
                    yield table, named(given, node.name), node
        elif isinstance(node, facts.Assign):
            for name, value, holder in _stores(node):
                if isinstance(holder, facts.Attribute) and holder.name in _TABLES:
                    yield _TABLES[holder.name], name, value
        elif isinstance(node, facts.Call) and isinstance(node.func, facts.Attribute):
            if node.func.name == "update" and (table := _TABLES.get(last_name(node.func.value))):
                yield from ((table, name, value) for name, value in _pairs(node, nodes))
            elif node.args and (table := _table_of(index, module, node)):
                function = node.args[0]
                yield table, named(argument(node, 1, "name"), last_name(function)), function


def _stores(node: facts.Assign) -> Iterator[tuple[str, facts.Node, facts.Node]]:
    """`holder["name"] = value`"""
    for target in node.targets:
        if isinstance(target, facts.Subscript) and isinstance(target.index, facts.Constant):
            yield str(target.index.value), node.value or target, target.value


def _pairs(node: facts.Node, nodes: list[facts.Node]) -> Iterator[tuple[str, facts.Node]]:
    """The entries of a dictionary, of a call that takes them, or of a name that is given them."""
    if isinstance(node, facts.Dictionary):
        entries = zip(node.keys, node.values, strict=True)
        yield from ((str(k.value), v) for k, v in entries if isinstance(k, facts.Constant))
    elif isinstance(node, facts.Call):
        yield from ((k.name, k.value) for k in node.keywords if k.name)
        for given in (*node.args, *(k.value for k in node.keywords if not k.name)):
            yield from _pairs(given, nodes)
    elif isinstance(node, facts.Name):
        for other in (other for other in nodes if isinstance(other, facts.Assign)):
            yield from ((k, v) for k, v, holder in _stores(other) if last_name(holder) == node.id)
            if other.value and any(getattr(t, "id", None) == node.id for t in other.targets):
                yield from _pairs(other.value, [])
