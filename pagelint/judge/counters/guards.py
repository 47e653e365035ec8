"""Reads the tests that lead to a change in a hook."""

from __future__ import annotations

import ast
import re
from typing import Any

from pagelint.flow.events.trace import Event
from pagelint.flow.values.query import Condition, Operand
from pagelint.project.schema import Model

_VERSION = re.compile(r"#\d+$")
_NEW = re.compile(
    r"\w*(?:created|creating|adding|new)\w*|\w+\._state\.adding|\w+\.(?:pk|id) is None"
    r"|\w+(?:\[|\.get\()'created'.*"
)
_STORED = re.compile(r"\w+\.(?:pk|id)|\w+\.(?:pk|id) in .*")
_FIELD = re.compile(r"\w+\.(\w+)(?: (is|==?) (.+))?")
_CLASS = re.compile(r"isinstance\([\w.]+, ([\w.]+)\)|(?:sender|type\(\w+\)) (?:is|==) ([\w.]+)")
# Tests that only keep a hook from running at a wrong moment.
_INCIDENTAL = re.compile(r"\braw\b|\baction\b|\breverse\b|\bpk_set\b|isinstance\(|\bsender\b")


def _tests(event: Event[Any]) -> list[tuple[str, bool]]:
    return [(_VERSION.sub("", text), outcome) for text, outcome in event.guards]


def is_new(event: Event[Any]) -> bool | None:
    """Whether it only happens for a new row, or only for a stored one; None if no test says."""
    for text, outcome in _tests(event):
        if _NEW.fullmatch(text):
            return outcome
        if _STORED.fullmatch(text):
            return not outcome
    return None


def classes(event: Event[Any]) -> list[str]:
    """The names of the classes that something is found to be."""
    matches = [_CLASS.fullmatch(text) for text, outcome in _tests(event) if outcome]
    return [(match[1] or match[2]).rpartition(".")[2] for match in matches if match]


def conditions(event: Event[Any], child: Model) -> tuple[tuple[Condition, ...], bool]:
    """The tests of the child's fields, and whether there are no others that matter."""
    found, complete = [], True
    for text, outcome in _tests(event):
        if _NEW.fullmatch(text) or _STORED.fullmatch(text) or _INCIDENTAL.search(text):
            continue
        match = _FIELD.fullmatch(text)
        field = child.find_field(match[1]) if match else None
        if match is None or field is None:
            complete = False
        elif not field.target or match[3] not in (None, "None"):  # or it asks if there is a parent
            condition = _condition(field.name, field.kind == "boolean", match[3], outcome)
            complete = complete and condition.op != "other"
            found.append(condition)
    return tuple(dict.fromkeys(found)), complete


def _condition(column: str, boolean: bool, compared: str | None, outcome: bool) -> Condition:
    if compared is None and not boolean:
        return Condition("other", column)
    try:
        value = True if compared is None else ast.literal_eval(compared)
    except (ValueError, SyntaxError):
        return Condition("other", column)
    if value is None:
        return Condition("null", column, Operand(outcome, True))
    if isinstance(value, bool):
        return Condition("=", column, Operand(value == outcome, True))
    return Condition("=" if outcome else "!=", column, Operand(value, True))


def fields_read(event: Event[Any], child: Model) -> set[str]:
    names = [name for text, _ in _tests(event) for name in re.findall(r"\.(\w+)", text)]
    found = filter(None, map(child.find_field, names))
    return {field.name for field in found if not field.primary and not field.target}
