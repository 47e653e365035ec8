"""The `full` and `concise` formats, and the counts of `--statistics`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from pagelint.findings import LEVELS, Finding, Fix
from pagelint.report.terminal import Paint, counted, printable, shown_path, width
from pagelint.rules import rule_names
from pagelint.run.review import Review
from pagelint.source.places import Location

_MOST_ROWS = 4
_MOST_COLUMNS = 160
_HOW = {"safe": "--fix", "unsafe": "--fix --unsafe-fixes", "shown": "by hand"}


def concise(reviews: Sequence[Review], paint: Paint) -> Iterator[str]:
    for review in reviews:
        for finding in review.findings:
            yield _headline(review, finding, paint)


def full(reviews: Sequence[Review], paint: Paint) -> Iterator[str]:
    for review in reviews:
        for finding in review.findings:
            yield _headline(review, finding, paint)
            yield from _excerpt(review, finding.location, "red", paint)
            notes = [(related.location, related.message) for related in finding.related]
            if finding.view and all(place != finding.view for place, _ in notes):
                notes.append((finding.view, "the template is rendered here"))
            for place, message in notes:
                yield f"  {paint('blue', 'note:')} {_where(review, place)}: {printable(message)}"
                yield from _excerpt(review, place, "blue", paint)
            if finding.help:
                yield f"  {paint('cyan', 'help:')} {printable(finding.help)}"
            if finding.fix:
                yield from _fix(review, finding.location.path, finding.fix, paint)
            yield ""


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
    lower = Counter(finding.level for review in reviews for finding in review.below_level)
    if lower:
        kinds = [counted(lower["warning"], "warning")] * bool(lower["warning"])
        kinds += [counted(lower["advice"], "piece") + " of advice"] * bool(lower["advice"])
        yield f"{' and '.join(kinds)} not shown; see --level {min(lower, key=LEVELS.index)}."
    levels = Counter(finding.fix.level for finding in findings if finding.fix)
    if levels["safe"] and not fixing:
        yield f"{levels['safe']} fixable with {_HOW['safe']}."
    if levels["unsafe"]:
        yield f"{levels['unsafe']} fixable with {_HOW['unsafe']}."


def _where(review: Review, place: Location) -> str:
    return f"{shown_path(review.plan.root / place.path)}:{place.row}:{place.column}"


def _headline(review: Review, finding: Finding, paint: Paint) -> str:
    where = paint("bold", _where(review, finding.location))
    return f"{where}: {paint('red', finding.code)} {printable(finding.message)}"


def _code(text: str) -> str:
    return printable(text.replace("\t", "    "))


def _excerpt(review: Review, place: Location, style: str, paint: Paint) -> Iterator[str]:
    source = review.text_of(place.path).text
    lines = source.split("\n", place.end_row)[place.row - 1 : place.end_row] if source else []
    for row, line in enumerate(lines[:_MOST_ROWS], place.row):
        start = place.column - 1 if row == place.row else len(line) - len(line.lstrip())
        end = place.end_column - 1 if row == place.end_row else len(line)
        before, marked, after = _code(line[:start]), _code(line[start:end]), _code(line[end:])
        if len(before) + len(marked) + len(after) > _MOST_COLUMNS:
            room = _MOST_COLUMNS // 2
            before = before if len(before) <= room else f"...{before[-room:]}"
            cut = len(marked) + len(after) > room
            marked, after = marked[:room], after[: max(room - len(marked), 0)] + "..." * cut
        yield f"{paint('dim', f'{row:>6} |')} {before}{marked}{after}".rstrip()
        if marked or row == place.row:
            carets = paint(style, "^" * max(width(marked), 1))
            yield f"{paint('dim', '       |')} {' ' * width(before)}{carets}"
    if len(lines) > _MOST_ROWS:
        yield paint("dim", "       | ...")


def _fix(review: Review, home: str, fix: Fix, paint: Paint) -> Iterator[str]:
    yield f"  {paint('cyan', f'fix ({fix.level}, {_HOW[fix.level]}):')} {printable(fix.message)}"
    for line in fix.code.rstrip("\n").split("\n") if fix.code else ():
        yield f"{paint('dim', '       |')} {paint('green', _code(line))}".rstrip()
    if not fix.edits:
        return
    from difflib import SequenceMatcher

    from pagelint.fixes.splice import edited_text

    paths = sorted({edit.location.path for edit in fix.edits})
    for path in paths:
        if paths != [home]:
            yield f"    in {shown_path(review.plan.root / path)}"
        text = review.text_of(path)
        edits = [edit for edit in fix.edits if edit.location.path == path]
        old, new = text.text.split("\n"), edited_text(text, edits).split("\n")
        # Only the rows that the edits span are compared: files can be long.
        top = min(edit.location.row for edit in edits) - 1
        tail = len(old) - max(edit.location.end_row for edit in edits)
        old, new = old[top : len(old) - tail], new[top : len(new) - tail]
        for kind, a, a_end, b, b_end in SequenceMatcher(None, old, new).get_opcodes():
            if kind != "equal":
                for row, line in enumerate(old[a:a_end], top + a + 1):
                    yield paint("red", f"{row:>6} - {_code(line)}".rstrip())
                for row, line in enumerate(new[b:b_end], top + b + 1):
                    yield paint("green", f"{row:>6} + {_code(line)}".rstrip())
