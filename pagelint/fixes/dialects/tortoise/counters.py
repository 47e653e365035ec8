"""Bumps, recounts and reconciliations of a counter, in Tortoise."""

from __future__ import annotations

from textwrap import indent

from pagelint.fixes.counters.definition import Program, Recount, by_lookup
from pagelint.fixes.counters.dialect import CounterDialect
from pagelint.fixes.counters.target import CounterColumn
from pagelint.fixes.dialects import conditions
from pagelint.fixes.draft import require
from pagelint.judge.counters.model import Definition

_EXPRESSIONS = "tortoise.expressions"


def _actual(recount: Recount) -> str:
    """A plain `QuerySet` hides no rows. What a manager hides is among the conditions."""
    if recount.by_key:
        link, summed = f"{recount.link.removesuffix('_id')}_id", recount.definition.summed
        aggregate = f'Sum("{summed}")' if summed else f'Count("{link}")'
        if distinct := recount.definition.distinct:
            aggregate = f'Count("{recount.child.fields[distinct].column}", distinct=True)'
        filters = recount.conditions(lambda one: by_lookup(one, not_equal="__not"))
        rows = f"QuerySet({recount.name(recount.child)})"
    else:
        link, aggregate, filters = recount.key, f'Count("{recount.relation.name}")', []
        rows = f"QuerySet({recount.name(recount.parent)})"
    return (
        f"rows = {rows}.filter({', '.join([*filters, f'{link}__in=ids'])})\n"
        f'rows = rows.annotate(n_={aggregate}).group_by("{link}").order_by("{link}")\n'
        f'return dict(await rows.values_list("{link}", "n_"))'
    )


class TortoiseCounters(CounterDialect):
    # `save()` writes a number into the statement, where minus a negative one would start a comment.
    minus = "+ -"
    is_new = "not {row}._saved_in_db"
    is_created = "created"

    def stored(self, target: CounterColumn) -> str:
        return f"{target.library('F', _EXPRESSIONS)}({target.literal(target.field)})"

    def assign(self, target: CounterColumn, key: str, value: str, many: bool = False) -> str:
        require(target.near is None or target.is_async)
        rows = f"{target.model(target.parent)}.filter(pk{'__in' * many}={key})"
        return f"await {rows}.update(\n    {target.field}={value}\n)"

    def reload(self, target: CounterColumn, row: str) -> str:
        return f"await {row}.refresh_from_db(fields=[{target.literal(target.field)}])"

    def recount(self, target: CounterColumn, definition: Definition, key: str, many: bool) -> str:
        """Tortoise has no correlated subquery, so each parent takes a count and an update."""
        child = target.child(definition)
        require(definition.link == "key" and definition.key in child.fields)
        require(target.ref is None or target.is_async)
        require(not definition.distinct)
        if not key:
            key, many = f"await {target.model(target.parent)}.all()", True
            key += f".values_list({target.literal(target.key)}, flat=True)"
        one = key
        if many:
            one = target.draft.fresh(target.ref, "parent_id") if target.ref else "parent_id"
        wanted = conditions.lookups(target, child, definition.conditions, _EXPRESSIONS)
        wanted.append(f"{definition.key.removesuffix('_id')}_id={one}")
        rows = f"await {target.model(child)}.filter({', '.join(wanted)})"
        value = f"{rows}.count()"
        if definition.summed:
            value = f"sum({rows}.values_list({target.literal(definition.summed)}, flat=True))"
        statement = self.assign(target, one, value)
        return f"for {one} in {key}:\n{indent(statement, '    ')}" if many else statement

    def program(self, recount: Recount) -> Program:
        parent, field, key = recount.name(recount.parent), recount.field, recount.key
        imports = ["from tortoise.expressions import Q"] * bool(recount.definition.conditions) + [
            f"from tortoise.functions import {'Sum' if recount.definition.summed else 'Count'}",
            "from tortoise.queryset import QuerySet",
            "from tortoise.transactions import in_transaction",
        ]
        return Program(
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
