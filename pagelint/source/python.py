"""Python text to facts."""

from __future__ import annotations

import re

from pagelint.source.facts import Module, Unreadable
from pagelint.source.guard import check_depth
from pagelint.source.limits import room_to_recurse
from pagelint.source.native import ParseError, parse
from pagelint.source.python_cursor import Cst
from pagelint.source.python_statements import Statements
from pagelint.source.text import UnreadableError


def _checked_tree(text: str) -> Cst:
    try:
        check_depth(text, hasty=True)
        return parse(text)
    except (UnreadableError, ParseError):
        check_depth(text)  # it says best what is wrong with brackets and quotes
        raise


def parse_python(text: str) -> Module | Unreadable:
    try:
        with room_to_recurse():
            return Module("python", Statements(text).body(_checked_tree(text)))
    except UnreadableError as error:
        return error.placed(text)
    except ParseError as error:
        reason = re.sub(r"^\w+ error: | at byte range .*", "", error.message)
        reason, unsupported = re.subn(r"^unsupported syntax on line \d+: ", "", reason)
        # It can quote a character of the file, which must not act on a terminal.
        reason = "".join(c if c.isprintable() else ascii(c) for c in reason)
        cause = "syntax that LibCST does not support" if unsupported else "syntax error"
        return Unreadable(f"{cause}: {reason}", error.row, error.column)
