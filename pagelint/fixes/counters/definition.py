"""What a counter counts, in the terms from which each ORM's reconciliation is written."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from pagelint.flow.values.query import Condition, Scalar
from pagelint.judge.counters.model import Definition
from pagelint.project.schema import Model, Relation


class RefusedError(Exception):
    """Why no reconciliation can be written."""


class UnsettledError(RefusedError):
    """The code leaves open what the counter counts, which a setting can say."""


@dataclass
class Recount:
    parent: Model
    field: str
    child: Model
    definition: Definition
    dialect: str
    # Gives the name under which the code has imported a model.
    name: Callable[[Model], str]

    @property
    def key(self) -> str:
        return self.parent.primary_key[0]

    @property
    def by_key(self) -> bool:
        """Whether the counted rows are of a table in sight, with a foreign key to the parent."""
        key = self.child.fields.get(self.definition.key)
        if key is None or self.definition.link == "generic":
            return False
        # Of a link table between rows of one model, either key may be the one that is meant.
        alike = [field for field in self.child.fields.values() if field.target == key.target]
        return self.definition.link != "many" or len(alike) == 1

    @property
    def link(self) -> str:
        if not self.by_key:
            raise UnsettledError("the code does not show which key links its rows to their parent")
        return self.definition.key

    @property
    def relation(self) -> Relation:
        """The parent's way to the rows, for those that have no such key."""
        if self.definition.relation not in self.parent.relations:
            raise RefusedError(f"`{self.parent.name}` has no relation to the rows that it counts")
        return self.parent.relations[self.definition.relation]

    def own_column(self, condition: Condition) -> str:
        if condition.column not in self.child.fields:
            raise RefusedError(f"its condition on `{condition.column}` needs another table")
        return condition.column

    def conditions(
        self,
        comparison: Callable[[Condition], str],
        words: tuple[str, str, str] = (" & ", " | ", "~"),
    ) -> list[str]:
        """The conditions, given how to write a comparison and the words for and, or and not."""

        def render(condition: Condition) -> str:
            if not condition.parts:
                return comparison(condition)
            joined = words[condition.op == "or"].join(map(render, condition.parts))
            return f"({words[2]}({joined}))" if condition.op == "not" else f"({joined})"

        return [render(condition) for condition in self.definition.conditions]


@dataclass
class Program:
    """One ORM's part of the code."""

    imports: list[str]
    # How to run it, and the first parameter of every function, if there is one.
    usage: str
    context: str
    # Bodies that return {key: number}: what is stored for the `size` parents after `last`; what
    # is stored for the parents `ids`, which are locked; and the true numbers for `ids`.
    batch: str
    locked: str
    actual: str
    # The statement that stores `new` for `key`.
    store: str
    # The `with` line that opens a transaction, or else the statement that ends one.
    transaction: str = ""
    commit: str = ""
    helpers: str = ""
    is_async: bool = False


def constant(condition: Condition) -> Scalar:
    return condition.operand.constant if condition.operand else None


def by_lookup(condition: Condition, prefix: str = "", not_equal: str = "") -> str:
    """A `Q`, as Django and Tortoise spell it. `not_equal` is the suffix for that, if any."""
    suffixes = {"=": "", "!=": not_equal, "null": "__isnull"}
    suffixes |= {"<": "__lt", "<=": "__lte", ">": "__gt", ">=": "__gte"}
    lookup = prefix + condition.column.replace(".", "__") + suffixes[condition.op]
    negation = "~" if condition.op == "!=" and not not_equal else ""
    return f"{negation}Q({lookup}={constant(condition)!r})"


def by_operator(condition: Condition, column: str, is_null: tuple[str, str]) -> str:
    """A comparison, as SQLAlchemy and Peewee spell it."""
    if condition.op == "null":
        return column + is_null[not constant(condition)]
    return f"({column} {'==' if condition.op == '=' else condition.op} {constant(condition)!r})"
