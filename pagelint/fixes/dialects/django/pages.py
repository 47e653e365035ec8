"""Seeks, capped totals, indexes and edits to a page, in Django."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pagelint.fixes.dialects.lookups import LookupPages
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.pages import windows
from pagelint.fixes.pages.plan import Plan
from pagelint.fixes.pages.windows import Load
from pagelint.flow.events.reads import Count
from pagelint.flow.values.query import Order
from pagelint.project.schema import Model
from pagelint.source import facts
from pagelint.syntax.nodes import NodeRef

if TYPE_CHECKING:
    from pagelint.judge.evidence import Occurrence


class DjangoPages(LookupPages):
    homes = ("django.db.models",)

    def limited(self, size: str, like: NodeRef | None) -> str:
        return f"[:{size}]"

    def run(self, plan: Plan, load: Load) -> str:
        return "list({})"

    def cap_count(self, draft: Draft, seen: Occurrence[Count], most: str) -> None:
        rows = windows.receiver(draft.at(seen.event.site), "count", "acount")
        draft.append(rows, f".order_by()[:{most}]")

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
