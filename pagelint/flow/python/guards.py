"""Turns the tests that a frame has passed into the guards of an event."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.flow.events.guards import Expression, Guard
from pagelint.source import facts
from pagelint.source.walk import children
from pagelint.syntax.usage import MIRRORED, OPPOSITES, path_of

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame

_MAX_NESTING = 8


def current(frame: Frame) -> tuple[Guard, ...]:
    guards = []
    for key, holds in frame.guards:
        test, version = frame.tests[key]
        if isinstance(test, facts.Node):
            test = _describe(frame, test, _MAX_NESTING)
            # The key is that of "==" for "!=" too.
            test = test.parts[0] if test.op == "not" else test
            frame.tests[key] = test, version
        guards.append(Guard(test, holds, version))
    return tuple(guards)


def _describe(frame: Frame, node: facts.Node, room: int) -> Expression:
    def parts(nodes: tuple[facts.Node, ...]) -> tuple[Expression, ...]:
        return tuple([_describe(frame, one, room - 1) for one in nodes]) if room else ()

    if isinstance(node, facts.Constant):
        return Expression("constant", value=node.value)
    if path := _access_path(node):
        if path[0] not in frame.names and path_of(node):
            value = frame.index.constant(frame.scope, node)
            if isinstance(value, str | int | float):
                return Expression("constant", path, value)
        defined = _definition(frame, path[0]) if len(path) == 1 and room else None
        definition = _describe(frame, defined, room // 2) if defined else None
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
        unique = node.start if node.keywords else None
        return Expression("call", path, unique, parts(node.args))
    return Expression("other", value=node.start, parts=parts(tuple(children(node))))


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


def _definition(frame: Frame, name: str) -> facts.Node | None:
    return frame.definitions.get(name) if frame.versions.get(name) == 1 else None
