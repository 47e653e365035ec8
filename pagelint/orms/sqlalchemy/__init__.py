"""SQLAlchemy, with Flask-SQLAlchemy and SQLModel."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from pagelint.flow.database import paging, rows
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Orm
from pagelint.flow.values.domain import UNKNOWN, Column, Row, Value, many
from pagelint.flow.values.query import ROW, Eager, Order, Query
from pagelint.orms.sqlalchemy import deferred, entry, indexes, models, queries, running, writes
from pagelint.project.index import Index
from pagelint.project.schema import Model, Relation, Schema, TableIndex
from pagelint.project.symbols import ClassInfo
from pagelint.source import facts
from pagelint.source.places import Span

_QUERY_CLASSES = {"sqlalchemy.Query", "flask_sqlalchemy.Query", "flask_sqlalchemy.BaseQuery"}


class SQLAlchemy(Orm):
    name = "sqlalchemy"
    shares_rows = True
    unit_of_work = True
    packages = models.PACKAGES
    libraries = (entry.LIBRARY, running.LIBRARY, writes.LIBRARY)

    def migrated_indexes(self, index: Index, schema: Schema) -> Iterable[tuple[Model, TableIndex]]:
        return indexes.migrated(index, schema)

    def declare(self, index: Index, schema: Schema) -> None:
        models.declare(index, schema)
        indexes.add_covering(index, schema)

    def model_attribute(self, frame: Frame, model: Model, name: str, site: Span) -> Value | None:
        if name in model.fields or name in model.relations:
            return Column(model.key, name)
        if name == "query":
            return entry.start(model.key, site, "query").but(custom="".join(model.query_classes))
        return Column(model.key, name) if deferred.is_computed(frame, model, name) else None

    def row_attribute(
        self, frame: Frame, row: Row, name: str, declared: Value, site: Span
    ) -> Value | None:
        return deferred.read(frame, row, name, declared, site)

    def related(
        self, frame: Frame, row: Row, relation: Relation, load: Eager | None, query: Query
    ) -> Value:
        query = query.but(order=(Order(""),) if relation.ordered else (), order_site=relation.site)
        if relation.loading == "query":
            return query.derive(query.site, style="query")
        loaded = load is not None or relation.loading != "lazy" or row.new
        rows.note_lazy_load(frame, row, relation, loaded, query.site)
        # The list stays on the row, so only a loop's own row is known not to use it again.
        alone = row.flags & ROW and frame.usage.only_measured(relation.name)
        listed = rows.result(frame, query.but(loaded=loaded, style="collection"))
        # Whoever made a list of rows out of sight may use theirs; a relation's were made here.
        unseen = query.maybe_loaded and row.via in ("", "*")
        return replace(listed, shared=loaded or unseen or not alone)

    def apply(self, frame: Frame, query: Query, call: Call) -> Value | None:
        if (handler := queries.METHODS.get(call.name)) is not None:
            return handler(frame, query, call)
        ran = running.query_method(frame, query, call)
        return ran or writes.query_method(frame, query, call)

    def query_attribute(self, frame: Frame, query: Query, name: str, site: Span) -> Value | None:
        if name == "statement":
            return query.derive(site, style="select")
        return entry.column_of(query, name, site)

    def own_query(self, frame: Frame, cls: ClassInfo) -> Query | None:
        if not frame.index.inherits(cls, _QUERY_CLASSES):
            return None
        return entry.any_query(cls.site(cls.node), "query").but(custom=cls.key)

    def can_load(self, query: Query) -> bool:
        return query.style == "query"

    def has_length(self, query: Query) -> bool:
        return False

    def slice(
        self, frame: Frame, query: Query, node: facts.Slice, lower: Value, upper: Value, site: Span
    ) -> Value:
        if not self.can_load(query):
            return UNKNOWN  # a select() can't be sliced, so this branch holds something else
        query = query.after("[:]")
        page = rows.load(frame, paging.slice_query(frame, query, node, lower, upper, site), site)
        return many(page.item, "rows", page.query)


ORM = SQLAlchemy()
