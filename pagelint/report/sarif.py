"""The `sarif` format: SARIF 2.1.0."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from pagelint import __version__
from pagelint.findings import Finding, Fix
from pagelint.report.machine import fingerprinted
from pagelint.report.terminal import message_with_help, printable
from pagelint.rules import rule_for
from pagelint.rules.rule import Rule
from pagelint.run.review import Review
from pagelint.source.places import Location, relative

_BASE = "%SRCROOT%"


def sarif(reviews: Sequence[Review]) -> Iterator[str]:
    codes = sorted({code for review in reviews for code in review.plan.codes})
    driver = {
        "name": "pagelint",
        "version": __version__,
        "rules": [_rule(rule_for(code)) for code in codes],
    }
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "originalUriBaseIds": {_BASE: {"uri": f"{Path.cwd().as_uri().removesuffix('/')}/"}},
        "results": [
            _result(root, finding, fingerprint, codes.index(finding.code))
            for root, finding, fingerprint in fingerprinted(reviews, None)
        ],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    yield json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule(rule: Rule) -> dict[str, object]:
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.why},
        "help": {"text": f"{rule.why}\n\n{rule.fix}", "markdown": f"{rule.why}\n\n{rule.fix}"},
    }


def _message(text: str) -> dict[str, str]:
    # In a SARIF message, `[text](target)` is a link.
    return {"text": printable(text).replace("](", "]\\(")}


def _artifact(file: Path) -> dict[str, str]:
    path = relative(file)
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


def _location(root: Path, place: Location) -> dict[str, object]:
    physical = {"artifactLocation": _artifact(root / place.path), "region": _region(place)}
    return {"physicalLocation": physical}


def _result(root: Path, finding: Finding, fingerprint: str, index: int) -> dict[str, object]:
    result: dict[str, object] = {
        "ruleId": finding.code,
        "ruleIndex": index,
        "level": "error",
        "message": _message(message_with_help(finding)),
        "locations": [_location(root, finding.location)],
        "relatedLocations": [
            {"id": number, "message": _message(r.message), **_location(root, r.location)}
            for number, r in enumerate(finding.related, 1)
        ],
        "partialFingerprints": {"pagelint/v1": fingerprint},
    }
    if finding.fix and finding.fix.edits:
        result["fixes"] = [_fix(root, finding.fix)]
    elif finding.fix:
        result["properties"] = {"suggestedCode": finding.fix.code}
    return result


def _fix(root: Path, fix: Fix) -> dict[str, object]:
    replacements: dict[str, list[object]] = {}
    for edit in sorted(fix.edits, key=lambda edit: edit.location):
        replacements.setdefault(edit.location.path, []).append(
            {"deletedRegion": _region(edit.location), "insertedContent": {"text": edit.content}}
        )
    return {
        "description": _message(fix.message),
        "artifactChanges": [
            {"artifactLocation": _artifact(root / path), "replacements": changes}
            for path, changes in replacements.items()
        ],
        "properties": {"applicability": fix.level},
    }
