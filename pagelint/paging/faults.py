"""Which pages PGL201 to PGL205 report, and where."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import TYPE_CHECKING

from pagelint.evidence import blame
from pagelint.flow.paging import ListPage, Page, SizeRead
from pagelint.flow.query import UNCAPPED, Query
from pagelint.paging import orders, pages, uses
from pagelint.paging.growth import growth
from pagelint.paging.pages import placed
from pagelint.paging.seeks import is_cursor
from pagelint.project.schema import Field
from pagelint.project.symbols import Site

if TYPE_CHECKING:
    from pagelint.evidence import Evidence, Seen

_PYTHON_CLOCK = re.compile(r"auto_now\w*=True|\bdefault(_factory)?=(?![\w.]*func\.)[^,]*now\b")
_SHUFFLED = re.compile(r"""order_by\(\s*(["']\?["']|[\w.]*\b(random|rand|Random)\(\))\s*\)$""")
Placed = dict[Site, list["Seen[Page]"]]


def _grows(evidence: Evidence, query: Query) -> bool:
    return growth(evidence, query) is not None


def by_offset(evidence: Evidence) -> Placed:
    def is_wrong(seen: Seen[Page]) -> bool:
        return pages.is_numbered(evidence, seen) and _grows(evidence, seen.action.query)

    def stands_alone(seen: Seen[Page]) -> bool:
        pager = seen.action.pager
        return pager is not None and (pager.default or pager.own)

    found = pages.pages(evidence)
    others = [seen for seen in found if not stands_alone(seen)]
    blamed = placed(evidence, others, is_wrong, _aliases(evidence, others))
    for seen in filter(is_wrong, filter(stands_alone, found)):
        blamed[seen.event.site].append(seen)
    return blamed


def _aliases(evidence: Evidence, found: list[Seen[Page]]) -> list[Site]:
    """The paginators that a function only passes its arguments on to, whatever the model."""
    models: dict[Site, set[str]] = defaultdict(set)
    for seen in found:
        if seen.action.pager and not seen.action.pager.view:
            models[seen.event.site].add(seen.action.query.model)
    return [s for s, keys in models.items() if len(keys) > 1 and uses.only_forwards(evidence, s)]


def in_batches(evidence: Evidence) -> Placed:
    def is_wrong(seen: Seen[Page]) -> bool:
        query = seen.action.query
        stepping = pages.is_stepping(query.offset) and _grows(evidence, query)
        return stepping and not uses.is_in_short_loop(evidence, seen)

    # The loop is at fault, and not a helper that takes whichever page it is asked for.
    blamed: Placed = defaultdict(list)
    for seen in filter(is_wrong, pages.pages(evidence)):
        blamed[uses.step_in_loop(evidence, seen)].append(seen)
    return blamed


def _is_unstable(evidence: Evidence, seen: Seen[Page]) -> bool:
    schema, query, pager = evidence.schema, seen.action.query, seen.action.pager
    seeks = pager.seeks if pager else ""
    series = seeks or pages.is_numbered(evidence, seen) or is_cursor(evidence, query)
    if not series or not _grows(evidence, query):
        return False
    if is_shuffled(evidence, query):
        return True
    order = orders.order_of(schema, query)
    if seeks == "first":
        field = schema[query.model].fields.get(order[0].column) if order else None
        if field is None or not orders.has_ties(schema, query, order[:1]):
            return False
        if _has_time_of_day(evidence, field):
            return False
        # With a unique order it only fails where ties run to thousands.
        return field.kind == "boolean" or bool(orders.has_ties(schema, query, order))
    stamped = any(_is_stamped(evidence, query, key.column) for key in order)
    return not stamped and bool(orders.has_ties(schema, query, order))


def is_shuffled(evidence: Evidence, query: Query) -> bool:
    """Whether it is sorted by chance alone, and so anew for each page."""
    return query.order_site is not None and bool(_SHUFFLED.search(evidence.text(query.order_site)))


def _is_stamped(evidence: Evidence, query: Query, column: str) -> bool:
    """Whether each row gets its own reading of Python's clock there, to the microsecond."""
    key, fields = query.model, evidence.schema[query.model].fields
    field = fields.get(column)
    if field is None or field.site is None or not _has_time_of_day(evidence, field):
        return False
    # MySQL drops the fraction unless it is told not to.
    exact = evidence.knowledge.dialect != "mysql"
    declared = _PYTHON_CLOCK.search(evidence.text(field.site))
    # Rows not yet stamped tie, unless a filter, as on their state, leaves them out.
    tested = (part for c in query.filters for part in (c.parts if c.op == "not" else (c,)))
    filled = not field.null or any(
        c.column in fields and not fields[c.column].target for c in tested
    )
    clocked = evidence.derived(_clocked_columns)
    return exact and bool(declared or (filled and uses.stamps(evidence, key, column, clocked)))


def _clocked_columns(evidence: Evidence) -> set[str]:
    """The names of the columns that Python's clock fills in every model that has them."""
    verdicts: dict[str, bool] = {}
    for model in evidence.schema.models.values():
        for name, field in model.fields.items():
            if field.kind == "time" and field.site is not None:
                clocked = _PYTHON_CLOCK.search(evidence.text(field.site)) is not None
                exact = clocked and _has_time_of_day(evidence, field)
                verdicts[name] = exact and verdicts.get(name, True)
    return {name for name, clocked in verdicts.items() if clocked}


def _has_time_of_day(evidence: Evidence, field: Field) -> bool:
    declared = evidence.text(field.site) if field.site else field.declared_as
    return field.kind == "time" and "time" in declared.replace(field.name, "", 1).lower()


def _may_not_happen(evidence: Evidence, query: Query, keys: set[str]) -> bool:
    """Code that picks among orders is not known to ever pick none. `keys` are those it picks."""
    if query.order or not keys:
        return False
    return not orders.order_of(evidence.schema, query) or "" in keys or "?" in keys


def unstable(evidence: Evidence) -> Placed:
    found = pages.pages(evidence)
    branches: dict[object, set[str]] = defaultdict(set)
    for seen in found:
        query = seen.action.query
        branches[seen.event.chain, query.origin].update(key.column for key in query.order or ())
    wrong, given = set(), defaultdict(set)
    for seen in found:
        query = seen.action.query
        doubtful = _may_not_happen(evidence, query, branches[seen.event.chain, query.origin])
        if not doubtful and _is_unstable(evidence, seen):
            wrong.add(seen)
            for site in seen.event.chain:
                given[site].add((query.model, query.order_site))
    # Each order is a mistake of its own, so a helper that is given several is not the place.
    shared = [site for site, kinds in given.items() if len(kinds) > 1]
    blamed: Placed = defaultdict(list)
    for site, group in placed(evidence, found, wrong.__contains__, shared, by_order=True).items():
        for seen in group:
            # A setting or a paginator class serves any order; the view's query is at fault.
            pager = seen.action.pager
            general = pager is not None and (pager.default or pager.own)
            blamed[seen.event.chain[0] if general else site].append(seen)
    return blamed


def in_memory(evidence: Evidence) -> dict[Site, list[Seen[ListPage]]]:
    def is_doubtful(seen: Seen[ListPage]) -> bool:
        """Such a caller neither blames a helper nor clears it."""
        query = seen.action.query
        # Code far away may have run it on another branch only.
        elsewhere = query.loaded and query.origin.path != seen.event.site.path
        return elsewhere or query.guessed or (query.maybe_loaded and query.bare)

    def is_wrong(seen: Seen[ListPage]) -> bool:
        page, query = seen.action, seen.action.query
        if (query.loaded and query.parent) or not _grows(evidence, query):
            return False
        if pages.is_chosen(evidence, page.offset, page.pager is not None):
            return True
        from_end = any(
            str(end.constant).startswith("-") for end in (page.offset, page.limit) if end
        )
        stepping = pages.is_stepping(page.offset) or pages.is_stepping(page.limit)
        return page.whole and not (page.shared or query.loaded or from_end or stepping)

    found = [s for s in pages.without_guesses(evidence.in_context(ListPage)) if not is_doubtful(s)]
    sliced = blame((seen for seen in found if seen.action.pager is None), is_wrong)
    return sliced | placed(evidence, (seen for seen in found if seen.action.pager), is_wrong)


def uncapped(evidence: Evidence) -> dict[Site, tuple[Seen[Page], SizeRead | None]]:
    """By where the cap belongs: at the paginator, or where the size is taken from the request."""

    def is_wrong(seen: Seen[Page]) -> bool:
        query = seen.action.query
        free = query.limit is not None and query.limit.flags & UNCAPPED
        return bool(free) and query.shape != "count" and _grows(evidence, query)

    found: dict[Site, tuple[Seen[Page], SizeRead | None]] = {}
    for site, group in placed(evidence, pages.pages(evidence), is_wrong).items():
        for seen in group:
            pager, place, read = seen.action.pager, site, None
            if pager and pager.uncapped:
                # A call that leaves out the maximum may be wrong for only some of its callers.
                place = site if pager.family == "flask" else pager.uncapped
            else:
                # A paginator class is mended once, however many views it serves.
                own = seen.event.site if pager and pager.own else site
                place, read = _source_of_size(evidence, seen) or (own, None)
            found.setdefault(place, (seen, read))
    return found


def _source_of_size(evidence: Evidence, seen: Seen[Page]) -> tuple[Site, SizeRead] | None:
    reads = {e.site: e.action for e in seen.trace.events if isinstance(e.action, SizeRead)}
    limit = seen.action.query.limit
    if len(reads) > 1 and limit and limit.site:
        words = re.findall(r"\w+", evidence.text(limit.site))
        reads = {site: read for site, read in reads.items() if read.name in words}
    return reads.popitem() if len(reads) == 1 else None
