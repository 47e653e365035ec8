"""Seeks, capped totals, indexes and edits to a page, in SQLAlchemy."""

from __future__ import annotations

import json
from collections.abc import Sequence

from pagelint.fixes.dialects import columns
from pagelint.fixes.dialects.columns import sort_keys
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.pages import seek_plan
from pagelint.fixes.pages.dialect import PageDialect
from pagelint.fixes.pages.seek_plan import CAP, Plan
from pagelint.flow.values.query import Order
from pagelint.project.schema import Model
from pagelint.project.symbols import (
    last_name,
)
from pagelint.source import facts
from pagelint.syntax.nodes import NodeRef, Unfixable

_RUNNERS = ("scalars", "execute", "exec")


def _listing(plan: Plan) -> tuple[str, str]:
    """How a query's rows are listed, and the parameters that takes."""
    return ("{}.all()", "") if plan.style == "query" else ("session.scalars({}).all()", "session, ")


def _counting(plan: Plan, rows: str) -> str:
    if plan.style == "query":
        return f"{rows}.count()"
    return f"session.scalar(select(func.count()).select_from({rows}.subquery()))"


def _importing(code: str) -> str:
    uses = {"func": "func.", "literal": "literal(", "select": " select(", "tuple_": "tuple_("}
    names = [name for name, use in uses.items() if use in code.replace("(select(", " select(")]
    return f"from sqlalchemy import {', '.join(names)}\n\n{code}" if names else code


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


class SQLAlchemyPages(PageDialect):
    adds_to_order = True
    unpaged = ".limit(None).offset(None)"
    ordering = staticmethod(columns.ordering)
    sort_key = staticmethod(columns.sort_key)
    bound = staticmethod(columns.bound)

    def seek(self, plan: Plan) -> str:
        order = f".order_by(None).order_by({sort_keys(plan)})"
        narrowing = f".where({columns.comparison(plan, 'tuple_', 'literal({})')})"
        return _importing(seek_plan.seek_function(plan, order, narrowing, ".limit(size)"))

    def index(self, plan: Plan) -> str:
        keys = (*plan.held, *plan.keys)
        flipped = not plan.one_way
        listed = [
            f"{plan.model}.{key.name}{'.desc()' * (flipped and key.descending)}" for key in keys
        ]
        return f'Index("{plan.index_name}", {", ".join(listed)})'

    def batches(self, plan: Plan) -> str:
        return f"{self.seek(plan)}\n{seek_plan.batch_function(plan, *_listing(plan))}"

    def total(self, plan: Plan) -> str:
        count = _counting(plan, f"{plan.rows}.order_by(None).limit({CAP + 1:_})")
        return _importing(seek_plan.total_function(plan, count, _listing(plan)[1]))

    def more(self, plan: Plan) -> str:
        run, parameters = _listing(plan)
        found = run.format(f"{plan.rows}.offset(start).limit(size + 1)")
        return seek_plan.more_function(plan, found, parameters)

    def whole_count(self, plan: Plan) -> str:
        return _importing(
            f"total = {_counting(plan, f'{plan.rows}.order_by(None)')}\n{self.page(plan)}"
        )

    def page(self, plan: Plan) -> str:
        return "page = " + _listing(plan)[0].format(f"{plan.rows}.offset(start).limit(size)")

    def row_values(self, draft: Draft, test: NodeRef) -> None:
        assert isinstance(test.node, facts.Compare)
        maker = draft.library(test, "tuple_", "sqlalchemy", "sqlmodel")
        columns.as_row_value(draft, test.child(test.node.operands[0]), maker)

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
            parts.append(f"{column}.nulls_{key.nulls}()" if key.nulls else column)
        if include:
            listed = [model.fields[field].column for field in include]
            parts.append(f"postgresql_include={json.dumps(listed, ensure_ascii=False)}")
        return f"from sqlalchemy import Index\n\n# After {model.name}:\nIndex({', '.join(parts)})\n"
