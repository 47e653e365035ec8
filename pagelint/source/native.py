"""Calls LibCST's native parser without the rest of LibCST.

The parser looks up each node's class in the module `libcst`, so for a moment a stand-in takes that
name. LibCST's own classes take longer to import than a file takes to parse, and they check that
they could be printed, which is slow and tells us nothing.
"""

from __future__ import annotations

import sys
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Literal

from pagelint.source.limits import is_owned
from pagelint.source.python_cursor import Cst

# The fields that the parser leaves out of a node when the source has nothing for them.
OPTIONAL = (
    *("annotation", "asname", "asynchronous", "cause", "comma", "default", "exc"),
    *("finalbody", "format_spec", "guard", "inner_for_in", "keyword", "lower", "lpar", "module"),
    *("msg", "name", "orelse", "pattern", "rest", "returns", "rpar", "second_colon", "star"),
    *("star_arg", "star_kwarg", "step", "type", "type_parameters", "upper", "value"),
)
# Two nodes in three are of these classes, and only whether there is one is ever asked.
_BLANK = (
    *("SimpleWhitespace", "ParenthesizedWhitespace", "TrailingWhitespace", "EmptyLine"),
    *("Newline", "Comment", "Comma", "Dot", "AssignEqual", "LeftParen", "RightParen"),
    *("LeftSquareBracket", "RightSquareBracket", "LeftCurlyBrace", "RightCurlyBrace"),
)


class ParseError(Exception):
    """With the arguments of LibCST's `ParserSyntaxError`."""

    def __init__(self, message: str, *, raw_line: int, raw_column: int, **_: object) -> None:
        super().__init__(message)
        self.message, self.row, self.column = message, raw_line, raw_column + 1


def _node_class(name: str) -> type:
    if not name[0].isupper():
        raise AttributeError(name)
    made = vars(_STAND_IN)[name] = type(name, (SimpleNamespace,), dict.fromkeys(OPTIONAL))
    return made


_STAND_IN = module_from_spec(ModuleSpec("libcst", None))
vars(_STAND_IN).update(__getattr__=_node_class, ParserSyntaxError=ParseError)
# `"".format` is the quickest callable that takes any keywords, and it keeps none of them.
vars(_STAND_IN).update(dict.fromkeys(_BLANK, "".format))
# The parser imports the module anew for each node, through its caller's `__import__`, and then
# takes it from `sys.modules`. So it is called from a function whose `__import__` does nothing.
_CALL = FunctionType(
    (lambda function, text: function(text)).__code__, {"__builtins__": {"__import__": "".format}}
)


def parse(text: str, what: Literal["module", "expression"] = "module") -> Cst:
    """LibCST's tree. Raises `ParseError`."""
    if not is_owned():
        return _parse_with_real_classes(text, what)
    parser, real = _parser(), sys.modules.get("libcst")
    sys.modules["libcst"] = _STAND_IN
    try:
        return _CALL(getattr(parser, f"parse_{what}"), text)
    finally:
        if real is None:
            del sys.modules["libcst"]
        else:
            sys.modules["libcst"] = real


@cache
def _parser() -> ModuleType:
    name = "libcst.native"
    if name not in sys.modules:
        package = find_spec("libcst")
        spec = package and PathFinder.find_spec(name, package.submodule_search_locations)
        if spec is None or spec.loader is None:
            raise ModuleNotFoundError(f"No module named {name!r}")
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.modules[name] = module  # it can only be loaded once
    return sys.modules[name]


def _parse_with_real_classes(text: str, what: str) -> Cst:
    import libcst

    try:
        return getattr(libcst, f"parse_{what}")(text)
    except libcst.ParserSyntaxError as error:
        row, column = error.raw_line, error.raw_column
        raise ParseError(error.message, raw_line=row, raw_column=column) from None
