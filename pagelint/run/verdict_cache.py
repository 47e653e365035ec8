"""Keeps the schema, and each rule's findings and fixes, for as long as what they read is the same.

All of them belong to one version of the project. A check compares the project with that, drops
what read something that changed, and moves the places in the rest.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field

from pagelint.flow.machine import Declared, declare
from pagelint.orms import all_orms
from pagelint.project.index import Index
from pagelint.project.knowledge import Knowledge
from pagelint.project.schema import Schema
from pagelint.run.dependencies import checksum
from pagelint.run.flow_cache import FlowCache
from pagelint.run.reading import Changes, Reads, edited_files, observing
from pagelint.source import codec
from pagelint.source.cache import Store, code_stamp
from pagelint.source.sources import Sources

_TEXT = "text:"
# With more files edited than this, comparing them costs more than it can save.
_MOST_EDITED = 40


@dataclass
class Kept:
    """An encoded result, and what was read for it."""

    text: str = ""
    reads: Reads = field(default_factory=set)


@dataclass
class Verdict:
    """What some rules have found, and those of their fixes that were asked for."""

    findings: Kept = field(default_factory=Kept)
    fixes: Kept = field(default_factory=Kept)


class VerdictCache:
    """In each check, call `declared`, then let flow run, then call `advance`."""

    def __init__(self, flow: FlowCache, sources: Sources, store: Store) -> None:
        # The version of the project that all of this holds for.
        self.sources: Sources | None = None
        # By the codes of the rules.
        self.verdicts: dict[str, Verdict] = {}
        self._schema, self._imported = Kept(), frozenset[str]()
        self._knowledge = 0
        self._traces = flow.encoded()
        self._flow, self._key = flow, f"verdicts:{int(flow.detail)}"
        # The digests of the texts in the store.
        self._stored: dict[str, str] = {}
        self._load(sources, store)

    def declared(self, index: Index) -> Declared:
        old, new = self.sources, index.sources
        edited = edited_files(old, new) if old else []
        is_usable = old and not old.failures and len(edited) <= _MOST_EDITED
        changes = Changes(old, index, edited) if old and is_usable else None
        moved = changes and changes.move_spans(self._schema.text)
        if changes and moved and not changes.affect(self._schema.reads):
            kept, imported = Kept(moved, self._schema.reads), self._imported
        else:
            kept = Kept()
            with observing(index, kept.reads):
                imported, schema = declare(index, all_orms())
            kept.text = codec.dumps_shared(vars(schema), by_content=False)
        self._next = changes, kept, imported, kept.text == moved
        schema = Schema()
        vars(schema).update(codec.loads(kept.text))
        return imported, schema

    def advance(self, sources: Sources, knowledge: Knowledge) -> None:
        """Until now the old version holds, so a check that is interrupted loses nothing."""
        changes, schema, self._imported, is_same_schema = self._next
        traces, verdicts = self._flow.encoded(), {}
        is_alike = (
            is_same_schema and checksum(knowledge) == self._knowledge and not sources.failures
        )
        if changes and is_alike and self.verdicts and self._reach_the_same(changes, traces):
            verdicts = self._surviving(changes)
        self.sources, self.verdicts, self._schema = sources, verdicts, schema
        self._knowledge, self._traces = checksum(knowledge), traces
        del self._next

    def _reach_the_same(self, changes: Changes, traces: dict[str, str]) -> bool:
        paths, before, now = changes.note_traces(self._traces, traces)
        differing = before ^ now
        for path, unit in self._flow.traces().items() if differing else ():
            differing = differing if path in paths else differing.difference(unit.reached)
        return not differing

    def _surviving(self, changes: Changes) -> dict[str, Verdict]:
        def moved(kept: Kept) -> Kept:
            text = None if changes.affect(kept.reads) else changes.move_locations(kept.text)
            return Kept(text, kept.reads) if text else Kept()

        found = {name: moved(verdict.findings) for name, verdict in self.verdicts.items()}
        return {
            name: Verdict(findings, moved(self.verdicts[name].fixes))
            for name, findings in found.items()
            if findings.text
        }

    # The store

    def _load(self, sources: Sources, store: Store) -> None:
        row = store.get(self._key, code_stamp())
        if row is None:
            return
        self._stored, self._knowledge, fingerprint, schema, imported, verdicts = json.loads(row)
        files, edited = {}, list[str]()
        for path, digest in self._stored.items():
            if path in sources and sources.digest(path) == digest:
                files[path] = sources.data(path)
            elif (
                len(edited) < _MOST_EDITED and (text := store.get(_TEXT + path, digest)) is not None
            ):
                files[path] = text.encode("latin-1")
                edited.append(path)
            else:
                return
        self.sources, self._schema = Sources(files, store), _kept(schema)
        self._imported = frozenset(imported)
        for path in edited:
            if path.endswith(".py") and path in sources:
                self.sources.python(path)  # before the new version's facts overwrite them
        if fingerprint == self._flow.fingerprint():
            self.verdicts = {name: Verdict(*map(_kept, both)) for name, both in verdicts.items()}

    def save(self, store: Store) -> None:
        sources = self.sources
        if not store.is_writable or sources is None or sources.failures:
            return
        digests = {path: sources.digest(path) for path in sources.paths}
        for path, digest in digests.items() - self._stored.items():
            store.put(_TEXT + path, digest, sources.data(path).decode("latin-1"))
        if self._stored.keys() != digests.keys():
            store.prune(_TEXT, digests)
        self._stored = digests
        verdicts = {name: (_row(v.findings), _row(v.fixes)) for name, v in self.verdicts.items()}
        schema = _row(self._schema), list(self._imported)
        row = digests, self._knowledge, self._flow.fingerprint(), *schema, verdicts
        store.put(self._key, code_stamp(), json.dumps(row))


def _row(kept: Kept) -> tuple[str, list[str]]:
    return kept.text, list(kept.reads)


def _kept(row: tuple[str, list[str]]) -> Kept:
    return Kept(row[0], set(row[1]))
