"""Runs a plan's analysis and keeps what is to be reported. Every entry point goes through here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pagelint.findings import Finding, Route
from pagelint.run import baseline
from pagelint.run.job import Job
from pagelint.run.matching import Entry, entry
from pagelint.run.plan import NOT_ANALYSED, Plan, lineage
from pagelint.run.result import Failure, Notice, Result
from pagelint.run.session import Session
from pagelint.run.suppression import UNUSED, Suppressions, places, without_accepted
from pagelint.source.cache import Store
from pagelint.source.places import Location
from pagelint.source.sources import Sources
from pagelint.source.text import Text


@dataclass
class Review:
    plan: Plan
    text_of: Callable[[str], Text]
    findings: list[Finding] = field(default_factory=list)
    # Findings that only their level keeps out of the report. They have no fixes.
    below_level: list[Finding] = field(default_factory=list)
    # Files that could not be analysed and that no finding names: those asked for, and those
    # that the findings of the files asked for may depend on.
    unreported: list[str] = field(default_factory=list)
    tainting: list[str] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    # The baseline's entries: those that still hold, brought up to date, and those that don't.
    kept: list[Entry] = field(default_factory=list)
    stale: list[Entry] = field(default_factory=list)

    def entry(self, code: str, place: Location) -> Entry:
        return entry(code, place, self.text_of(place.path))

    def new_baseline(self) -> list[Entry]:
        ours = [failure.finding for failure in self.failures]
        theirs = (finding for finding in self.findings if finding not in ours)
        return [*self.kept, *(self.entry(f.code, f.location) for f in theirs)]


class _Gaps:
    """Where findings may be missing, so that their absence proves nothing."""

    def __init__(self, plan: Plan, job: Job, analysed: Result) -> None:
        self._rules = {failure.rule for failure in analysed.failures}
        self.dependents = {taint.path: set(taint.dependents) for taint in analysed.taints}
        self.dependents |= {finding.location.path: set(job.files) for finding in plan.unopened}
        # A file that the user has excluded may stay broken, and would block every clean-up.
        self.dependents = {
            path: set() if plan.ignores(path, NOT_ANALYSED) else files
            for path, files in self.dependents.items()
        }
        self._files = set(self.dependents).union(*self.dependents.values())

    def cover(self, path: str, code: str) -> bool:
        return code != NOT_ANALYSED and (path in self._files or code in self._rules)


def review(
    plan: Plan,
    files: Mapping[str, bytes] | None = None,
    session: Session | None = None,
    fixes: bool = True,
) -> Review:
    """`files` stands in for the plan's own. Without `fixes`, the findings may lack theirs."""
    known = baseline.load(plan.root) if plan.options.baseline else []
    session = session or plan.session
    job = plan.job if files is None else replace(plan.job, files=files)
    empty = {finding.location.path: b"" for finding in plan.unopened}
    result = Review(plan, Sources({**empty, **job.files}, Store(None)).text)
    analysed = session.check(job)
    gaps = _Gaps(plan, job, analysed)
    ours = [failure.finding for failure in analysed.failures]
    everything = [*(f for f in analysed.findings if f not in ours), *plan.unopened]

    # An old finding may have moved to any file, so it is looked for in the whole project.
    findings = (
        everything if known or plan.narrow else _each(everything, lambda f: _asked_for(plan, f))
    )
    if plan.options.noqa:
        comments = Suppressions(everything, result.text_of)
        findings = _each(findings, lambda f: without_accepted(f, comments.hides))
        for path in plan.targets if UNUSED in plan.codes else ():
            judged = frozenset(code for code in plan.codes if not gaps.cover(path, code))
            findings += comments.unused(path, judged) if path not in gaps.dependents else ()
    findings = _each(findings, lambda f: _not_ignored(plan, f))
    findings.sort(key=lambda f: (f.location, f.code, f.message))
    accepted = _read_baseline(known, findings, result, gaps) if known else set()
    if plan.narrow:
        findings = plan.narrow(result, findings)
    findings = _each(findings, lambda f: without_accepted(f, lambda *at: at in accepted))
    for finding in _each(findings, lambda f: _asked_for(plan, f)):
        if finding.code not in plan.codes:
            result.unreported.append(finding.location.path)
        elif finding.rows_examined or finding.code not in plan.for_large_tables:
            (result.findings if plan.reports(finding) else result.below_level).append(finding)

    if fixes:
        result.findings = session.with_fixes(result.findings)
    result.failures = list(session.failures)
    result.findings += [failure.finding for failure in result.failures]
    _add_warnings(result, analysed, gaps)
    return result


def _add_warnings(result: Review, analysed: Result, gaps: _Gaps) -> None:
    plan = result.plan
    named = {f.location.path for f in result.findings if f.code == NOT_ANALYSED}
    named |= {*result.unreported, *(old.path for old in result.kept if old.code == NOT_ANALYSED)}
    result.tainting = sorted(
        path
        for path, dependents in gaps.dependents.items()
        if path not in named and not plan.targets.isdisjoint(dependents)
    )
    # One about the settings has no source file for its path.
    result.warnings = [
        notice
        for notice in analysed.warnings
        if notice.path in plan.targets or notice.path not in plan.job.files
    ]


def _each(findings: Iterable[Finding], step: Callable[[Finding], Finding | None]) -> list[Finding]:
    return list(filter(None, map(step, findings)))


def _asked_for(plan: Plan, finding: Finding) -> Finding | None:
    """A shared finding also answers for the files that hand it their queries."""

    def is_asked(route: Route) -> bool:
        path = route.origin and route.origin.path
        return path in plan.targets and any(path == c.path for c in finding.callers(route))

    if any(place.path in plan.targets for place in places(finding)):
        return finding
    return finding.with_routes(is_asked) if finding.routes else None


def _not_ignored(plan: Plan, finding: Finding) -> Finding | None:
    def is_ignored(ways_in: Iterable[Location]) -> bool:
        return any(plan.ignores(place.path, finding.code) for place in ways_in)

    if is_ignored(places(finding)):
        return None
    return finding.with_routes(lambda route: not is_ignored(finding.callers(route)))


def _read_baseline(
    known: list[Entry], findings: list[Finding], result: Review, gaps: _Gaps
) -> set[tuple[str, Location]]:
    """Sorts the entries into kept and stale, and returns the places that they accept."""
    plan = result.plan
    reached = plan.targets | {f.location.path for f in findings if _asked_for(plan, f)}
    accepted = set()
    found = baseline.locate(known, findings, result.text_of, plan.job.files)
    for old, place in zip(known, found, strict=True):
        if place:
            accepted.add((old.code, place))
        is_asked = old.path in reached or not plan.asked.isdisjoint(lineage(old.path))
        # Only a run that would have found the finding, were it there, may change its entry.
        if not is_asked or old.code not in plan.codes or gaps.cover(old.path, old.code):
            result.kept.append(old)
        elif place:
            result.kept.append(result.entry(old.code, place))
        else:
            result.stale.append(old)
    return accepted


def with_absolute_paths(finding: Finding, root: Path) -> Finding:
    def move(place: Location) -> Location:
        return replace(place, path=str(root / place.path))

    fix = finding.fix
    if fix:
        fix = replace(fix, edits=tuple(replace(e, location=move(e.location)) for e in fix.edits))
    return replace(
        finding,
        location=move(finding.location),
        related=tuple(replace(r, location=move(r.location)) for r in finding.related),
        fix=fix,
        view=finding.view and move(finding.view),
        routes=(),
    )
