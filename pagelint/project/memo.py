"""Remembered results, each with the files that it was computed from.

A cached result stays good as long as those files do. Sets of files are bit masks, since they
are merged on every look-up.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
U = TypeVar("U")
_NO_CYCLE = 1 << 30


class Memo:
    def __init__(self, paths: Sequence[str]) -> None:
        self.bits = {path: 1 << index for index, path in enumerate(paths)}
        self.reads = 0
        self.results: dict[Hashable, tuple[Any, int]] = {}
        self._open: dict[Hashable, int] = {}
        self._cycle = _NO_CYCLE

    def read(self, path: str) -> None:
        self.reads |= self.bits[path]

    def files(self) -> list[int]:
        """The files read so far, by their place in the list of paths."""
        return [match.start() for match in re.finditer("1", f"{self.reads:b}"[::-1])]

    def get(self, key: Hashable, compute: Callable[[], T], in_cycle: U) -> T | U:
        known = self.results.get(key)
        if known is not None:
            self.reads |= known[1]
            result: T = known[0]
            return result
        if key in self._open:
            self._cycle = min(self._cycle, self._open[key])
            return in_cycle
        level = self._open[key] = len(self._open)
        try:
            result, reads, sound = self.measure(compute, level)
        finally:
            del self._open[key]
        if sound:
            self.results[key] = result, reads
        return result

    def measure(self, compute: Callable[[], T], level: int | None = None) -> tuple[T, int, bool]:
        """The result, the files read for it, and whether it may be remembered.

        It may not if it lies on a cycle: then it depends on where the cycle was entered, and
        remembering it would make findings depend on the order of the files.
        """
        outer_reads, outer_cycle = self.reads, self._cycle
        self.reads, self._cycle = 0, _NO_CYCLE
        try:
            result = compute()
            return result, self.reads, self._cycle >= len(self._open)
        finally:
            self.reads |= outer_reads
            closed = level is not None and self._cycle >= level
            self._cycle = outer_cycle if closed else min(outer_cycle, self._cycle)
