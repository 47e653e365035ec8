"""Runs a plan's analysis and keeps what is to be reported. Every door goes through here."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pagelint.findings import Finding
from pagelint.run import baseline
from pagelint.run.plan import NOT_ANALYSED, Plan, lineage
from pagelint.run.suppression import UNUSED, Suppressions, places
from pagelint.source.cache import Store
from pagelint.source.places import Location
from pagelint.source.sources import Sources
from pagelint.source.text import Text


@dataclass(frozen=True)
class Review:
    plan: Plan
    text_of: Callable[[str], Text]
    findings: list[Finding]
    # Files that were asked for and could not be analysed, when PGL001 is not there to say so.
    unreported: list[str]
    # What a baseline written now would hold, and what the present one holds for nothing.
    accepted: list[baseline.Entry]
    stale: list[baseline.Entry]


def review(plan: Plan, files: Mapping[str, bytes] | None = None, record: bool = False) -> Review:
    """`files` stands in for the plan's own. `record` fills `accepted`."""
    from pagelint.run.analysis import analyse

    known = baseline.load(plan.root) if plan.options.baseline else []
    job = plan.job if files is None else replace(plan.job, files=files)
    empty = {finding.location.path: b"" for finding in plan.unopened}
    text_of = Sources({**empty, **job.files}, Store(None)).text
    everything = [*analyse(job), *plan.unopened]
    broken = {f.location.path for f in everything if f.code == NOT_ANALYSED}

    def is_wanted(finding: Finding) -> bool:
        return any(place.path in plan.targets for place in places(finding))

    # A template reached through one view is still compared with the baseline as a whole.
    reached = plan.targets | {f.location.path for f in everything if is_wanted(f)}
    findings = [f for f in everything if f.location.path in reached]
    if plan.options.noqa:
        suppressions = Suppressions(everything, text_of)
        findings = [f for f in findings if not suppressions.hides(f)]
        if UNUSED in plan.codes:
            for path in plan.targets - broken:
                findings += suppressions.unused(path, plan.codes)
    findings = [f for f in findings if not any(plan.ignores(p.path, f.code) for p in places(f))]
    findings.sort(key=lambda f: (f.location, f.code, f.message))
    unreported = [f.location.path for f in findings if f.code not in plan.codes and is_wanted(f)]
    findings = [f for f in findings if f.code in plan.codes]

    def is_judged(old: baseline.Entry) -> bool:
        """Whether this run would have found the entry's finding, were it still there."""
        return (
            old.code in plan.codes
            and (old.code == NOT_ANALYSED or old.path not in broken)
            and (old.path in reached or not plan.asked.isdisjoint(lineage(old.path)))
        )

    accepted: list[baseline.Entry] = []
    stale: list[baseline.Entry] = []
    if known or record:
        current = [baseline.entry(f, text_of(f.location.path)) for f in findings]
        new, stale = baseline.match(filter(is_judged, known), current)
        findings = [findings[index] for index in new]
        if record:
            accepted = [*current, *(old for old in known if not is_judged(old))]
    return Review(plan, text_of, list(filter(is_wanted, findings)), unreported, accepted, stale)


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
    )
