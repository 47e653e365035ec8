"""What a filter compares with, and where that value comes from."""

from __future__ import annotations

from collections.abc import Iterable

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    Const,
    FieldValue,
    Items,
    Many,
    Row,
    Term,
    Value,
    operand,
    options,
    unknown,
)
from pagelint.flow.values.query import DECODED, UNCAPPED, USER, Condition, Operand, Query
from pagelint.project.symbols import External, last_name
from pagelint.source import facts
from pagelint.source.places import Span

_CURRENT_USERS = (".current_user", "flask.g.user", "flask.g.current_user")


LIBRARY = Library()


@LIBRARY.function("*.b64decode", "*.urlsafe_b64decode", "*.urlsafe_base64_decode")
def _decode(frame: Frame, call: Call) -> Value:
    return unknown(call.flags & ~UNCAPPED | DECODED)


def compared(value: Value, site: Span | None) -> Operand:
    found = operand(value, site)
    # As in `cursor = None` before a loop: the constant is only what the value starts as.
    telling = next((one for one in options(value) if type(one) is not Const), None)
    while isinstance(telling, Term) and telling.name.endswith(("Subquery", "uple", "uple_")):
        telling = telling.get(0)
    if isinstance(telling, Term):
        telling = telling.get(None, "query")
    if isinstance(telling, Row | FieldValue):
        found.kind, found.model, found.field = "row", telling.model, getattr(telling, "field", "")
    elif isinstance(telling, Items):
        found.kind, found.single = "list", telling is value and len(telling.items) == 1
    elif isinstance(telling, External):
        if any(f"{name}." in f"{telling.dotted}." for name in _CURRENT_USERS):
            found.flags |= USER
    elif isinstance(telling, Query | Many):
        query = telling.query if isinstance(telling, Many) else telling
        if query is not None:
            # A limit bounds it as a list does.
            found.kind = "subquery" if query.limit is None else "list"
            found.model, found.field = query.model, "".join(query.columns[:1])
    return found


def named(frame: Frame, conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """The conditions, with the name that each range's operand has in this function."""

    def name(condition: Condition) -> Condition:
        given = condition.operand
        if condition.parts:
            return replace(condition, parts=named(frame, condition.parts))
        if condition.op[0] not in "<>" or not given or not given.site or given.is_constant:
            return condition
        own = given.site.path == frame.scope.path
        node = frame.usage.nodes.get((given.site.start, given.site.end)) if own else None
        return replace(condition, operand=replace(given, name=_read_by(node)))

    return tuple(map(name, conditions))


def _read_by(node: facts.Node | None) -> str:
    match node:
        case facts.Subscript(index=facts.Constant(value=str(key))):
            return key
        case facts.Call(args=(facts.Constant(value=str(key)), *_)) if last_name(node) == "get":
            return key
        case facts.Call(args=(converted, *_)):
            return _read_by(converted)
    return last_name(node)
