"""Recognises a finding again after the code around it has been edited, moved or renamed."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from pagelint.source.limits import PYTHON_SUFFIXES
from pagelint.source.places import Location
from pagelint.source.text import Text

_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|#.*")
# All that a formatter adds, removes or respells.
_STYLE = re.compile(r"""\b[bfru]{1,2}(?=["'])|[\s(),'"\\]""", re.IGNORECASE)
_DEFINITION = re.compile(r"(?:async\s+)?(?:def|class)\s+(\w+)")
# Attributes, called functions and classes, but no literal, local variable or keyword.
_LANDMARK = re.compile(rf"{_STRING}|((?<=\.)[^\W\d]\w*|\b\w+(?=\()|\b[A-Z]\w*[a-z]\w*)")
_CONSTANTS = ("", "True", "False", "None")


class Entry(NamedTuple):
    """A finding with no row and no message, so that it outlives edits and releases."""

    path: str
    code: str
    scope: str
    source: str

    def key(self) -> Entry:
        return self._replace(source=_plain(self.source))


@lru_cache(maxsize=4096)
def _plain(source: str) -> str:
    return _STYLE.sub("", source).lower()


def entry(code: str, place: Location, text: Text) -> Entry:
    if code == "PGL001":
        return Entry(place.path, code, "", "")
    start = text.offset(place.row, place.column)
    source = text.text[start : text.offset(place.end_row, place.end_column)]
    scope = ""
    if place.path.endswith(PYTHON_SUFFIXES):
        source = _STRING_OR_COMMENT.sub(lambda match: match[1] or "", source)
        scope = _scope(text, place.row)
    source = re.sub(r"(?<=[(\[{]) |,? (?=[)\]}])| (?=\.)", "", " ".join(source.split()))
    return Entry(place.path, code, scope, source)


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


def match(old: Sequence[Entry], new: Sequence[Entry], files: Container[str]) -> dict[int, int]:
    """Pairs indexes of `old` with those of `new`, one to one, the surest pairs first.

    `files` are the paths that exist now.
    """
    pairs: dict[int, int] = {}

    def pair(key: Callable[[Entry], Hashable], fits: Callable[[Entry, Entry], bool]) -> None:
        waiting: dict[Hashable, list[int]] = defaultdict(list)
        for index, one in enumerate(old):
            if index not in pairs:
                waiting[key(one)].append(index)
        taken = set(pairs.values())
        for index, one in enumerate(new if waiting else ()):
            twins = [] if index in taken else waiting[key(one)]
            if (twin := next((n for n in twins if fits(old[n], one)), None)) is not None:
                twins.remove(twin)
                pairs[twin] = index

    def is_gone(was: Entry, now: Entry) -> bool:
        return was.path not in files and was.code != "PGL001"

    pair(Entry.key, lambda was, now: True)
    # The function was renamed; it was moved to another file; the file was renamed.
    pair(lambda e: e.key()._replace(scope=""), lambda was, now: True)
    pair(lambda e: e.key()._replace(path=""), lambda was, now: bool(was.scope) or is_gone(was, now))
    pair(lambda e: e.key()._replace(path="", scope=""), is_gone)
    # The expression was edited.
    pair(lambda e: (e.path, e.code, e.scope), lambda a, b: _landmarks(a) == _landmarks(b))
    pair(lambda e: (e.path, e.code, e.scope), _is_edit)
    pair(lambda e: (e.code, e.scope), lambda was, now: is_gone(was, now) and _is_edit(was, now))
    return pairs


def _landmarks(one: Entry) -> list[str]:
    return [name for name in _LANDMARK.findall(one.source) if name not in _CONSTANTS]


def _is_edit(was: Entry, now: Entry) -> bool:
    """Whether steps or arguments were only added, or only taken away."""
    short, long = sorted((_landmarks(was), _landmarks(now)), key=len)
    rest = iter(long)
    return all(name in rest for name in short)


def fingerprints(entries: Iterable[Entry]) -> list[str]:
    """For each entry a distinct name that stays the same when its line moves."""
    import json
    from hashlib import sha256

    seen: Counter[Entry] = Counter()
    names = []
    for key in map(Entry.key, entries):
        seen[key] += 1
        names.append(sha256(json.dumps([*key, seen[key]]).encode()).hexdigest()[:32])
    return names
