"""The code that the pagination rules show: seeks, keyset batches and capped totals."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.dialects.lookups import sort_keys
from pagelint.fixes.pages.seek_plan import Key, Plan
from pagelint.flow.events.pages import Paging
from pagelint.flow.values.query import Order, Query
from pagelint.judge.paging import orders
from pagelint.project.schema import Model, snake_case

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_USUAL_SIZE = 50
_BATCH_SIZE = 1000


def key_for(model: Model, key: Order) -> Key:
    field = model.fields.get(key.column)
    if field is None:
        name = key.column if key.column.isidentifier() else "id"
        return Key(name, name, name, key.descending)
    by_column = field.target and not field.name.endswith("_id")
    attribute = f"{field.name}_id" if by_column else field.name
    column = field.column or field.name
    return Key(field.name, column, attribute, key.descending, field.kind == "boolean")


def _can_seek(model: Model, key: Order) -> bool:
    """A comparison never holds for NULL, and an index serves only the table's own columns."""
    field = model.fields.get(key.column)
    if field is None:
        return not model.complete and key.column.isidentifier()
    return field.primary or not field.null


def plan_for(evidence: Evidence, query: Query, by_key: bool = False) -> tuple[Plan, str]:
    """The seek in the query's own order if there can be one, else by key, with the reason."""
    schema = evidence.schema
    model, order, remark = schema[query.model], orders.order_of(schema, query), ""
    held = [name for name in orders.fixed(query.filters) if name in model.fields]
    order = tuple(key for key in order if key.column not in held)
    unfit = [key for key in order if not _can_seek(model, key)]
    if unfit and not by_key:
        name = unfit[0].column
        remark = (
            f"`{name}` can be NULL" if name in model.fields else "it is not on this table's columns"
        )
        remark = f"This seeks by key: no index serves a seek in the present order, as {remark}."
        remark = (
            "This seeks by key, as the present order is not in sight." if name == "?" else remark
        )
    if unfit or by_key:
        order = ()
    whole = query.but(group=(), distinct="")
    ends = (
        n for n in range(1, len(order) + 1) if orders.has_ties(schema, whole, order[:n]) is False
    )
    end = next(ends, None)
    order = order[:end] if end else order + orders.made_unique(schema, whole, order)
    name = re.sub(r"\W", "_", model.name) or "Row"
    size = query.limit.constant if query.limit else None
    plan = Plan(
        name,
        model.table or snake_case(name),
        _plural(snake_case(name)),
        query.style,
        tuple(key_for(model, key) for key in order or (Order(orders.key_of(model)[0]),)),
        tuple(key_for(model, Order(name)) for name in dict.fromkeys(held)),
        size if isinstance(size, int) and size > 1 else _BATCH_SIZE if by_key else _USUAL_SIZE,
    )
    return plan, remark


def _plural(name: str) -> str:
    if name.endswith(("s", "x", "ch", "sh")):
        return f"{name}_rows"
    return re.sub(r"(?<![aeiou])y$", "ie", name) + "s"


def _is_indexed(model: Model, plan: Plan) -> bool:
    wanted = [key.name for key in (*plan.held, *plan.keys)]
    if len(wanted) == 1:
        field = model.fields.get(wanted[0])
        return field is None or field.primary or field.unique or field.indexed
    declared = ([name.lstrip("-") for name in index.fields] for index in model.indexes)
    return plan.one_way and any(names[: len(wanted)] == wanted for names in declared)


def _with_notes(evidence: Evidence, query: Query, plan: Plan, remark: str, code: str) -> str:
    dialect = dialect_of(query.orm).pages
    notes = [remark] if remark else []
    if not _is_indexed(evidence.schema[query.model], plan):
        notes.append(f"The index that serves it: {dialect.index(plan)}")
    mark = dialect.comment
    return "\n".join([code, *(f"{mark} {note}" for note in notes)]).rstrip()


def seek(evidence: Evidence, query: Query, pager: Paging | None = None) -> Fix:
    plan, remark = plan_for(evidence, query)
    if pager is None or not pager.paginator.cursor_code or query.orm != pager.paginator.cursor_orm:
        code = _with_notes(evidence, query, plan, remark, dialect_of(query.orm).pages.seek(plan))
        return Fix("shown", "Seek past the last row of the page before", code=code)
    # These cursors seek on the first key alone, and skip the rows that tie in it.
    model = evidence.schema[query.model]
    field = model.fields.get(plan.keys[0].name)
    if len(plan.keys) > 1 and not (field and field.kind == "time"):
        remark = f"This pages by key: the cursor can't cope with ties in `{plan.keys[0].name}`."
        plan = replace(plan, keys=plan_for(evidence, query, by_key=True)[0].keys)
    order = f"({sort_keys(plan)}{',' * (len(plan.keys) == 1)})"
    cursor = pager.paginator.cursor_code.format(model=plan.model, order=order, size=plan.size)
    code = _with_notes(evidence, query, plan, remark, cursor)
    return Fix("shown", "Page with a cursor", code=code)


def batches(evidence: Evidence, query: Query) -> Fix:
    plan, _ = plan_for(evidence, query, by_key=True)
    code = _with_notes(evidence, query, plan, "", dialect_of(query.orm).pages.batches(plan))
    return Fix("shown", "Walk the table by key", code=code)


def capped_total(evidence: Evidence, query: Query, only_more: bool) -> Fix:
    plan, _ = plan_for(evidence, query)
    if only_more:
        return Fix(
            "shown", "Fetch one row more than a page", code=dialect_of(query.orm).pages.more(plan)
        )
    return Fix("shown", "Stop counting at a cap", code=dialect_of(query.orm).pages.total(plan))


def size_cap(text: str, name: str, declared: bool) -> Fix:
    """`text` is the expression that gives the size."""
    code = f"min(int({text}), 100)"
    if declared:
        code = f"{name}: Annotated[int, Field(ge=1, le=100)] = {_USUAL_SIZE}"
    return Fix("shown", "Cap the size", code=code)


def class_maximum(pager: Paging) -> Fix:
    code = pager.paginator.maximum_code.format(name=pager.name)
    if pager.paginator.subclass_for_maximum and pager.name == pager.paginator.name:
        code = f"class Capped{pager.name}({pager.name}):\n    {code}"
    return Fix("shown", "Set a maximum", code=code)
