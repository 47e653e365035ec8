"""The pages that a project takes, each in its final state, and where a fault in one stands."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from pagelint.flow.events.pages import OtherPage, Page
from pagelint.flow.python.numbers import CAPPED
from pagelint.flow.values.query import PARAM, REQUEST, STEP, UNCAPPED, Operand, Query
from pagelint.judge.blame import group_by_place
from pagelint.judge.evidence import Occurrence
from pagelint.judge.paging import uses
from pagelint.judge.paging.growth import is_small
from pagelint.project.schema import FOREIGN
from pagelint.source.places import Span

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

S = TypeVar("S", bound=Occurrence[Any])
_PAGING_WORDS = re.compile(r"page|offset|\boff\b|skip|start|begin|bottom|first|from", re.I)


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
    final = without_guesses([_with_step(evidence, _of_view(seen)) for seen in final])
    return [seen for seen in final if not _is_called_small(evidence, seen.action)]


def _is_called_small(evidence: Evidence, page: Page) -> bool:
    """A view that is given its model from outside still names its rows, as "groups"."""
    noun = page.pager.noun if page.pager and page.query.model == FOREIGN else ""
    # A namesake in the project may be only the default of a model that settings replace.
    own = any(not model.key.startswith(FOREIGN) for model in evidence.schema.called(noun))
    return bool(noun) and not own and is_small(evidence, FOREIGN + noun)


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
    if seen.event.loop is None or offset is None or not uses.grows_in_loop(evidence, offset.site):
        return seen
    stepping = query.but(offset=Operand(flags=offset.flags | STEP, site=offset.site))
    return Occurrence(replace(seen.event, action=replace(seen.action, query=stepping)), seen.trace)


def _of_view(seen: Occurrence[Page]) -> Occurrence[Page]:
    """The calls of `super()` that lead to a view's paginator are no part of the story."""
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
    if surely_a_page or offset.flags & REQUEST:
        return True
    # What comes from a parameter or a form may as well be a number of rows to keep.
    return offset.site is not None and bool(_PAGING_WORDS.search(evidence.text(offset.site)))


def is_numbered(evidence: Evidence, seen: Occurrence[Page]) -> bool:
    """Whether it is one of a series of pages that a caller picks from by position."""
    query = seen.action.query
    if query.shape in ("count", "aggregate") and not query.group:
        return False
    if not is_chosen(evidence, query.offset, seen.action.pager is not None or query.raw):
        return False
    return query.limit is not None and query.limit.constant != 1


def placed(
    evidence: Evidence,
    found: Iterable[S],
    is_wrong: Callable[[S], bool],
    avoided: Iterable[Span] = (),
    by_order: bool = False,
) -> dict[Span, list[S]]:
    """Where each fault stands: in the helper if every caller is wrong, else at those that are.

    A helper that is also given lists, first pages or small sets is not wrong for every caller.
    With `by_order` the fault lies in the order alone, whichever rows it sorts.
    """
    wrong: list[S] = []
    right = set()
    for seen in found:
        if is_wrong(seen):
            wrong.append(seen)
        else:
            right.add(seen.event.chain)
    # Some other query of the same helper says nothing about this one.
    ends = {seen.event.site for seen in wrong}
    right = {chain for chain in right if not ends.isdisjoint(chain)}
    right |= {seen.event.chain for seen in evidence.in_context(OtherPage)}
    # A call that is wrong on one branch is a wrong call.
    firsts = {seen.event.chain[0] for seen in wrong}
    cleared = {(s.path, s.start) for chain in right if chain[0] not in firsts for s in chain}
    cleared -= {(site.path, site.start) for site in firsts}  # it is reported in any case
    cleared |= {(site.path, site.start) for site in avoided}
    blamed = group_by_place(wrong, lambda chain, n: (chain[n].path, chain[n].start) in cleared)
    # One query that branches page in several ways is one mistake.
    first: dict[object, Span] = {}
    for site in sorted(blamed):
        first.setdefault(frozenset((s.root.key, s.action.query.origin) for s in blamed[site]), site)
    kept = {site: blamed[site] for site in first.values()}
    return defaultdict(list, _without_subclasses(evidence, kept, by_order))


def _without_subclasses(
    evidence: Evidence, blamed: dict[Span, list[S]], by_order: bool
) -> dict[Span, list[S]]:
    """A view that only inherits a reported view's page is mended with it."""

    def page(seen: S) -> tuple[object, ...]:
        query = seen.action.query
        if by_order and query.order_site:
            return query.order_site, query.order
        return seen.event.site, query.origin, query.filters, query.order

    reported = {(seen.root.key, page(seen)) for group in blamed.values() for seen in group}

    def is_inherited(site: Span, seen: S) -> bool:
        cls = evidence.index.find_class(seen.root.key) if site == seen.root.site else None
        bases = evidence.index.ancestors(cls)[1:] if cls else []
        return any((base.key, page(seen)) in reported for base in bases)

    return {
        site: group
        for site, group in blamed.items()
        if not all(is_inherited(site, seen) for seen in group)
    }


def related_places(seen: Occurrence[Any]) -> list[tuple[Span | None, str]]:
    """The related places that every finding about a page has."""
    pager = getattr(seen.action, "pager", None)
    declared = pager is not None and not pager.own
    step = "paging is set up here" if declared else "the page is taken here"
    return [
        (pager and pager.view, "this view is paged"),
        (seen.action.query.origin, "the rows come from here"),
        (seen.event.site, step),
    ]
