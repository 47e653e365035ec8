"""A file's facts to text and back, for the cache and for other processes.

The text is a line of JSON, and after it the text of each `Lazy`, which so needs no escaping. The
line is a flat list, as JSON's own nesting would overflow the stack. Each four items are a record:
an operation, two numbers and a scalar. An operation takes what it needs from a stack, and puts one
value there.
"""

from __future__ import annotations

import json
from dataclasses import fields
from typing import Any

from pagelint.source import facts, watch
from pagelint.source.codec import values_of
from pagelint.source.facts import Attribute, Call, Constant, Keyword, Name, Node
from pagelint.source.lazy import Lazy
from pagelint.source.limits import room_to_recurse

# Four nodes in five are of the first five kinds. For any other, the record names the class.
_NAME, _CONSTANT, _ATTRIBUTE, _CALL, _KEYWORD, _TUPLE, _SCALAR, _NODE, _LAZY, _WHOLE = range(10)
_SCALARS = frozenset((str, int, float, bool, type(None)))
_CLASSES = {
    kind.__name__: (kind, len(fields(kind)))
    for kind in (*Node.__subclasses__(), facts.Module, facts.Unreadable)
    if vars(facts)[kind.__name__] is kind
}
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def pack(value: object) -> str:
    with room_to_recurse():
        return _pack(value)[0]


def _pack(value: object) -> tuple[str, int]:
    """The text, and the number of nodes. Both lists are built from their ends."""
    items: list[Any] = []
    bodies: list[str] = []
    pending: list[Any] = [value]
    # What to add to the number of records for the number of nodes.
    others = 0
    while pending:
        one = pending.pop()
        kind = type(one)
        if kind is Name:
            items += one.id, one.end, one.start, _NAME
        elif kind is Constant:
            items += one.value, one.end, one.start, _CONSTANT
        elif kind is Attribute:
            items += one.name, one.end, one.start, _ATTRIBUTE
            pending.append(one.value)
        elif kind is Call:
            items += len(one.args) + len(one.keywords), one.end, one.start, _CALL
            pending += one.func, *one.args, *one.keywords
        elif kind is Keyword:
            items += one.name, one.end, one.start, _KEYWORD
            pending.append(one.value)
        elif kind is tuple:
            items += len(one), 0, 0, _TUPLE
            pending += one
            others -= 1
        elif kind in _SCALARS:
            items += one, 0, 0, _SCALAR
            others -= 1
        elif kind is Lazy:
            text, size = (one.text, one.size) if one.text else _pack(one.get())
            items += 0, size, len(text), _LAZY
            bodies.append(text)
            others += size - 1
        elif isinstance(one, Node):
            items += kind.__name__, one.end, one.start, _NODE
            pending += values_of(one)[2:]
        else:
            items += kind.__name__, 0, 0, _WHOLE
            pending += values_of(one)
    return "".join([_encode(items[::-1]), "\n", *bodies[::-1]]), len(items) // 4 + others


def unpack(text: str, key: str = "") -> Any:
    """`key` is that of the module or class whose facts the text holds."""
    at = text.index("\n") + 1
    items = iter(json.loads(text[:at]))
    stack: list[Any] = []
    for operation, start, end, held in zip(items, items, items, items, strict=True):
        if operation == _NAME:
            stack.append(Name(start, end, held))
        elif operation == _CONSTANT:
            stack.append(Constant(start, end, held))
        elif operation == _ATTRIBUTE:
            stack[-1] = Attribute(start, end, stack[-1], held)
        elif operation == _SCALAR:
            stack.append(held)
        elif operation == _TUPLE:
            first = len(stack) - held
            stack[first:] = (tuple(stack[first:]),)
        elif operation == _CALL:
            first, named = len(stack) - held, len(stack)
            while named > first and type(stack[named - 1]) is Keyword:
                named -= 1
            args, keywords = tuple(stack[first:named]), tuple(stack[named:])
            stack[first - 1 :] = (Call(start, end, stack[first - 1], args, keywords),)
        elif operation == _KEYWORD:
            stack[-1] = Keyword(start, end, held, stack[-1])
        elif operation == _NODE:
            kind, count = _CLASSES[held]
            node = kind(start, end, *stack[2 - count :])
            if key and type(body := stack[-1]) is Lazy:
                body.key, body.is_class = watch.inner_key(key, node.name), held == "Class"
            stack[2 - count :] = (node,)
        elif operation == _LAZY:
            stack.append(Lazy(None, text[at : at + start], unpack))
            stack[-1].size = end
            at += start
        else:
            kind, count = _CLASSES[held]
            stack[-count:] = (kind(*stack[-count:]),)
    return stack[0]
