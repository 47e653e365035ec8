"""Orders and seeks written with a model's attributes, as SQLAlchemy and Peewee do."""

from __future__ import annotations

from pagelint.fixes.draft import Draft, require
from pagelint.fixes.pages.dialect import PageDialect
from pagelint.fixes.pages.plan import Key, Plan, nested
from pagelint.flow.values.query import Order
from pagelint.source import facts
from pagelint.syntax.nodes import NodeRef, Unfixable


class ColumnPages(PageDialect):
    unpaged = ".limit(None).offset(None)"
    # What makes a row value, and the modules that have it.
    row_value: tuple[str, ...] = ()

    def order_by(self, draft: Draft, top: NodeRef, plan: Plan) -> str:
        owner = _model_name(draft, top, plan)
        keys = ", ".join(self.sort_key(draft, top, owner, key) for key in plan.order)
        return f"{'.order_by(None)' * self.adds_to_order}.order_by({keys})"

    def after(self, draft: Draft, top: NodeRef, plan: Plan) -> tuple[str, str]:
        owner, keys = _model_name(draft, top, plan), plan.keys

        def compare(key: Key, op: str) -> str:
            return f"({owner}.{key.name} {op} {self.last(draft, top, key)})"

        if len(keys) == 1:
            return "filter", compare(keys[0], keys[0].past)[1:-1]
        if not plan.one_way:
            return "filter", nested(keys, compare, "&", "|")
        columns = ", ".join(f"{owner}.{key.name}" for key in keys)
        values = ", ".join(key.last for key in keys)
        return (
            "filter",
            f"{draft.library(top, *self.row_value)}({columns}) {keys[0].past} ({values})",
        )

    def last(self, draft: Draft, top: NodeRef, key: Key) -> str:
        """The key's value in the last row, as the other side of a comparison."""
        return key.last

    def sort_key(self, draft: Draft, ref: NodeRef, owner: str, key: Order) -> str:
        require(key.column.isidentifier())
        return f"{owner}.{key.column}{'.desc()' * key.descending}"

    def bound(self, value: NodeRef, op: str) -> str:
        """For the `x` of `Model.c > x`: `(Model.c >= x)`."""
        test = value.parent
        if test is None or not isinstance(test.node, facts.Compare):
            raise Unfixable
        column = next(node for node in test.node.operands if node is not value.node)
        return f"({test.text_of(column)} {op}= {value.text})"

    def row_values(self, draft: Draft, test: NodeRef) -> None:
        assert isinstance(test.node, facts.Compare)
        maker = draft.library(test, *self.row_value)
        _as_row_value(draft, test.child(test.node.operands[0]), maker)


def _model_name(draft: Draft, top: NodeRef, plan: Plan) -> str:
    """In a function that is defined above `top`, and so may name a class that comes later."""
    path, _, name = plan.model.key.partition("::")
    return name if path == top.site.path else draft.project(top, plan.model.key)


def _as_row_value(draft: Draft, side: NodeRef, maker: str) -> None:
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
