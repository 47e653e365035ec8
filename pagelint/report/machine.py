"""The `json`, `github` and `gitlab` formats."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pagelint.findings import Finding
from pagelint.report.terminal import CI_COMMAND, message_with_help, printable
from pagelint.rules import rule_names
from pagelint.run.matching import fingerprints
from pagelint.run.review import Review
from pagelint.source.discovery import nearest
from pagelint.source.places import Location, relative

_GITHUB_LEVELS = {"error": "error", "warning": "warning", "advice": "notice"}
_GITLAB_LEVELS = {"error": "critical", "warning": "major", "advice": "info"}


def dumps(document: object) -> str:
    return CI_COMMAND.sub(r"\\u0023", json.dumps(document, indent=2))


def repository_root(variable: str) -> str:
    """The folder that a CI service names in this variable, else git's root, else this folder."""
    return os.environ.get(variable) or str(nearest(Path.cwd(), ".git") or Path.cwd())


def as_json(reviews: Sequence[Review]) -> Iterator[str]:
    rows = [_json_finding(r.plan.root, finding) for r in reviews for finding in r.findings]
    yield dumps(rows)


def _json_place(root: Path, place: Location) -> dict[str, object]:
    return {
        "filename": str(root / place.path),
        "location": {"row": place.row, "column": place.column},
        "end_location": {"row": place.end_row, "column": place.end_column},
    }


def _json_finding(root: Path, finding: Finding) -> dict[str, object]:
    fix = finding.fix
    return {
        "code": finding.code,
        "name": rule_names()[finding.code],
        "level": finding.level,
        "reason": finding.reason,
        "message": finding.message,
        **_json_place(root, finding.location),
        "help": finding.help,
        "related": [
            {"message": related.message, **_json_place(root, related.location)}
            for related in finding.related
        ],
        "view": finding.view and _json_place(root, finding.view),
        "fix": fix
        and {
            "applicability": fix.level,
            "message": fix.message,
            "edits": [{"content": e.content, **_json_place(root, e.location)} for e in fix.edits],
            "code": fix.code or None,
            "reason": fix.reason or None,
        },
    }


def github(reviews: Sequence[Review]) -> Iterator[str]:
    def escape(text: str) -> str:
        return printable(text).replace("%", "%25")

    def where(root: Path, place: Location) -> str:
        return f"{relative(root / place.path, workspace)}:{place.row}:{place.column}"

    workspace = repository_root("GITHUB_WORKSPACE")
    for review in reviews:
        root = review.plan.root
        for finding in review.findings:
            place = finding.location
            fields = {
                "title": f"pagelint ({finding.code})",
                "file": relative(root / place.path, workspace),
                "line": place.row,
                "endLine": place.end_row,
            }
            if place.row == place.end_row:  # GitHub takes columns for one line only
                fields |= {"col": place.column, "endColumn": place.end_column}
            properties = ",".join(
                f"{name}={escape(str(value)).replace(':', '%3A').replace(',', '%2C')}"
                for name, value in fields.items()
            )
            lines = [f"{where(root, place)}: {finding.code} {finding.message}"]
            lines += [f"{finding.level}: {finding.reason}"] if finding.reason else []
            lines += [f"note: {where(root, r.location)}: {r.message}" for r in finding.related]
            lines += [f"help: {finding.help}"] if finding.help else []
            level = _GITHUB_LEVELS[finding.level]
            yield f"::{level} {properties}::{'%0A'.join(map(escape, lines))}"


def gitlab(reviews: Sequence[Review]) -> Iterator[str]:
    base = repository_root("CI_PROJECT_DIR")
    rows = [
        {
            "check_name": finding.code,
            "description": printable(f"{finding.code} {message_with_help(finding)}"),
            "severity": _GITLAB_LEVELS[finding.level],
            "fingerprint": fingerprint,
            "location": {
                "path": relative(root / finding.location.path, base),
                "lines": {"begin": finding.location.row, "end": finding.location.end_row},
            },
        }
        for root, finding, fingerprint in fingerprinted(reviews, base)
    ]
    yield dumps(rows)


def fingerprinted(reviews: Sequence[Review], base: str) -> Iterator[tuple[Path, Finding, str]]:
    for review in reviews:
        root = review.plan.root
        entries = (review.entry(f.code, f.location) for f in review.findings)
        names = fingerprints(
            entry._replace(path=relative(root / entry.path, base)) for entry in entries
        )
        for finding, name in zip(review.findings, names, strict=True):
            yield root, finding, name
