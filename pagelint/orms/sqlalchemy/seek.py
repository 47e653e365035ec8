"""How SQLAlchemy spells a seek, a capped total and the edits to a page."""

from __future__ import annotations

from pagelint.fixes import seek_plan
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.seek_plan import CAP, Plan
from pagelint.fixes.spots import Spot, Unfixable
from pagelint.orms import seek_columns
from pagelint.orms.seek_columns import bound, ordering, sort_key, sort_keys
from pagelint.project.symbols import last_name
from pagelint.source import facts

__all__ = ["bound", "ordering", "sort_key"]
# `order_by` adds to the order, where other ORMs replace it.
ADDS_TO_ORDER = True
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


def seek(plan: Plan) -> str:
    order = f".order_by(None).order_by({sort_keys(plan)})"
    narrowing = f".where({seek_columns.comparison(plan, 'tuple_', 'literal({})')})"
    return _importing(seek_plan.seek_function(plan, order, narrowing, ".limit(size)"))


def index(plan: Plan) -> str:
    keys = (*plan.held, *plan.keys)
    flipped = not plan.one_way
    columns = [f"{plan.model}.{key.name}{'.desc()' * (flipped and key.descending)}" for key in keys]
    return f'Index("{plan.index_name}", {", ".join(columns)})'


def batches(plan: Plan) -> str:
    return f"{seek(plan)}\n{seek_plan.batch_function(plan, *_listing(plan))}"


def total(plan: Plan) -> str:
    count = _counting(plan, f"{plan.rows}.order_by(None).limit({CAP + 1:_})")
    return _importing(seek_plan.total_function(plan, count, _listing(plan)[1]))


def more(plan: Plan) -> str:
    run, parameters = _listing(plan)
    found = run.format(f"{plan.rows}.offset(start).limit(size + 1)")
    return seek_plan.more_function(plan, found, parameters)


def whole_count(plan: Plan) -> str:
    return _importing(f"total = {_counting(plan, f'{plan.rows}.order_by(None)')}\n{page(plan)}")


def page(plan: Plan) -> str:
    return "page = " + _listing(plan)[0].format(f"{plan.rows}.offset(start).limit(size)")


def unpaged(draft: Draft, subject: Spot) -> None:
    draft.append(subject, ".limit(None).offset(None)")


def row_values(draft: Draft, test: Spot) -> None:
    assert isinstance(test.node, facts.Compare)
    maker = draft.library(test, "tuple_", "sqlalchemy", "sqlmodel")
    seek_columns.as_row_value(draft, test.child(test.node.operands[0]), maker)


def paged_load(load: Spot, name: str | None, start: str, stop: str) -> tuple[Spot, str]:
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


def _query_in(load: Spot) -> Spot:
    spot = load
    while True:
        node, call = spot.node, spot.method_call
        if isinstance(node, facts.Await):
            spot = spot.child(node.value)
        elif not isinstance(node, facts.Call):
            break
        elif last_name(node) in _RUNNERS and node.args:
            return spot.child(node.args[0])
        elif call and call[1] in ("all", "scalars", "fetchall", "unique"):
            spot = call[0]
        elif last_name(node) == "list" and node.args:
            spot = spot.child(node.args[0])
        else:
            break
    # What is left is a `Query` only if it shows one of its own methods; a name may be a result.
    if not any(last_name(link.node) in ("query", "order_by", "filter") for link in spot.links()):
        raise Unfixable
    require(spot is not load)
    return spot
