"""Strings that the code puts together: names of fields and templates, SQL, cache keys."""

from __future__ import annotations

from collections.abc import Iterable

from pagelint.flow.library import Call
from pagelint.flow.query import Operand
from pagelint.flow.values import Const, Text, Value, flags_of, operand, string, unknown
from pagelint.project.symbols import Site

_MAX_PARTS = 100
_MAX_LENGTH = 20_000


def is_text(value: Value) -> bool:
    return isinstance(value, Text) or string(value) is not None


def concatenate(pieces: Iterable[tuple[Value, Site | None]]) -> Value:
    parts: list[str | Operand] = []
    flags = 0
    for value, site in pieces:
        flags |= flags_of(value)
        new: tuple[str | Operand, ...]
        if isinstance(value, Const):
            new = (str(value.value),)
        else:
            new = value.parts if isinstance(value, Text) else (operand(value, site),)
        for part in new:
            if isinstance(part, str) and parts and isinstance(parts[-1], str):
                parts[-1] += part
            else:
                parts.append(part)
    if len(parts) > _MAX_PARTS or sum(len(p) for p in parts if isinstance(p, str)) > _MAX_LENGTH:
        return unknown(flags)
    if all(isinstance(part, str) for part in parts):
        return Const("".join(map(str, parts)))
    return Text(tuple(parts), flags)


def percent(template: Value, values: Value, site: Site) -> Value:
    """`template % values`."""
    return unknown(flags_of(template, values))


def method(text: Value, call: Call) -> Value:
    """A method of a string."""
    return unknown(flags_of(text) | call.flags)


def literal(value: Value) -> str:
    return string(value) or ""
