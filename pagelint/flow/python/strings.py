"""Strings that the code puts together: names of fields and templates, SQL, cache keys."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from string import Formatter

from pagelint.flow.library import Call
from pagelint.flow.values.domain import (
    NONE,
    Assumption,
    Choice,
    Const,
    Items,
    Mapping,
    Text,
    Value,
    flags_of,
    items,
    lookup,
    operand,
    options,
    string,
    unknown,
)
from pagelint.flow.values.merging import MAX_NAMES, MAX_OPTIONS, choose, join
from pagelint.flow.values.query import Operand
from pagelint.source import facts
from pagelint.source.places import Span

Part = str | Operand
# A value, and the expression that gave it.
Piece = tuple[Value, Span | None]
# One way for a text to be: its parts, its flags, and the tests under which it is so.
_Variant = tuple[list[Part], int, frozenset[Assumption]]
# Stands for a hole while a text is worked on as one string.
HOLE = "\0"

_MAX_PARTS = 100
_MAX_LENGTH = 20_000
_PERCENT = re.compile(r"%(?:\(([^()]*)\))?([-#0 +]*[\d.*]*)[hlL]?(.?)", re.DOTALL)
# These leave the holes where they are, as long as their arguments are literal.
_EDITS = ("strip", "lstrip", "rstrip", "lower", "upper", "removeprefix", "removesuffix", "replace")
_INDENTERS: dict[str, Callable[[str], str]] = {
    "dedent": textwrap.dedent,
    "cleandoc": inspect.cleandoc,
}


def is_text(value: Value) -> bool:
    return type(value) is Text or (type(value) is Const and type(value.value) is str)


def literal(value: Value) -> str:
    return string(value) or ""


def flatten(text: Value) -> tuple[str, list[Operand]]:
    """The text as one string with `HOLE` for each hole, and what fills the holes."""
    parts = _parts(text, None)
    flat = "".join([p.replace(HOLE, " ") if isinstance(p, str) else HOLE for p in parts])
    return flat, [part for part in parts if isinstance(part, Operand)]


def _parts(value: Value, site: Span | None) -> tuple[Part, ...]:
    if isinstance(value, Const):
        return (str(value.value),)
    return value.parts if isinstance(value, Text) else (operand(value, site),)


def _text(pieces: Iterable[Part], flags: int) -> Value:
    parts: list[Part] = []
    length = 0
    for part in pieces:
        length += len(part) if isinstance(part, str) else 0
        if length > _MAX_LENGTH or len(parts) > _MAX_PARTS:
            return unknown(flags)
        if isinstance(part, str) and parts and isinstance(parts[-1], str):
            parts[-1] += part
        elif part != "":
            parts.append(part)
    if all(isinstance(part, str) for part in parts):
        return Const("".join(map(str, parts)))
    return Text(tuple(parts), flags)


def concatenate(pieces: Iterable[Piece]) -> Value:
    """The pieces in a row. Where one is a choice of texts, so is the result."""
    variants: list[_Variant] = [([], 0, frozenset())]
    for value, site in pieces:
        if isinstance(value, Choice) and any(map(is_text, options(value))):
            variants = _combined(variants, value, site)
            continue
        new, more = _parts(value, site), flags_of(value)
        for index, (parts, flags, guards) in enumerate(variants):
            parts += new
            variants[index] = parts, flags | more, guards
    return choose([(_text(parts, flags), guards) for parts, flags, guards in variants])


def _combined(variants: list[_Variant], value: Choice, site: Span | None) -> list[_Variant]:
    """Each variant with each alternative. If those are too many, enough to show each of both."""
    pairs = [
        (row, column)
        for row, (_, _, guards) in enumerate(variants)
        for column, (one, own) in enumerate(value.options)
        if one != NONE and not any((test, not outcome) in guards for test, outcome in own)
    ]
    if len(variants) > 1 and len(pairs) > MAX_OPTIONS:
        by_row = {row: (row, column) for row, column in pairs}
        last = {column: (row, column) for row, column in pairs}
        # The first has as few of the optional parts as there can be, or as many.
        chosen = dict.fromkeys((pairs[0], *reversed(last.values()), *by_row.values()))
        pairs = list(chosen)[:MAX_NAMES]
    combined = []
    for row, column in pairs:
        (parts, flags, guards), (one, own) = variants[row], value.options[column]
        combined.append(([*parts, *_parts(one, site)], flags | flags_of(one), guards | own))
    return combined


def _literal_pieces(flat: str, holes: Iterator[Operand]) -> list[Piece]:
    first, *rest = flat.split(HOLE)
    pieces: list[Piece] = [(Const(first), None)]
    for text in rest:
        hole = next(holes)
        pieces.append((Text((hole, text), hole.flags), None))
    return pieces


def _shown(value: Value, plain: bool, site: Span | None) -> Piece:
    """What a field puts in. Padding, `repr` and the like leave only a hole."""
    return (value if plain else unknown(flags_of(value))), site


def _is_whole_number(value: Value) -> bool:
    return isinstance(value, Const) and type(value.value) is int


def percent(template: Value, values: Value, site: Span) -> Value:
    """`template % values`."""
    if isinstance(values, Choice) and any(isinstance(v, Items | Mapping) for v in options(values)):
        return choose([(percent(template, one, site), guards) for one, guards in values.options])
    flat, operands = flatten(template)
    fields, holes = list(_PERCENT.finditer(flat)), iter(operands)
    anything = unknown(_all_flags(values))
    wanted = sum(field[0] != "%%" for field in fields)
    given = values.items if isinstance(values, Items) else (values,)
    if any(field[3] in ("", HOLE) or "*" in field[2] or HOLE in field[0] for field in fields):
        return unknown(flags_of(template, anything))
    in_order = iter(given if len(given) == wanted else ())
    pieces: list[Piece] = []
    done = 0
    for field in fields:
        pieces += _literal_pieces(flat[done : field.start()], holes)
        done = field.end()
        name, padding, kind = field.groups()
        if field[0] == "%%":
            pieces.append((Const("%"), None))
            continue
        if name is None:
            value = next(in_order, anything)
        else:
            value = (values.get(name) if isinstance(values, Mapping) else None) or anything
        plain = not padding and (kind == "s" or (kind in "di" and _is_whole_number(value)))
        pieces.append(_shown(value, plain, site))
    return concatenate(pieces + _literal_pieces(flat[done:], holes))


def _all_flags(value: Value) -> int:
    """Of a value whose parts can't be told apart."""
    return flags_of(value.rest) if isinstance(value, Mapping) else flags_of(value)


def _format(template: Value, call: Call) -> Value | None:
    flat, operands = flatten(template)
    holes, numbers = iter(operands), count()
    first = call.get(0)
    named = first.entries if call.name != "format" and isinstance(first, Mapping) else call.keywords
    try:
        fields = list(Formatter().parse(flat))
    except ValueError:
        return None
    pieces: list[Piece] = []
    for text, field, spec, conversion in fields:
        pieces += _literal_pieces(text, holes)
        if field is None:
            continue
        if HOLE in f"{field}{spec}{conversion}" or "{" in (spec or ""):
            return None
        name = re.split(r"[.\[]", field, maxsplit=1)[0]
        numbered = re.fullmatch(r"[0-9]{1,9}", name)
        index = int(name) if numbered else None if name else next(numbers)
        value = (lookup(named, name) if index is None else call.get(index)) or unknown(call.flags)
        whole = name == field and conversion in (None, "s")
        plain = whole and (spec in ("", "s") or (spec == "d" and _is_whole_number(value)))
        pieces.append(_shown(value, plain, call.site_of(index, name)))
    return concatenate(pieces)


def joined(separator: Value, values: Value, site: Span, node: facts.Node | None = None) -> Value:
    """`separator.join(values)`."""
    if isinstance(values, Choice):
        return join(joined(separator, one, site) for one in options(values))
    written = node.items if isinstance(node, facts.Display) else ()
    if not isinstance(values, Items) or getattr(node, "kind", "") == "set":
        return concatenate([(unknown(flags_of(separator, values)), site)])
    sites = [Span(site.path, item.start, item.end) for item in written]
    if len(sites) != len(values.items):
        sites = [site] * len(values.items)
    pieces: list[Piece] = []
    for piece in zip(values.items, sites, strict=True):
        pieces += [(separator, site), piece]
    return concatenate(pieces[1:])


def _edited(text: Value, edit: Callable[[str], str]) -> Value | None:
    flat, holes = flatten(text)
    result = edit(flat)
    if result.count(HOLE) != len(holes):
        return None
    return concatenate(_literal_pieces(result, iter(holes)))


def dedented(text: Value, function: str) -> Value | None:
    """`textwrap.dedent(text)` or `inspect.cleandoc(text)`."""
    return _edited(text, _INDENTERS[function]) if is_text(text) else None


def _with_literals(text: Value, call: Call) -> Value | None:
    name, known = call.name, string(text)
    given = [argument for argument in map(string, call.args) if argument is not None]
    if len(given) != len(call.args) or call.keywords or call.open:
        return None
    if name == "replace" and len(given) == 2:
        flat = flatten(text)[0]
        if not given[0] or flat.count(given[0]) * len(given[1]) > _MAX_LENGTH:
            return None
    try:
        if name in _EDITS:
            return _edited(text, lambda flat: getattr(flat, name)(*given))
        if known is not None and name in ("startswith", "endswith"):
            return Const(getattr(known, name)(*given))
        if known is not None and name in ("split", "partition", "rpartition"):
            return items(map(Const, getattr(known, name)(*given)))
    except (TypeError, ValueError):  # the code itself would fail here
        return None
    return None


def method(text: Value, call: Call) -> Value:
    """A method of a string."""
    if call.name in ("format", "format_map"):
        found = _format(text, call)
    elif call.name == "join" and call.args:
        found = joined(text, call.args[0], call.site_of(0), call.node(0))
    elif call.name == "as_string":  # of what psycopg composes, which is followed as a text
        found = text
    else:
        found = _with_literals(text, call)
    return found or unknown(flags_of(text) | call.flags)
