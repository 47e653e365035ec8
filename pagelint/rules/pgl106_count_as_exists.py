"""PGL106: a count that is only tested against zero, or another small number."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding
from pagelint.fixes.counts import advice, is_safe
from pagelint.flow import surroundings
from pagelint.flow.events.reads import Count
from pagelint.flow.values.query import Query
from pagelint.judge import counting, per_row
from pagelint.judge.blame import Verdict, causes
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging.growth import size
from pagelint.judge.paging.tables import Scale, is_person, shows_its_tables
from pagelint.rules.rule import Rule
from pagelint.source.places import Span

_TESTS = ("zero", "small")


def _same_rows(query: Query) -> tuple[object, ...]:
    conditions = [(condition.op, condition.column) for condition in query.filters]
    return query.model, query.parent and query.parent.relation, *conditions


def _tested_at(seen: Occurrence[Count]) -> Span:
    return seen.event.use_site or seen.event.site


def _why_needed(evidence: Evidence, seen: Occurrence[Count]) -> str:
    query, path = seen.action.query, _tested_at(seen).path
    if per_row.is_in_memory(evidence, query):
        return "the rows are in memory already, or are prefetched"
    # `{% if x.count %}{{ x.count }}` wants the number, if only by a second query.
    is_repeated = any(
        isinstance(other.action, Count)
        and other.use not in _TESTS
        and path in [step.path for step in other.chain]
        and _same_rows(other.action.query) == _same_rows(query)
        for other in seen.trace.events
    )
    return "the same rows are counted again for their number" if is_repeated else ""


def _among_people(evidence: Evidence, seen: Occurrence[Count]) -> str:
    """Such a test looks for a taken name or for the first account, and so finds few rows."""
    query = seen.action.query
    if size(evidence, query).scale == Scale.VAST or not shows_its_tables(evidence):
        return ""
    is_asked = is_person(evidence.schema[query.model])
    return "a test for an account mostly runs at sign-up or set-up" if is_asked else ""


def _slight(evidence: Evidence, seen: Occurrence[Count]) -> str:
    return counting.slight(evidence, seen) or _among_people(evidence, seen)


def check(evidence: Evidence) -> Iterator[Finding]:
    counts = evidence.in_context(Count)
    tested = [seen for seen in counts if seen.event.use in _TESTS]
    needed = {_tested_at(seen): why for seen in tested if (why := _why_needed(evidence, seen))}
    repeated = {_tested_at(seen) for seen in tested if per_row.is_reported(evidence, seen)}

    def judge(seen: Occurrence[Count]) -> Verdict:
        if seen.event.use not in _TESTS or seen.action.mixed:
            return "the number itself is used"
        if seen.action.query.sliced:
            return "the count is capped"
        if _tested_at(seen) in needed:
            return needed[_tested_at(seen)]
        grade = counting.waste(evidence, seen, "the count visits rows that the test does not need")
        if shows_its_tables(evidence) and surroundings.is_listed_too(
            evidence.index, seen.event.site
        ):
            return grade.doubted("the template lists the same rows too")
        if _tested_at(seen) in repeated:
            return grade.doubted("PGL101 reports the greater cost of this count")
        # Only in Django, and at the count itself, is the cure one word, which pays on any set.
        is_at_count = _tested_at(seen) == seen.event.site
        if seen.event.use == "zero" and seen.action.query.orm == "django" and is_at_count:
            return grade
        return counting.if_large(evidence, seen, grade).doubted(_among_people(evidence, seen))

    for cause in causes(evidence, RULE.code, counts, judge, _tested_at):
        seen = cause.worst
        rows = evidence.rows_of(seen.action.query.model)
        is_zero = seen.event.use == "zero"
        purpose = "learn whether there is one" if is_zero else "compare with a small number"
        build = advice(cause, lambda dialect, case: dialect.count_as_exists(case))
        counting.lower_slight(cause, partial(_slight, evidence), partial(is_safe, build))
        yield cause.finding(
            f"All matching {rows} are counted only to {purpose}",
            "Test for existence" if is_zero else "Count no more rows than the test needs",
            [(seen.event.site, "the COUNT runs here")],
            build,
            cost=f"a COUNT of all matching {rows}",
        )


RULE = Rule(
    code="PGL106",
    name="count-as-exists",
    summary="A count is only tested against zero, or another small number.",
    why="""\
A count visits every matching row, while a test for existence stops at the first. To learn whether
there are more than two, three rows are enough.

It is a warning where the fix is safe or the set looks large, unless PGL101 reports the count.
It is advice for one user's own rows, and where a template also lists the rows.""",
    silent="""\
- A number that is also used, or tested for anything but being above or below a constant up to ten.
- Capped counts, and rows that are in memory already.""",
    fix="""\
Safe in Django and unsafe elsewhere, where the count is tested in the expression that takes it;
unsafe too through a variable that is only tested. In SQLAlchemy, `query.exists()` is an SQL
expression, which the fix runs as `session.query(query.exists()).scalar()`. A template's
`count == 0` becomes `exists is False`, which like the original is false past a null. For another
number the fix, which is unsafe, limits the count to one row more.

There is no fix where PGL101 reports the count: `exists()` would hide a query for each row.""",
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
