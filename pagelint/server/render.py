"""Findings in the protocol's terms: diagnostics, hover text and edits."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from pathlib import Path

from lsprotocol import types
from pygls.uris import from_fs_path
from pygls.workspace import PositionCodec

from pagelint.findings import Finding
from pagelint.report.terminal import printable
from pagelint.rules import rule_names
from pagelint.server.workspace import Checked
from pagelint.source.places import Location
from pagelint.source.text import decode

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "advice": types.DiagnosticSeverity.Hint,
}


class Renderer:
    """`uris` has the client's own for each open file, which may lead through a link."""

    def __init__(self, project: Checked, uris: Mapping[Path, str], codec: PositionCodec) -> None:
        self.project = project
        self._uris = uris
        self._units = codec.client_num_units
        self._lines: dict[str, list[str]] = {}

    def uri(self, path: str) -> str:
        file = self.project.plan.root / path
        return self._uris.get(file) or from_fs_path(str(file)) or ""

    def range(self, place: Location) -> types.Range:
        return types.Range(
            self._position(place.path, place.row, place.column),
            self._position(place.path, place.end_row, place.end_column),
        )

    def _position(self, path: str, row: int, column: int) -> types.Position:
        if column == 1:
            return types.Position(row - 1, 0)
        if path not in self._lines:
            # Not `splitlines`, which also ends a line at a form feed.
            self._lines[path] = self.project.review.text_of(path).text.split("\n")
        line = "".join(self._lines[path][row - 1 : row])
        return types.Position(row - 1, self._units(line[: column - 1]))

    def findings_at(self, path: str, start: types.Position, end: types.Position) -> list[Finding]:
        own = (f for f in self.project.findings if f.location.path == path)
        return [f for f in own if (at := self.range(f.location)).start <= end and start <= at.end]

    def diagnostic(self, finding: Finding) -> types.Diagnostic:
        related = [(one.location, one.message) for one in finding.related]
        if finding.view and finding.view not in dict(related):
            related.append((finding.view, "the template is rendered here"))
        return types.Diagnostic(
            self.range(finding.location),
            f"{printable(finding.message)} ({rule_names()[finding.code]})",
            _SEVERITIES[finding.level],
            finding.code,
            source="pagelint",
            related_information=[
                types.DiagnosticRelatedInformation(
                    types.Location(self.uri(place.path), self.range(place)), printable(message)
                )
                for place, message in related
            ],
        )

    def text_edits(self, path: str, old: bytes, new: bytes) -> Iterator[types.TextEdit]:
        """They replace whole lines, and keep the file's line ends."""
        line_end = match[0].decode() if (match := re.search(rb"\r\n|\r|\n", old)) else "\n"
        before, after = (re.findall(r".*\n|.+", decode(path, data)) for data in (old, new))

        def position(index: int) -> types.Position:
            if before[index - 1 :] and index == len(before) and before[-1][-1] != "\n":
                return types.Position(index - 1, self._units(before[-1]))
            return types.Position(index, 0)

        for kind, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes():
            if kind != "equal":
                text = "".join(after[first:last]).replace("\n", line_end)
                yield types.TextEdit(types.Range(position(start), position(end)), text)


def hover_text(finding: Finding) -> str:
    """Markdown for a finding that has its fix."""
    reason = f": {finding.reason}" if finding.reason else ""
    parts = [
        f"**{finding.code} {rule_names()[finding.code]}** ({finding.level}{_prose(reason)})",
        _prose(finding.message),
        _prose(finding.help),
    ]
    if fix := finding.fix:
        kind = "" if fix.level == "shown" else f"{fix.level.capitalize()} fix: "
        parts.append(kind + _prose(fix.message))
        if fix.code:
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", fix.code))])
            parts.append(f"{fence}python\n{fix.code.rstrip()}\n{fence}")
    return "\n\n".join(filter(None, parts))


def _prose(text: str) -> str:
    """Code in backticks stays code. Nothing else is markup, since it may quote the user's text."""
    pieces = re.split(r"((?<!`)`[^`]+`(?!`))", printable(text))
    pieces[::2] = (re.sub(r"([\\`*_\[\]<>&#|~])", r"\\\1", piece) for piece in pieces[::2])
    return "".join(pieces)
