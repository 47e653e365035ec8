"""The `full` and `concise` formats, and the counts of `--statistics`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from pagelint.findings import LEVELS, Finding
from pagelint.report.excerpts import excerpt, fix_lines, where
from pagelint.report.terminal import Paint, counted, printable
from pagelint.rules import rule_names
from pagelint.run.review import Review

HOW = {"safe": "--fix", "unsafe": "--fix --unsafe-fixes", "shown": "by hand"}
_COLOURS = {"error": "red", "warning": "yellow", "advice": "blue"}
# A longer report is read for its outline, so it gives fewer notes and one fix for each rule.
_MOST_IN_DETAIL = 10
_MOST_NOTES = {True: 6, False: 2}
_NAMES = re.compile(r"`[^`]*`")


def concise(reviews: Sequence[Review], paint: Paint) -> Iterator[str]:
    for review in reviews:
        for finding in review.findings:
            yield _headline(review, finding, paint)


def full(reviews: Sequence[Review], paint: Paint) -> Iterator[str]:
    in_detail = sum(len(review.findings) for review in reviews) <= _MOST_IN_DETAIL
    report = FullReport(paint, in_detail, _MOST_NOTES[in_detail])
    for review in reviews:
        for group in _by_expression(review.findings):
            yield from report.group(review, group)
            yield ""
    if report.left_out:
        yield "`pagelint explain PATH:LINE` prints a finding with all its help, notes and code."


def _by_expression(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Findings come in order of place. Those that start on one row share its excerpt."""
    groups: dict[tuple[str, int], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.location.path, finding.location.row), []).append(finding)
    return list(groups.values())


class FullReport:
    """Remembers what it has explained, so as to say it once."""

    def __init__(self, paint: Paint, in_detail: bool, most_notes: int | None = None) -> None:
        self._most_notes = most_notes
        self._paint = paint
        self._in_detail = in_detail
        self._said: set[object] = set()
        self.left_out = False

    def group(self, review: Review, findings: Sequence[Finding]) -> Iterator[str]:
        yield from (_headline(review, finding, self._paint) for finding in findings)
        worst = max(findings, key=lambda finding: LEVELS.index(finding.level))
        yield from excerpt(review, worst.location, _COLOURS[worst.level], self._paint)
        reasons: dict[tuple[str, str], list[str]] = {}
        for finding in findings:
            reasons.setdefault((finding.level, finding.reason), []).append(finding.code)
        for (level, reason), codes in reasons.items():
            label = f"{level} ({', '.join(codes)})" if len(reasons) > 1 else level
            if reason:
                yield self._line(_COLOURS[level], label, reason)
        yield from self._notes(review, findings)
        for finding in findings:
            yield from self._remedy(review, finding, f" for {finding.code}" * (len(findings) > 1))

    def _line(self, style: str, label: str, text: str) -> str:
        return f"  {self._paint(style, f'{label}:')} {printable(text)}"

    def _is_new(self, what: object) -> bool:
        is_new = what not in self._said
        self._said.add(what)
        self.left_out |= not is_new
        return is_new

    def _notes(self, review: Review, findings: Sequence[Finding]) -> Iterator[str]:
        notes = {r.location: r.message for f in reversed(findings) for r in f.related}
        callers = {at for f in findings for route in f.routes for at in f.callers(route)}
        for view in filter(None, (finding.view for finding in findings)):
            notes.setdefault(view, "the template is rendered here")
        # Callers come last: there can be hundreds, and one edit serves them all.
        ordered = sorted(notes, key=callers.__contains__)
        shown = ordered[: self._most_notes]
        self.left_out |= len(shown) < len(notes)
        for place in shown:
            more = len(notes) - len(shown) if place == shown[-1] else 0
            rest = f" (and {counted(more, 'more place')})" * bool(more)
            yield self._line("blue", "note", f"{where(review, place)}: {notes[place]}{rest}")
            if self._in_detail:
                yield from excerpt(review, place, "blue", self._paint)

    def _remedy(self, review: Review, finding: Finding, whose: str) -> Iterator[str]:
        if finding.help and self._is_new(_NAMES.sub("", finding.help)):
            yield self._line("cyan", f"help{whose}", finding.help)
        if not (fix := finding.fix):
            return
        printed = self._in_detail or self._is_new((finding.code, fix.level == "shown"))
        if printed or fix.edits:
            text = fix.message + (f"; not {_above(fix.level)}: {fix.reason}" if fix.reason else "")
            yield self._line("cyan", f"fix{whose} ({fix.level}, {HOW[fix.level]})", text)
        if printed:
            yield from fix_lines(review, finding.location.path, fix, self._paint)


def _above(level: str) -> str:
    return "applied" if level == "shown" else "safe"


def statistics(reviews: Sequence[Review]) -> list[tuple[int, str, str]]:
    counts = Counter(finding.code for review in reviews for finding in review.findings)
    ranked = sorted(counts, key=lambda code: (-counts[code], code))
    return [(counts[code], code, rule_names()[code]) for code in ranked]


def summary(reviews: Sequence[Review], fixed: int, fixing: bool) -> Iterator[str]:
    findings = [finding for review in reviews for finding in review.findings]
    if fixed:
        yield f"Fixed {counted(fixed, 'finding')}; {len(findings)} remaining."
    elif findings:
        yield f"Found {counted(len(findings), 'finding')}."
    elif reviews:
        yield "All checks passed!"
    levels = Counter(finding.fix.level for finding in findings if finding.fix)
    if levels["safe"] and not fixing:
        yield f"{levels['safe']} fixable with {HOW['safe']}."
    if levels["unsafe"]:
        yield f"{levels['unsafe']} fixable with {HOW['unsafe']}."
    if lower := Counter(finding.level for review in reviews for finding in review.below_level):
        kinds = [counted(lower["warning"], "warning")] * bool(lower["warning"])
        kinds += [counted(lower["advice"], "piece") + " of advice"] * bool(lower["advice"])
        yield f"{' and '.join(kinds)} not shown; see --level {min(lower, key=LEVELS.index)}."


def _headline(review: Review, finding: Finding, paint: Paint) -> str:
    place = paint("bold", where(review, finding.location))
    return f"{place}: {paint(_COLOURS[finding.level], finding.code)} {printable(finding.message)}"
