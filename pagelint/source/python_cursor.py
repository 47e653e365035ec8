"""Finds the offsets of LibCST's nodes.

LibCST's own positions cost four times the parse. So the walk goes in source order and moves a
cursor through the text: it takes every name, literal, keyword, operator and bracket as it meets
it, which leaves only blanks, comments and separators between the cursor and the next token.
"""

from __future__ import annotations

from typing import Any

# A LibCST node. They are told apart by the name of their class, as new releases add classes.
Cst = Any


def kind(node: Cst) -> str:
    return type(node).__name__


def written(part: Cst) -> bool:
    """Whether an optional token is in the source."""
    return part is not None and type(part).__name__ != "MaybeSentinel"


class Cursor:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        # Where the expression lowered last starts, with its parentheses.
        self.outer = 0
        # The first "#" from the cursor on; out of date once a string has carried the cursor past.
        self._hash = -1

    def take(self, token: str) -> int:
        """Move the cursor past the next `token` outside comments, and give its start."""
        start = self.text.index(token, self.at)
        if start > self._hash:
            start = self._past_comments(token, start)
        self.at = start + len(token)
        return start

    def _past_comments(self, token: str, start: int) -> int:
        text, at = self.text, self.at
        while 0 <= (mark := text.find("#", at)) < start:
            at = text.index("\n", mark)
            if start < at:
                start = text.index(token, at)
        self._hash = len(text) if mark < 0 else mark
        return start
