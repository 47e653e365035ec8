"""Seeks, capped totals, indexes and edits to a page, in Tortoise."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pagelint.fixes.dialects.lookups import LookupPages
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.pages import windows
from pagelint.flow.events.reads import Count
from pagelint.flow.values.query import Order
from pagelint.project.schema import Model
from pagelint.source import facts
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Occurrence


class TortoisePages(LookupPages):
    homes = ("tortoise.expressions",)

    def cap_count(self, draft: Draft, seen: Occurrence[Count], most: str) -> None:
        """Its `count()` counts the whole table whatever the limit, so the keys are fetched."""
        call = draft.at(seen.event.site)
        rows = draft.receiver(windows.receiver(call, "count"))
        primary = draft.evidence.schema[seen.action.query.model].primary_key
        if not (primary and call.parent and isinstance(call.parent.node, facts.Await)):
            raise Unfixable
        keys = f"{rows}.order_by().limit({most}).values_list({draft.string(call, primary[0])})"
        draft.replace(call.parent, f"len(await {keys})")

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
