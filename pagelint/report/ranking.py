"""The "Fix first" list: the entry points whose findings cost the most."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pagelint.findings import EntryPoint, Finding, Level
from pagelint.report.terminal import Paint, counted, printable, shown_path
from pagelint.report.text import HOW
from pagelint.rules import rule_names
from pagelint.run.review import Review

_MOST_ENTRY_POINTS = 5
_MOST_COSTS = 3
_WEIGHTS: dict[Level, int] = {"error": 12, "warning": 3, "advice": 0}
# One query for each row is felt on every request, while OFFSET is felt on deep pages alone.
_PER_ROW_WEIGHT = 4
_OTHER_PER_ROW = ("PGL109", "PGL110")


@dataclass(eq=False)
class _Candidate:
    review: Review
    entry_point: EntryPoint
    # Each finding as this entry point's routes give it, by the identity of the whole.
    findings: dict[int, Finding]

    def rank(self) -> tuple[int, int]:
        """Measured rows come first. Work outside a request counts half."""
        weight = sum(map(_weight, self.findings.values()))
        rows = sum(finding.rows_examined for finding in self.findings.values())
        return rows, weight * (1 + self.entry_point.handles_requests)


def _weight(finding: Finding) -> int:
    per_row = 0 if finding.level == "advice" else finding.counts_per_row * _PER_ROW_WEIGHT
    return _WEIGHTS[finding.level] + per_row


def _candidates(review: Review) -> Iterator[_Candidate]:
    found: dict[EntryPoint, dict[int, Finding]] = {}
    for finding in review.findings:
        for start in dict.fromkeys(route.entry_point for route in finding.routes):
            if start and (own := _from(start, finding)):
                found.setdefault(start, {})[id(finding)] = own
    return (_Candidate(review, start, findings) for start, findings in found.items())


def _from(start: EntryPoint, finding: Finding) -> Finding | None:
    return finding.with_routes(lambda route: route.entry_point == start)


def fix_first(reviews: Sequence[Review], paint: Paint) -> Iterator[str]:
    if any(
        finding.code == "PGL101" and review.plan.codes.isdisjoint(_OTHER_PER_ROW)
        for review in reviews
        for finding in review.findings
    ):
        yield "PGL109 and PGL110 find other queries for each row: --extend-select PGL109,PGL110"
    candidates = [one for review in reviews for one in _candidates(review)]
    if candidates:
        yield from ("", paint("bold", "Fix first:"))
    for number in range(1, _MOST_ENTRY_POINTS + 1):
        if not candidates:
            return
        best = max(candidates, key=_Candidate.rank)
        yield f"  {number}. {_line(best)}"
        # One edit fixes a shared helper for all its callers, so it takes one place in the list.
        done = set(best.findings)
        for other in candidates:
            other.findings = {key: f for key, f in other.findings.items() if key not in done}
        candidates = [other for other in candidates if other.findings]


def _line(candidate: _Candidate) -> str:
    findings = sorted(candidate.findings.values(), key=lambda f: (-f.rows_examined, -_weight(f)))
    per_row = f"{counted(sum(f.counts_per_row for f in findings), 'COUNT')} for each row"
    costs = Counter(
        per_row if f.counts_per_row else f.cost or rule_names()[f.code].replace("-", " ")
        for f in findings
    )
    parts = [cost + f" ({n} places)" * (n > 1 and cost != per_row) for cost, n in costs.items()]
    if more := parts[_MOST_COSTS:]:
        parts[_MOST_COSTS:] = [f"and {len(more)} more"]
    place = candidate.entry_point.location
    where = f"{shown_path(candidate.review.plan.root / place.path)}:{place.row}"
    text = f"{candidate.entry_point.name} ({where}): {', '.join(parts)}; {_fixable(findings)}"
    return printable(text)


def _fixable(findings: Sequence[Finding]) -> str:
    levels = [f.fix.level for f in findings if f.fix and f.fix.edits]
    if not levels:
        return "fix by hand"
    how = HOW["unsafe" if "unsafe" in levels else "safe"]
    return f"{'partly ' * (len(levels) < len(findings))}fixable with {how}"
