"""Keeps each file's traces from one check to the next, for as long as what they read is the same.

All of them belong to one snapshot of the project. A check compares the project with that, drops
the traces that read something which changed, and moves the places in the rest.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from hashlib import sha256
from operator import or_

from pagelint.flow.events.trace import FileTraces
from pagelint.flow.machine import Machine
from pagelint.project.memo import Memo, bit_positions
from pagelint.run import dependencies
from pagelint.run.edits import Difference, compare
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
_OWN_CODE = tuple(f"run/{name}.py" for name in ("dependencies", "edits", "flow_cache", "following"))


@dataclass(slots=True)
class _Unit:
    """One file's encoded traces, and masks of the files and the smaller parts read for them."""

    text: str
    files: int
    parts: int
    # Of the text as it is in the store, if it is there.
    digest: str = ""
    traces: FileTraces | None = None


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
    log: set[str] = field(default_factory=set)
    units: dict[str, _Unit] = field(default_factory=dict)


class FlowCache:
    """`detail` is the machine's: the traces of each kind are kept apart."""

    def __init__(self, detail: bool, store: Store) -> None:
        self.detail = detail
        self._prefix = f"flow:{int(detail)}:"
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
        self._advance(follower)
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
                self._snapshot.log.update(one.log)
                self._snapshot.searches.update(one.searches)
            follower.finish(keep=True)

    def reads(self) -> dict[str, list[str]]:
        """The files that were read for each file's traces."""
        paths, units = list(self._snapshot.digests), self._snapshot.units
        return {path: [paths[n] for n in bit_positions(one.files)] for path, one in units.items()}

    def _add(self, one: Followed, sources: Sources) -> None:
        snapshot, count = self._snapshot, len(self._snapshot.digests)
        snapshot.log.update(one.log)
        snapshot.searches.update(one.searches)
        snapshot.digests.update(dict.fromkeys(one.failures, ""))
        sources.failures.update(one.failures)
        if one.path not in one.failures:
            files = one.reads & ((1 << count) - 1)
            snapshot.units[one.path] = _Unit(one.text, files, one.reads >> count)

    # From one snapshot to the next

    def _advance(self, follower: Follower) -> None:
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
            # The filter's false alarms fall on the costliest files, so spare it what nobody read.
            changed = {
                key
                for key in _changes(old, new, differences, follower)
                if key in old.digests or dependencies.lookup_entry(key) in old.log
            }
            new.units = dict(_surviving(old, new, changed, differences))
            follower.inherit(changed | differences.keys())
        else:
            # The symbols that are taken over don't log a look-up twice.
            new.log = {line for line in old.log if dependencies.is_lookup(line)}
            follower.inherit(None)
        self._snapshot, self._follower, self._earlier = new, follower, {}

    # The store

    def _load(self, store: Store) -> _Snapshot:
        row = store.get(self._prefix, code_stamp(*_FLOW_CODE, *_OWN_CODE))
        if row is None:
            return _Snapshot()
        head, *log = row.split("\n")
        stamp, digests, models, vocabulary, searches, listed = json.loads(head)
        outline = {
            key: (rest, {name: (number, column) for name, (number, column) in fields.items()})
            for key, (rest, fields) in models.items()
        }
        # Another process may have replaced a row since; then its digest is another.
        units = {
            path: _Unit(text, int(files, 16), int(parts, 16), digest)
            for path, (digest, files, parts) in listed.items()
            if (text := store.get(self._prefix + path, digest)) is not None
        }
        return _Snapshot(stamp, digests, outline, set(vocabulary), searches, set(log), units)

    def _save(self, store: Store) -> None:
        if not store.is_writable:
            return
        now = self._snapshot
        for path, unit in now.units.items():
            if not unit.digest:
                unit.digest = _digest(unit.text)
                store.put(self._prefix + path, unit.digest, unit.text)
        listed = {path: (u.digest, f"{u.files:x}", f"{u.parts:x}") for path, u in now.units.items()}
        head = now.stamp, now.digests, now.models, list(now.vocabulary), now.searches, listed
        row = "\n".join([json.dumps(head), *now.log])
        store.put(self._prefix, code_stamp(*_FLOW_CODE, *_OWN_CODE), row)
        store.prune(self._prefix, {"", *now.digests})


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:24]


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
    changed = set(dependencies.changed_models(old.models, new.models, old.log))
    if old.digests.keys() != new.digests.keys():
        changed.add(watch.PATHS)
    outdated = follower.recorder.outdated(old.log, changed)
    changed.update(outdated.values())
    new.log = old.log.difference(outdated) if outdated else old.log
    for path, difference in differences.items():
        changed |= {watch.text_key(path), watch.excerpts_key(path), *difference.parts}
        if difference.whole or not old.log.isdisjoint(
            map(dependencies.lookup_entry, difference.names)
        ):
            changed.add(path)
    for word, found in old.searches.items():
        if all((path in found) == sources.says(path, word) for path in differences):
            new.searches[word] = found
        else:
            changed.add(watch.word_key(word))
    for word in old.vocabulary ^ new.vocabulary:
        changed.update(_using_attribute(sources, word.lstrip(".")))
    return changed


def _using_attribute(sources: Sources, name: str) -> list[str]:
    pattern = re.compile(rf"""[."']\s*{re.escape(name)}\b""")
    paths = [path for path in sources.paths if sources.says(path, name)]
    return [path for path in paths if pattern.search(sources.text(path).text)]


def _surviving(
    old: _Snapshot, new: _Snapshot, changed: set[str], differences: dict[str, Difference]
) -> Iterator[tuple[str, _Unit]]:
    is_stale, count = Memo(list(old.digests)).test_for(changed), len(old.digests)
    bits = {path: n for n, path in enumerate(new.digests)}
    renumbered = (
        [bits.get(path, 0) for path in old.digests] if bits.keys() != old.digests.keys() else None
    )
    edited = {json.dumps(path): one for path, one in differences.items() if path in old.digests}
    for path, unit in old.units.items():
        if is_stale(unit.parts << count | unit.files):
            continue
        if path in differences and not differences[path].only_moves:
            continue
        text: str | None = unit.text
        for name, difference in edited.items():
            text = text and codec.move_places(text, name, difference.moved)
        if text is None:
            continue
        if text != unit.text:
            unit = _Unit(text, unit.files, unit.parts)
        if renumbered:
            unit.files = _mask(renumbered[n] for n in bit_positions(unit.files))
        yield path, unit


def _mask(positions: Iterable[int]) -> int:
    return reduce(or_, (1 << position for position in positions), 0)
