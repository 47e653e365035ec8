"""How Peewee spells a seek, a capped total and the edits to a page."""

from __future__ import annotations

from pagelint.fixes import seek_plan
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.seek_plan import CAP, Plan
from pagelint.fixes.spots import Spot
from pagelint.orms import seek_columns
from pagelint.orms.seek_columns import bound, ordering, sort_key, sort_keys
from pagelint.project.symbols import last_name
from pagelint.source import facts

__all__ = ["bound", "ordering", "sort_key"]


def seek(plan: Plan) -> str:
    test = seek_columns.comparison(plan, "Tuple")
    order = f".order_by({sort_keys(plan)})"
    code = seek_plan.seek_function(plan, order, f".where({test})", ".limit(size)")
    return f"from peewee import Tuple\n\n{code}" if "Tuple(" in code else code


def index(plan: Plan) -> str:
    flipped, keys = not plan.one_way, (*plan.held, *plan.keys)
    columns = [f"{plan.model}.{key.name}{'.desc()' * (flipped and key.descending)}" for key in keys]
    return f"{plan.model}.add_index({', '.join(columns)})"


def batches(plan: Plan) -> str:
    return f"{seek(plan)}\n{seek_plan.batch_function(plan, 'list({})')}"


def total(plan: Plan) -> str:
    return seek_plan.total_function(plan, f"{plan.rows}.limit({CAP + 1:_}).count()")


def more(plan: Plan) -> str:
    return seek_plan.more_function(plan, f"list({plan.rows}.offset(start).limit(size + 1))")


def whole_count(plan: Plan) -> str:
    return f"total = {plan.rows}.count()\n{page(plan)}"


def page(plan: Plan) -> str:
    return f"page = list({plan.rows}.offset(start).limit(size))"


def unpaged(draft: Draft, subject: Spot) -> None:
    draft.append(subject, ".limit(None).offset(None)")


def row_values(draft: Draft, test: Spot) -> None:
    assert isinstance(test.node, facts.Compare)
    maker = draft.library(test, "Tuple", "peewee")
    seek_columns.as_row_value(draft, test.child(test.node.operands[0]), maker)


def paged_load(load: Spot, name: str | None, start: str, stop: str) -> tuple[Spot, str]:
    """The query in `list(query)` or `query`, and what loads a part of it, or of `name`."""
    node, query = load.node, load
    if isinstance(node, facts.Call) and load.text_of(node.func) == "list":
        query = load.child(node.args[0])
    require(last_name(query.node) in ("select", "where", "order_by", "join", "dicts", "tuples"))
    size = f"{stop} - {start if start.isidentifier() else f'({start})'}" if start else stop
    size = stop.removeprefix(f"{start} + ") if stop.startswith(f"{start} + ") else size
    offset = f".offset({start})" if start else ""
    return query, f"list({name or query.text}{offset}.limit({size}))"
