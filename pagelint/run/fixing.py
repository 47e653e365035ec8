"""Applies fixes in memory, round after round until none is left, and then writes the files."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pagelint.findings import Edit, Finding
from pagelint.fixes.splice import splice
from pagelint.fixes.write import check_writable, replace_together
from pagelint.run.add_noqa import noqa_edits
from pagelint.run.plan import Plan
from pagelint.run.review import Review, review
from pagelint.source.cache import Store
from pagelint.source.facts import Module, Unreadable
from pagelint.source.limits import PYTHON_SUFFIXES
from pagelint.source.places import relative
from pagelint.source.sources import Sources

MAX_ROUNDS = 100


@dataclass
class Outcome:
    # The findings that remain.
    review: Review
    changed: dict[str, bytes] = field(default_factory=dict)
    # For each fix, the files it edits.
    applied: list[frozenset[str]] = field(default_factory=list)
    # Why other fixes were not applied, each reason once.
    problems: dict[str, None] = field(default_factory=dict)


def fix_in_memory(plan: Plan, unsafe: bool, to_disk: bool) -> Outcome:
    """`to_disk` leaves out the fixes that need a file which can't be written."""
    first = review(plan)
    outcome = Outcome(first)
    seen: list[dict[str, bytes]] = []
    while outcome.changed not in seen and len(seen) < MAX_ROUNDS:
        seen.append(outcome.changed)
        files = {**plan.job.files, **outcome.changed}
        outcome.problems.clear()  # an obstacle that is still there is met again
        usable = [f for f in outcome.review.findings if _is_usable(f, unsafe, to_disk, outcome)]
        edited = _apply(usable, files, outcome)
        if not edited:
            return outcome
        outcome.changed = {**outcome.changed, **edited}
        outcome.review = review(plan, files | edited)
    return Outcome(first, problems={"error: nothing was fixed: the fixes never settle": None})


def fix_on_disk(plan: Plan, unsafe: bool) -> Outcome:
    return _write(fix_in_memory(plan, unsafe, to_disk=True))


def add_noqa(plan: Plan) -> Outcome:
    """Accepts each finding with a comment, as if that were its fix."""
    outcome = Outcome(first := review(plan, fixes=False))
    by_file: dict[str, list[Edit]] = {}
    for edit in noqa_edits(first.findings, first.text_of, plan.targets):
        by_file.setdefault(edit.location.path, []).append(edit)
    for path, edits in by_file.items():
        try:
            outcome.changed[path] = spliced(path, plan.job.files[path], edits)
            outcome.applied += [frozenset([path])] * len(edits)
        except ValueError as error:
            outcome.problems[f"error: {relative(plan.root / path)} not changed: {error}"] = None
    outcome.review = review(plan, {**plan.job.files, **outcome.changed})
    return _write(outcome)


def _write(outcome: Outcome) -> Outcome:
    plan = outcome.review.plan
    unwritten: set[str] = set()
    for group in _linked(outcome.applied):
        paths = sorted(group)
        try:
            replace_together(
                {plan.root / p: (plan.job.files[p], outcome.changed[p]) for p in paths}
            )
        except OSError as error:
            unwritten |= group
            names = ", ".join(relative(plan.root / path) for path in paths)
            culprit = f"{relative(Path(error.filename))}: " if error.filename and paths[1:] else ""
            outcome.problems[f"error: {names} not fixed: {culprit}{error.strerror}"] = None
    if unwritten:
        outcome.changed = {p: data for p, data in outcome.changed.items() if p not in unwritten}
        outcome.applied = [paths for paths in outcome.applied if not paths & unwritten]
        outcome.review = review(plan, {**plan.job.files, **outcome.changed})
    return outcome


def _edits(finding: Finding) -> tuple[Edit, ...]:
    return finding.fix.edits if finding.fix else ()


def _paths(finding: Finding) -> frozenset[str]:
    return frozenset(edit.location.path for edit in _edits(finding))


def _refuse(finding: Finding, why: str, outcome: Outcome) -> None:
    place = finding.location
    where = f"{relative(outcome.review.plan.root / place.path)}:{place.row}"
    outcome.problems[f"warning: {finding.code} at {where} not fixed: {why}"] = None


def _is_usable(finding: Finding, unsafe: bool, to_disk: bool, outcome: Outcome) -> bool:
    levels = ("safe", "unsafe") if unsafe else ("safe",)
    if not (finding.fix and finding.fix.edits and finding.fix.level in levels):
        return False
    plan = outcome.review.plan
    for path in sorted(_paths(finding)):
        name = relative(plan.root / path)
        if path not in plan.targets:
            _refuse(finding, f"the fix edits {name}, which is not being checked", outcome)
            return False
        try:
            if to_disk:
                check_writable(plan.root / path)
        except OSError as error:
            outcome.problems[f"error: {name} not fixed: {error.strerror}"] = None
            return False
    return True


def _apply(
    findings: Sequence[Finding], files: Mapping[str, bytes], outcome: Outcome
) -> dict[str, bytes]:
    """One round: the new bytes of the files that it changes."""
    chosen = compatible(findings)
    try:
        edited = _edited(chosen, files)
    except ValueError:
        # Rare, so only now is a file parsed once for each fix, to find those at fault.
        chosen, edited = [], {}
        for finding in findings:
            if len(compatible([*chosen, finding])) > len(chosen):
                try:
                    edited |= _edited([*chosen, finding], files, only=_paths(finding))
                    chosen.append(finding)
                except ValueError as error:
                    _refuse(finding, str(error), outcome)
    if all(files[path] == data for path, data in edited.items()):
        return {}
    outcome.applied += map(_paths, chosen)
    return edited


def compatible(findings: Iterable[Finding]) -> list[Finding]:
    """The fixes that clash with no earlier one. The others are found afresh in the next round."""
    chosen = []
    taken: dict[str, list[Edit]] = {}
    for finding in findings:
        edits = _edits(finding)
        others = (e for path in _paths(finding) for e in taken.get(path, ()) if e not in edits)
        if not any(_clash(other, edit) for other in others for edit in edits):
            chosen.append(finding)
            for edit in edits:
                taken.setdefault(edit.location.path, []).append(edit)
    return chosen


def _clash(one: Edit, other: Edit) -> bool:
    """Edits that merely touch clash too: each was made for the text that the other changes."""
    a, b = one.location, other.location
    return (
        a.path == b.path
        and (a.row, a.column) <= (b.end_row, b.end_column)
        and (b.row, b.column) <= (a.end_row, a.end_column)
    )


def _edited(
    findings: Iterable[Finding], files: Mapping[str, bytes], only: frozenset[str] | None = None
) -> dict[str, bytes]:
    edits: dict[str, list[Edit]] = {}
    for finding in findings:
        for edit in _edits(finding):
            if only is None or edit.location.path in only:
                edits.setdefault(edit.location.path, []).append(edit)
    return {path: spliced(path, files[path], own) for path, own in edits.items()}


def spliced(path: str, old: bytes, edits: list[Edit]) -> bytes:
    new = splice(path, old, edits)
    if (fault := _fault(path, new, old)) is not None:
        raise ValueError(f"the result would not parse: {fault}")
    return new


def _fault(path: str, new: bytes, old: bytes) -> str | None:
    """What a reader of the old bytes has against the new ones."""
    faults = _faults(path, new)
    if not path.endswith(PYTHON_SUFFIXES) and None in faults:
        return None  # a template that was valid in both languages is still in only one
    for index, fault in enumerate(faults):
        if fault is not None and _faults(path, old)[index] is None:
            return fault
    return None


def _faults(path: str, data: bytes) -> list[str | None]:
    sources = Sources({path: data}, Store(None))
    if not path.endswith(PYTHON_SUFFIXES):
        return [_reason(sources.template(path, "django")), _reason(sources.template(path, "jinja"))]
    if fault := _reason(sources.python(path)):
        return [fault, fault]
    # The compiler knows more than the grammar, though it may be older than the file's syntax.
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(data, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return [None, str(error)]
    return [None, None]


def _reason(parsed: Module | Unreadable) -> str | None:
    return parsed.reason if isinstance(parsed, Unreadable) else None


def _linked(applied: Iterable[frozenset[str]]) -> list[frozenset[str]]:
    """Files that one fix spans are written together, and so are those that share such a file."""
    groups: dict[str, frozenset[str]] = {}
    for paths in applied:
        group = paths.union(*(groups.get(path, ()) for path in paths))
        groups |= dict.fromkeys(group, group)
    return sorted(set(groups.values()), key=min)
