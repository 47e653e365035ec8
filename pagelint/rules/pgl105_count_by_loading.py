"""PGL105: rows loaded only for their number."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint.findings import Finding
from pagelint.rules import counts
from pagelint.rules.rule import Rule

if TYPE_CHECKING:
    from pagelint.evidence import Evidence


def check(evidence: Evidence) -> Iterator[Finding]:
    from pagelint.fixes.counting import case_for

    for site, group in counts.loaded_for_their_number(evidence).items():
        seen = group[0]
        query = seen.action.query
        spelling, case = case_for(evidence, site, group)
        advice = spelling.count_by_loading(case)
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
