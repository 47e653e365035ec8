"""Emits the events of one statement."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from pagelint.flow.events.reads import Skipped
from pagelint.flow.frame import Frame
from pagelint.flow.values.domain import UNKNOWN, Many
from pagelint.orms.sql import parsing, reading, selects, writes
from pagelint.orms.sql.clauses import Context
from pagelint.orms.sql.placeholders import Statement
from pagelint.source.places import Span


def run(frame: Frame, context: Context, statement: Statement, how: str, site: Span) -> Many:
    """The statement's rows. `how` is as in `running.run`."""
    tree = parsing.parse(statement.sql, frame.machine.dialect)
    if isinstance(tree, str):
        if how != "part":  # a part need not be a statement
            frame.emit(Skipped(f"SQL passed over: {tree}"), site)
        return Many(UNKNOWN)
    context = replace(context, opaque=statement.opaque)
    reading.note_parts(frame, context, tree, site)
    if how == "part":
        return Many(UNKNOWN)
    writes.run(frame, context, tree, statement.replaces, site)
    tree = selects.unwrapped(tree)
    if isinstance(tree, exp.Select | exp.SetOperation):
        return reading.run(frame, context, tree, how, site)
    return Many(UNKNOWN)
