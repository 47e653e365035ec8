"""What a type annotation says about a value that is otherwise unknown."""

from __future__ import annotations

import re

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.values.domain import (
    NONE,
    Instance,
    Row,
    Unknown,
    Value,
    flagged,
    many,
    unknown,
)
from pagelint.flow.values.merging import join
from pagelint.project.symbols import ClassInfo, External, Scope, Variable, last_name
from pagelint.source import facts

_WRAPPERS = {"Optional", "Annotated", "Final", "ClassVar", "Awaitable", "Mapped"}
_COLLECTIONS = {"list", "set", "frozenset", "sequence", "iterable", "iterator", "collection"}
_COLLECTIONS |= {"generator", "asynciterator", "asynciterable", "asyncgenerator", "deque"}
_QUOTED = re.compile(r"(?:([\w.]+)\[)?([\w.]+)\]?(?: ?\| ?None)?")
_QUOTED_NONE = re.compile(r"^(?:\w+\.)?Optional\[|\| ?None$")


def annotated(frame: Frame, scope: Scope, node: facts.Node, flags: int) -> Value:
    def read() -> Value:
        value = _read(frame, scope, node)
        return _or_none(value) if _admits_none(node) else value

    value = frame.index.memo.get(("type", node), read, unknown(0))
    return flagged(value, flags) if flags else value


def of_parameter(frame: Frame, scope: Scope, parameter: facts.Parameter, flags: int) -> Value:
    if parameter.annotation is None:
        return unknown(flags)
    value, default = annotated(frame, scope, parameter.annotation, flags), parameter.default
    return _or_none(value) if type(default) is facts.Constant and default.value is None else value


def _or_none(value: Value) -> Value:
    """Lets a test of the value come out either way, as it already does for a row."""
    return value if isinstance(value, (Row, Unknown)) else join((value, NONE))


def _admits_none(node: facts.Node) -> bool:
    if isinstance(node, facts.Constant):
        text = node.value
        return text is None or (isinstance(text, str) and bool(_QUOTED_NONE.search(text)))
    if isinstance(node, facts.Binary):
        return any(_admits_none(part) for part in node.operands)
    if isinstance(node, facts.Subscript):
        if last_name(node) == "Annotated" and isinstance(node.index, facts.Display):
            return any(_admits_none(one) for one in node.index.items[:1])
        return last_name(node) == "Optional"
    return False


def _read(frame: Frame, scope: Scope, node: facts.Node) -> Value:
    if isinstance(node, facts.Constant):
        quoted = unquote(node)
        return _read(frame, scope, quoted) if quoted else unknown(0)
    if isinstance(node, facts.Binary):
        parts = [p for p in node.operands if not isinstance(p, facts.Constant) or p.value]
        return _read(frame, scope, parts[0]) if len(parts) == 1 else unknown(0)
    inner: Value = unknown(0)
    if isinstance(node, facts.Subscript):
        first = node.index
        if isinstance(first, facts.Display) and first.items:
            first = first.items[0]
        inner, name = _read(frame, scope, first), last_name(node)
        if name in _WRAPPERS:
            return inner
        if name.lower() in _COLLECTIONS:
            if isinstance(inner, Unknown):
                return inner
            return many(inner, "rows" if isinstance(inner, Row) else "unknown")
        if name.lower() == "type":
            model = frame.index.find_class(inner.model) if isinstance(inner, Row) else None
            return model or unknown(0)
    found = frame.index.resolve(scope.module, node)
    if isinstance(found, Variable) and isinstance(found.value, (facts.Subscript, facts.Binary)):
        return annotated(frame, found.scope, found.value, 0)
    if isinstance(found, ClassInfo):
        return instance_of(frame, found, 0)
    if isinstance(found, External):
        call = Call(scope.site(node), (inner,), name=found.dotted)
        for handler in frame.machine.functions.get(f"type:{found.name}", ()):
            if (value := handler(frame, call)) is not None:
                return value
    return unknown(0)


def instance_of(frame: Frame, cls: ClassInfo, flags: int) -> Value:
    """An object of that class that code out of sight has made."""
    model = frame.schema.of_class(cls.key)
    if model is not None:
        return Row(model.key, model.orm, flags, opaque=True)
    for orm in frame.machine.orms.values():
        if (query := orm.own_query(frame, cls)) is not None:
            return flagged(query, flags)
    return Instance(cls, flags=flags)


def unquote(node: facts.Constant) -> facts.Node | None:
    """The facts for a simple annotation in quotes, such as "list[Post]"."""
    match = _QUOTED.fullmatch(node.value) if isinstance(node.value, str) else None
    if match is None:
        return None

    def dotted(text: str) -> facts.Node:
        first, *rest = text.split(".")
        result: facts.Node = facts.Name(node.start, node.end, first)
        for name in rest:
            result = facts.Attribute(node.start, node.end, result, name)
        return result

    inner = dotted(match[2])
    return facts.Subscript(node.start, node.end, dotted(match[1]), inner) if match[1] else inner
