"""Keeps each file's traces from one check to the next, for as long as what they read is the same.

All of them belong to one snapshot of the project. A check compares the project with that, drops
the traces that read something which changed, and moves the places in the rest.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from hashlib import blake2b

from pagelint.flow.events.trace import FileTraces
from pagelint.flow.machine import Machine
from pagelint.project.memo import Memo, bit_positions
from pagelint.run import dependencies, pieces
from pagelint.run.edits import Difference, compare, parts_naming
from pagelint.run.following import Followed, Follower
from pagelint.run.job import Job
from pagelint.source import codec, watch
from pagelint.source.cache import Store, code_stamp
from pagelint.source.parallel import spread
from pagelint.source.sources import Sources

# Each process works out the shared helpers anew, so it needs this many files to be worth it.
_FILES_PER_PROCESS = 150
# The summaries made for this many files are kept for the next check.
_MOST_FILES_REMEMBERED = 30
_FLOW_CODE = ("source", "project", "syntax", "flow", "orms", "libraries")
_OWN_CODE = tuple(
    f"run/{name}.py" for name in ("dependencies", "edits", "flow_cache", "following", "pieces")
)


@dataclass(slots=True)
class _Unit:
    """One file's encoded traces, and masks of the files and the smaller parts read for them."""

    text: str
    files: int
    parts: int
    # The digest of the notes on its pieces; and those notes, unless they are in the store.
    pieces: str
    notes: str = ""
    # Of the text as it is in the store, if it is there.
    digest: str = ""
    traces: FileTraces | None = None


@dataclass
class _Log:
    """It is long and changes little, so the store has most of it in a row of its own."""

    lines: set[str] = field(default_factory=set)
    # That row's digest, and the lines that it lacks.
    digest: str = ""
    recent: set[str] = field(default_factory=set)

    def add(self, lines: Iterable[str]) -> None:
        new = {line for line in lines if line not in self.lines}
        self.lines |= new
        if self.digest:
            self.recent |= new


@dataclass
class _Snapshot:
    # Of what all traces depend on, such as the libraries in use.
    stamp: str = ""
    # Each file's, in the order of the bits of a mask. One that pagelint failed on has none.
    digests: dict[str, str] = field(default_factory=dict)
    models: dependencies.Outline = field(default_factory=dict)
    # The names that flow tests an attribute's name against.
    vocabulary: set[str] = field(default_factory=set)
    searches: dict[str, list[str]] = field(default_factory=dict)
    log: _Log = field(default_factory=_Log)
    units: dict[str, _Unit] = field(default_factory=dict)


class FlowCache:
    """`detail` is the machine's: the traces of each kind are kept apart."""

    def __init__(self, detail: bool, store: Store) -> None:
        self.detail = detail
        self._prefix, self._pieces, self._log = (
            f"{name}:{int(detail)}:" for name in ("flow", "pieces", "log")
        )
        self._snapshot = self._load(store)
        self._follower: Follower | None = None
        self._earlier: dict[str, object] = {}
        self._failed: dict[str, FileTraces] = {}

    def recall(self, sources: Sources, older: Sources | None) -> None:
        """Fetches the old facts of edited files, before parsing them overwrites those."""
        holder = self._follower.index.sources if self._follower else older or sources
        self._earlier = {
            path: holder.earlier(path, digest)
            for path, digest in self._snapshot.digests.items()
            if path.endswith(".py") and path in sources and sources.digest(path) != digest
        }

    def follower(self, job: Job, sources: Sources) -> Follower:
        return Follower(sources, job.knowledge, self.detail, self._follower)

    def follow(self, job: Job, follower: Follower, store: Store) -> None:
        """Brings all traces up to date. What is done stays cached if `job.progress` raises."""
        sources, paths = follower.machine.index.sources, follower.machine.index.layout.python
        self._advance(follower, store)
        units = self._snapshot.units
        stale = [path for path in paths if path not in units]
        processes = min(job.processes, len(stale) // _FILES_PER_PROCESS)
        if processes > 1:
            sources.fetch()
        self._failed = {}
        # Files that lie together call the same helpers.
        results = spread(follower, stale, processes, in_runs=True)
        try:
            for done, one in enumerate(results, 1):
                self._add(one, sources)
                if one.path in one.failures:
                    self._failed[one.path] = codec.loads(one.text)
                if job.progress:
                    job.progress("analysing", done, len(stale))
        finally:
            results.close()
            follower.finish(keep=len(stale) <= _MOST_FILES_REMEMBERED)
            self._save(store)

    def traces(self) -> dict[str, FileTraces]:
        """Those of every Python file, in the order of the paths."""
        found = dict(self._failed)
        for path, unit in self._snapshot.units.items():
            found[path] = unit.traces = unit.traces or codec.loads(unit.text)
        return {path: found[path] for path in sorted(found)}

    def encoded(self) -> dict[str, str]:
        return {path: unit.text for path, unit in self._snapshot.units.items()}

    def fingerprint(self) -> str:
        """A digest of all the traces."""
        units = self._snapshot.units.items()
        return _digest(ascii(sorted((path, u.digest or _digest(u.text)) for path, u in units)))

    def warm(self, paths: Iterable[str]) -> None:
        """Follows these files again, for the summaries of what they call."""
        paths = [path for path in paths if path in self._snapshot.units]
        if paths and (follower := self._follower):
            follower.resume()
            for one in map(follower, paths):
                self._snapshot.log.add(one.log)
                self._snapshot.searches.update(one.searches)
            follower.finish(keep=True)

    def reads(self) -> dict[str, list[str]]:
        """The files that were read for each file's traces."""
        paths, units = list(self._snapshot.digests), self._snapshot.units
        return {path: [paths[n] for n in bit_positions(one.files)] for path, one in units.items()}

    def _add(self, one: Followed, sources: Sources) -> None:
        snapshot, count = self._snapshot, len(self._snapshot.digests)
        snapshot.log.add(one.log)
        snapshot.searches.update(one.searches)
        snapshot.digests.update(dict.fromkeys(one.failures, ""))
        sources.failures.update(one.failures)
        if one.path not in one.failures:
            files = one.reads & ((1 << count) - 1)
            parts, digest = one.reads >> count, _digest(one.pieces)
            snapshot.units[one.path] = _Unit(one.text, files, parts, digest, one.pieces)

    # From one snapshot to the next

    def _advance(self, follower: Follower, store: Store) -> None:
        machine, old = follower.machine, self._snapshot
        sources = machine.index.sources
        new = _Snapshot(
            _digest(ascii((follower.knowledge, sorted(machine.packages)))),
            {
                path: "" if path in sources.failures else sources.digest(path)
                for path in sources.paths
            },
            dependencies.outline(machine.schema),
            _vocabulary(machine),
        )
        if new.stamp == old.stamp:
            differences = {
                path: compare(path, self._earlier.get(path), _facts(sources, path, self._earlier))
                for path in old.digests.keys() | new.digests.keys()
                if not old.digests.get(path) or old.digests[path] != new.digests.get(path)
            }
            changed = _changes(old, new, differences, follower)
            step = _Step(old, new, changed, differences)
            for path, unit in old.units.items():
                if kept := step.surviving(path, unit):
                    new.units[path] = kept
                elif path in sources and path not in changed:
                    notes = unit.notes or store.get(self._pieces + path, unit.pieces)
                    if salvage := notes and step.salvage(unit, notes):
                        follower.salvage[path] = salvage
            follower.inherit(changed | differences.keys())
        else:
            # The symbols that are taken over don't log a look-up twice.
            new.log = _Log({line for line in old.log.lines if dependencies.is_lookup(line)})
            follower.inherit(None)
        self._snapshot, self._follower, self._earlier = new, follower, {}

    # The store

    def _load(self, store: Store) -> _Snapshot:
        row = store.get(self._prefix, code_stamp(*_FLOW_CODE, *_OWN_CODE))
        if row is None:
            return _Snapshot()
        stamp, digests, models, vocabulary, searches, listed, logged, recent = json.loads(row)
        if (lines := store.get(self._log, logged)) is None:
            return _Snapshot()
        log = _Log({*filter(None, lines.split("\n")), *recent}, logged, set(recent))
        outline = {
            key: (rest, {name: (number, column) for name, (number, column) in fields.items()})
            for key, (rest, fields) in models.items()
        }
        # Another process may have replaced a row since; then its digest is another.
        units = {
            path: _Unit(text, int(files, 16), int(parts, 16), noted, "", digest)
            for path, (digest, files, parts, noted) in listed.items()
            if (text := store.get(self._prefix + path, digest)) is not None
        }
        return _Snapshot(stamp, digests, outline, set(vocabulary), searches, log, units)

    def _save(self, store: Store) -> None:
        if not store.is_writable:
            return
        now = self._snapshot
        for path, unit in now.units.items():
            if not unit.digest:
                unit.digest = _digest(unit.text)
                store.put(self._prefix + path, unit.digest, unit.text)
            if unit.notes:
                store.put(self._pieces + path, unit.pieces, unit.notes)
                unit.notes = ""
        log = now.log
        if not log.digest or len(log.recent) > len(log.lines) // 10:
            text = "\n".join(log.lines)
            log.digest, log.recent = _digest(text), set()
            store.put(self._log, log.digest, text)
        listed = {
            p: (u.digest, f"{u.files:x}", f"{u.parts:x}", u.pieces) for p, u in now.units.items()
        }
        head = now.stamp, now.digests, now.models, list(now.vocabulary), now.searches, listed
        row = json.dumps([*head, log.digest, list(log.recent)])
        store.put(self._prefix, code_stamp(*_FLOW_CODE, *_OWN_CODE), row)
        store.prune(self._prefix, {"", *now.digests})
        store.prune(self._pieces, now.digests)


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=12).hexdigest()


def _facts(sources: Sources, path: str, earlier: dict[str, object]) -> object:
    return sources.python(path) if earlier.get(path) else None


def _vocabulary(machine: Machine) -> set[str]:
    return {*machine.telling, *(f".{name}" for name in machine.schema.field_names)}


def _changes(
    old: _Snapshot, new: _Snapshot, differences: dict[str, Difference], follower: Follower
) -> set[str]:
    """The paths of the files that changed for every reader, and the keys of smaller parts.

    Gives `new` what still holds of the old log and searches.
    """
    sources = follower.machine.index.sources
    changed = set(dependencies.changed_models(old.models, new.models, old.log.lines))
    if old.digests.keys() != new.digests.keys():
        changed.add(watch.PATHS)
    outdated = follower.recorder.outdated(old.log.lines, changed)
    changed.update(outdated.values())
    new.log = _Log(old.log.lines.difference(outdated)) if outdated else old.log
    for path, difference in differences.items():
        changed |= {watch.text_key(path), watch.excerpts_key(path), watch.code_key(path)}
        changed |= difference.parts
        if difference.whole:
            changed.add(path)
    for word, found in old.searches.items():
        if all((path in found) == sources.says(path, word) for path in differences):
            new.searches[word] = found
        else:
            changed.add(watch.word_key(word))
    for word in old.vocabulary ^ new.vocabulary:
        changed.update(_using_attribute(sources, word.lstrip(".")))

    # The filter's false alarms fall on the costliest files, so spare it what nobody read.
    def is_logged(key: str) -> bool:
        return dependencies.lookup_entry(key) in old.log.lines

    return {key for key in changed if key in old.digests or is_logged(key)} | {
        watch.name_key(name, path)
        for path, difference in differences.items()
        for key, name in difference.names.items()
        if is_logged(watch.lookup_key(key))
    }


def _using_attribute(sources: Sources, name: str) -> Iterator[str]:
    pattern = re.compile(rf"""[."']\s*{re.escape(name)}\b""")
    for path in sources.paths:
        if sources.says(path, name) and pattern.search(sources.text(path).text):
            yield from parts_naming(path, path.endswith(".py") and sources.python(path), name)


class _Step:
    """Carries traces from one snapshot to the next."""

    def __init__(
        self, old: _Snapshot, new: _Snapshot, changed: set[str], differences: dict[str, Difference]
    ) -> None:
        self._test, self._differences = Memo(list(old.digests)).test_for(changed), differences
        self._counts = len(old.digests), len(new.digests)
        bits = {path: n for n, path in enumerate(new.digests)}
        is_same = bits.keys() == old.digests.keys()
        self._bits = None if is_same else [bits.get(path, 0) for path in old.digests]
        self._edited = {json.dumps(p): one for p, one in differences.items() if p in old.digests}

    def surviving(self, path: str, unit: _Unit) -> _Unit | None:
        if self._is_stale(unit.files, unit.parts):
            return None
        if path in self._differences and not self._differences[path].only_moves:
            return None
        text, files = self._moved(unit.text), self._renumbered(unit.files)
        if text == unit.text:
            return replace(unit, files=files)
        return (
            None if codec.is_lost(text) else _Unit(text, files, unit.parts, unit.pieces, unit.notes)
        )

    def salvage(self, unit: _Unit, notes: str) -> pieces.Salvage | None:
        left = {
            key: (extent, parts << self._counts[1] | self._renumbered(files))
            for key, extent, files, parts in pieces.listed(notes, unit.files)
            if not self._is_stale(files, parts)
        }
        return pieces.Salvage(self._moved(unit.text), left) if left else None

    def _is_stale(self, files: int, parts: int) -> bool:
        return self._test(parts << self._counts[0] | files)

    def _moved(self, text: str) -> str:
        for name, difference in self._edited.items():
            text = codec.move_or_lose(text, name, difference.moved)
        return text

    def _renumbered(self, files: int) -> int:
        bits = self._bits
        return files if bits is None else pieces.mask(bits[n] for n in bit_positions(files))
