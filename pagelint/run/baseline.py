"""The findings that a team has accepted for now, in pagelint-baseline.json."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from pagelint.findings import Finding
from pagelint.run.settings import UsageError
from pagelint.source.limits import PYTHON_SUFFIXES
from pagelint.source.text import Text

FILE_NAME = "pagelint-baseline.json"
VERSION = 1

_STRING_OR_COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|#.*""")
# All that a formatter adds, removes or respells.
_STYLE = re.compile(r"""\b[bfru]{1,2}(?=["'])|[\s(),'"\\]""", re.IGNORECASE)
_DEFINITION = re.compile(r"(?:async\s+)?(?:def|class)\s+(\w+)")


class Entry(NamedTuple):
    """A finding with no row and no message, so that it outlives edits and releases."""

    path: str
    code: str
    scope: str
    source: str

    def key(self) -> Entry:
        return self._replace(source=_STYLE.sub("", self.source).lower())


def entry(finding: Finding, text: Text) -> Entry:
    place = finding.location
    if finding.code == "PGL001":
        return Entry(place.path, finding.code, "", "")
    start = text.offset(place.row, place.column)
    source = text.text[start : text.offset(place.end_row, place.end_column)]
    scope = ""
    if place.path.endswith(PYTHON_SUFFIXES):
        source = _STRING_OR_COMMENT.sub(lambda match: match[1] or "", source)
        scope = _scope(text, place.row)
    source = re.sub(r"(?<=[(\[{]) |,? (?=[)\]}])| (?=\.)", "", " ".join(source.split()))
    return Entry(place.path, finding.code, scope, source)


def _scope(text: Text, row: int) -> str:
    """The enclosing definitions, told by indentation. It only separates identical findings."""
    names = []
    limit = len(text.text)
    end = text.text.find("\n", text.offset(row, 1)) % (limit + 1)
    while limit and end > 0:
        start = text.text.rfind("\n", 0, end) + 1
        line = text.text[start:end]
        code = line.lstrip()
        if code and code[0] not in "#)]}" and len(line) - len(code) < limit:
            limit = len(line) - len(code)
            if match := _DEFINITION.match(code):
                names.append(match[1])
        end = start - 1
    return ".".join(reversed(names))


def match(known: Iterable[Entry], current: Sequence[Entry]) -> tuple[list[int], list[Entry]]:
    """The indexes of the current entries that are new, and the known ones that are left over."""
    new = list(range(len(current)))
    left = list(known)
    # A finding that is not in its old scope may be in a function that has been renamed.
    for key in (Entry.key, lambda e: e.key()._replace(scope="")):
        waiting: dict[Entry, list[Entry]] = {}
        for old in left:
            waiting.setdefault(key(old), []).append(old)
        unmatched = []
        for index in new:
            if twins := waiting.get(key(current[index])):
                twins.pop()
            else:
                unmatched.append(index)
        new, left = unmatched, [old for twins in waiting.values() for old in twins]
    return new, left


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
        f"{file} cannot be read: {why}. Mend it, or delete it and run "
        "`pagelint check --write-baseline`"
    )


def render(entries: Iterable[Entry]) -> bytes:
    """One line for each finding, so that branches which mend different ones merge."""
    rows = ",".join(f"\n    {json.dumps(e._asdict())}" for e in sorted(entries))
    return f'{{\n  "version": {VERSION},\n  "findings": [{rows}\n  ]\n}}\n'.encode()


def fingerprints(entries: Iterable[Entry]) -> list[str]:
    """For each entry a distinct name that stays the same when its line moves."""
    from hashlib import sha256

    seen: Counter[Entry] = Counter()
    names = []
    for key in map(Entry.key, entries):
        seen[key] += 1
        names.append(sha256(json.dumps([*key, seen[key]]).encode()).hexdigest()[:32])
    return names
