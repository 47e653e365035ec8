"""Django's writes, and the hooks that each of them fires."""

from __future__ import annotations

from pagelint.flow import rows
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.query import Query
from pagelint.flow.values import UNKNOWN, Row, Value, items

LIBRARY = Library(packages=("django",))


def query_method(frame: Frame, query: Query, call: Call) -> Value | None:
    name = call.name.removeprefix("a")
    if name == "create":
        return rows.row_of(frame, query)
    if name in ("get_or_create", "update_or_create"):
        return items((rows.row_of(frame, query), UNKNOWN))
    return None


def row_method(frame: Frame, row: Row, call: Call) -> Value | None:
    return None
