"""Splits SQL into statements and tokens. It needs no parser, so it is cheap on every run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from pagelint.flow.python.strings import HOLE

# In a statement, or in the body of a trigger.
MAX_TOKENS = 4_000
_SHAPE = r"""
    (?P<comment> --[^\n]* | /\*.*?(?:\*/|\Z) {comment} )
  | (?P<string> [eE]'(?>(?:[^'\\]|\\.|'')*)'? | {string} )
  | (?P<quoted> "(?>(?:[^"]|"")*)"? | `[^`]*+`? )
  | (?P<body> \$(?P<tag>[A-Za-z_]*)\$ .*? (?:\$(?P=tag)\$|\Z) )
  | (?P<symbol> :: | %% | := )
  | (?P<placeholder> %(?:\(\w+\))?[sbt]\b | \?\d* | [:$@]\w+ | \$\0 )
  | (?P<word> [\w\0][\w\0$]* )
  | (?P<other> \S )
"""
_STANDARD = _SHAPE.format(comment="", string=r"'(?>(?:[^']|'')*)'?")
_MYSQL = _SHAPE.format(comment=r"| \#[^\n]*", string=r"'(?>(?:[^'\\]|\\.|'')*)'?")


class Token(NamedTuple):
    kind: str
    text: str
    # In upper case if it is a bare word, to compare with keywords; else the same as `text`.
    key: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def name(self) -> str:
        """The identifier that it stands for; "" if it is none, or is not all in sight."""
        known = self.kind in ("word", "quoted") and HOLE not in self.text
        return self.text.strip('"`') if known else ""


def tokenize(sql: str, dialect: str) -> Iterator[Token]:
    pattern = re.compile(_MYSQL if dialect == "mysql" else _STANDARD, re.VERBOSE | re.DOTALL)
    for match in pattern.finditer(sql):
        kind, text = match.lastgroup or "", match[0]
        yield Token(kind, text, text.upper() if kind == "word" else text, match.start())


def unparse(tokens: list[Token]) -> str:
    """The tokens as one line of text."""
    gaps = [False, *(before.end < after.start for before, after in pairwise(tokens))]
    return "".join(" " * gap + token.text for gap, token in zip(gaps, tokens, strict=False))


def statements(sql: str, dialect: str) -> Iterator[list[Token]]:
    """Without their comments. A trigger's `BEGIN ... END` stays in one piece."""
    current: list[Token] = []
    depth, has_body = 0, False
    for token in tokenize(sql, dialect):
        if token.key == ";" and depth <= 0:
            if current:
                yield current
            current, depth, has_body = [], 0, False
        elif token.kind != "comment":
            if token.key in ("TRIGGER", "PROCEDURE", "FUNCTION") and current:
                has_body = has_body or current[0].key == "CREATE"
            elif has_body and token.key in ("BEGIN", "CASE", "IF", "LOOP", "WHILE", "END"):
                depth += _nesting(token.key, current[-1].key)
            current.append(token)
    if current:
        yield current


def _nesting(key: str, previous: str) -> int:
    if previous == "END" and key != "END":  # `END IF` closes a block that was not counted
        return 0 if key in ("CASE", "BEGIN") else 1
    return {"BEGIN": 1, "CASE": 1, "END": -1}.get(key, 0)


@dataclass(slots=True)
class Words:
    """A run of tokens, in which each pair of parentheses is one "(" with what it holds."""

    tokens: list[Token]
    keys: list[str]
    groups: dict[int, list[Token]]

    @classmethod
    def of(cls, tokens: list[Token]) -> Words:
        found, depth = cls([], [], {}), 0
        for token in tokens:
            depth -= token.key == ")" and depth > 0
            if depth:
                found.groups[len(found.keys) - 1].append(token)
            elif token.key not in (")", "[", "]"):
                found.groups[len(found.keys)] = []
                found.tokens.append(token)
                found.keys.append(token.key)
            depth += token.key == "("
        return found

    def after(self, *keys: str) -> int:
        """The place after the first run of these keywords; 0 if there is none."""
        places = range(len(keys), len(self.keys) + 1)
        return next((n for n in places if tuple(self.keys[n - len(keys) : n]) == keys), 0)

    def key(self, place: int) -> str:
        return self.keys[place] if place < len(self.keys) else ""

    def skip(self, place: int, *keys: str) -> int:
        while self.key(place) in keys:
            place += 1
        return place

    def name(self, place: int) -> tuple[str, int]:
        """The last part of the dotted name there, and the place after it."""
        place = self.skip(place, "IF", "NOT", "EXISTS", "ONLY")
        while self.key(place + 1) == ".":
            place += 2
        return self.tokens[place].name if place < len(self.keys) else "", place + 1

    def listed(self, place: int) -> list[Words]:
        """The items in the first parentheses from there on."""
        first = next((n for n in range(place, len(self.keys)) if self.keys[n] == "("), None)
        return [] if first is None else Words.of(self.groups[first]).split()

    def split(self, start: int = 0) -> list[Words]:
        parts = [Words([], [], {})]
        for place in range(start, len(self.keys)):
            if self.keys[place] == ",":
                parts.append(Words([], [], {}))
            else:
                parts[-1].groups[len(parts[-1].keys)] = self.groups[place]
                parts[-1].tokens.append(self.tokens[place])
                parts[-1].keys.append(self.keys[place])
        return [part for part in parts if part.keys]
