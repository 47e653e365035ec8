"""The standard library's ways to take a part of some rows."""

from __future__ import annotations

from pagelint.flow.database import paging
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import loops
from pagelint.flow.python.numbers import CAPPED
from pagelint.flow.values.domain import NONE, UNKNOWN, Const, Value, many, operand, unknown
from pagelint.flow.values.query import Query

LIBRARY = Library()


@LIBRARY.function("itertools.islice")
def _islice(frame: Frame, call: Call) -> Value:
    """It sends no LIMIT: a query that keeps its rows has fetched them all before the first."""
    source = call.get(0) or UNKNOWN
    rows = loops.iterate(frame, source, call.site_of(0), call.node(0))
    keeps = isinstance(source, Query) and frame.machine.orms[source.orm].keeps_rows(source)
    if not keeps or len(call.args) not in (2, 3) or call.args[-1] == NONE:
        return many(rows.item, rows.over, rows.query)
    skips = len(call.args) == 3 and call.args[1] not in (NONE, Const(0))
    offset = operand(call.args[1], call.site_of(1)) if skips else None
    limit = operand(call.args[-1], call.site_of(len(call.args) - 1))
    return paging.take_rows(frame, rows, offset, limit, call.site)


@LIBRARY.function("random.randint", "random.randrange", "secrets.randbelow")
def _random(frame: Frame, call: Call) -> Value:
    """An offset that chance picks is a sample's, and no caller's page."""
    return unknown(call.flags | CAPPED)
