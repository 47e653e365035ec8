"""Puts edits into a file's own bytes, leaving every other byte as it was."""

from __future__ import annotations

import codecs
import re
import tokenize
from collections.abc import Iterable, Sequence

from pagelint.findings import Edit
from pagelint.source.limits import PYTHON_SUFFIXES
from pagelint.source.text import Text, decode

_LINE_END = re.compile(rb"\r\n|\r|\n")


def in_order(edits: Iterable[Edit]) -> list[Edit]:
    """Each edit once, first to last. Insertions at one point keep the order they came in."""
    return sorted(dict.fromkeys(edits), key=lambda edit: edit.location)


def edited_text(text: Text, edits: Iterable[Edit]) -> str:
    pieces: list[str] = []
    done = 0
    for edit in in_order(edits):
        place = edit.location
        pieces += text.text[done : text.offset(place.row, place.column)], edit.content
        done = text.offset(place.end_row, place.end_column)
    return "".join([*pieces, text.text[done:]])


def splice(path: str, data: bytes, edits: Sequence[Edit]) -> bytes:
    """Raises ValueError if the edits don't fit the file, or its encoding can't hold them."""
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    body = data[len(bom) :]
    encoding = "utf-8"
    if path.endswith(PYTHON_SUFFIXES):
        encoding, _ = tokenize.detect_encoding(iter([*body.splitlines(True), b""]).__next__)
    ends = list(_LINE_END.finditer(body))
    starts = [0, *(end.end() for end in ends)]
    text = Text(path, decode(path, data))
    lines = text.text.split("\n")

    def offset(row: int, column: int) -> int:
        if not (1 <= row <= len(lines) and 1 <= column <= len(lines[row - 1]) + 1):
            raise ValueError("an edit lies outside the file")
        return starts[row - 1] + len(lines[row - 1][: column - 1].encode(encoding))

    pieces = [bom]
    done = 0
    for edit in in_order(edits):
        place = edit.location
        start, end = offset(place.row, place.column), offset(place.end_row, place.end_column)
        if not done <= start <= end:
            raise ValueError("its edits overlap")
        line_end = ends[min(place.row, len(ends)) - 1][0] if ends else b"\n"
        pieces += body[done:start], edit.content.encode(encoding).replace(b"\n", line_end)
        done = end
    result = b"".join([*pieces, body[done:]])
    # Bytes can't be cut at a character in an encoding with shift states.
    if decode(path, result) != edited_text(text, edits):
        raise ValueError(f"it would garble the file's {encoding} text")
    return result
