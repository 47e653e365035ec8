"""What a function or template does for given arguments, worked out once."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from pagelint.flow.budget import Budget, OverBudgetError, Work
from pagelint.flow.events.trace import Event
from pagelint.flow.frame import Frame
from pagelint.flow.python.branches import MAX_GUARDS
from pagelint.flow.python.guards import current
from pagelint.flow.values.domain import Value
from pagelint.flow.values.merging import join, unguarded
from pagelint.source.places import Span

# The most events that a caller inherits from one call; the nearest are kept.
_MAX_EVENTS = 200
_COMPLETE = -1
_STEPS = (0, 2, 5)

Outcome = tuple[tuple[Event[Any], ...], Value]


@dataclass(slots=True)
class Summary:
    result: Value
    events: tuple[Event[Any], ...]
    # The arguments that it changes, as they are afterwards.
    changed: dict[str, Value]
    height: int
    cut: bool
    wrote: bool
    work: Work
    # What it means for real arguments, by their flags and whether their rows have loads.
    specialised: dict[tuple[int, bool | None], Outcome] = field(default_factory=dict)

    def giving(
        self, result: Value, events: tuple[Event[Any], ...], changed: dict[str, Value]
    ) -> Summary:
        """The same work, as one caller sees it."""
        return Summary(result, events, changed, self.height, self.cut, self.wrote, self.work)


def summarise(
    frame: Frame,
    key: Hashable,
    run: Callable[[int], tuple[Frame, Value]],
    cost: int = 1,
    stepped: bool = False,
) -> Summary | None:
    """`run` follows the callee, given the depth left. None if there is no depth left.

    A summary depends on nothing but its key and that depth, so the order in which files are
    analysed can't change it. If `stepped`, the depth is rounded down to one of a few, so that
    more callers share the summary.
    """
    if frame.budget is None:  # a frame aside from any root: each call has a budget of its own
        frame.budget = Budget()
        try:
            return summarise(frame, key, run, cost, stepped)
        except OverBudgetError:
            return None
        finally:
            frame.budget = None
    if frame.widens or frame.hops:
        key = key, frame.widens, frame.hops
    depth, memo = frame.depth - cost, frame.index.memo
    if depth < 0:
        frame.cut = True
        return None
    if stepped:
        depth = _STEPS[bisect_right(_STEPS, depth) - 1]
    known = frame.machine.summaries.setdefault(key, {})
    found = known.get(_COMPLETE)
    if found is None or found[0].height > depth:
        found = known.get(depth)
    if found is None:
        frame.machine.caller = frame
        summary, reads, sound = memo.measure(lambda: _close(*run(depth)))
        if sound:
            known[depth if summary.cut else _COMPLETE] = summary, reads
    else:
        summary = found[0]
        memo.reads |= found[1]
    frame.budget.charge(summary.work)
    frame.calls.append(summary.work)
    height = _STEPS[bisect_left(_STEPS, summary.height)] if stepped else summary.height
    if height + cost > frame.height:
        frame.height = height + cost
    frame.cut = frame.cut or summary.cut
    frame.wrote = frame.wrote or summary.wrote
    return summary


def _close(frame: Frame, result: Value) -> Summary:
    if frame.looked_up is not None:
        frame.memoised(frame.looked_up)
    events = frame.events and distinct([e for e in frame.events if e.depth < e.action.reach()])
    if len(events) > _MAX_EVENTS:
        nearest = sorted(
            range(len(events)), key=lambda n: (events[n].action.detail, events[n].depth)
        )
        events = [events[n] for n in sorted(nearest[:_MAX_EVENTS])]
    changed = {name: unguarded(join(values)) for name, values in frame.changed.items() if values}
    return Summary(
        result,
        tuple(events),
        changed,
        frame.height,
        frame.cut,
        frame.wrote,
        _work(frame),
    )


def _work(frame: Frame) -> Work:
    function, scope = frame.function, frame.scope
    calls, reached = tuple(dict.fromkeys(frame.calls)), tuple(frame.reached)
    if function is not None:
        return Work(function, frame.machine.size(function.node), calls, reached)
    if frame.language != "python":
        return Work(scope, frame.machine.size_of(scope.statements()), calls, reached)
    # What a library does for a class, such as reading a serializer's fields.
    return Work(object(), 1, calls, reached)


def distinct(events: list[Event[Any]]) -> list[Event[Any]]:
    """Of the ways from one expression to one action, the first is enough."""
    if len(events) < 2:
        return events
    seen: dict[Hashable, list[Event[Any]]] = {}
    kept = []
    for event in events:
        first, last = event.chain[0], event.chain[-1]
        alike = seen.setdefault((first.start, last.start, last.path, event.in_loop, event.use), [])
        if not any(
            other.chain[0] == first and (other.action, other.loop) == (event.action, event.loop)
            for other in alike
        ):
            alike.append(event)
            kept.append(event)
    return kept


def inherit(
    frame: Frame,
    summary: Summary,
    site: Span | None,
    arguments: dict[str, str] | None = None,
    saving: bool = False,
) -> None:
    """Make the callee's events the caller's. `site` is the call, if it belongs in their chain.

    `arguments` has the text passed for each parameter. `saving` says that the callee is a row's
    own way of saving or deleting itself.
    """
    if not summary.events:
        return
    step = () if site is None else (site,)
    texts, own = arguments or {}, None
    writing = summary.wrote and site is not None
    for event in summary.events:
        action, use, use_site = event.action, event.use, event.use_site
        if use == "returned":
            use, use_site = frame.use_of(site), site
        tests = event.tests
        if action.guarded:
            own = current(frame) if own is None else own
            tests = (own + tests)[-MAX_GUARDS:]
        supplied = event.supplier and step and event.loop is None
        frame.events.append(
            Event(
                action.seen_from(texts),
                step if supplied else step + event.chain,
                event.depth + 1,
                event.loop,
                event.in_loop,
                use,
                use_site,
                event.incidental
                or (writing and event.loop is None and (saving or len(event.chain) > 1)),
                frame.as_passed(texts.get(event.supplier, "")) if supplied else "",
                tests,
            )
        )
