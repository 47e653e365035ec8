"""A query that is handed to a function out of sight, which may well give it back.

The result stays unknown until the code uses it as only a query is used.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import Choice, Unknown, Value, options
from pagelint.flow.values.merging import choose
from pagelint.flow.values.query import Query

if TYPE_CHECKING:
    from pagelint.flow.library import Call

# No list, dictionary or string has these. A list's `count` takes an argument.
QUERY_METHODS = frozenset(
    ("filter", "filter_by", "where", "exclude", "order_by", "offset", "limit", "paginate")
) | {"annotate", "distinct", "select_related", "prefetch_related", "values_list", "all", "exists"}


_MAY_HOLD = frozenset((Unknown, Query, Choice))


def result(value: Unknown, call: Call) -> Unknown:
    """The result of a call out of sight, which remembers the one query that it was given."""
    if call.name[:1].isupper():  # a class makes an object of its own
        return value
    found = None
    for argument in _arguments(call):
        if type(argument) in _MAY_HOLD and (query := _query_in(argument)):
            if found is not None:
                return value
            found = query
    return value if found is None else Unknown(value.flags, query=found.obscure(call.site))


def _arguments(call: Call) -> tuple[Value, ...]:
    return (*call.args, *[value for _, value in call.keywords]) if call.keywords else call.args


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
    for value in _arguments(call):
        if type(value) in _MAY_HOLD and as_query(value) is not value:
            keywords = tuple([(name, as_query(argument)) for name, argument in call.keywords])
            return replace(call, args=tuple(map(as_query, call.args)), keywords=keywords)
    return call
