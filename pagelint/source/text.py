"""Bytes to text, and offsets in that text to rows and columns."""

from __future__ import annotations

from bisect import bisect_right
from functools import cached_property
from importlib.util import decode_source
from io import BytesIO, TextIOWrapper
from itertools import accumulate

from pagelint.source.facts import Unreadable
from pagelint.source.limits import MAX_BYTES, PYTHON_SUFFIXES
from pagelint.source.places import Location


class UnreadableError(ValueError):
    """Why a file has no facts, and the offset in its text where that shows."""

    def __init__(self, reason: str, offset: int = 0) -> None:
        super().__init__(reason)
        self.reason = reason
        self.offset = offset

    def placed(self, text: str) -> Unreadable:
        return Unreadable(self.reason, *Text("", text).position(self.offset))


def decode(path: str, data: bytes) -> str:
    """The text without a BOM and with "\\n" line ends. Raises `UnreadableError`."""
    if len(data) > MAX_BYTES:
        raise UnreadableError(f"the file is larger than {MAX_BYTES >> 20} MB")
    if b"\0" in data:
        raise UnreadableError("the file holds NUL bytes: it is binary, or saved as UTF-16")
    try:
        if path.endswith(PYTHON_SUFFIXES):
            # The coding line is looked for in the first two lines, which must end in "\n".
            return decode_source(data.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
        return TextIOWrapper(BytesIO(data), encoding="utf-8-sig").read()
    except (SyntaxError, ValueError, LookupError) as error:
        raise UnreadableError(f"the file cannot be decoded: {error}") from None


class Text:
    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.split("\n")[:-1])]

    def position(self, offset: int) -> tuple[int, int]:
        """The row and the column of an offset, both counted from 1."""
        row = bisect_right(self._line_starts, offset)
        return row, offset - self._line_starts[row - 1] + 1

    def offset(self, row: int, column: int) -> int:
        return self._line_starts[row - 1] + column - 1

    def location(self, start: int, end: int) -> Location:
        return Location(self.path, *self.position(start), *self.position(end))
