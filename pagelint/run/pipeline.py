"""Runs the stages in order, from files to findings."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from pagelint.findings import LEVELS, Finding, Fix, Related
from pagelint.flow.events.reads import BadTemplate, Skipped
from pagelint.flow.events.trace import A, Trace
from pagelint.flow.machine import Machine
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.listed import unmatched
from pagelint.project.index import Index
from pagelint.project.unresolved import unresolved_imports
from pagelint.rules import EVERY_QUERY, rule_for, rule_names
from pagelint.rules.rule import Rule
from pagelint.run.flow_cache import FlowCache
from pagelint.run.job import Job
from pagelint.run.reading import TRACES, events_key, observing
from pagelint.run.result import Failure, Notice, Result
from pagelint.run.taint import taint
from pagelint.run.verdict_cache import Kept, Verdict, VerdictCache
from pagelint.source import codec, watch
from pagelint.source.cache import Store
from pagelint.source.facts import Unreadable
from pagelint.source.places import Location
from pagelint.source.sources import Sources
from pagelint.syntax.nodes import Unfixable

_OURS = "This is a fault in pagelint. `--verbose` shows the traceback for a report."
# These rules all rest on the inference of counters, so they are run and kept together.
_TOGETHER = "PGL3"

# A finding's help and fix.
Remedy = tuple[str, Fix | None]
# A file that was not analysed, or a warning with its place.
Gap = Finding | Related


class Pipeline:
    _caches: tuple[FlowCache, VerdictCache] | None = None
    _check: _Check

    def run(self, job: Job, sources: Sources, store: Store) -> Result:
        detail = not EVERY_QUERY.isdisjoint(job.codes)
        if self._caches is None or self._caches[0].detail != detail:
            flow = FlowCache(detail, store)
            self._caches = flow, VerdictCache(flow, sources, store)
        flow, kept = self._caches
        flow.recall(sources, kept.sources)
        sources.prepare(job.processes, job.progress)
        follower = flow.follower(job, sources)
        follower.declared = kept.declared(follower.index)
        flow.follow(job, follower, store)
        kept.advance(sources, job.knowledge)
        self._check = _Check(job, follower.machine, flow, kept)
        result = self._check.result()
        kept.save(store)
        return result

    def evidence(self) -> Evidence:
        """That of the last run, with every rule's silences."""
        for name in self._check.groups:
            self._check.view(name)
        return self._check.whole

    def warm(self, paths: Iterable[str]) -> None:
        if self._caches:
            self._caches[0].traces()
            self._caches[0].warm(paths)
            for code in self._check.group_of:
                rule_for(code)

    def fixes(self, findings: list[Finding], store: Store) -> list[Remedy | Failure]:
        """For findings of the last run."""
        check, groups = self._check, dict[str, list[Finding]]()
        for finding in findings:
            groups.setdefault(check.group_of[finding.code], []).append(finding)
        found: dict[tuple[Location, str], Remedy | Failure] = {}
        for name, members in groups.items():
            found |= check.fixes(name, members)
        if check.has_new_fixes:
            check.has_new_fixes = False
            check.kept.save(store)
        return [found[finding.location, finding.code] for finding in findings]


class _View(Evidence):
    """The evidence for one group of rules. It shares nothing that could hide what they read."""

    def __init__(self, whole: Evidence) -> None:
        # Without its cached properties.
        vars(self).update(item for item in vars(whole).items() if not hasattr(Evidence, item[0]))
        self._whole, self._derived, self.fix_builders = whole, {}, {}

    @property
    def traces(self) -> list[Trace]:  # type: ignore[override]
        watch.read(TRACES)
        return self._whole.traces

    def all(self, kind: type[A]) -> list[Occurrence[A]]:
        watch.read(events_key(kind))
        return self._whole.all(kind)

    def in_context(self, kind: type[A]) -> list[Occurrence[A]]:
        watch.read(events_key(kind))
        return self._whole.in_context(kind)


class _Check:
    """Runs the rules of which nothing is kept, on one version of the project."""

    def __init__(self, job: Job, machine: Machine, flow: FlowCache, kept: VerdictCache) -> None:
        self._job, self._machine, self._flow, self.kept = job, machine, flow, kept
        codes = [code for code in rule_names() if code in job.codes]
        together = ",".join(code for code in codes if code.startswith(_TOGETHER))
        # A group is named by its codes.
        self.group_of = {code: together if code.startswith(_TOGETHER) else code for code in codes}
        self.groups = list(dict.fromkeys(self.group_of.values()))
        self.has_new_fixes = False
        # The groups that have run, which alone can build fixes.
        self._views: dict[str, _View] = {}
        self._findings: dict[str, tuple[Finding, ...]] = {}
        self._crashes: list[Failure] = []

    @cached_property
    def whole(self) -> Evidence:
        machine, job = self._machine, self._job
        return Evidence(machine.index, machine.schema, self._flow.traces(), job.knowledge, job.note)

    def result(self) -> Result:
        job, sources = self._job, self._machine.index.sources
        failures = [_failure(path, trace) for path, trace in sorted(sources.failures.items())]
        gaps = self._gaps("files", lambda: _gaps_in_files(self._machine.index))
        gaps += self._gaps("flow", lambda: _gaps_in_flow(_View(self.whole)))
        warnings = [gap for gap in gaps if isinstance(gap, Related)]
        findings = [failure.finding for failure in failures]
        findings += (gap for gap in gaps if isinstance(gap, Finding))
        broken = sorted({finding.location.path for finding in findings})
        if job.note is not None:
            for note in _passed_over(self.whole):
                job.note(note)
        for done, name in enumerate(self.groups):
            if job.progress:
                job.progress("checking", done, len(self.groups))
            if name in self.kept.verdicts and job.note is None:
                findings += codec.loads(self.kept.verdicts[name].findings.text)
            else:
                self.view(name)
                findings += self._findings[name]
        findings = [*_merged(findings), *(crash.finding for crash in self._crashes)]
        reads = self._flow.reads() if broken else {}
        return Result(
            tuple(sorted(findings, key=lambda finding: (finding.location, finding.code))),
            tuple(sorted(Notice(w.location.path, w.location.row, w.message) for w in warnings)),
            tuple(taint(path, self._machine, reads) for path in broken),
            (*failures, *self._crashes),
        )

    def _gaps(self, name: str, find: Callable[[], Iterable[Gap]]) -> tuple[Gap, ...]:
        if name not in self.kept.verdicts:
            kept = Kept()
            with observing(self._machine.index, kept.reads):
                kept.text = codec.dumps_shared(tuple(find()))
            self.kept.verdicts[name] = Verdict(kept)
        found: tuple[Gap, ...] = codec.loads(self.kept.verdicts[name].findings.text)
        return found

    def view(self, name: str) -> _View:
        """The evidence of a group, after its rules have run."""
        if name in self._views:
            return self._views[name]
        view, kept, crashes = _View(self.whole), Kept(), len(self._crashes)
        findings: list[Finding] = []
        with observing(view.index, kept.reads):
            for code in name.split(","):
                try:
                    findings.extend(_checked(rule_for(code), view))
                except Exception:  # a fault of ours must not cost the other rules' findings
                    path = view.last_read or view.index.sources.paths[0]
                    self._crashes.append(_crash(f"Findings of {code} are missing", path, code))
        self._views[name], self._findings[name] = view, tuple(findings)
        # The text of a fix can't be moved.
        if len(self._crashes) == crashes and not any(finding.fix for finding in findings):
            kept.text = codec.dumps_shared(self._findings[name])
            self.kept.verdicts.setdefault(name, Verdict(kept))
        return view

    def fixes(self, name: str, wanted: list[Finding]) -> dict[Any, Remedy | Failure]:
        kept = self.kept.verdicts.get(name, Verdict()).fixes
        known = dict(codec.loads(kept.text)) if kept.text else {}
        failures: dict[Any, Remedy | Failure] = {}
        if wanted := [one for one in wanted if (one.location, one.code) not in known]:
            view = self.view(name)
            with observing(view.index, kept.reads, exact=True):
                for finding in wanted:
                    built = _remedy(view, finding)
                    key = finding.location, finding.code
                    (failures if isinstance(built, Failure) else known)[key] = built
            kept.text, self.has_new_fixes = codec.dumps_shared(tuple(known.items())), True
        return known | failures


def _remedy(evidence: Evidence, finding: Finding) -> Remedy | Failure:
    build = evidence.fix_builders.get((finding.location, finding.code, finding.level))
    try:
        built = build() if build else finding.fix
    except Unfixable:
        built = None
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


def _passed_over(evidence: Evidence) -> list[str]:
    found = {(seen.event.site, seen.action.reason) for seen in evidence.all(Skipped)}
    return [f"{site.path}:{evidence.locate(site).row}: {why}" for site, why in sorted(found)]


def _not_analysed(path: str, reason: str, row: int = 1, column: int = 1) -> Finding:
    place = Location(path, row, column, row, column)
    help = "Fix the file, or add it to `exclude` in `[tool.pagelint]`."
    why = "nothing in the file was checked"
    return Finding("PGL001", f"File not analysed: {reason}", place, help, level="error", reason=why)


def _gaps_in_files(index: Index) -> Iterator[Gap]:
    for path in index.layout.python:
        watch.read(path)
        parsed = index.sources.python(path)
        if isinstance(parsed, Unreadable) and path not in index.sources.failures:
            yield _not_analysed(path, parsed.reason, parsed.row, parsed.column)
    for path, offset, message in unresolved_imports(index):
        yield Related(index.sources.excerpts(path).location(offset, offset + 1), message)


def _gaps_in_flow(evidence: Evidence) -> Iterator[Gap]:
    for seen in evidence.all(BadTemplate):
        bad = seen.action
        watch.read(bad.path)
        found = _not_analysed(bad.path, bad.reason, bad.row, bad.column)
        yield replace(found, view=evidence.view(seen))
    settings = Location("pyproject.toml", 1, 1, 1, 1)
    yield from (Related(settings, text) for text in unmatched(evidence))
    for root in {trace.root for trace in evidence.traces if trace.root.widened}:
        yield Related(evidence.locate(root.site), f"followed with less precision: {root.widened}")
