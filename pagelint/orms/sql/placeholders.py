"""Brings placeholders of every style, and the holes in a string, to one form that parses."""

from __future__ import annotations

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import lru_cache

from pagelint.flow.python.strings import HOLE
from pagelint.orms.sql.tokens import Token, Words, statements, unparse

MARKER = re.compile(r"_pgl(\d{1,9})_")
# The first words of the statements that read or write rows.
_VERBS = frozenset(["SELECT", "WITH", "INSERT", "REPLACE", "UPDATE", "DELETE", "TRUNCATE", "("])
# A value or a name must follow these. After anything else, a hole is a piece of a clause.
_OPENERS = frozenset(
    """SELECT DISTINCT FROM JOIN INTO UPDATE TABLE ONLY USING SET WHERE HAVING ON AND OR NOT BY
    LIMIT OFFSET NEXT FIRST IN IS LIKE ILIKE MATCH GLOB REGEXP BETWEEN CASE WHEN THEN ELSE AS
    VALUES RETURNING INTERVAL ESCAPE ZONE TRUNCATE""".split()  # noqa: SIM905
)
_STRICT = frozenset(["IMMEDIATE", "EXCLUSIVE", "SERIALIZABLE", "REPEATABLE"])
_CLAUSES = re.compile(r"(?<=\0)(?=(?:ORDER|GROUP|LIMIT|OFFSET|WHERE|AND|OR)$)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Slot:
    """What a marker stands for: holes of the string, or a parameter by its place or name."""

    holes: tuple[int, ...] = ()
    parameter: int | str | None = None
    # It is the value of a LIMIT or OFFSET.
    pages: bool = False


@dataclass(slots=True)
class Statement:
    sql: str
    # Pieces of it are out of sight, and may hold any clause.
    opaque: bool = False
    # It is a REPLACE, written here as an INSERT.
    replaces: bool = False
    # As it is written, on one line; and the number of the first hole in it.
    text: str = ""
    first_hole: int = 0


@dataclass(slots=True)
class Script:
    statements: list[Statement] = field(default_factory=list)
    slots: list[Slot] = field(default_factory=list)
    # How many of the parameters are taken in their order.
    positions: int = 0
    # It keeps other writers out until the transaction ends.
    locks: bool = False


@lru_cache(maxsize=512)
def prepare(sql: str, dialect: str) -> Script:
    """The statements in a string that read or write rows, with a marker for each slot."""
    script = Script()
    holes = [match.start() for match in re.finditer(HOLE, sql)]
    for tokens in statements(sql, dialect):
        keys = [token.key for token in tokens]
        if keys[0] in _VERBS and len(keys) > 1:
            script.statements.append(_Writer(script, holes, dialect).write(tokens))
        elif keys[0] == "COPY" and "STDIN" in keys and (table := Words.of(tokens).name(1)[0]):
            script.statements.append(Statement(f'INSERT INTO "{table}" DEFAULT VALUES'))
        locking = keys[0] in ("BEGIN", "SET") and not _STRICT.isdisjoint(keys)
        script.locks |= locking or keys[0] == "LOCK" or any("ADVISORY" in key for key in keys)
    return script


class _Writer:
    def __init__(self, script: Script, holes: list[int], dialect: str) -> None:
        self.script = script
        self.holes = holes
        self.dialect = dialect
        self.words: list[str] = []
        self.opaque = False
        self.wants_value = True
        self.clause = ""

    def write(self, tokens: list[Token]) -> Statement:
        end = 0
        for token in [part for whole in tokens for part in _unglued(whole)]:
            self.words.append(" " if token.start > end else "")
            self.words.append(self._rewritten(token))
            end = token.end
        replaces = tokens[0].key == "REPLACE"
        sql = "".join(self.words).strip()
        sql = "INSERT" + sql[len("REPLACE") :] if replaces else sql
        first_hole = bisect_left(self.holes, tokens[0].start)
        return Statement(sql, self.opaque, replaces, unparse(tokens), first_hole)

    def _rewritten(self, token: Token) -> str:
        if token.text == f"${HOLE}":  # numbered by the code, as it adds each parameter
            return self._marker(parameter=self._parameter("%s"))
        if HOLE in token.text:
            if token.kind == "word" and not self.wants_value:
                self.opaque = True
                return " "
            first, last = (bisect_left(self.holes, at) for at in (token.start, token.end))
            return self._marker(holes=tuple(range(first, last)))
        if token.kind == "placeholder" and (parameter := self._parameter(token.text)) is not None:
            return self._marker(parameter=parameter)
        if token.key in ("SELECT", "WHERE", "BY", "LIMIT", "OFFSET", "FETCH", "SET", "VALUES"):
            self.clause = token.key
        if token.kind == "word":
            self.wants_value = token.key in _OPENERS
        elif token.key == "*":  # a product if a value came before it, and else every column
            self.wants_value = not self.wants_value
        else:
            closes = token.kind in ("string", "quoted", "body") or token.key in (")", "]")
            self.wants_value = not closes
        return "%" if token.text == "%%" else token.text

    def _parameter(self, text: str) -> int | str | None:
        # PostgreSQL has operators written `?` and slices `[a:b]`; MySQL has variables `@a`.
        if (text[0] != "%" and not self.wants_value) or (text[0], self.dialect) == ("@", "mysql"):
            return None
        name = text[2:-2] if text[0] == "%" else text[1:]
        if not name:
            self.script.positions += 1
            return self.script.positions - 1
        return int(name) - 1 if re.fullmatch(r"[0-9]{1,9}", name) else name

    def _marker(self, holes: tuple[int, ...] = (), parameter: int | str | None = None) -> str:
        slots = self.script.slots
        slots.append(Slot(holes, parameter, self.clause in ("LIMIT", "OFFSET", "FETCH")))
        self.wants_value = False
        return f" _pgl{len(slots) - 1}_ "


def _unglued(token: Token) -> list[Token]:
    """A hole may end in the space that the keyword after it needs."""
    match = _CLAUSES.search(token.text) if token.kind == "word" and HOLE in token.text else None
    if match is None:
        return [token]
    hole, keyword = token.text[: match.start()], token.text[match.start() :]
    at = token.start + len(hole)
    return [Token("word", hole, hole, token.start), Token("word", keyword, keyword.upper(), at)]
