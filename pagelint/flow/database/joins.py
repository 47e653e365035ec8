"""Which of a query's joins repeat its rows.

One row of a table *determines* a row of another if each field of one of the other's unique keys
is held to a value, or equal to a column of a table that is determined already. A table that is
not determined can match several times, and so repeats the first table's rows.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from pagelint.flow.database.keys import keys_of
from pagelint.flow.values.query import Annotation, Condition, Join, Query
from pagelint.project.schema import FOREIGN, Relation, Schema
from pagelint.source.places import Span


@dataclass(frozen=True, slots=True)
class Fanout:
    """A table that can have several rows for one of another's."""

    join: Join
    # Filters hold the rest of a unique key, so that one row matches at most.
    pinned: bool
    # The schema and the conditions are in sight; else there may be a key that pins it.
    certain: bool


def along(schema: Schema, source: str, key: str, relation: Relation, name: str, site: Span) -> Join:
    """The join, to be called `name`, that follows a relation of table `source`, a `key`."""
    ours = (schema[key].primary_key or ("id",))[0]
    theirs = (schema[relation.target].primary_key or ("id",))[0]
    join = Join(name, relation.target, site=site, known=not relation.conditional)
    if relation.generic and relation.many:
        join.equal, join.held = ((f"{name}:object_id", f"{source}:{ours}"),), ("content_type",)
    elif relation.through is not None:
        pass  # the link table lets any row of one side go with any of the other
    elif relation.remote:
        join.equal = ((f"{name}:{relation.key or '?'}", f"{source}:{ours}"),)
        if not relation.many:
            join.equal += ((f"{name}:{theirs}", f"{source}:?{relation.name}"),)
    else:
        join.equal = ((f"{name}:{theirs}", f"{source}:{relation.key or '?'}"),)
    return join


def added(schema: Schema, main: str, before: list[Join], join: Join) -> tuple[Join, ...]:
    """The joins with one more, where tables go by their models' keys and aliases are lost."""
    if join.model != main and all(other.name != join.name for other in before):
        return (*before, join)
    tables = {column.rpartition(":")[0] for pair in join.equal for column in pair}
    if join.model == main and before and before[-1].name in tables and not before[-1].equal:
        # `query(Post).select_from(Topic).join(Post)` has each table once.
        return (*before[:-1], replace(before[-1], equal=join.equal))
    name = f"{join.name}#{len(before) + 1}"
    key = f"{join.name}:{(schema[join.model].primary_key or ('id',))[0]}"

    def renamed(column: str) -> str:
        # Which side of a self-join is the alias is lost too; take the one that repeats no row.
        own = column == key if tables == {join.name} else column.startswith(f"{join.name}:")
        return name + column.removeprefix(join.name) if own else column

    equal = tuple((renamed(left), renamed(right)) for left, right in join.equal)
    known = join.known and join.model == FOREIGN
    return (*before, replace(join, name=name, equal=equal, known=known))


def to_subquery(inner: Query, site: Span) -> Join:
    """One that groups or limits its rows is taken to be joined on what makes them distinct."""
    single = inner.group or inner.distinct or inner.limit or inner.shape in ("count", "aggregate")
    return Join(FOREIGN, FOREIGN, held=("id",) if single else (), known=bool(single), site=site)


def to_many(schema: Schema, query: Query) -> list[Fanout]:
    """The joined tables that can have several rows for one row of the query's own table."""
    if not query.joined:
        return []
    free = _undetermined(schema, query, {query.model}, (), filtered=True)
    return [
        Fanout(join, join not in free, _is_certain(schema, query, join))
        for join in _undetermined(schema, query, {query.model}, (), filtered=False)
    ]


def multipliers(schema: Schema, query: Query, annotation: Annotation) -> list[Fanout]:
    """The tables that make an aggregate read one and the same row several times in a group.

    There are none for `COUNT(*)`, which reads no table. The query's own table may be one.
    """
    tables = set(annotation.tables)
    if not query.joined or not tables or not tables <= {t.name for t in _tables(query)}:
        return []
    free = _undetermined(schema, query, tables, _grouped_by(schema, query), filtered=True)
    return [Fanout(join, False, _is_certain(schema, query, join)) for join in free]


def _grouped_by(schema: Schema, query: Query) -> list[str]:
    """The grouping columns. `annotate` on whole rows groups by the row."""
    whole = not query.group and query.shape not in ("count", "aggregate")
    found: list[str] = []
    for column in (query.model,) if whole else query.group:
        if column in schema.models or column == query.model:
            found += [f"{column}:{name}" for name in schema[column].primary_key or ("id",)]
        elif "." in column.rpartition(":")[2]:
            found.append(":".join(column.rsplit(".", 1)))
        else:
            found += [_qualified(query, column), f"{column}:id"]  # it may name a relation
    return found


def _qualified(query: Query, column: str) -> str:
    return column if ":" in column else f"{query.model}:{column}"


def _tables(query: Query) -> list[Join]:
    return [Join(query.model, query.model, site=query.origin), *query.joined]


def _undetermined(
    schema: Schema, query: Query, start: set[str], given: Iterable[str], filtered: bool
) -> list[Join]:
    """The tables that rows of `start` and values of the columns `given` leave open."""
    tables, fixed = _tables(query), set(given)
    equal = [pair for join in query.joined for pair in join.equal]
    # A filter that only some branches apply mostly comes with the join that it pins.
    conditions = query.filters + query.optional
    for condition in conditions:
        column, operand = _qualified(query, condition.column), condition.operand
        if condition.op == "=" and operand and operand.column:
            equal.append((column, _qualified(query, operand.column)))
        elif filtered and holds_one(condition):
            fixed.add(column)
    if filtered:
        fixed.update(f"{join.name}:{name}" for join in tables for name in join.held)
    equal += [(right, left) for left, right in equal]
    done = set(start)
    while True:
        before = len(done) + len(fixed)
        fixed.update(a for a, b in equal if b in fixed or b.rpartition(":")[0] in done)
        for table in tables:
            keys = [key.fields for key in keys_of(schema[table.model]) if filtered or key.strict]
            if any(all(f"{table.name}:{name}" in fixed for name in key) for key in keys) or (
                filtered and _is_absent(schema, table, conditions)
            ):
                done.add(table.name)
        if len(done) + len(fixed) == before:
            return [table for table in tables if table.name not in done]


def holds_one(condition: Condition) -> bool:
    """Whether the condition leaves its column one value."""
    operand = condition.operand
    if operand is None:
        return False
    if condition.op == "in":
        return operand.single
    return operand.constant is True if condition.op == "null" else condition.op == "="


def _is_absent(schema: Schema, join: Join, conditions: tuple[Condition, ...]) -> bool:
    """Whether only rows without a match are kept: `LEFT JOIN b ... WHERE b.id IS NULL`."""
    for condition in conditions:
        table, _, name = condition.column.rpartition(":")
        if table == join.name and condition.op == "null" and holds_one(condition):
            field = schema[join.model].fields.get(name)
            if field is None or not field.null or any(condition.column in p for p in join.equal):
                return True
    return False


def _is_certain(schema: Schema, query: Query, join: Join) -> bool:
    declared = bool(schema[join.model].fields)
    return declared and not query.opaque and all(other.known for other in query.joined)
