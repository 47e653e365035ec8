"""Runs flow on files, in this process or in workers, and says what each result depends on."""

from __future__ import annotations

import traceback
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from pagelint.flow.events.trace import FileTraces
from pagelint.flow.machine import Declared, Machine
from pagelint.flow.roots import analyse_file
from pagelint.libraries import all_frameworks
from pagelint.orms import all_orms
from pagelint.project.index import Index
from pagelint.project.knowledge import Knowledge
from pagelint.project.sizes import Sizes
from pagelint.run.dependencies import Recorder, lookup_entry
from pagelint.run.pieces import Pieces, Salvage
from pagelint.source import codec
from pagelint.source.limits import with_room
from pagelint.source.sources import Sources

# Some inherited results are keyed by old versions of files, and only a fresh start frees those.
_MAX_AGE = 40


@dataclass
class Followed:
    path: str
    # The encoded traces, and the memo's mask of what was read for them.
    text: str
    reads: int
    # The notes on their pieces.
    pieces: str
    # What the recorder and the sources have learnt since the process's previous file.
    log: list[str]
    searches: dict[str, list[str]]
    # Tracebacks by path: of this file, or of a template that it renders.
    failures: dict[str, str]


class Follower:
    """A forked worker inherits the machine. A spawned one gets the facts and builds its own."""

    def __init__(
        self, sources: Sources, knowledge: Knowledge, detail: bool, previous: Follower | None = None
    ) -> None:
        self._sources, self._detail = sources, detail
        # Without the settings that only rules read, so that changing those repeats no flow.
        self.knowledge = replace(
            knowledge, bounded=(), growing=(), counters=(), sizes=Sizes(), large=0
        )
        # How many of each have been passed on.
        self._searches = self._parts = 0
        self._previous = previous
        # To be set before the machine is first used, if it is known.
        self.declared: Declared | None = None
        # What is left of the traces of the files that are to be followed again.
        self.salvage: dict[str, Salvage] = {}
        # How many checks' results the machine holds.
        self._age = 0
        self._results: dict[Hashable, tuple[Any, int]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Follower, (self._sources, self.knowledge, self._detail)

    @cached_property
    def index(self) -> Index:
        index = Index(self._sources)
        if self._previous:
            index.take_over(self._previous.index)
        return index

    @cached_property
    def machine(self) -> Machine:
        frameworks, dialect = all_frameworks(self.knowledge), self.knowledge.dialect
        return Machine(self.index, all_orms(), frameworks, dialect, self._detail, self.declared)

    @cached_property
    def recorder(self) -> Recorder:
        return Recorder(self.machine)

    def inherit(self, changed: Collection[str] | None) -> None:
        """Takes the previous machine's results that read nothing changed; None if all may have.

        Unlike traces, these can't be moved, so a file counts as changed even by a comment.
        """
        previous, self._previous = self._previous, None
        if changed is None or previous is None or previous._age >= _MAX_AGE:
            return
        old, new = previous.machine, self.machine
        if old.index.layout is not new.index.layout or old.schema.models != new.schema.models:
            return
        is_stale, self._age = new.index.memo.test_for(changed), previous._age + 1
        self.recorder.prepare()
        results = previous._results.items()
        new.index.memo.results.update(entry for entry in results if not is_stale(entry[1][1]))
        for key, known in old.summaries.items():
            if kept := {depth: one for depth, one in known.items() if not is_stale(one[1])}:
                new.summaries[key] = kept

    def finish(self, keep: bool) -> None:
        """Without `keep` it frees the results, which for a whole project outweigh all else."""
        self.recorder.stop()
        if not keep:
            self.machine.summaries.clear()
            self.machine.index.memo.clear()
        # What the rules add to the memo from now on is worked out unobserved.
        self._results = dict(self.machine.index.memo.results)

    def resume(self) -> None:
        self.recorder.prepare()
        self.machine.index.memo.results.update(self._results)

    def __call__(self, path: str) -> Followed:
        return with_room(lambda: self._follow(path))

    def _follow(self, path: str) -> Followed:
        memo, sources, failures = self.machine.index.memo, self._sources, {}
        with self.recorder.start():
            try:
                text, pieces = self._analyse(path, self.salvage.pop(path, None))
            except Exception:  # a fault of ours must cost one file, not the run
                failures[path] = traceback.format_exc()
                text, pieces = codec.dumps_shared(FileTraces((), (), failures[path])), ""
        log, self.recorder.log = self.recorder.log, []
        log += map(lookup_entry, islice(reversed(memo.parts), len(memo.parts) - self._parts))
        self._parts = len(memo.parts)
        searches = dict(islice(sources.searches.items(), self._searches, None))
        self._searches = len(sources.searches)
        return Followed(path, text, memo.reads, pieces, log, searches, failures | sources.failures)

    def _analyse(self, path: str, salvage: Salvage | None) -> tuple[str, str]:
        self.index.memo.reads = 0
        pieces = Pieces(self.index.memo, path, salvage)
        text, notes = pieces.encode(analyse_file(self.machine, path, pieces))
        # A piece may name a place in changed code without having read it.
        return self._analyse(path, None) if salvage and codec.is_lost(text) else (text, notes)
