"""How a model declares an index."""

from __future__ import annotations

from collections.abc import Sequence

from pagelint.flow.query import Order
from pagelint.project.schema import Model


def declaration(model: Model, name: str, keys: Sequence[Order], include: Sequence[str]) -> str:
    """Empty where only SQL can say it."""
    if include:
        return ""
    parts = []
    for key in keys:
        nulls = f'nulls="{key.nulls}"' if key.nulls else ""
        direction = f".{'desc' if key.descending else 'asc'}({nulls})"
        parts.append(f"{model.name}.{key.column}{direction if key.descending or nulls else ''}")
    return f'# After {model.name}:\n{model.name}.add_index({", ".join(parts)}, name="{name}")\n'
