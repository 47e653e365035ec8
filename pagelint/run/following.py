"""Runs flow on files, in this process or in workers, and says what each result depends on."""

from __future__ import annotations

import traceback
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from pagelint.flow.events.trace import FileTraces
from pagelint.flow.machine import Machine
from pagelint.flow.roots import analyse_file
from pagelint.libraries import all_frameworks
from pagelint.orms import all_orms
from pagelint.project.index import Index
from pagelint.project.knowledge import Knowledge
from pagelint.project.sizes import Sizes
from pagelint.run.dependencies import Recorder
from pagelint.source import codec
from pagelint.source.limits import with_room
from pagelint.source.sources import Sources


@dataclass
class Followed:
    path: str
    # The encoded traces, and the memo's mask of what was read for them.
    text: str
    reads: int
    # What the recorder and the sources have learnt since the process's previous file.
    log: list[str]
    searches: dict[str, list[str]]
    # Tracebacks by path: of this file, or of a template that it renders.
    failures: dict[str, str]


class Follower:
    """A forked worker inherits the machine. A spawned one gets the facts and builds its own."""

    def __init__(self, sources: Sources, knowledge: Knowledge, detail: bool) -> None:
        self._sources, self._detail = sources, detail
        # Without the settings that only rules read, so that changing those repeats no flow.
        self.knowledge = replace(
            knowledge, bounded=(), growing=(), counters=(), sizes=Sizes(), large=0
        )
        self._searches = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Follower, (self._sources, self.knowledge, self._detail)

    @cached_property
    def machine(self) -> Machine:
        knowledge = self.knowledge
        index = Index(self._sources)
        return Machine(
            index, all_orms(), all_frameworks(knowledge), knowledge.dialect, self._detail
        )

    @cached_property
    def recorder(self) -> Recorder:
        return Recorder(self.machine)

    def __call__(self, path: str) -> Followed:
        return with_room(lambda: self._follow(path))

    def _follow(self, path: str) -> Followed:
        memo, sources, failures = self.machine.index.memo, self._sources, {}
        with self.recorder.start():
            memo.reads = 0
            try:
                text = codec.dumps_shared(analyse_file(self.machine, path))
            except Exception:  # a fault of ours must cost one file, not the run
                failures[path] = traceback.format_exc()
                text = codec.dumps_shared(FileTraces((), (), failures[path]))
        log, self.recorder.log = self.recorder.log, []
        searches = dict(islice(sources.searches.items(), self._searches, None))
        self._searches = len(sources.searches)
        return Followed(path, text, memo.reads, log, searches, failures | sources.failures)
