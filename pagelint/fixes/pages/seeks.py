"""The former entry points of the shown code, until the rules call the modules themselves."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes.pages import batches as batching
from pagelint.fixes.pages import cursors, totals
from pagelint.flow.events.reads import Count
from pagelint.flow.values.query import Query
from pagelint.judge.paging import pages
from pagelint.judge.paging.totals import page_beside

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence


def seek(evidence: Evidence, query: Query, pager: object = None) -> Fix | None:
    found = [seen for seen in pages.pages(evidence) if seen.action.query is query]
    return cursors.seek(evidence, found[0]) if found else None


def batches(evidence: Evidence, query: Query) -> Fix | None:
    found = [seen for seen in pages.pages(evidence) if seen.action.query is query]
    return batching.batches(evidence, found[0]) if found else None


def capped_total(evidence: Evidence, query: Query, only_more: bool) -> Fix | None:
    for seen in evidence.in_context(Count):
        page = page_beside(evidence, seen)
        if (page or seen).action.query is query:
            return totals.capped_total(evidence, seen, page is not None)
    return None


def size_cap(text: str, name: str, declared: bool) -> Fix | None:
    return None


def class_maximum(pager: object) -> Fix | None:
    return None
