"""Bumps, recounts and reconciliations of a counter, in Peewee."""

from __future__ import annotations

from pagelint.fixes.counters.definition import Program, Recount, RefusedError, by_operator
from pagelint.fixes.counters.dialect import CounterDialect
from pagelint.fixes.counters.target import CounterColumn
from pagelint.fixes.dialects import conditions
from pagelint.fixes.draft import require
from pagelint.flow.values.query import Condition
from pagelint.judge.counters.model import Definition


def _actual(recount: Recount) -> str:
    if recount.by_key:
        child, start = recount.name(recount.child), ""
        link = f"{child}.{recount.link}"
    else:
        child, link, parent = "links", "link", recount.name(recount.parent)
        if recount.relation.target == recount.parent.key:
            raise RefusedError("the code does not show which end of its links is meant")
        start = (
            f"links = {parent}.{recount.relation.name}.through_model\n"
            f"link = links._meta.model_refs[{parent}][0]\n"
        )

    def comparison(condition: Condition) -> str:
        compared = f"{child}.{recount.own_column(condition)}"
        return by_operator(condition, compared, (".is_null()", ".is_null(False)"))

    summed = recount.definition.summed
    aggregate = f"fn.SUM({child}.{summed})" if summed else f"fn.COUNT({link}).coerce(False)"
    if distinct := recount.definition.distinct:
        aggregate = f"fn.COUNT({child}.{distinct}.distinct()).coerce(False)"
    steps = "".join(f"rows = rows.where({one})\n" for one in recount.conditions(comparison))
    return (
        f"{start}rows = {child}.select({link}, {aggregate})\n"
        f"{steps}rows = rows.where({link}.in_(ids)).group_by({link})\n"
        "return dict(list(rows.tuples()))"
    )


class PeeweeCounters(CounterDialect):
    is_new = "{row}.get_id() is None"
    is_created = "created"

    def stored(self, target: CounterColumn) -> str:
        return f"{target.model(target.parent)}.{target.field}"

    def at_least(self, target: CounterColumn, value: str, floor: str) -> str:
        """SQLite has no GREATEST."""
        return f"{target.library('Case', 'peewee')}(None, [({value} > {floor}, {value})], {floor})"

    def or_else(self, target: CounterColumn, value: str, stand_in: int) -> str:
        return f"{target.library('fn', 'peewee')}.COALESCE({value}, {stand_in})"

    def assign(self, target: CounterColumn, key: str, value: str, many: bool = False) -> str:
        require(target.ref is None or not target.is_async)
        parent = target.model(target.parent)
        wanted = f"{parent}.{target.key}" + (f".in_(list({key}))" if many else f" == {key}")
        where = f".where({wanted})" if key else ""
        return f"{parent}.update(\n    {target.field}={value}\n){where}.execute()"

    def reload(self, target: CounterColumn, row: str) -> str:
        fetched = f"{target.model(target.parent)}.get_by_id({row}.{target.key})"
        return f"{row}.{target.field} = {fetched}.{target.field}"

    def recount(self, target: CounterColumn, definition: Definition, key: str, many: bool) -> str:
        child = target.child(definition)
        require(definition.link in ("key", "many") and definition.key in child.fields)
        name, fn = target.model(child), target.library("fn", "peewee")
        wanted = [f"{name}.{definition.key} == {target.model(target.parent)}.{target.key}"]
        for one in definition.conditions:
            wanted.append(
                conditions.expression(target, child, one, ("is_null()", "is_null(False)"))
            )
        value = f"{fn}.COUNT({name}.{definition.key})"
        if definition.distinct:
            value = f"{fn}.COUNT({name}.{definition.distinct}.distinct())"
        if definition.summed:
            value = f"{fn}.COALESCE({fn}.SUM({name}.{definition.summed}), 0)"
        return self.assign(target, key, f"{name}.select({value}).where({', '.join(wanted)})", many)

    def program(self, recount: Recount) -> Program:
        parent = recount.name(recount.parent)
        key, field = f"{parent}.{recount.key}", f"{parent}.{recount.field}"
        return Program(
            ["from peewee import fn"],
            "reconcile()",
            "",
            batch=(
                f"rows = {parent}.select({key}, {field}).order_by({key})\n"
                "if last is not None:\n"
                f"    rows = rows.where({key} > last)\n"
                "return dict(list(rows.limit(size).tuples()))"
            ),
            locked=(
                f"rows = {parent}.select({key}, {field}).where({key}.in_(ids)).order_by({key})\n"
                f"if {parent}._meta.database.for_update:\n"
                "    rows = rows.for_update()\n"
                "return dict(list(rows.tuples()))"
            ),
            actual=_actual(recount),
            transaction=f"with {parent}._meta.database.atomic():",
            store=f"{parent}.update({{{field}: new}}).where({key} == key).execute()",
        )
