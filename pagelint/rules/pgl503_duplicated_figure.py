"""PGL503: one figure with two definitions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint.findings import Finding
from pagelint.flow.caching import CacheRead, CacheWrite
from pagelint.rules.rule import Rule

if TYPE_CHECKING:
    from pagelint.evidence import Evidence, Seen
    from pagelint.figures.served import Served
    from pagelint.flow.caching import Figure
    from pagelint.project.symbols import Site


def _by_shape(evidence: Evidence) -> dict[str, list[Seen[CacheWrite]]]:
    found: dict[str, list[Seen[CacheWrite]]] = {}
    for seen in evidence.in_context(CacheWrite):
        found.setdefault(seen.action.shape, []).append(seen)
    return found


def _writers(evidence: Evidence, served: Served) -> dict[Site, list[Figure]]:
    """What other code stores under the same key or in the same column."""
    from pagelint.figures.rollups import Rollup

    found: dict[Site, list[Figure]] = {}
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


def check(evidence: Evidence) -> Iterator[Finding]:
    from pagelint.figures.definitions import difference
    from pagelint.figures.served import served
    from pagelint.fixes.stored import one_definition

    reported: set[frozenset[Site]] = set()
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
    opt_in=True,
    check=check,
)
