"""Seeks, capped totals, indexes and edits to a page, in Peewee."""

from __future__ import annotations

from collections.abc import Sequence

from pagelint.fixes.dialects import columns
from pagelint.fixes.dialects.columns import sort_keys
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.pages import seek_plan
from pagelint.fixes.pages.dialect import PageDialect
from pagelint.fixes.pages.seek_plan import CAP, Plan
from pagelint.flow.values.query import Order
from pagelint.project.schema import Model
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax.nodes import NodeRef


class PeeweePages(PageDialect):
    unpaged = ".limit(None).offset(None)"
    ordering = staticmethod(columns.ordering)
    sort_key = staticmethod(columns.sort_key)
    bound = staticmethod(columns.bound)

    def seek(self, plan: Plan) -> str:
        test = columns.comparison(plan, "Tuple")
        order = f".order_by({sort_keys(plan)})"
        code = seek_plan.seek_function(plan, order, f".where({test})", ".limit(size)")
        return f"from peewee import Tuple\n\n{code}" if "Tuple(" in code else code

    def index(self, plan: Plan) -> str:
        flipped, keys = not plan.one_way, (*plan.held, *plan.keys)
        listed = [
            f"{plan.model}.{key.name}{'.desc()' * (flipped and key.descending)}" for key in keys
        ]
        return f"{plan.model}.add_index({', '.join(listed)})"

    def batches(self, plan: Plan) -> str:
        return f"{self.seek(plan)}\n{seek_plan.batch_function(plan, 'list({})')}"

    def total(self, plan: Plan) -> str:
        return seek_plan.total_function(plan, f"{plan.rows}.limit({CAP + 1:_}).count()")

    def more(self, plan: Plan) -> str:
        return seek_plan.more_function(plan, f"list({plan.rows}.offset(start).limit(size + 1))")

    def whole_count(self, plan: Plan) -> str:
        return f"total = {plan.rows}.count()\n{self.page(plan)}"

    def page(self, plan: Plan) -> str:
        return f"page = list({plan.rows}.offset(start).limit(size))"

    def row_values(self, draft: Draft, test: NodeRef) -> None:
        assert isinstance(test.node, facts.Compare)
        maker = draft.library(test, "Tuple", "peewee")
        columns.as_row_value(draft, test.child(test.node.operands[0]), maker)

    def paged_load(
        self, load: NodeRef, name: str | None, start: str, stop: str
    ) -> tuple[NodeRef, str]:
        """The query in `list(query)` or `query`, and what loads a part of it, or of `name`."""
        node, query = load.node, load
        if isinstance(node, facts.Call) and load.text_of(node.func) == "list":
            query = load.child(node.args[0])
        require(last_name(query.node) in ("select", "where", "order_by", "join", "dicts", "tuples"))
        size = f"{stop} - {start if start.isidentifier() else f'({start})'}" if start else stop
        size = stop.removeprefix(f"{start} + ") if stop.startswith(f"{start} + ") else size
        offset = f".offset({start})" if start else ""
        return query, f"list({name or query.text}{offset}.limit({size}))"

    def declare_index(
        self, model: Model, name: str, keys: Sequence[Order], include: Sequence[str]
    ) -> str:
        if include:
            return ""
        parts = []
        for key in keys:
            nulls = f'nulls="{key.nulls}"' if key.nulls else ""
            direction = f".{'desc' if key.descending else 'asc'}({nulls})"
            parts.append(f"{model.name}.{key.column}{direction if key.descending or nulls else ''}")
        return f'# After {model.name}:\n{model.name}.add_index({", ".join(parts)}, name="{name}")\n'
