"""PGL106: a count that is only tested against zero."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.counts.dialect import case_for
from pagelint.flow.events.reads import Count
from pagelint.flow.values.query import Query
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.per_row import is_in_memory
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def _same_rows(query: Query) -> tuple[object, ...]:
    conditions = [(condition.op, condition.column) for condition in query.filters]
    return query.model, query.parent and query.parent.relation, *conditions


def only_tested_against_zero(evidence: Evidence) -> dict[Span, list[Occurrence[Count]]]:
    """By the expression that is tested."""
    found: dict[Span, list[Occurrence[Count]]] = defaultdict(list)
    served = set()
    for seen in evidence.in_context(Count):
        event, query = seen.event, seen.action.query
        if event.use != "zero" or event.use_site is None or seen.action.mixed or query.sliced:
            continue
        # `{% if x.count %}{{ x.count }}` wants the number, if only by a second query.
        if is_in_memory(evidence, query) or any(
            isinstance(other.action, Count)
            and other.use != "zero"
            and event.use_site.path in [step.path for step in other.chain]
            and _same_rows(other.action.query) == _same_rows(query)
            for other in seen.trace.events
        ):
            served.add(event.use_site)
        else:
            found[event.use_site].append(seen)
    return {site: group for site, group in found.items() if site not in served}


def check(evidence: Evidence) -> Iterator[Finding]:
    for site, group in only_tested_against_zero(evidence).items():
        seen = group[0]
        dialect, case = case_for(evidence, site, group)
        advice = dialect.count_as_exists(case)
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
