"""Seeks, capped totals, indexes and edits to a page, in Django."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pagelint.fixes import references
from pagelint.fixes.dialects.lookups import LookupPages
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.pages import windows
from pagelint.fixes.pages.plan import Plan
from pagelint.fixes.pages.windows import Load
from pagelint.flow.events.reads import Count
from pagelint.flow.values.query import Join, Order, Query
from pagelint.project.schema import Model
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import nodes
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Occurrence

_BEFORE_3 = ("Django==1", "Django==2", "django.core.urlresolvers", "python_2_unicode_compatible")


class DjangoPages(LookupPages):
    homes = ("django.db.models",)

    def limited(self, size: str, like: NodeRef | None) -> str:
        return f"[:{size}]"

    def run(self, plan: Plan, load: Load) -> str:
        return "list({})"

    def cap_count(self, draft: Draft, seen: Occurrence[Count], most: str) -> None:
        rows = windows.receiver(draft.at(seen.event.site), "count", "acount")
        draft.append(rows, f".order_by()[:{most}]")

    def as_exists(self, draft: Draft, query: Query, join: Join) -> None:
        # A filter takes `Exists` since Django 3.0.
        require(not any(references.occurrences(draft.evidence, word) for word in _BEFORE_3))
        ref, prefix = nodes.around(draft.evidence.index, join.site), f"{join.name}__"
        call = next((one for one in ref.upwards() if isinstance(one.node, facts.Call)), ref)
        relation = draft.evidence.schema[query.model].find_relation(join.name)
        if not isinstance(call.node, facts.Call) or not relation or relation.generic:
            raise Unfixable
        require(last_name(call.node) == "filter" and not call.node.args)
        given = [(one.name or "", call.text_of(one.value)) for one in call.node.keywords]
        tests = [(name, value) for name, value in given if f"{name}__".startswith(prefix)]
        # Another filter on the relation would share the join, or make one of its own.
        paths = (c.column.partition(".")[0] for c in (*query.filters, *query.optional))
        require(
            tests and all(name for name, _ in given) and [*paths].count(join.name) == len(tests)
        )
        exists, outer = (draft.library(call, name, *self.homes) for name in ("Exists", "OuterRef"))
        fields = draft.evidence.schema[relation.target].fields
        is_plain = relation.key and all(
            name.removeprefix(prefix).partition("__")[0] in fields
            and not name.endswith("isnull")
            and value != "None"
            and "F(" not in value
            for name, value in tests
        )
        # A join knows no managers. The same look-ups on the model itself serve every other case.
        model, key = (relation.target, relation.key) if is_plain else (query.model, "pk")
        listed = [f"{key}={outer}({draft.string(call, 'pk')})"]
        listed += [f"{name.removeprefix(prefix * bool(is_plain))}={value}" for name, value in tests]
        test = f"{exists}({draft.project(call, model)}._base_manager.filter({', '.join(listed)}))"
        rest = [f"{name}={value}" for name, value in given if (name, value) not in tests]
        first, last = call.node.keywords[0], call.node.keywords[-1]
        draft.edit(Span(call.site.path, first.start, last.end), ", ".join([test, *rest]))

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
