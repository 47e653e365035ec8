"""Records the values that are not queries where one is expected, and why a value is unknown."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.flow.events.gaps import NotQuery
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    WIDENED,
    Choice,
    Const,
    Instance,
    Items,
    Many,
    Mapping,
    Origin,
    Row,
    Text,
    Unknown,
    Value,
    flags_of,
    options,
)
from pagelint.flow.values.query import Query
from pagelint.project.symbols import ClassInfo, External
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame

_KINDS: dict[type, str] = {
    Const: "a constant",
    Text: "a string",
    Items: "a list",
    Many: "a list",
    Mapping: "a dictionary",
    Row: "a row",
    Instance: "an object of one of the project's classes",
    ClassInfo: "a class",
    External: "an object of a library's",
}


def note_other(frame: Frame, value: Value, operation: str, site: Span) -> None:
    """Emits `NotQuery` for each alternative that is neither a query nor a query's own result."""
    for one in options(value):
        if type(one) is Unknown:
            frame.emit(NotQuery(operation, "", one.flags, one.origin), site)
        elif type(one) is not Query and not (type(one) is Many and one.whole):
            frame.emit(NotQuery(operation, _KINDS.get(type(one), "no query"), flags_of(one)), site)


def stamp(frame: Frame, node: facts.Node, value: Value) -> Value:
    """The value of `node`, with an origin for each alternative that is unknown."""
    if type(value) is Choice:
        stamped = [(stamp(frame, node, one), tests) for one, tests in value.options]
        return Choice(tuple(stamped))
    if type(value) is not Unknown:
        return value
    func = node.func if type(node) is facts.Call else node
    receiver = func.value if isinstance(func, facts.Attribute | facts.Subscript) else None
    origin = value.origin or (frame.origins.get(receiver) if receiver else None)
    if origin is None:
        origin = Origin(frame.site(node), _reason(frame, node, value))
    frame.origins[node] = origin
    return value if origin is value.origin else replace(value, origin=origin)


def _reason(frame: Frame, node: facts.Node, value: Unknown) -> str:
    if value.flags & WIDENED:
        return "it has more alternatives, or takes more steps, than pagelint follows"
    if isinstance(node, facts.Name):
        if frame.as_passed(node.id):
            return f"`{node.id}` is a parameter, and no caller in sight gives it a query"
        if node.id in frame.names:
            return f"`{node.id}` is taken out of a value whose contents are not known"
        if frame.language != "python":
            return f"no view in sight gives the template a query as `{node.id}`"
        return f"`{node.id}` is not defined in sight, or is set at run time"
    if isinstance(node, facts.Call):
        name = path_of(node.func) or getattr(node.func, "name", "")
        return f"pagelint does not know what {f'`{name}()`' if name else 'this call'} returns"
    if isinstance(node, facts.Attribute):
        return f"pagelint does not know what the attribute `{node.name}` holds"
    return "pagelint does not know the value of this expression"


def as_parameter(name: str, value: Value, site: Span) -> Value:
    """An argument as the callee sees it. Callers share its summary, and fill in the origin."""
    if type(value) is not Unknown:
        return value
    reason = f"`{name}` is a parameter, and no caller in sight gives it a query"
    return replace(value, origin=Origin(site, reason, name))


def as_argument(origin: Origin | None, arguments: dict[str, Value]) -> Origin | None:
    """A callee's origin as the caller sees it."""
    if origin is None or not origin.parameter:
        return origin
    given = options(arguments.get(origin.parameter, Const(None)))
    own = [one.origin for one in given if type(one) is Unknown and one.origin]
    return own[0] if own else replace(origin, parameter="")
