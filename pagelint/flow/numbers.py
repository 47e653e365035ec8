"""Arithmetic, and the caps on numbers that a client chooses."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pagelint.flow.query import UNCAPPED
from pagelint.flow.values import Const, Unknown, Value, flags_of, unknown
from pagelint.source import facts

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
_LARGEST = 1 << 63


def calculate(op: str, left: Value, right: Value) -> Value:
    if isinstance(left, Const) and isinstance(right, Const) and op in _OPERATORS:
        a, b = left.value, right.value
        if isinstance(a, int) and isinstance(b, int) and max(abs(a), abs(b)) < _LARGEST:
            return Const(_OPERATORS[op](a, b))
    return unknown(flags_of(left, right))


def smallest(values: tuple[Value, ...]) -> Value:
    """`min(...)`: one value that the client does not choose caps the others."""
    flags = flags_of(*values)
    capped = any(not flags_of(value) & UNCAPPED for value in values)
    return unknown(flags & ~UNCAPPED if capped else flags)


def learn_caps(frame: Frame, test: facts.Compare, outcome: bool) -> None:
    """Called on entering code that runs only if `test` came out so."""
    for op, left, right in zip(test.ops, test.operands, test.operands[1:], strict=False):
        if op in ("<", "<=", "in", ">", ">=", "not in"):
            below = (op in ("<", "<=", "in")) == outcome
            capped = left if below else right
            if isinstance(capped, facts.Name):
                value = frame.names.get(capped.id)
                if isinstance(value, Unknown):
                    frame.refine(capped.id, unknown(value.flags & ~UNCAPPED))
