"""Adds what CREATE TABLE, CREATE INDEX and ALTER TABLE declare to the schema.

The schema is built on every run, and importing sqlglot takes longer than all of a warm one. So
these statements, of which only names and a few keywords matter, are read from their tokens.
"""

from __future__ import annotations

import re

from pagelint.orms.common import kind_of
from pagelint.orms.sql import literals
from pagelint.orms.sql.tokens import Words, statements
from pagelint.project.index import Index
from pagelint.project.schema import FOREIGN, Field, Model, Schema, TableIndex
from pagelint.source.places import Span

_CONSTRAINTS = ("CONSTRAINT", "PRIMARY", "UNIQUE", "FOREIGN", "CHECK", "EXCLUDE", "LIKE")
_MYSQL_INDEXES = ("KEY", "INDEX", "FULLTEXT", "SPATIAL")
_ACTIONS = {"CASCADE": "CASCADE", "NULL": "SET_NULL", "RESTRICT": "RESTRICT"}


def field_of(model: Model, column: str) -> Field | None:
    """The field for a column, whose name SQL may write in any case."""
    column = column.lower()
    return next((f for f in model.fields.values() if f.column.lower() == column), None)


def declare(index: Index, schema: Schema) -> None:
    has_models = bool(schema.models)
    found = [
        (Words.of(tokens), site)
        for sql, site in literals.definitions(index)
        for tokens in statements(sql, "")
        if tokens[0].key in ("CREATE", "ALTER")
    ]
    created = []
    for words, site in found:
        place = words.skip(1, "UNLOGGED")
        # Beside an ORM, the tables that migrations make by hand are copies and former states.
        passing = has_models and re.search(r"(^|/)(migrations|alembic)/", site.path)
        if words.keys[0] == "CREATE" and words.key(place) == "TABLE" and not passing:
            name, place = words.name(place + 1)
            if name and words.key(place) == "(" and schema.by_table(name) is None:
                model = Model(f"{site.path}::table {name.lower()}", name, "sql", name, site=site)
                schema.add([model])
                created.append((model, words.listed(place), site))
    for model, parts, site in created:
        for part in sorted(parts, key=_is_constraint):
            _add_part(schema, model, part, site)
    for words, site in found:
        if words.keys[:2] == ["ALTER", "TABLE"]:
            _alter(schema, words, site)
    for words, site in found:
        if words.keys[0] == "CREATE" and words.key(words.skip(1, "UNIQUE")) == "INDEX":
            _create_index(schema, words, site)


def _is_constraint(part: Words) -> bool:
    if part.keys[0] not in _MYSQL_INDEXES:
        return part.keys[0] in _CONSTRAINTS
    # `KEY name (column)`, but a column may be called so too: `key VARCHAR(20)`.
    listed = part.listed(0) if "(" in part.keys[1:4] else []
    return bool(listed) and not listed[0].keys[0].isdigit() and not part.after("CHECK")


def _add_part(schema: Schema, model: Model, part: Words, site: Span) -> None:
    if _is_constraint(part):
        _add_constraint(schema, model, part, site)
    elif name := part.tokens[0].name:
        model.fields.setdefault(name.lower(), _column(schema, name, part, site))
    else:
        model.complete = False


def _column(schema: Schema, name: str, part: Words, site: Span) -> Field:
    type_name = part.key(1)
    kind = "integer" if "SERIAL" in type_name else kind_of(type_name.replace("REAL", "FLOAT"))
    primary = part.after("PRIMARY", "KEY") > 0
    column = Field(name.lower(), name, kind, primary, declared_as=type_name.lower(), site=site)
    column.type_name, column.enumerated = type_name.lower(), type_name == "ENUM"
    column.unique = primary or part.after("UNIQUE") > 0
    column.null = not primary and not part.after("NOT", "NULL")
    if (place := part.after("DEFAULT")) and part.key(place) not in ("", "NULL"):
        inner = part.groups[place]
        value = (inner[0].key if len(inner) == 1 else part.keys[place]).strip("'")
        column.has_default = True
        if value.startswith(("NOW", "CURRENT_")):
            column.filled_by = "database clock"
        elif "UUID" in value:
            column.filled_by = "random"
        literal = int(value) if re.fullmatch(r"[0-9]{1,19}", value) else None
        column.default = {"TRUE": True, "FALSE": False}.get(value, literal)
    _refer(schema, column, part)
    return column


def _refer(schema: Schema, column: Field, part: Words) -> None:
    if place := part.after("REFERENCES"):
        table = part.name(place)[0]
        target = schema.by_table(table)
        column.target = target.key if target else FOREIGN + table.lower()
        if place := part.after("ON", "DELETE"):
            column.on_delete = _ACTIONS.get(part.key(part.skip(place, "SET")), "")


def _add_constraint(schema: Schema, model: Model, part: Words, site: Span) -> None:
    kind = part.key(2 if part.keys[0] == "CONSTRAINT" else 0)
    names = _sort_keys(model, part.listed(0))
    columns = [model.fields[n.lstrip("-")] for n in names if n.lstrip("-") in model.fields]
    if kind == "LIKE":
        model.complete = False
    elif kind == "FOREIGN" and len(columns) == 1 and model.orm == "sql":
        _refer(schema, columns[0], part)
    elif kind == "PRIMARY" and model.orm == "sql":
        for column in columns:
            column.primary, column.null = True, False
            column.unique = column.unique or len(names) == 1
    if names and (kind in ("UNIQUE", "KEY", "INDEX") or (kind == "PRIMARY" and len(names) > 1)):
        model.indexes.append(TableIndex(names, kind in ("UNIQUE", "PRIMARY"), site=site))


def _sort_keys(model: Model, keys: list[Words]) -> tuple[str, ...]:
    names = []
    for key in keys:
        # Parentheses after a name make it a function, or a prefix of a column in MySQL.
        plain = "(" not in key.keys and all(token.name for token in key.tokens)
        column = field_of(model, key.tokens[0].name) if plain else None
        names.append(("-" if "DESC" in key.keys else "") + column.name if column else "")
    return tuple(names)


def _alter(schema: Schema, words: Words, site: Span) -> None:
    name, place = words.name(2)
    model = schema.by_table(name)
    # An ORM's model already shows what its migrations have done to the table.
    if model is None or model.orm != "sql":
        return
    for action in words.split(place):
        if action.keys[0] == "ADD":
            for part in action.split(action.skip(1, "COLUMN", "IF", "NOT", "EXISTS")):
                _add_part(schema, model, part, site)


def _create_index(schema: Schema, words: Words, site: Span) -> None:
    name, place = words.name(words.after("ON") or len(words.keys))
    model = schema.by_table(name)
    if model is None or not (names := _sort_keys(model, words.listed(place))):
        return
    included = words.after("INCLUDE")
    include = _sort_keys(model, words.listed(included)) if included else ()
    unique, partial = words.keys[1] == "UNIQUE", words.after("WHERE") > 0
    model.indexes.append(TableIndex(names, unique, include, partial, site))
