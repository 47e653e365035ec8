"""Django's part of a reconciliation."""

from __future__ import annotations

from pagelint.fixes.recount import Recount, Spelling, by_lookup

# The import and the function that give a model by its app and name.
REGISTRY = "from django.apps import apps", "apps.get_model"


def _actual(recount: Recount) -> str:
    """The base managers hide no rows. What a default manager hides is among the conditions."""
    summed = recount.definition.summed
    if recount.by_key:
        link, figure = f"{recount.link}__pk", f'Sum("{summed}")' if summed else 'Count("pk")'
        filters = ", ".join([*recount.conditions(by_lookup), f"{link}__in=ids"])
        rows = f"{recount.name(recount.child)}._base_manager.filter({filters})"
    else:
        link, relation = "pk", recount.relation.query_name or recount.relation.name
        only = " & ".join(recount.conditions(lambda one: by_lookup(one, f"{relation}__")))
        figure = f'Sum("{relation}__{summed}"' if summed else f'Count("{relation}"'
        figure += f", filter={only})" if only else ")"
        rows = f"{recount.name(recount.parent)}._base_manager.filter(pk__in=ids)"
    return (
        f'rows = {rows}\nreturn dict(rows.order_by().values_list("{link}").annotate(n_={figure}))'
    )


def spell(recount: Recount) -> Spelling:
    parent, field, definition = recount.name(recount.parent), recount.field, recount.definition
    names = sorted(["Sum" if definition.summed else "Count", *["Q"] * bool(definition.conditions)])
    imports = ["from django.db import router, transaction"]
    imports.append(f"from django.db.models import {', '.join(names)}")
    return Spelling(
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
            f'rows = {parent}._base_manager.filter(pk__in=ids).order_by("pk").select_for_update()\n'
            f'return dict(rows.values_list("pk", "{field}"))'
        ),
        actual=_actual(recount),
        transaction=f"with transaction.atomic(router.db_for_write({parent})):",
        store=f"{parent}._base_manager.filter(pk=key).update({field}=new)",
    )
