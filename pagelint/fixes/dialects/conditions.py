"""A counter's conditions as keyword lookups, and as expressions over a model's attributes."""

from __future__ import annotations

from pagelint.fixes.counters.target import CounterColumn, constant
from pagelint.flow.values.query import Condition
from pagelint.project.schema import Model

_LOOKUPS = {"=": "", "<": "__lt", "<=": "__lte", ">": "__gt", ">=": "__gte", "null": "__isnull"}
_JOINERS = {"and": " & ", "or": " | "}


def lookups(
    target: CounterColumn, child: Model, conditions: tuple[Condition, ...], module: str
) -> list[str]:
    """Arguments for `filter`, the positional ones first. `module` has the ORM's `Q`."""

    def keyword(one: Condition) -> str:
        value = target.literal(constant(one, child))
        return f"{one.column}{_LOOKUPS.get(one.op, '')}={value}"

    def combined(one: Condition) -> str:
        if one.op == "not":
            return f"~{combined(one.parts[0])}"
        if one.parts:
            return f"({_JOINERS[one.op].join(map(combined, one.parts))})"
        return f"{'~' * (one.op == '!=')}{target.library('Q', module)}({keyword(one)})"

    simple = [one for one in conditions if one.op in _LOOKUPS]
    return [*(combined(one) for one in conditions if one not in simple), *map(keyword, simple)]


def expression(
    target: CounterColumn, child: Model, condition: Condition, null: tuple[str, str]
) -> str:
    """`null` has the methods that test for NULL and for anything else."""
    parts = [f"({expression(target, child, part, null)})" for part in condition.parts]
    if parts:
        return f"~{parts[0]}" if condition.op == "not" else _JOINERS[condition.op].join(parts)
    value, column = constant(condition, child), f"{target.model(child)}.{condition.column}"
    if condition.op == "null":
        return f"{column}.{null[not value]}"
    return f"{column} {'==' if condition.op == '=' else condition.op} {target.literal(value)}"
