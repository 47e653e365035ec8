"""What the counter fixes need each ORM to write."""

from __future__ import annotations

from pagelint.fixes.counters.definition import Program, Recount, RefusedError
from pagelint.fixes.counters.target import CounterColumn
from pagelint.judge.counters.model import Definition
from pagelint.syntax.nodes import Unfixable


class CounterDialect:
    """A method raises `Unfixable` where the ORM has no way to write its code."""

    # Its tables are declared by DDL, and its rows are not objects.
    is_raw = False
    # A session stores each changed object at the next flush, and expires it at a commit.
    unit_of_work = False
    # Excluding `flag=False` keeps the rows whose flag is NULL, unlike SQL's NOT.
    negation_keeps_null = False
    # Keywords that make a column non-null.
    non_null: tuple[str, ...] = ()
    minus = "- "
    # The tests for a new row in a signal's receiver and in an override of `save`, if any.
    is_created = ""
    is_new = ""
    # Its lookups follow foreign keys, so that it can recount rows that are further away.
    follows_paths = False
    # The import and the function that give a model by its app and name.
    registry: tuple[str, str] | None = None

    def stored(self, target: CounterColumn) -> str:
        """An expression for the column's value in the database."""
        raise Unfixable

    def at_least(self, target: CounterColumn, value: str, floor: str) -> str:
        """An expression for the greater of the two; "" if the ORM has none."""
        return ""

    def or_else(self, target: CounterColumn, value: str, stand_in: int) -> str:
        """An expression for the value, or for the stand-in where that is NULL."""
        raise Unfixable

    def assign(self, target: CounterColumn, key: str, value: str, many: bool = False) -> str:
        """An UPDATE of the column for the parent with that key, for `many` keys, or for all."""
        raise Unfixable

    def reload(self, target: CounterColumn, row: str) -> str:
        """A statement that reads the object's counter from the database again."""
        raise Unfixable

    def recount(self, target: CounterColumn, definition: Definition, key: str, many: bool) -> str:
        """As `assign`, with the true number as the value."""
        raise Unfixable

    def on_delete(self, target: CounterColumn, definition: Definition) -> str:
        """A hook that recounts the parent of a deleted row."""
        raise Unfixable

    def migration(self, sql: str) -> str:
        """The migration operation that runs the SQL."""
        raise Unfixable

    def program(self, recount: Recount) -> Program:
        """The ORM's part of a reconciliation program."""
        raise RefusedError("its ORM is not known")
