"""PGL103: a total taken after paging."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from pagelint.findings import Finding, Grade
from pagelint.fixes.pages import edits
from pagelint.flow import uses
from pagelint.flow.events.pages import Page
from pagelint.flow.events.reads import Count
from pagelint.flow.values.query import REQUEST, Query
from pagelint.judge.blame import Verdict, causes
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import pages, totals
from pagelint.project import hints
from pagelint.rules.rule import Rule


def _judge(evidence: Evidence, seen: Occurrence[Any]) -> Verdict:
    query: Query = seen.action.query
    offset, limit = query.offset, query.limit
    # A cap starts at the first row; a caller's fixed offset and a limit still make a page.
    is_far = offset is not None and bool(not offset.is_constant or (offset.constant and limit))
    skips = is_far and not pages.is_stepping(offset)
    if not skips and not (offset is None and limit is not None and limit.flags & REQUEST):
        return "the limit is a deliberate cap" if query.sliced else None
    if seen.event.use == "zero" or (limit and totals.comparison_past(evidence, seen, limit)):
        return None
    if _has_true_total(seen):
        return "the whole set is counted too"
    if skips and not seen.event.site.path.endswith(".py"):
        if not uses.is_printed(evidence.index, seen.event.site):
            return "the template only tests the number"
        shown = uses.paths_in_template(evidence.index, seen.event.site)
        if any(path[-2:] == ["paginator", "count"] or hints.TOTAL(path[-1]) for path in shown):
            return "the template shows the total too"
        return Grade("advice", "the template shows this number, and no total of the whole set")
    use = totals.use_of(evidence, seen)
    labels = use.labels
    if any(hints.OF_THE_PAGE(label) and not hints.PAGES(label) for label in labels):
        return "the number is used as that of the page's own rows"
    # A page's length is often given as its "count"; a COUNT of it is meant as the total.
    signs = (hints.TOTAL, hints.PAGES, *[hints.COUNT] * (skips and isinstance(seen.action, Count)))
    if label := next((label for label in labels if any(sign(label) for sign in signs)), ""):
        plainly = isinstance(seen.action, Count) and (hints.TOTAL(label) or hints.PAGES(label))
        kept = not plainly and not use.passed_on
        grade = Grade("error", f"the number is given as `{label}`")
        grade = grade.doubted(_paged_afterwards(seen))
        resumes = limit is None and pages.run_by_hand(seen)
        grade = grade.doubted("a command may mean the rows that are left" if resumes else "")
        return grade.doubted(f"`{label}` stays in the function, which may mean it so" * kept)
    return "the number is not used as a total"


def _paged_afterwards(seen: Occurrence[Any]) -> str:
    """Code that pages a query after it has counted it takes it to be whole at the count."""
    events, origin = seen.trace.events, seen.action.query.origin
    later = (event.action for event in events[events.index(seen.event) + 1 :])
    is_paged = any(isinstance(one, Page) and one.query.origin == origin for one in later)
    return "the query is paged after the count too, so it may be whole here" if is_paged else ""


def _has_true_total(seen: Occurrence[Any]) -> bool:
    model = seen.action.query.model
    return any(
        isinstance(action := event.action, Count)
        and action.query.model == model
        and not action.query.sliced
        and event.chain != seen.event.chain
        for event in seen.trace.events
    )


def check(evidence: Evidence) -> Iterator[Finding]:
    numbers = totals.numbers_of_rows(evidence)
    for cause in causes(evidence, RULE.code, numbers, partial(_judge, evidence)):
        seen = cause.worst
        query = seen.action.query
        after, harm = "the page's LIMIT and OFFSET", "is never more than one page"
        if query.limit is None:
            after, harm = "the OFFSET", "leaves out the skipped rows"
        yield cause.finding(
            f"The total of {evidence.rows_of(query.model)} is taken after {after}, so it {harm}",
            "Count the query as it is before it is paged",
            [((query.offset or query.limit).site, "the page is taken here")],
            partial(edits.count_before_paging, evidence, seen, cause.site),
            cost=f"a total that {harm}",
        )


RULE = Rule(
    code="PGL103",
    name="paged-count",
    summary="A total is taken after the page's LIMIT and OFFSET.",
    why="""\
The count then only covers the page, so a client that works out the number of pages from it never
asks for the second. With an OFFSET on the counting statement itself there is no number at all.

It is advice where the code goes on to page the query, and so takes it to be whole, and where a
command counts the rows that are left after an offset.""",
    silent="""\
- Deliberate caps: a constant limit with no offset.
- Numbers that the code does not call a total or a count, and the length of a page called a count.
- Code that also counts the whole set.""",
    fix="""\
Unsafe: the count is taken without the limit and offset. The number changes, and an exact total has
a cost of its own (PGL104). There is no code where the number also serves as the page's own length,
for example as an index.""",
    bad="""\
from shop.models import Order


def orders(start):
    page = Order.objects.order_by("id")[start : start + 50]
    return {"orders": list(page), "total": page.count()}
""",
    good="""\
from shop.models import Order


def orders(start):
    every = Order.objects.order_by("id")
    return {"orders": list(every[start : start + 50]), "total": every.count()}
""",
    check=check,
)
