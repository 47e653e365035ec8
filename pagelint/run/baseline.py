"""The findings that a team has accepted for now, in pagelint-baseline.json."""

from __future__ import annotations

import json
from collections.abc import Callable, Container, Iterable, Sequence
from pathlib import Path

from pagelint.findings import Finding
from pagelint.run.matching import Entry, entry, match
from pagelint.run.settings import UsageError
from pagelint.run.suppression import candidates
from pagelint.source.places import Location
from pagelint.source.text import Text

FILE_NAME = "pagelint-baseline.json"
VERSION = 1


def locate(
    known: Sequence[Entry],
    findings: Sequence[Finding],
    text_of: Callable[[str], Text],
    files: Container[str],
) -> list[Location | None]:
    """Where each entry's code stands now: at a finding, on the way to one, or nowhere."""
    codes = {old.code for old in known}
    places = candidates([finding for finding in findings if finding.code in codes])
    pairs = match(known, [entry(code, at, text_of(at.path)) for code, at in places], files)
    return [places[pairs[n]][1] if n in pairs else None for n in range(len(known))]


def load(root: Path) -> list[Entry]:
    file = root / FILE_NAME
    if not file.is_file():
        return []
    try:
        document = json.loads(file.read_bytes())
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise _damaged(file, f"it is not JSON ({error})") from None
    if not isinstance(document, dict) or type(document.get("version")) is not int:
        raise _damaged(file, 'it has no whole number as "version"')
    if document["version"] > VERSION:
        raise UsageError(f"{file} has format {document['version']}; upgrade pagelint to read it")
    rows = document.get("findings")
    if not isinstance(rows, list):
        raise _damaged(file, 'it has no list of "findings"')
    entries = []
    for number, row in enumerate(rows, 1):
        for name in Entry._fields:
            if not isinstance(row, dict) or not isinstance(row.get(name), str):
                raise _damaged(file, f'entry {number} has no text as "{name}"')
        path, code = row["path"].strip().replace("\\", "/"), row["code"].strip().upper()
        entries.append(Entry(path, code, row["scope"], row["source"]))
    return entries


def _damaged(file: Path, why: str) -> UsageError:
    return UsageError(
        f"{file} cannot be read: {why}. Repair it, or delete it and run "
        "`pagelint check --write-baseline`"
    )


def render(entries: Iterable[Entry]) -> bytes:
    """One line for each finding, so that branches which fix different ones merge."""
    rows = ",".join(f"\n    {json.dumps(e._asdict())}" for e in sorted(entries))
    return f'{{\n  "version": {VERSION},\n  "findings": [{rows}\n  ]\n}}\n'.encode()
