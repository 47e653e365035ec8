"""A query that is handed to a function out of sight, which may well give it back.

The result stays unknown until the code uses it as only a query is used.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import Choice, Unknown, Value, options
from pagelint.flow.values.merging import choose
from pagelint.flow.values.query import Query
from pagelint.source.places import Span

if TYPE_CHECKING:
    from pagelint.flow.library import Call

# No list, dictionary or string has these. A list's `count` takes an argument.
QUERY_METHODS = frozenset(
    ("filter", "filter_by", "where", "exclude", "order_by", "offset", "limit", "paginate")
) | {"annotate", "distinct", "select_related", "prefetch_related", "values_list", "all", "exists"}


_MAY_HOLD = frozenset((Unknown, Query, Choice))


def only_query(function: str, arguments: Iterable[Value]) -> Query | None:
    """The query among the arguments of a call out of sight, if there is just one."""
    found = None
    for argument in arguments:
        if type(argument) is Unknown:
            query = argument.query
        else:
            query = _query_in(argument) if type(argument) in _MAY_HOLD else None
        if query is not None:
            if found is not None:
                return None
            found = query
    # A class makes an object of its own.
    return None if found is None or function[:1].isupper() else found


def result(value: Unknown, query: Query, site: Span) -> Unknown:
    """The result of a call out of sight, which remembers the query that it was given."""
    return Unknown(value.flags, query=query.obscure(site))


def _query_in(value: Value) -> Query | None:
    for one in options(value):
        if query := one.query if type(one) is Unknown else one if type(one) is Query else None:
            return query
    return None


def needs_query(call: Call) -> bool:
    return call.name in QUERY_METHODS or (call.name in ("count", "acount") and not call.args)


def as_query(value: Value) -> Value:
    if type(value) is Choice and any(type(v) is Unknown and v.query for v in options(value)):
        return choose([(as_query(one), guards) for one, guards in value.options])
    return value.query if type(value) is Unknown and value.query else value


def with_queries(call: Call) -> Call:
    """The call as a library that takes queries sees it."""
    for value in call.values:
        if type(value) in _MAY_HOLD and as_query(value) is not value:
            keywords = tuple([(name, as_query(argument)) for name, argument in call.keywords])
            return replace(call, args=tuple(map(as_query, call.args)), keywords=keywords)
    return call
