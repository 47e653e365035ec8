"""How Peewee recounts a counter, and changes one in the database."""

from __future__ import annotations

from pagelint.counters.model import Definition
from pagelint.fixes.draft import require
from pagelint.fixes.figures import Figure
from pagelint.orms import recounts

# Keywords that make a field non-null and zero at first.
ZERO = ("default=0",)
NEW_ROW = {"signal": "created", "override": "is_new"}
IS_NEW = "self.get_id() is None"


def stored(figure: Figure) -> str:
    """The column's value in the database."""
    return f"{figure.model(figure.parent)}.{figure.field}"


def at_least(figure: Figure, value: str, floor: str) -> str:
    """SQLite has no GREATEST."""
    return f"{figure.library('Case', 'peewee')}(None, [({value} > {floor}, {value})], {floor})"


def assign(figure: Figure, key: str, value: str, many: bool = False) -> str:
    require(figure.spot is None or not figure.is_async)
    parent = figure.model(figure.parent)
    wanted = f"{parent}.{figure.key}" + (f".in_(list({key}))" if many else f" == {key}")
    return f"{parent}.update(\n    {figure.field}={value}\n).where({wanted}).execute()"


def reload(figure: Figure, row: str) -> str:
    fetched = f"{figure.model(figure.parent)}.get_by_id({row}.{figure.key})"
    return f"{row}.{figure.field} = {fetched}.{figure.field}"


def recount(figure: Figure, definition: Definition, key: str, many: bool) -> str:
    child = figure.child(definition)
    require(definition.link in ("key", "many") and definition.key in child.fields)
    name, fn = figure.model(child), figure.library("fn", "peewee")
    wanted = [f"{name}.{definition.key} == {figure.model(figure.parent)}.{figure.key}"]
    for one in definition.conditions:
        wanted.append(recounts.expression(figure, child, one, ("is_null()", "is_null(False)")))
    value = f"{fn}.COUNT({name}.{definition.key})"
    if definition.summed:
        value = f"{fn}.COALESCE({fn}.SUM({name}.{definition.summed}), 0)"
    return assign(figure, key, f"{name}.select({value}).where({', '.join(wanted)})", many)
