"""PGL107: a capped count tested for exceeding its cap."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pagelint.findings import Finding
from pagelint.fixes.pages import edits
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import uses
from pagelint.judge.paging.totals import numbers_of_rows
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def without_sentinel(evidence: Evidence) -> Iterator[tuple[Occurrence[Any], Span]]:
    """Each limited count, with the test that asks whether it is above its limit."""
    found = [seen for seen in numbers_of_rows(evidence) if seen.action.query.limit]
    tests = [uses.test_for_exceeding(evidence, seen, seen.action.query.limit) for seen in found]
    # Where one branch or caller sets no such limit, the test has its use.
    limited = {id(seen) for seen, test in zip(found, tests, strict=True) if test}
    useful = {s.event.use_site for s in numbers_of_rows(evidence) if id(s) not in limited}
    for seen, test in zip(found, tests, strict=True):
        if test and seen.event.use_site not in useful:
            yield seen, test


def check(evidence: Evidence) -> Iterator[Finding]:
    for seen, test in without_sentinel(evidence):
        query, site = seen.action.query, seen.event.use_site or seen.event.site
        yield evidence.finding(
            RULE.code,
            seen,
            site,
            f"No more {evidence.rows_of(query.model)} are counted than the limit allows, "
            f"so {evidence.quote(test)} always comes out the same",
            "Make the limit one more than the number that it is compared with",
            [(query.limit.site, "the limit is set here"), (test, "the test is here")],
            edits.sentinel(evidence, seen),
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
Unsafe: 1 is added to the limit, so the count can be one higher. Where the limited rows are used
too, it is shown.""",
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
