"""Eager loads that send a query a second time, and so need its page to be the same twice."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.flow.database import keys
from pagelint.flow.values.query import Query
from pagelint.judge.paging import orders
from pagelint.project.schema import Computed

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence


def repeats_limit(evidence: Evidence, query: Query) -> str:
    """Why a limit on the query may load the related rows of another page; "" if it can't."""
    if query.orm != "sqlalchemy" or not (loader := _subquery_loader(evidence, query)):
        return ""
    schema = evidence.schema
    order = keys.order_in_force(schema, query)
    is_steady = all(key.column in schema[query.model].fields for key in order)
    if is_steady and not orders.made_unique(schema, query, order):
        return ""
    return f"{loader} repeats the limit, and with no unique order may load other rows"


def _subquery_loader(evidence: Evidence, query: Query) -> str:
    if "options(subqueryload)" in query.steps:
        return "`subqueryload`"
    schema = evidence.schema
    reached = [query.model] if query.shape == "rows" else [query.model, *query.columns]
    # A load further down embeds the first query too, if a join leads there.
    is_joining = any(step.startswith("options(") for step in query.steps)
    for key in reached:
        for model in (schema[key], *schema.subclasses(key)):
            for relation in model.relations.values():
                lazy = relation.options.get("lazy")
                if lazy == "subquery" or isinstance(lazy, Computed):
                    return f"`{model.name}.{relation.name}`"
                is_joined = is_joining or lazy in ("joined", False)
                reached += [relation.target] * (is_joined and relation.target not in reached)
    return ""
