"""Seeks, capped totals, indexes and edits to a page, in Tortoise."""

from __future__ import annotations

from collections.abc import Sequence

from pagelint.fixes.dialects import lookups
from pagelint.fixes.dialects.lookups import narrowing, sort_keys
from pagelint.fixes.draft import require
from pagelint.fixes.pages import seek_plan
from pagelint.fixes.pages.dialect import PageDialect
from pagelint.fixes.pages.seek_plan import CAP, Plan
from pagelint.flow.values.query import Order
from pagelint.project.schema import Model
from pagelint.source import facts
from pagelint.syntax.nodes import NodeRef


class TortoisePages(PageDialect):
    ordering = staticmethod(lookups.ordering)
    sort_key = staticmethod(lookups.sort_key)
    bound = staticmethod(lookups.bound)

    def seek(self, plan: Plan) -> str:
        order = f".order_by({sort_keys(plan)})"
        code = seek_plan.seek_function(plan, order, narrowing(plan), ".limit(size)")
        return f"from tortoise.expressions import Q\n\n{code}"

    def index(self, plan: Plan) -> str:
        fields = ", ".join(f'"{key.attribute}"' for key in (*plan.held, *plan.keys))
        return f'Index(fields=[{fields}], name="{plan.index_name}")'

    def batches(self, plan: Plan) -> str:
        return f"{self.seek(plan)}\n{seek_plan.batch_function(plan, 'await {}')}"

    def total(self, plan: Plan) -> str:
        # Its `count()` counts the whole table whatever the limit.
        keys = f'{plan.rows}.order_by().limit({CAP + 1:_}).values_list("{plan.keys[-1].attribute}")'
        return seek_plan.total_function(plan, f"len(await {keys})")

    def more(self, plan: Plan) -> str:
        return seek_plan.more_function(plan, f"await {plan.rows}.offset(start).limit(size + 1)")

    def whole_count(self, plan: Plan) -> str:
        return f"total = await {plan.rows}.count()\n{self.page(plan)}"

    def page(self, plan: Plan) -> str:
        return f"page = await {plan.rows}.offset(start).limit(size)"

    def paged_load(
        self, load: NodeRef, name: str | None, start: str, stop: str
    ) -> tuple[NodeRef, str]:
        """The query in `await query`, and what loads a part of it, or of the variable `name`."""
        require(isinstance(load.node, facts.Await))
        assert isinstance(load.node, facts.Await)
        query = load.child(load.node.value)
        call = query.method_call
        require(call and call[1] in ("all", "filter", "exclude", "order_by", "prefetch_related"))
        return query, f"await {name or query.text}[{start}:{stop}]"

    def declare_index(
        self, model: Model, name: str, keys: Sequence[Order], include: Sequence[str]
    ) -> str:
        if include or any(key.descending or key.nulls for key in keys):
            return ""
        fields = [model.fields[key.column] for key in keys]
        names = [
            f.name if not f.target or f.name.endswith("_id") else f"{f.name}_id" for f in fields
        ]
        listed = ", ".join(f'"{field}"' for field in names)
        return (
            "from tortoise.indexes import Index\n\n"
            f'# In {model.name}.Meta.indexes:\nIndex(fields=[{listed}], name="{name}")\n'
        )
