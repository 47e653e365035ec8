"""Seeks, capped totals, indexes and edits to a page, in SQLAlchemy."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pagelint.fixes.dialects.columns import ColumnPages
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.pages import windows
from pagelint.fixes.pages.plan import Key, Plan
from pagelint.fixes.pages.windows import Load
from pagelint.flow.events.reads import Count
from pagelint.flow.values.query import Join, Order, Query
from pagelint.project.schema import Model
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import values, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Occurrence

_RUNNERS = ("scalars", "execute", "exec")


def _query_in(load: NodeRef) -> NodeRef:
    ref = load
    while True:
        node, call = ref.node, ref.method_call
        if isinstance(node, facts.Await):
            ref = ref.child(node.value)
        elif not isinstance(node, facts.Call):
            break
        elif last_name(node) in _RUNNERS and node.args:
            return ref.child(node.args[0])
        elif call and call[1] in ("all", "scalars", "fetchall", "unique"):
            ref = call[0]
        elif last_name(node) == "list" and node.args:
            ref = ref.child(node.args[0])
        else:
            break
    # What is left is a `Query` only if it shows one of its own methods; a name may be a result.
    if not any(last_name(link.node) in ("query", "order_by", "filter") for link in ref.links()):
        raise Unfixable
    require(ref is not load)
    return ref


class SQLAlchemyPages(ColumnPages):
    adds_to_order = True
    row_value = ("tuple_", "sqlalchemy", "sqlmodel")

    def last(self, draft: Draft, top: NodeRef, key: Key) -> str:
        """It refuses `<` with a Python boolean."""
        if key.type != "bool":
            return key.last
        return f"{draft.library(top, 'literal', 'sqlalchemy', 'sqlmodel')}({key.last})"

    def limited(self, size: str, like: NodeRef | None) -> str:
        """A slice of a `Query` runs it."""
        is_slice = like is not None and isinstance(like.node, facts.Subscript)
        return f"[:{size}]" if is_slice else f".limit({size})"

    def run(self, plan: Plan, load: Load) -> str:
        if load.session is None:
            require(plan.query.style == "query")
            return "{}.all()"
        # Without `scalars` each row is a tuple.
        require("scalars(" in load.whole.text or ".exec(" in load.whole.text)
        result = "(await session.scalars({}))" if load.awaited else "session.scalars({})"
        return f"{result}.unique().all()"

    def cap_count(self, draft: Draft, seen: Occurrence[Count], most: str) -> None:
        ref = draft.at(seen.event.site)
        limit = f".limit({most})"
        cleared = f".order_by(None){limit}" if seen.action.order else limit
        if last_name(ref.node) == "count":
            return draft.append(windows.receiver(ref, "count"), cleared)
        parts = [one for one in variables.below(ref) if isinstance(one.node, facts.Call)]
        counts = [one for one in parts if last_name(one.node) == "count"]
        require(len(counts) == 1 and counts[0].parent)
        count, maker = counts[0], counts[0].parent
        assert maker and isinstance(count.node, facts.Call)
        require(getattr(maker.node, "args", ()) == (count.node,))
        if inner := [one for one in parts if last_name(one.node) == "subquery"]:
            require(len(inner) == 1 and not count.node.args)
            return draft.append(windows.receiver(inner[0], "subquery"), cleared)
        # The rows are selected in place of their number, and then counted.
        model = draft.evidence.schema[seen.action.query.model]
        column = model.fields.get(last_name(count.node.args[0])) if count.node.args else None
        require(not count.node.args or (column and (column.primary or not column.null)))
        chain = [maker, *values.following(maker)]
        if last_name(maker.node) == "query" and count.node.args:
            rows = windows.receiver(chain[-1], "scalar")
            draft.replace(count, count.text_of(count.node.args[0]))
            return draft.edit(
                Span(ref.site.path, rows.node.end, chain[-1].node.end), f"{limit}.count()"
            )
        require(last_name(maker.node) == "select" and isinstance(maker.node, facts.Call))
        assert isinstance(maker.node, facts.Call)
        outer = f"{maker.text_of(maker.node.func)}({count.text_of(count.node.func)}()).select_from("
        draft.edit(Span(ref.site.path, maker.node.start, maker.node.start), outer)
        draft.replace(count, count.text_of(count.node.args[0]) if count.node.args else "1")
        draft.append(chain[-1], limit)
        draft.edit(Span(ref.site.path, chain[-1].node.end, chain[-1].node.end), ".subquery())")

    def as_exists(self, draft: Draft, query: Query, join: Join) -> None:
        """`.join(A.children).where(Child.x > 1)` becomes `.where(A.children.any(Child.x > 1))`."""
        call, child = draft.at(join.site), draft.evidence.schema[join.model].name
        where = values.next_call(call)
        if not (where and isinstance(where.node, facts.Call) and isinstance(call.node, facts.Call)):
            raise Unfixable
        require(last_name(call.node) == "join" and last_name(where.node) in ("where", "filter"))
        require(len(call.node.args) == 1 and not call.node.keywords and call.functions)
        relation = call.child(call.node.args[0])
        require(last_name(relation.node) in draft.evidence.schema[query.model].relations)
        # Nothing else may need the joined table.
        named = (ref for ref in variables.below(variables.function_of(call)) if ref.text == child)
        tests = [where.child(one) for one in where.node.args]
        require(all(any(test.site.holds(ref.site) for test in tests) for ref in named))
        far = (c.site for c in (*query.filters, *query.optional) if ":" in c.column)
        require(all(site and where.site.holds(site) for site in far))
        require(not any("contains_eager" in step or step == "filter_by" for step in query.steps))
        inner = [test.text for test in tests if child in windows.words(test.text)]
        require(inner)
        both = inner[0] if len(inner) == 1 else " & ".join(f"({text})" for text in inner)
        listed = [f"{relation.text}.any({both})", *(t.text for t in tests if t.text not in inner)]
        draft.remove_call(call)
        draft.edit(Span(call.site.path, tests[0].node.start, tests[-1].node.end), ", ".join(listed))

    def paged_load(
        self, load: NodeRef, name: str | None, start: str, stop: str
    ) -> tuple[NodeRef, str]:
        """The query that `load` runs, and what loads a part of it, or of the variable `name`."""
        query = _query_in(load)
        require(isinstance(query.node, facts.Call | facts.Name | facts.Attribute))
        before = load.source[load.node.start : query.node.start]
        after = load.source[query.node.end : load.node.end]
        # A joined collection would make the limit count the joined rows.
        require("unique" not in after and "contains_eager" not in load.source)
        paged = f"{before}{name or query.text}.slice({start or 0}, {stop}){after}"
        # Parentheses around an `await` lie outside its range.
        require(paged.count("(") == paged.count(")"))
        return query, paged

    def declare_index(
        self, model: Model, name: str, keys: Sequence[Order], include: Sequence[str]
    ) -> str:
        # A `Table` is held by a variable, and keeps its columns under `c`.
        owner = model.name if model.name[:1].isupper() else f"{model.name}.c"
        parts = [f'"{name}"']
        for key in keys:
            column = f"{owner}.{key.column}{'.desc()' * key.descending}"
            parts.append(f"{column}.nulls{key.nulls}()" if key.nulls else column)
        if include:
            listed = [model.fields[field].column for field in include]
            parts.append(f"postgresql_include={json.dumps(listed, ensure_ascii=False)}")
        return f"from sqlalchemy import Index\n\n# After {model.name}:\nIndex({', '.join(parts)})\n"
