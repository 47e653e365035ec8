"""Indexes in Alembic's migrations and beside the models."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pagelint.project.index import Index
from pagelint.project.migrated import Step, migrations, replay
from pagelint.project.schema import Model, Schema, TableIndex
from pagelint.project.symbols import (
    ClassInfo,
    FunctionInfo,
    ModuleInfo,
    Variable,
    argument,
    keyword,
    last_name,
)
from pagelint.source import facts
from pagelint.source.walk import walk

_WORDS = ("create_index", "drop_index", "create_unique_constraint", "drop_constraint")
_SQL_KEY = re.compile(r'"?(\w+)"?(?: (asc|desc))?', re.I)


def migrated(index: Index, schema: Schema) -> Iterator[tuple[Model, TableIndex]]:
    ranks = _ranks(index)
    paths = sorted(migrations(index, *_WORDS), key=lambda path: ranks.get(path, 0))
    return replay(step for path in paths for step in _steps(index, schema, index.module(path)))


def add_covering(index: Index, schema: Schema) -> None:
    """Flow must know of covering indexes. The other migrations can wait until a rule asks."""
    for module in index.modules():
        if "Index" in module.names or "sqlalchemy" in module.packages:
            _read_free_standing(index, schema, module)
    if any(migrations(index, "sql_include")):
        for model, made in list(migrated(index, schema)):
            model.indexes += [made] if made.include else []


def _read_free_standing(index: Index, schema: Schema, module: ModuleInfo) -> None:
    """`Index("name", Post.topic_id, Post.created.desc())` after the class."""
    for statement in module.body:
        call = statement.value if isinstance(statement, facts.Assign) else statement
        if isinstance(call, facts.Call) and last_name(call) == "Index":
            names = (index.resolve(module, n) for n in walk(call.args) if type(n) is facts.Name)
            keys = (
                one.key if isinstance(one, ClassInfo) else f"{one.scope.path}::{one.name}"
                for one in names
                if isinstance(one, ClassInfo | Variable)
            )
            if model := next(filter(None, map(schema.of_class, keys)), None):
                model.indexes.append(_index(index, module, call, call.args[1:]))


def _ranks(index: Index) -> dict[str, int]:
    """Each revision's place in the history."""
    paths, earlier = {}, {}
    for path in migrations(index, "down_revision"):
        module = index.module(path)
        own, down = (
            index.constant(module, found.value) if isinstance(found, Variable) else None
            for found in map(module.names.get, ("revision", "down_revision"))
        )
        paths[own], earlier[own] = path, down if isinstance(down, tuple) else (down,)
    later: dict[object, list[object]] = {}
    waiting = {own: len(paths.keys() & set(downs)) for own, downs in earlier.items()}
    for own, downs in earlier.items():
        for down in set(downs):
            later.setdefault(down, []).append(own)
    order = [own for own, count in waiting.items() if not count]
    for done in order:
        for own in later.get(done, ()):
            waiting[own] -= 1
            order += [] if waiting[own] else [own]
    return {paths[own]: rank for rank, own in enumerate(order)}


def _steps(index: Index, schema: Schema, module: ModuleInfo) -> Iterator[Step]:
    def text(node: facts.Node | None) -> str:
        if isinstance(node, facts.Call) and node.args:  # op.f("name")
            node = node.args[0]
        return str(index.constant(module, node) or "")

    upgrade = module.names.get("upgrade")
    batches: dict[str, str] = {}
    for node in walk(upgrade.node.body.get() if isinstance(upgrade, FunctionInfo) else ()):
        if isinstance(node, facts.With):
            for manager, target in zip(node.managers, node.targets, strict=True):
                if isinstance(manager, facts.Call) and last_name(manager) == "batch_alter_table":
                    batches[last_name(target)] = text(argument(manager, 0, "table_name"))
        elif isinstance(node, facts.Call) and last_name(node) in _WORDS:
            name = text(argument(node, 0, "index_name") or keyword(node, "constraint_name"))
            if last_name(node).startswith("drop"):
                yield Step(name)
                continue
            batch = batches.get(last_name(getattr(node.func, "value", None)))
            table = batch or text(argument(node, 1, "table_name"))
            columns = argument(node, 1 if batch else 2, "columns")
            if model := schema.by_table(table):
                made = _index(index, module, node, getattr(columns, "items", (node,)))
                yield Step(name, model, made)


def _index(
    index: Index, module: ModuleInfo, call: facts.Call, columns: Sequence[facts.Node]
) -> TableIndex:
    include = keyword(call, "postgresql_include") or keyword(call, "mssql_include")
    return TableIndex(
        tuple(map(_key, columns)),
        "unique" in last_name(call) or index.constant(module, keyword(call, "unique")) is True,
        tuple(map(_key, getattr(include, "items", ()))),
        any((k.name or "").endswith("_where") for k in call.keywords),
        module.site(call),
    )


def _key(node: facts.Node) -> str:
    if isinstance(node, facts.Attribute):
        return node.name
    if isinstance(node, facts.Constant):
        match = _SQL_KEY.fullmatch(str(node.value))
        return "-" * ((match[2] or "").lower() == "desc") + match[1] if match else ""
    name = last_name(node)
    if isinstance(node, facts.Call) and name in ("asc", "desc", "text", "column", "literal_column"):
        inner = _key(node.args[0] if node.args else getattr(node.func, "value", node.func))
        return inner and "-" * (name == "desc") + inner
    return ""
