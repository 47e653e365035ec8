"""Runs the stages in order, from files to findings."""

from __future__ import annotations

import traceback
from collections.abc import Iterable, Iterator
from dataclasses import replace

from pagelint.findings import LEVELS, Finding, Fix, Related
from pagelint.flow.events.reads import BadTemplate, Skipped
from pagelint.flow.events.trace import FileTraces
from pagelint.judge.evidence import Evidence
from pagelint.judge.listed import unmatched
from pagelint.project.unresolved import unresolved_imports
from pagelint.rules import all_rules
from pagelint.rules.rule import Rule
from pagelint.run.flow_cache import FlowCache
from pagelint.run.job import Job
from pagelint.run.result import Failure, Notice, Result
from pagelint.run.taint import taint
from pagelint.source.cache import Store
from pagelint.source.facts import Unreadable
from pagelint.source.places import Location, Span
from pagelint.source.sources import Sources

_OURS = "This is a fault in pagelint. `--verbose` shows the traceback for a report."


class Pipeline:
    evidence: Evidence
    units: dict[str, FileTraces]
    _flow: FlowCache | None = None

    def run(self, job: Job, sources: Sources, store: Store) -> Result:
        rules = [rule for code, rule in all_rules().items() if code in job.codes]
        detail = any(rule.every_query for rule in rules)
        if self._flow is None or self._flow.detail != detail:
            self._flow = FlowCache(detail, store)
        flow = self._flow
        flow.recall(sources)
        sources.prepare(job.processes, job.progress)
        follower = flow.follower(job, sources)
        machine = follower.machine
        self.units = flow.traces(job, follower, store)
        self.evidence = evidence = Evidence(
            machine.index, machine.schema, self.units, job.knowledge, job.note
        )
        failures = [_failure(path, trace) for path, trace in sorted(sources.failures.items())]
        findings = [*(failure.finding for failure in failures), *_unreadable(evidence)]
        broken = sorted({finding.location.path for finding in findings})
        if job.note is not None:
            for note in _passed_over(evidence):
                job.note(note)
        crashes = []
        for done, rule in enumerate(rules):
            if job.progress:
                job.progress("checking", done, len(rules))
            try:
                findings.extend(_checked(rule, evidence))
            except Exception:  # a fault of ours must not cost the other rules' findings
                path = evidence.last_read or sources.paths[0]
                crashes.append(_crash(f"Findings of {rule.code} are missing", path, rule.code))
        findings = [*_merged(findings), *(crash.finding for crash in crashes)]
        reads = flow.reads() if broken else {}
        return Result(
            tuple(sorted(findings, key=lambda finding: (finding.location, finding.code))),
            tuple(sorted(_warnings(evidence))),
            tuple(taint(path, machine, reads) for path in broken),
            (*failures, *crashes),
        )

    def warm(self, paths: Iterable[str]) -> None:
        if self._flow:
            self._flow.warm(paths)

    def build_fix(self, finding: Finding) -> tuple[str, Fix | None] | Failure:
        """The help and the fix of a finding of the last run."""
        build = self.evidence.fix_builders.get((finding.location, finding.code, finding.level))
        try:
            built = build() if build else finding.fix
        except Exception:
            loss = f"The fix for {finding.code} on line {finding.location.row} is missing"
            return _crash(loss, finding.location.path)
        if built is None or isinstance(built, Fix):
            return finding.help, built
        return built.help, built.fix


def _checked(rule: Rule, evidence: Evidence) -> Iterable[Finding]:
    return rule.check(evidence) if rule.check else ()


def _failure(path: str, trace: str) -> Failure:
    finding = _not_analysed(path, f"pagelint failed on it ({_last_line(trace)})")
    return Failure(replace(finding, help=_OURS), trace)


def _crash(loss: str, path: str, rule: str = "") -> Failure:
    """For the exception that is being handled."""
    trace = traceback.format_exc()
    message = f"{loss}: pagelint failed at or near this file ({_last_line(trace)})"
    place, why = Location(path, 1, 1, 1, 1), "the check is incomplete"
    return Failure(Finding("PGL001", message, place, _OURS, level="error", reason=why), trace, rule)


def _last_line(trace: str) -> str:
    return trace.rstrip().rpartition("\n")[2]


def _merged(findings: list[Finding]) -> Iterator[Finding]:
    """One fault is one finding, by however many ways the analysis came to it."""
    groups: dict[tuple[Location, str], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.location, finding.code), []).append(finding)
    for group in groups.values():
        worst = max(group, key=lambda finding: LEVELS.index(finding.level))
        if len(group) == 1:
            yield worst
            continue
        related: dict[Location, Related] = {}
        for place in (place for finding in (worst, *group) for place in finding.related):
            related.setdefault(place.location, place)
        yield replace(
            worst,
            related=tuple(related.values()),
            routes=tuple(dict.fromkeys(route for finding in group for route in finding.routes)),
            tables=tuple(dict.fromkeys(name for one in (worst, *group) for name in one.tables)),
        )


def _warnings(evidence: Evidence) -> Iterator[Notice]:
    yield from (Notice("pyproject.toml", 1, text) for text in unmatched(evidence))
    for root in {trace.root for trace in evidence.traces if trace.root.widened}:
        message = f"followed with less precision: {root.widened}"
        yield Notice(root.site.path, evidence.locate(root.site).row, message)
    for path, offset, message in unresolved_imports(evidence.index):
        yield Notice(path, evidence.locate(Span(path, offset, offset)).row, message)


def _passed_over(evidence: Evidence) -> list[str]:
    found = {(seen.event.site, seen.action.reason) for seen in evidence.all(Skipped)}
    return [f"{site.path}:{evidence.locate(site).row}: {why}" for site, why in sorted(found)]


def _not_analysed(path: str, reason: str, row: int = 1, column: int = 1) -> Finding:
    place = Location(path, row, column, row, column)
    help = "Fix the file, or add it to `exclude` in `[tool.pagelint]`."
    why = "nothing in the file was checked"
    return Finding("PGL001", f"File not analysed: {reason}", place, help, level="error", reason=why)


def _unreadable(evidence: Evidence) -> Iterator[Finding]:
    for path in evidence.index.layout.python:
        parsed = evidence.index.sources.python(path)
        if isinstance(parsed, Unreadable) and path not in evidence.index.sources.failures:
            yield _not_analysed(path, parsed.reason, parsed.row, parsed.column)
    for seen in evidence.all(BadTemplate):
        bad = seen.action
        found = _not_analysed(bad.path, bad.reason, bad.row, bad.column)
        yield replace(found, view=evidence.view(seen))
