"""PGL503: one figure with two definitions."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.aggregates import one_definition
from pagelint.flow.events.caching import CacheRead, CacheWrite, Figure
from pagelint.flow.values.query import Condition
from pagelint.judge.aggregates.rollups import Rollup
from pagelint.judge.aggregates.scope import conditions
from pagelint.judge.aggregates.served import Served, served
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def _by_shape(evidence: Evidence) -> dict[str, list[Occurrence[CacheWrite]]]:
    found: dict[str, list[Occurrence[CacheWrite]]] = {}
    for seen in evidence.in_context(CacheWrite):
        found.setdefault(seen.action.shape, []).append(seen)
    return found


def _writers(evidence: Evidence, served: Served) -> dict[Span, list[Figure]]:
    """What other code stores under the same key or in the same column."""
    found: dict[Span, list[Figure]] = {}
    source = served.source
    if isinstance(source, Rollup):
        for writer, figure in source.figures:
            found.setdefault(writer.event.site, []).append(figure)
    elif isinstance(source, CacheRead) and source.shape:
        for seen in evidence.derived(_by_shape).get(source.shape, ()):
            own = served.write is not None and served.write.site == seen.event.site
            if not own:
                found.setdefault(seen.event.site, []).extend(seen.action.figures)
    return found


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


def check(evidence: Evidence) -> Iterator[Finding]:
    reported: set[frozenset[Span]] = set()
    for one in evidence.derived(served):
        query = one.figure.query
        for site, figures in _writers(evidence, one).items():
            differences = [difference(figure, one.figure) for figure in figures]
            pair = frozenset((query.site, figures[0].query.site))
            if all(differences) and pair not in reported:
                reported.add(pair)
                yield evidence.finding(
                    RULE.code,
                    None,
                    query.site,
                    f"The stored figure for {evidence.rows_of(query.model)} and this fallback "
                    f"disagree ({differences[0]}), so the number jumps between a hit and a miss",
                    "Build the query in one function, and call it from the writer and the fallback",
                    [
                        (figures[0].query.site, "the writer's definition"),
                        (site, "the figure is stored here"),
                        (one.chain[-1], "the stored figure is read here"),
                    ],
                    one_definition(evidence, figures[0].query),
                )


RULE = Rule(
    code="PGL503",
    name="duplicated-figure",
    summary="The writer and the live fallback define one figure differently.",
    why="""\
A job stores a figure, and the reader counts live when it finds none. With the query written out
twice, one copy gains a filter that the other lacks, and the number depends on whether the cache
was warm. The rule compares the aggregate function and the filters whose values are constants.""",
    silent="""\
- One definition that both use.
- Filters on values from outside, which PGL501 covers.
- Conditions that may mean the same, such as `exclude(hidden=True)` and `filter(hidden=False)`.""",
    fix="Shown: the writer's query as a function for both to call.",
    bad="""\
from django.core.cache import cache

from shop.models import Order


def refresh():
    cache.set("orders", Order.objects.filter(paid=True).count(), 600)


def total():
    figure = cache.get("orders")
    return Order.objects.count() if figure is None else figure
""",
    good="""\
from django.core.cache import cache

from shop.models import Order


def paid_orders():
    return Order.objects.filter(paid=True)


def refresh():
    cache.set("orders", paid_orders().count(), 600)


def total():
    figure = cache.get("orders")
    return paid_orders().count() if figure is None else figure
""",
    check=check,
)
