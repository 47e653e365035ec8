"""PGL107: a capped count tested for exceeding its cap."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from pagelint.findings import Finding, Grade
from pagelint.fixes.pages import edits
from pagelint.judge.blame import Verdict, causes
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import totals
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def check(evidence: Evidence) -> Iterator[Finding]:
    def place(seen: Occurrence[Any]) -> Span:
        return seen.event.use_site or seen.event.site

    numbers = totals.numbers_of_rows(evidence)
    tests = {
        seen: test
        for seen in numbers
        if (limit := seen.action.query.limit)
        and (test := totals.comparison_past(evidence, seen, limit))
    }
    useful = {place(seen) for seen in numbers if seen not in tests}

    def judge(seen: Occurrence[Any]) -> Verdict:
        if place(seen) in useful:
            return "another branch or caller sets no such limit, so the test has its use"
        return Grade("error", "the number can't exceed its own limit")

    for cause in causes(evidence, RULE.code, tests, judge, place):
        seen = cause.worst
        query, test = seen.action.query, tests[seen]
        yield cause.finding(
            f"{evidence.quote(test)} always comes out the same, "
            f"as no more {evidence.rows_of(query.model)} are counted than the limit allows",
            "Make the limit one more than the number that it is compared with",
            [(query.limit.site, "the limit is set here"), (test, "the test is here")],
            partial(edits.sentinel, evidence, seen),
            cost="a test for more rows that never holds",
        )


RULE = Rule(
    code="PGL107",
    name="cap-without-sentinel",
    summary="A count limited to a cap is tested for exceeding that cap.",
    why="""\
A count of at most 1,000 rows is never above 1,000, so "1,000+" never shows and "more" is always
false. The limit needs one spare row, whose presence answers the question.""",
    silent="""\
- Limits with a spare row.
- Tests for reaching the cap, with `>=` or `==`.""",
    fix="""\
Unsafe: 1 is added to the limit, and any other use of the count becomes `min(count, cap)`. There is
no code where the limited rows are used too, or where the test is in another function.""",
    bad="""\
from shop.models import Order


def badge():
    total = Order.objects.order_by()[:1000].count()
    return "1,000+" if total > 1000 else total
""",
    good="""\
from shop.models import Order


def badge():
    total = Order.objects.order_by()[:1001].count()
    return "1,000+" if total > 1000 else total
""",
    check=check,
)
