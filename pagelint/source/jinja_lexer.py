"""Splits a Jinja template, with the default delimiters, into tags and those into tokens."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pagelint.source.limits import MAX_NESTING, TOO_DEEP
from pagelint.source.template_blocks import quoted, syntax_error
from pagelint.source.text import UnreadableError

_OPENER = re.compile(r"\{(?:%[-+]?\s*+(?P<raw>raw)\s*+-?%\}|[%{#][-+]?)")
_END_RAW = re.compile(r"\{%[-+]?\s*+endraw\s*+[-+]?%\}")
_CLOSERS = {"{%": re.compile(r"\s*+([-+]?%\})"), "{{": re.compile(r"\s*+(-?\}\})")}
_DIGITS = r"\d++(?>(?:_\d++)*)"
_TOKEN = re.compile(
    rf"""\s*+(?:
        (?P<float>(?<!\.){_DIGITS}(?:(?:\.{_DIGITS})?e[-+]?{_DIGITS}|\.{_DIGITS}))
      | (?P<integer>0b(?>(?:_?[01])+)|0o(?>(?:_?[0-7])+)|0x(?>(?:_?[\da-f])+)|{_DIGITS})
      | (?P<name>(?>(?:\w|[^\x00-\x7f\s])+))
      | (?P<string>"(?>(?:[^"\\]|\\.)*)"|'(?>(?:[^'\\]|\\.)*)')
      | (?P<operator>//|\*\*|[=!<>]=|[-+/*%~\[\](){{}}<>=.:|,;])
      | (?P<stray>.|\Z) )""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_BRACKETS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    # A group of `_TOKEN`, or "end" for the delimiter that ends the tag.
    kind: str
    text: str
    start: int
    end: int


class Markup(NamedTuple):
    """`{% ... %}` or `{{ ... }}`. The last token is its closing delimiter."""

    start: int
    is_tag: bool
    tokens: list[Token]


def markup(text: str) -> Iterator[Markup]:
    at = 0
    while opener := _OPENER.search(text, at):
        start, mark = opener.start(), opener[0][:2]
        if opener["raw"]:
            closer = _END_RAW.search(text, opener.end())
            if not closer:
                raise syntax_error("'raw' is never closed", start)
            at = closer.end()
        elif mark == "{#":
            at = text.find("#}", opener.end()) + 2
            if at < 2:
                if text[opener.end() :] in ("", "\n"):
                    return  # Jinja lets this one pass
                raise syntax_error("the comment is never closed", start)
        else:
            tokens = list(_tokens(text, start, opener.end()))
            at = tokens[-1].end
            yield Markup(start, mark == "{%", tokens)


def _tokens(text: str, start: int, at: int) -> Iterator[Token]:
    mark = text[start : start + 2]
    closer = _CLOSERS[mark]
    brackets: list[str] = []
    while brackets or not (end := closer.match(text, at)):
        found = _TOKEN.match(text, at)
        assert found and found.lastgroup  # "stray" matches anything
        kind, at = found.lastgroup, found.end()
        token = Token(kind, found[kind], found.start(kind), at)
        if not token.text:
            raise syntax_error(f"'{mark}' is never closed", start)
        if token.text in _BRACKETS:
            brackets.append(_BRACKETS[token.text])
            if len(brackets) > MAX_NESTING:
                raise UnreadableError(TOO_DEEP, token.start)
        elif brackets and token.text == brackets[-1]:
            brackets.pop()
        elif kind == "stray" or token.text in (")", "]", "}"):
            raise syntax_error(f"unexpected {quoted(token.text)}", token.start)
        yield token
    yield Token("end", end[1], *end.span(1))
