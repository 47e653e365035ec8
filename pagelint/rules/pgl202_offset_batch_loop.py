"""PGL202: a table walked with a growing OFFSET."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding, Grade
from pagelint.fixes.pages import batches
from pagelint.flow import uses
from pagelint.flow.events.pages import Page
from pagelint.flow.events.writes import Edited, Write
from pagelint.judge.blame import Verdict, causes
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import orders, pages, placing, totals
from pagelint.judge.paging.growth import Scale, declaring, size
from pagelint.orms import orm_named
from pagelint.rules.rule import Rule
from pagelint.source.places import Span

# A loop of so few turns, or over so few rows, costs little however it skips.
_HANDFUL, _FEW_ROWS = 10, 10_000
_LARGE_BATCH = 5_000


def _changed_filter(evidence: Evidence, seen: Occurrence[Page]) -> str:
    """How the loop takes rows out of the set that it walks, as a clause; or ""."""
    query, loop = seen.action.query, uses.loop_around(evidence.index, seen.event.chain)
    writes = [
        event.action
        for event in seen.trace.events
        if isinstance(event.action, Write) and event.loop and event.action.model == query.model
    ]
    if loop is None:
        return ""
    if any(write.op == "delete" for write in writes):
        return "the loop deletes rows"
    changed = {name for write in writes for name in write.columns or loop.assigned}
    if orm_named(query.orm).unit_of_work:  # the next batch's query flushes what is assigned
        edits = (e.action for e in seen.trace.events if isinstance(e.action, Edited) and e.loop)
        changed |= {edit.field for edit in edits if edit.model == query.model}
    tested = (condition.column for condition in totals.leaves(query.filters))
    return next((f"the loop changes `{name}`" for name in tested if name in changed), "")


def _judge(evidence: Evidence, seen: Occurrence[Page]) -> Verdict:
    query = seen.action.query
    if not pages.is_stepping(query.offset):
        return None
    found, loop = size(evidence, query), uses.loop_around(evidence.index, seen.event.chain)
    verdict = found.verdict
    if isinstance(verdict, str):
        return verdict
    if change := _changed_filter(evidence, seen):
        return Grade("error", f"{change}, so later rows move up under the offset")
    batch = query.limit.constant if query.limit else None
    few = max(_HANDFUL, _FEW_ROWS // batch) if isinstance(batch, int) and batch > 0 else _HANDFUL
    if loop and loop.turns is not None and loop.turns <= few:
        return f"the loop runs {loop.turns} times"
    if loop is None and seen.event.loop is None and seen.root.handler:
        return verdict.doubted("a loop works out the offset, but none is seen to take the pages")
    if loop and loop.fills_quota:
        return verdict.doubted("the loop stops once it has collected enough rows")
    if found.scale >= Scale.SOME and not orders.order_of(evidence.schema, query):
        return Grade("warning", "the batches are taken in no order")
    if isinstance(batch, int) and batch >= _LARGE_BATCH and found.scale < Scale.VAST:
        return verdict.doubted(f"batches of {batch:,} rows take few offsets")
    if "migration" in seen.root.roles and not found.measured:
        return verdict.doubted("a migration runs only once")
    return verdict


def _message(evidence: Evidence, seen: Occurrence[Page]) -> tuple[str, int]:
    """The message, worst harm first, and the rows that the walk reads if that is measured."""
    query = seen.action.query
    rows, measured = evidence.rows_of(query.model), size(evidence, query).measured
    batch = query.limit.constant if query.limit else None
    slow, walked = "each batch reads all earlier ones again", 0
    if measured and isinstance(batch, int) and batch > 0:
        walked = measured.walked(batch)
        slow = f"it reads {measured.about(walked)} rows to return {measured.rows:,}"
    if change := _changed_filter(evidence, seen):
        return f"This skips {rows}: {change} while the OFFSET into them grows", walked
    if not orders.order_of(evidence.schema, query):
        return f"This can skip {rows}, as it walks them by OFFSET in no order; {slow}", walked
    return f"This walks {rows} with a growing OFFSET, so {slow}", walked


def check(evidence: Evidence) -> Iterator[Finding]:
    def in_loop(seen: Occurrence[Page]) -> Span:
        """The loop is at fault, and not a helper that takes whichever page it is asked for."""
        loop = uses.loop_around(evidence.index, seen.event.chain)
        return loop.site if loop else seen.event.site

    found = pages.pages(evidence)
    for cause in causes(evidence, RULE.code, found, partial(_judge, evidence), in_loop):
        seen = placing.largest(evidence, cause)
        query = seen.action.query
        message, walked = _message(evidence, seen)
        wrong = cause.grades[seen].level == "error"
        yield cause.finding(
            message,
            "Order by key and start each batch past the last key of the one before"
            + ("" if wrong else declaring(evidence, query)),
            pages.related_places(seen),
            partial(batches.batches, evidence, seen),
            cost=f"a walk through {evidence.rows_of(query.model)} by OFFSET",
            rows_examined=walked,
        )


RULE = Rule(
    code="PGL202",
    name="offset-batch-loop",
    summary="A loop walks a table with a growing OFFSET.",
    why="""\
Each batch reads and discards all the batches before it, so the whole walk costs the square of the
table's size. If the loop changes a column that the query filters on, the rows move up under it
and half of them are never seen.

The cost alone is advice for batches of 5,000 rows or more, unless the table seems vast.""",
    silent="""\
- Loops that go on from the last key, or that take the first rows of a shrinking set.
- Slices of lists, and loops over a constant `range` of up to ten turns or 10,000 rows.
- Bounded sets. Sets that are likely small are advice: see [pagination](../pagination.md).""",
    fix="""\
Shown: the same loop over batches that seek, in the query's own order. Raw SQL has no code.""",
    bad="""\
from shop.models import Order


def export(writer):
    orders = Order.objects.order_by("id")
    for start in range(0, orders.count(), 1000):
        writer.write(orders[start : start + 1000])
""",
    good="""\
from shop.models import Order


def export(writer):
    last = 0
    while batch := list(Order.objects.filter(id__gt=last).order_by("id")[:1000]):
        writer.write(batch)
        last = batch[-1].id
""",
    check=check,
)
