"""PGL208: a request handler loads a whole growing set."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding
from pagelint.flow.events.pages import ListPage
from pagelint.flow.events.reads import Measure, Read
from pagelint.flow.events.writes import Write
from pagelint.judge.blame import Verdict
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import pages, placing
from pagelint.judge.paging.growth import declaring, size
from pagelint.project import hints
from pagelint.rules.rule import Rule

_STREAMING = ("iterator", "aiterator", "yield_per", "stream")


def _judge(evidence: Evidence, seen: Occurrence[Read]) -> Verdict:
    query = seen.action.query
    if seen.action.how != "load" or query.loaded or query.shape in ("count", "aggregate"):
        return None
    if query.sliced:
        return "the query has a limit"
    if not seen.root.handler:
        return "no request is seen to reach it"
    if any(word in step for step in query.steps for word in _STREAMING):
        return "the rows are streamed"
    if seen.event.loop is not None:
        return "it runs in a loop, which PGL109 covers"
    if seen.event.incidental:
        return "it only fills a cache"
    for event in seen.trace.events:
        action = event.action
        if isinstance(action, ListPage | Measure) and action.query.origin == query.origin:
            return "the rows are then paged or counted in Python, which PGL204 and PGL105 cover"
        if isinstance(action, Write) and event.loop and action.model == query.model:
            return "the rows are loaded to be changed"
    verdict = placing.cost_grade(evidence, seen)
    if isinstance(verdict, str):
        return verdict
    guess = "only a name says that this is a query" * query.guessed
    return verdict.doubted(guess).doubted(placing.entry_hint(seen, hints.EXPORT))


def check(evidence: Evidence) -> Iterator[Finding]:
    found = pages.without_guesses(evidence.in_context(Read))
    for cause in placing.page_causes(evidence, RULE.code, found, partial(_judge, evidence)):
        query = placing.largest(evidence, cause).action.query
        rows, extent = evidence.rows_of(query.model), size(evidence, query)
        matching = "matching " if query.filters or query.parent else ""
        loaded = f"{extent.measured.about()} " if extent.measured else f"all {matching}"
        yield cause.finding(
            f"A request loads {loaded}{rows} here, with no limit",
            "Take one page of the rows, or stream them" + declaring(evidence, query),
            [(query.origin, "the rows come from here"), (extent.site, "rows are created here")],
            cost=f"a load of {loaded}{rows}",
            rows_examined=extent.measured.rows if extent.measured else 0,
        )


RULE = Rule(
    code="PGL208",
    name="unpaged-list",
    summary="A request handler loads a whole growing set.",
    why="""\
The database sends every row and the ORM builds an object for each, so the request's time and
memory grow with the table. It works on the day it is written and fails some months later. For
tables that `pagelint-sizes.json` shows to be large, the rule is part of the default run.""",
    silent="""\
- Queries with a limit, and rows that are streamed with `iterator()` or `yield_per()`.
- Commands and jobs, and rows that are loaded to be changed.
- Rows that are then paged (PGL204) or only counted (PGL105).
- Bounded sets. Sets that are likely small, and exports, are advice: see
  [pagination](../pagination.md).""",
    fix="None. A page changes what clients receive.",
    bad="""\
from django.http import JsonResponse

from shop.models import Order


def orders(request):
    return JsonResponse({"orders": [order.number for order in Order.objects.order_by("-id")]})
""",
    good="""\
from django.http import JsonResponse

from shop.models import Order


def orders(request):
    newest = Order.objects.order_by("-id")[:50]
    return JsonResponse({"orders": [order.number for order in newest]})
""",
    every_query=True,
    check=check,
)
