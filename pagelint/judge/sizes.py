"""How many rows a query's set has, by the project's measured table sizes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.flow.values.query import Query
from pagelint.project.schema import Schema
from pagelint.project.sizes import FILE_NAME, PerParent, Sizes

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence


@dataclass(frozen=True, slots=True)
class Measured:
    """The size of a set: its table's, or that of the largest parent if it is one parent's."""

    rows: int
    large: bool
    # No other filter narrows it, so `rows` is its size and not just a bound.
    exact: bool
    # A clause with the figure and where it comes from.
    reason: str

    def about(self, rows: int | None = None) -> str:
        """ "about 400,000", or "up to about 400,000"; of `rows` if that is given."""
        number = self.rows if rows is None else int(float(f"{rows:.2g}"))
        return f"{'' if self.exact else 'up to '}about {number:,}"

    def walked(self, batch: int) -> int:
        """The rows examined by a walk through the set with a growing OFFSET."""
        full = self.rows // batch
        return batch * full * (full + 1) // 2 + self.rows


def measure(evidence: Evidence, query: Query) -> Measured | None:
    """None if the sizes don't tell. Limits and unique keys are for the caller to consider."""
    sizes, schema, threshold = evidence.knowledge.sizes, evidence.schema, evidence.knowledge.large
    table = sizes.of_model(schema, query.model) if sizes.tables else None
    if table is None or query.combined:
        return None
    name = f"`{schema[query.model].name or table.name}`"
    parents = list(_parents(sizes, schema, query))
    # A relation through a link table holds the set to its parent without a filter.
    linked = query.parent and schema[query.parent.model].relations.get(query.parent.relation)
    others = len(query.filters) - len(parents) + bool(linked and linked.key is None)
    exact = others <= 0 and not (query.opaque or query.distinct or query.group or query.inner)
    rows, said = table.rows, f"{FILE_NAME} has about {table.rows:,} {name} rows"
    largest = [key.largest for key in parents if key and key.largest is not None]
    typical = [key.typical for key in parents if key and key.typical is not None]
    if largest and min(largest) < rows:
        rows = min(largest)
        said = f"{FILE_NAME} has about {rows:,} {name} rows for the largest parent"
    elif parents and not largest and rows >= threshold:
        # Without its largest parent, a set can be shown to be large but not to be small.
        if not typical or min(typical) < threshold:
            return None
        rows = min(typical)
        said = f"{FILE_NAME} has about {rows:,} {name} rows for a typical parent"
    if rows < threshold and not parents and not _joins_only_small(evidence, query):
        return None
    return Measured(rows, rows >= threshold, exact and len(parents) <= 1, said)


def _parents(sizes: Sizes, schema: Schema, query: Query) -> Iterator[PerParent | None]:
    """The figures of each parent that the query is held to; None for one that has none."""
    model, parent = schema[query.model], query.parent
    own = schema[parent.model].relations.get(parent.relation) if parent else None
    if parent:
        yield sizes.of_relation(schema, parent.model, own) if own else None
    for held in query.filters:
        if held.op != "=" or held.operand is None or held.operand.column:
            continue
        first, _, rest = held.column.partition(".")
        field, relation = model.find_field(first), model.find_relation(first)
        if own and first in (own.key, own.back):
            continue
        if rest and not (relation and rest in ("pk", *schema[relation.target].primary_key)):
            yield from [None] if relation else []
        elif relation and relation.through is not None:
            back = schema[relation.target].relations.get(relation.back or "")
            yield sizes.of_relation(schema, relation.target, back) if back else None
        elif (key := sizes.of_key(schema, model.key, first)) or (field and field.target):
            yield key


def _joins_only_small(evidence: Evidence, query: Query) -> bool:
    """A small table that is joined to its many children costs what they do."""
    schema, knowledge = evidence.schema, evidence.knowledge
    paths = [*query.joins, *(one.path for one in query.annotations if one.function)]
    joined = [path for path in query.joins if path in schema.models]
    joined += [r.target for path in paths for r in schema.follow(query.model, path) if r.many]
    tables = (knowledge.sizes.of_model(schema, key) for key in joined)
    return all(table is not None and table.rows < knowledge.large for table in tables)
