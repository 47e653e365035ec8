"""The pages that a project takes, each in its final state."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any, TypeVar

from pagelint.flow import uses
from pagelint.flow.events.pages import Page
from pagelint.flow.values.domain import CAPPED
from pagelint.flow.values.query import PARAM, REQUEST, STEP, UNCAPPED, Operand, Query
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.project import hints
from pagelint.project.schema import FOREIGN
from pagelint.source.places import Span

S = TypeVar("S", bound=Occurrence[Any])


def pages(evidence: Evidence) -> list[Occurrence[Page]]:
    """One event for each page: the step that sets its offset, or else its limit."""
    return evidence.derived(_pages)


def _pages(evidence: Evidence) -> list[Occurrence[Page]]:
    found: list[Occurrence[Page]] = []
    # The steps of each query so far, by trace and origin.
    steps: dict[tuple[int, Span], list[int]] = defaultdict(list)
    superseded = set()
    for seen in evidence.in_context(Page):
        page, earlier = seen.action, steps[id(seen.trace), seen.action.query.origin]
        if page.after is not None:
            before = [n for n in earlier if _leads_to(found[n], seen)]
            if any(_undoes(found[n].action.query, page.query) for n in before):
                continue
            superseded.update(before)
            if before:
                seen = _continued(found[before[-1]], seen)
        earlier.append(len(found))
        found.append(seen)
    final = [seen for index, seen in enumerate(found) if index not in superseded]
    return without_guesses([_with_step(evidence, _of_view(seen)) for seen in final])


def pages_by_trace(evidence: Evidence) -> dict[int, list[Occurrence[Page]]]:
    found = defaultdict(list)
    for seen in pages(evidence):
        found[id(seen.trace)].append(seen)
    return found


def pages_beside(evidence: Evidence, seen: Occurrence[Any]) -> list[Occurrence[Page]]:
    """The pages that are taken from the same entry point."""
    return evidence.derived(pages_by_trace).get(id(seen.trace), [])


def _undoes(before: Query, after: Query) -> bool:
    """Whether a step strips a page of its parts, as is done to count its set."""
    parts = zip(
        *((query.limit, query.offset, query.order) for query in (before, after)), strict=True
    )
    return any(old and not new for old, new in parts)


def _with_step(evidence: Evidence, seen: Occurrence[Page]) -> Occurrence[Page]:
    """Flow only sees a plain variable grow; an attribute or a copy of one may grow too."""
    query = seen.action.query
    offset = query.offset
    if (
        seen.event.loop is None
        or offset is None
        or not uses.grows_in_loop(evidence.index, offset.site)
    ):
        return seen
    stepping = query.but(offset=Operand(flags=offset.flags | STEP, site=offset.site))
    return Occurrence(replace(seen.event, action=replace(seen.action, query=stepping)), seen.trace)


def _of_view(seen: Occurrence[Page]) -> Occurrence[Page]:
    """The calls of `super()` that lead to a view's paginator are left out."""
    pager, chain = seen.action.pager, seen.event.chain
    if pager is None or pager.view not in chain[1:]:
        return seen
    return Occurrence(replace(seen.event, chain=chain[chain.index(pager.view) :]), seen.trace)


def _leads_to(first: Occurrence[Page], second: Occurrence[Page]) -> bool:
    before, after = first.action.query, second.action.query
    places = [bound.site for bound in (before.offset, before.limit) if bound]
    if second.action.after not in places or first.event.chain == second.event.chain:
        return False
    # Of the orders that branches have given it, each has steps of its own.
    return before.order == after.order or before.order_site != after.order_site


def _continued(first: Occurrence[Page], second: Occurrence[Page]) -> Occurrence[Page]:
    skips = first.action.skips or second.action.skips
    action = replace(second.action, subject=first.action.subject, skips=skips)
    event = second.event if second.action.skips or not first.action.skips else first.event
    return Occurrence(replace(event, action=action), second.trace)


def without_guesses(found: list[S]) -> list[S]:
    """Code that is seen with a known model is judged by that; generic code needs one."""
    known = {seen.event.site for seen in found if seen.action.query.model != FOREIGN}

    def is_guess(seen: S) -> bool:
        query, pager = seen.action.query, getattr(seen.action, "pager", None)
        if query.model != FOREIGN:
            return False
        inherited = pager and pager.view and len(seen.event.chain) > 1
        generic = seen.root.key.endswith("__getitem__") or (pager and query.flags & PARAM)
        return seen.event.site in known or bool(inherited or generic)

    return [seen for seen in found if not is_guess(seen)]


def is_stepping(offset: Operand | None) -> bool:
    return offset is not None and bool(offset.flags & STEP)


def is_chosen(evidence: Evidence, offset: Operand | None, surely_a_page: bool) -> bool:
    """Whether a caller decides how many rows are skipped, with no constant to stop them."""
    if offset is None or offset.is_constant or is_stepping(offset):
        return False
    if offset.flags & CAPPED and not offset.flags & UNCAPPED:
        return False
    return surely_a_page or bool(offset.flags & REQUEST) or _is_named_offset(evidence, offset)


def _is_named_offset(evidence: Evidence, offset: Operand) -> bool:
    return any(map(hints.OFFSET, uses.names_behind(evidence.index, offset.site)))


def is_numbered(evidence: Evidence, seen: Occurrence[Page]) -> bool:
    """Whether it is one of a series of pages that a caller picks from by position."""
    query = seen.action.query
    if query.shape in ("count", "aggregate") and not query.group:
        return False
    if query.limit is None or query.limit.constant == 1 or query.offset is None:
        return False
    given = seen.action.pager is not None or query.raw or bool(query.offset.flags & PARAM)
    return is_chosen(evidence, query.offset, given)


def run_by_hand(seen: Occurrence[Any]) -> str:
    """Why the entry point seems to be a command that an operator runs, or ""."""
    folders = [] if seen.root.handler else seen.root.site.path.split("/")[:-1]
    return next(filter(None, map(hints.SCRIPT, folders)), "")


def doubt(evidence: Evidence, seen: Occurrence[Page]) -> str:
    """A reason to think that nobody asks for a series of these pages, or ""."""
    query, pager = seen.action.query, seen.action.pager
    offset = query.offset
    if offset and (reason := run_by_hand(seen)):
        return reason
    if pager is not None:
        return pager.doubt
    if offset is None or query.raw or offset.flags & (REQUEST | STEP):
        return ""
    return "" if _is_named_offset(evidence, offset) else "no request is seen to choose the offset"


def related_places(seen: Occurrence[Any]) -> list[tuple[Span | None, str]]:
    """The related places that every finding about a page has."""
    pager = getattr(seen.action, "pager", None)
    declared = pager is not None and not pager.own
    step = "paging is set up here" if declared else "the page is taken here"
    return [
        (pager and pager.view, "this view is paged"),
        (seen.action.query.origin, "the rows come from here"),
        (pager and pager.asked, "the view asks for the page here"),
        (_handed_on(seen), "the rows are handed on here"),
        (seen.event.site, step),
    ]


def _handed_on(seen: Occurrence[Any]) -> Span | None:
    """The call by which the rows leave the file that selects them, if it is no entry point's."""
    own = [site for site in seen.event.chain[1:] if site.path == seen.action.query.origin.path]
    return own[-1] if own and own[-1] != seen.event.site else None
