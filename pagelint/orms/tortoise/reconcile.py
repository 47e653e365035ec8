"""Tortoise's part of a reconciliation."""

from __future__ import annotations

from pagelint.fixes.recount import Recount, Spelling, by_lookup


def _actual(recount: Recount) -> str:
    """A plain `QuerySet` hides no rows. What a manager hides is among the conditions."""
    if recount.by_key:
        link, summed = f"{recount.link.removesuffix('_id')}_id", recount.definition.summed
        figure = f'Sum("{summed}")' if summed else f'Count("{link}")'
        filters = recount.conditions(lambda one: by_lookup(one, not_equal="__not"))
        rows = f"QuerySet({recount.name(recount.child)})"
    else:
        link, figure, filters = recount.key, f'Count("{recount.relation.name}")', []
        rows = f"QuerySet({recount.name(recount.parent)})"
    return (
        f"rows = {rows}.filter({', '.join([*filters, f'{link}__in=ids'])})\n"
        f'rows = rows.annotate(n_={figure}).group_by("{link}").order_by("{link}")\n'
        f'return dict(await rows.values_list("{link}", "n_"))'
    )


def spell(recount: Recount) -> Spelling:
    parent, field, key = recount.name(recount.parent), recount.field, recount.key
    imports = ["from tortoise.expressions import Q"] * bool(recount.definition.conditions) + [
        f"from tortoise.functions import {'Sum' if recount.definition.summed else 'Count'}",
        "from tortoise.queryset import QuerySet",
        "from tortoise.transactions import in_transaction",
    ]
    return Spelling(
        imports,
        "await reconcile()  # after Tortoise.init",
        "",
        batch=(
            f'rows = QuerySet({parent}).order_by("{key}")\n'
            "if last is not None:\n"
            f"    rows = rows.filter({key}__gt=last)\n"
            f'return dict(await rows.limit(size).values_list("{key}", "{field}"))'
        ),
        locked=(
            f'rows = QuerySet({parent}).filter({key}__in=ids).order_by("{key}")\n'
            f"return {{row.pk: row.{field} for row in await rows.select_for_update()}}"
        ),
        actual=_actual(recount),
        transaction=f"async with in_transaction({parent}._meta.default_connection):",
        store=f"await QuerySet({parent}).filter({key}=key).update({field}=new)",
        is_async=True,
    )
