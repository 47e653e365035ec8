"""Finds the string literals that may define tables, without reading the rest of the project."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator

from pagelint.flow.python.strings import HOLE
from pagelint.project.index import Index
from pagelint.project.symbols import ModuleInfo
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import children

# For text in lower case. A pattern that starts with a literal is searched for much faster.
_WORDS = (
    r"create\s+(?:(?:or\s+replace|unique|unlogged|constraint|definer\s*=\s*\S+)\s+)?"
    r"(?:table|index|trigger|function)\b",
    r"alter\s+table\b",
)
_IN_TEXT = re.compile("|".join(_WORDS), re.IGNORECASE)
# What undoes a migration does not describe the database.
_BACKWARDS = re.compile(r"downgrade|reverse|backward|rollback", re.IGNORECASE)


def definitions(index: Index) -> Iterator[tuple[str, Span]]:
    """Each string with DDL in it, with `HOLE` for what is not literal."""
    for path in index.layout.python:
        yield from in_file(index, path)


def in_file(index: Index, path: str) -> Iterator[tuple[str, Span]]:
    if not index.sources.matches(path, _WORDS):
        return
    module, text = index.module(path), index.sources.text(path).text
    places = [match.start() for match in _IN_TEXT.finditer(text)]
    pending = _holding(module.body, len(text), places)
    while pending:
        node, end = pending.pop()
        if (sql := _text(index, module, node)) is not None:
            if _IN_TEXT.search(sql):
                yield sql, module.site(node)
        elif not _is_backwards(node):
            inner = children(node, bodies=True)
            if isinstance(node, facts.Call) and getattr(node.func, "name", "") == "RunSQL":
                inner = [part for part in inner if part not in node.args[1:]]
            pending += _holding(inner, end, places)


def _is_backwards(node: facts.Node) -> bool:
    name = node.name if isinstance(node, facts.Function | facts.Keyword) else ""
    if isinstance(node, facts.Assign):
        name = getattr(node.targets[0], "id", "")
    return _BACKWARDS.search(name or "") is not None


def _holding(
    nodes: list[facts.Node] | tuple[facts.Node, ...], end: int, places: list[int]
) -> list[tuple[facts.Node, int]]:
    """The nodes with one of the places before the next node starts; the first comes last.

    So only the function bodies that hold DDL are decoded.
    """
    found = []
    for node in sorted(nodes, key=lambda node: -node.start):
        if bisect_left(places, node.start) < bisect_left(places, end):
            found.append((node, end))
        end = node.start
    return found


def _text(index: Index, module: ModuleInfo, node: facts.Node) -> str | None:
    if isinstance(node, facts.Constant):
        return node.value.replace(HOLE, " ") if isinstance(node.value, str) else None
    if isinstance(node, facts.Interpolation):
        parts = node.parts
    elif isinstance(node, facts.Binary) and node.op == "+":
        parts = node.operands
        if not any(isinstance(part, facts.Constant | facts.Interpolation) for part in parts):
            return None
    else:
        return None
    pieces = []
    for part in parts:
        value = _text(index, module, part)
        if value is None and isinstance(part, facts.Name):
            constant = index.constant(module, part)
            # Another string with DDL is read where it is written.
            is_new = isinstance(constant, str | int) and not _IN_TEXT.search(str(constant))
            value = str(constant) if is_new else None
        pieces.append(HOLE if value is None else value)
    return "".join(pieces)
