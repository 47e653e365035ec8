"""How Django writes the fixes of the count rules."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from pagelint.fixes import tracing
from pagelint.fixes.counts import batching, listing
from pagelint.fixes.counts.batching import Batch
from pagelint.fixes.counts.cases import Advice, Case, correcting
from pagelint.fixes.counts.dialect import CountDialect
from pagelint.fixes.counts.feeds import Feeds, place_of
from pagelint.fixes.counts.grouping import (
    ISOLATING,
    check_not_merging,
    grouping_in_sight,
    is_indexed,
)
from pagelint.fixes.counts.loading import has_loose_keys
from pagelint.fixes.counts.moving import Move, Sketch
from pagelint.fixes.counts.readers import Reader
from pagelint.fixes.dialects.django import subqueries
from pagelint.fixes.dialects.django.subqueries import MODELS, call, chain
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.steps import KINDS, conditions_in
from pagelint.flow.database import joins
from pagelint.flow.events.reads import Aggregate, Count, Read
from pagelint.flow.values.query import Annotation
from pagelint.project.schema import Relation
from pagelint.project.symbols import ClassInfo, FunctionInfo, Variable, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax import nodes
from pagelint.syntax.nodes import NodeRef, Unfixable

# Gives the ".method(...)" for a place, and is told whether that runs on import.
Trailer = Callable[[NodeRef, bool], str]
_CONDITIONS = {"filter": "filter", "exclude": "exclude"}
_CONDITIONS |= dict.fromkeys(("all", "order_by", "count", "exists"), "")
_ROWS = _CONDITIONS | {name: name for name in ("order_by", "select_related", "prefetch_related")}
_ROWS |= {"get": "filter", "first": ""}


class DjangoCounts(CountDialect):
    in_django_templates = True
    counts_prefetched = True
    limiting = ()
    deriving = (
        *("all", "filter", "exclude", "order_by", "reverse", "annotate", "alias", "distinct"),
        *("select_related", "prefetch_related", "only", "defer", "using", "none"),
        *("values", "values_list"),
    )
    exists_level = "safe"
    subquery_name = "a `Subquery` annotation"

    def exists(self, draft: Draft, case: Case[Count], count: NodeRef) -> str:
        method = count.method_call
        if method and method[1] == "acount":
            return count.text.rpartition("acount")[0] + "aexists()"
        return super().exists(draft, case, count)

    def capped(self, draft: Draft, case: Case[Count], count: NodeRef, cap: int) -> None:
        call = count.method_call
        require(call and call[1] in ("count", "acount"))
        assert call is not None
        # A manager can't be sliced, and a slice would keep any order.
        draft.append(call[0], f".order_by()[:{cap}]")

    def select_count(self, draft: Draft, case: Case[Count], reader: Reader, feeds: Feeds) -> None:
        require(all(query.shape == "rows" for query in feeds.queries))
        require(not _reshapes(case, case.query.model))
        or_count = listing.check_reach(reader, feeds)
        name = listing.attribute_name(case, reader, feeds, or_count)

        def annotation(place: NodeRef, is_early: bool) -> str:
            require(not is_early or subqueries.has_plain_managers(case, case.query.model))
            words = Move(case, draft, reader, place)
            words.is_early = is_early
            rows = subqueries.moved(words, feeds.model)
            value = subqueries.counted(words, rows, case.query.distinct == "rows")
            return call(".annotate", f"{name}={value}")

        reader.read(draft, name, or_count)
        for anchor in feeds.anchors:
            draft.append(anchor, annotation(anchor, not anchor.functions))
        for view in feeds.views:
            _extend_view(draft, feeds, view, annotation)

    def as_subqueries(self, draft: Draft, case: Case[Any], found: list[Annotation]) -> None:
        for annotation in found:
            first = case.evidence.schema.follow(case.query.model, annotation.path)[:1]
            require(first and (first[0].through is not None or _is_indexed(case, first[0])))
            _isolate(draft, case, annotation)

    def counts_with_rows(self, case: Case[Count]) -> str:
        def render(draft: Draft, batch: Batch) -> str:
            count, key = draft.library(batch.ref, "Count", MODELS), batch.field.name
            lines = [
                _for_all(draft, case, batch),
                f".order_by().values_list({draft.string(batch.ref, key)})",
                f".annotate(n={count}({draft.string(batch.ref, '*')}))",
            ]
            return batching.counted(draft, batch, "\n    ".join(lines))

        return batching.showing(case, _CONDITIONS, batching.listed, render)

    def reads_with_rows(self, case: Case[Read]) -> str:
        how = case.action.how

        def render(draft: Draft, batch: Batch) -> str:
            rows = _for_all(draft, case, batch)
            if how == "exists":
                key = draft.string(batch.ref, batch.field.name)
                return batching.present(draft, batch, f"{rows}.values_list({key}, flat=True)")
            # With no order, `first` sorts by the key.
            if how == "first" and not (case.query.order or batch.model.ordering):
                rows += f".order_by({draft.string(batch.ref, 'pk')})"
            return batching.grouped(draft, batch, rows, how)

        return batching.showing(
            case, _CONDITIONS if how == "exists" else _ROWS, batching.listed, render
        )

    def load_eagerly(
        self, draft: Draft, case: Case[Any], feeds: Feeds, path: list[Relation]
    ) -> None:
        # A join needs its key among the columns, and a prefetch needs all the rows.
        clash = r"\.a?iterator\(" if path[-1].many else r"\.(only|defer)\("
        sites = [site for query in feeds.queries for site in (query.origin, query.site)]
        for site in (*sites, *(loop.site for loop in feeds.loops)):
            if site.path.endswith(".py"):
                require(not re.search(clash, _scope_text(draft, site)))
        # An inner join would drop the rows whose key leads nowhere.
        require(any(step.many for step in path) or not has_loose_keys(case.evidence, feeds.model))
        require(path[-1].many or all({"only", "defer"}.isdisjoint(q.steps) for q in feeds.queries))
        # A join goes past the base manager, and a prefetch builds on the default one.
        for step in path:
            cls = case.evidence.index.find_class(step.target)
            require(not cls or "base_manager_name" not in place_of(case.evidence, cls).source)
            require(not step.many or not _reshapes(case, step.target))
        # The admin joins in what its columns need, but only if the query joins nothing yet.
        apart = any(loop.kind == "admin" for loop in feeds.loops)

        def trailer(place: NodeRef, is_early: bool) -> str:
            return _eager(path, lambda lookup: draft.string(place, lookup), apart)

        for anchor in feeds.anchors:
            _add_load(draft, anchor, trailer(anchor, False))
        for view in feeds.views:
            _extend_view(draft, feeds, view, trailer)

    def eager_call(self, case: Case[Any], model: str, path: list[Relation]) -> str:
        loop = case.event.loop
        return _eager(path, '"{}"'.format, loop is not None and loop.kind == "admin")[1:]

    def multiplied_count(self, case: Case[Aggregate], annotation: Annotation) -> Advice:
        evidence, site = case.evidence, annotation.site or case.site
        message = "Keep the aggregate apart from the other joins"
        safety = correcting(case.query)
        seen = safety.within(grouping_in_sight(case, annotation))
        apart = case.draft(seen, message, lambda d: _isolate(d, case, annotation))
        # This one leaves the joins and the grouping as they are.
        distinct = case.draft(safety, message, lambda d: _distinct(d, case, annotation))
        fix = distinct or apart if seen.level == "shown" else apart or distinct
        return Advice(f"Compute {evidence.quote(site)} in a `Subquery` of its own", fix)


def _for_all(draft: Draft, case: Case[Any], batch: Batch) -> str:
    """The query for the keys of all rows."""
    require(case.query.shape == "rows" and not case.query.annotations)
    manager = subqueries.default_manager(Sketch(case), batch.model.key).rpartition(".")[2]
    start = batch.start and batch.start.text
    start = start or f"{draft.project(batch.ref, batch.model.key)}.{manager}"
    return f"{start}.filter({batch.field.name}__in={batch.keys}){batch.rest}"


def _reshapes(case: Case[Any], model: str) -> bool:
    """Whether a manager of the model does more than filter, sort and load ahead."""
    index = case.evidence.index
    for cls in filter(None, map(index.find_class, case.evidence.schema[model].query_classes)):
        own = cls.names.get("get_queryset")
        inside = walk(own.node.body.get()) if isinstance(own, FunctionInfo) else ()
        kinds = {KINDS.get(last_name(node)) for node in inside if isinstance(node, facts.Call)}
        if not kinds <= {None, "copy", "filter", "order", "eager"}:
            return True
    return False


def _is_indexed(case: Case[Any], relation: Relation) -> bool:
    target = case.evidence.schema[relation.target]
    return not relation.remote or is_indexed(target, relation.key or "")


def _eager(path: list[Relation], string: Callable[[str], str], apart: bool = False) -> str:
    if apart or any(step.many or step.generic for step in path):
        return f".prefetch_related({string('__'.join(step.name for step in path))})"
    return f".select_related({string('__'.join(step.query_name or step.name for step in path))})"


def _scope_text(draft: Draft, site: Span) -> str:
    ref = nodes.around(draft.evidence.index, site)
    if not ref.functions:
        return ref.statement.text
    body = ref.functions[-1].body.get()
    return ref.source[body[0].start : body[-1].end]


def _add_load(draft: Draft, anchor: NodeRef, trailer: str) -> None:
    """As one more argument, if the chain ends in a call of the same method."""
    name, _, lookup = trailer[1:-1].partition("(")
    node, method = anchor.node, anchor.method_call
    if method and method[1] == name and isinstance(node, facts.Call) and node.args:
        last = node.args[-1]
        if isinstance(last, facts.Constant) and isinstance(last.value, str):
            is_longer = lookup[1:].startswith(f"{last.value}__")
            start, text = (last.start, lookup) if is_longer else (last.end, f", {lookup}")
            draft.edit(Span(anchor.site.path, start, last.end), text)
            return
    draft.append(anchor, trailer)


def _extend_view(draft: Draft, feeds: Feeds, view: ClassInfo, trailer: Trailer) -> None:
    evidence, declared = draft.evidence, view.names.get("queryset")
    cls = place_of(evidence, view)
    is_inherited = evidence.index.member(view, "get_queryset") is not None
    if isinstance(declared, Variable) and declared.value and not is_inherited:
        value = cls.child(declared.node).child(declared.value)
        if tracing.is_query(DjangoCounts(), evidence, value, feeds.queries):
            try:
                draft.append(value, trailer(value, True))
                return
            except Unfixable:
                pass  # what can't run on import goes in a method
    body = view.node.body.get()
    require(body)
    is_admin = any(loop.kind == "admin" for loop in feeds.loops)
    given = "request" if is_admin else ""
    added = trailer(cls.child(body[0]), False).replace("\n", "\n    ")
    method = f"def get_queryset(self{', ' * is_admin}{given}):\n"
    method += f"    return super().get_queryset({given}){added}"
    draft.add_method(cls, method)


def _alone(words: Sketch, aggregate: str) -> str:
    """The aggregate over the outer row's own relations, as it would be were it the only one."""
    model = words.case.query.model
    is_plain = subqueries.has_plain_managers(words.case, model)
    is_plain &= subqueries.default_manager(Sketch(words.case), model).endswith(".objects")
    manager = "objects" if is_plain else "_base_manager"
    cls = words.evidence.index.find_class(model)
    require(is_plain or not cls or "base_manager_name" not in place_of(words.evidence, cls).source)
    own = f".filter(pk={words.library('OuterRef', MODELS)}({words.string('pk')}))"
    lines = [f"{words.model(model)}.{manager}", own, f".annotate(n={aggregate})"]
    return call(words.library("Subquery", MODELS), chain([*lines, f".values({words.string('n')})"]))


def _isolate(draft: Draft, case: Case[Any], annotation: Annotation) -> None:
    query, ref = case.query, draft.at(annotation.site)
    calls = (one for one in ref.upwards() if isinstance(one.node, facts.Call) and one is not ref)
    annotate = next((one for one in calls if last_name(one.node) == "annotate"), None)
    first = annotation.path.partition(".")[0]
    require(annotate and first and "OuterRef" not in ref.text)
    # The same code may serve other queries, as a manager's method or a shared admin class does.
    events = case.evidence.in_context(Aggregate)
    for other in (
        query,
        *(seen.action.query for seen in events if annotation in seen.action.added),
    ):
        require(other.model == query.model and not other.group)
        require(not ISOLATING.assess(case.evidence, [other]).is_refuted)
        # Any other computed column along a to-many relation is merged by the grouping.
        tables = {table for one in other.annotations if one.function for table in one.tables}
        joined = (one.join for one in joins.to_many(case.evidence.schema, other))
        require(all(any(t.startswith(j.name) for t in tables) or other.distinct for j in joined))
        # A filter on the relation narrows what is aggregated, and so does coming by way of it.
        owner = other.parent and case.evidence.schema[other.parent.model]
        way = owner.relations.get(other.parent.relation) if owner and other.parent else None
        require(subqueries.way_back(case, way) != first)
        conditions = conditions_in((*other.filters, *other.optional))
        require(all(one.column.partition(".")[0] != first for one in conditions))
        require(not any(one.made_by == "filter" and one.name == first for one in other.joined))
        repeating = (
            one.join for one in joins.to_many(case.evidence.schema, other) if not one.pinned
        )
        require(other.distinct or all(join.made_by == "annotate" for join in repeating))
    assert annotate is not None
    if not query.distinct:
        check_not_merging(case, annotate)
    words = set(re.findall(r"\w+", ref.text.replace("__", " ")))
    require(not any(other.name in words for other in query.annotations if other != annotation))
    require(case.evidence.index.find_class(query.model) and "#" not in ref.text)
    aggregate = ref.text.replace(f"\n{ref.indent}", "\n")
    code = _alone(Move(case, draft, Reader(ref), ref), aggregate).replace("\n", f"\n{ref.indent}")
    if annotate and ref.parent and ref.parent.node is annotate.node:  # it has its default name
        assert isinstance(annotate.node, facts.Call)
        require(annotate.node.args[-1] is ref.node)
        draft.edit(ref.site, f"{annotation.name}={code}")
    else:
        draft.replace(ref, code)


def _distinct(draft: Draft, case: Case[Aggregate], annotation: Annotation) -> None:
    ref = draft.at(annotation.site)
    passed = case.evidence.schema.follow(case.query.model, annotation.path)
    rest = annotation.path.split(".")[len(passed) :]
    # Only rows are sure to differ from each other, and only if no other list leads to them twice.
    require(annotation.function == "count" and rest in ([], ["pk"], ["id"]))
    require(all(step.key and step.remote for step in passed) or len(passed) == 1)
    require(isinstance(ref.node, facts.Call) and "distinct" not in ref.text)
    assert isinstance(ref.node, facts.Call)
    end = max(node.end for node in (*ref.node.args, *ref.node.keywords))
    require(re.fullmatch(r",?\s*\)", ref.source[end : ref.node.end]))
    draft.edit(Span(ref.site.path, end, end), ", distinct=True")
