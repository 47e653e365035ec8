"""A file without the definitions that a paste can't bear on, so that its check is short."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

_WORD = re.compile(r"\w+")


@lru_cache(maxsize=2)
def parsed(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def first_line(node: ast.stmt) -> int:
    """That of its first decorator, if it has one."""
    return min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))


class _Part(NamedTuple):
    """A top-level statement with the blank lines after it, as a range of line indexes."""

    start: int
    stop: int
    # "" unless it is a function or a class.
    name: str
    words: frozenset[str]


class Outline:
    def __init__(self, text: str) -> None:
        self.lines, self.parts = text.split("\n"), list[_Part]()
        # With a star import, any word of the file may be one of its names.
        if re.search(r"\bimport\s*\*", text):
            return
        try:
            body = parsed(text).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return
        starts = [first_line(node) - 1 for node in body]
        for node, start, stop in zip(body, starts, [*starts[1:], len(self.lines)], strict=False):
            name = getattr(node, "name", "")
            words = self._words(start, stop)
            self.parts.append(_Part(start, stop, name if isinstance(name, str) else "", words))

    def _words(self, start: int, stop: int) -> frozenset[str]:
        return frozenset(_WORD.findall("\n".join(self.lines[start:stop])))

    def around(self, replaced: Sequence[range], added: str) -> str:
        """The text, with blank lines for each definition that has nothing to do with the change.

        One stays if it is touched, is named by what is, or says a word that may go away.
        """
        new = frozenset(_WORD.findall(added))
        gone = {word for span in replaced for word in self._words(span.start, span.stop)} - new
        touched = {
            part.start: part
            for span in replaced
            for part in self.parts
            if part.start <= span.stop and span.start <= part.stop
        }
        named = set(new.union(*(part.words for part in touched.values())))
        lines = self.lines.copy()
        for start, stop, name, words in self.parts:
            if name in named:
                named.remove(name)  # its first definition binds it
            elif name and start not in touched and gone.isdisjoint(words):
                lines[start:stop] = [""] * (stop - start)
        return "\n".join(lines)
