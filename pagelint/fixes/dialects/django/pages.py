"""Seeks, capped totals, indexes and edits to a page, in Django."""

from __future__ import annotations

import json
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


class DjangoPages(PageDialect):
    count_drops_order = True
    ordering = staticmethod(lookups.ordering)
    sort_key = staticmethod(lookups.sort_key)
    bound = staticmethod(lookups.bound)

    def seek(self, plan: Plan) -> str:
        order = f".order_by({sort_keys(plan)})"
        code = seek_plan.seek_function(plan, order, narrowing(plan), "[:size]")
        return f"from django.db.models import Q\n\n{code}"

    def index(self, plan: Plan) -> str:
        fields = ", ".join(
            f'"{"-" * key.descending}{key.name}"' for key in (*plan.held, *plan.keys)
        )
        return f'models.Index(fields=[{fields}], name="{plan.index_name}")'

    def batches(self, plan: Plan) -> str:
        return f"{self.seek(plan)}\n{seek_plan.batch_function(plan, 'list({})')}"

    def total(self, plan: Plan) -> str:
        return seek_plan.total_function(plan, f"{plan.rows}.order_by()[:{CAP + 1:_}].count()")

    def more(self, plan: Plan) -> str:
        return seek_plan.more_function(plan, f"list({plan.rows}[start : start + size + 1])")

    def whole_count(self, plan: Plan) -> str:
        return f"total = {plan.rows}.count()\n{self.page(plan)}"

    def page(self, plan: Plan) -> str:
        return f"page = list({plan.rows}[start : start + size])"

    def paged_load(
        self, load: NodeRef, name: str | None, start: str, stop: str
    ) -> tuple[NodeRef, str]:
        """The query in `list(query)`, and what loads a part of it, or of the variable `name`."""
        node = load.node
        require(isinstance(node, facts.Call) and load.text_of(node.func) in ("list", "tuple"))
        assert isinstance(node, facts.Call)
        query = load.child(node.args[0])
        require(isinstance(query.node, facts.Call | facts.Name | facts.Attribute))
        require(not query.text.startswith(("list(", "tuple(")))
        return query, f"{load.text_of(node.func)}({name or query.text}[{start}:{stop}])"

    def declare_index(
        self, model: Model, name: str, keys: Sequence[Order], include: Sequence[str]
    ) -> str:
        if any(key.nulls for key in keys):
            parts = [
                f'models.F("{key.column}").{"desc" if key.descending else "asc"}'
                f"({f'nulls_{key.nulls}=True' if key.nulls else ''})"
                for key in keys
            ]
        else:
            names = ["-" * key.descending + key.column for key in keys]
            parts = [f"fields={json.dumps(names, ensure_ascii=False)}"]
        parts += [f"include={json.dumps(list(include), ensure_ascii=False)}"] if include else []
        return f'# In {model.name}.Meta.indexes:\nmodels.Index({", ".join(parts)}, name="{name}")\n'
