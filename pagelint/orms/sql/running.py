"""Runs a string of SQL. sqlglot is imported only once a string holds a statement to read."""

from __future__ import annotations

import re

from pagelint.flow.database import changes
from pagelint.flow.frame import Frame
from pagelint.flow.python import strings
from pagelint.flow.values.domain import Many, Value
from pagelint.flow.values.query import Operand
from pagelint.orms.sql import triggers
from pagelint.orms.sql.parameters import Parameters
from pagelint.orms.sql.placeholders import Statement, prepare
from pagelint.source.places import Span
from pagelint.syntax.usage import path_of

_LONGEST_SHOWN = 2_000


def run(
    frame: Frame, sql: Value, parameters: Parameters, how: str, site: Span, written: Span
) -> Many | None:
    """The rows of the last statement, or None if the string has no statement that is read.

    `how` is "load" or "first", as for a `Read`, or "part" if it only goes into another query.
    `written` is the expression that holds it.
    """
    flat, holes = strings.flatten(sql)
    triggers.declare_sent(frame, flat, written, in_trigger)
    script = prepare(flat, frame.machine.dialect)
    if script.locks:
        frame.notes["sql.locked"] = True
    if not script.statements:
        return None

    from pagelint.orms.sql import statements
    from pagelint.orms.sql.clauses import Context

    context = Context(frame.schema, written, parameters.fill(script, holes))
    result = None
    for statement in script.statements:
        context.text = _shown(frame, statement, holes)
        result = statements.run(frame, context, statement, how, site)
    return result


def _shown(frame: Frame, statement: Statement, holes: list[Operand]) -> str:
    """With each hole as in an f-string. It is stored with the events, so it must be short."""
    if len(statement.text) > _LONGEST_SHOWN:
        return ""
    nodes = (changes.node_at(frame, hole.site) for hole in holes[statement.first_hole :])
    return re.sub(strings.HOLE, lambda _: f"{{{path_of(next(nodes)) or '...'}}}", statement.text)


def in_trigger(frame: Frame, sql: str, model: str, site: Span) -> bool:
    """Run a statement of a trigger on `model`, and say whether it could be read."""
    from pagelint.orms.sql import parsing, statements
    from pagelint.orms.sql.clauses import Context

    script = prepare(sql, frame.machine.dialect)
    context = Context(frame.schema, site, [], trigger_model=model)
    for statement in script.statements:
        if isinstance(parsing.parse(statement.sql, frame.machine.dialect), str):
            return False
        statements.run(frame, context, statement, "load", site)
    return strings.HOLE not in sql
