"""What the outcome of a test says about the values in it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from pagelint.flow.python import numbers, targets
from pagelint.flow.python.branches import MAX_GUARDS
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    NONE,
    Choice,
    Const,
    Items,
    Mapping,
    Unknown,
    Value,
    options,
    string,
    truth,
)
from pagelint.flow.values.merging import MAX_NAMES, choose, join
from pagelint.source import facts
from pagelint.syntax.usage import OPPOSITES, path_of

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame

_EQUALITIES = frozenset(("==", "!=", "is", "is not"))


def assume(frame: Frame, test: facts.Node, outcome: bool) -> None:
    """What follows runs only if the test came out so."""
    while type(test) is facts.Unary and test.op == "not":
        test, outcome = test.operand, not outcome
    if type(test) is facts.Boolean:
        if (test.op == "and") == outcome:
            for part in test.operands:
                assume(frame, part, outcome)
            return
        for part in test.operands:  # as in `if maximum and size > maximum: raise`
            if isinstance(part, facts.Compare) and not outcome:
                numbers.learn_caps(frame, part, outcome)
    elif type(test) is facts.Compare:
        _narrow(frame, test, outcome)
    elif type(test) is facts.Name and type(frame.names.get(test.id)) is Choice:
        _rule_out(frame, test, _is_false if outcome else _is_true)
    # The key is the test as text. A "#n" after it tells apart the values that its names have had.
    key, names, negated = frame.machine.syntax.test(test)
    version = 0
    for name in names:
        version += frame.versions.get(name, 0)
    if version:
        key = f"{key}#{version}"
    if key not in frame.tests:
        frame.tests[key] = test, version
    frame.guards = (*frame.guards[-MAX_GUARDS:], (key, outcome != negated))


def _narrow(frame: Frame, test: facts.Compare, outcome: bool) -> None:
    left, right, op = test.operands[0], test.operands[1], test.ops[0]
    if len(test.ops) > 1 or op not in _EQUALITIES:
        numbers.learn_caps(frame, test, outcome)
    if type(right) is facts.Constant and right.value is None:
        _rule_out(frame, left, NONE.__eq__ if (op in OPPOSITES) == outcome else _is_true)
    elif op == ("in" if outcome else "not in"):
        _one_of(frame, left, right)


def _is_true(value: Value) -> bool:
    return truth(value) is True


def _is_false(value: Value) -> bool:
    return truth(value) is False


def _rule_out(frame: Frame, node: facts.Node, impossible: Callable[[Value], bool]) -> None:
    value = frame.names.get(node.id) if type(node) is facts.Name else None
    if type(node) is facts.Name and type(value) is Choice:
        left = [(option, guards) for option, guards in value.options if not impossible(option)]
        if left and len(left) < len(value.options):
            frame.refine(node.id, choose(left))


def _one_of(frame: Frame, node: facts.Node, allowed: facts.Node) -> None:
    """`column in ("name", "date")`, or `column.lstrip("-") in COLUMNS`."""
    prefixes = [""]
    if type(node) is facts.Call and type(node.func) is facts.Attribute and len(node.args) == 1:
        stripped = getattr(node.args[0], "value", None)
        if node.func.name in ("lstrip", "removeprefix") and isinstance(stripped, str):
            node, prefixes = node.func.value, ["", stripped[:1]]
    if type(node) is not facts.Name or not isinstance(allowed, _WRITTEN_OUT):
        return
    if any(type(one) is Unknown for one in options(frame.names.get(node.id, NONE))):
        names = _names_in(numbers.peek(frame, allowed))
        if 0 < len(names) <= MAX_NAMES:
            forms = [prefix + name for prefix in prefixes for name in names]
            frame.refine(node.id, join(map(Const, forms[:MAX_NAMES])))


_WRITTEN_OUT = (facts.Display, facts.Dictionary, facts.Name, facts.Attribute)


def _names_in(value: Value) -> list[str]:
    if type(value) is Mapping:
        return [] if value.rest else [key for key, _ in value.entries]
    names = [string(item) for item in value.items] if type(value) is Items else []
    return [] if None in names else [name for name in names if name is not None]


def learn_default(frame: Frame, test: facts.Node, last: facts.Assign) -> None:
    """Called where the test of `if not sort: sort = "id"` has failed: there is a value."""
    if type(test) is facts.Unary and test.op == "not":
        place, known = test.operand, "true"
    elif type(test) is facts.Compare and test.ops == ("is",):
        if getattr(test.operands[1], "value", 0) is not None:
            return
        place, known = test.operands[0], "not None"
    else:
        return
    if (path := path_of(place)) and path in map(path_of, last.targets):
        value = numbers.peek(frame, place)
        if any(type(one) is Unknown for one in options(value)):
            targets.update(frame, place, known_to_be(value, known))


def known_to_be(value: Value, known: str) -> Value:
    """The alternatives that are "true", or "not None"."""
    if type(value) is not Choice:
        return replace(value, known=known) if type(value) is Unknown else value
    return choose(
        (known_to_be(one, known), guards)
        for one, guards in value.options
        if (truth(one) is not False if known == "true" else one != NONE)
    )
