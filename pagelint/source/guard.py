"""Refuses Python that is nested too deeply, before LibCST's parser overflows its stack on it.

This is a scan of the tokens and no parse, so it holds for syntax of any Python version.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

from pagelint.source.limits import MAX_CHAIN, MAX_NESTING, TOO_DEEP, TOO_LONG
from pagelint.source.text import UnreadableError

_KEYWORDS = "and|or|not|if|else|in|is|await|async|lambda|for|yield"
# A keyword may follow a number with no blank, as in `1if a`.
_NUMBER = r"0[xXoObB][\da-fA-F_]++|\d[\d_]*+\.?[\d_]*+(?:[eE][-+]?[\d_]++)?[jJ]?"
# One match passes over whatever adds no depth and ends in a token that does.
# Groups repeat inside `(?>...)`: early releases of Python 3.11 get `(...)*+` wrong.
_TOKEN = re.compile(
    rf"""(?>(?: [ \t]++ | (?!(?:{_KEYWORDS})\b|\d)\w++(?!['"]) | {_NUMBER} | \#.*+ | \\\n )*)
    (?: (?P<link>[-+%@&|^~.]|\*\*?|//?|<<|>>|:=)
      | (?P<open>[(\[{{])
      | (?P<close>[)\]}}])
      | (?P<comma>[,;])
      | (?P<line>\n(?>(?:[ \t\f]*+(?:\#.*+)?\n)*)(?>(?:[ \t]*+\f|\\\n)*)(?P<indent>[ \t]*+))
      | (?P<colon>:)
      | (?P<word>(?:{_KEYWORDS})\b)
      | (?P<string>\w*+(?P<quote>'''|\"\"\"|'|"))
      | (?P<end>\Z)
      | . )""",
    re.VERBOSE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_FORMATTED = {"f", "fr", "rf", "t", "tr", "rt"}
# A string on one line. It holds nothing but names in its braces, should it be an f-string.
_PLAIN_STRING = "|".join(
    rf"{q}(?!{q}{q})(?>(?:[^{q}\\{{\n]++|\\[^{{}}\n]|\{{[\w.]*+\}})*){q}" for q in "'\""
)


def _balanced(depth: int, stops: str = "") -> str:
    """A pattern for code with plain strings, and with brackets that pair up so deep at most."""
    brackets = rf"|[(\[{{]{_balanced(depth - 1)}[)\]}}]" if depth else ""
    return rf"""(?>(?:[^()\[\]{{}}'"\#\\{stops}]++|{_PLAIN_STRING}|\#.*+{brackets})*)"""


# An ordinary statement, which needs no scan: it has fewer links than characters.
_SHALLOW_LINE = re.compile(_balanced(6, r"\n") + r"(?=\n)")


@cache
def _string_text(quote: str, formatted: bool = False, spec: bool = False) -> re.Pattern[str]:
    """Matches up to the closing quote or, in an f-string, up to the next field."""
    mark = quote[0]
    stops = ("{}" if spec else "{" if formatted else "") + ("\n" if mark == quote else "")
    pieces = [rf"[^\\{mark}{stops}]++", r"\\[^{}]?"]
    if mark != quote:
        pieces.append(f"{mark}(?!{mark}{mark})")
    if formatted and not spec:
        pieces.append(r"\{\{")
    return re.compile(f"(?>(?:{'|'.join(pieces)})*)")


def check_depth(text: str, hasty: bool = False) -> None:
    """Raise `UnreadableError` past a limit, or where brackets or quotes don't pair up.

    If `hasty`, it may miss a bracket that is closed by one of another kind.
    """
    _Scan(text, hasty).code(0, 0, "")


@dataclass
class _Scan:
    text: str
    hasty: bool

    def code(self, at: int, nesting: int, closer: str, quote: str = "") -> tuple[int, int]:
        """Scan to `closer`, and give the offset after it and the longest chain on the way.

        `quote` is that of the f-string whose field this is.
        """
        if nesting > MAX_NESTING:
            raise UnreadableError(TOO_DEEP, at - 1)
        text, opened = self.text, at - 1
        # `links` counts the current item's own chain and `inner` the longest in its brackets.
        longest = links = inner = 0
        # Commas after `lambda`, `for` and `yield` don't end the item.
        awaited: list[str] = []
        # The indentation of each open block, and the `elif`s that led up to it.
        blocks = [(0, 0)]
        while token := _TOKEN.match(text, at):
            at, kind = token.end(), token.lastgroup
            if kind == "link":
                links += 1
            elif kind == "open":
                at, chain = self.code(at, nesting + 1, _CLOSERS[text[at - 1]])
                links += 1
                inner = max(inner, chain)
            elif kind == "close":
                if text[at - 1] != closer:
                    raise UnreadableError(f"syntax error: unmatched '{text[at - 1]}'", at - 1)
                return at, max(longest, links + inner)
            elif kind == "comma":
                if not awaited:
                    longest = max(longest, links + inner)
                    links = inner = 0
            elif kind == "line":
                if not closer:
                    awaited.clear()
                    links, inner = self.line(blocks, len(token["indent"]), at), 0
                    if self.hasty and (
                        line := _SHALLOW_LINE.match(text, at, at + MAX_CHAIN - links)
                    ):
                        at = line.end()
            elif kind == "string":
                at, chain = self.string(token, nesting)
                links += 1
                inner = max(inner, chain)
            elif kind == "word":
                links += 1
                word = token["word"]
                if word in ("lambda", "for", "yield"):
                    awaited.append(word)
                elif word == "in" and awaited[-1:] == ["for"]:
                    awaited.pop()
            elif kind == "colon":
                if awaited[-1:] == ["lambda"]:
                    awaited.pop()
                elif quote:
                    at, chain = self.fields(at, nesting, quote, spec=True)
                    return at, max(longest, links + inner, chain)
            elif kind == "end":
                break
            if links + inner > MAX_CHAIN:
                raise UnreadableError(TOO_LONG, at - 1)
        if closer:
            raise UnreadableError(f"syntax error: '{text[opened]}' was never closed", opened)
        return at, longest

    def line(self, blocks: list[tuple[int, int]], indent: int, at: int) -> int:
        """Note the start of a logical line, and give the number of `elif`s that it hangs on."""
        while blocks[-1][0] > indent:
            blocks.pop()
        if blocks[-1][0] < indent:
            blocks.append((indent, blocks[-1][1]))
            if len(blocks) > MAX_NESTING:
                raise UnreadableError(TOO_DEEP, at)
        if self.text.startswith(("elif", "else"), at):
            blocks[-1] = indent, blocks[-1][1] + 1
        else:
            blocks[-1] = indent, blocks[-2][1] if indent else 0
        return blocks[-1][1]

    def string(self, token: re.Match[str], nesting: int) -> tuple[int, int]:
        quote, at = token["quote"], token.end()
        if token["string"][: -len(quote)].lower() in _FORMATTED:
            return self.fields(at, nesting, quote, spec=False)
        end = self.skip(_string_text(quote), at)
        if not self.text.startswith(quote, end):
            raise UnreadableError("syntax error: the string is never closed", token.start("string"))
        return end + len(quote), 0

    def fields(self, at: int, nesting: int, quote: str, spec: bool) -> tuple[int, int]:
        """Scan the rest of an f-string, or of a format specification in it."""
        start, longest = at - 1, 0
        closer = "}" if spec else quote
        while True:
            at = self.skip(_string_text(quote, True, spec), at)
            if self.text.startswith(closer, at):
                return at + len(closer), longest
            if self.text.startswith("{", at):
                at, chain = self.code(at + 1, nesting + 1, "}", quote)
                longest = max(longest, chain)
            elif spec and self.text.startswith("\n", at):
                at += 1
            else:
                raise UnreadableError("syntax error: the string is never closed", start)

    def skip(self, pattern: re.Pattern[str], at: int) -> int:
        found = pattern.match(self.text, at)
        return found.end() if found else at
