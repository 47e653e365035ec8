"""Reads a page's filters as a seek past the last row of the page before, and finds its faults."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from pagelint.flow.values.query import Condition, Order, Query
from pagelint.judge.paging import orders
from pagelint.source.places import Span

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_STRICT = ("<", ">")
_RANGES = (*_STRICT, "<=", ">=")
# How code names the place where the last page ended, as against a plain filter such as `since`.
_CURSOR = re.compile(
    r"cursor|marker|\[-1\]|(?<![a-z_])(after|before)(?![a-z])|\b(last|prev|previous)(_row|_item)?[.\[]"
    r"|last_?seen(?!_?at)",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Fault:
    """An OR that "scans" or is "loose", bare "tuples", a "conjunction", or no tie-"breaker".

    A seek is "astray" if it goes by the key while the rows are sorted by something else.
    """

    kind: Literal["scans", "loose", "tuples", "conjunction", "breaker", "astray"]
    site: Span
    condition: Condition
    # The comparison on the first sort column.
    leading: Condition


def faults(evidence: Evidence, query: Query) -> Iterator[Fault]:
    order = orders.order_of(evidence.schema, query)
    conditions = query.filters + query.optional
    for condition in conditions:
        if condition.site is None:
            continue
        if condition.op == "other" and "," in condition.column.strip(","):
            yield Fault("tuples", condition.site, condition, condition)
        elif order and query.offset is None:
            judge = _of_alternatives if condition.op == "or" else _of_range
            if fault := judge(evidence, query, order, condition, condition.site):
                yield fault


def _is_range(condition: Condition, column: str, ops: tuple[str, ...] = _RANGES) -> bool:
    given = condition.operand
    moving = given is not None and not given.is_constant and not given.column
    return condition.op in ops and condition.column == column and moving


def _of_alternatives(
    evidence: Evidence, query: Query, order: tuple[Order, ...], either: Condition, site: Span
) -> Fault | None:
    first, rest = order[0].column, [key.column for key in order[1:]]
    leading = next((part for part in either.parts if _is_range(part, first, _STRICT)), None)
    if leading is None:
        return None
    ties = loose = False
    for part in either.parts:
        if part.op == "and" and any(p.op == "=" and p.column == first for p in part.parts):
            ties = True
        elif any(_is_range(part, column) for column in rest):
            loose = True
        elif part is not leading:
            return None  # it has more to do, with NULLs for one, and a bound could lose rows
    bound = leading.op + "="
    if any(c.op == bound and c.column == first for c in query.filters + query.optional):
        return None
    return Fault("loose" if loose else "scans", site, either, leading) if ties or loose else None


def _of_range(
    evidence: Evidence, query: Query, order: tuple[Order, ...], condition: Condition, site: Span
) -> Fault | None:
    first, conditions = order[0], query.filters + query.optional
    if _is_astray(evidence, query, first.column, condition):
        return Fault("astray", site, condition, condition)
    forwards = condition.op[0] == ("<" if first.descending else ">")
    if not _is_range(condition, first.column) or not forwards:
        return None
    if any(other.op == "or" and _mentions(other, first.column) for other in conditions):
        return None
    # Where it selects that column alone, rows that tie give nothing new.
    if query.columns == (first.column,) or not orders.has_ties(evidence.schema, query, order[:1]):
        return None
    if len(order) > 1 and any(_is_range(other, order[1].column) for other in conditions):
        return Fault("conjunction", site, condition, condition)
    key = orders.key_of(evidence.schema[query.model])[0]
    if any(other.op == "not" and _mentions(other, key) for other in conditions):
        return None  # the rows already seen are left out by their keys
    given = condition.operand.site if condition.operand else None
    text = evidence.text(given) if given else ""
    named = re.fullmatch(rf"(last|prev)_{re.escape(first.column)}|(last|prev)(_ts|_value)?", text)
    word = _CURSOR.search(text)
    # Up to and including `before` is how a filter by date reads.
    if word and condition.op not in _STRICT and word[0].lower() in ("after", "before"):
        return None
    return Fault("breaker", site, condition, condition) if named or word else None


def _is_astray(evidence: Evidence, query: Query, first: str, condition: Condition) -> bool:
    model = evidence.schema[query.model]
    key, field = orders.key_of(model)[0], model.fields.get(first)
    # A time, or a serial number, may well rise with the key.
    if field is None or field.kind not in ("integer", "number", "text") or field.unique:
        return False
    others = query.filters + query.optional
    if first == key or field.primary or any(_mentions(other, first) for other in others):
        return False
    given = condition.operand.site if condition.operand else None
    text = evidence.text(given) if given and _is_range(condition, key, _STRICT) else ""
    serial = re.search("seq|number|time|date|created|_at$", first)
    return not serial and bool(_CURSOR.search(text) or text == f"last_{key}")


def _mentions(condition: Condition, column: str) -> bool:
    return condition.column == column or any(_mentions(part, column) for part in condition.parts)


def is_seeking(evidence: Evidence, query: Query) -> bool:
    """Whether it goes on from a given value of its first sort column."""
    order = orders.order_of(evidence.schema, query)
    first = order[0].column if order else None
    return any(
        part.op in _RANGES and part.column.partition(",")[0] == first
        for condition in query.filters + query.optional
        for part in (condition, *condition.parts)
    )


def is_cursor(evidence: Evidence, query: Query) -> bool:
    """Whether the filters are a whole seek, which only a unique order can serve."""
    if query.limit is None or query.offset is not None:
        return False
    order = orders.order_of(evidence.schema, query)
    key = orders.key_of(evidence.schema[query.model])[0]
    for condition in query.filters + query.optional:
        if not order:
            given = condition.operand.site if condition.operand else None
            text = evidence.text(given) if given and _is_range(condition, key, _STRICT) else ""
            if _CURSOR.search(text) or text.startswith("last"):
                return True
        elif condition.op == "or":
            first = any(_is_range(part, order[0].column, _STRICT) for part in condition.parts)
            if first and _mentions(condition, key):
                return True
        elif condition.op in _RANGES and condition.column.startswith(f"{order[0].column},"):
            return True
    return False
