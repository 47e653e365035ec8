"""PGL202: a table walked with a growing OFFSET."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.pages import seeks
from pagelint.flow.events.pages import Page
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import orders, pages, uses
from pagelint.judge.paging.growth import declaring, grows, growth
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def in_batches(evidence: Evidence) -> dict[Span, list[Occurrence[Page]]]:
    def is_wrong(seen: Occurrence[Page]) -> bool:
        query = seen.action.query
        stepping = pages.is_stepping(query.offset) and grows(evidence, query)
        return stepping and not uses.is_in_short_loop(evidence, seen)

    # The loop is at fault, and not a helper that takes whichever page it is asked for.
    blamed: dict[Span, list[Occurrence[Page]]] = defaultdict(list)
    for seen in filter(is_wrong, pages.pages(evidence)):
        blamed[uses.step_in_loop(evidence, seen)].append(seen)
    return blamed


def check(evidence: Evidence) -> Iterator[Finding]:
    for site, (seen, *_) in in_batches(evidence).items():
        query = seen.action.query
        found = growth(evidence, query)
        assert found is not None
        message = (
            f"This walks {evidence.rows_of(query.model)} with a growing OFFSET, "
            "so each batch reads all earlier ones again"
        )
        if not orders.order_of(evidence.schema, query):
            message += "; with no order, it can also skip rows"
        elif query.filters:
            message += "; it also skips rows if the loop changes what the filter tests"
        yield evidence.finding(
            RULE.code,
            seen,
            site,
            message,
            f"Order by key and start each batch past the last key of the one before. "
            f"{declaring(evidence, query, found)}",
            pages.related_places(seen),
            seeks.batches(evidence, query),
        )


RULE = Rule(
    code="PGL202",
    name="offset-batch-loop",
    summary="A loop walks a table with a growing OFFSET.",
    why="""\
Each batch reads and discards all the batches before it, so the whole walk costs the square of the
table's size. If the loop changes a column that the query filters on, the rows move up under it
and half of them are never seen.""",
    silent="""\
- Loops that go on from the last key, or that take the first rows of a shrinking set.
- Slices of lists, and loops over a constant `range` of up to ten turns or 10,000 rows.
- Sets that are bounded or likely small.""",
    fix="Shown: a generator of batches that seeks by primary key.",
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
