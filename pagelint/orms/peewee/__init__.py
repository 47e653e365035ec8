"""Peewee, with its `playhouse` extensions."""

from __future__ import annotations

from pagelint.flow.database import paging, rows
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Orm
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import Column, Row, Value, flags_of
from pagelint.flow.values.query import Condition, Eager, Query
from pagelint.orms.peewee import entry, hooks, models, queries, writes
from pagelint.project.index import Index
from pagelint.project.schema import Model, Relation, Schema
from pagelint.source import facts
from pagelint.source.places import Span


class Peewee(Orm):
    name = "peewee"
    packages = models.PACKAGES
    libraries = (entry.LIBRARY, writes.LIBRARY, hooks.LIBRARY)

    def declare(self, index: Index, schema: Schema) -> None:
        models.declare(index, schema)

    def model_attribute(self, frame: Frame, model: Model, name: str, site: Span) -> Value | None:
        if name in model.relations:
            return Column(model.key, name)
        field = model.fields.get(name) or (model.find_field(name) if name.endswith("_id") else None)
        return Column(model.key, field.name) if field else None

    def model_method(self, frame: Frame, model: Model, call: Call) -> Value | None:
        if call.name == "alias":  # its columns read as the model's own
            return frame.index.find_class(model.key)
        found = entry.model_method(frame, model.key, call)
        return found or writes.model_method(frame, model, call)

    def row_method(self, frame: Frame, row: Row, call: Call) -> Value | None:
        written = writes.row_method(frame, row, call)
        return written or self.model_method(frame, frame.schema[row.model], call)

    def related(
        self, frame: Frame, row: Row, relation: Relation, load: Eager | None, query: Query
    ) -> Value:
        query = query.but(style="select", order=())
        if load is not None:  # a prefetch has put a plain list in the query's place
            rows.note_lazy_load(frame, row, relation, True, query.site)
            return rows.result(frame, query)
        if relation.through is not None:
            return query

        def narrowed(base: Value) -> Query:
            assert isinstance(base, Query)
            return query.absorb(base).but(
                filters=query.filters + base.filters,
                optional=base.optional,
                eager=query.eager + base.eager,
                joins=base.joins,
                order=base.order,
                order_site=base.order_site,
                opaque=query.opaque or base.opaque,
            )

        return each(entry.all_rows(frame, relation.target, query.site), narrowed)

    def apply(self, frame: Frame, query: Query, call: Call) -> Value | None:
        written = writes.query_method(frame, query, call)
        handler = queries.METHODS.get(call.name)
        return written or (handler(frame, query, call) if handler else None)

    def query_attribute(self, frame: Frame, query: Query, name: str, site: Span) -> Value | None:
        return frame.index.find_class(query.model) if name == "model" else None

    def can_load(self, query: Query) -> bool:
        return query.style == "select"

    def keeps_rows(self, query: Query) -> bool:
        return query.style == "select"

    def slice(
        self, frame: Frame, query: Query, node: facts.Slice, lower: Value, upper: Value, site: Span
    ) -> Value:
        # No LIMIT is sent: the whole query runs, and its rows are sliced.
        return paging.slice_rows(frame, rows.load(frame, query, site), node, lower, upper, site)

    def combine(self, frame: Frame, op: str, left: Query, right: Value, site: Span) -> Value:
        flags = left.flags | flags_of(right)
        both = left.derive(site, filters=(Condition("other"),), optional=(), parent=None)
        return both.after(op).but(combined=True, order=(), limit=None, offset=None, flags=flags)


ORM = Peewee()
