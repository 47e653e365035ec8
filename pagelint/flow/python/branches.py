"""Follows each side of a test, then joins what the sides know."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter

from pagelint.flow.frame import Ending, Frame
from pagelint.flow.values.domain import (
    Assumption,
    Choice,
    Const,
    Value,
)
from pagelint.flow.values.domain import truth as truth
from pagelint.flow.values.merging import choose, join

# Only the innermost tests are remembered, so that long chains of them cost no more.
MAX_GUARDS = 12
_GUARDS = itemgetter(1)


@dataclass(slots=True)
class Outcome:
    ending: Ending
    changes: dict[str, Value]
    guards: tuple[Assumption, ...]


Start = tuple[dict[str, Value | None], tuple[Assumption, ...], int]


def attempt(frame: Frame, run: Callable[[], Ending]) -> Outcome:
    """Follow code that may not run, and put the names back as they were."""
    start = begin(frame)
    return undo(frame, start, run())


def begin(frame: Frame) -> Start:
    start = frame.trail, frame.guards, len(frame.events)
    frame.trail = {}
    return start


def undo(frame: Frame, start: Start, ending: Ending) -> Outcome:
    """Ends what `begin` has begun."""
    outcome = Outcome(ending, put_back(frame) if frame.trail else {}, frame.guards)
    frame.trail, frame.guards, first_event = start
    if frame.repetitions and ending in ("return", "raise", "break"):
        frame.leaving.append((max(first_event, frame.continued), len(frame.events), ending))
    return outcome


def changes(frame: Frame) -> dict[str, Value]:
    """What the current branch has made of the names."""
    return {name: frame.names[name] for name in frame.trail}


def put_back(frame: Frame) -> dict[str, Value]:
    """Takes back the current branch's changes, and gives them."""
    names, changed = frame.names, {}
    for name, old in frame.trail.items():
        changed[name] = names[name]
        if old is None:
            del names[name]
        else:
            names[name] = old
    return changed


def skipped(frame: Frame) -> Outcome:
    return Outcome("", {}, frame.guards)


def rejoin(frame: Frame, outcomes: list[Outcome]) -> Ending:
    """Go on from any of the outcomes that reach the next statement."""
    live, changing = [], []
    for outcome in outcomes:
        if not outcome.ending:
            live.append(outcome)
            if outcome.changes:
                changing.append(outcome)
    if not live:
        endings = {outcome.ending for outcome in outcomes}
        order: tuple[Ending, ...] = ("continue", "break", "return", "raise")
        return next((ending for ending in order if ending in endings), "")
    if len(live) == 1:
        frame.guards = live[0].guards
        for name, value in live[0].changes.items():
            frame.refine(name, value)
        return ""
    if not changing:
        return ""
    known = frozenset(frame.guards)
    candidates: dict[str, list[tuple[Value, frozenset[Assumption]]]] = {}
    for outcome in changing:
        guards = frozenset(outcome.guards) - known
        for name, value in outcome.changes.items():
            candidates.setdefault(name, []).append((value, guards))
    for name, values in candidates.items():
        if len(values) < len(live) and (before := frame.names.get(name)) is not None:
            guards = frozenset()
            if len(values) + 1 == len(live):
                for outcome in live:
                    if name not in outcome.changes:
                        guards = frozenset(outcome.guards) - known
            values.insert(0, (before, guards))
        first = values[0][0]
        frame.refine(name, choose(values) if values[1:] or type(first) is Choice else first)
    return ""


def possible(frame: Frame, value: Choice) -> Value:
    """The options that agree with the tests passed so far: a flag picks the same side twice."""
    if not frame.guards or not any(map(_GUARDS, value.options)):
        return value
    denied = {(text, not outcome) for text, outcome in frame.guards}
    left = [pair for pair in value.options if denied.isdisjoint(pair[1])]
    return choose(left) if 0 < len(left) < len(value.options) else value


def each(value: Value, function: Callable[[Value], Value]) -> Value:
    """Apply something to each option. None is left out: the code would not get that far."""
    if type(value) is not Choice:
        return function(value)
    live = [
        (function(option), guards)
        for option, guards in value.options
        if type(option) is not Const or option.value is not None
    ]
    return choose(live) if live else join(())
