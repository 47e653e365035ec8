"""PGL503: one aggregate with two definitions."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding, Grade
from pagelint.fixes.aggregates import one_definition
from pagelint.flow.events.caching import Aggregated, CacheRead, CacheWrite
from pagelint.flow.stored.dependencies import conditions_of
from pagelint.flow.stored.rollups import Rollup
from pagelint.flow.stored.served import Served
from pagelint.flow.values.query import Condition
from pagelint.judge.aggregates.served import route, served
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.rules.rule import Rule
from pagelint.source.places import Span

_DIFFERENT = Grade("error", "the two queries differ in a constant filter or in their function")


def _by_shape(evidence: Evidence) -> dict[str, list[Occurrence[CacheWrite]]]:
    found: dict[str, list[Occurrence[CacheWrite]]] = {}
    for seen in evidence.in_context(CacheWrite):
        found.setdefault(seen.action.shape, []).append(seen)
    return found


def _writers(evidence: Evidence, served: Served) -> dict[Span, list[Aggregated]]:
    """What other code stores under the same key or in the same column."""
    found: dict[Span, list[Aggregated]] = {}
    source = served.source
    if isinstance(source, Rollup):
        for site, aggregate in source.writes:
            found.setdefault(site, []).append(aggregate)
    elif isinstance(source, CacheRead) and source.shape:
        for seen in evidence.derived(_by_shape).get(source.shape, ()):
            own = served.write is not None and served.write.site == seen.event.site
            if not own:
                found.setdefault(seen.event.site, []).extend(seen.action.aggregates)
    return found


def difference(stored: Aggregated, live: Aggregated) -> str:
    """How the two differ for certain, in words; "" if they may be the same."""
    a, b = stored.query, live.query
    if a.model != b.model or any(q.opaque or q.combined or q.guessed for q in (a, b)):
        return ""
    if stored.function and live.function and stored.function != live.function:
        return f"the writer takes a {stored.function} and the fallback a {live.function}"
    if any(c.op == "other" and not c.column for q in (a, b) for c in conditions_of(q)):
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


def check(evidence: Evidence) -> Iterator[Finding]:
    reported: set[frozenset[Span]] = set()
    for one in evidence.derived(served):
        query, rows = one.aggregate.query, evidence.rows_of(one.aggregate.query.model)
        for site, aggregates in _writers(evidence, one).items():
            differences = [difference(aggregate, one.aggregate) for aggregate in aggregates]
            pair = frozenset((query.site, aggregates[0].query.site))
            if not all(differences):
                evidence.silent(RULE.code, query.site, "the writer's definition may be the same")
            elif pair not in reported:
                reported.add(pair)
                alike = aggregates[0].function == one.aggregate.function
                yield evidence.finding(
                    RULE.code,
                    None,
                    query.site,
                    f"The number of {rows} jumps between a hit and a miss: {differences[0]}",
                    "Build the query in one function, and call it from the writer and the fallback",
                    [
                        (aggregates[0].query.site, "the writer's definition"),
                        (site, "the aggregate is stored here"),
                        (one.chain[-1], "the stored aggregate is read here"),
                    ],
                    partial(one_definition, evidence, aggregates[0].query, query)
                    if alike
                    else None,
                    routes=[route(evidence, one, _DIFFERENT)],
                    tables=[query.model],
                    cost=f"two different numbers of {rows}",
                )


RULE = Rule(
    code="PGL503",
    name="duplicated-figure",
    summary="The writer and the live fallback define one aggregate differently.",
    why="""\
A job stores an aggregate, and the reader counts live when it finds none. With the query written out
twice, one copy gains a filter that the other lacks, and the number depends on whether the cache
was warm. The rule compares the aggregate function and the filters whose values are constants.""",
    silent="""\
- One definition that both use.
- Filters on values from outside, which PGL501 covers.
- Conditions that may mean the same, such as `exclude(hidden=True)` and `filter(hidden=False)`.""",
    fix="Shown: the writer's query as a function that both call, if they are in one file.",
    bad="""\
from django.core.cache import cache

from shop.models import Order


def refresh():
    cache.set("orders", Order.objects.filter(paid=True).count(), 600)


def total():
    n = cache.get("orders")
    return Order.objects.count() if n is None else n
""",
    good="""\
from django.core.cache import cache

from shop.models import Order


def paid_orders():
    return Order.objects.filter(paid=True)


def refresh():
    cache.set("orders", paid_orders().count(), 600)


def total():
    n = cache.get("orders")
    return paid_orders().count() if n is None else n
""",
    check=check,
)
