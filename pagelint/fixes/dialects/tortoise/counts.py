"""How Tortoise writes the fixes of the count rules."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from pagelint.fixes.counts import ahead, batching, measuring, ordering
from pagelint.fixes.counts.batching import Batch
from pagelint.fixes.counts.cases import Advice, Case, correcting
from pagelint.fixes.counts.dialect import CountDialect
from pagelint.fixes.counts.feeds import Feeds
from pagelint.fixes.counts.staleness import check_unwritten
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.safety import Safety
from pagelint.flow.events.reads import Aggregate, Count, LazyLoad, Measure, Read
from pagelint.flow.values.query import Annotation
from pagelint.orms.tortoise import entry
from pagelint.project.schema import Relation
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax.nodes import NodeRef, Unfixable

_CONDITIONS = dict.fromkeys(("filter", "get", "get_or_none", "exists"), "filter")
_CONDITIONS |= {"exclude": "exclude"} | dict.fromkeys(("all", "count", "order_by"), "")
_ROWS = _CONDITIONS | {name: name for name in ("order_by", "select_related", "prefetch_related")}
_ROWS |= {"first": ""}


def _listed(rows: NodeRef) -> str:
    streamed = rows.parent is not None and entry.is_async_for(rows.source, rows.parent.node)
    return f"await {rows.text}" if streamed else f"list({rows.text})"


def _for_all(draft: Draft, batch: Batch) -> str:
    model = draft.project(batch.ref, batch.model.key)
    return f"await {model}.filter({batch.attribute}__in={batch.keys}){batch.rest}"


def _counts(draft: Draft, batch: Batch) -> str:
    count = draft.library(batch.ref, "Count", "tortoise.functions")
    key, number, counted = (
        draft.string(batch.ref, name)
        for name in (batch.attribute, "n", (batch.model.primary_key or ("id",))[0])
    )
    lines = (
        _for_all(draft, batch),
        f".annotate(n={count}({counted}))",
        f".group_by({key})",
        f".values_list({key}, {number})",
    )
    return batching.counted(draft, batch, "\n    ".join(lines))


def _present(draft: Draft, batch: Batch) -> str:
    key = draft.string(batch.ref, batch.attribute)
    return batching.present(draft, batch, f"{_for_all(draft, batch)}.values_list({key}, flat=True)")


def _read_fetched(draft: Draft, case: Case[Read]) -> None:
    """`await row.items.all()` becomes `list(row.items)`."""
    check_unwritten(case, case.query.model)
    use, parent = draft.at(case.event.site), case.query.parent
    relation = draft.at(parent.site if parent else None)
    require(use.site.holds(relation.site) and isinstance(relation.node, facts.Attribute))
    draft.replace(use, f"list({relation.text})")


class TortoiseCounts(CountDialect):
    always_awaited = True
    counts_distinct = False
    subquery_name = "one grouped query"
    deriving = (
        *("all", "filter", "exclude", "order_by", "distinct", "annotate", "only", "using_db"),
        *("select_related", "prefetch_related", "values", "values_list", "limit", "offset"),
    )

    def _queryset(self, draft: Draft, case: Case[Measure], query: NodeRef) -> str:
        """Neither a relation nor a query for values can be counted as it is."""
        call = query.method_call
        if call and call[1] in ("values", "values_list"):
            # The columns go, and with them any join that they make.
            is_joined = any("." in column or not column for column in case.query.columns)
            require(not (case.query.distinct or case.query.group or is_joined))
            require(not any("only" in seen.action.query.steps for seen in case.everyone))
            query = call[0]
        else:
            require(case.query.shape == "rows")
        has_parent = any(seen.action.query.parent for seen in case.everyone)
        is_relation = has_parent and query.method_call is None
        return draft.receiver(query) + (".all()" if is_relation else "")

    def count_of(self, draft: Draft, case: Case[Measure], query: NodeRef) -> str:
        return f"await {self._queryset(draft, case, query)}.count()"

    def any_rows(self, draft: Draft, case: Case[Measure], rows: NodeRef) -> str:
        query = measuring.query_under(self, case, rows)
        return f"await {self._queryset(draft, case, query)}.exists()"

    def exists_of(self, draft: Draft, case: Case[Count]) -> str:
        return f"await {super().exists_of(draft, case)}"

    def capped(self, draft: Draft, case: Case[Count], count: NodeRef, cap: int) -> None:
        raise Unfixable  # it counts every row, and applies the limit to the number

    def pointless_order(self, case: Case[Count]) -> Advice:
        advice = super().pointless_order(case)
        order = ordering.order_in_own_expression(case.evidence, case.group[0])
        call = order and order.method_call
        if not (advice.fix and order and call) or not case.query.parent or call[0].method_call:
            return advice
        # A relation has no `count` of its own.
        start = order.node.start + order.text.index("order_by", len(call[0].text))
        site = Span(order.site.path, start, order.node.end)
        level, message = Safety(advice.fix.level, advice.fix.reason), advice.fix.message
        fix = case.draft(level, message, lambda draft: draft.edit(site, "all()"))
        return Advice(f"Write `all()` in place of {case.evidence.quote(site)}", fix)

    def eager_load(self, draft: Draft, query: NodeRef, model: str, path: list[Relation]) -> str:
        name = "prefetch_related" if any(step.many for step in path) else "select_related"
        return f".{name}({draft.string(query, '__'.join(step.name for step in path))})"

    def load_eagerly(
        self, draft: Draft, case: Case[Any], feeds: Feeds, path: list[Relation]
    ) -> None:
        schema, last = case.evidence.schema, path[-1]
        use, target = draft.at(case.event.site), schema[last.target]
        # An eager load goes past the related model's manager.
        require(not target.query_classes and target.complete)
        require(not any(query.annotations or query.opaque for query in feeds.queries))
        if not last.many:
            # A row that is not there loads as None, which can't be awaited.
            holder = schema[case.action.model if isinstance(case.action, LazyLoad) else ""]
            require(last.name in holder.fields and not holder.fields[last.name].null)
        else:
            # A second `prefetch_related` would undo the first.
            require(not any(query.eager for query in feeds.queries))
            if isinstance(use.node, facts.Await):
                # Rows from other callers would not have it fetched.
                require(case.event.in_loop == 1 and case.site == use.site)
                require(not feeds.tracer.entered)
                _read_fetched(draft, case)
            else:
                require(use.method_call is None)
        super().load_eagerly(draft, case, feeds, path)

    def per_row_lazy_load(self, case: Case[Any], model: str, relation: str) -> Advice:
        advice = super().per_row_lazy_load(case, model, relation)
        asked = case.evidence.text(case.event.site)
        if isinstance(case.action, LazyLoad) or not asked.startswith("await"):
            return advice
        loop = case.event.loop
        if not (loop and loop.query and relation in [load.relation for load in loop.query.eager]):
            return Advice(f"{advice.help}, and read `{relation}` without `await`", advice.fix)
        message = f"Read the fetched `{relation}`; to await it is to ask the database again"
        is_own = loop.query.model == model and case.event.in_loop == 1 and len(case.group) == 1
        is_whole = not any(load.filtered or load.attribute for load in loop.query.eager)
        level = Safety("unsafe" if is_own and is_whole else "shown")

        def build(draft: Draft) -> Safety:
            _read_fetched(draft, case)
            with suppress(Unfixable):
                feeds = Feeds(self, case)
                if not feeds.tracer.entered:
                    return ahead.safety(case, feeds, case.query.model)
            return Safety("shown", "rows from other queries may not have it fetched")

        return Advice(message, case.draft(level, message, build))

    def counts_with_rows(self, case: Case[Count]) -> str:
        return batching.showing(case, _CONDITIONS, _listed, _counts)

    def reads_with_rows(self, case: Case[Read]) -> str:
        how = case.action.how
        if how == "exists":
            return batching.showing(case, _CONDITIONS, _listed, _present)

        def render(draft: Draft, batch: Batch) -> str:
            require(case.query.shape == "rows")
            return batching.grouped(draft, batch, _for_all(draft, batch), how)

        return batching.showing(case, _ROWS, _listed, render)

    def multiplied_count(self, case: Case[Aggregate], annotation: Annotation) -> Advice:
        schema, own = case.evidence.schema, case.evidence.schema[case.query.model]
        passed, path = schema.follow(own.key, annotation.path), annotation.path.split(".")
        is_key = len(path) == len(passed) or schema[passed[-1].target].primary_key == (path[-1],)
        if annotation.function == "count" and is_key and annotation.site:

            def distinct(draft: Draft) -> None:
                count = draft.at(annotation.site)
                require(isinstance(count.node, facts.Call) and len(count.node.args) == 1)
                assert isinstance(count.node, facts.Call)
                require("distinct" not in [keyword.name for keyword in count.node.keywords])
                end = count.node.args[0].end
                draft.edit(Span(count.site.path, end, end), ", distinct=True")

            fix = case.draft(correcting(case.query), "Count distinct rows", distinct)
            return Advice("Add `distinct=True`, or count in a query of its own", fix)
        return Advice("Compute each aggregate in a query of its own", None)
