"""The values that a client sends, as code reads them from a request."""

from __future__ import annotations

from dataclasses import replace

from pagelint.flow.events.pages import SizeRead
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import numbers
from pagelint.flow.python.numbers import CAPPED
from pagelint.flow.values.domain import (
    NONE,
    Const,
    Instance,
    Many,
    Mapping,
    Term,
    Unknown,
    Value,
    string,
    unknown,
)
from pagelint.flow.values.merging import join
from pagelint.flow.values.query import REQUEST
from pagelint.libraries.paging.common import CLIENT
from pagelint.project.hints import IDENTIFIER, PAGE_SIZE
from pagelint.project.symbols import External, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax.usage import path_of

LIBRARY = Library(watches=("falcon",))
# The dictionary of what the client sent. Only what is taken out of it is a number without a cap.
SENT = Term("request.values", flags=REQUEST)
_TELLING = ("GET", "POST", "query_params")
_ON_A_REQUEST = (
    "args",
    "form",
    "values",
    "json",
    "data",
    "query",
    "params",
    "view_args",
    "matchdict",
    "json_body",
    "match_info",
    "path_params",
)


def note_size(frame: Frame, name: str, site: Span, declared: bool = False) -> None:
    if PAGE_SIZE(name) and not IDENTIFIER(name):
        frame.emit(SizeRead(name, declared), site)


def _is_request(owner: Value, node: facts.Node | None) -> bool:
    if isinstance(owner, External):
        return owner.name.endswith(".request")
    return isinstance(owner, Unknown) and last_name(node) in ("request", "req")


@LIBRARY.attribute(*_TELLING, *_ON_A_REQUEST)
def _sent(frame: Frame, owner: Value, name: str, site: Span) -> Value | None:
    if not isinstance(owner, Unknown | External) or site.path != frame.scope.path:
        return None
    node = frame.usage.nodes.get((site.start, site.end))
    telling = name in _TELLING and isinstance(owner, Unknown)
    return SENT if telling or _is_request(owner, getattr(node, "value", None)) else None


@LIBRARY.method("get_json", "json", "form")
def _body(frame: Frame, owner: Value, call: Call) -> Value | None:
    return SENT if _is_request(owner, call.receiver) else None


@LIBRARY.function("json.loads")
def _parsed(frame: Frame, call: Call) -> Value | None:
    source = path_of(call.node(0))
    return SENT if source.endswith(("request.body", "request.data")) else None


@LIBRARY.method("copy", "dict", "to_dict")
def _copy(frame: Frame, owner: Value, call: Call) -> Value | None:
    return SENT if owner == SENT else None


@LIBRARY.method("get", "pop", "__getitem__", "getlist")
def _read(frame: Frame, owner: Value, call: Call) -> Value | None:
    if owner != SENT:
        return None
    if call.name == "getlist":
        return Many(unknown(REQUEST))
    key = string(call.get(0, "key")) or ""
    if (bound := frame.names.get(numbers.checked_name(key))) is not None:
        return numbers.capped(CLIENT, bound)
    note_size(frame, key, call.site)
    default = call.get(1, "default") or NONE
    # A function of the project's that converts the value may cap it too.
    value = (
        CLIENT if isinstance(call.get(2, "type") or NONE, Const | External) else unknown(REQUEST)
    )
    return value if isinstance(default, Const) else join([value, default])


@LIBRARY.method("get_argument", "get_query_argument", "get_body_argument")
def _tornado(frame: Frame, owner: Value, call: Call) -> Value | None:
    is_handler = isinstance(owner, Instance) and frame.index.inherits(
        owner.cls, {"tornado.RequestHandler"}
    )
    return _read(frame, SENT, replace(call, args=call.args[:2])) if is_handler else None


@LIBRARY.method("get_param", "get_param_as_int")
def _falcon(frame: Frame, owner: Value, call: Call) -> Value | None:
    if "falcon" not in frame.machine.packages or not isinstance(owner, Unknown):
        return None
    if call.name == "get_param_as_int" and call.get(3, "max_value") not in (None, NONE):
        return unknown(REQUEST | CAPPED)
    return _read(frame, SENT, replace(call, args=call.args[:1]))


@LIBRARY.method("parse_args")
def _parsed_arguments(frame: Frame, owner: Value, call: Call) -> Value | None:
    """Flask-RESTful's parser, whose types may well cap what it gives."""
    is_ours = frame.imports("flask_restful", "flask_restx") and not frame.imports("argparse")
    return unknown(REQUEST) if is_ours else None


@LIBRARY.attribute("kwargs")
def _from_url(frame: Frame, owner: Value, name: str, site: Span) -> Value | None:
    bases = frame.index.library_bases(owner.cls) if isinstance(owner, Instance) else ()
    return Mapping(rest=Many(unknown(REQUEST))) if any("View" in b for b in bases) else None
