"""Splits SQL into statements and tokens. It needs no parser, so it is cheap on every run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pagelint.flow.strings import HOLE

_SHAPE = r"""
    (?P<comment> --[^\n]* | /\*.*?(?:\*/|\Z) {comment} )
  | (?P<string> [eE]'(?:[^'\\]|\\.|'')*+'? | {string} )
  | (?P<quoted> "(?:[^"]|"")*+"? | `[^`]*+`? )
  | (?P<body> \$(?P<tag>[A-Za-z_]*)\$ .*? (?:\$(?P=tag)\$|\Z) )
  | (?P<symbol> :: | %% | := )
  | (?P<placeholder> %(?:\(\w+\))?[sbt]\b | \?\d* | [:$@]\w+ )
  | (?P<word> [\w\0][\w\0$]* )
  | (?P<other> \S )
"""
_STANDARD = _SHAPE.format(comment="", string=r"'(?:[^']|'')*+'?")
_MYSQL = _SHAPE.format(comment=r"| \#[^\n]*", string=r"'(?:[^'\\]|\\.|'')*+'?")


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
        """The identifier that it spells; "" if it is none, or is not all in sight."""
        known = self.kind in ("word", "quoted") and HOLE not in self.text
        return self.text.strip('"`') if known else ""


def tokenize(sql: str, dialect: str) -> Iterator[Token]:
    pattern = re.compile(_MYSQL if dialect == "mysql" else _STANDARD, re.VERBOSE | re.DOTALL)
    for match in pattern.finditer(sql):
        kind, text = match.lastgroup or "", match[0]
        yield Token(kind, text, text.upper() if kind == "word" else text, match.start())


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
