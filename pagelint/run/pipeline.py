"""Runs the stages in order, and reuses each file's flow while what it read is unchanged."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256

from pagelint.findings import Finding
from pagelint.flow.events.reads import BadTemplate, Skipped
from pagelint.flow.events.trace import FileTraces
from pagelint.flow.machine import Machine
from pagelint.flow.roots import analyse_file
from pagelint.judge.evidence import Evidence
from pagelint.libraries import all_frameworks
from pagelint.orms import all_orms
from pagelint.project.index import Index
from pagelint.rules import all_rules
from pagelint.rules.rule import Rule
from pagelint.run.job import Job
from pagelint.source import codec
from pagelint.source.cache import Store, code_stamp
from pagelint.source.facts import Unreadable
from pagelint.source.parallel import can_fork, spread
from pagelint.source.places import Location
from pagelint.source.sources import Sources

# Each process works out the shared helpers anew, so it needs this many files to be worth it.
_FILES_PER_PROCESS = 150
_FLOW_CODE = ("source", "project", "syntax", "flow", "orms", "libraries")


def gather(
    job: Job, sources: Sources, store: Store, detail: bool = False
) -> tuple[Evidence, dict[str, FileTraces]]:
    """All that is known about the project, and each file's part in it."""
    sources.prepare(job.processes, job.progress)
    machine = Machine(Index(sources), all_orms(), all_frameworks(), job.knowledge.dialect, detail)
    units = _units(job, machine, store)
    return Evidence(machine.index, machine.schema, units, job.knowledge, job.note), units


def run(job: Job, sources: Sources, store: Store) -> list[Finding]:
    rules = [rule for code, rule in all_rules().items() if code in job.codes]
    evidence, units = gather(job, sources, store, any(rule.every_query for rule in rules))
    findings = [*_not_analysed(evidence, units)]
    if job.note is not None:
        for note in _passed_over(evidence):
            job.note(note)
    for rule in rules:
        findings += _checked(rule, evidence)
    # One mistake is one finding, by however many ways the analysis came to it.
    first = {(f.location, f.code): f for f in reversed(findings)}
    return [first[key] for key in sorted(first)]


def _checked(rule: Rule, evidence: Evidence) -> Iterator[Finding]:
    try:
        yield from rule.check(evidence) if rule.check else ()
    except Exception as error:  # a fault of ours must not cost the other rules' findings
        place = Location(evidence.last_read or evidence.index.sources.paths[0], 1, 1, 1, 1)
        cause = f"pagelint failed at or near this file ({type(error).__name__}: {error})"
        message = f"Findings of {rule.code} are missing: {cause}"
        yield Finding("PGL001", message, place, f"Add {rule.code} to `ignore` until it is mended.")


def _units(job: Job, machine: Machine, store: Store) -> dict[str, FileTraces]:
    sources, paths = machine.index.sources, machine.index.layout.python
    prefix = f"flow:{int(machine.detail)}:"
    shared = (
        code_stamp(*_FLOW_CODE),
        machine.dialect,
        sorted(machine.packages),
        sources.paths,
        machine.schema.models,
    )
    stamp = sha256(ascii(shared).encode()).hexdigest()

    def digest(read: list[int]) -> str:
        return sha256(
            "".join([sources.digest(sources.paths[n]) for n in read]).encode()
        ).hexdigest()

    encoded: dict[str, str] = {}
    for path in paths:
        if (row := store.get(prefix + path, stamp)) is not None:
            header, _, text = row.partition("\n")
            read, expected = json.loads(header)
            if digest(read) == expected:
                encoded[path] = text

    def follow(path: str) -> tuple[str, list[int], str]:
        memo = machine.index.memo
        memo.reads = 0
        try:
            unit = analyse_file(machine, path)
        except Exception as error:  # a fault of ours must cost one file, not the run
            unit = FileTraces((), (), f"{type(error).__name__}: {error}")
        return path, memo.files(), codec.dumps_shared(unit)

    stale = [path for path in paths if path not in encoded]
    processes = min(job.processes, len(stale) // _FILES_PER_PROCESS) if can_fork() else 1
    # Files that lie together call the same helpers.
    results = spread(follow, stale, processes, in_runs=True)
    for done, (path, read, text) in enumerate(results, 1):
        encoded[path] = text
        store.put(prefix + path, stamp, f"{json.dumps([read, digest(read)])}\n{text}")
        if job.progress:
            job.progress("analysing", done, len(stale))
    store.prune(prefix, encoded)
    return {path: codec.loads(encoded[path]) for path in paths}


def _passed_over(evidence: Evidence) -> list[str]:
    found = {(seen.event.site, seen.action.reason) for seen in evidence.all(Skipped)}
    return [f"{site.path}:{evidence.locate(site).row}: {why}" for site, why in sorted(found)]


def _not_analysed(evidence: Evidence, units: dict[str, FileTraces]) -> Iterator[Finding]:
    def finding(path: str, reason: str, row: int = 1, column: int = 1) -> Finding:
        place = Location(path, row, column, row, column)
        return Finding("PGL001", f"File not analysed: {reason}", place, _HELP)

    for path, unit in units.items():
        if isinstance(parsed := evidence.index.sources.python(path), Unreadable):
            yield finding(path, parsed.reason, parsed.row, parsed.column)
        elif unit.failure:
            yield finding(path, f"pagelint failed on it ({unit.failure})")
    for seen in evidence.all(BadTemplate):
        bad, python = seen.action, evidence.view(seen)
        found = finding(bad.path, bad.reason, bad.row, bad.column)
        yield replace(found, view=python)


_HELP = "Mend the file, or add it to `exclude` in `[tool.pagelint]`."
