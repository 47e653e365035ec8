"""Arithmetic, and the caps on numbers that a client chooses."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pagelint.flow.values.domain import CAPPED as CAPPED
from pagelint.flow.values.domain import (
    UNKNOWN,
    Choice,
    Const,
    Instance,
    Unknown,
    Value,
    flags_of,
    lookup,
    number_flags,
    operand,
    unknown,
    with_attribute,
)
from pagelint.flow.values.query import UNCAPPED, Operand
from pagelint.source import facts
from pagelint.syntax.usage import path_of, unparse

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
# The kinds of test that can ask whether there is a maximum.
_MAXIMA = frozenset((facts.Name, facts.Attribute, facts.Compare, facts.Walrus))
_LARGEST = 1 << 63
_MAX_TERMS = 16
_MAX_NESTING = 6
# A sum of products: for the factors of each product, as they are spelled, its coefficient.
Polynomial = dict[tuple[str, ...], int]


def calculate(op: str, left: Value, right: Value) -> Value:
    if type(left) is Unknown and type(right) is Unknown and op != "%":
        flags = left.flags | right.flags
        if not flags & CAPPED:
            return unknown(flags)
    if type(left) is Const and type(right) is Const and op in _OPERATORS:
        a, b = left.value, right.value
        if isinstance(a, int) and isinstance(b, int) and max(abs(a), abs(b)) < _LARGEST:
            return Const(_OPERATORS[op](a, b))
    if op == "*" and Const(0) in (left, right):
        return Const(0)
    if op == "%":
        return smallest((left, right))
    if all(type(side) is Const or number_flags(side) & CAPPED for side in (left, right)):
        return unknown(number_flags(left) | number_flags(right))
    free = any(flags_of(side) and not flags_of(side) & CAPPED for side in (left, right))
    return unknown(flags_of(left, right) & ~(CAPPED if free else 0))


def smallest(values: tuple[Value, ...]) -> Value:
    """`min(...)`: one value that the client does not choose caps the others."""
    flags = flags_of(*values)
    capped = any(not flags_of(value) & UNCAPPED for value in values)
    constant = CAPPED if flags and any(isinstance(value, Const) for value in values) else 0
    return unknown(flags & ~UNCAPPED | constant if capped else flags)


def learn_caps(frame: Frame, test: facts.Compare, outcome: bool) -> None:
    """Called on entering code that runs only if `test` came out so."""
    for op, left, right in zip(test.ops, test.operands, test.operands[1:], strict=False):
        if op in ("<", "<=", "in", ">", ">=", "not in"):
            below = (op in ("<", "<=", "in")) == outcome
            _cap(frame, *((left, right) if below else (right, left)))


def _cap(frame: Frame, node: facts.Node, bound: facts.Node | None) -> None:
    if type(node) is facts.Constant:
        return
    if type(node) is facts.Call and path_of(node.func) == "int" and node.args:
        node = node.args[0]
    if type(node) is facts.Binary and node.op in ("+", "*"):
        for part in node.operands:
            _cap(frame, part, bound)
        return
    if (key := _key_read(node)) and flags_of(peek(frame, node)) & UNCAPPED:
        frame.bind(checked_name(key), peek(frame, bound))
        return
    name, _, attribute = path_of(node).partition(".")
    held = frame.names.get(name)
    if isinstance(held, Instance) and attribute:
        value = lookup(held.attributes, attribute)
        if value is not None and flags_of(value) & UNCAPPED:
            frame.change(name, with_attribute(held, attribute, capped(value, peek(frame, bound))))
    elif held is not None and flags_of(held) & UNCAPPED:
        # A change, since a function that only checks its argument caps it for the caller too.
        frame.change(name, capped(held, peek(frame, bound)))


def _key_read(node: facts.Node) -> str:
    """The key in `values["key"]` or `values.get("key")`."""
    key = node.index if isinstance(node, facts.Subscript) else None
    if isinstance(node, facts.Call) and node.args and path_of(node.func).endswith(".get"):
        key = node.args[0]
    return key.value if isinstance(key, facts.Constant) and isinstance(key.value, str) else ""


def checked_name(key: str) -> str:
    """Where a frame keeps the bound of a request's value that is tested and then read anew."""
    return f"<bound of {key}>"


def optionally_capped(frame: Frame, test: facts.Node, node: facts.Node) -> tuple[facts.Node, ...]:
    """What `node` limits to a maximum, if `test` asks whether there is one.

    As in `if maximum: size = min(size, maximum)`. To set none is the operator's choice.
    """
    call = node.value if type(node) is facts.Assign or type(node) is facts.Exit else node
    if type(call) is not facts.Call or type(call.func) is not facts.Name or call.func.id != "min":
        return ()
    if isinstance(test, facts.Compare) and test.ops in (("is not",), (">",)):
        test = test.operands[0]
    maximum = test.target if isinstance(test, facts.Walrus) else test
    if not path_of(maximum) or path_of(maximum) not in map(path_of, call.args):
        return ()
    value = peek(frame, maximum)
    if flags_of(value) & UNCAPPED or (isinstance(value, Const) and not value.value):
        return ()
    return node.targets if isinstance(node, facts.Assign) else call.args


def learn_optional_caps(frame: Frame, branch: facts.Branch) -> None:
    """Called after an `if`: what a branch caps in that way counts as capped on the others too."""
    if type(branch.test) not in _MAXIMA:
        return
    statements = branch.body
    for statement in branch.body:
        if type(statement) is facts.If:
            statements += statement.otherwise
            for inner in statement.branches:
                statements += inner.body
                _cap_if_compared(frame, branch.test, inner)
    for statement in statements:
        for limited in optionally_capped(frame, branch.test, statement):
            _cap(frame, limited, None)


def _cap_if_compared(frame: Frame, maximum: facts.Node, inner: facts.Branch) -> None:
    """`if size > maximum:`, inside `if maximum:`."""
    test = inner.test
    if type(test) is facts.Compare and test.ops in ((">",), (">=",)):
        asked = maximum.operands[0] if type(maximum) is facts.Compare else maximum
        if path_of(asked) and path_of(asked) == path_of(test.operands[1]):
            _cap(frame, test.operands[0], asked)


def capped(value: Value, bound: Value) -> Value:
    if isinstance(value, Choice):
        return Choice(tuple((capped(v, bound), g) for v, g in value.options))
    return smallest((value, bound)) if isinstance(value, Unknown) else value


def distance(frame: Frame, lower: facts.Node, upper: facts.Node, end: Operand) -> Operand:
    """`upper - lower`: the size of a slice, however its ends are spelled. `end` is `upper`."""
    factors: dict[str, facts.Node] = {}
    terms = _add(_expand(frame, upper, factors, 0), _expand(frame, lower, factors, 0), -1)
    if not terms or any(n < 0 for product, n in terms.items() if product):
        return Operand(flags=end.flags & ~UNCAPPED, site=end.site)
    size: Value = Const(0)
    for product, coefficient in terms.items():
        value: Value = Const(coefficient)
        for factor in product:
            value = calculate("*", value, peek(frame, factors[factor]))
        size = calculate("+", size, value)
    (product, coefficient), *others = terms.items()
    alone = not others and coefficient == 1 and len(product) == 1
    return operand(size, frame.site(factors[product[0]]) if alone else end.site)


def peek(frame: Frame, node: facts.Node | None) -> Value:
    """The value of an expression that has been followed already."""
    from pagelint.flow.python import expressions

    if node is None or isinstance(node, facts.Walrus):
        return UNKNOWN
    first = len(frame.events)
    value = expressions.evaluate(frame, node)
    del frame.events[first:]
    return value


def _expand(
    frame: Frame, node: facts.Node, factors: dict[str, facts.Node], nesting: int
) -> Polynomial:
    if isinstance(node, facts.Constant) and isinstance(node.value, int):
        return {(): node.value}
    if nesting < _MAX_NESTING:
        if isinstance(node, facts.Name) and (formula := _formula(frame, node.id)):
            return _expand(frame, formula, factors, nesting + 1)
        if isinstance(node, facts.Binary) and node.op in _OPERATORS:
            first, *rest = [_expand(frame, p, factors, nesting + 1) for p in node.operands]
            for part in rest:
                sign = -1 if node.op == "-" else 1
                first = _multiply(first, part) if node.op == "*" else _add(first, part, sign)
                if len(first) > _MAX_TERMS:
                    break
            else:
                return first
    text = unparse(node, [])
    factors.setdefault(text, node)
    return {(text,): 1}


def _formula(frame: Frame, name: str) -> facts.Node | None:
    """The arithmetic that a local name stands for, if it is assigned just once."""
    if frame.versions.get(name) != 1:
        return None
    for node in frame.usage.nodes.values():
        if isinstance(node, facts.Assign) and [*map(path_of, node.targets)] == [name]:
            return node.value if isinstance(node.value, facts.Binary | facts.Name) else None
    return None


def _add(left: Polynomial, right: Polynomial, sign: int) -> Polynomial:
    total = {key: left.get(key, 0) + sign * right.get(key, 0) for key in left | right}
    return {key: n for key, n in total.items() if n}


def _multiply(left: Polynomial, right: Polynomial) -> Polynomial:
    total: Polynomial = {}
    for a, m in left.items():
        total = _add(total, {tuple(sorted(a + b)): m * n for b, n in right.items()}, 1)
    return total
