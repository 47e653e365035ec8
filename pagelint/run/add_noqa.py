"""The edits that accept findings with `noqa` comments."""

from __future__ import annotations

import io
import re
import tokenize
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator

from pagelint.findings import Edit, Finding
from pagelint.run.noqa import DIRECTIVE, TEMPLATE_COMMENT
from pagelint.source.limits import PYTHON_SUFFIXES
from pagelint.source.places import Location
from pagelint.source.text import Text

_TAG_START = re.compile(r"\{[{%](-?)")


def noqa_edits(
    findings: Iterable[Finding], text_of: Callable[[str], Text], editable: Container[str]
) -> list[Edit]:
    """Each comment stands at its finding, or else at the view or the callers that are editable."""
    codes: dict[tuple[str, int], set[str]] = defaultdict(set)
    for finding in findings:
        # A file that does not parse can't be edited with care, and an unused comment should go.
        if not finding.code.startswith("PGL0"):
            for path, offset in _targets(finding, text_of, editable):
                codes[path, offset].add(finding.code)
    return [_edit(text_of(path), offset, sorted(own)) for (path, offset), own in codes.items()]


def _targets(
    finding: Finding, text_of: Callable[[str], Text], editable: Container[str]
) -> list[tuple[str, int]]:
    def usable(places: Iterable[Location | None]) -> Iterator[tuple[str, int]]:
        for place in places:
            if place and place.path in editable:
                find = _end_of_line if place.path.endswith(PYTHON_SUFFIXES) else _start_of_tag
                if (offset := find(text_of(place.path), place)) is not None:
                    yield place.path, offset

    callers = (place for route in finding.routes for place in finding.callers(route))
    return list(usable((finding.location, finding.view)))[:1] or list(usable(callers))


def _end_of_line(text: Text, place: Location) -> int | None:
    """Where a comment can go: past any backslash, and past the end of a long string."""
    for token in tokenize.generate_tokens(io.StringIO(text.text).readline):
        if token.type in (tokenize.NL, tokenize.NEWLINE) and token.start[0] >= place.row:
            start = text.offset(token.start[0], 1)
            return start + len(text.text[start:].partition("\n")[0].rstrip())
    return None


def _start_of_tag(text: Text, place: Location) -> int | None:
    """Before the tag a comment changes no output. After it, it may be inside `blocktranslate`."""
    start = text.offset(place.row, 1)
    tags = _TAG_START.finditer(text.text, start, text.offset(place.row, place.column) + 3)
    return max((tag.start() for tag in tags), default=None)


def _edit(text: Text, offset: int, codes: list[str]) -> Edit:
    listed = ", ".join(codes)
    start = text.text.rfind("\n", 0, offset) + 1
    if not text.path.endswith(PYTHON_SUFFIXES):
        content = f"{{#{'-' * text.text.startswith('-', offset + 2)} noqa: {listed} #}}"
        comments = [m.span() for m in TEMPLATE_COMMENT.finditer(text.text, start, offset)]
    else:
        content = f"  # noqa: {listed}"
        comments = [(start, offset)]
    # flake8 reads only a line's first directive, so the codes join one that is there.
    for span in comments:
        if (there := DIRECTIVE.search(text.text, *span)) and there["codes"]:
            if _is_comment(text, there.start()):
                offset = there.start("codes") + len(there["codes"].rstrip(", \t"))
                content = f", {listed}"
            break
    return Edit(text.location(offset, offset), content)


def _is_comment(text: Text, offset: int) -> bool:
    if not text.path.endswith(PYTHON_SUFFIXES):
        return True
    row, _ = text.position(offset)
    tokens = tokenize.generate_tokens(io.StringIO(text.text).readline)
    comment = next((t for t in tokens if t.type == tokenize.COMMENT and t.start[0] == row), None)
    return comment is not None and len(text.text[offset:].partition("\n")[0]) <= len(comment.string)
