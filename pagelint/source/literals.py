"""The values of number and string literals, worked out without a warning or an error."""

from __future__ import annotations

import math
import re

from pagelint.source.facts import Constant, Node, Other

_ESCAPE = re.compile(
    r"""\\(?: ([0-7]{1,3}) | [\n\\'"abfnrtv] | N\{[-\w ]+\}
            | x[\da-fA-F]{2} | u[\da-fA-F]{4} | U[\da-fA-F]{8} )""",
    re.ASCII | re.VERBOSE,
)


def _escaped(escape: re.Match[str]) -> str:
    if escape[1]:
        return chr(int(escape[1], 8))
    try:
        return escape[0].encode().decode("unicode_escape")
    except UnicodeDecodeError:
        return escape[0]


def unescape(text: str) -> str:
    return _ESCAPE.sub(_escaped, text) if "\\" in text else text


def number(start: int, end: int, spelling: str, base: int | None) -> Node:
    """An integer in `base` or, with None, a float; `Other` if it doesn't fit 64 bits."""
    try:
        value = float(spelling) if base is None else int(spelling, base)
    except ValueError:
        return Other(start, end, ())
    fits = math.isfinite(value) if base is None else abs(value) < 1 << 64
    return Constant(start, end, value) if fits else Other(start, end, ())
