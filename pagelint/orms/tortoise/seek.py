"""How Tortoise spells a seek, a capped total and the edits to a page."""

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
    code = seek_plan.seek_function(plan, order, narrowing(plan), ".limit(size)")
    return f"from tortoise.expressions import Q\n\n{code}"


def index(plan: Plan) -> str:
    fields = ", ".join(f'"{key.attribute}"' for key in (*plan.held, *plan.keys))
    return f'Index(fields=[{fields}], name="{plan.index_name}")'


def batches(plan: Plan) -> str:
    return f"{seek(plan)}\n{seek_plan.batch_function(plan, 'await {}')}"


def total(plan: Plan) -> str:
    # Its `count()` counts the whole table whatever the limit.
    keys = f'{plan.rows}.order_by().limit({CAP + 1:_}).values_list("{plan.keys[-1].attribute}")'
    return seek_plan.total_function(plan, f"len(await {keys})")


def more(plan: Plan) -> str:
    return seek_plan.more_function(plan, f"await {plan.rows}.offset(start).limit(size + 1)")


def whole_count(plan: Plan) -> str:
    return f"total = await {plan.rows}.count()\n{page(plan)}"


def page(plan: Plan) -> str:
    return f"page = await {plan.rows}.offset(start).limit(size)"


def paged_load(load: Spot, name: str | None, start: str, stop: str) -> tuple[Spot, str]:
    """The query in `await query`, and what loads a part of it, or of the variable `name`."""
    require(isinstance(load.node, facts.Await))
    assert isinstance(load.node, facts.Await)
    query = load.child(load.node.value)
    call = query.method_call
    require(call and call[1] in ("all", "filter", "exclude", "order_by", "prefetch_related"))
    return query, f"await {name or query.text}[{start}:{stop}]"
