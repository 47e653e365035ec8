"""The measured sizes of a project's tables, as pagelint-sizes.json has them, and their models."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from pagelint.project.schema import FOREIGN, Model, Relation, Schema

FILE_NAME = "pagelint-sizes.json"
VERSION = 1
# In the database benchmark, the first depth at which OFFSET doubles the time of a page.
LARGE = 10_000
_MOST_ROWS = 10**15
# A figure stays in the file until the measured one differs by this factor.
_DRIFT = 1.5


@dataclass(frozen=True, order=True)
class PerParent:
    """How many rows have one value of a foreign key."""

    column: str
    typical: int | None = None
    largest: int | None = None


@dataclass(frozen=True)
class TableSize:
    # "table", or "schema.table" outside the default schema.
    name: str
    rows: int
    keys: tuple[PerParent, ...] = ()

    def per_parent(self, column: str) -> PerParent | None:
        return next((key for key in self.keys if key.column.lower() == column.lower()), None)


@dataclass(frozen=True)
class Sizes:
    tables: tuple[TableSize, ...] = ()

    @cached_property
    def _by_name(self) -> dict[str, list[TableSize]]:
        found = defaultdict(list)
        for table in self.tables:
            found[_parts(table.name)[1]].append(table)
        return found

    def table(self, name: str) -> TableSize | None:
        """Of namesakes in several schemas, the largest, unless the name says which is meant."""
        schema, bare = _parts(name)
        found = self._by_name.get(bare, [])
        if schema:
            same = [table for table in found if _parts(table.name)[0] == schema]
            found = same or [table for table in found if not _parts(table.name)[0]]
        return max(found, key=lambda table: table.rows, default=None)

    def of_model(self, schema: Schema, key: str) -> TableSize | None:
        """The model's own table, or that of the nearest model that it inherits from."""
        model = schema[key]
        if key.startswith(FOREIGN) and not model.table:
            return self.table(model.name) or self._of_library(model.name)
        return next(filter(None, (self.table(one.table) for one in _lineage(schema, model))), None)

    def _of_library(self, name: str) -> TableSize | None:
        """A model out of sight, such as `User`, if just one table is called like "auth_user"."""
        names = [n for n in self._by_name if n.partition("_")[2].replace("_", "") == name.lower()]
        return self.table(names[0]) if name and len(names) == 1 else None

    def of_key(self, schema: Schema, key: str, field: str) -> PerParent | None:
        """The figures of a model's foreign key, in whichever inherited table has its column."""
        declared = schema[key].find_field(field)
        columns = (declared.column,) if declared else (field, f"{field}_id")
        tables = [self.of_model(schema, one.key) for one in _lineage(schema, schema[key])]
        found = (table.per_parent(column) for table in tables if table for column in columns)
        return next(filter(None, found), None)

    def of_relation(self, schema: Schema, key: str, relation: Relation) -> PerParent | None:
        """How many rows a to-many relation gives for one row of the model `key`."""
        if relation.through is None:
            is_reverse = relation.remote and relation.key
            return self.of_key(schema, relation.target, relation.key or "") if is_reverse else None
        parent = schema[key]
        if relation.through:
            lineage = {one.key for one in _lineage(schema, parent)}
            links = [f for f in schema[relation.through].fields.values() if f.target in lineage]
            return _largest([self.of_key(schema, relation.through, link.name) for link in links])
        # The ORM names the link table itself.
        other = schema[relation.target]
        owner, name = (other, relation.back) if relation.remote else (parent, relation.name)
        first, second = (other, parent) if relation.remote else (parent, other)
        pair = f"{first.table}_{second.table}"
        names = [f"{one.table}_{name}" for one in _lineage(schema, owner)]
        table = next(filter(None, map(self.table, [*names, pair, f"{pair}_through"])), None)
        side = "to" if relation.remote else "from"
        stems = [stem for one in _lineage(schema, parent) for stem in (one.name, one.table)]
        columns = [f"{prefix}{stem}_id" for prefix in ("", f"{side}_") for stem in stems]
        return next(filter(None, map(table.per_parent, columns)), None) if table else None


def _parts(name: str) -> tuple[str, str]:
    schema, _, table = name.lower().replace('"', "").replace("`", "").rpartition(".")
    return schema, table


def _lineage(schema: Schema, model: Model) -> list[Model]:
    bases = (schema.models.get(key) for key in model.bases)
    return [model, *(base for base in bases if base and not base.abstract)]


def _largest(found: list[PerParent | None]) -> PerParent | None:
    return max(filter(None, found), key=lambda key: key.largest or key.typical or 0, default=None)


# The file


class DamagedError(ValueError):
    """The message names the cause."""


def parse(data: bytes) -> Sizes:
    try:
        document = json.loads(data, object_pairs_hook=_without_repeats)
    except DamagedError:
        raise
    except (ValueError, RecursionError) as error:
        raise DamagedError(f"it is not JSON ({error})") from None
    version = document.get("version") if isinstance(document, dict) else None
    if type(version) is int and version > VERSION:
        raise DamagedError(f"it has format {version}; upgrade pagelint to read it")
    top = _members(document, "the file", ("version", "tables"))
    if top.get("version") != VERSION:
        raise DamagedError(f'it must have "version": {VERSION}')
    tables = _members(top.get("tables"), '"tables"')
    return Sizes(tuple(_table(name.strip(), tables[name]) for name in sorted(tables)))


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for name, value in pairs:
        if name in found:
            raise DamagedError(f"{json.dumps(name)} is given twice")
        found[name] = value
    return found


def _members(value: object, where: str, known: tuple[str, ...] = ()) -> dict[str, object]:
    if not isinstance(value, dict):
        raise DamagedError(f"{where} must be an object, as in {{...}}")
    if not known:
        return value
    members = {name.strip().lower().replace("-", "_"): item for name, item in value.items()}
    for name in members.keys() - set(known):
        expected = " or ".join(map(json.dumps, known))
        raise DamagedError(f"{where} has the unknown key {json.dumps(name)}; expected {expected}")
    return members


def _number(value: object, where: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < _MOST_ROWS:
        raise DamagedError(f"{where} must be a number of rows, not {json.dumps(value)[:40]}")
    return round(value)


def _table(name: str, value: object) -> TableSize:
    where = f"table {json.dumps(name)}"
    if not isinstance(value, dict):
        return TableSize(name, _number(value, where))
    members = _members(value, where, ("rows", "per_parent"))
    keys = []
    for column, given in _members(members.get("per_parent", {}), f"{where}'s keys").items():
        place = f"column {json.dumps(column)} of {where}"
        pair = given if isinstance(given, dict) else {"largest": given}
        figures = _members(pair, place, ("typical", "largest"))
        numbers = {word: _number(n, place) for word, n in figures.items() if n is not None}
        keys.append(PerParent(column.strip(), **numbers))
    rows = _number(members.get("rows"), f'"rows" of {where}')
    return TableSize(name, rows, tuple(sorted(keys, key=lambda key: key.column)))


def updated(old: Sizes, measured: Iterable[TableSize]) -> Sizes:
    """Rounded so that the file rarely changes. What was not measured, as by hand, stays."""
    tables = {table.name: table for table in old.tables}
    for table in measured:
        before = tables.get(table.name)
        keys = {key.column: key for key in before.keys} if before else {}
        for key in table.keys:
            was = keys.get(key.column, PerParent(key.column))
            figures = _settled(was.typical, key.typical), _settled(was.largest, key.largest)
            keys[key.column] = PerParent(key.column, *figures)
        rows = _settled(before.rows if before else None, table.rows) or 0
        tables[table.name] = TableSize(table.name, rows, tuple(keys[c] for c in sorted(keys)))
    return Sizes(tuple(tables[name] for name in sorted(tables)))


def _settled(old: int | None, new: int | None) -> int | None:
    """One significant digit, unless the old figure is still near."""
    if new is None or (old is not None and old / _DRIFT <= new <= old * _DRIFT):
        return old
    return int(float(f"{new:.1g}"))


def render(sizes: Sizes) -> bytes:
    """One line for each table, so that a change is easy to review and to merge."""
    lines = []
    for table in sorted(sizes.tables, key=lambda table: table.name):
        entry: dict[str, object] = {"rows": table.rows}
        if table.keys:
            entry["per_parent"] = {
                key.column: {
                    word: number
                    for word, number in (("typical", key.typical), ("largest", key.largest))
                    if number is not None
                }
                for key in sorted(table.keys, key=lambda key: key.column)
            }
        lines.append(f"\n    {json.dumps(table.name)}: {json.dumps(entry)}")
    return f'{{\n  "version": {VERSION},\n  "tables": {{{",".join(lines)}\n  }}\n}}\n'.encode()
