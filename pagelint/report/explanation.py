"""What `pagelint explain` prints."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.report.excerpts import excerpt
from pagelint.report.terminal import Paint, printable, shown_path
from pagelint.report.text import FullReport
from pagelint.rules import rule_names
from pagelint.run.explain import Explanation

_MOST = 12


def lines(explanation: Explanation, paint: Paint) -> Iterator[str]:
    review, line, known = explanation.review, explanation.line, explanation.known
    root = review.plan.root
    yield paint("bold", f"{shown_path(root / line.path)}:{line.row}")
    yield from list(excerpt(review, line, "dim", paint))[:1]
    if not (known.queries or known.silences or explanation.findings):
        yield from ("", "pagelint sees no query on this line, and no call that runs one.")
    if known.queries:
        yield from ("", paint("bold", "Queries"))
    for what, facts in list(known.queries)[:_MOST]:
        yield f"  {printable(what)}"
        yield from (f"    {label}: {printable(text)}" for label, text in facts)
    yield from _more(len(known.queries))
    if known.entry_points:
        yield from ("", paint("bold", "Reached from"))
    for start in sorted(known.entry_points, key=lambda one: not one.handles_requests)[:_MOST]:
        where = f"{shown_path(root / start.location.path)}:{start.location.row}"
        yield f"  {printable(start.name)} ({where}){', for a request' * start.handles_requests}"
    yield from _more(len(known.entry_points))
    for finding, hidden in explanation.findings:
        yield from (
            "",
            paint("bold", printable(f"Not reported: {hidden}" if hidden else "Reported")),
        )
        yield from FullReport(paint, in_detail=True).group(review, [finding])
    fired = {finding.code for finding, _ in explanation.findings}
    silent = [(code, why) for code, whys in known.silences.items() for why in whys]
    if silent:
        yield from ("", paint("bold", "Silent"))
    for code, why in silent:
        partly = " on other paths" * (code in fired)
        yield f"  {code} {rule_names()[code]}{partly}: {printable(why)}"


def _more(count: int) -> list[str]:
    return [f"  and {count - _MOST} more"] if count > _MOST else []
