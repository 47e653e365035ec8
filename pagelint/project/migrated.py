"""The indexes that migrations leave behind, in no migration tool's terms."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from pagelint.project.index import Index
from pagelint.project.schema import Model, TableIndex


@dataclass(slots=True)
class Step:
    """The index called `name` is created, renamed, or else dropped."""

    name: str
    model: Model | None = None
    created: TableIndex | None = None
    renamed: str = ""


def migrations(index: Index, *words: str) -> Iterator[str]:
    """The migration files that hold any of the words."""
    for path in index.layout.python:
        if not {"migrations", "alembic"}.isdisjoint(path.split("/")[:-1]):
            text = index.sources.text(path).text
            if any(word in text for word in words):
                yield path


def replay(steps: Iterable[Step]) -> Iterator[tuple[Model, TableIndex]]:
    """What is left after the steps, apart from what the models declare too."""
    left: dict[str, tuple[Model, TableIndex]] = {}
    for number, step in enumerate(steps):
        if step.model and step.created:
            left[step.name or str(number)] = step.model, step.created
        elif (old := left.pop(step.name, None)) and step.renamed:
            left[step.renamed] = old
    for model, made in left.values():
        fields, include = _fields(model, made.fields), _fields(model, made.include)
        # Dropping a column drops its indexes.
        if fields is not None and include is not None:
            known = {(own.fields, own.include) for own in model.indexes}
            if (fields, include) not in known:
                yield model, replace(made, fields=fields, include=include)


def _fields(model: Model, names: tuple[str, ...]) -> tuple[str, ...] | None:
    found = []
    for name in names:
        field = model.find_field(name.lstrip("-"))
        if name and field is None:
            return None
        found.append(f"{'-' * name.startswith('-')}{field.name}" if field else "")
    return tuple(found)
