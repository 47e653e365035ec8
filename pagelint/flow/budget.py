"""Bounds the work for one root, in steps, so that results are the same on any machine.

A root is first followed with the real arguments of each call. If that goes over the budget it is
followed again with widened arguments, which callers share, and then less deep.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    NONE,
    WIDENED,
    WIDENED_STEP,
    Choice,
    Column,
    Function,
    Instance,
    Items,
    Many,
    Mapping,
    Pairs,
    Row,
    Value,
    flags_of,
    items,
    many,
    mapping,
    options,
    unknown,
)
from pagelint.flow.values.merging import join
from pagelint.flow.values.query import Query
from pagelint.project.symbols import ClassInfo, External, Package

# How many calls deep the analysis goes from where it begins.
MAX_DEPTH = 8
# The syntax nodes in all the calls that one root leads to. Equal calls count once.
MAX_STEPS = 120_000
_STEPS_OF_A_CALL = 10
# Past so many different calls of one function or template, calls multiply: give up sooner.
_MANY_VARIANTS = 150
_MAX_STEPS_IF_MULTIPLYING = 20_000


class Precision(NamedTuple):
    depth: int
    # What the user is told; "" for full precision.
    reason: str


_WIDER = "it leads to too many different calls, so they were followed without their filters"
# In the order in which they are tried. The last has no budget.
PRECISIONS = (
    Precision(MAX_DEPTH, ""),
    Precision(MAX_DEPTH, _WIDER),
    Precision(3, f"{_WIDER}, and only 3 deep"),
    Precision(1, f"{_WIDER}, and only 1 deep"),
)


class OverBudgetError(Exception):
    pass


@dataclass(slots=True, eq=False)
class Work:
    """What it takes to follow one call: the callee's own steps, and the calls that it makes."""

    callee: Hashable
    steps: int
    calls: tuple[Work, ...]
    # The keys of the functions, serializers and templates that it is seen to use.
    reached: tuple[str, ...]


@dataclass(slots=True)
class Budget:
    """Work that another root has done is charged too, so the order of the files can't matter."""

    precision: Precision = PRECISIONS[0]
    steps: int = 0
    limit: int = MAX_STEPS
    variants: dict[Hashable, int] = field(default_factory=dict)
    charged: set[Work] = field(default_factory=set)

    def charge(self, work: Work) -> None:
        if work in self.charged:
            return
        self.charged.add(work)
        pending = [work]
        for one in pending:
            variants = self.variants[one.callee] = self.variants.get(one.callee, 0) + 1
            # A function's length alone is no fault: following it once is linear.
            self.steps += one.steps + _STEPS_OF_A_CALL if variants > 1 else 1
            if variants > _MANY_VARIANTS:
                self.limit = _MAX_STEPS_IF_MULTIPLYING
            if self.steps > self.limit and self.precision is not PRECISIONS[-1]:
                raise OverBudgetError
            for call in one.calls:
                if call not in self.charged:
                    self.charged.add(call)
                    pending.append(call)


def widen(value: Value) -> Value:
    """The value without what differs from call to call: constants, filters and eager loads."""
    if isinstance(value, Query):
        return _widen_query(value)
    if isinstance(value, Row):
        return replace(value, eager=(), annotations=(), attributes=(), opaque=True)
    if isinstance(value, Instance):
        return replace(value, attributes=widen_all(value.attributes))
    if isinstance(value, Choice):
        return join(map(widen, options(value)))
    if isinstance(value, Items):
        return items(map(widen, value.items))
    if isinstance(value, Mapping):
        return mapping(widen_all(value.entries), value.rest and _widen_many(value.rest))
    if isinstance(value, Many):
        return _widen_many(value)
    if isinstance(value, Function):
        return Function(value.info, value.bound and widen(value.bound), widen_all(value.closure))
    if isinstance(value, ClassInfo | External | Package | Column) or value == NONE:
        return value
    return unknown(flags_of(value) | WIDENED)


def widen_all(pairs: Pairs) -> Pairs:
    return tuple([(name, widen(value)) for name, value in pairs])


def _widen_many(value: Many) -> Many:
    return many(widen(value.item), value.over, value.query and _widen_query(value.query))


def _widen_query(query: Query) -> Query:
    return replace(
        query.derive(query.origin),
        filters=(),
        optional=(),
        annotations=(),
        eager=(),
        joins=(),
        joined=(),
        steps=(WIDENED_STEP,),
        loaded=query.loaded,
        shared=True,
        opaque=True,
    )
