"""Python text to facts. Importing this module imports LibCST, which a warm run must not."""

from __future__ import annotations

import re
from dataclasses import MISSING, fields, is_dataclass
from types import SimpleNamespace

import libcst

from pagelint.source.facts import Module, Unreadable
from pagelint.source.guard import check_depth
from pagelint.source.limits import is_owned, room_to_recurse
from pagelint.source.python_statements import Statements
from pagelint.source.text import UnreadableError

_NODES = {
    name: kind
    for name, kind in vars(libcst).items()
    if isinstance(kind, type) and issubclass(kind, libcst.CSTNode) and is_dataclass(kind)
    if name not in ("CSTNode", "Module")
}
_PLAIN = {
    name: type(
        name,
        (SimpleNamespace,),
        {field.name: field.default for field in fields(kind) if field.default is not MISSING},
    )
    for name, kind in _NODES.items()
}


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
    """The parser looks up each node's class in `libcst`, so for a moment plain ones stand there.

    Its own are frozen and check that they could be printed, which is slow and tells us nothing.
    """
    if not is_owned():
        return libcst.parse_module(text)
    vars(libcst).update(_PLAIN)
    try:
        return libcst.parse_module(text)
    finally:
        vars(libcst).update(_NODES)
