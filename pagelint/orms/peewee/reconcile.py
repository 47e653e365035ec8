"""Peewee's part of a reconciliation."""

from __future__ import annotations

from pagelint.fixes.recount import Recount, RefusedError, Spelling, by_operator
from pagelint.flow.query import Condition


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
    figure = f"fn.SUM({child}.{summed})" if summed else f"fn.COUNT({link}).coerce(False)"
    steps = "".join(f"rows = rows.where({one})\n" for one in recount.conditions(comparison))
    return (
        f"{start}rows = {child}.select({link}, {figure})\n"
        f"{steps}rows = rows.where({link}.in_(ids)).group_by({link})\n"
        "return dict(list(rows.tuples()))"
    )


def spell(recount: Recount) -> Spelling:
    parent = recount.name(recount.parent)
    key, field = f"{parent}.{recount.key}", f"{parent}.{recount.field}"
    return Spelling(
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
