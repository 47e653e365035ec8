"""Seeks, capped totals, indexes and edits to a page, in Peewee."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pagelint.fixes.dialects.columns import ColumnPages
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.pages import windows
from pagelint.fixes.pages.plan import Plan
from pagelint.flow.events.reads import Count
from pagelint.flow.values.query import Order
from pagelint.project.schema import Model
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax.nodes import NodeRef

if TYPE_CHECKING:
    from pagelint.judge.evidence import Occurrence


class PeeweePages(ColumnPages):
    row_value = ("Tuple", "peewee")

    def after(self, draft: Draft, top: NodeRef, plan: Plan) -> tuple[str, str]:
        return "where", super().after(draft, top, plan)[1]

    def cap_count(self, draft: Draft, seen: Occurrence[Count], most: str) -> None:
        draft.append(windows.receiver(draft.at(seen.event.site), "count"), f".limit({most})")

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
