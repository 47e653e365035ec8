"""Python text to facts. Importing this module imports LibCST, which a warm run must not."""

from __future__ import annotations

import re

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
            return Module("python", Statements(text).body(libcst.parse_module(text)))
    except UnreadableError as error:
        return error.placed(text)
    except libcst.ParserSyntaxError as error:
        reason = re.sub(r"^\w+ error: | at byte range .*", "", error.message)
        return Unreadable(f"syntax error: {reason}", error.raw_line, error.raw_column + 1)
    except libcst.CSTValidationError as error:
        return Unreadable(f"syntax error: {error}")
