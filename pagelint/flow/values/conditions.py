"""Lists of conditions that branches add to: `filters = [a]; if x: filters.append(b)`."""

from __future__ import annotations

from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import Items, Term, Unknown, Value, items

# A list's item that only some branches have put in it. Its one argument is the item.
MAYBE = "maybe"
_KINDS = frozenset((Term, Unknown))
_OPERATORS = frozenset(("==", "!=", "<", "<=", ">", ">=", "&", "|", "~", MAYBE))
_CALLS = frozenset(("Q", "or_", "and_", "not_", "in_", "is_", "is_not", "isnot", "between")) | {
    *("like", "ilike", "contains", "startswith", "any", "has", "notin_", "not_in")
}


def merge_lists(a: Items, b: Items) -> Value | None:
    """One list for both, if they hold conditions. What only one of them has is marked."""
    both = (*a.items, *b.items)
    if not _KINDS.issuperset(map(type, both)) or not any(map(_is_condition, both)):
        return None
    common = [item for item in a.items if item in b.items]
    rest = dict.fromkeys(_maybe(item) for item in both if item not in common)
    return items((*common, *rest))


def _is_condition(value: Value) -> bool:
    name = value.name if type(value) is Term else ""
    return name in _OPERATORS or name.rpartition(".")[2] in _CALLS


def _maybe(item: Value) -> Value:
    if type(item) is not Term:
        return Term(MAYBE, (item,))
    if item.name == MAYBE:
        return item
    return replace(item, name=MAYBE, args=(item,), keywords=(), sites=())
