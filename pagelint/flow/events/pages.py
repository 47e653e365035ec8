"""The actions that take a page of rows, and the paginators that take it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from pagelint.flow.events.reads import QueryAction
from pagelint.flow.events.trace import Action
from pagelint.flow.values.query import Operand, Order, Query
from pagelint.project.paginator import Paginator as Paginator
from pagelint.source.codec import stored
from pagelint.source.places import Span


@stored
@dataclass(slots=True, unsafe_hash=True)
class Paging:
    """How a paginator is used for one page."""

    paginator: Paginator
    name: str
    # It runs an exact COUNT for every page.
    counts: bool = False
    # A setting chose it for every view; that setting ends the event's chain.
    default: bool = False
    # For a view that only declares its paginator: the step of the chain that is the view's.
    view: Span | None = None
    # It is a class of the project's that slices for itself.
    own: bool = False
    # If it lets the client choose any size: where a maximum belongs.
    uncapped: Span | None = None
    # A reason to think that no client ever asks for the pages.
    doubt: str = ""
    # The project's subclass of the paginator, if it uses one.
    defined: Span | None = None
    # For a view that declares its paginator: where its own code asks for the page, if it does.
    asked: Span | None = None


@stored
@dataclass(slots=True, unsafe_hash=True)
class Page(QueryAction):
    """A query gets a limit or an offset, or changes while it has one."""

    pager: Paging | None = None
    # This step is the one that sets the offset.
    skips: bool = False
    # The expression for the query so far: its `subject` if it had no limit or offset yet, else
    # the step that this one comes `after`.
    subject: Span | None = None
    after: Span | None = None


@stored
@dataclass(slots=True, unsafe_hash=True)
class ListPage(QueryAction):
    """All rows of `query` are in memory, and a part of them is taken."""

    offset: Operand | None
    limit: Operand | None
    # The list is the query's own result; other code uses it too.
    whole: bool
    shared: bool
    pager: Paging | None = None


@stored
@dataclass(slots=True, unsafe_hash=True)
class AdminPage(QueryAction):
    """A stock admin's list pages `query`. The project can't change how, so it is no `Page`."""

    # The query for its total, where the admin builds that apart from the rows.
    total: Query | None = None
    # The names that the list is sorted by, or that a click on a column sorts it by.
    sorts: tuple[str, ...] = ()


@stored
@dataclass(slots=True, unsafe_hash=True)
class OfferedOrders(QueryAction):
    """The client may have `query` in any of `orders` instead. The event is at their list."""

    orders: tuple[tuple[Order, ...], ...] = ()
    # The list is in a class of its own, such as a filter set, and not in the view.
    declared_apart: bool = False

    def applies_to(self, paged: Query) -> bool:
        """Whether a query of the same trace is this one, with no order set since."""
        return (paged.origin, paged.order_site) == (self.query.origin, self.query.order_site)


@stored
@dataclass(slots=True, unsafe_hash=True)
class OtherPage(Action):
    """A paginator is given something that is not known to come from a table."""


@stored
@dataclass(slots=True, unsafe_hash=True)
class SizeRead(Action):
    """The code takes from the request a value whose name says that it is a number of rows."""

    name: str
    # It is a declared parameter or field, which can carry its own bound.
    declared: bool = False


@stored
@dataclass(slots=True, unsafe_hash=True)
class Creation(Action):
    """Rows of a model are made: by a stock "admin", a "form", an "api", "code", or in "bulk".

    A "helper" is code that only runs if other code calls it. It is not `certain` if the code
    may as well mean a namesake.
    """

    local: ClassVar[bool] = True

    model: str
    how: str
    certain: bool = True
