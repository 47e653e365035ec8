"""Orders and seeks written with look-ups and `Q`, as Django and Tortoise do."""

from __future__ import annotations

from pagelint.fixes.draft import Draft
from pagelint.fixes.pages.dialect import PageDialect
from pagelint.fixes.pages.plan import Key, Plan, nested
from pagelint.flow.values.query import Order
from pagelint.source import facts
from pagelint.syntax.nodes import NodeRef, Unfixable

_LOOKUPS = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}


class LookupPages(PageDialect):
    # The modules that have `Q`.
    homes: tuple[str, ...] = ()

    def order_by(self, draft: Draft, top: NodeRef, plan: Plan) -> str:
        keys = (Order(key.attribute, key.descending) for key in plan.keys)
        return f".order_by({', '.join(self.sort_key(draft, top, '', key) for key in keys)})"

    def after(self, draft: Draft, top: NodeRef, plan: Plan) -> tuple[str, str]:
        def lookup(key: Key, op: str) -> str:
            return f"{key.attribute}__{_LOOKUPS[op]}={key.last}"

        if len(plan.keys) == 1:
            return "filter", lookup(plan.keys[0], plan.keys[0].past)
        q = draft.library(top, "Q", *self.homes)
        return "filter", nested(plan.keys, lambda key, op: f"{q}({lookup(key, op)})", "&", "|")

    def sort_key(self, draft: Draft, ref: NodeRef, owner: str, key: Order) -> str:
        return draft.string(ref, "-" * key.descending + key.column.replace(".", "__"))

    def bound(self, value: NodeRef, op: str) -> str:
        """For the `x` of `Q(c__gt=x)`: `Q(c__gte=x)`."""
        given = value.parent
        call = given.parent if given else None
        name = getattr(given.node, "name", None) if given else None
        if call is None or not name or not isinstance(call.node, facts.Call):
            raise Unfixable
        return f"{call.text_of(call.node.func)}({name}e={value.text})"
