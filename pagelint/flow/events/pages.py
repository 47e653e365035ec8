"""The actions that take a page of rows, and the paginators that take it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from pagelint.flow.events.reads import QueryAction
from pagelint.flow.events.trace import Action
from pagelint.flow.values.query import Operand
from pagelint.source.codec import stored
from pagelint.source.places import Span

if TYPE_CHECKING:
    pass


@stored
@dataclass(slots=True, unsafe_hash=True)
class Paginator:
    """A library's paginator. Detection, help lines and fixes all read this record."""

    name: str
    # The calls that make it, each as package and last name: "django.Paginator".
    calls: tuple[str, ...] = ()
    # It runs an exact COUNT for every page, unless the code turns that off.
    counts: bool = True
    # It seeks instead of skipping: on "all" sort keys, or on the "first" alone.
    seeks: Literal["", "first", "all"] = ""
    # The option that caps the page size, and code that sets it, with {name} for the paginator.
    maximum: str = ""
    maximum_code: str = ""
    # Each call takes that option, so one caller of a helper may be wrong and another right.
    maximum_per_call: bool = False
    # Projects use the class as it is, so setting the option takes a subclass.
    subclass_for_maximum: bool = False
    # How to page by a cursor in this library: a help line, and code with {model}, {order}, {size}.
    cursor_help: str = (
        "Take the last row's sort values in place of a page number, and seek past them"
    )
    cursor_code: str = ""
    # The ORM whose queries that code takes.
    cursor_orm: str = "django"

    def use(self, name: str = "", counts: bool = True) -> Paging:
        """One use of it, perhaps through a subclass called `name`, or with its count turned off."""
        return Paging(self, name or self.name, self.counts and counts)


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
    # What the view calls its rows, in the singular, which tells of rows of no known model.
    noun: str = ""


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
