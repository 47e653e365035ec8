"""Records what the schema's declarations, a rule or a fix read, and tells whether it has changed.

Flow has a great many results that share their work, so it keeps its reads in masks. These few
results share nothing, so each has a plain set of keys: paths, the keys of `source.watch`, and the
questions put to the layout, each with its answer.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

from pagelint.flow.events.trace import FileTraces, Trace
from pagelint.project.index import Index
from pagelint.project.layout import Layout
from pagelint.project.memo import bit_positions
from pagelint.run.edits import compare
from pagelint.run.shift import Shift
from pagelint.source import codec, watch
from pagelint.source.sources import Sources

Reads = set[str]
# The key of all traces, whatever events they hold.
TRACES = "all traces"
_QUESTION = "layout? "
_SEARCHES = watch.WORD, watch.PLACES, watch.PATTERNS


def events_key(kind: type) -> str:
    """Of the traces that hold an action of this kind."""
    return f"traces with {kind.__name__}"


@contextmanager
def observing(index: Index, reads: Reads, exact: bool = False) -> Iterator[None]:
    """With `exact`, any edit to a file in which a span is located or quoted counts as a change."""
    memo, layout, keys = index.memo, index.layout, set[str]()
    index.forget()
    memo.reads, index.layout = 0, cast(Layout, _Questioned(layout, keys))
    try:
        with watch.recording(keys.add, watch.as_whole):
            yield
    finally:
        index.layout, paths = layout, list(memo.bits)
        reads.update(paths[bit] for bit in bit_positions(memo.reads))
        reads.update(key.removesuffix(watch.EXCERPTS) if exact else key for key in keys)
        reads.update(memo.bits.keys() & {key.partition("::")[0] for key in keys})


class _Questioned:
    def __init__(self, layout: Layout, read: Reads) -> None:
        self._layout, self._read = layout, read

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._layout, name)
        if not callable(found):
            watch.read(watch.PATHS)
            return found
        keys: dict[tuple[Any, ...], str] = {}

        def ask(*arguments: Any, **keywords: Any) -> Any:
            answer, question = found(*arguments, **keywords), (*arguments, *keywords.items())
            if watch.PATHS in self._read:  # an answer changes only with them
                return answer
            if question not in keys:
                keys[question] = _QUESTION + json.dumps([name, arguments, keywords, answer])
            watch.read(keys[question])
            return answer

        vars(self)[name] = ask
        return ask


def edited_files(old: Sources, new: Sources) -> list[str]:
    """With those that were added or removed."""
    paths = sorted({*old.paths, *new.paths})
    return [p for p in paths if p not in old or p not in new or old.data(p) != new.data(p)]


class Changes:
    """From one version of a project to the next. Code is the same only if its lines are."""

    def __init__(self, old: Sources, index: Index, edited: list[str]) -> None:
        self._old, self._new, self._layout = old, index.sources, index.layout
        self._keys: set[str] = set()
        self._edited = edited
        # By the path as JSON.
        self._shifts = {json.dumps(path): self._compare(path) for path in self._edited}

    def _compare(self, path: str) -> Shift:
        old, new = self._old, self._new
        self._keys.add(watch.text_key(path))
        if path not in old or path not in new:
            self._keys |= {path, watch.PATHS, watch.excerpts_key(path)}
            return Shift("", "")
        shift = Shift(old.text(path).text, new.text(path).text)
        before, now = (one.python(path) if path.endswith(".py") else None for one in (old, new))
        difference = compare(path, before, now, shift)
        is_whole = difference.whole or f"{path}::" in difference.parts
        self._keys |= {path} if is_whole else difference.parts
        return shift

    def note_traces(
        self, old: Mapping[str, str], new: Mapping[str, str]
    ) -> tuple[set[str], set[str], set[str]]:
        """Takes in each file's encoded traces.

        Gives the files in which they differ, and what those reached before and reach now.
        """
        paths, reached, reaches = set[str](), set[str](), set[str]()
        for path in old.keys() | new.keys():
            text = old.get(path)
            for name, shift in self._shifts.items() if text else ():
                text = text and codec.move_or_lose(text, name, shift.span)
            if text != new.get(path):
                before, after = (
                    codec.loads(one) if one else FileTraces((), ()) for one in (text, new.get(path))
                )
                for trace in _differing(before.traces, after.traces):
                    self._keys |= {TRACES, *(events_key(type(e.action)) for e in trace.events)}
                paths.add(path)
                reached.update(before.reached)
                reaches.update(after.reached)
        return paths, reached, reaches

    def affect(self, reads: Reads) -> bool:
        asked = _SEARCHES + (_QUESTION,) * (watch.PATHS in self._keys)
        return not self._keys.isdisjoint(reads) or any(
            self._has_new_answer(key) for key in reads if key.startswith(asked)
        )

    def _has_new_answer(self, key: str) -> bool:
        old, new = self._old, self._new
        if key.startswith(_QUESTION):
            name, arguments, keywords, answer = json.loads(key.removeprefix(_QUESTION))
            now = getattr(self._layout, name)(*arguments, **keywords)
            return json.dumps(now) != json.dumps(answer)
        if key.startswith(watch.WORD):
            word = key.removeprefix(watch.WORD)
            return any(old.says(path, word) != new.says(path, word) for path in self._edited)
        if key.startswith(watch.PLACES):
            word = key.removeprefix(watch.PLACES)
            before, now = (one.places_of(word, self._edited) for one in (old, new))
            return self.move_spans(codec.dumps(before)) != codec.dumps(now)
        patterns = key.removeprefix(watch.PATTERNS).split("\n")
        return any(old.matches(p, patterns) != new.matches(p, patterns) for p in self._edited)

    def move_spans(self, encoded: str) -> str | None:
        """None if one of them lies in code that has changed."""
        text: str | None = encoded
        for name, shift in self._shifts.items():
            text = text and codec.move_places(text, name, shift.span)
        return text

    def move_locations(self, encoded: str) -> str | None:
        text: str | None = encoded
        for name, shift in self._shifts.items():
            text = text and codec.move_places(text, name, shift.location, "Location")
        return text


def _differing(old: tuple[Trace, ...], new: tuple[Trace, ...]) -> set[Trace]:
    common = set(old) & set(new)
    in_order = [one for one in old if one in common] == [one for one in new if one in common]
    return {*old, *new} - common if in_order else {*old, *new}
