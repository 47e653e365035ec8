"""Reads the tests that lead to a change in a hook."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pagelint.flow.events.guards import Expression
from pagelint.flow.events.trace import Event
from pagelint.flow.values.query import Condition, Operand
from pagelint.project import hints
from pagelint.project.schema import Model

# Says how a test comes out in some situation, or None if that does not decide it.
Oracle = Callable[[Expression], bool | None]

_KEYS = ("pk", "id")
_ROW_NAMES = ("self", "instance", "target")
# What signals pass beside the row. Tests of it only keep a hook from running at a wrong moment.
_SIGNAL_ARGUMENTS = frozenset(("raw", "action", "reverse", "pk_set", "sender", "using"))
_LOGICAL = ("and", "or", "not", "is", "==", "in", "path")
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def _negated(test: bool | Expression) -> bool | Expression:
    if isinstance(test, bool):
        return not test
    if test.op == "or":
        return Expression("and", parts=tuple(Expression("not", parts=(p,)) for p in test.parts))
    return test.parts[0] if test.op == "not" else Expression("not", parts=(test,))


def _reduce(test: Expression, oracle: Oracle) -> bool | Expression:
    """The test's outcome, or what is left of the test where the oracle does not decide it."""
    if (known := oracle(test)) is not None:
        return known
    if test.op == "constant" and not test.path:
        return bool(test.value)
    if test.definition is not None and test.definition.op in _LOGICAL:
        return _reduce(test.definition, oracle)
    if test.op == "not":
        return _negated(_reduce(test.parts[0], oracle))
    if test.op in ("is", "==") and isinstance(wanted := test.parts[1].value, bool):
        inner = _reduce(test.parts[0], oracle)
        return inner == wanted if isinstance(inner, bool) else test
    if test.op not in ("and", "or"):
        return test
    parts = [_reduce(part, oracle) for part in test.parts]
    if (test.op == "or") in parts:
        return test.op == "or"
    left = tuple(part for part in parts if isinstance(part, Expression))
    return left[0] if len(left) == 1 else Expression(test.op, parts=left) if left else parts[0]


def _remaining(event: Event[Any], oracle: Oracle) -> list[Expression] | None:
    """What else has to hold for the event to happen; None if it can't happen."""
    pending = [g.test if g.holds else Expression("not", parts=(g.test,)) for g in event.tests]
    found = []
    while pending:
        test = _reduce(pending.pop(0), oracle)
        if test is False:
            return None
        if isinstance(test, Expression):
            pending += test.parts if test.op == "and" else ()
            found += [test] * (test.op != "and")
    return found


def _means_new(test: Expression) -> bool | None:
    """True for `created` and `self.pk is None`, False for `self.pk`, None for other tests."""
    path = test.path if test.op == "path" else ()
    if test.op in ("is", "==") and test.parts[1] == Expression("constant"):
        key = test.parts[0]
        is_key = len(key.path) == 2 and key.path[1] in (*_KEYS, "get_id")
        return True if is_key else None
    if test.op == "in":
        return False if _means_new(test.parts[0]) is False else None
    if len(path) == 2 and path[1] in (*_KEYS, "_saved_in_db"):
        return False
    if path[-2:] == ("_state", "adding"):
        return True
    if len(path) == 2 and path[1] == "created" and path[0] not in _ROW_NAMES:
        return True
    defined = test.definition.walk() if test.definition else ()
    readable = any(_means_new(part) is not None for part in defined)
    if readable and test.definition and test.definition.op in _LOGICAL:
        return None
    return True if len(path) == 1 and hints.NEW_ROW(path[0]) else None


def _for_row(new: bool) -> Oracle:
    return lambda test: None if (means := _means_new(test)) is None else means == new


def is_new(event: Event[Any]) -> bool | None:
    """Whether it only happens for a new row, or only for a stored one; None if for either."""
    when_new, when_stored = (_remaining(event, _for_row(new)) is not None for new in (True, False))
    return None if when_new == when_stored else when_new


def runs_for_columns(event: Event[Any], columns: Iterable[str]) -> bool:
    """Whether tests of `update_fields` let it happen, in a full save or a save of these columns."""
    written = {name.removesuffix("_id") for name in columns}

    def is_list(test: Expression) -> bool:
        return "update_fields" in (*test.path[-1:], *(test.definition or test).path[-1:])

    def saving(whole: bool) -> Oracle:
        def oracle(test: Expression) -> bool | None:
            if test.op == "path" and is_list(test):
                return not whole
            if test.op in ("and", "or", "not") or not any(map(is_list, test.walk())):
                return None
            if test.op in ("is", "==") and test.parts[1] == Expression("constant"):
                return whole
            names = [p.value for p in test.walk() if p.op == "constant"]
            listed = {name.removesuffix("_id") for name in names if isinstance(name, str)}
            disjoint = any(part.path[-1:] == ("isdisjoint",) for part in test.walk())
            if not listed or disjoint or test.op not in ("in", "other"):
                return None
            return not whole and not listed.isdisjoint(written)

        return oracle

    return any(_remaining(event, saving(whole)) is not None for whole in (True, False))


def classes(event: Event[Any]) -> list[str]:
    """The names of the classes that something is found to be."""
    found = []
    for test in (guard.test for guard in event.tests if guard.holds):
        compared = test.op in ("is", "==") and test.parts[0].path[-1:] in (("sender",), ("type",))
        if compared or (test.op == "call" and test.path == ("isinstance",)):
            found += [p.path[-1] for part in test.parts[1:] for p in part.walk() if p.path]
    return found


def conditions(
    event: Event[Any], child: Model, new: bool = True
) -> tuple[tuple[Condition, ...], bool]:
    """The tests of a new or a stored row's fields, and whether there are no others that matter."""
    tests = _remaining(event, _for_row(new))
    if tests is None:
        tests = _remaining(event, _for_row(not new)) or []
    counter = getattr(event.action, "field", "")
    tests = [test for test in tests if not _is_incidental(test, child, counter)]
    found = [_condition(test, child, True) for test in tests]
    rows = {part.path[:-1] for test in tests for part in test.walk() if _field(part, child)}
    complete = len(rows) < 2 and all(one and one.op != "other" for one in found)
    return tuple(dict.fromkeys(filter(None, found))), complete


def _is_incidental(test: Expression, child: Model, counter: str) -> bool:
    """As are tests of a signal's arguments, of a class, of there being a parent, and a floor."""
    if test.op in ("not", "and", "or"):
        return all(_is_incidental(part, child, counter) for part in test.parts)
    is_null = test.op in ("is", "==") and test.parts[1] == Expression("constant")
    subject = test.parts[0] if is_null else test
    name = _field(subject, child) or "".join(subject.path[1:2])
    if subject.op == "path" and (
        getattr(child.fields.get(name), "target", None) or name in child.relations
    ):
        return len(subject.path) == 2
    paths = [part.path for part in (test, *test.parts) if part.path]
    return any(
        path[-1] in ("isinstance", counter) or not _SIGNAL_ARGUMENTS.isdisjoint(path)
        for path in paths
    )


def _field(test: Expression, child: Model) -> str:
    field = child.find_field(test.path[1]) if test.op == "path" and len(test.path) == 2 else None
    return field.name if field else ""


def _condition(test: Expression, child: Model, holds: bool) -> Condition | None:
    """None if it is not about a field of the row; "other" if it is, but can't be read."""
    if test.op == "not":
        return _condition(test.parts[0], child, not holds)
    if test.op in ("and", "or"):
        parts = tuple(filter(None, (_condition(part, child, holds) for part in test.parts)))
        if len(parts) < len(test.parts) or any(part.op == "other" for part in parts):
            return Condition("other") if parts else None
        return Condition("and" if (test.op == "and") == holds else "or", parts=parts)
    if column := _field(test, child):
        is_flag = child.fields[column].kind == "boolean"
        return (
            Condition("=", column, Operand(holds, True)) if is_flag else Condition("other", column)
        )
    column = _field(test.parts[0], child) if test.parts else ""
    if not column:
        return None
    if test.op not in ("is", "==", *_OPPOSITES) or test.parts[1].op != "constant":
        return Condition("other", column)
    value = test.parts[1].value
    if test.op in _OPPOSITES:
        return Condition(test.op if holds else _OPPOSITES[test.op], column, Operand(value, True))
    if value is None:
        return Condition("null", column, Operand(holds, True))
    if isinstance(value, bool):
        return Condition("=", column, Operand(value == holds, True))
    return Condition("=" if holds else "!=", column, Operand(value, True))


def names(event: Event[Any]) -> Iterator[str]:
    """Every name and attribute in the tests, and in the definitions of their variables."""
    return (name for guard in event.tests for part in guard.test.walk() for name in part.path)


def fields_read(event: Event[Any], child: Model) -> set[str]:
    parts = (part for guard in event.tests for part in guard.test.walk() if part.op == "path")
    found = filter(None, (child.find_field(name) for part in parts for name in part.path[1:]))
    return {field.name for field in found if not field.primary and not field.target}
