"""Seeks, capped totals, indexes and edits to a page, in raw SQL."""

from __future__ import annotations

import re

from pagelint.fixes.pages.dialect import PageDialect
from pagelint.fixes.pages.seek_plan import CAP, Key, Plan, nested
from pagelint.flow.values.query import Order


def _name(name: str) -> str:
    return name if re.fullmatch(r"\w+", name) else '"{}"'.format(name.replace('"', '""'))


def _sort_keys(keys: tuple[Key, ...]) -> str:
    return ", ".join(_name(key.column) + " DESC" * key.descending for key in keys)


def _source(plan: Plan, *more: str) -> str:
    held = [f"{_name(key.column)} = :{key.attribute}" for key in plan.held]
    where = f" WHERE {' AND '.join([*held, *more])}" if held or more else ""
    return f"FROM {_name(plan.table)}{where}"


class SqlPages(PageDialect):
    comment = "--"
    editable = False

    def seek(self, plan: Plan) -> str:
        keys = plan.keys
        test = nested(keys, lambda key, op: f"{_name(key.column)} {op} :{key.last}", "AND", "OR")
        if plan.one_way and len(keys) > 1:
            columns = ", ".join(_name(key.column) for key in keys)
            test = f"({columns}) {keys[0].past} ({', '.join(f':{key.last}' for key in keys)})"
        order = f"ORDER BY {_sort_keys(keys)} LIMIT {plan.size}"
        return (
            f"SELECT * {_source(plan)} {order};\n"
            "-- Then, with the values of the last row, until no row comes:\n"
            f"SELECT * {_source(plan, test)} {order};\n"
        )

    def batches(self, plan: Plan) -> str:
        return self.seek(plan)

    def index(self, plan: Plan) -> str:
        columns = _sort_keys((*plan.held, *plan.keys))
        return f"CREATE INDEX {_name(plan.index_name)} ON {_name(plan.table)} ({columns})"

    def total(self, plan: Plan) -> str:
        return (
            f"SELECT COUNT(*) FROM (SELECT 1 {_source(plan)} LIMIT {CAP + 1}) AS capped;\n"
            f'-- Show "{CAP:,}+" if it is above {CAP}.'
        )

    def more(self, plan: Plan) -> str:
        return f"{self.page(plan, ':size + 1')}\n-- There is more if it gives more than :size rows."

    def whole_count(self, plan: Plan) -> str:
        return f"SELECT COUNT(*) {_source(plan)};\n{self.page(plan)}"

    def page(self, plan: Plan, size: str = ":size") -> str:
        return (
            f"SELECT * {_source(plan)} ORDER BY {_sort_keys(plan.keys)} LIMIT {size} OFFSET :start;"
        )

    def ordering(self, model: str, order: tuple[Order, ...]) -> str:
        names = (_name(key.column.rpartition(":")[2]) + " DESC" * key.descending for key in order)
        return f"ORDER BY {', '.join(names)}"
