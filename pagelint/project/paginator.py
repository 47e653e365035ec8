"""The record that describes a paginator, be it a library's or one that the settings declare."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from pagelint.source.codec import stored


@stored
@dataclass(slots=True, unsafe_hash=True)
class Paginator:
    """Detection, help lines and fixes all read this record."""

    name: str
    # The functions or classes that make it, by dotted name. For a library, the package and the
    # last name are enough: "django.Paginator".
    calls: tuple[str, ...] = ()

    # How to read a call. A paginator with no `rows` has a handler of its own.

    # The call's parameters, in the order of their positions.
    parameters: tuple[str, ...] = ()
    # For a class whose object is not yet a page: the methods that give one, and their parameters.
    methods: tuple[str, ...] = ()
    method_parameters: tuple[str, ...] = ()
    # Which parameter takes the query, the page's number or offset, and the page's size.
    rows: str = ""
    page: str = ""
    size: str = ""
    # Which of "page" and "size" it reads from the request when the call does not give them.
    from_request: tuple[str, ...] = ()
    # The parameter that turns the COUNT on with True, and off with False or a ready total.
    count_option: str = ""
    # What it returns: an object that iterates over the rows and has them as `items`, a list of
    # them, or the limited query. With `in_tuple`, that is the first of two results.
    returns: Literal["page", "list", "query"] = "page"
    items: str = "items"
    in_tuple: bool = False

    # What it does.

    # It runs an exact COUNT for every page, unless the code turns that off.
    counts: bool = True
    # It seeks instead of skipping: on "all" sort keys, or on the "first" alone.
    seeks: Literal["", "first", "all"] = ""
    # The option that caps the page size, and whether it has a cap when that is not given.
    maximum: str = ""
    capped: bool = False

    # How to fix its use.

    # Each call takes that option, so one caller of a helper may be wrong and another right.
    maximum_per_call: bool = False
    # Where shown code sets the maximum: in the call, or in a subclass. "" shows none.
    maximum_as: Literal["", "argument", "attribute"] = ""
    # What shown code puts in its place to page by a cursor. "" shows none. For a "class" or a
    # "decorator" it is the library's own `CursorPagination`. The others seek by hand, in place of
    # a limited "query", a "paginator" with pages like Django's, or a "page" with `items`.
    cursor_as: Literal["", "class", "decorator", "query", "paginator", "page"] = ""
    # The help line that says how to page by a cursor in this library.
    cursor_help: str = (
        "Take the last row's sort values in place of a page number, and seek past them"
    )
    # The ORM whose queries the library's cursor takes.
    cursor_orm: str = "django"
