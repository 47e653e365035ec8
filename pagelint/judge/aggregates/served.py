"""The project's stored aggregates: the columns that hold one, and each place that serves one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.findings import Grade, Route
from pagelint.flow.events.caching import Aggregated, CacheRead, Memoised
from pagelint.flow.events.writes import Change
from pagelint.flow.stored.rollups import Rollup
from pagelint.flow.stored.served import Pairing, Served

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence


def rollups(evidence: Evidence) -> dict[str, list[Rollup]]:
    """The columns that are set to an aggregate, by the model whose rows go into it."""
    found: dict[str, dict[tuple[str, str], Rollup]] = {}
    for seen in evidence.in_context(Change):
        change = seen.action
        if change.counted and change.exact and "migration" not in seen.root.roles:
            key = change.model, change.field
            rollup = found.setdefault(change.counted.model, {}).setdefault(key, Rollup(*key, []))
            rollup.writes.append((seen.event.site, Aggregated(change.counted, change.function)))
            rollup.makes_rows |= change.new
    for columns in found.values():
        names = [name for _, name in columns]
        for rollup in columns.values():
            rollup.ambiguous = names.count(rollup.field) > 1
    return {model: list(columns.values()) for model, columns in found.items()}


def served(evidence: Evidence) -> list[Served]:
    index, schema, found = evidence.index, evidence.schema, list[Served]()
    for trace in {id(s.trace): s.trace for s in evidence.all(CacheRead)}.values():
        found += Pairing(index, schema, trace).from_caches()
    memoised = {seen.root.key: seen.event for seen in evidence.all(Memoised)}
    columns = evidence.derived(rollups)
    for trace in evidence.traces if memoised or columns else ():
        if trace.root.kind == "function":
            pairing = Pairing(index, schema, trace)
            if trace.root.key in memoised:
                found += pairing.from_decorator(memoised[trace.root.key])
            found += pairing.from_tables(columns)
    return found


def route(evidence: Evidence, one: Served, grade: Grade) -> Route:
    steps = tuple(map(evidence.locate, one.chain))
    return Route(steps, grade, evidence.entry_point(one.trace.root))
