"""The `sarif` format: SARIF 2.1.0."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from pagelint import __version__
from pagelint.findings import Finding, Fix
from pagelint.report.machine import dumps, fingerprinted, repository_root
from pagelint.report.terminal import message_with_help, printable
from pagelint.rules import rule_for
from pagelint.rules.rule import Rule
from pagelint.run.review import Review
from pagelint.source.places import Location, relative

_BASE = "%SRCROOT%"
_LEVELS = {"error": "error", "warning": "warning", "advice": "note"}


def sarif(reviews: Sequence[Review]) -> Iterator[str]:
    base = repository_root("GITHUB_WORKSPACE")
    codes = sorted({code for review in reviews for code in review.plan.codes})
    driver = {
        "name": "pagelint",
        "version": __version__,
        "rules": [_rule(rule_for(code)) for code in codes],
    }
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "originalUriBaseIds": {
            _BASE: {"uri": f"{Path(base).resolve().as_uri().removesuffix('/')}/"}
        },
        "results": [
            _result(root, base, finding, fingerprint, codes.index(finding.code))
            for root, finding, fingerprint in fingerprinted(reviews, base)
        ],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    yield dumps({"$schema": schema, "version": "2.1.0", "runs": [run]})


def _rule(rule: Rule) -> dict[str, object]:
    help = _literal(f"{rule.why}\n\n{rule.fix}")
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": _literal(rule.summary)},
        "fullDescription": {"text": _literal(rule.why)},
        "help": {"text": help, "markdown": help},
    }


def _literal(text: str) -> str:
    """A single brace starts a placeholder (section 3.11.5 of the specification)."""
    return text.replace("{", "{{").replace("}", "}}")


def _message(text: str) -> dict[str, str]:
    # In a SARIF message, `[text](target)` is a link.
    return {"text": _literal(printable(text)).replace("](", "]\\(")}


def _artifact(file: Path, base: str) -> dict[str, str]:
    path = relative(file, base)
    if os.path.isabs(path):
        return {"uri": file.as_uri()}
    return {"uri": quote(os.fsencode(path)), "uriBaseId": _BASE}


def _region(place: Location) -> dict[str, int]:
    return {
        "startLine": place.row,
        "startColumn": place.column,
        "endLine": place.end_row,
        "endColumn": place.end_column,
    }


def _location(root: Path, base: str, place: Location) -> dict[str, object]:
    physical = {"artifactLocation": _artifact(root / place.path, base), "region": _region(place)}
    return {"physicalLocation": physical}


def _result(
    root: Path, base: str, finding: Finding, fingerprint: str, index: int
) -> dict[str, object]:
    result: dict[str, object] = {
        "ruleId": finding.code,
        "ruleIndex": index,
        "level": _LEVELS[finding.level],
        "message": _message(message_with_help(finding)),
        "locations": [_location(root, base, finding.location)],
        "relatedLocations": [
            {"id": number, "message": _message(r.message), **_location(root, base, r.location)}
            for number, r in enumerate(finding.related, 1)
        ],
        "partialFingerprints": {"pagelint/v1": fingerprint},
    }
    properties = result["properties"] = {"reason": finding.reason}
    if finding.fix and finding.fix.edits:
        result["fixes"] = [_fix(root, base, finding.fix)]
    elif finding.fix:
        properties["suggestedCode"] = finding.fix.code
    return result


def _fix(root: Path, base: str, fix: Fix) -> dict[str, object]:
    replacements: dict[str, list[object]] = {}
    for edit in sorted(fix.edits, key=lambda edit: edit.location):
        replacements.setdefault(edit.location.path, []).append(
            {"deletedRegion": _region(edit.location), "insertedContent": {"text": edit.content}}
        )
    return {
        "description": _message(fix.message),
        "artifactChanges": [
            {"artifactLocation": _artifact(root / path, base), "replacements": changes}
            for path, changes in replacements.items()
        ],
        "properties": {"applicability": fix.level},
    }
