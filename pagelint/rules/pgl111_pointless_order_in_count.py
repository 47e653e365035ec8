"""PGL111: an order that the count beside it discards."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.counts.dialect import case_for
from pagelint.fixes.counts.ordering import order_in_own_expression
from pagelint.flow.events.reads import Count
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def check(evidence: Evidence) -> Iterator[Finding]:
    found: dict[Span, list[Occurrence[Count]]] = defaultdict(list)
    for seen in evidence.in_context(Count):
        query, site = seen.action.query, seen.event.site
        is_beside = query.order and query.order_site and site.holds(query.order_site)
        if seen.action.order == "dropped" and is_beside and order_in_own_expression(evidence, seen):
            found[site].append(seen)
    for site, group in found.items():
        dialect, case = case_for(evidence, site, group)
        advice = dialect.pointless_order(case)
        yield evidence.finding(
            RULE.code,
            group[0],
            site,
            "The count discards this `order_by`, so it is dead code, though it costs nothing",
            advice.help,
            fix=advice.fix,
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
does, it is emptied instead. The fix is unsafe if the arguments call your own code, or if the query
is distinct, annotated, sorted by a to-many relation or partly built out of sight.""",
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
