"""Indexes in Django's migrations."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.orms.django.models import read_index
from pagelint.project.index import Index
from pagelint.project.migrated import Step, migrations, replay
from pagelint.project.schema import Model, Schema, TableIndex
from pagelint.project.symbols import Scope, Variable, argument, keyword, last_name
from pagelint.source import facts

_WORDS = ("Index", "Constraint")


def migrated(index: Index, schema: Schema) -> Iterator[tuple[Model, TableIndex]]:
    # An app's migrations are numbered, so their paths are in order.
    for_each_file = (_steps(index, schema, path) for path in migrations(index, *_WORDS))
    return replay(step for steps in for_each_file for step in steps)


def add_covering(index: Index, schema: Schema) -> None:
    """Flow must know of covering indexes. The others can wait until a rule asks."""
    if any(migrations(index, "include=[", "include=(")):
        for model, made in list(migrated(index, schema)):
            model.indexes += [made] if made.include else []


def _steps(index: Index, schema: Schema, path: str) -> Iterator[Step]:
    for cls in index.module(path).classes:
        operations = cls.names.get("operations")
        if isinstance(operations, Variable):
            for call in _operations(operations.value):
                yield from _step(index, schema, cls, call)


def _operations(listed: facts.Node | None) -> Iterator[facts.Call]:
    for call in listed.items if isinstance(listed, facts.Display) else ():
        if isinstance(call, facts.Call) and last_name(call) == "SeparateDatabaseAndState":
            yield from _operations(argument(call, 0, "database_operations"))
            # What is added to the state alone is taken to have been made by other means.
            state = _operations(argument(call, 1, "state_operations"))
            yield from (inner for inner in state if last_name(inner).startswith("Add"))
        elif isinstance(call, facts.Call):
            yield call


def _step(index: Index, schema: Schema, scope: Scope, call: facts.Call) -> Iterator[Step]:
    def text(node: facts.Node | None) -> str:
        return str(index.constant(scope, node) or "")

    kind = last_name(call)
    if kind.startswith(("AddIndex", "AddConstraint")):
        made = argument(call, 1, "index") or keyword(call, "constraint")
        model = schema.named(text(argument(call, 0, "model_name")), scope.path)
        if isinstance(made, facts.Call) and (created := read_index(index, scope, made)):
            yield Step(text(keyword(made, "name")), model, created)
    elif kind.startswith(("RemoveIndex", "RemoveConstraint")):
        yield Step(text(argument(call, 1, "name")))
    elif kind == "RenameIndex":
        yield Step(text(argument(call, 2, "old_name")), renamed=text(argument(call, 1, "new_name")))
