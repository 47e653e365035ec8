"""What the pagination and index fixes need each ORM to write."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from pagelint.fixes.draft import Draft
from pagelint.fixes.pages.seek_plan import Plan
from pagelint.flow.values.query import Order, Query
from pagelint.project.schema import Model
from pagelint.syntax.nodes import NodeRef, Unfixable


class PageDialect(ABC):
    """A method that makes an edit raises `Unfixable` where the ORM has no way to write it."""

    comment = "#"
    # Its queries are Python expressions that can be edited; SQL in a string is not.
    editable = True
    # `order_by` adds to the order, where other ORMs replace it.
    adds_to_order = False
    # What to append to a query to take its limit and offset off again, if that can be done.
    unpaged = ""
    # Its `count()` leaves the query's order out of the SQL.
    count_drops_order = False

    # Shown code

    @abstractmethod
    def seek(self, plan: Plan) -> str:
        """The page after a given row."""

    @abstractmethod
    def index(self, plan: Plan) -> str:
        """The index that serves that seek, on one line."""

    @abstractmethod
    def batches(self, plan: Plan) -> str:
        """A walk through the whole table by key."""

    @abstractmethod
    def total(self, plan: Plan) -> str:
        """A total that stops at a cap."""

    @abstractmethod
    def more(self, plan: Plan) -> str:
        """A page, and whether another follows."""

    @abstractmethod
    def whole_count(self, plan: Plan) -> str:
        """The total, and then the page."""

    @abstractmethod
    def page(self, plan: Plan) -> str:
        """A page by offset."""

    @abstractmethod
    def ordering(self, model: str, order: tuple[Order, ...]) -> str:
        """What sorts a query in that order."""

    def declare_index(
        self, model: Model, name: str, keys: Sequence[Order], include: Sequence[str]
    ) -> str:
        """The index as the model declares it; "" where only SQL can express it."""
        return ""

    # Edits

    def sort_key(self, draft: Draft, ref: NodeRef, query: Query, key: Order) -> str:
        """One argument for `order_by`, valid at that node."""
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
