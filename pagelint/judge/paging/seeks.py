"""Reads a page's filters as a seek past the last row of the page before, and finds its faults."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pagelint.flow import uses
from pagelint.flow.values.query import Condition, Order, Query
from pagelint.judge.evidence import Evidence
from pagelint.judge.paging import orders
from pagelint.project import hints
from pagelint.source.places import Span

_STRICT = ("<", ">")
_RANGES = (*_STRICT, "<=", ">=")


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
    # Set if only a name says that the filter is a seek: that name, as a clause.
    hint: str = ""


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
    if _may_be_astray(evidence, query, first.column, condition):
        hint = cursor_sign(evidence, query, condition)
        return None if hint is None else Fault("astray", site, condition, condition, hint)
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
    hint = cursor_sign(evidence, query, condition)
    return None if hint is None else Fault("breaker", site, condition, condition, hint)


def cursor_sign(evidence: Evidence, query: Query, condition: Condition) -> str | None:
    """Whether a range filter goes on from where a page ended, as against one such as `since`.

    "" if the code shows that it does, a clause if a name suggests it, and else None.
    """
    given, index = condition.operand, evidence.index
    if given is None:
        return None
    if given.source == "decoded" or uses.is_from_last_item(index, given.site):
        return ""
    if query.limit and query.limit.constant == 1:
        return None  # the latest row before some time is no page
    direct, strict = uses.names_in(index, given.site), condition.op in _STRICT
    reasons = [*map(hints.CURSOR, uses.names_behind(index, given.site))]
    reasons += map(hints.LAST_VALUE, direct)
    reasons += [hints.LAST(name) for name in direct if name.partition("_")[2] == condition.column]
    # Up to and including `before` is how a filter by date reads.
    reasons += map(hints.EDGE, direct if strict else ())
    return next(filter(None, reasons), None)


def _may_be_astray(evidence: Evidence, query: Query, first: str, condition: Condition) -> bool:
    model = evidence.schema[query.model]
    key, field = orders.key_of(model)[0], model.fields.get(first)
    # A time, or a serial number, may well rise with the key.
    if field is None or field.kind not in ("integer", "number", "text") or field.unique:
        return False
    others = query.filters + query.optional
    if first == key or field.primary or any(_mentions(other, first) for other in others):
        return False
    return _is_range(condition, key, _STRICT) and not hints.RISING(first)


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
            past = _is_range(condition, key, _STRICT)
            if past and cursor_sign(evidence, query, condition) is not None:
                return True
        elif condition.op == "or":
            first = any(_is_range(part, order[0].column, _STRICT) for part in condition.parts)
            if first and _mentions(condition, key):
                return True
        elif condition.op in _RANGES and condition.column.startswith(f"{order[0].column},"):
            return True
    return False
