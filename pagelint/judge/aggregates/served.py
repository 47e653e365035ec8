"""Pairs each read of a stored figure with the live aggregate that it stands in for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pagelint.flow.events.caching import CacheAction, CacheRead, CacheWrite, Figure, Memoised
from pagelint.flow.events.reads import Aggregate, Count
from pagelint.flow.events.trace import Event, Trace
from pagelint.flow.inputs import Context, Place, reach
from pagelint.judge.aggregates.rollups import Rollup, reads_in, stored_columns
from pagelint.source.places import Span
from pagelint.syntax.bodies import Bodies

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

# A fallback is within a few calls of the function that serves the figure.
_MAX_CHAIN = 3


@dataclass
class Served:
    trace: Trace
    root: Context
    # The calls that lead to the read; the last is the read itself, or the decorator.
    chain: tuple[Span, ...]
    source: CacheRead | Memoised | Rollup
    figure: Figure
    # The expression for the live figure, and the steps of the chain that are in functions.
    live: Place
    steps: list[Place] = field(default_factory=list)
    # The expressions that pick the entry or the row.
    key: list[Place] = field(default_factory=list)
    # The write that stores the live figure, if this code does that too.
    write: Event[CacheWrite] | None = None


def bodies_of(evidence: Evidence) -> Bodies:
    return Bodies(evidence.index)


def served(evidence: Evidence) -> list[Served]:
    found: list[Served] = []
    for trace in {id(s.trace): s.trace for s in evidence.all(CacheRead)}.values():
        found += _from_caches(evidence, trace)
    memoised = {seen.root.key: seen.event for seen in evidence.all(Memoised)}
    columns = evidence.derived(stored_columns)
    for trace in evidence.traces if memoised or columns else ():
        if trace.root.kind == "function":
            if trace.root.key in memoised:
                found += _from_decorator(evidence, trace, memoised[trace.root.key])
            found += _from_tables(evidence, trace, columns)
    return found


def _root(evidence: Evidence, site: Span) -> Context | None:
    bodies = evidence.derived(bodies_of)
    body = bodies.at(site)
    return Context(bodies, evidence.schema, body) if body else None


def _live(trace: Trace) -> Iterator[tuple[Event[Any], Figure]]:
    for event in trace.events:
        action = event.action
        if len(event.chain) > _MAX_CHAIN or event.use == "zero":
            continue
        if type(action) is Count and not action.mixed:
            yield event, Figure(action.query, "count")
        elif type(action) is Aggregate:
            functions = {annotation.function for annotation in action.added} - {""}
            yield event, Figure(action.query, functions.pop() if len(functions) == 1 else "")


def _shared(a: tuple[Span, ...], b: tuple[Span, ...]) -> int:
    """How many calls two chains have in common before their last steps."""
    pairs = zip(a[:-1], b[:-1], strict=False)
    return next((n for n, (x, y) in enumerate(pairs) if x != y), min(len(a), len(b)) - 1)


def _key(steps: list[Place], action: CacheAction) -> list[Place]:
    context = steps[-1][0]
    return [(context, node) for node in map(context.body.node, action.key) if node]


def _same_entry(evidence: Evidence, read: Event[CacheRead], write: Event[CacheWrite]) -> bool:
    a, b = read.action, write.action
    if a.shape or b.shape:
        return a.shape == b.shape
    render = [[evidence.text(site) for site in (one.holder, *one.key)] for one in (a, b)]
    return read.chain[:-1] == write.chain[:-1] and render[0] == render[1]


def _from_caches(evidence: Evidence, trace: Trace) -> Iterator[Served]:
    writes = [event for event in trace.events if type(event.action) is CacheWrite]
    live = list(_live(trace))
    for read in (event for event in trace.events if type(event.action) is CacheRead):
        own = [write for write in writes if _same_entry(evidence, read, write)]
        if own:
            write = max(own, key=lambda one: _shared(one.chain, read.chain))
            yield from _with_write(evidence, trace, read, write)
        else:
            for event, figure in live:
                # What lies within one call is for the callee's own trace to show.
                if not _shared(event.chain, read.chain) and event.chain[0] != read.chain[0]:
                    yield from _with_fallback(evidence, trace, read, event, figure)


def _with_write(
    evidence: Evidence, trace: Trace, read: Event[CacheRead], write: Event[CacheWrite]
) -> Iterator[Served]:
    root = _root(evidence, read.chain[0])
    steps, written = (root and root.along(event.chain) for event in (read, write))
    if root and steps and written and (value := written[-1][0].body.node(write.action.value)):
        key, live = _key(steps, read.action) + _key(written, write.action), (written[-1][0], value)
        for figure in write.action.figures:
            yield Served(trace, root, read.chain, read.action, figure, live, steps, key, write)


def _with_fallback(
    evidence: Evidence, trace: Trace, read: Event[CacheRead], live: Event[Any], figure: Figure
) -> Iterator[Served]:
    """The entry and the live figure are alternatives if both end up in the same place."""
    root = _root(evidence, read.chain[0])
    if root is None:
        return
    body = root.body
    first, other = body.node(read.chain[0]), body.node(live.chain[0])
    if not first or not other or not body.destinations(first) & body.destinations(other):
        return
    steps, counted = root.along(read.chain), root.along(live.chain)
    if steps and counted and _handed_up(steps) and _handed_up(counted):
        key = _key(steps, read.action)
        yield Served(trace, root, read.chain, read.action, figure, (root, other), steps, key)


def _handed_up(steps: list[Place]) -> bool:
    return all(context.body.is_returned(node) for context, node in steps[1:])


def _from_decorator(evidence: Evidence, trace: Trace, memo: Event[Memoised]) -> Iterator[Served]:
    for event, figure in _live(trace):
        root = _root(evidence, event.chain[0])
        if root is None or root.body.info.key != trace.root.key:
            continue
        for result in root.body.returns():
            if event.chain[0] in reach([(root, result)], event.chain[:1]):
                yield Served(trace, root, memo.chain, memo.action, figure, (root, result))
                break


def _from_tables(
    evidence: Evidence, trace: Trace, columns: dict[str, list[Rollup]]
) -> Iterator[Served]:
    for event, figure in _live(trace):
        if figure.query.model not in columns:
            continue
        text = evidence.index.sources.text(event.chain[0].path).text
        named = [one for one in columns[figure.query.model] if one.field in text]
        root = _root(evidence, event.chain[0]) if named else None
        live = root and root.body.node(event.chain[0])
        if not root or not live:
            continue
        body = root.body
        ends = body.destinations(live)
        counted = root.along(event.chain) if ends else None
        if not counted or not _handed_up(counted):
            continue
        for rollup in named:
            for node, picker in reads_in(body, rollup.field):
                if ends & body.destinations(node) and rollup.is_read_by(root, picker):
                    chain, steps = (body.site(node),), [(root, node)]
                    key = [(root, picker)]
                    yield Served(trace, root, chain, rollup, figure, (root, live), steps, key)
