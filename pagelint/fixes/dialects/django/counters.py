"""Bumps, recounts and reconciliations of a counter, in Django."""

from __future__ import annotations

from textwrap import indent

from pagelint.fixes.counters.definition import Program, Recount, by_lookup
from pagelint.fixes.counters.dialect import CounterDialect
from pagelint.fixes.counters.target import CounterColumn
from pagelint.fixes.dialects import conditions
from pagelint.fixes.draft import require
from pagelint.judge.counters.model import Definition
from pagelint.orms.django import managers
from pagelint.project.schema import Model, snake_case

_MODELS = "django.db.models"


def _rows(target: CounterColumn, model: Model) -> str:
    """A manager that hides no row."""
    index = target.draft.evidence.index
    cls = index.find_class(model.key)
    plain = cls is None or (model.complete and not managers.of_model(index, cls))
    return f"{target.model(model)}.{'objects' if plain else '_base_manager'}"


def _method(target: CounterColumn, name: str) -> tuple[str, str]:
    return ("await ", f"a{name}") if target.is_async else ("", name)


def _actual(recount: Recount) -> str:
    """The base managers hide no rows. What a default manager hides is among the conditions."""
    summed, distinct = recount.definition.summed, recount.definition.distinct
    if recount.by_key:
        link = f"{recount.definition.path.replace('.', '__') or recount.link}__pk"
        aggregate = f'Sum("{summed}")' if summed else 'Count("pk")'
        aggregate = f'Count("{distinct}", distinct=True)' if distinct else aggregate
        filters = ", ".join([*recount.conditions(by_lookup), f"{link}__in=ids"])
        rows = f"{recount.name(recount.child)}._base_manager.filter({filters})"
    else:
        link, relation = "pk", recount.relation.query_name or recount.relation.name
        only = " & ".join(recount.conditions(lambda one: by_lookup(one, f"{relation}__")))
        aggregate = f'Sum("{relation}__{summed}"' if summed else f'Count("{relation}"'
        aggregate = f'Count("{relation}__{distinct}", distinct=True' if distinct else aggregate
        aggregate += f", filter={only})" if only else ")"
        rows = f"{recount.name(recount.parent)}._base_manager.filter(pk__in=ids)"
    grouped = f'rows.order_by().values_list("{link}").annotate(n_={aggregate})'
    return f"rows = {rows}\nreturn dict({grouped})"


class DjangoCounters(CounterDialect):
    follows_paths = True
    is_new = "{row}._state.adding"
    registry = "from django.apps import apps", "apps.get_model"
    negation_keeps_null = True
    is_created = "created"

    def stored(self, target: CounterColumn) -> str:
        return f"{target.library('F', _MODELS)}({target.literal(target.field)})"

    def at_least(self, target: CounterColumn, value: str, floor: str) -> str:
        return f"{target.library('Greatest', f'{_MODELS}.functions')}({value}, {floor})"

    def or_else(self, target: CounterColumn, value: str, stand_in: int) -> str:
        return f"{target.library('Coalesce', f'{_MODELS}.functions')}({value}, {stand_in})"

    def assign(self, target: CounterColumn, key: str, value: str, many: bool = False) -> str:
        wait, update = _method(target, "update")
        if target.row and not target.is_named(target.parent):  # an import may be circular
            rows = f"{target.row}.__class__._base_manager"
        else:
            rows = _rows(target, target.parent)
        rows += f".filter(pk{'__in' * many}={key})" if key else ""
        return f"{wait}{rows}.{update}(\n    {target.field}={value}\n)"

    def reload(self, target: CounterColumn, row: str) -> str:
        index, wait, refresh = target.draft.evidence.index, *_method(target, "refresh_from_db")
        cls = index.find_class(target.parent.key)
        # A refresh makes an object with the other fields deferred, and reading those refreshes too.
        own = cls and any(index.member(cls, name) for name in ("__init__", "from_db", refresh))
        if own or not target.parent.complete:
            number = f"values_list({target.literal(target.field)}, flat=True)"
            rows = f"{row}.__class__._base_manager.{number}"
            return f"{row}.{target.field} = {wait}{rows}.{_method(target, 'get')[1]}(pk={row}.pk)"
        return f"{wait}{row}.{refresh}(fields=[{target.literal(target.field)}])"

    def recount(self, target: CounterColumn, definition: Definition, key: str, many: bool) -> str:
        child, text = target.child(definition), target.literal
        outer = f"{target.library('OuterRef', _MODELS)}({text('pk')})"
        if definition.link == "key" or definition.path:
            group = definition.path.replace(".", "__") or definition.key
            wanted = conditions.lookups(target, child, definition.conditions, _MODELS)
            wanted.append(f"{group}={outer}")
            rows = f"{_rows(target, child)}.filter({', '.join(wanted)})"
            counted = definition.summed or definition.distinct or "*"
        else:
            relation = target.parent.relations.get(definition.relation)
            require(
                relation and not (definition.conditions or definition.summed or definition.distinct)
            )
            assert relation is not None
            rows = f"{_rows(target, target.parent)}.filter(pk={outer})"
            group, counted = "pk", relation.query_name or relation.name
        function = target.library(definition.function.title(), _MODELS)
        steps = [rows, ".order_by()", f".values({text(group)})"]
        counted = text(counted) + ", distinct=True" * bool(definition.distinct)
        steps += [f".annotate(actual_={function}({counted}))", f".values({text('actual_')})"]
        lines = [
            f"{target.library('Coalesce', f'{_MODELS}.functions')}(",
            f"    {target.library('Subquery', _MODELS)}(",
            *(f"        {step}" for step in steps),
            "    ),",
            "    0,",
        ]
        if (
            target.field in target.parent.fields
            and target.parent.fields[target.field].kind != "integer"
        ):
            meta = f"{target.model(target.parent)}._meta"
            lines.append(f"    output_field={meta}.get_field({text(target.field)}),")
        return self.assign(target, key, "\n    ".join([*lines, ")"]), many)

    def on_delete(self, target: CounterColumn, definition: Definition) -> str:
        child = target.child(definition)
        require(definition.link == "key" and not target.is_async)
        require(target.is_named(child) and target.is_named(target.parent))
        receiver = target.library("receiver", "django.dispatch")
        signal = target.library("post_delete", f"{_MODELS}.signals")
        recount = self.recount(target, definition, f"instance.{definition.key}_id", False)
        return (
            f"@{receiver}({signal}, sender={target.model(child)})\n"
            f"def recount_{snake_case(target.parent.name)}_{target.field}(instance, **kwargs):\n"
            + indent(recount, "    ")
        )

    def migration(self, sql: str) -> str:
        return f"migrations.RunSQL(\n    {sql!r},\n    migrations.RunSQL.noop,\n)"

    def program(self, recount: Recount) -> Program:
        parent, field, definition = recount.name(recount.parent), recount.field, recount.definition
        names = sorted(
            ["Sum" if definition.summed else "Count", *["Q"] * bool(definition.conditions)]
        )
        imports = ["from django.db import router, transaction"]
        imports.append(f"from django.db.models import {', '.join(names)}")
        return Program(
            imports,
            "python manage.py shell -c 'from THIS_MODULE import reconcile; reconcile()'",
            "",
            batch=(
                f'rows = {parent}._base_manager.order_by("pk")\n'
                "if last is not None:\n"
                "    rows = rows.filter(pk__gt=last)\n"
                f'return dict(rows.values_list("pk", "{field}")[:size])'
            ),
            locked=(
                f'rows = {parent}._base_manager.filter(pk__in=ids).order_by("pk")'
                ".select_for_update()\n"
                f'return dict(rows.values_list("pk", "{field}"))'
            ),
            actual=_actual(recount),
            transaction=f"with transaction.atomic(router.db_for_write({parent})):",
            store=f"{parent}._base_manager.filter(pk=key).update({field}=new)",
        )
