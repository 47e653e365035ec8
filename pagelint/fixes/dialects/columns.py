"""Orders and seeks spelled with a model's attributes, as SQLAlchemy and Peewee do."""

from __future__ import annotations

from pagelint.fixes.draft import Draft, require
from pagelint.fixes.pages.seek_plan import Key, Plan, nested
from pagelint.flow.values.query import Order, Query
from pagelint.source import facts
from pagelint.source.walk import walk
from pagelint.syntax.nodes import NodeRef


def _sorted(owner: str, name: str, descending: bool) -> str:
    key, _, name = name.rpartition(":")
    return f"{key.rpartition(':')[2] or owner}.{name}{'.desc()' * descending}"


def sort_keys(plan: Plan) -> str:
    return ", ".join(_sorted(plan.model, key.name, key.descending) for key in plan.keys)


def comparison(plan: Plan, row_value: str, literal: str = "{}") -> str:
    """`row_value` makes a row value, and `literal` an SQL value of a Python boolean."""

    def last(key: Key) -> str:
        return literal.format(key.last) if key.boolean else key.last

    def compare(key: Key, op: str) -> str:
        return f"({plan.model}.{key.name} {op} {last(key)})"

    keys = plan.keys
    if len(keys) == 1:
        return compare(keys[0], keys[0].past)[1:-1]
    if not plan.one_way:
        return nested(keys, compare, "&", "|")
    columns = ", ".join(f"{plan.model}.{key.name}" for key in keys)
    return f"{row_value}({columns}) {keys[0].past} ({', '.join(key.last for key in keys)})"


def ordering(model: str, order: tuple[Order, ...]) -> str:
    return f".order_by({', '.join(_sorted(model, key.column, key.descending) for key in order)})"


def sort_key(draft: Draft, ref: NodeRef, query: Query, key: Order) -> str:
    """The model may go by another name at the spot, such as `cls` or an alias's."""
    own = {key.column for key in query.order or ()}
    nodes = walk(ref.node.args if isinstance(ref.node, facts.Call) and own else ())
    named = (n.value for n in nodes if isinstance(n, facts.Attribute) and n.name in own)
    owner = next(map(ref.text_of, named), None)
    if owner is None:
        require("aliased" not in ref.source and ".alias(" not in ref.source)
        owner = draft.project(ref, query.model)
    return _sorted(owner, key.column, key.descending)


def bound(value: NodeRef, op: str) -> str:
    """For the `x` of `Model.c > x`: `(Model.c >= x)`."""
    test = value.parent
    require(test and isinstance(test.node, facts.Compare))
    assert test and isinstance(test.node, facts.Compare)
    column = next(node for node in test.node.operands if node is not value.node)
    return f"({test.text_of(column)} {op}= {value.text})"


def as_row_value(draft: Draft, side: NodeRef, maker: str) -> None:
    """`(a, b)` becomes `maker(a, b)`."""
    node = side.node
    if isinstance(node, facts.Display):
        start, end = side.site, side.site
        items = ", ".join(map(side.text_of, node.items))
        # A tuple's range may leave out its parentheses.
        if not side.text.startswith(("(", "[")) or node.items[0].start == node.start:
            start.start = side.source.rindex("(", 0, node.start)
            end.end = side.source.index(")", node.end) + 1
        start.end = end.end
        draft.edit(start, f"{maker}({items})")
    else:
        draft.replace(side, f"{maker}(*{draft.receiver(side)})")
