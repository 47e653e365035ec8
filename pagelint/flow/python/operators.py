"""Operators: on query expressions, on collections and strings, and on what is known for sure."""

from __future__ import annotations

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.python import calls, containers, loops, numbers, strings
from pagelint.flow.python.branches import each, truth
from pagelint.flow.values.domain import (
    NONE,
    UNKNOWN,
    AggregateResult,
    Choice,
    Column,
    Const,
    FieldValue,
    Function,
    Instance,
    Items,
    Many,
    Mapping,
    Term,
    Text,
    Unknown,
    Value,
    flags_of,
    items,
    mapping,
    options,
    term,
    unknown,
)
from pagelint.flow.values.query import Query
from pagelint.project.symbols import ClassInfo, External, last_name
from pagelint.source import facts
from pagelint.source.places import Span

_PLAIN = frozenset((Unknown, Const, FieldValue))
_NEVER_NONE = (Query, Many, Items, Mapping, Instance, Function, ClassInfo, Column, Text)


def binary(
    frame: Frame, op: str, left: Value, right: Value, site: Span, sites: tuple[Span, Span]
) -> Value:
    if type(left) is Unknown and type(right) is Unknown:
        return numbers.calculate(op, left, right)
    if isinstance(left, Choice):
        return each(left, lambda one: binary(frame, op, one, right, site, sites))
    if isinstance(left, Query) and op in "|&":
        return frame.machine.orms[left.orm].combine(frame, op, left, right, site)
    if op == "+" and (strings.is_text(left) or strings.is_text(right)):
        return each(right, lambda one: strings.concatenate([(left, sites[0]), (one, sites[1])]))
    if op == "%" and strings.is_text(left):
        return strings.percent(left, right, sites[1])
    if isinstance(left, Mapping) and isinstance(right, Mapping):
        return mapping(left.entries + right.entries, left.rest or right.rest)
    if isinstance(left, (Items, Many)) and op in "+|":
        if isinstance(left, Items) and isinstance(right, Items) and not frame.repetitions:
            return items(left.items + right.items)
        return containers.extended(left, [loops.iterate(frame, right, sites[1], None)])
    # Sums with a stored counter stay whole, so that a store can tell a bump from a recount.
    kept = (Term, Column, FieldValue, AggregateResult) if op in "+-" else (Term, Column)
    if isinstance(left, kept) or isinstance(right, kept):
        if _is_long_sum(left) or _is_long_sum(right):
            return unknown(flags_of(left, right))
        return term(op, (left, right), site, sites=sites)
    return numbers.calculate(op, left, right)


def _is_long_sum(value: Value) -> bool:
    """Arithmetic on what rows hold, past the few steps that a counter's bump takes."""
    if not isinstance(value, Term) or value.name not in ("+", "-") or value.weight < 6:
        return False
    while isinstance(value, Term) and value.name in ("+", "-"):
        value = value.args[0]
    return not isinstance(value, (Term, Column))


def unary(op: str, value: Value, site: Span) -> Value:
    if isinstance(value, (Term, Column)):
        return term(op, (value,), site)
    return numbers.calculate("-", Const(0), value) if op == "-" else unknown(flags_of(value))


def compare(frame: Frame, node: facts.Compare, values: list[Value]) -> Value:
    if len(values) > 2:
        return UNKNOWN
    op, (left, right) = node.ops[0], values
    if op in ("is", "is not"):
        same = {_identical(one, right) for one in options(left)}
        return _answer(same.pop() if len(same) == 1 else None, op == "is")
    if op in ("in", "not in"):
        if isinstance(right, Query):
            loops.iterate(frame, right, frame.site(node), node.operands[1])
        return _answer(_contains(frame, node, right, left), op == "in")
    if _is_expression(left) or _is_expression(right):
        sites = tuple(frame.site(part) for part in node.operands)
        return term(op, values, frame.site(node), sites=sites)
    if op in ("==", "!=") and isinstance(left, Const) and isinstance(right, Const):
        return _answer(left.value == right.value, op == "==")
    return UNKNOWN


def _contains(frame: Frame, node: facts.Compare, whole: Value, part: Value) -> bool | None:
    if not isinstance(part, Const):
        return None
    written = node.operands[1]
    if isinstance(whole, External):
        call = Call(frame.site(node), (part,), name="__contains__")
        return truth(calls.ask_libraries(frame, whole, call) or UNKNOWN)
    # A collection under a name may have been added to out of sight.
    if isinstance(whole, Items) and isinstance(written, facts.Display):
        known = all(isinstance(item, Const) for item in whole.items)
        return (
            any(getattr(item, "value", None) == part.value for item in whole.items)
            if known
            else None
        )
    default = isinstance(written, facts.Call) and last_name(written) == "getattr"
    return False if default and whole in (Mapping(), Items(())) else None


def _is_expression(value: Value) -> bool:
    if type(value) in _PLAIN:
        return False
    if isinstance(value, Items):
        return any(isinstance(item, Column) for item in value.items)
    if isinstance(value, External):  # perhaps a column of a model that is out of sight
        return value.dotted.rpartition(".")[0].rpartition(".")[2][:1].isupper()
    return any(isinstance(one, (Column, Term)) for one in options(value))


def _identical(left: Value, right: Value) -> bool | None:
    if isinstance(left, Const) and isinstance(right, Const):
        return left == right
    never_none = isinstance(left, _NEVER_NONE) or (type(left) is Unknown and left.known)
    return False if right == NONE and never_none else None


def _answer(holds: bool | None, wanted: bool) -> Value:
    return UNKNOWN if holds is None else Const(holds == wanted)
