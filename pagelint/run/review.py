"""Runs a plan's analysis and keeps what is to be reported. Every entry point goes through here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pagelint.findings import Finding
from pagelint.run import baseline
from pagelint.run.matching import Entry, entry
from pagelint.run.plan import NOT_ANALYSED, Plan, lineage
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
    # Findings that only their level keeps out of the report.
    below_level: list[Finding] = field(default_factory=list)
    # Files that were asked for and could not be analysed, when PGL001 is not there to say so.
    unreported: list[str] = field(default_factory=list)
    # The baseline's entries: those that still hold, brought up to date, and those that don't.
    kept: list[Entry] = field(default_factory=list)
    stale: list[Entry] = field(default_factory=list)

    def entry(self, code: str, place: Location) -> Entry:
        return entry(code, place, self.text_of(place.path))

    def new_baseline(self) -> list[Entry]:
        return [*self.kept, *(self.entry(f.code, f.location) for f in self.findings)]


def review(plan: Plan, files: Mapping[str, bytes] | None = None) -> Review:
    """`files` stands in for the plan's own."""
    from pagelint.run.analysis import analyse

    known = baseline.load(plan.root) if plan.options.baseline else []
    job = plan.job if files is None else replace(plan.job, files=files)
    empty = {finding.location.path: b"" for finding in plan.unopened}
    result = Review(plan, Sources({**empty, **job.files}, Store(None)).text)
    everything = [*analyse(job), *plan.unopened]
    broken = {f.location.path for f in everything if f.code == NOT_ANALYSED}

    # An entry may have moved to any file, so a baseline is compared with the whole project.
    findings = everything if known else _each(everything, lambda f: _asked_for(plan, f))
    if plan.options.noqa:
        comments = Suppressions(everything, result.text_of)
        findings = _each(findings, lambda f: without_accepted(f, comments.hides))
        if UNUSED in plan.codes:
            for path in plan.targets - broken:
                findings += comments.unused(path, plan.codes)
    findings = _each(findings, lambda f: _not_ignored(plan, f))
    findings.sort(key=lambda f: (f.location, f.code, f.message))
    if known:
        findings = _not_in_baseline(known, findings, result, broken)
    for finding in _each(findings, lambda f: _asked_for(plan, f)):
        if finding.code not in plan.codes:
            result.unreported.append(finding.location.path)
        elif finding.rows_examined or finding.code not in plan.for_large_tables:
            (result.findings if plan.reports(finding) else result.below_level).append(finding)
    return result


def _each(findings: Iterable[Finding], step: Callable[[Finding], Finding | None]) -> list[Finding]:
    return list(filter(None, map(step, findings)))


def _asked_for(plan: Plan, finding: Finding) -> Finding | None:
    """A shared finding also answers for the files that call it."""
    if any(place.path in plan.targets for place in places(finding)):
        return finding
    if not finding.routes:
        return None
    return finding.with_routes(lambda r: any(c.path in plan.targets for c in finding.callers(r)))


def _not_ignored(plan: Plan, finding: Finding) -> Finding | None:
    def is_ignored(ways_in: Iterable[Location]) -> bool:
        return any(plan.ignores(place.path, finding.code) for place in ways_in)

    if is_ignored(places(finding)):
        return None
    return finding.with_routes(lambda route: not is_ignored(finding.callers(route)))


def _not_in_baseline(
    known: list[Entry], findings: list[Finding], result: Review, broken: set[str]
) -> list[Finding]:
    plan = result.plan
    reached = plan.targets | {f.location.path for f in findings if _asked_for(plan, f)}

    def is_judged(old: Entry) -> bool:
        """Whether this run would have found the entry's finding, were it still there."""
        return (
            old.code in plan.codes
            and (old.code == NOT_ANALYSED or old.path not in broken)
            and (old.path in reached or not plan.asked.isdisjoint(lineage(old.path)))
        )

    accepted = set()
    found = baseline.locate(known, findings, result.text_of, plan.job.files)
    for old, place in zip(known, found, strict=True):
        if place:
            accepted.add((old.code, place))
        if not is_judged(old):
            result.kept.append(old)
        elif place:
            result.kept.append(result.entry(old.code, place))
        else:
            result.stale.append(old)
    return _each(findings, lambda f: without_accepted(f, lambda *at: at in accepted))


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
