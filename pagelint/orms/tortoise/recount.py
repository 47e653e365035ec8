"""How Tortoise recounts a counter, and changes one in the database."""

from __future__ import annotations

from textwrap import indent

from pagelint.counters.model import Definition
from pagelint.fixes.draft import require
from pagelint.fixes.figures import Figure
from pagelint.orms import recounts

_EXPRESSIONS = "tortoise.expressions"
# Keywords that make a field non-null and zero at first.
ZERO = ("default=0",)
# `save()` writes a number into the statement, where minus a negative one would start a comment.
MINUS = "+ -"
NEW_ROW = {"signal": "created", "override": "is_new"}
IS_NEW = "not self._saved_in_db"


def stored(figure: Figure) -> str:
    """The column's value in the database."""
    return f"{figure.library('F', _EXPRESSIONS)}({figure.literal(figure.field)})"


def assign(figure: Figure, key: str, value: str) -> str:
    rows = f"{figure.model(figure.parent)}.filter(pk={key})"
    return f"await {rows}.update(\n    {figure.field}={value}\n)"


def reload(figure: Figure, row: str) -> str:
    return f"await {row}.refresh_from_db(fields=[{figure.literal(figure.field)}])"


def recount(figure: Figure, definition: Definition, key: str, many: bool) -> str:
    """Tortoise has no correlated subquery, so each parent takes a count and an update."""
    child = figure.child(definition)
    require(definition.link == "key" and definition.key in child.fields)
    require(figure.spot is None or figure.is_async)
    one = key
    if many:
        one = figure.draft.fresh(figure.spot, "parent_id") if figure.spot else "parent_id"
    wanted = recounts.lookups(figure, child, definition.conditions, _EXPRESSIONS)
    wanted.append(f"{definition.key.removesuffix('_id')}_id={one}")
    rows = f"await {figure.model(child)}.filter({', '.join(wanted)})"
    value = f"{rows}.count()"
    if definition.summed:
        value = f"sum({rows}.values_list({figure.literal(definition.summed)}, flat=True))"
    statement = assign(figure, one, value)
    return f"for {one} in {key}:\n{indent(statement, '    ')}" if many else statement
