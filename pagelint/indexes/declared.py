"""A table's indexes, from its model and from the migrations."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint import orms
from pagelint.project.schema import Model, TableIndex

if TYPE_CHECKING:
    from pagelint.evidence import Evidence


def _migrated(evidence: Evidence) -> dict[str, list[TableIndex]]:
    found: dict[str, list[TableIndex]] = {}
    for orm in sorted({model.orm for model in evidence.schema.models.values()}):
        if reader := getattr(orms.part(orm, "indexes"), "migrated", None):
            for model, index in reader(evidence.index, evidence.schema):
                found.setdefault(model.key, []).append(index)
    return found


def indexes_of(evidence: Evidence, model: Model) -> list[TableIndex]:
    found = [TableIndex(model.primary_key, True, site=model.site)] if model.primary_key else []
    found += [
        TableIndex((name,), field.unique, site=field.site)
        for name, field in model.fields.items()
        if (field.indexed or field.unique) and not field.primary
    ]
    migrated = evidence.derived(_migrated)
    found += [index for key in (model.key, *model.bases) for index in migrated.get(key, ())]
    return [index for index in (*found, *model.indexes) if index.fields]


def keys_of(index: TableIndex) -> list[str]:
    return [name.lstrip("-") for name in index.fields]


def spelled(index: TableIndex) -> str:
    return f"`({', '.join(name or '...' for name in index.fields)})`"
