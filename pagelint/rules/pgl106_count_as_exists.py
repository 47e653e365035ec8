"""PGL106: a count that is only tested against zero."""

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

    for site, group in counts.only_tested_against_zero(evidence).items():
        seen = group[0]
        spelling, case = case_for(evidence, site, group)
        advice = spelling.count_as_exists(case)
        yield evidence.finding(
            RULE.code,
            seen,
            site,
            f"All matching {evidence.rows_of(seen.action.query.model)} are counted only to learn "
            "whether there is one",
            advice.help,
            [(seen.event.site, "the COUNT runs here")],
            advice.fix,
        )


RULE = Rule(
    code="PGL106",
    name="count-as-exists",
    summary="A count is only tested against zero.",
    why="""\
A count visits every matching row, while a test for existence stops at the first.""",
    silent="""\
- A number that is also used, or compared with anything but zero.
- Rows that are in memory already.""",
    fix="""\
Safe in Django and unsafe elsewhere, where the count is tested in the expression that takes it. It
is only shown if the number passes through a variable or a helper. In SQLAlchemy, `query.exists()`
is an SQL expression, which the fix runs as `session.query(query.exists()).scalar()`.""",
    bad="""\
from forum.models import Topic


def has_open_topics():
    return Topic.objects.filter(closed=False).count() > 0
""",
    good="""\
from forum.models import Topic


def has_open_topics():
    return Topic.objects.filter(closed=False).exists()
""",
    check=check,
)
