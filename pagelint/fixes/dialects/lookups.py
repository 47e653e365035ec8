"""Orders and seeks spelled with look-ups and `Q`, as Django and Tortoise do."""

from __future__ import annotations

from pagelint.fixes.draft import Draft, require
from pagelint.fixes.pages.seek_plan import Key, Plan, nested
from pagelint.flow.values.query import Order, Query
from pagelint.source import facts
from pagelint.syntax.nodes import NodeRef

_LOOKUPS = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}


def _signed(name: str, descending: bool) -> str:
    return "-" * descending + name.replace(".", "__")


def sort_keys(plan: Plan) -> str:
    return ", ".join(f'"{_signed(key.attribute, key.descending)}"' for key in plan.keys)


def narrowing(plan: Plan) -> str:
    def compare(key: Key, op: str) -> str:
        return f"Q({key.attribute}__{_LOOKUPS[op]}={key.last})"

    return f".filter({nested(plan.keys, compare, '&', '|')})"


def ordering(model: str, order: tuple[Order, ...]) -> str:
    keys = ", ".join(f'"{_signed(key.column, key.descending)}"' for key in order)
    return f".order_by({keys})"


def sort_key(draft: Draft, ref: NodeRef, query: Query, key: Order) -> str:
    return draft.string(ref, _signed(key.column, key.descending))


def bound(value: NodeRef, op: str) -> str:
    """For the `x` of `Q(c__gt=x)`: `Q(c__gte=x)`."""
    keyword = value.parent
    call = keyword and keyword.parent
    require(keyword and call and isinstance(keyword.node, facts.Keyword))
    assert keyword and call and isinstance(keyword.node, facts.Keyword)
    assert isinstance(call.node, facts.Call)
    require(keyword.node.name)
    return f"{call.text_of(call.node.func)}({keyword.node.name}e={value.text})"
