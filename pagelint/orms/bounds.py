"""`limit(n)` and `offset(n)`, which most ORMs spell alike."""

from __future__ import annotations

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.merging import join
from pagelint.flow.query import Query
from pagelint.flow.values import NONE, Const, Value, operand, options


def bound(frame: Frame, query: Query, call: Call) -> Value:
    index, name = (0, "") if call.args or not call.keywords else (None, call.keywords[0][0])
    value = call.get(index, name) or NONE
    chosen = [one for one in options(value) if not isinstance(one, Const)]
    value = join(chosen) if chosen else options(value)[-1]
    given = None if value == NONE else operand(value, call.site_of(index, name))
    return query.derive(call.site, **{"offset" if call.name == "offset" else "limit": given})
