"""Runs a string of SQL. sqlglot is imported only once a string holds a statement to read."""

from __future__ import annotations

from pagelint.flow import strings
from pagelint.flow.frame import Frame
from pagelint.flow.notes import Skipped
from pagelint.flow.values import UNKNOWN, Many, Value
from pagelint.orms.sql.parameters import Parameters
from pagelint.orms.sql.placeholders import prepare
from pagelint.project.symbols import Site


def run(
    frame: Frame, sql: Value, parameters: Parameters, how: str, site: Site, written: Site
) -> Many | None:
    """The rows of the last statement, or None if the string has no statement that is read.

    `how` is "load" or "first", as for a `Read`; "many" if it runs once for each of many sets of
    parameters; or "part" if it only goes into another query. `written` is its expression.
    """
    flat, holes = strings.flatten(sql)
    script = prepare(flat, frame.machine.dialect)
    if not script.statements:
        return None

    from sqlglot import exp

    from pagelint.orms.sql import parsing, reading, selects
    from pagelint.orms.sql.clauses import Context

    fillings = parameters.fill(script, holes)
    result = Many(UNKNOWN)
    for statement in script.statements:
        tree, result = parsing.parse(statement.sql, frame.machine.dialect), Many(UNKNOWN)
        if isinstance(tree, str):
            if how != "part":
                frame.emit(Skipped(f"SQL passed over: {tree}"), site)
            continue
        context = Context(frame.schema, written, fillings, statement.opaque)
        reading.note_parts(frame, context, tree, site)
        tree = selects.unwrapped(tree)
        if how != "part" and isinstance(tree, exp.Select | exp.SetOperation):
            result = reading.run(frame, context, tree, "first" if how == "first" else "load", site)
    return result
