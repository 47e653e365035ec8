"""Remembered results, each with what was read to compute it.

Reads are bit masks, since they are merged on every look-up. Each file has a bit of its own. The
smaller parts of `source.watch` are too many for that, so above the files lies a Bloom filter of
their keys: it may say that a part was read when it was not, which only costs time.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, TypeVar
from zlib import crc32

from pagelint.source import watch

T = TypeVar("T")
U = TypeVar("U")
_NO_CYCLE = 1 << 30
_FILTER_BITS = 8192
# Names have a filter of their own, so as not to crowd the other.
_NAME_BITS = 2048
# These change so often that each has a bit of its own.
_EXACT = (watch.PATHS, watch.MODELS, watch.SCHEMA)


def bit_positions(mask: int) -> list[int]:
    return [match.start() for match in re.finditer("1", f"{mask:b}"[::-1])]


def _two_bits(key: str, size: int) -> int:
    first, second = divmod(crc32(key.encode(errors="surrogatepass")), size)
    return 1 << first % size | 1 << second


class Memo:
    def __init__(self, paths: Sequence[str]) -> None:
        self.bits = {path: 1 << index for index, path in enumerate(paths)}
        self.reads = 0
        self.results: dict[Hashable, tuple[Any, int]] = {}
        self.parts: dict[str, int] = {}
        # Many results read the same, and share one mask.
        self._masks: dict[int, int] = {}
        self._open: dict[Hashable, int] = {}
        # The outermost open key that the present computation has run into, by its depth.
        self._cycle = _NO_CYCLE
        # Results on a cycle that is still open. Without them, n keys on one would cost n! steps.
        self._provisional: dict[Hashable, tuple[Any, int, int]] = {}

    def clear(self) -> None:
        self.results.clear()
        self._masks.clear()

    def read(self, path: str) -> None:
        self.reads |= self.bits[path]

    def part(self, key: str) -> int:
        """The bits that reading a part sets. They include its file's, if it lies in one."""
        if key not in self.parts:
            if key in _EXACT:
                mask = 1 << _EXACT.index(key)
            elif watch.NAMED in key:
                mask = _two_bits(key.rpartition(watch.NAMED)[2], _NAME_BITS) << len(_EXACT)
            else:
                mask = _two_bits(key, _FILTER_BITS) << len(_EXACT) + _NAME_BITS
            self.parts[key] = mask << len(self.bits) | self.bits.get(watch.file_of(key), 0)
        return self.parts[key]

    def read_part(self, key: str) -> None:
        self.reads |= self.parts.get(key) or self.part(key)

    def test_for(self, changed: Collection[str]) -> Callable[[int], bool]:
        """Tells whether a mask of reads has any of these files or parts."""
        files = sum(self.bits.get(key, 0) for key in changed)
        parts = [self.part(key) for key in changed if key not in self.bits]
        return lambda reads: bool(reads & files) or any(reads & part == part for part in parts)

    def get(self, key: Hashable, compute: Callable[[], T], in_cycle: U) -> T | U:
        known = self.results.get(key)
        if known is not None:
            self.reads |= known[1]
            result: T = known[0]
            return result
        if key in self._open:
            self._cycle = min(self._cycle, self._open[key])
            return in_cycle
        if key in self._provisional:
            result, reads, level = self._provisional[key]
            self.reads |= reads
            self._cycle = min(self._cycle, level)
            return result
        level = self._open[key] = len(self._open)
        outer_cycle, self._cycle, held = self._cycle, _NO_CYCLE, len(self._provisional)
        try:
            result, reads, sound = self.measure(compute)
            if sound:
                self.results[key] = result, reads
            else:
                self._provisional[key] = result, reads, self._cycle
            return result
        finally:
            del self._open[key]
            if len(self._provisional) > held:
                self._hand_up(held, level)
            self._cycle = outer_cycle if self._cycle >= level else min(outer_cycle, self._cycle)

    def _hand_up(self, held: int, level: int) -> None:
        """Drops the newest provisional results if their cycle is closed, else moves them up."""
        if self._cycle >= level:
            while len(self._provisional) > held:
                self._provisional.popitem()
            return
        for key in list(self._provisional)[held:]:
            result, reads, _ = self._provisional[key]
            self._provisional[key] = result, reads, self._cycle

    def measure(self, compute: Callable[[], T]) -> tuple[T, int, bool]:
        """The result, what was read for it, and whether it may be remembered.

        It may not if it lies on a cycle: then it depends on where the cycle was entered, and
        remembering it would make findings depend on the order of the files.
        """
        outer_reads, outer_cycle = self.reads, self._cycle
        self.reads, self._cycle = 0, _NO_CYCLE
        try:
            result = compute()
            reads = self._masks.setdefault(self.reads, self.reads)
            return result, reads, self._cycle >= len(self._open)
        finally:
            self.reads |= outer_reads
            self._cycle = min(outer_cycle, self._cycle)
