"""Reasons to think that a query for each row costs little, or little beside the rest."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pagelint.flow import surroundings
from pagelint.flow.database import keys
from pagelint.flow.events.pages import Page
from pagelint.flow.events.trace import Loop
from pagelint.flow.events.writes import Write
from pagelint.flow.values.query import REQUEST, Query
from pagelint.judge import counting
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import filters, placing
from pagelint.judge.paging.growth import size
from pagelint.judge.paging.tables import Scale, shows_its_tables, table_size
from pagelint.project import hints

_MANY_QUERIES = 6


def doubt(evidence: Evidence, seen: Occurrence[Any], loop: Loop) -> str:
    """The first such reason, or ""."""
    return next(filter(None, _doubts(evidence, seen, loop)), "")


def _doubts(evidence: Evidence, seen: Occurrence[Any], loop: Loop) -> Iterator[str]:
    yield counting.runs_rarely(evidence, seen)
    yield _writes_anyway(seen, loop)
    yield _does_more(seen)
    rows = loop.query
    if rows is None:
        yield _of_unknown_items(evidence, seen, loop)
    elif not _is_known_large(evidence, rows):
        yield _short_and_seldom(evidence, seen, rows)
        yield _few_children(evidence, seen, loop)
        yield _short_list(evidence, seen, loop, rows)
    yield _nobody_waits(evidence, seen, loop)
    yield _for_some_rows(evidence, seen, loop)
    yield _is_fallback(evidence, seen)


def _short_list(evidence: Evidence, seen: Occurrence[Any], loop: Loop, rows: Query) -> str:
    """Code that shows all of one parent's rows, or of a small table, expects them to be few.

    Then it takes a large counted table, or many queries for each row, to be felt.
    """
    found, pins = size(evidence, rows), filters.pins(evidence, rows)
    if loop.kind != "loop" or rows.limit or not shows_its_tables(evidence):
        return ""
    called = seen.event.chain[len(seen.event.chain) - seen.event.in_loop + 1 :]
    if pins and any(surroundings.is_conditional(evidence.index, step) for step in called):
        return f"{pins[0].reason}, and the code that they call only counts for some"
    is_short = found.narrowed or found.scale <= Scale.FEW
    if not is_short or _is_crowded(seen, loop) or not _reads_little(evidence, seen):
        return ""
    if staff := placing.for_staff(evidence, seen):
        return f"{found.reason}, and {staff}"
    return f"{found.reason}, and the list has no pages" if pins else ""


def _is_crowded(seen: Occurrence[Any], loop: Loop) -> bool:
    """Whether the loop sends many queries of this kind for each row."""
    alike = (one for one in seen.trace.events if type(one.action) is type(seen.action))
    return len({one.site for one in alike if one.loop == loop}) >= _MANY_QUERIES


def _of_unknown_items(evidence: Evidence, seen: Occurrence[Any], loop: Loop) -> str:
    """Where the models are in sight, so is the query behind most long lists."""
    if loop.kind != "loop" or not shows_its_tables(evidence):
        return ""
    if staff := placing.for_staff(evidence, seen):
        return staff
    if loop.size is not None or loop.flags & REQUEST:
        return ""
    return "no query is seen to give the loop its items, so their number is not known"


def _short_and_seldom(evidence: Evidence, seen: Occurrence[Any], rows: Query) -> str:
    """A list that is probably short matters on a page that many open, and little elsewhere."""
    found, root = size(evidence, rows), seen.root
    if "inline" in root.roles:
        return "an inline of the admin lists the few rows of one parent"
    if found.scale >= Scale.MANY or not shows_its_tables(evidence):
        return ""
    is_part = found.narrowed or any(one.op == "in" for one in rows.filters)
    if is_part and not root.handler and hints.BACKGROUND(counting.place_names(evidence, root)):
        return "no request waits for the loop, and it takes only some of the rows"
    is_owned = any(not pin.tenant for pin in filters.pins(evidence, rows))
    if is_owned and not rows.limit and _is_change(seen) and _reads_little(evidence, seen):
        return f"{found.reason}, and the code is making a change, not showing a list"
    return ""


def _nobody_waits(evidence: Evidence, seen: Occurrence[Any], loop: Loop) -> str:
    """Away from the public pages, it takes a large table for the queries to be felt."""
    query = getattr(seen.action, "query", None)
    if query is None or not shows_its_tables(evidence) or _is_known_large(evidence, query):
        return ""
    if loop.kind == "admin":
        return "only staff open the admin's lists, and those are paged"
    if not seen.root.handler and _is_change(seen) and not _is_crowded(seen, loop):
        return "no request is seen to wait for the loop, which is part of a change"
    if not _reads_little(evidence, seen) or _is_long(evidence, loop):
        return ""
    modest = f"nothing suggests very many {evidence.rows_of(query.model)}"
    is_job = not seen.root.handler and hints.JOB(counting.place_names(evidence, seen.root))
    return f"no request waits for the loop, and {modest}" if is_job else ""


def _is_long(evidence: Evidence, loop: Loop) -> bool:
    return loop.query is not None and size(evidence, loop.query).scale >= Scale.MANY


def _is_known_large(evidence: Evidence, query: Query) -> bool:
    return evidence.is_growing(query.model) or size(evidence, query).measured is not None


def _reads_little(evidence: Evidence, seen: Occurrence[Any]) -> bool:
    """Whether nothing says that the table which the repeated query reads is large."""
    query = getattr(seen.action, "query", None)
    if query is None or _is_known_large(evidence, query):
        return False
    return table_size(evidence, query.model).scale < Scale.MANY


def _is_change(seen: Occurrence[Any]) -> bool:
    is_shown = any(not step.path.endswith(".py") for step in seen.event.chain)
    loop = seen.event.loop
    if is_shown or (loop and loop.kind != "loop"):
        return False
    return any(isinstance(event.action, Write) for event in seen.trace.events)


def _for_some_rows(evidence: Evidence, seen: Occurrence[Any], loop: Loop) -> str:
    """As in `if row.kind == "group": row.members.count()`."""
    fields = evidence.schema[loop.query.model].fields if loop.query else {}
    for site in seen.event.chain[-seen.event.in_loop :]:
        for name in surroundings.tested_fields(evidence.index, site):
            if name in fields or name in ("id", "pk"):
                return f"it only runs for rows with one value of `{name}`"
    return ""


def _is_fallback(evidence: Evidence, seen: Occurrence[Any]) -> str:
    """As in `if hasattr(row, "_size"): return row._size`, where code fills that for whole lists."""
    for site in seen.event.chain[-seen.event.in_loop :]:
        for name in surroundings.attributes_missed(evidence.index, site):
            if surroundings.is_set_from_outside(evidence.index, name):
                return f"it only runs for rows without `{name}`, which other code sets"
    return ""


def _few_children(evidence: Evidence, seen: Occurrence[Any], loop: Loop) -> str:
    """Why a list of one row's children, with no page, is likely short or seldom asked for."""
    rows, root = loop.query, seen.root
    if rows is None or rows.limit or loop.kind != "loop":
        return ""
    model = evidence.schema[rows.model]
    held = (model.fields.get(name) for name in keys.held(rows.filters))
    parents = [rows.parent.model] if rows.parent else [f.target for f in held if f and f.target]
    if not parents or table_size(evidence, rows.model).scale == Scale.VAST:
        return ""
    owner = root.key.rpartition(".")[0]
    if root.kind == "function" and owner in parents and root.key not in evidence.reached:
        return f"nothing in sight uses `{root.key.rpartition('::')[2]}`"
    # What there are very many of, such as an order, has few parts; a forum has many topics.
    names = [evidence.schema[key].name for key in parents]
    if not hints.STREAM(model.name) and (name := next(filter(hints.STREAM, names), "")):
        return f"the names suggest that one `{name}` has few {evidence.rows_of(rows.model)}"
    return ""


def _does_more(seen: Occurrence[Any]) -> str:
    """Why the query is only a small part of what the call in the loop does, if it is."""
    event = seen.event
    call = event.chain[: len(event.chain) - event.in_loop + 1]
    for other in seen.trace.events if event.in_loop > 1 else ():
        if other.chain[: len(call)] == call and isinstance(other.action, Write):
            return "the same call writes for each row anyway"
        is_page = isinstance(other.action, Page) and other.action.skips
        if is_page and other.chain[: len(call)] == call:
            return "it is the total of a page that is fetched for each row anyway"
    return ""


def _writes_anyway(seen: Occurrence[Any], loop: Loop) -> str:
    """A loop that writes sends queries for each item whatever is done about this one."""
    writes = [
        event for event in seen.trace.events if isinstance(event.action, Write) and event.loop
    ]
    if not any(event.loop == loop for event in writes):
        # A batch that the request names, such as an order's lines, may be written in another loop.
        is_batch = writes and loop.kind == "loop" and loop.query and _is_named(loop.query)
        return "the request names the rows, and writes for each" if is_batch else ""
    if loop.query is None:
        return "the loop writes for each item anyway"
    is_picked = _is_named(loop.query) or ("admin" in seen.root.roles and loop.kind == "loop")
    return "the loop writes each row that the request names" if is_picked else ""


def _is_named(rows: Query) -> bool:
    return any(c.op == "in" and c.operand and c.operand.flags & REQUEST for c in rows.filters)
