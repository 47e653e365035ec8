"""Django's ORM."""

from __future__ import annotations

from collections.abc import Iterable

from pagelint.flow.database import paging, rows
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Orm
from pagelint.flow.python import calls
from pagelint.flow.python.branches import each
from pagelint.flow.values.domain import Row, Value, many
from pagelint.flow.values.query import UNSEEN_STEP, Eager, Query
from pagelint.orms.django import entry, indexes, managers, models, queries, writes
from pagelint.project.hints import GIVES_NO_QUERY
from pagelint.project.index import Index
from pagelint.project.schema import FOREIGN, Model, Relation, Schema, TableIndex
from pagelint.project.symbols import ClassInfo, FunctionInfo, Variable
from pagelint.source import facts
from pagelint.source.places import Span


class Django(Orm):
    name = "django"
    links_both_ways = True
    packages = ("django",)
    libraries = (entry.ANYWHERE, entry.LIBRARY, entry.TREES, writes.LIBRARY)

    def migrated_indexes(self, index: Index, schema: Schema) -> Iterable[tuple[Model, TableIndex]]:
        return indexes.migrated(index, schema)

    def declare(self, index: Index, schema: Schema) -> None:
        models.declare(index, schema)
        indexes.add_covering(index, schema)

    def model_attribute(self, frame: Frame, model: Model, name: str, site: Span) -> Value | None:
        if name == "_default_manager":
            return entry.manager(frame, model.key, site)
        cls = frame.index.find_class(model.key)
        declared = managers.of_model(frame.index, cls) if cls else {}
        if name in declared or name in ("objects", "_base_manager"):
            return entry.manager(frame, model.key, site, name)
        return None

    def row_method(self, frame: Frame, row: Row, call: Call) -> Value | None:
        return writes.row_method(frame, row, call)

    def related(
        self, frame: Frame, row: Row, relation: Relation, load: Eager | None, query: Query
    ) -> Value:
        default = entry.manager(frame, relation.target, query.site)
        query = query.but(style="manager", manager=default.manager, custom=default.custom)
        return query.after(*default.steps)

    def query_member(self, frame: Frame, query: Query, name: str) -> FunctionInfo | None:
        if query.style == "manager":
            served = name == "get_queryset" and query.loaded
            cls = None if served else frame.index.find_class(query.manager)
            found = cls and frame.index.member(cls, name)
            return found if isinstance(found, FunctionInfo) else None
        return super().query_member(frame, query, name)

    def apply(self, frame: Frame, query: Query, call: Call) -> Value | None:
        if query.style == "manager":
            return self._manager_method(frame, query, call)
        if (handler := queries.METHODS.get(call.name)) is not None:
            return handler(frame, query, call)
        written = writes.query_method(frame, query, call)
        if written is not None or call.name == "raw" or frame.language != "python":
            return written
        incomplete = query.model != FOREIGN and not frame.schema[query.model].complete
        foreign = incomplete or (UNSEEN_STEP in query.steps and query.model != FOREIGN)
        return self._added(frame, query, call) if foreign else None

    def _added(self, frame: Frame, query: Query, call: Call) -> Value | None:
        """A method of a library's queryset class. Most of those give a queryset."""
        if call.name.startswith("_") or call.name in frame.machine.methods:
            return None
        node = frame.usage.nodes.get((call.site.start, call.site.end))
        chained = isinstance(frame.usage.parents.get(node), facts.Attribute) if node else False
        if GIVES_NO_QUERY(call.name) and not chained:
            return None
        return query.obscure(call.site).but(guessed=True)

    def _manager_method(self, frame: Frame, manager: Query, call: Call) -> Value | None:
        if call.name == "get_queryset":
            return manager.but(style="queryset", shared=False)
        written = writes.query_method(frame, manager, call)
        if written is not None:
            return written
        own = ("own:get_queryset",) if self.query_member(frame, manager, "get_queryset") else ()
        base = calls.hook(frame, manager, "get_queryset", call.site) if own else manager

        def apply(query: Value) -> Value:
            # An annotation may say that it is a queryset, but only the manager says of what.
            if not isinstance(query, Query) or query.model == FOREIGN != manager.model:
                query = manager.obscure(call.site)
            # Whatever the manager's own code did, this is still where the query began.
            query = query.but(style="queryset", origin=manager.origin, site=call.receiver_site)
            query.shared = query.shared and bool(own)
            query = query.after(*manager.steps, *own)
            if manager.parent is not None:
                query = _related_again(query, manager)
            return (
                query.but(site=call.site) if call.name == "all" else calls.send(frame, query, call)
            )

        return each(base, apply)

    def query_attribute(self, frame: Frame, query: Query, name: str, site: Span) -> Value | None:
        if name == "model":
            return frame.index.find_class(query.model)
        cls = frame.index.find_class(query.manager) if query.style == "manager" else None
        member = frame.index.member(cls, name) if cls else None
        # As in `self.queryset_class(self.model)`.
        named = isinstance(member, Variable) and frame.index.resolve(member.scope, member.value)
        return named if isinstance(named, ClassInfo) else None

    def own_query(self, frame: Frame, cls: ClassInfo) -> Query | None:
        site = cls.site(cls.node)
        if "django" not in frame.machine.packages:
            return None
        if managers.is_queryset_class(frame.index, cls):
            query = entry.any_queryset(entry.models_using(frame, cls), site, 0, False)
            return query.but(custom=cls.key)
        if not managers.is_manager_class(frame.index, cls):
            return None
        key = entry.models_using(frame, cls)
        if key == FOREIGN and not frame.index.inherits(cls, {"django.Manager"}):
            return None
        queryset = managers.queryset_of(frame.index, cls)
        custom = queryset.key if queryset else ""
        return Query("django", key, site, site, style="manager", manager=cls.key, custom=custom)

    def can_load(self, query: Query) -> bool:
        return query.style != "manager"

    def keeps_rows(self, query: Query) -> bool:
        return query.style != "manager"

    def slice(
        self, frame: Frame, query: Query, node: facts.Slice, lower: Value, upper: Value, site: Span
    ) -> Value:
        if query.loaded:
            loaded = many(rows.row_of(frame, query), "rows", query)
            return paging.slice_rows(frame, loaded, node, lower, upper, site)
        return paging.slice_query(frame, query.after("[:]"), node, lower, upper, site)

    def combine(self, frame: Frame, op: str, left: Query, right: Value, site: Span) -> Value:
        return queries.combine(left.after(op, *getattr(right, "steps", ())), op, right, site)


def _related_again(query: Query, manager: Query) -> Query:
    """A related manager narrows what `get_queryset` gives, or answers from prefetched rows."""
    missing = tuple(condition for condition in manager.filters if condition not in query.filters)
    return query.but(
        filters=missing + query.filters,
        parent=manager.parent,
        flags=query.flags | manager.flags,
        guessed=manager.guessed,
        bare=True,
        loaded=manager.loaded,
        maybe_loaded=manager.maybe_loaded,
    )


ORM = Django()
