"""How Django spells a seek, a capped total and the edits to a page."""

from __future__ import annotations

from pagelint.fixes import seek_plan
from pagelint.fixes.draft import require
from pagelint.fixes.seek_plan import CAP, Plan
from pagelint.fixes.spots import Spot
from pagelint.orms.seek_lookups import bound, narrowing, ordering, sort_key, sort_keys
from pagelint.source import facts

__all__ = ["bound", "ordering", "sort_key"]


def seek(plan: Plan) -> str:
    order = f".order_by({sort_keys(plan)})"
    code = seek_plan.seek_function(plan, order, narrowing(plan), "[:size]")
    return f"from django.db.models import Q\n\n{code}"


def cursor(plan: Plan, framework: str) -> str:
    order = f"({sort_keys(plan)}{',' * (len(plan.keys) == 1)})"
    if framework == "ninja":
        return (
            "from ninja.pagination import CursorPagination, paginate\n\n"
            f"@paginate(CursorPagination, ordering={order})\n"
        )
    return (
        "from rest_framework.pagination import CursorPagination\n\n"
        f"class {plan.model}Cursor(CursorPagination):  # the view's `pagination_class`\n"
        f"    ordering = {order}\n"
        f"    page_size = {plan.size}\n"
    )


def index(plan: Plan) -> str:
    fields = ", ".join(f'"{"-" * key.descending}{key.name}"' for key in (*plan.held, *plan.keys))
    return f'models.Index(fields=[{fields}], name="{plan.index_name}")'


def batches(plan: Plan) -> str:
    return f"{seek(plan)}\n{seek_plan.batch_function(plan, 'list({})')}"


def total(plan: Plan) -> str:
    return seek_plan.total_function(plan, f"{plan.rows}.order_by()[:{CAP + 1:_}].count()")


def more(plan: Plan) -> str:
    return seek_plan.more_function(plan, f"list({plan.rows}[start : start + size + 1])")


def whole_count(plan: Plan) -> str:
    return f"total = {plan.rows}.count()\n{page(plan)}"


def page(plan: Plan) -> str:
    return f"page = list({plan.rows}[start : start + size])"


def paged_load(load: Spot, name: str | None, start: str, stop: str) -> tuple[Spot, str]:
    """The query in `list(query)`, and what loads a part of it, or of the variable `name`."""
    node = load.node
    require(isinstance(node, facts.Call) and load.text_of(node.func) in ("list", "tuple"))
    assert isinstance(node, facts.Call)
    query = load.child(node.args[0])
    require(isinstance(query.node, facts.Call | facts.Name | facts.Attribute))
    require(not query.text.startswith(("list(", "tuple(")))
    return query, f"{load.text_of(node.func)}({name or query.text}[{start}:{stop}])"
