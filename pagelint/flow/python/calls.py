"""Finds what a call means: the project's code, a library's handler, or nothing known."""

from __future__ import annotations

from functools import cache

from pagelint.flow.database import paging
from pagelint.flow.events.reads import Count
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, FunctionHandler
from pagelint.flow.python import (
    attributes,
    containers,
    expressions,
    functions,
    guesses,
    handed,
    origins,
    strings,
)
from pagelint.flow.python.branches import each
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    MAX_WEIGHT,
    NEVER,
    NONE,
    UNKNOWN,
    Choice,
    Column,
    Const,
    Function,
    Instance,
    Items,
    Many,
    Mapping,
    Row,
    Super,
    Term,
    Text,
    Unknown,
    Value,
    flags_of,
    options,
    shared,
    unseen,
)
from pagelint.flow.values.merging import unguarded
from pagelint.flow.values.query import ROW, UNCAPPED, Query
from pagelint.project import hints
from pagelint.project.schema import FOREIGN
from pagelint.project.symbols import ClassInfo, External, FunctionInfo, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk

# What these give has columns for attributes and a `count`, but is no row.
_DATA_FRAMES = ("pandas.", "polars.", "geopandas.", "dask.", "xarray.")
_loads_class = cache(hints.CLASS_LOADER)
_COUNTING = ("count", "acount")
_PAGING = ("offset", "paginate")
_NOTED = frozenset((*_COUNTING, *_PAGING, "abort"))
_CALLABLE = frozenset((Function, ClassInfo, External, Choice, Instance))


def evaluate(frame: Frame, node: facts.Call) -> Value:
    func = node.func
    if type(func) is facts.Attribute:
        owner, name = expressions.evaluate(frame, func.value), func.name
        if _is_unseen_method(frame, owner, name) and (found := _unseen(frame, node, name, owner)):
            return found
        return send(frame, owner, arguments(frame, node, name, func.value))
    callee = expressions.evaluate(frame, func)
    name = func.id if type(func) is facts.Name else last_name(func)
    if type(callee) is External:
        if _is_unseen(frame, callee.dotted, name) and (found := _unseen(frame, node, name, callee)):
            return found
    elif type(callee) is Function and callee.info.nested and _is_defined_here(frame, callee):
        callee = closure(frame, callee.info.node)  # it sees the names as they are now
    return call(frame, callee, arguments(frame, node, name, None))


def _is_unseen_method(frame: Frame, owner: Value, name: str) -> bool:
    """Whether `send` would find nothing that knows the method, whatever the arguments."""
    if name in _NOTED:
        return False
    if type(owner) is Unknown:
        return owner.query is None and name not in frame.machine.telling
    if type(owner) is External and name not in frame.machine.methods:
        return _is_unseen(frame, f"{owner.dotted}.{name}", name)
    return False


def _is_unseen(frame: Frame, dotted: str, name: str) -> bool:
    handlers, is_symbolic = frame.machine.library_calls.get(dotted) or _handlers(frame, dotted)
    return not (handlers or is_symbolic or name in _NOTED or _loads_class(name))


def _unseen(frame: Frame, node: facts.Call, name: str, callee: Value) -> Value | None:
    """As `_unknown_result`, with no `Call` made: most calls are of code out of sight.

    None, before anything is evaluated, if the call unpacks arguments.
    """
    given = [*node.args]
    for keyword in node.keywords:
        if keyword.name is None:
            return None
        given.append(keyword.value)
    if facts.Starred in map(type, given):
        return None
    values = []
    for argument in given:
        # A constant gives the result nothing, but a root notes those that may name a template.
        if type(argument) is not facts.Constant or frame.is_root:
            values.append(expressions.evaluate(frame, argument))
    if not values:
        return unseen(callee.flags) if type(callee) is Unknown else UNKNOWN
    flags = flags_of(*values) & ~UNCAPPED
    result = unseen(flags | callee.flags if type(callee) is Unknown else flags)
    query = handed.only_query(name, values)
    return result if query is None else handed.result(result, query, frame.site(node))


def _is_defined_here(frame: Frame, function: Function) -> bool:
    outer = function.info.qualname.rpartition(".<locals>.")[0]
    return frame.function is not None and outer == frame.function.qualname


def arguments(
    frame: Frame,
    node: facts.Call | facts.Tag | facts.Filter,
    name: str,
    receiver: facts.Node | None,
) -> Call:
    made = Call(Span(frame.scope.path, node.start, node.end), (), (), (), name, receiver)
    if not node.args and not node.keywords:
        return made
    values: list[Value] = []
    keywords: list[tuple[str, Value]] = []
    nodes: list[facts.Node] = []
    for argument in node.args:
        if type(argument) is not facts.Starred:
            value = expressions.evaluate(frame, argument)
            values.append(unguarded(value) if type(value) is Choice else value)
            nodes.append(argument)
        elif isinstance(spread := expressions.evaluate(frame, argument.value), Items):
            values += spread.items
            nodes += [argument] * len(spread.items)
        else:
            made.open, made.rest = True, (*made.rest, (unguarded(spread), argument))
    for keyword in node.keywords:
        value = expressions.evaluate(frame, keyword.value)
        value = unguarded(value) if type(value) is Choice else value
        if keyword.name is not None:
            keywords.append((keyword.name, value))
            nodes.append(keyword.value)
            continue
        if type(value) is Mapping:
            keywords += value.entries
            nodes += [keyword] * len(value.entries)
        if type(value) is not Mapping or value.rest is not None:
            made.open, made.rest = True, (*made.rest, (value, keyword))
    made.args, made.keywords, made.nodes = tuple(values), tuple(keywords), tuple(nodes)
    return made


def call(frame: Frame, callee: Value, made: Call) -> Value:
    if type(callee) is External:
        return _call_library(frame, callee, made)
    if type(callee) is Choice:
        return each(callee, lambda one: call(frame, one, made))
    if type(callee) is Function or type(callee) is Unknown:
        for handler in frame.machine.functions.get(f"*.{made.name}", ()):
            if (found := handler(frame, handed.with_queries(made))) is not None:
                return found
    if frame.language == "jinja" and isinstance(callee, Unknown):
        for handler in frame.machine.functions.get("template.global", ()):
            if (found := handler(frame, made)) is not None:
                return found
    if type(callee) is Function:
        return _loaded_class(frame, made) or functions.invoke(frame, callee, made)
    if isinstance(callee, ClassInfo):
        return functions.construct(frame, callee, made)
    if isinstance(callee, (Instance, Term)):
        return send(frame, callee, replace(made, name="__call__", receiver=None))
    return _unknown_result(frame, callee, made)


def _loaded_class(frame: Frame, made: Call) -> ClassInfo | None:
    if made.args and type(made.args[0]) is Const and _loads_class(made.name):
        parts = [strings.literal(value) for value in made.args[:2]]
        return frame.index.class_by_path(".".join(parts)) if parts and all(parts) else None
    return None


def _handlers(frame: Frame, dotted: str) -> tuple[list[FunctionHandler], bool]:
    """Those of a library's function, and whether its calls are kept as terms."""
    machine, name = frame.machine, External(dotted).name
    keys = name, f"*.{name.partition('.')[2]}"
    own = [handler for key in keys for handler in machine.functions.get(key, ())]
    machine.library_calls[dotted] = own, dotted.startswith(machine.symbolic + _DATA_FRAMES)
    return machine.library_calls[dotted]


def _call_library(frame: Frame, callee: External, made: Call) -> Value:
    dotted = callee.dotted
    handlers, is_symbolic = frame.machine.library_calls.get(dotted) or _handlers(frame, dotted)
    if handlers and not dotted.startswith("builtins."):
        made = handed.with_queries(made)
    for handler in handlers:
        if (found := handler(frame, made.named(dotted))) is not None:
            return found
    if is_symbolic:
        return made.as_term(callee.name)
    return _loaded_class(frame, made) or _unknown_result(frame, callee, made)


def send(frame: Frame, owner: Value, made: Call) -> Value:
    """`owner.name(...)`."""
    if type(owner) is Unknown and owner.query is not None and handed.needs_query(made):
        owner = owner.query
    counts = made.name in _COUNTING and not made.args
    if not counts and not (frame.detail and made.name in _PAGING):
        return _send(frame, owner, made)
    first = len(frame.events)
    result = _send(frame, owner, made)
    if type(owner) is Choice:  # the other alternatives have been here one by one
        if NONE in options(owner):
            origins.note_other(frame, NONE, made.name, made.site)
    elif type(result) is not Term and not any(
        type(e.action) is Count and e.site == made.site for e in frame.events[first:]
    ):
        origins.note_other(frame, owner, made.name, made.site)
    return result


def _send(frame: Frame, owner: Value, made: Call) -> Value:
    if type(owner) is Unknown:
        if made.name not in frame.machine.telling:
            return _unknown_result(frame, owner, made)
        return ask_libraries(frame, owner, made) or _unknown_method(frame, owner, made)
    if type(owner) is Choice:
        return each(owner, lambda one: send(frame, one, made))
    if type(owner) is Mapping and isinstance(macro := owner.get(made.name), Function):
        return call(frame, macro, made) if frame.language == "jinja" else UNKNOWN
    if type(owner) is Items or type(owner) is Many or type(owner) is Mapping:
        return containers.method(frame, owner, made)
    if type(owner) is Text or (type(owner) is Const and type(owner.value) is str):
        return strings.method(owner, made)
    if type(owner) is External:
        found = _through_base(frame, owner, made) or ask_libraries(frame, owner, made)
        return found or _call_library(frame, External(f"{owner.dotted}.{made.name}"), made)
    callee = attributes.own(frame, owner, made.name, made.site, made.receiver)
    if callee is not None and type(callee) in _CALLABLE:
        return call(frame, callee, made)
    if type(callee) is Query:  # a manager may be called to pick another
        return callee
    if type(owner) is Super:
        owner = owner.owner
    return (
        _ask_orm(frame, owner, made)
        or ask_libraries(frame, owner, made)
        or (_unknown_method(frame, owner, made))
    )


def _through_base(frame: Frame, base: External, made: Call) -> Value | None:
    """`Base.method(self)` with a library's base class, which is `super().method()`."""
    this = made.args[0] if made.args and made.nodes else None
    if type(this) is not Instance or base.name not in frame.index.library_bases(this.cls):
        return None
    bound = replace(made, args=made.args[1:], nodes=made.nodes[1:], receiver=made.nodes[0])
    return ask_libraries(frame, this, bound)


def _ask_orm(frame: Frame, owner: Value, made: Call) -> Value | None:
    orms = frame.machine.orms
    if type(owner) is Query:
        result = orms[owner.orm].query_method(frame, owner, made)
        for one in options(result) if result else ():
            if type(one) is Query:
                paging.note_page(frame, owner, one, made.site)
        return result
    if type(owner) is Row:
        return orms[owner.orm].row_method(frame, owner, made)
    if type(owner) is ClassInfo and (model := frame.schema.of_class(owner.key)):
        return orms[model.orm].model_method(frame, model, made)
    return None


def ask_libraries(frame: Frame, owner: Value, made: Call) -> Value | None:
    handlers = frame.machine.methods.get(made.name, ())
    made = handed.with_queries(made) if handlers else made
    for handler in handlers:
        if (found := handler(frame, owner, made)) is not None:
            return found
    return None


def _unknown_method(frame: Frame, owner: Value, made: Call) -> Value:
    if type(owner) is Term or type(owner) is Column:
        return made.as_term(f".{made.name}", owner)
    if type(owner) is Instance:
        return _unknown_result(frame, owner, made)
    if isinstance(owner, (Unknown, Row)) and frame.schema.with_member(made.name):
        row = guesses.row_with(frame, owner, made.name, last_name(made.receiver))
        if row is not None:
            return send(frame, row, replace(made, receiver=None))
    if isinstance(owner, Unknown) or (isinstance(owner, Query) and owner.model == FOREIGN):
        query = guesses.query_with(frame, owner, made.name)
        if query is not None:
            parent = owner.parent if isinstance(owner, Query) else None
            query = query.but(origin=made.receiver_site, site=made.receiver_site, parent=parent)
            return send(frame, query, replace(made, receiver=None))
    return _unknown_result(frame, owner, made)


def _unknown_result(frame: Frame, callee: Value, made: Call) -> Value:
    # Every web framework's `abort` raises. A transaction's takes no status.
    if made.name == "abort" and (made.args or made.keywords):
        return NEVER
    # Unknown code may well put a cap on what it is given.
    values = made.values
    result = unseen(flags_of(callee) | (flags_of(*values) & ~UNCAPPED))
    query = None if type(callee) is Query else handed.only_query(made.name, values)
    return result if query is None else handed.result(result, query, made.site)


def hook(frame: Frame, owner: Value, name: str, site: Span, *args: Value, **named: Value) -> Value:
    """Call a method as a framework does: the project's override, or else the library's own."""
    made = Call(site, args, tuple(named.items()), name=name, by_framework=True)
    return send(frame, owner, made)


def closure(frame: Frame, node: facts.Function) -> Value:
    outer = frame.function.qualname if frame.function else frame.scope.qualname
    scope, holder = frame.scope, frame.function.node if frame.function else frame.scope

    def number_all() -> dict[facts.Node, int]:
        body = holder.body.get() if isinstance(holder, facts.Function) else scope.statements()
        functions = (one for one in walk(body) if isinstance(one, facts.Function))
        return {one: number for number, one in enumerate(functions, 1)}

    def describe() -> FunctionInfo:
        number = frame.index.memo.get(("nested", holder), number_all, {node: 0}).get(node, 0)
        return FunctionInfo(scope, node, f"{outer}.<locals>.{node.name}@{number}", nested=True)

    info = frame.index.memo.get(node, describe, None)
    if info is None:
        return UNKNOWN
    used = frame.machine.syntax.names_read(node) - {p.name for p in node.parameters}
    captured = tuple(
        (name, shared(unguarded(frame.names[name]))) for name in sorted(used & frame.names.keys())
    )
    function = Function(info, None, captured)
    function = function if function.weight <= MAX_WEIGHT else Function(info)
    if frame.is_root:
        frame.nested[node] = function
    return function


def show(frame: Frame, value: Value, site: Span) -> None:
    """Turn a value into text, which runs a row's `__str__`."""
    if type(value) is Row or type(value) is Choice:
        for one in options(value):
            # It only matters for the item of a loop.
            cls = attributes.class_of(frame, one) if type(one) is Row and one.flags & ROW else None
            if cls and isinstance(method := frame.index.member(cls, "__str__"), FunctionInfo):
                functions.invoke(frame, Function(method, one), Call(site, name="__str__"))
