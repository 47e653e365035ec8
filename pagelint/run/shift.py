"""Where the lines of a file that an edit left alone have moved to."""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate

# A longer stretch between the first change and the last is too slow to align.
_MOST_LINES_ALIGNED = 3000


class Shift:
    """A range has a new place if all of its lines are unchanged, and nothing came between them."""

    def __init__(self, old: str, new: str) -> None:
        before, after = old.split("\n"), new.split("\n")
        # Each as its first line in the old text and in the new, and its length.
        self._runs = [run for run in _common_runs(before, after) if run[2]]
        self._first_lines = [run[0] for run in self._runs]
        old_starts, new_starts = (
            [0, *accumulate(len(line) + 1 for line in lines)] for lines in (before, after)
        )
        self._starts = [old_starts[line] for line in self._first_lines]
        self._ends = [old_starts[line + length] for line, _, length in self._runs]
        self._moves = [new_starts[to] - old_starts[line] for line, to, _ in self._runs]

    def span(self, start: int, end: int) -> tuple[int, int] | None:
        if not end:  # it stands for the whole file
            return 0, 0
        run = bisect_right(self._starts, start) - 1
        if run < 0 or end >= self._ends[run]:
            return None
        return start + self._moves[run], end + self._moves[run]

    def location(
        self, row: int, column: int, end_row: int, end_column: int
    ) -> tuple[int, int, int, int] | None:
        if end_row == end_column == 1:
            return 1, 1, 1, 1
        run = bisect_right(self._first_lines, row - 1) - 1
        if run < 0:
            return None
        line, to, length = self._runs[run]
        if end_row > line + length:
            return None
        return row + to - line, column, end_row + to - line, end_column


def _common_runs(old: list[str], new: list[str]) -> list[tuple[int, int, int]]:
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    before, after = old[head : len(old) - tail], new[head : len(new) - tail]
    between = []
    if min(len(before), len(after)) > 1 and max(len(before), len(after)) <= _MOST_LINES_ALIGNED:
        from difflib import SequenceMatcher

        blocks = SequenceMatcher(None, before, after).get_matching_blocks()
        between = [(head + line, head + to, length) for line, to, length in blocks]
    return [(0, 0, head), *between, (len(old) - tail, len(new) - tail, tail)]


def _common_start(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((n for n, (one, other) in pairs if one != other), min(len(old), len(new)))
