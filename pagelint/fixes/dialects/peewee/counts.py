"""How Peewee writes the fixes of the count rules."""

from __future__ import annotations

from typing import Any

from pagelint.findings import Fix
from pagelint.fixes.counts import batching, grouping
from pagelint.fixes.counts.batching import Batch
from pagelint.fixes.counts.cases import Advice, Case, correcting
from pagelint.fixes.counts.dialect import CountDialect
from pagelint.fixes.counts.feeds import Feeds
from pagelint.fixes.counts.readers import Reader
from pagelint.fixes.dialects.peewee import subqueries
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.pages.snippet import Snippet, show
from pagelint.fixes.steps import conditions_in
from pagelint.flow.events.reads import Aggregate, Count, Read
from pagelint.flow.values.query import Annotation
from pagelint.project.schema import Relation
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax.nodes import NodeRef

_CONDITIONS = {name: name for name in ("where", "filter", "join", "join_from", "switch")}
_CONDITIONS |= dict.fromkeys(("get", "get_or_none"), "filter")
_CONDITIONS |= dict.fromkeys(("select", "count", "scalar", "exists", "order_by", "get_by_id"), "")
_ROWS = _CONDITIONS | {"order_by": "order_by", "first": "", "execute": ""}


def _for_all(draft: Draft, batch: Batch, *selected: str) -> tuple[str, str]:
    """The query for all rows' keys, and its key column."""
    model = draft.project(batch.ref, batch.model.key)
    column = f"{model}.{batch.field.name}"
    columns = ", ".join(selected).replace("KEY", column)
    return f"{model}.select({columns}).where({column}.in_({batch.keys})){batch.rest}", column


def _counts(draft: Draft, batch: Batch) -> str:
    fn, sql = (draft.library(batch.ref, name, "peewee") for name in ("fn", "SQL"))
    rows, column = _for_all(
        draft, batch, "KEY", f"{fn}.COUNT({sql}({draft.string(batch.ref, '*')}))"
    )
    return batching.counted(draft, batch, f"{rows}\n    .group_by({column})\n    .tuples()")


def _present(draft: Draft, batch: Batch) -> str:
    return batching.present(
        draft, batch, f"{_for_all(draft, batch, 'KEY')[0]}.distinct().scalars()"
    )


class PeeweeCounts(CountDialect):
    subquery_name = "a correlated subquery or one grouped query"
    deriving = (
        *("select", "where", "filter", "order_by", "order_by_extend", "distinct", "group_by"),
        *("join", "join_from", "switch", "having", "dicts", "tuples", "namedtuples"),
        *("select_extend", "limit", "offset", "paginate"),
    )
    loading = ("execute",)

    def exists(self, draft: Draft, case: Case[Count], count: NodeRef) -> str:
        call = count.method_call
        require(call and isinstance(count.node, facts.Call))
        assert call is not None and isinstance(count.node, facts.Call)
        require(call[1] == "count" and not count.node.args and not count.node.keywords)
        return self.exists_of(draft, case)

    def exists_of(self, draft: Draft, case: Case[Count]) -> str:
        query, subject = case.query, draft.at(case.action.subject)
        rows = draft.receiver(subject)
        if query.shape == "count":  # an aggregate always has a row
            rows += (
                f".select({draft.library(subject, 'SQL', 'peewee')}({draft.string(subject, '1')}))"
            )
        # Peewee 3 would sort the rows first.
        return f"{rows}{self.no_order if query.order and not query.opaque else ''}.exists()"

    def select_count(self, draft: Draft, case: Case[Count], reader: Reader, feeds: Feeds) -> None:
        subqueries.select_count(draft, case, reader, feeds)

    def eager_load(self, draft: Draft, query: NodeRef, model: str, path: list[Relation]) -> str:
        require(all(step.target in draft.evidence.schema.models for step in path))
        require(all(step.through is None for step in path))
        own, *names = (draft.project(query, key) for key in (model, *(s.target for s in path)))
        if len(path) > 1 or path[0].many or path[0].target == model:
            return f".prefetch({', '.join(names)})"
        outer = f"{draft.library(query, 'JOIN', 'peewee')}.LEFT_OUTER"
        join = f".join_from({own}, {names[0]}, {outer}, on={own}.{path[0].name})"
        return f".select_extend({names[0]}){join}.switch({own})"

    def load_eagerly(
        self, draft: Draft, case: Case[Any], feeds: Feeds, path: list[Relation]
    ) -> None:
        # A prefetch runs the query at once, and turns backrefs into lists: that is only shown.
        require(len(path) == 1 and not path[0].many and path[0].target != feeds.model)
        for query in feeds.queries:
            require(path[0].target not in query.joins and not query.opaque)
            require(all(name in case.evidence.schema.models for name in query.columns))
            require(not (query.group or query.distinct))
            # A keyword filter through a relation joins it too, and a join makes the bare column
            # names of an SQL fragment ambiguous.
            for one in conditions_in(query.filters + query.optional):
                require("." not in one.column and (one.column or one.parts))
            require(all(key.column or key.inputs for key in query.order or ()))
        super().load_eagerly(draft, case, feeds, path)

    def shown_load(self, case: Case[Any], feeds: Feeds, path: list[Relation], message: str) -> Fix:
        # A prefetch gives a list, so it must be the last thing that is done to the query.
        draft, loop = Snippet(case.evidence), case.event.loop
        require(path[-1].many and loop and [one.site for one in feeds.anchors] == [loop.site])
        rows = feeds.anchors[0]
        draft.append(rows, self.eager_load(draft, rows, feeds.model, path))
        reason = "a prefetched relation is a list, which has no `count` or `where`"
        return draft.shown(message, reason)

    def as_subqueries(self, draft: Draft, case: Case[Any], found: list[Annotation]) -> None:
        def subquery(aggregate: NodeRef, parent: str, child: str, condition: str) -> str:
            require(last_name((aggregate.parent or aggregate).node) == "alias")
            return f"{child}.select({aggregate.text}).where({condition})"

        # Peewee converts the value of an aggregate of a column, and not that of a subquery.
        for one in found:
            key, _, name = one.path.rpartition(":")
            column = case.evidence.schema[key].fields.get(name)
            require(
                one.function == "count" or (column and column.type_name.endswith("integerfield"))
            )
        grouping.move_join_inside(draft, case, found, subquery)

    def counts_with_rows(self, case: Case[Count]) -> str:
        return batching.showing(case, _CONDITIONS, batching.listed, _counts)

    def reads_with_rows(self, case: Case[Read]) -> str:
        how = case.action.how
        if how == "exists":
            return batching.showing(case, _CONDITIONS, batching.listed, _present)

        def render(draft: Draft, batch: Batch) -> str:
            require(case.query.shape == "rows")
            return batching.grouped(draft, batch, _for_all(draft, batch)[0], how)

        return batching.showing(case, _ROWS, batching.listed, render)

    def multiplied_count(self, case: Case[Aggregate], annotation: Annotation) -> Advice:
        key, _, name = annotation.path.rpartition(":")
        model = case.evidence.schema[key]
        if annotation.function == "count" and model.primary_key == (name,) and annotation.site:

            def distinct(draft: Draft) -> None:
                count = draft.at(annotation.site)
                require(isinstance(count.node, facts.Call) and len(count.node.args) == 1)
                assert isinstance(count.node, facts.Call)
                draft.append(count.child(count.node.args[0]), ".distinct()")

            fix = case.draft(correcting(case.query), "Count distinct rows", distinct)
            return Advice(f"Count `{model.name}.{name}.distinct()`, or use a subquery", fix)

        def as_subquery(snippet: Snippet) -> None:
            ref, condition = snippet.at(annotation.site), grouping.correlation(case, annotation)
            require(condition)
            rows = snippet.project(ref, model.key)
            snippet.replace(ref, f"{rows}.select({ref.text}).where({condition})")

        message = "Compute each aggregate in a subquery of its own"
        reason = "the join stays for the other columns"
        return Advice(message, show(case.evidence, message, as_subquery, reason))
