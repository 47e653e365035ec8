"""Tortoise's writes, and the hooks that each of them fires."""

from __future__ import annotations

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.query import Query
from pagelint.flow.values import UNKNOWN, Row, Value, items
from pagelint.project.schema import Model


def model_method(frame: Frame, model: Model, call: Call) -> Value | None:
    row = Row(model.key, model.orm, call.flags)
    return {"create": row, "get_or_create": items((row, UNKNOWN))}.get(call.name)


def query_method(frame: Frame, query: Query, call: Call) -> Value | None:
    return None


def row_method(frame: Frame, row: Row, call: Call) -> Value | None:
    return None
