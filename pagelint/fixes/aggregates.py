"""The code shown for a stored aggregate: tie it to its SQL, let it expire, define it once."""

from __future__ import annotations

from textwrap import indent
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import require
from pagelint.fixes.pages.snippet import Snippet, show, top_of
from pagelint.flow.events.caching import CacheDrop, CacheRead, CacheWrite, Memoised
from pagelint.flow.events.reads import Aggregate, Count
from pagelint.flow.stored import dependencies
from pagelint.flow.stored.inputs import names_in, reach
from pagelint.flow.stored.rollups import Rollup
from pagelint.flow.stored.served import Served
from pagelint.flow.values.query import Query
from pagelint.judge.aggregates.scope import Coverage
from pagelint.judge.aggregates.staleness import Age
from pagelint.project import hints
from pagelint.project.schema import snake_case
from pagelint.project.symbols import argument, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.syntax import values, variables
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

# How long the shown code keeps an aggregate, in seconds.
TIMEOUT = 300


def gate(evidence: Evidence, served: Served, found: Coverage) -> Fix | None:
    def build(snippet: Snippet) -> None:
        source = served.source
        require(not found.doubt)
        if isinstance(source, Rollup):
            _gate_row(snippet, served, source)
        elif isinstance(source, CacheRead):
            _gate_entry(snippet, served, source)
        else:
            _key_by_query_string(snippet, served, found)

    return show(evidence, "Serve the stored aggregate only for the query that it answers", build)


def _sql_function(snippet: Snippet, ref: NodeRef, query: Query, head: str, tail: str) -> None:
    """Defines a function in which `sql` is the SQL of the parameter `query`."""
    dialect = dialect_of(query.orm)
    require(dialect.sql_of)
    for line in dialect.sql_imports:
        _, module, _, name = line.split()
        require(snippet.library(top_of(ref), name, module) == name)
    snippet.define(ref, f"{head}\n{indent(dialect.sql_of + tail, '    ')}")


def _gate_entry(snippet: Snippet, served: Served, source: CacheRead) -> None:
    """The SQL joins the key, so that a filter added later gets an entry of its own too."""
    evidence, write = snippet.evidence, served.write
    require(write and len(served.chain) == len(write.chain) == 1 and len(source.key) == 1)
    assert write is not None
    # Code that drops or writes the entry by its old key would miss the new ones.
    for seen in (*evidence.all(CacheDrop), *evidence.all(CacheWrite), *evidence.all(CacheRead)):
        is_own = seen.event.site in (write.site, served.chain[0])
        prefix = seen.action.shape.partition("{}")[0]
        is_alike = seen.action.shape and source.shape.partition("{}")[0] == prefix
        require(is_own or not (is_alike or (type(seen.action) is CacheDrop and not prefix)))
    read, key = served.steps[0][1], snippet.at(source.key[0])
    query = _query_at(snippet, served, read)
    name, entry = snippet.fresh(read, "key_for_sql"), snippet.fresh(read, "sql_key")
    digest = f"{snippet.library(top_of(read), 'sha256', 'hashlib')}(sql.encode()).hexdigest()"
    head, tail = f"def {name}(key, query):", f'return f"{{key}}:{{{digest}}}"'
    _sql_function(snippet, read, served.aggregate.query, head, tail)
    require(not isinstance(key.node, facts.Display) and len(read.functions) == 1)
    snippet.insert_before(read, f"{entry} = {name}({key.text}, {query})")
    holder = snippet.at(source.holder).text
    for ref in variables.below(served.root.definition):
        is_key = ref.text == key.text and ref.node.start >= read.statement.node.start
        around = ref.parent.text if ref.parent else ""
        if is_key and (
            around.startswith((f"{holder}.", f"{holder}[")) or around.endswith(f" in {holder}")
        ):
            snippet.replace(ref, entry)
    require(snippet.at(write.action.key[0]).text == key.text)


def _counted(served: Served) -> tuple[NodeRef, NodeRef, Query]:
    """The call that takes the live aggregate in the outermost function, and its query's code."""
    reached = reach([served.live])
    for event in served.trace.events:
        call = served.root.at(event.site) if event.site in reached else None
        if call and isinstance(event.action, Count | Aggregate):
            query, method = event.action.query, call.method_call
            given = served.root.at(
                event.site if query.group else getattr(event.action, "subject", None)
            )
            if rows := given or (method and method[0]):
                return call, rows, query
    # What `get_or_set` calls on a miss is no event of its caller's.
    for _, ref in reached.values():
        is_count = isinstance(ref.node, facts.Attribute) and ref.node.name == "count"
        if is_count and served.root.at(ref.site) and isinstance(ref.node, facts.Attribute):
            return ref, ref.child(ref.node.value), served.aggregate.query
    raise Unfixable


def _query_at(snippet: Snippet, served: Served, place: NodeRef) -> str:
    """Code for the aggregate's query that has the same value at that earlier place."""
    if served.aggregate.client_filters:
        return "self.filter_queryset(self.get_queryset())"
    call, rows, query = _counted(served)
    parts = [rows]
    if query.raw and isinstance(call.node, facts.Call):
        parts = [
            call.child(one) for one in (*call.node.args, *(k.value for k in call.node.keywords))
        ]
    for ref in (one for part in parts for one in variables.below(part)):
        if isinstance(ref.node, facts.Name):
            binders = variables.mentions(ref, ref.text)[1]
            require(all(one.node.start < place.statement.node.start for one in binders))
    # A filter on the time has other SQL on every call.
    require(not any(map(hints.TIME, names_in([(served.root, rows)]).values())))
    require(not any(one.filtered for one in query.annotations))
    if query.raw:
        return f"[{', '.join(part.text for part in parts)}]"
    text = " ".join(line.strip() for line in rows.text.split("\n")).replace(") .", ").")
    require("#" not in text)
    return f"{text}.all()" if query.style == "manager" else text


def _gate_row(snippet: Snippet, served: Served, rollup: Rollup) -> None:
    (_, read), (_, row) = served.steps[0], served.key[0]
    call = _counted(served)[0]
    require(read != row and not served.root.info.node.is_async)
    query, name = _query_at(snippet, served, read), snippet.fresh(read, "stored_for")
    tail = f'return row.{rollup.field} if getattr(row, "source_sql", None) == sql else compute()'
    _sql_function(snippet, read, served.aggregate.query, f"def {name}(row, query, compute):", tail)
    snippet.replace(read, f"{name}({row.text}, {query}, lambda: {values.unwrapped(call).text})")
    model = snippet.evidence.schema[rollup.model].name
    snippet.notes.append(
        f"this counts live until `{model}` has a text column `source_sql`, "
        "which its writer sets to the `sql` of its own query."
    )


def _key_by_query_string(snippet: Snippet, served: Served, found: Coverage) -> None:
    decorator = snippet.at(served.chain[0])
    require(all(name.startswith("request.args") for name in found.missing))
    require(last_name(decorator.node) == "cached" and decorator.text.endswith(")"))
    require("key_prefix" not in decorator.text and "query_string" not in decorator.text)
    end = decorator.node.end - 1
    gap = "" if decorator.text[:-1].rstrip().endswith(("(", ",")) else ", "
    snippet.edit(Span(decorator.site.path, end, end), f"{gap}query_string=True")


def expiry(evidence: Evidence, found: Age) -> Fix | None:
    source = found.source

    def build(snippet: Snippet) -> None:
        if isinstance(source, Rollup) or source.store == "dictionary":
            raise Unfixable
        call = snippet.at(found.site if isinstance(source, Memoised) else found.written)
        assert isinstance(call.node, facts.Call)
        if isinstance(source, Memoised) or source.store != "redis":
            never = argument(call.node, 0 if isinstance(source, Memoised) else 2, "timeout")
            return snippet.replace(call.child(never) if never else None, str(TIMEOUT))
        require(call.method_call and call.node.args)
        wait = "await " * isinstance(call.holder, facts.Await)
        holder, key = snippet.at(source.holder).text, call.text_of(call.node.args[0])
        snippet.insert_after(call, f"{wait}{holder}.expire({key}, {TIMEOUT})")

    return show(evidence, "Let the entry expire", build)


def one_definition(evidence: Evidence, stored: Query, live: Query) -> Fix | None:
    """The writer's query as a function of the variables in it, which the fallback has too."""

    def varying(query: Query) -> set[str]:
        given = dependencies.conditions_of(query)
        return {c.column for c in given if c.operand and not c.operand.is_constant}

    def build(snippet: Snippet) -> None:
        writer, fallback = snippet.at(stored.site), snippet.at(live.site)
        require(writer.module is fallback.module and varying(stored) == varying(live))
        require(stored.site.holds(stored.origin) and live.site.holds(live.origin))
        require(writer.functions and fallback.functions and stored.shape == live.shape == "rows")
        names = (one.text for one in variables.below(writer) if isinstance(one.node, facts.Name))
        local = [name for name in dict.fromkeys(names) if variables.mentions(writer, name)[1]]
        require(all(variables.reaching(fallback, name) for name in local))
        noun = snake_case(evidence.schema[stored.model].name or "table")
        call = f"{snippet.fresh(writer, f'counted_{noun}_rows')}({', '.join(local)})"
        text = f"({writer.text})" if "\n" in writer.text else writer.text
        snippet.define(
            min(writer, fallback, key=lambda ref: ref.site), f"def {call}:\n    return {text}"
        )
        snippet.replace(writer, call)
        snippet.replace(fallback, call)

    return show(evidence, "Share the writer's definition", build)
