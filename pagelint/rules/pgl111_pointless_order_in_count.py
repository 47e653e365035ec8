"""PGL111: an order that the count beside it discards."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding, Grade
from pagelint.fixes.counts import advice
from pagelint.flow.events.reads import Count
from pagelint.judge import counting
from pagelint.judge.blame import Verdict, causes
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.rules.rule import Rule


def _judge(evidence: Evidence, seen: Occurrence[Count]) -> Verdict:
    count, site = seen.action, seen.event.site
    ordered, subject = count.query.order_site, count.subject
    if count.order != "dropped" or not count.query.order or not ordered or not subject:
        return None
    # `a.order_by(...).b().count()`: the count, its receiver and the order all begin at `a`.
    if not (subject.holds(ordered) and site.start == subject.start == ordered.start):
        return "the order is set elsewhere, where the rows may need it"
    grade = Grade("warning", "it is dead code, which an edit removes")
    return grade.doubted(counting.runs_rarely(evidence, seen)).doubted(
        counting.GUESSED if count.query.guessed else None
    )


def check(evidence: Evidence) -> Iterator[Finding]:
    for cause in causes(evidence, RULE.code, evidence.in_context(Count), partial(_judge, evidence)):
        yield cause.finding(
            "The count discards this `order_by`, so it is dead code, though it costs nothing",
            "Remove the order",
            fix=advice(cause, lambda dialect, case: dialect.pointless_order(case)),
        )


RULE = Rule(
    code="PGL111",
    name="pointless-order-in-count",
    summary="An `order_by` stands in the same expression as a count that discards it.",
    why="""\
Django, Peewee and Tortoise leave the order out of a plain count. The call costs nothing, but it
tells the reader that order matters here, and it starts to cost a sort if a slice is added.""",
    silent="""\
- An order that was applied in an earlier statement, where the rows may need it.
- An empty `order_by()`.
- Counts that keep their order, which are PGL102.""",
    fix="""\
Safe: the call is removed. Where that would let rows in memory answer the count, as a prefetch
does, it is emptied instead. The fix is unsafe if the arguments are not constants or columns, or if
the query is distinct, annotated, sorted by a to-many relation or partly built out of sight.""",
    bad="""\
from forum.models import Topic


def open_topics():
    return Topic.objects.filter(closed=False).order_by("-created").count()
""",
    good="""\
from forum.models import Topic


def open_topics():
    return Topic.objects.filter(closed=False).count()
""",
    check=check,
)
