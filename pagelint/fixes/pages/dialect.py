"""What the pagination and index fixes need each ORM to write."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.fixes.draft import Draft
    from pagelint.fixes.pages.plan import Plan
    from pagelint.fixes.pages.windows import Load
    from pagelint.flow.events.reads import Count
    from pagelint.flow.values.query import Join, Order, Query
    from pagelint.judge.evidence import Occurrence
    from pagelint.project.schema import Model


class PageDialect:
    """A method raises `Unfixable` where the ORM has no way to write what is asked for."""

    # Its queries are Python expressions that can be edited; SQL in a string is not.
    editable = True
    # `order_by` adds to the order, where other ORMs replace it.
    adds_to_order = False
    # What to append to a query to take its limit and offset off again, if that can be done.
    unpaged = ""

    # Seeks. `top` is the top-level statement above which the code goes.

    def order_by(self, draft: Draft, top: NodeRef, plan: Plan) -> str:
        """What to append to a query to give it the plan's order."""
        raise Unfixable

    def after(self, draft: Draft, top: NodeRef, plan: Plan) -> tuple[str, str]:
        """The method that filters, and the condition for the rows past the keys' `last`."""
        raise Unfixable

    def limited(self, size: str, like: NodeRef | None) -> str:
        """What to append to a query for its first rows, to give what `like` gives."""
        return f".limit({size})"

    def run(self, plan: Plan, load: Load) -> str:
        """Code that lists the rows of the query {}, given how the user's code loads them."""
        return "await {}" if load.awaited else "list({})"

    def cap_count(self, draft: Draft, seen: Occurrence[Count], most: str) -> None:
        """Edit a count so that the database stops at `most` rows."""
        raise Unfixable

    def as_exists(self, draft: Draft, query: Query, join: Join) -> None:
        """Edit a join, and the conditions on its table, into a test with `EXISTS`."""
        raise Unfixable

    def declare_index(
        self, model: Model, name: str, keys: Sequence[Order], include: Sequence[str]
    ) -> str:
        """The index as the model declares it; "" where only SQL can express it."""
        return ""

    # Edits

    def sort_key(self, draft: Draft, ref: NodeRef, owner: str, key: Order) -> str:
        """One argument for `order_by` at that node, where the model goes by the name `owner`."""
        raise Unfixable

    def bound(self, value: NodeRef, op: str) -> str:
        """Given the `x` of `column > x`: the condition `column >= x`."""
        raise Unfixable

    def row_values(self, draft: Draft, test: NodeRef) -> None:
        """Turn a comparison of Python tuples into one of SQL row values."""
        raise Unfixable

    def paged_load(
        self, load: NodeRef, name: str | None, start: str, stop: str
    ) -> tuple[NodeRef, str]:
        """The query that `load` runs, and code that loads a slice of it, or of `name`."""
        raise Unfixable
