"""The values of names: local, then the module's."""

from __future__ import annotations

from pagelint.flow.frame import Frame
from pagelint.flow.python import annotations as types
from pagelint.flow.python import branches, expressions, templates
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    Choice,
    Const,
    Function,
    Items,
    Many,
    Mapping,
    Unknown,
    Value,
    options,
    shared,
)
from pagelint.flow.values.merging import unguarded
from pagelint.flow.values.query import Query
from pagelint.project.symbols import (
    ClassInfo,
    External,
    FunctionInfo,
    ModuleInfo,
    Symbol,
    TemplateInfo,
    Variable,
)
from pagelint.source import facts
from pagelint.syntax.usage import path_of

# Module-level values are simple, or not worth following.
_VARIABLE_DEPTH = 3
# How far one is followed through others. The limit is what ends a cycle of them.
_MAX_HOPS = 6
MAY_HOLD_ROWS = frozenset((Query, Many, Choice))


def local(frame: Frame, node: facts.Name, value: Value) -> Value:
    """The `value` of a local name as this use sees it. Only `MAY_HOLD_ROWS` need ask."""
    current = branches.possible(frame, value) if type(value) is Choice else value
    for one in options(current):
        lazy = type(one) is Query and not one.shared
        held = type(one) is Many and one.whole and not one.shared
        if (lazy or held) and frame.usage.rows_used(node.id, node, lazy):
            return shared(current)
    return current


def outer(frame: Frame, node: facts.Name) -> Value:
    scope = frame.scope
    if type(scope) is TemplateInfo:
        return templates.macro(frame, scope, node.id)
    if frame.function is None and type(scope) is ClassInfo:
        found = scope.names.get(node.id)
        # A class body sees what it has defined so far.
        if found and not isinstance(found, facts.Import) and found.node.end <= node.start:
            return value_of(frame, found)
    symbol = frame.index.lookup(scope.module, node.id)
    if type(symbol) is External or type(symbol) is ClassInfo:
        return symbol
    return value_of(frame, symbol)


def value_of(frame: Frame, symbol: Symbol | None) -> Value:
    if type(symbol) is Variable:
        hops = 0 if type(symbol.value) is facts.Constant else frame.hops
        if hops == _MAX_HOPS or frame.variable is symbol:
            return UNKNOWN
        return frame.index.memo.get((symbol, hops), lambda: _variable(frame, symbol), UNKNOWN)
    if type(symbol) is FunctionInfo:
        return Function(symbol)
    return symbol or UNKNOWN  # type: ignore[return-value]


def _variable(user: Frame, variable: Variable) -> Value:
    scope, node = variable.scope, variable.value
    user.index.memo.read(scope.path)
    frame = Frame(user.machine, scope, depth=_VARIABLE_DEPTH)
    frame.hops, frame.variable = user.hops + 1, variable
    if isinstance(node, facts.Call) and (
        loaded := frame.index.loaded_class(scope, node, variable.index)
    ):
        return loaded
    value = UNKNOWN if node is None else unguarded(expressions.evaluate(frame, node))
    if variable.index is not None:
        return _unpacked(frame, variable, value, variable.index)
    # What starts out empty at module level is there to be filled.
    empty = isinstance(value, Mapping) and not value.entries and _is_empty(value.rest)
    if empty or value == Items(()) or (value == NONE and isinstance(scope, ModuleInfo)):
        value = UNKNOWN
    if isinstance(value, Unknown) and variable.node.annotation is not None:
        return types.annotated(frame, scope, variable.node.annotation, 0)
    return shared(value)


def _unpacked(frame: Frame, variable: Variable, value: Value, index: int) -> Value:
    """`OPEN, CLOSED = range(2)`, or from a tuple."""
    node = variable.value
    if isinstance(node, facts.Call) and path_of(node.func) == "range" and len(node.args) < 3:
        start = frame.index.constant(variable.scope, node.args[0]) if node.args[1:] else 0
        return Const(start + index) if isinstance(start, int) else UNKNOWN
    return value.items[index] if isinstance(value, Items) and index < len(value.items) else UNKNOWN


def _is_empty(rest: Many | None) -> bool:
    return rest is None or rest.item in (Items(()), Mapping())
