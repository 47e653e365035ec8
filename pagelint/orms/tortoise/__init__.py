"""Tortoise ORM."""

from __future__ import annotations

from pagelint.flow.database import paging, rows
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Orm
from pagelint.flow.python import calls
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import Row, Value, many
from pagelint.flow.values.query import Eager, Query
from pagelint.orms.tortoise import entry, hooks, models, queries, writes
from pagelint.project.index import Index
from pagelint.project.schema import FOREIGN, Model, Relation, Schema
from pagelint.project.symbols import ClassInfo, FunctionInfo, Variable
from pagelint.source import facts
from pagelint.source.places import Span


class Tortoise(Orm):
    name = "tortoise"
    packages = ("tortoise",)
    libraries = (entry.LIBRARY, hooks.LIBRARY)

    def declare(self, index: Index, schema: Schema) -> None:
        models.declare(index, schema)

    def model_attribute(self, frame: Frame, model: Model, name: str, site: Span) -> Value | None:
        cls = frame.index.find_class(model.key)
        member = cls and frame.index.member(cls, name)
        if not isinstance(member, Variable) or not isinstance(member.value, facts.Call):
            return None
        if frame.index.library_name(member.scope.module, member.value.func) != "tortoise.Manager":
            return None
        own = models.manager_class(frame.index, member)
        return entry.start(model.key, site).but(style="manager", manager=own.key if own else "")

    def model_method(self, frame: Frame, model: Model, call: Call) -> Value | None:
        if call.name == "register_listener":
            return hooks.register_listener(frame, model, call)
        found = entry.model_method(frame, model.key, call)
        return found or writes.model_method(frame, model, call)

    def row_method(self, frame: Frame, row: Row, call: Call) -> Value | None:
        if call.name == "fetch_related":
            return entry.fetch_related(frame, row, call)
        written = writes.row_method(frame, row, call)
        return written or self.model_method(frame, frame.schema[row.model], call)

    def related(
        self, frame: Frame, row: Row, relation: Relation, load: Eager | None, query: Query
    ) -> Value:
        # Only `async for` fetches the rows; `len`, `list` and a plain `for` raise without them.
        loop = entry.node_after(frame, query.site)
        source = frame.index.sources.text(frame.scope.path).text
        fetches = loop is not None and entry.is_async_for(source, loop)
        return query.but(style="relation", loaded=query.loaded or not fetches)

    def loads_lazily(self, frame: Frame, site: Span) -> bool:
        return isinstance(entry.node_after(frame, site), facts.Await)

    def query_member(self, frame: Frame, query: Query, name: str) -> FunctionInfo | None:
        if query.style != "manager":
            return super().query_member(frame, query, name)
        return super().query_member(frame, query.but(custom=query.manager), name)

    def apply(self, frame: Frame, query: Query, call: Call) -> Value | None:
        if query.style == "manager":
            if call.name == "get_queryset":
                return entry.start(query.model, call.site)
            found = entry.managed(frame, query.model, query.manager, query.site)
            return calls.send(frame, found, call)
        if (written := writes.query_method(frame, query, call)) is not None:
            return written
        if query.style == "relation":
            if call.name not in ("all", "filter", "order_by", "limit", "offset"):
                return None
            return calls.send(frame, self._queryset(frame, query), call)
        handler = queries.METHODS.get(call.name)
        return handler(frame, query, call) if handler else None

    def _queryset(self, frame: Frame, relation: Query) -> Value:
        """A relation's queryset starts afresh, whatever has been fetched."""

        def narrowed(base: Value) -> Query:
            assert isinstance(base, Query)
            return base.after(*relation.steps).but(
                filters=relation.filters + base.filters,
                parent=relation.parent,
                flags=relation.flags | base.flags,
                guessed=relation.guessed,
                bare=True,
            )

        return each(entry.all_rows(frame, relation.model, relation.site), narrowed)

    def query_attribute(self, frame: Frame, query: Query, name: str, site: Span) -> Value | None:
        if name == "related_objects" and query.style == "relation":
            return rows.result(frame, query.but(loaded=True))
        return frame.index.find_class(query.model) if name in ("model", "_model") else None

    def own_query(self, frame: Frame, cls: ClassInfo) -> Query | None:
        site = cls.site(cls.node)
        if frame.index.inherits(cls, {"tortoise.QuerySet"}):
            return entry.any_queryset(FOREIGN, site).but(custom=cls.key)
        if frame.index.inherits(cls, {"tortoise.Manager"}):
            return entry.start(FOREIGN, site).but(style="manager", manager=cls.key)
        return None

    def can_load(self, query: Query) -> bool:
        return query.style in ("queryset", "relation")

    def slice(
        self, frame: Frame, query: Query, node: facts.Slice, lower: Value, upper: Value, site: Span
    ) -> Value:
        if query.style == "relation":
            fetched = many(rows.row_of(frame, query), "rows", query)
            return paging.slice_rows(frame, fetched, node, lower, upper, site)
        return paging.slice_query(frame, query.after("[:]"), node, lower, upper, site)

    def awaited(self, frame: Frame, query: Query, site: Span) -> Value:
        if query.style == "relation":
            return each(self._queryset(frame, query), lambda one: self._load(frame, one, site))
        if query.style in queries.SINGLE:
            rows.read(frame, query, query.style, site)
            return rows.row_of(frame, query)
        return self._load(frame, query, site)

    def _load(self, frame: Frame, query: Value, site: Span) -> Value:
        # A queryset keeps no rows, so nobody else can get at these.
        assert isinstance(query, Query)
        return rows.load(frame, query.but(shared=False), site)


ORM = Tortoise()
