"""The project's writes in the order of the code, with a trace of its own for each hook."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Generic, TypeVar

from pagelint.flow.events.trace import A, Event, FileTraces, Root, Trace
from pagelint.flow.events.writes import Hook, Sent, Writing
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.project.schema import Schema
from pagelint.source.places import Span

# How many signals deep a receiver's writes are taken for the sender's.
_MAX_RELAYS = 2
T = TypeVar("T")


class ByTable(Generic[T]):
    """Things by model, found also by the models that it extends or that extend it."""

    def __init__(self, schema: Schema, pairs: Iterable[tuple[str, T]]) -> None:
        self._schema = schema
        self._own: dict[str, list[T]] = defaultdict(list)
        self._inherited: dict[str, list[T]] = defaultdict(list)
        for key, thing in pairs:
            self._own[key].append(thing)
            for base in schema[key].bases:
                self._inherited[base].append(thing)

    def get(self, model: str) -> list[T]:
        keys = (model, *self._schema[model].bases) if model else ()
        own = [thing for key in keys for thing in self._own.get(key, ())]
        return own + self._inherited.get(model, [])


class WriteLog:
    def __init__(self, evidence: Evidence) -> None:
        self.schema = evidence.schema
        declared = {(seen.event.site, seen.action): seen for seen in evidence.all(Hook)}
        self.hooks = [seen for seen in declared.values() if seen.action.kind != "custom"]
        self._hooks = ByTable(self.schema, ((seen.action.model, seen) for seen in self.hooks))
        self._by_model: dict[type, ByTable[Occurrence[Any]]] = {}
        # The hooks for every model, and the keys of all that are hooks.
        self.general = [seen for seen in self.hooks if not seen.action.model]
        self.hooked = {seen.action.key for seen in self.hooks}
        # By the key of a receiver of the project's own signals: the signals.
        self.receivers: dict[str, list[Span | None]] = defaultdict(list)
        for seen in declared.values():
            if seen.action.kind == "custom":
                self.receivers[seen.action.key].append(seen.action.signal)

        # A hook knows its row, so its trace replaces that of the bare function.
        traces = [
            Trace(trace.root, events)
            for trace in evidence.traces
            if trace.root.key not in self.hooked and "migration" not in trace.root.roles
            if (events := tuple(e for e in trace.events if isinstance(e.action, Writing)))
        ]
        self._heard: dict[Span | None, list[Trace]] = defaultdict(list)
        for trace in traces:
            for signal in self.receivers.get(trace.root.key, ()):
                self._heard[signal].append(trace)

        self._hook_of: dict[Root, Occurrence[Hook]] = {}
        for number, seen in enumerate(self.hooks):
            root = Root("framework", f"{seen.action.key}#{number}", seen.event.site)
            self._hook_of[root] = seen
            traces.append(Trace(root, seen.action.events))
        relayed = tuple(Trace(t.root, tuple(self._relay(t.events, _MAX_RELAYS))) for t in traces)
        unit = FileTraces(relayed, tuple(evidence.reached | self.receivers.keys()))
        self._evidence = Evidence(evidence.index, self.schema, {"": unit}, evidence.knowledge, None)

    def _relay(self, events: tuple[Event[Any], ...], left: int) -> Iterator[Event[Any]]:
        for event in events:
            yield event
            if left and isinstance(event.action, Sent):
                for trace in self._heard.get(event.action.signal, ()):
                    for inner in self._relay(trace.events, left - 1):
                        yield replace(
                            inner,
                            action=inner.action.seen_from({}),
                            chain=event.chain + inner.chain,
                            depth=event.depth + inner.depth + 1,
                        )

    def all(self, kind: type[A]) -> list[Occurrence[A]]:
        return self._evidence.all(kind)

    def in_context(self, kind: type[A]) -> list[Occurrence[A]]:
        return self._evidence.in_context(kind)

    def hook_of(self, seen: Occurrence[Any]) -> Occurrence[Hook] | None:
        """The hook whose trace the event is part of."""
        return self._hook_of.get(seen.root)

    def hooks_of(self, model: str) -> list[Occurrence[Hook]]:
        return self._hooks.get(model)

    def of_model(self, kind: type[A], model: str) -> list[Occurrence[A]]:
        """The writes of the model's rows, as their outermost callers see them."""
        if kind not in self._by_model:
            found: list[Occurrence[Any]] = self.in_context(kind)
            self._by_model[kind] = ByTable(self.schema, ((s.action.model, s) for s in found))
        return self._by_model[kind].get(model)


def same_table(schema: Schema, one: str, other: str) -> bool:
    """Whether rows of one model are rows of the other, or the other way round."""
    if one == other or not one or not other:
        return bool(one and other)
    return one in schema[other].bases or other in schema[one].bases


def around(seen: Occurrence[Any]) -> tuple[list[Event[Any]], list[Event[Any]]]:
    """The events before and after this one that can happen in the same run."""
    events, own = seen.trace.events, seen.event
    place = next(index for index, event in enumerate(events) if event is own)
    denied = {guard.opposite() for guard in own.tests}

    def possible(part: tuple[Event[Any], ...]) -> list[Event[Any]]:
        return [event for event in part if denied.isdisjoint(event.tests)]

    return possible(events[:place]), possible(events[place + 1 :])


def parting(one: Event[Any], other: Event[Any]) -> int:
    """The place in both chains of the innermost function that leads to both events."""
    pairs = zip(one.chain, other.chain, strict=False)
    last = min(len(one.chain), len(other.chain)) - 1
    return next((index for index, (a, b) in enumerate(pairs) if a != b), last)
