"""Finds `noqa` comments and the rows they reach. The grammar is flake8's, so that the two agree."""

from __future__ import annotations

import io
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from pagelint.findings import Edit
from pagelint.source.limits import PYTHON_SUFFIXES
from pagelint.source.places import Location
from pagelint.source.text import Text

_CODES = r"(?P<codes>(?:[A-Z]+[0-9]+[,\t ]*)+)"
DIRECTIVE = re.compile(
    rf"#-?[\t ]*(?P<file>flake8[:=][\t ]*)?noqa(?::[\t ]?{_CODES})?", re.IGNORECASE | re.ASCII
)
_CODE = re.compile(r"[A-Z]+[0-9]+", re.IGNORECASE | re.ASCII)
TEMPLATE_COMMENT = re.compile(r"\{#(?:(?!\{#).)*?#\}")


@dataclass(frozen=True)
class Code:
    prefix: str
    start: int
    end: int


@dataclass(frozen=True)
class Noqa:
    """Offsets are into the file's text. With no codes, it hides every rule."""

    codes: tuple[Code, ...]
    start: int
    comment: tuple[int, int]
    row: int
    whole_file: bool
    # The rows that flake8 joins to the comment's: those of a long string or a backslash.
    line: range
    statement: range

    def names(self, code: str) -> bool:
        return not self.codes or code.startswith(tuple(c.prefix for c in self.codes))

    def is_near(self, place: Location) -> bool:
        """On a later row of the place, or where a formatter leaves a statement's comment."""
        if place.row <= self.row <= place.end_row:
            return True
        return place.row in self.statement and self.row in (self.statement[0], self.statement[-1])


def find(text: Text, rows: Container[int]) -> list[Noqa]:
    """The comments that name one of our codes, or could hide a finding on one of these rows."""
    # Tokenizing is slow, and most comments are for other tools or on other lines.
    if not any(_may_matter(match, text, rows) for match in DIRECTIVE.finditer(text.text)):
        return []
    is_python = text.path.endswith(PYTHON_SUFFIXES)
    found = []
    for start, end, line, statement in (_python if is_python else _template)(text):
        row, column = text.position(start)
        for match in filter(_may_be_ours, DIRECTIVE.finditer(text.text, start, end)):
            if match["file"] and text.text[start - column + 1 : match.start()].strip():
                continue  # flake8 reads this form only on a line of its own
            words = _CODE.finditer(text.text, *match.span("codes")) if match["codes"] else ()
            codes = tuple(Code(word[0].upper(), *word.span()) for word in words)
            whole_file = bool(match["file"])
            found.append(Noqa(codes, match.start(), (start, end), row, whole_file, line, statement))
    return found


def removal(text: Text, noqa: Noqa, unused: list[Code]) -> Edit:
    """The edit that takes these codes out, keeping other codes and the rest of the comment."""
    source = text.text
    if kept := [source[code.start : code.end] for code in noqa.codes if code not in unused]:
        return Edit(text.location(noqa.codes[0].start, noqa.codes[-1].end), ", ".join(kept))
    start, end = noqa.comment
    is_python = text.path.endswith(PYTHON_SUFFIXES)
    rest = source[noqa.codes[-1].end : end if is_python else end - 2]
    word = end - len(source[noqa.start : end].lstrip("#- \t"))
    if remark := rest.lstrip(" \t,-:"):
        stop = noqa.codes[-1].end + len(rest) - len(remark)
        return Edit(text.location(noqa.start if remark[0] == "#" else word, stop), "")
    if is_python:
        start = noqa.start
    elif source[start + 2 : start + 3] == "-" or rest.endswith("-"):
        # Jinja's `{#- -#}` trims the whitespace around it, so the comment itself must stay.
        return Edit(text.location(word, noqa.codes[-1].end), "")
    elif noqa.start > start + 1:
        return Edit(text.location(noqa.start, end - 2), "")
    line_start = source.rfind("\n", 0, start) + 1
    if source[end : end + 1] in ("\n", ""):
        start = line_start + len(source[line_start:start].rstrip(" \t"))
        if is_python and start == line_start:
            end = min(end + 1, len(source))
    return Edit(text.location(start, end), "")


def _may_be_ours(match: re.Match[str]) -> bool:
    return not match["codes"] or "PGL" in match["codes"].upper()


def _may_matter(match: re.Match[str], text: Text, rows: Container[int]) -> bool:
    if match["codes"] or match["file"]:
        return _may_be_ours(match)
    row, column = text.position(match.start())
    # With the end of the line before, this shows whether the line continues an earlier one.
    before = text.text[max(match.start() - column - 1, 0) : match.start()]
    return row in rows or any(sign in before for sign in ("\\\n", '"""', "'''"))


def _template(text: Text) -> Iterator[tuple[int, int, range, range]]:
    for match in TEMPLATE_COMMENT.finditer(text.text):
        row, _ = text.position(match.start())
        yield *match.span(), range(row, row + 1), range(row, row + 1)


def _python(text: Text) -> Iterator[tuple[int, int, range, range]]:
    import tokenize

    comments: list[tuple[int, int, range]] = []
    line_start = statement_start = 1
    in_statement = False
    try:
        for token in tokenize.generate_tokens(io.StringIO(text.text).readline):
            row = token.start[0]
            if token.type == tokenize.COMMENT:
                # Counted from the line's end: some releases of `tokenize` give columns in bytes.
                end = text.text.find("\n", text.offset(row, 1)) % (len(text.text) + 1)
                comments.append((end - len(token.string), end, range(line_start, row + 1)))
            elif token.type in (tokenize.NL, tokenize.NEWLINE):
                line_start = row + 1
                if token.type == tokenize.NEWLINE or not in_statement:
                    yield from ((*c, range(statement_start, row + 1)) for c in comments)
                    comments.clear()
                    statement_start, in_statement = row + 1, False
            else:
                in_statement = True
    except (tokenize.TokenError, SyntaxError):
        pass  # the comments before the fault still count
    yield from ((*c, c[2]) for c in comments)
