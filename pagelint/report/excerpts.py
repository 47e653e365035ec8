"""Source lines with carets, and a fix as the lines that it changes."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Fix
from pagelint.report.terminal import Paint, printable, shown_path, width
from pagelint.run.review import Review
from pagelint.source.places import Location

_MOST_ROWS = 3
_MOST_COLUMNS = 160


def where(review: Review, place: Location) -> str:
    return f"{shown_path(review.plan.root / place.path)}:{place.row}:{place.column}"


def _code(text: str) -> str:
    return printable(text.replace("\t", "    "))


def excerpt(review: Review, place: Location, style: str, paint: Paint) -> Iterator[str]:
    """The place's first rows. Carets stand under one that is on a single row."""
    source = review.text_of(place.path).text
    lines = source.split("\n", place.end_row)[place.row - 1 : place.end_row] if source else []
    for row, line in enumerate(lines[:_MOST_ROWS], place.row):
        start = len(_code(line[: place.column - 1])) if row == place.row else 0
        end = len(_code(line[: place.end_column - 1])) if row == place.end_row else None
        line = _code(line)
        before, marked, after = line[:start], line[start:end], line[end:] if end else ""
        if len(line) > _MOST_COLUMNS:
            room = _MOST_COLUMNS // 2
            before = before if len(before) <= room else f"...{before[-room:]}"
            cut = len(marked) + len(after) > room
            marked, after = marked[:room], after[: max(room - len(marked), 0)] + "..." * cut
        elif end == 0:
            after = line
        more = " ..." * (row == place.row + _MOST_ROWS - 1 < place.end_row)
        yield f"{paint('dim', f'{row:>6} |')} {before}{marked}{after}{more}".rstrip()
        if place.row == place.end_row:
            carets = paint(style, "^" * max(width(marked), 1))
            yield f"{paint('dim', '       |')} {' ' * width(before)}{carets}"


def fix_lines(review: Review, home: str, fix: Fix, paint: Paint) -> Iterator[str]:
    """Shown code, or the edits. Those outside the file `home` are given with their path."""
    for line in fix.code.rstrip("\n").split("\n") if fix.code else ():
        yield f"{paint('dim', '       |')} {paint('green', _code(line))}".rstrip()
    if not fix.edits:
        return
    from difflib import SequenceMatcher

    from pagelint.fixes.splice import edited_text

    paths = sorted({edit.location.path for edit in fix.edits})
    for path in paths:
        if paths != [home]:
            yield f"    in {shown_path(review.plan.root / path)}"
        text = review.text_of(path)
        edits = [edit for edit in fix.edits if edit.location.path == path]
        old, new = text.text.split("\n"), edited_text(text, edits).split("\n")
        # Only the rows that the edits span are compared: files can be long.
        top = min(edit.location.row for edit in edits) - 1
        tail = len(old) - max(edit.location.end_row for edit in edits)
        old, new = old[top : len(old) - tail], new[top : len(new) - tail]
        for kind, a, a_end, b, b_end in SequenceMatcher(None, old, new).get_opcodes():
            if kind != "equal":
                for row, line in enumerate(old[a:a_end], top + a + 1):
                    yield paint("red", f"{row:>6} - {_code(line)}".rstrip())
                for row, line in enumerate(new[b:b_end], top + b + 1):
                    yield paint("green", f"{row:>6} + {_code(line)}".rstrip())
