"""Why each rule reports a line, or does not."""

from __future__ import annotations

from dataclasses import dataclass, replace

from pagelint.findings import Finding
from pagelint.judge.on_line import OnLine, on_line
from pagelint.rules import rule_names
from pagelint.run import baseline
from pagelint.run.plan import Plan
from pagelint.run.review import Review, review
from pagelint.run.session import with_room
from pagelint.run.settings import UsageError
from pagelint.run.suppression import UNUSED, Suppressions, places
from pagelint.source.places import Location, Span


@dataclass
class Explanation:
    review: Review
    line: Location
    known: OnLine
    # Each finding, and why a check leaves it out; "" if a check reports it.
    findings: list[tuple[Finding, str]]


def explain(plan: Plan, path: str, row: int) -> Explanation:
    """Every rule is asked, also those that the plan leaves out."""
    job = replace(plan.job, codes=frozenset(rule_names()) - {UNUSED})
    evidence = plan.session.evidence(job)
    everything = plan.session.check(job).findings
    whole = replace(plan, job=job, codes=job.codes, targets=frozenset(job.files))
    checked = review(whole, fixes=False)
    text = checked.text_of(path)
    lines = text.text.removesuffix("\n").split("\n")
    if text.text and row > len(lines):
        raise UsageError(f"{path} has only {len(lines)} lines")
    row = min(row, len(lines))
    line = Location(path, row, 1, row, len(lines[row - 1]) + 1)
    start = text.offset(row, 1)
    known = with_room(lambda: on_line(evidence, Span(path, start, start + line.end_column - 1)))

    def touches(place: Location) -> bool:
        return place.path == path and place.row <= row <= place.end_row

    def is_here(finding: Finding) -> bool:
        if finding.code == "PGL001":
            return finding.location.path == path
        steps = (step for route in finding.routes for step in route.steps)
        return any(map(touches, (*places(finding), *steps, *(r.location for r in finding.related))))

    comments = Suppressions(everything, checked.text_of)
    left = {(f.code, f.location): f for f in checked.findings + checked.below_level}
    found = []
    for finding in plan.session.with_fixes(filter(is_here, (*everything, *plan.unopened))):
        finding = finding.with_routes(lambda route: any(map(touches, route.steps))) or finding
        kept = left.get((finding.code, finding.location))
        if kept is None or (finding.routes and set(kept.routes).isdisjoint(finding.routes)):
            found.append((finding, _why_accepted(plan, finding, comments)))
        else:
            found.append((finding, _why_not_chosen(plan, finding)))
    return Explanation(
        review(replace(whole, targets=plan.targets), fixes=False), line, known, found
    )


def _why_accepted(plan: Plan, finding: Finding, comments: Suppressions) -> str:
    for place in (*places(finding), *(step for route in finding.routes for step in route.steps)):
        if row := comments.comment_row(finding.code, place):
            return f"the `noqa` comment at {place.path}:{row} hides it"
    callers = (place for route in finding.routes for place in finding.callers(route))
    for place in (*places(finding), *callers):
        if plan.ignores(place.path, finding.code):
            return f"`exclude` or `per-file-ignores` covers {place.path}"
    return _why_not_chosen(plan, finding, by_level=False) or f"{baseline.FILE_NAME} accepts it"


def _why_not_chosen(plan: Plan, finding: Finding, by_level: bool = True) -> str:
    is_small = finding.code in plan.for_large_tables and not finding.rows_examined
    if finding.code not in plan.codes or is_small:
        return f"the rule is not selected; --extend-select {finding.code} runs it"
    if by_level and not plan.reports(finding):
        return f"its level is {finding.level}; --level {finding.level} shows it"
    return ""
