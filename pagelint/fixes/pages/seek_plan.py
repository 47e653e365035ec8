"""A seek in no ORM's terms, and the parts of its code that all ORMs spell alike."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from textwrap import indent

CAP = 10_000
# What a line of 88 characters leaves for the query's name and its filter.
_ROOM = 77


@dataclass(frozen=True, slots=True)
class Key:
    """A sort key: its name in filters, in the table and on a row."""

    name: str
    column: str
    attribute: str
    descending: bool = False
    boolean: bool = False

    @property
    def last(self) -> str:
        """The variable for its value in the last row of the page before."""
        return f"last_{self.attribute}"

    @property
    def past(self) -> str:
        return "<" if self.descending else ">"


@dataclass(frozen=True, slots=True)
class Plan:
    model: str
    table: str
    # What the code calls the query, and the ORM's word for its kind.
    rows: str
    style: str
    keys: tuple[Key, ...]
    # The columns that the query holds equal to something, with which an index must begin.
    held: tuple[Key, ...]
    size: int

    @property
    def one_way(self) -> bool:
        """Whether a comparison of row values can express the order."""
        return len({key.descending for key in self.keys}) == 1

    @property
    def index_name(self) -> str:
        return f"{self.table[:21]}_seek_idx"


def nested(
    keys: tuple[Key, ...], compare: Callable[[Key, str], str], both: str, either: str
) -> str:
    """`a >= x and (a > x or ...)`: the bound on `a` alone is what lets an index serve it."""
    first, rest = keys[0], keys[1:]
    if not rest:
        return compare(first, first.past)
    inner = nested(rest, compare, both, either)
    alternatives = f"{compare(first, first.past)} {either} {f'({inner})' if rest[1:] else inner}"
    return f"{compare(first, first.past + '=')} {both} ({alternatives})"


def seek_function(plan: Plan, order: str, narrowing: str, page: str) -> str:
    """The Python function around an ORM's three steps, each given as what follows the query."""
    rows, lasts = plan.rows, ", ".join(key.last for key in plan.keys)
    names = ", ".join(key.attribute for key in plan.keys)
    if len(rows) * 2 + len(narrowing) > _ROOM:
        method, _, test = narrowing[:-1].partition("(")
        narrowing = f"{method}(\n        {test}\n    )"
    body = (
        f'"""`after` is None, or the ({names}) of the last row of the page before."""\n'
        f"{rows} = {rows}{order}\n"
        "if after is not None:\n"
        f"    {lasts} = after\n"
        f"    {rows} = {rows}{narrowing}\n"
        f"return {rows}{page}"
    )
    return function(f"{rows}_after({rows}, after, size={plan.size})", body)


def function(signature: str, body: str) -> str:
    return f"{'async ' * ('await ' in body)}def {signature}:\n{indent(body, '    ')}\n"


def batch_function(plan: Plan, run: str, parameters: str = "") -> str:
    """`run` has {} for a query, and gives its rows as a list."""
    rows, values = plan.rows, ", ".join(f"batch[-1].{key.attribute}" for key in plan.keys)
    page = run.format(f"{rows}_after({rows}, after, size)")
    body = f"after = None\nwhile batch := {page}:\n    after = {values}\n    yield batch"
    return function(f"{rows}_in_batches({parameters}{rows}, size={plan.size})", body)


def total_function(plan: Plan, count: str, parameters: str = "") -> str:
    """`count` counts at most `CAP` + 1 rows."""
    body = f'total = {count}\nreturn "{CAP:,}+" if total > {CAP:_} else f"{{total:,}}"'
    return function(f"{plan.rows}_total({parameters}{plan.rows})", body)


def more_function(plan: Plan, found: str, parameters: str = "") -> str:
    """`found` lists at most `size` + 1 rows from `start` on."""
    body = f"found = {found}\nreturn found[:size], len(found) > size"
    return function(f"page_and_more({parameters}{plan.rows}, start, size={plan.size})", body)
