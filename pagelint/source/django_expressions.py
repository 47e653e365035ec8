"""The expressions of Django's templates: variables with filters, and conditions."""

from __future__ import annotations

import re
from collections import deque
from typing import NamedTuple

from pagelint.source import facts as f
from pagelint.source.facts import Node
from pagelint.source.limits import MAX_CHAIN, TOO_LONG
from pagelint.source.literals import number
from pagelint.source.template_blocks import quoted, syntax_error
from pagelint.source.text import UnreadableError

_STRING = r"""(?:"(?>(?:[^"\\]|\\.)*)"|'(?>(?:[^'\\]|\\.)*)')"""
_ATOM = re.compile(rf"_\((?P<translated>{_STRING})\)|(?P<string>{_STRING})|[-+.\w]++")
_FILTER = re.compile(r"\s*+\|\s*+(\w++)(:?)")
_NUMBER = re.compile(r"[-+]?(?:(?P<integer>\d++)|(?:\d*+\.)?\d++(?:[eE][-+]?\d++)?)")
# An unclosed quote runs to the end of the tag, which keeps the search linear.
_BIT = re.compile(r"""(?>(?:[^\s'"]++|"(?>(?:[^"\\]|\\.)*)"?|'(?>(?:[^'\\]|\\.)*)'?)+)""")
_SINGLETONS = {"True": True, "False": False, "None": None}
_NOT = 3
_POWERS = {"or": 1, "and": 2, "in": 4, "not in": 4} | dict.fromkeys(
    ("is", "is not", "==", "!=", "<", "<=", ">", ">="), 5
)


class Bit(NamedTuple):
    """A piece of a tag, and its offset in the template."""

    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def after(self, length: int) -> Bit:
        return Bit(self.text[length:], self.start + length)


def split(content: Bit) -> list[Bit]:
    """Split at blanks outside quotes."""
    return [Bit(bit[0], content.start + bit.start()) for bit in _BIT.finditer(content.text)]


def expression(bit: Bit) -> Node:
    value, at = _atom(bit, 0)
    while at < len(bit.text):
        found = _FILTER.match(bit.text, at)
        if not found:
            raise syntax_error(f"{quoted(bit.text)} is no expression", bit.start + at)
        at, args = found.end(), []
        if found[2]:
            argument, at = _atom(bit, at)
            args.append(argument)
        value = f.Filter(bit.start, bit.start + at, value, found[1], tuple(args), ())
    return value


def _atom(bit: Bit, at: int) -> tuple[Node, int]:
    found = _ATOM.match(bit.text, at)
    start = bit.start + at
    if not found:
        raise syntax_error(f"{quoted(bit.text)} is no expression", start)
    end = bit.start + found.end()
    if string := found["translated"] or found["string"]:
        quote = string[0]
        text = string[1:-1].replace("\\" + quote, quote).replace("\\\\", "\\")
        return f.Constant(start, end, text), found.end()
    if numeral := _NUMBER.fullmatch(found[0]):
        return number(start, end, found[0], 10 if numeral["integer"] else None), found.end()
    return _lookups(found[0], start), found.end()


def _lookups(dotted: str, start: int) -> Node:
    first, *names = dotted.split(".")
    end = start + len(first)
    value: Node = f.Name(start, end, first)
    if first in _SINGLETONS:
        value = f.Constant(start, end, _SINGLETONS[first])
    for name in names:
        end += 1 + len(name)
        if name.isdecimal():
            value = f.Subscript(start, end, value, number(end - len(name), end, name, 10))
        else:
            value = f.Attribute(start, end, value, name)
    return value


def condition(bits: list[Bit], end: int) -> Node:
    """The test of an `if` or `elif` whose tag ends at `end`."""
    words: deque[Bit] = deque()
    for bit in bits:
        if words and (words[-1].text, bit.text) in (("is", "not"), ("not", "in")):
            words[-1] = Bit(f"{words[-1].text} {bit.text}", words[-1].start)
        else:
            words.append(bit)
    words.append(Bit("", end))
    test = _operation(words, 0, 0)
    if words[0].text:
        raise syntax_error(f"expected an operator, found {quoted(words[0].text)}", words[0].start)
    return test


def _operation(words: deque[Bit], floor: int, depth: int) -> Node:
    word = words.popleft()
    if depth > MAX_CHAIN:
        raise UnreadableError(TOO_LONG, word.start)
    if not word.text or word.text in _POWERS:
        raise syntax_error("the condition lacks an operand", word.start)
    if word.text == "not":
        operand = _operation(words, _NOT, depth + 1)
        left: Node = f.Unary(word.start, operand.end, "not", operand)
    else:
        left = expression(word)
    while (power := _POWERS.get(op := words[0].text, 0)) > floor:
        operands = [left]
        # Comparisons don't chain as Python's do: `a == b == c` is `(a == b) == c`.
        while words[0].text == op and (power < _NOT or len(operands) == 1):
            words.popleft()
            operands.append(_operation(words, power, depth + 1))
        span = left.start, operands[-1].end
        if power < _NOT:
            left = f.Boolean(*span, "and" if op == "and" else "or", tuple(operands))
        else:
            left = f.Compare(*span, (op,), tuple(operands))
    return left
