"""How a model declares an index."""

from __future__ import annotations

from collections.abc import Sequence

from pagelint.flow.query import Order
from pagelint.project.schema import Model


def declaration(model: Model, name: str, keys: Sequence[Order], include: Sequence[str]) -> str:
    """Empty where only SQL can say it."""
    if include or any(key.descending or key.nulls for key in keys):
        return ""
    fields = [model.fields[key.column] for key in keys]
    names = [f.name if not f.target or f.name.endswith("_id") else f"{f.name}_id" for f in fields]
    listed = ", ".join(f'"{field}"' for field in names)
    return (
        "from tortoise.indexes import Index\n\n"
        f'# In {model.name}.Meta.indexes:\nIndex(fields=[{listed}], name="{name}")\n'
    )
