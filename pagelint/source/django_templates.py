"""Lowers a Django template to facts."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from pagelint.source import facts as f
from pagelint.source.django_expressions import Bit, condition, expression, split
from pagelint.source.facts import Node
from pagelint.source.template_blocks import Blocks, Body, quoted, syntax_error
from pagelint.source.text import UnreadableError

_OPENER = re.compile(r"\{[%{#]")
_CLOSERS = {"{%": "%}", "{{": "}}", "{#": "#}"}
_KEY = re.compile(r"(\w++)=(?=.)")
_TRANSLATED = ("blocktrans", "blocktranslate")
_ENDS = {f"end{name}" for name in ("if", "for", "with", "block", "partialdef", *_TRANSLATED)}


class _Token(NamedTuple):
    start: int
    end: int
    # The tag's name; None for `{{ ... }}`.
    name: str | None
    content: Bit


def lower_django(text: str) -> Body:
    tokens = list(_live(_tokens(text)))
    blocks = Blocks(token.name for token in tokens if token.name)
    for token in tokens:
        if token.name is None:
            _variable(blocks, token)
        else:
            _tag(blocks, token, token.name, split(token.content)[1:])
    return blocks.result()


def _tokens(text: str) -> Iterator[_Token]:
    """Tags and variables. Like Django, it takes what isn't closed on its own line for text."""
    # Where each was last found: no stretch of a long line is searched twice.
    found = dict.fromkeys(("\n", *_CLOSERS.values()), -1)

    def following(mark: str, at: int) -> int:
        if found[mark] < at:
            found[mark] = text.find(mark, at) % (len(text) + 1)
        return found[mark]

    at = 0
    while opener := _OPENER.search(text, at):
        start, inside = opener.span()
        close = following(_CLOSERS[opener[0]], inside)
        if close >= following("\n", inside):
            at = start + 1
            continue
        at = close + 2
        if opener[0] != "{#":
            content = text[inside:close].lstrip()
            name = "".join(content.split(None, 1)[:1]) if opener[0] == "{%" else None
            yield _Token(start, at, name, Bit(content.rstrip(), close - len(content)))


def _is_verbatim(token: _Token) -> bool:
    # Django's lexer wants a space after the word, and no other blank.
    return token.name is not None and token.content.text.partition(" ")[0] == "verbatim"


def _live(tokens: Iterator[_Token]) -> Iterator[_Token]:
    """Leave out `comment` and `verbatim`, with all that is in them."""
    for token in tokens:
        if token.name == "comment" or _is_verbatim(token):
            _skip(tokens, token)
        else:
            yield token


def _skip(tokens: Iterator[_Token], opening: _Token) -> None:
    is_comment = opening.name == "comment"
    closing = "endcomment" if is_comment else "end" + opening.content.text
    for token in tokens:
        if token.name and token.content.text == closing:
            return
        if is_comment and _is_verbatim(token):
            _skip(tokens, token)
    raise syntax_error(f"'{opening.name}' is never closed", opening.start)


def _variable(blocks: Blocks, token: _Token) -> None:
    content = token.content
    if blocks.innermost not in _TRANSLATED:
        try:
            blocks.add(expression(content))
        except UnreadableError:
            # A library's block tag may take what is in it as plain text.
            if not blocks.under_foreign:
                raise
    elif content.text.isidentifier():
        # Here Django looks the whole text up as one name: no dots, no filters.
        blocks.add(f.Name(content.start, content.end, content.text))


def _tag(blocks: Blocks, token: _Token, name: str, bits: list[Bit]) -> None:
    start, end = token.start, token.end
    if name in _ENDS:
        blocks.close(name[3:], start, end)
    elif name == "elif" and blocks.in_foreign:
        blocks.foreign(_other(token, name, bits))
    elif name in ("if", "elif"):
        blocks.branch(name, start, condition(bits, token.content.end))
    elif name in ("else", "empty"):
        blocks.otherwise(name, start, ("if",) if name == "else" else ("for",))
    elif name == "for":
        _loop(blocks, start, bits)
    elif name == "with":
        rest = deque(bits)
        bindings = _bindings(rest)
        if rest or not bindings:
            raise syntax_error("'with' takes assignments such as name=value", start)
        blocks.open(name, start, lambda c: [f.Scope(c.start, c.end, bindings, c.body)])
    elif name in _TRANSLATED:
        _translated(blocks, name, start, deque(bits))
    elif name == "include" and bits:
        blocks.add(_include(start, end, deque(bits)))
    elif name == "extends" and len(bits) == 1:
        blocks.add(f.Extends(start, end, expression(bits[0])))
    elif name == "block" and len(bits) == 1:
        blocks.open(name, start, lambda c: [f.Block(c.start, c.end, bits[0].text, c.body)])
    elif name == "partialdef" and len(bits) in (1, 2):
        _partial(blocks, start, bits)
    elif name == "partial" and len(bits) == 1 and "partialdef" in blocks.names:
        named = f.Constant(bits[0].start, bits[0].end, f"#{bits[0].text}")
        blocks.add(f.Include(start, end, named, (), False))
    elif name in ("include", "extends", "block", "partialdef"):
        raise syntax_error(f"'{name}' takes one name", start)
    elif not name:
        raise syntax_error("the tag is empty", start)
    elif name != "plural" or blocks.innermost not in _TRANSLATED:
        blocks.foreign(_other(token, name, bits))


def _partial(blocks: Blocks, start: int, bits: list[Bit]) -> None:
    kind: Literal["partial", "inline"] = "inline" if len(bits) == 2 else "partial"
    blocks.open(
        "partialdef", start, lambda c: [f.Block(c.start, c.end, bits[0].text, c.body, kind)]
    )


def _loop(blocks: Blocks, start: int, bits: list[Bit]) -> None:
    if bits and bits[-1].text == "reversed":
        bits = bits[:-1]
    if len(bits) < 3 or bits[-2].text != "in":
        raise syntax_error("'for' takes the form 'for x in y'", start)
    names = [
        f.Name(bit.start + name.start(), bit.start + name.end(), name[0])
        for bit in bits[:-2]
        for name in re.finditer(r"[^,]+", bit.text)
    ]
    if not names:
        raise syntax_error("'for' takes the form 'for x in y'", start)
    target: Node = names[0]
    if len(names) > 1:
        target = f.Display(target.start, names[-1].end, "tuple", tuple(names))
    rows = expression(bits[-1])
    blocks.open("for", start, lambda c: [f.For(c.start, c.end, target, rows, c.body, c.otherwise)])


def _keyword(bit: Bit) -> f.Keyword | None:
    key = _KEY.match(bit.text)
    if not key:
        return None
    return f.Keyword(bit.start, bit.end, key[1], expression(bit.after(key.end())))


def _bindings(bits: deque[Bit]) -> tuple[f.Keyword, ...]:
    """Take the leading `a=x b=y`, or the older `x as a and y as b`."""
    found = []
    while bits:
        if keyword := _keyword(bits[0]):
            found.append(keyword)
            bits.popleft()
        elif len(bits) > 2 and bits[1].text == "as":
            value, _, name = bits.popleft(), bits.popleft(), bits.popleft()
            found.append(f.Keyword(value.start, name.end, name.text, expression(value)))
            if bits and bits[0].text == "and":
                bits.popleft()
        else:
            break
    return tuple(found)


def _translated(blocks: Blocks, name: str, start: int, bits: deque[Bit]) -> None:
    bindings: list[f.Keyword] = []
    after: list[Node] = []
    while bits:
        option = bits.popleft().text
        if option in ("with", "count"):
            bindings += _bindings(bits)
        elif option == "context" and bits:
            blocks.add(expression(bits.popleft()))
        elif option == "asvar" and bits:
            bit = bits.popleft()
            target, value = f.Name(bit.start, bit.end, bit.text), f.Other(bit.start, bit.end, ())
            after.append(f.Assign(bit.start, bit.end, (target,), value, None))
    blocks.open(name, start, lambda c: [f.Scope(c.start, c.end, tuple(bindings), c.body), *after])


def _include(start: int, end: int, bits: deque[Bit]) -> f.Include:
    template, only = expression(bits.popleft()), False
    bindings: list[f.Keyword] = []
    while bits:
        option = bits.popleft()
        if option.text == "with":
            bindings += _bindings(bits)
        elif option.text == "only":
            only = True
        else:
            raise syntax_error(f"'include' has no option {quoted(option.text)}", option.start)
    return f.Include(start, end, template, tuple(bindings), only)


def _other(token: _Token, name: str, bits: list[Bit]) -> f.Tag:
    target = None
    # `cycle` has "silent" after its target.
    tail = -3 if name == "cycle" and bits and bits[-1].text == "silent" else -2
    if len(bits) >= -tail and bits[tail].text == "as":
        target, bits = bits[tail + 1].text, bits[:tail]
    args, keywords = [], []
    for bit in bits:
        with suppress(UnreadableError):
            if keyword := _keyword(bit):
                keywords.append(keyword)
            else:
                args.append(expression(bit))
    return f.Tag(token.start, token.end, name, tuple(args), tuple(keywords), target)
