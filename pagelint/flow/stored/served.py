"""Pairs each read of a stored aggregate with the live one that it stands in for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pagelint.flow.events.caching import Aggregated, CacheAction, CacheRead, CacheWrite, Memoised
from pagelint.flow.events.reads import Aggregate, Count
from pagelint.flow.events.trace import Event, Trace
from pagelint.flow.stored.inputs import Context, Place, reach
from pagelint.flow.stored.rollups import Rollup, reads_in
from pagelint.project.index import Index
from pagelint.project.schema import Schema
from pagelint.source.places import Span
from pagelint.syntax import nodes, values

# A fallback is within a few calls of the function that serves the aggregate.
_MAX_CHAIN = 3


@dataclass(eq=False)
class Served:
    trace: Trace
    root: Context
    # The calls that lead to the read; the last is the read itself, or the decorator.
    chain: tuple[Span, ...]
    source: CacheRead | Memoised | Rollup
    aggregate: Aggregated
    # The expression for the live aggregate, and the steps of the chain that are in functions.
    live: Place
    steps: list[Place] = field(default_factory=list)
    # The expressions that pick the entry or the row.
    key: list[Place] = field(default_factory=list)
    # The write that stores the live aggregate, if this code does that too.
    write: Event[CacheWrite] | None = None


class Pairing:
    """Finds what one trace serves."""

    def __init__(self, index: Index, schema: Schema, trace: Trace) -> None:
        self.index = index
        self.schema = schema
        self.trace = trace

    def _root(self, site: Span) -> Context | None:
        return Context.around(self.index, self.schema, site)

    def _live(self) -> Iterator[tuple[Event[Any], Aggregated]]:
        for event in self.trace.events:
            action = event.action
            if len(event.chain) > _MAX_CHAIN or event.use == "zero":
                continue
            if type(action) is Count and not action.mixed:
                yield event, Aggregated(action.query, "count")
            elif type(action) is Aggregate:
                functions = {annotation.function for annotation in action.added} - {""}
                yield (
                    event,
                    Aggregated(action.query, functions.pop() if len(functions) == 1 else ""),
                )

    def from_caches(self) -> Iterator[Served]:
        events = self.trace.events
        writes = [event for event in events if type(event.action) is CacheWrite]
        for read in (event for event in events if type(event.action) is CacheRead):
            if own := [write for write in writes if self._same_entry(read, write)]:
                write = max(own, key=lambda one: _shared(one.chain, read.chain))
                yield from self._with_write(read, write)
                continue
            for event, aggregate in self._live():
                # What lies within one call is for the callee's own trace to show.
                if not _shared(event.chain, read.chain) and event.chain[0] != read.chain[0]:
                    yield from self._with_fallback(read, event, aggregate)

    def _same_entry(self, read: Event[CacheRead], write: Event[CacheWrite]) -> bool:
        def written(action: CacheAction) -> list[str]:
            refs = (nodes.at(self.index, site) for site in (action.holder, *action.key))
            return ["".join(ref.text.split()) if ref else "" for ref in refs]

        a, b = read.action, write.action
        if a.shape or b.shape:
            return a.shape == b.shape
        return read.chain[:-1] == write.chain[:-1] and written(a) == written(b)

    def _with_write(self, read: Event[CacheRead], write: Event[CacheWrite]) -> Iterator[Served]:
        root = self._root(read.chain[0])
        steps, written = (root and root.along(event.chain) for event in (read, write))
        if root and steps and written and (value := written[-1][0].at(write.action.value)):
            key = _key(steps, read.action) + _key(written, write.action)
            live = written[-1][0], value
            for one in write.action.aggregates:
                yield Served(
                    self.trace, root, read.chain, read.action, one, live, steps, key, write
                )

    def _with_fallback(
        self, read: Event[CacheRead], live: Event[Any], aggregate: Aggregated
    ) -> Iterator[Served]:
        """The entry and the live aggregate are alternatives if both end up in the same place."""
        root = self._root(read.chain[0])
        first, other = (root and root.at(event.chain[0]) for event in (read, live))
        if not (
            root and first and other and values.destinations(first) & values.destinations(other)
        ):
            return
        steps, counted = root.along(read.chain), root.along(live.chain)
        if steps and counted and _handed_up(steps) and _handed_up(counted):
            key = _key(steps, read.action)
            yield Served(
                self.trace, root, read.chain, read.action, aggregate, (root, other), steps, key
            )

    def from_decorator(self, memo: Event[Memoised]) -> Iterator[Served]:
        for event, aggregate in self._live():
            root = self._root(event.chain[0])
            if root is None or root.info.key != self.trace.root.key:
                continue
            for result in root.returned:
                if event.chain[0] in reach([(root, result)], event.chain[:1]):
                    yield Served(
                        self.trace, root, memo.chain, memo.action, aggregate, (root, result)
                    )
                    break

    def from_tables(self, columns: dict[str, list[Rollup]]) -> Iterator[Served]:
        """`columns` has the rollups by the model whose rows go into them."""
        for event, aggregate in self._live():
            path, rollups = event.chain[0].path, columns.get(aggregate.query.model, ())
            named = [one for one in rollups if path in self.index.sources.saying(one.field)]
            root = self._root(event.chain[0]) if named else None
            live = root and root.at(event.chain[0])
            ends = values.destinations(live) if live else set()
            counted = root.along(event.chain) if root and ends else None
            if not (root and live and counted and _handed_up(counted)):
                continue
            for rollup in named:
                for read, picker in reads_in(root, rollup.field):
                    if ends & values.destinations(read) and rollup.is_read_by(root, picker):
                        places = (root, live), [(root, read)], [(root, picker)]
                        yield Served(self.trace, root, (read.site,), rollup, aggregate, *places)


def _shared(a: tuple[Span, ...], b: tuple[Span, ...]) -> int:
    """How many calls two chains have in common before their last steps."""
    pairs = zip(a[:-1], b[:-1], strict=False)
    return next((n for n, (x, y) in enumerate(pairs) if x != y), min(len(a), len(b)) - 1)


def _key(steps: list[Place], action: CacheAction) -> list[Place]:
    context = steps[-1][0]
    return [(context, ref) for ref in map(context.at, action.key) if ref]


def _handed_up(steps: list[Place]) -> bool:
    return all(values.is_returned(ref) for _, ref in steps[1:])
