"""Turns the tests that a frame has passed into the guards of an event."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.flow.events.guards import Expression, Guard
from pagelint.flow.values.domain import Assumption
from pagelint.source import facts
from pagelint.source.walk import children
from pagelint.syntax.usage import MIRRORED, OPPOSITES, path_of

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame

_MAX_NESTING = 8


def current(frame: Frame) -> tuple[Guard, ...]:
    return tuple([_guard(frame, assumption, _MAX_NESTING) for assumption in frame.guards])


def _guard(frame: Frame, assumption: Assumption, room: int) -> Guard:
    key, holds = assumption
    test, version = frame.tests[key]
    if isinstance(test, facts.Node):
        test = _describe(frame, test, room)
        # The key is that of "==" for "!=" too.
        test = test.parts[0] if test.op == "not" else test
        if room == _MAX_NESTING:
            frame.tests[key] = test, version
    return Guard(test, holds, version)


def _describe(frame: Frame, node: facts.Node, room: int) -> Expression:
    def parts(nodes: tuple[facts.Node, ...]) -> tuple[Expression, ...]:
        return tuple([_describe(frame, one, room - 1) for one in nodes]) if room else ()

    if isinstance(node, facts.Constant):
        return Expression("constant", value=node.value)
    if path := _access_path(node):
        named = path[-2] if path[-1] == "value" and path[1:] else path[-1]
        if path_of(node) and (path[0] not in frame.names or (path[1:] and named.isupper())):
            value = _constant(frame, node)
            if isinstance(value, str | int | float):
                return Expression("constant", path, value)
        definition = _definition(frame, path[0], room // 2) if len(path) == 1 and room else None
        return Expression("path", path, definition=definition)
    if room and isinstance(node, facts.Compare) and len(node.ops) == 1:
        op, (left, right) = OPPOSITES.get(node.ops[0], node.ops[0]), parts(node.operands)
        if left.op == "constant" and op != "in":
            op, left, right = MIRRORED.get(op, op), right, left
        test = Expression(op, parts=(left, right))
        return Expression("not", parts=(test,)) if node.ops[0] in OPPOSITES else test
    if room and isinstance(node, facts.Boolean):
        return Expression(node.op, parts=parts(node.operands))
    if room and isinstance(node, facts.Unary) and node.op == "not":
        return Expression("not", parts=parts((node.operand,)))
    if room and isinstance(node, facts.Display):
        return Expression("list", parts=parts(node.items))
    if room and isinstance(node, facts.Call) and (path := _access_path(node.func)):
        return Expression("call", path, None, parts((*node.args, *node.keywords)))
    detail = getattr(node, "op", None) or getattr(node, "name", None) or getattr(node, "ops", "")
    value = f"{type(node).__name__} {detail}".strip()
    return Expression("other", value=value, parts=parts(tuple(children(node))))


def _constant(frame: Frame, node: facts.Node) -> object:
    from pagelint.flow.python.numbers import peek

    # The path may run a property whose own events would ask for these guards again.
    guards, frame.guards = frame.guards, ()
    try:
        return getattr(peek(frame, node), "value", None)
    finally:
        frame.guards = guards


def _access_path(node: facts.Node) -> tuple[str, ...]:
    if isinstance(node, facts.Name):
        return (node.id,)
    owner, key = node, None
    if isinstance(node, facts.Attribute):
        owner, key = node.value, node.name
    elif isinstance(node, facts.Subscript):
        owner, key = node.value, _string(node.index)
    elif isinstance(node, facts.Call) and node.args:
        if isinstance(node.func, facts.Attribute) and node.func.name == "get":
            owner, key = node.func.value, _string(node.args[0])
        elif path_of(node.func) == "getattr" and node.args[1:]:
            owner, key = node.args[0], _string(node.args[1])
    return (*start, key) if key and (start := _access_path(owner)) else ()


def _string(node: facts.Node) -> str | None:
    return node.value if isinstance(node, facts.Constant) and isinstance(node.value, str) else None


def _definition(frame: Frame, name: str, room: int) -> Expression | None:
    """What a local name stands for, if it is assigned once or is a flag that branches turn over."""
    assigned = frame.definitions.get(name, [])
    if not assigned or frame.versions.get(name) != len(assigned):
        return None
    (first, outer), *later = assigned
    if not later:
        return _describe(frame, first, room)
    start, *others = [getattr(node, "value", None) for node, _ in assigned]
    if type(start) is not bool or any(value is not (not start) for value in others):
        return None
    ways = []
    for _, assumptions in later:
        guards = [_guard(frame, one, room) for one in assumptions if one not in outer]
        tests = [one.test if one.holds else Expression("not", parts=(one.test,)) for one in guards]
        ways.append(Expression("and", parts=tuple(tests)))
    turned = Expression("or", parts=tuple(ways))
    return Expression("not", parts=(turned,)) if start else turned
