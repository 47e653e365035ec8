"""PGL105: rows loaded only for their number."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.counts.dialect import case_for
from pagelint.flow.events.reads import Measure
from pagelint.judge.blame import blame
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.per_row import is_in_memory
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def loaded_for_their_number(evidence: Evidence) -> dict[Span, list[Occurrence[Measure]]]:
    def is_wrong(seen: Occurrence[Measure]) -> bool:
        query = seen.action.query
        return not (query.shared or query.sliced or query.loaded or query.locked)

    # A caller that only may have loaded the rows neither is at fault nor clears the helper.
    known = [
        seen
        for seen in evidence.in_context(Measure)
        if seen.action.query.loaded or not is_in_memory(evidence, seen.action.query)
    ]
    return blame(known, is_wrong)


def check(evidence: Evidence) -> Iterator[Finding]:
    for site, group in loaded_for_their_number(evidence).items():
        seen = group[0]
        query = seen.action.query
        dialect, case = case_for(evidence, site, group)
        advice = dialect.count_by_loading(case)
        yield evidence.finding(
            RULE.code,
            seen,
            site,
            f"All the {evidence.rows_of(query.model)} are loaded only to take their number",
            advice.help,
            [(query.origin, "the rows come from here")],
            advice.fix,
        )


RULE = Rule(
    code="PGL105",
    name="count-by-loading",
    summary="Rows are loaded only for their number.",
    why="""\
`len()` and the `length` filter fetch every row and build an object for it. A COUNT sends one
number back.""",
    silent="""\
- Rows that are also used, or that other code can get at.
- Prefetched relations, queries that have run already, slices, and rows loaded to lock them.""",
    fix="""\
Safe for a query that is used once and has no join, `distinct`, grouping or to-many order, on a
model that is in sight; with any of those the two numbers can differ, and the fix is unsafe. A
length that is only tested against zero becomes a test for existence. The fix is only shown where
the rows are loaded elsewhere, and in a loop over rows, where a COUNT for each would be PGL101.""",
    bad="""\
from forum.models import Topic


def open_topics():
    return len(Topic.objects.filter(closed=False))
""",
    good="""\
from forum.models import Topic


def open_topics():
    return Topic.objects.filter(closed=False).count()
""",
    check=check,
)
