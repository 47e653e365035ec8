"""Python text to facts. Importing this module imports LibCST, which a warm run must not."""

from __future__ import annotations

import re
from typing import Any

import libcst

from pagelint.source.facts import Module, Unreadable
from pagelint.source.guard import check_depth
from pagelint.source.limits import room_to_recurse
from pagelint.source.python_statements import Statements
from pagelint.source.text import UnreadableError


def parse_python(text: str) -> Module | Unreadable:
    try:
        with room_to_recurse():
            check_depth(text)
            return Module("python", Statements(text).body(_parse(text)))
    except UnreadableError as error:
        return error.placed(text)
    except libcst.ParserSyntaxError as error:
        reason = re.sub(r"^\w+ error: | at byte range .*", "", error.message)
        reason, unsupported = re.subn(r"^unsupported syntax on line \d+: ", "", reason)
        # It can quote a character of the file, which must not act on a terminal.
        reason = "".join(c if c.isprintable() else ascii(c) for c in reason)
        cause = "syntax that LibCST does not support" if unsupported else "syntax error"
        return Unreadable(f"{cause}: {reason}", error.raw_line, error.raw_column + 1)


def _parse(text: str) -> libcst.Module:
    # Each new node checks that it could be printed, which slows the parse and tells us nothing.
    # `NoneType` is the cheapest callable that does nothing.
    base: Any = libcst.CSTNode
    validate, base.__post_init__ = base.__post_init__, type(None)
    try:
        return libcst.parse_module(text)
    finally:
        base.__post_init__ = validate
