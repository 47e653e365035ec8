"""Compares two definitions of one figure."""

from __future__ import annotations

from pagelint.figures.scope import conditions
from pagelint.flow.caching import Figure
from pagelint.flow.query import Condition


def difference(stored: Figure, live: Figure) -> str:
    """How the two differ for certain, in words; "" if they may be the same."""
    a, b = stored.query, live.query
    if a.model != b.model or any(q.opaque or q.combined or q.guessed for q in (a, b)):
        return ""
    if stored.function and live.function and stored.function != live.function:
        return f"the writer takes a {stored.function} and the fallback a {live.function}"
    if any(c.op == "other" and not c.column for q in (a, b) for c in conditions(q)):
        return ""
    for own, other, name in ((a, b, "writer"), (b, a, "fallback")):
        theirs = [*other.filters, *other.optional]
        for condition in own.filters:
            if not _is_constant(condition) or _meaning(condition) in map(_meaning, theirs):
                continue
            columns = _columns(condition)
            rivals = [one for one in theirs if columns & _columns(one)]
            named = ", ".join(f"`{column}`" for column in sorted(columns))
            if not rivals and columns.isdisjoint(other.group):
                return f"only the {name} filters on {named}"
            if rivals and all(_contradicts(condition, rival) for rival in rivals):
                return f"they filter on {named} differently"
    return ""


def _is_constant(condition: Condition) -> bool:
    if condition.parts:
        return all(map(_is_constant, condition.parts))
    return condition.operand is not None and condition.operand.is_constant


def _columns(condition: Condition) -> set[str]:
    return {condition.column}.union(*map(_columns, condition.parts)) - {""}


def _meaning(condition: Condition) -> tuple[object, ...]:
    constant = condition.operand and condition.operand.constant
    return condition.op, condition.column, constant, frozenset(map(_meaning, condition.parts))


def _contradicts(a: Condition, b: Condition) -> bool:
    """`exclude(x=True)` may mean what `filter(x=False)` does, so only like forms are compared."""
    ranges = ("<", "<=", ">", ">=")
    alike = a.op == b.op or (a.op in ranges and b.op in ranges and _meaning(a)[2] == _meaning(b)[2])
    return alike and _is_constant(b)
