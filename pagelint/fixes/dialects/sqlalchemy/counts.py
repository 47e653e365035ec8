"""How SQLAlchemy writes the fixes of the count rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pagelint.fixes import references
from pagelint.fixes.counters.target import is_path
from pagelint.fixes.counts import batching, grouping, listing, measuring
from pagelint.fixes.counts.batching import Batch
from pagelint.fixes.counts.cases import Advice, Case, correcting
from pagelint.fixes.counts.dialect import CountDialect
from pagelint.fixes.counts.feeds import Feeds
from pagelint.fixes.counts.moving import Sketch
from pagelint.fixes.counts.readers import Reader
from pagelint.fixes.counts.staleness import check_unwritten
from pagelint.fixes.dialects.sqlalchemy import row_counts
from pagelint.fixes.dialects.sqlalchemy.names import (
    RUNNING,
    scalar_subquery,
    session_in,
    session_of,
    word,
)
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.pages.snippet import Snippet, show
from pagelint.fixes.safety import Safety
from pagelint.fixes.steps import conditions_in
from pagelint.flow.events.reads import Aggregate, Count, Measure, Read
from pagelint.flow.values.query import Annotation, Query
from pagelint.project.schema import Relation
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax.calls import is_builtin
from pagelint.syntax.nodes import NodeRef, Unfixable

_CONDITIONS = {name: name for name in ("filter", "where", "filter_by", "join", "outerjoin")}
_CONDITIONS |= dict.fromkeys(("order_by", "count", "scalar", "select_from"), "")
_ROWS = {name: name for name in ("filter", "where", "filter_by", "order_by", "options")}
_ROWS |= dict.fromkeys(("all", "first"), "")


class SQLAlchemyCounts(CountDialect):
    no_order = ".order_by(None)"
    limiting = ("limit", "offset", "slice", "fetch")
    deriving = (
        *("filter", "filter_by", "where", "order_by", "options", "join", "outerjoin", "distinct"),
        *("limit", "offset", "execution_options", "select_from", "group_by", "having"),
        "add_columns",
    )
    loading = ("all", "fetchall", "scalars", "unique")
    exists_name = "`exists()`"
    subquery_name = "a correlated `scalar_subquery()`"

    def count(self, draft: Draft, case: Case[Measure], rows: NodeRef) -> str:
        if case.query.style == "query":
            # DISTINCT would give the number, but not every column can be compared.
            require(not any(_may_repeat(case, seen.action.query) for seen in case.group))
            return super().count(draft, case, rows)
        session, statement, waits = self._run_by(case, rows)
        counting = self._counting(draft, case.query, statement)
        return f"{'await ' * waits}{session}.scalar({counting})"

    def counted_query(self, case: Case[Measure], rows: NodeRef) -> NodeRef:
        if case.query.style == "query":
            return super().counted_query(case, rows)
        return self._run_by(case, rows)[1]

    def count_of(self, draft: Draft, case: Case[Measure], query: NodeRef) -> str:
        if case.query.style == "collection":
            rows = self._related(draft, case.query, query)
            return f"{rows}.first() is not None" if case.event.use == "zero" else f"{rows}.count()"
        if case.event.use == "zero" and case.query.style == "query":
            return _query_exists(draft, case, query)
        require(case.event.use != "zero")
        if case.query.style != "query":
            session = session_in(query)
            merged = ".unique(" in case.evidence.text(case.event.site)
            return f"{session}.scalar({self._counting(draft, case.query, query, merged)})"
        distinct = ".distinct()" * _may_repeat(case, case.query)
        return f"{self._unordered(draft, case.query, query)}{distinct}.count()"

    def any_rows(self, draft: Draft, case: Case[Measure], rows: NodeRef) -> str:
        if case.query.style == "query":
            return _query_exists(draft, case, measuring.query_under(self, case, rows))
        session, statement, waits = self._run_by(case, rows)
        test = f"{word(draft, rows, 'select')}({draft.receiver(statement)}.exists())"
        return f"{'await ' * waits}{session}.scalar({test})"

    def _run_by(self, case: Case[Measure], rows: NodeRef) -> tuple[str, NodeRef, bool]:
        """For `session.scalars(statement).all()`: both of them, and whether it is awaited."""
        waits = False
        while True:
            node, call = rows.node, rows.method_call
            if isinstance(node, facts.Await):
                rows, waits = rows.child(node.value), True
            elif not isinstance(node, facts.Call) or node.keywords:
                raise Unfixable
            elif is_builtin(rows, "list", "tuple"):
                rows = rows.child(node.args[0])
            elif call and call[1] in self.loading and not node.args:
                is_unique = case.query.shape == "rows" and not case.query.joins
                require(call[1] != "unique" or is_unique)
                rows = call[0]
            else:
                require(call and call[1] in RUNNING and len(node.args) == 1)
                assert call is not None
                # A wrapper of the project's own need not have the session's other methods.
                is_wrapped = any(references.definitions(case.evidence, call[1]))
                require(not is_wrapped or "session" in last_name(call[0].node).lower())
                return call[0].text, rows.child(node.args[0]), waits

    def _unordered(self, draft: Draft, query: Query, ref: NodeRef) -> str:
        """An order would stay in the count."""
        call, text = ref.method_call, draft.receiver(ref)
        if not query.order or query.opaque:
            return text
        own = getattr(ref.node, "args", ())
        if call and call[1] == "order_by" and len(own) == len(query.order):
            return draft.receiver(call[0])
        return text + self.no_order

    def _counting(self, draft: Draft, query: Query, ref: NodeRef, merged: bool = False) -> str:
        select, func = word(draft, ref, "select"), word(draft, ref, "func")
        rows = self._unordered(draft, query, ref) + ".distinct()" * merged
        return f"{select}({func}.count()).select_from({rows}.subquery())"

    def _related(self, draft: Draft, query: Query, ref: NodeRef) -> str:
        """A `Query` for the rows of a collection."""
        if query.parent is None or not isinstance(ref.node, facts.Attribute):
            raise Unfixable
        require(not any(function.is_async for function in ref.functions))
        known = draft.evidence.schema[query.parent.model].relations.get(query.parent.relation)
        # The code names both models, and says the row twice. A dictionary merges rows.
        require(not query.guessed and is_path(ref.node.value))
        require(not known or "collection_class" not in known.options)
        row, model = ref.text_of(ref.node.value), draft.project(ref, query.model)
        relation = f"{draft.project(ref, query.parent.model)}.{query.parent.relation}"
        session, with_parent = (
            draft.library(ref, name, "sqlalchemy.orm") for name in ("object_session", "with_parent")
        )
        rows = f".filter({with_parent}({row}, {relation}))"
        if known and known.through is None:
            return f"{session}({row}).query({model}){rows}"
        # A collection has a row once, however many links lead to it.
        keys = draft.evidence.schema[query.model].primary_key
        require(keys)
        return f"{session}({row}).query({', '.join(f'{model}.{k}' for k in keys)}){rows}.distinct()"

    def exists(self, draft: Draft, case: Case[Count], count: NodeRef) -> str:
        call, subject = count.method_call, draft.at(case.action.subject)
        if call and call[1] == "count":
            return _query_exists(draft, case, call[0])
        require(call and isinstance(count.node, facts.Call))
        assert call is not None and isinstance(count.node, facts.Call)
        # The statement that counts is run as it was, but selects whether it has rows.
        statement = count.child(count.node.args[0]) if count.node.args else call[0]
        rows = _uncounted(case, statement) if case.query.shape == "count" else None
        if rows is None:
            require(statement.site.holds(subject.site) and len(list(statement.links())) == 4)
            require(last_name(statement.node) == "select_from" and ".count()" in statement.text)
            rows = draft.receiver(subject)
        selecting = word(draft, count, "select") if count.node.args else _query_maker(statement)
        before = count.source[count.node.start : statement.node.start]
        after = count.source[statement.node.end : count.node.end]
        return f"{before}{selecting}({rows}.exists()){after}"

    def exists_of(self, draft: Draft, case: Case[Count]) -> str:
        subject = draft.at(case.action.subject)
        if case.query.style == "query" and case.query.shape != "count":
            return _query_exists(draft, case, subject)
        require(case.query.style != "query")
        if case.query.shape == "count":
            require(all(_counts_every_row(case, one) for one in case.query.annotations))
            one = f"{word(draft, subject, 'literal')}(1)"
            columns = f"with_only_columns({one}, maintain_column_froms=True)"
            rows = f"{draft.receiver(subject)}.{columns}"
        else:
            rows = draft.receiver(subject)
        return f"{session_in(subject)}.scalar({word(draft, subject, 'select')}({rows}.exists()))"

    def per_row_count(self, case: Case[Count]) -> Advice:
        parent = case.query.parent
        if "deferred" not in case.query.steps or parent is None:
            return super().per_row_count(case)
        name = f"{case.evidence.schema[parent.model].name}.{parent.relation}"

        def build(draft: Draft) -> None:
            feeds = Feeds(self, case)
            require(feeds.model == parent.model and not feeds.views)
            require(all(query.shape == "rows" for query in feeds.queries))
            check_unwritten(case, case.query.model)
            for anchor in feeds.anchors:
                undefer = draft.library(anchor, "undefer", "sqlalchemy.orm")
                column = f"{draft.project(anchor, parent.model)}.{parent.relation}"
                draft.append(anchor, f".options({undefer}({column}))")

        return Advice(
            f"Add `.options(undefer({name}))` to the query that yields the rows",
            case.draft(Safety("unsafe", listing.AHEAD), "Load it with the rows", build),
        )

    def select_count(self, draft: Draft, case: Case[Count], reader: Reader, feeds: Feeds) -> None:
        row_counts.select_count(draft, case, reader, feeds)

    def as_subqueries(self, draft: Draft, case: Case[Any], found: list[Annotation]) -> None:
        def subquery(aggregate: NodeRef, parent: str, child: str, condition: str) -> str:
            # A result names an unlabelled column after its function.
            is_labelled = last_name((aggregate.parent or aggregate).node) == "label"
            label = "" if is_labelled else last_name(aggregate.node)
            clauses = [f".where({condition})", f".correlate({parent})"]
            return "".join(scalar_subquery(draft, aggregate, aggregate.text, clauses, label))

        grouping.move_join_inside(draft, case, found, subquery)

    def counts_with_rows(self, case: Case[Count]) -> str:
        def render(draft: Draft, batch: Batch) -> str:
            query, ref = case.query, batch.ref
            require(not query.inner and not query.custom and not query.columns)
            # A count of a column passes over its nulls.
            whole = ("", *(f"{batch.model.key}:{name}" for name in batch.model.primary_key))
            require(all(one.path in whole and not one.distinct for one in query.annotations))
            model, session = draft.project(ref, batch.model.key), session_in(ref)
            column, count = f"{model}.{batch.field.name}", f"{word(draft, ref, 'func')}.count()"
            if query.style == "query":
                lines = [
                    f"{session}.query({column}, {count})",
                    f".select_from({model}){batch.rest}",
                    f".filter({column}.in_({batch.keys}))",
                    f".group_by({column}).all()",
                ]
                return batching.counted(draft, batch, "\n    ".join(lines))
            lines = [
                f"{word(draft, ref, 'select')}({column}, {count})",
                f".select_from({model}){batch.rest}",
                f".where({column}.in_({batch.keys}))",
                f".group_by({column})",
            ]
            run = f"{session}.execute(\n        " + "\n        ".join(lines) + "\n    )"
            is_async = (
                ref.functions and ref.functions[0].is_async and "await " in ref.statement.text
            )
            return batching.counted(draft, batch, f"{f'(await {run})' if is_async else run}.all()")

        return batching.showing(case, _CONDITIONS, batching.listed, render)

    def reads_with_rows(self, case: Case[Read]) -> str:
        def render(draft: Draft, batch: Batch) -> str:
            query, ref = case.query, batch.ref
            require(query.style == "query" and query.shape == "rows" and not query.joined)
            require(not query.custom and not (query.parent and query.order))
            model = draft.project(ref, batch.model.key)
            rows = f"{session_in(ref)}.query({model}){batch.rest}"
            rows += f".filter({model}.{batch.field.name}.in_({batch.keys}))"
            return batching.grouped(draft, batch, rows, case.action.how)

        return batching.showing(case, _ROWS, batching.listed, render)

    def eager_load(self, draft: Draft, query: NodeRef, model: str, path: list[Relation]) -> str:
        require("aliased(" not in query.source and query.functions)
        first = draft.library(query, _loader(path), "sqlalchemy.orm")
        return _options(first, model, path, lambda key: draft.project(query, key))

    def eager_call(self, case: Case[Any], model: str, path: list[Relation]) -> str:
        return _options(_loader(path), model, path, Sketch(case).model)[1:]

    def multiplied_count(self, case: Case[Aggregate], annotation: Annotation) -> Advice:
        evidence, site = case.evidence, annotation.site or case.site
        key, _, name = annotation.path.rpartition(":")
        child = evidence.schema[key]
        message = "Keep the aggregate apart from the other joins"

        def build(draft: Draft) -> None:
            ref = draft.at(site)
            require(annotation.function == "count")
            require(child.primary_key == (name,) and isinstance(ref.node, facts.Call))
            assert isinstance(ref.node, facts.Call)
            require(isinstance(ref.node.args[0], facts.Attribute))
            draft.append(ref.child(ref.node.args[0]), ".distinct()")

        fix = case.draft(correcting(case.query), message, build)

        def as_subquery(snippet: Snippet) -> None:
            ref, condition = snippet.at(site), grouping.correlation(case, annotation)
            require(condition)
            owner = snippet.project(ref, case.query.model)
            clauses = [f".where({condition})", f".correlate({owner})"]
            snippet.replace(ref, "".join(scalar_subquery(snippet, ref, ref.text, clauses)))

        fix = fix or show(evidence, message, as_subquery, "the join stays for the other columns")
        return Advice(
            f"Compute {evidence.quote(site)} in a correlated subquery of its own, "
            "and test other relations with `any()` in place of a join",
            fix,
        )


def _counts_every_row(case: Case[Count], count: Annotation) -> bool:
    """A count of a column passes over nulls, which an outer join gives even for a key."""
    key, _, name = count.path.rpartition(":")
    field = case.evidence.schema[key or case.query.model].fields.get(name)
    is_outer = any(join.outer and join.model == key for join in case.query.joined)
    is_filled = field is not None and (field.primary or not field.null) and not is_outer
    return not count.filtered and (is_filled or not count.path)


def _may_repeat(case: Case[Measure], query: Query) -> bool:
    """A `Query` gives an object once, however many rows a join has for it."""
    if query.style != "query" or query.shape != "rows" or query.distinct or query.group:
        return False
    schema = case.evidence.schema
    parents = {field.target for field in schema[query.model].fields.values()} - {query.model}
    # A condition on another table joins it too.
    conditions = list(conditions_in((*query.filters, *query.optional)))
    named = [one.column for one in conditions] + [c.operand.column for c in conditions if c.operand]
    relations = schema[query.model].relations
    joined = [name.rpartition(":")[0] for name in named if ":" in name]
    joined += [
        relations[name].target for name in named if name in relations and relations[name].many
    ]
    return any(
        key not in parents or any(f.target == query.model for f in schema[key].fields.values())
        for key in (*query.joins, *joined)
    )


def _loader(path: list[Relation]) -> str:
    return "defaultload" if path[1:] else "selectinload"


def _options(first: str, model: str, path: list[Relation], say: Callable[[str], str]) -> str:
    """A second query can't change the first one's rows, as a join could."""
    owners = [model, *(step.target for step in path)]
    steps = [f"({say(key)}.{step.name})" for key, step in zip(owners, path, strict=False)]
    # Naming another loader for a relation that has one already is an error.
    loaders = ["defaultload"] * (len(path) - 1) + ["selectinload"]
    rest = "".join(f".{loader}{step}" for loader, step in zip(loaders[1:], steps[1:], strict=True))
    return f".options({first}{steps[0]}{rest})"


def _query_exists(draft: Draft, case: Case[Any], query: NodeRef) -> str:
    if case.may_be_detached(query):
        return f"bool({draft.receiver(query)}[:1])"
    session = session_of(query)
    if session is None:
        return f"{draft.receiver(query)}.first() is not None"
    return f"{session}.query({draft.receiver(query)}.exists()).scalar()"


def _query_maker(statement: NodeRef) -> str:
    session = session_of(statement)
    require(session)
    return f"{session}.query"


def _uncounted(case: Case[Count], statement: NodeRef) -> str:
    """`select(func.count(...))...` as a statement for the rows that it counts."""
    calls = [link for link in statement.links() if isinstance(link.node, facts.Call)]
    first = calls[-1].node if calls else None
    if not isinstance(first, facts.Call) or last_name(first) not in ("select", "query"):
        raise Unfixable
    counted = first.args[0] if len(first.args) == 1 else None
    if not isinstance(counted, facts.Call) or last_name(counted) != "count":
        raise Unfixable
    require(not any(last_name(call.node) in ("having", "limit", "offset") for call in calls))
    column = counted.args[0] if counted.args else None
    selected = "1"
    if isinstance(column, facts.Attribute):
        # A count of a column passes over nulls, which an outer join gives even for a key.
        field = case.evidence.schema[case.query.model].fields.get(column.name)
        is_own = last_name(column.value) == case.evidence.schema[case.query.model].name
        require(
            field and (field.primary or not field.null) and is_own and "outer" not in statement.text
        )
        selected = statement.text_of(column)
    else:
        require(column is None or isinstance(column, facts.Constant))
    source, node = statement.source, statement.node
    return source[node.start : counted.start] + selected + source[counted.end : node.end]
