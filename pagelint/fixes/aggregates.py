"""The code shown for a stored figure: serve it only for the SQL that it was computed from."""

from __future__ import annotations

from dataclasses import dataclass
from textwrap import indent
from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes.dialects import dialect_of
from pagelint.flow.events.caching import CacheRead, Memoised
from pagelint.flow.events.reads import Aggregate, Count
from pagelint.flow.inputs import reach
from pagelint.flow.values.query import Query
from pagelint.judge.aggregates.rollups import Rollup
from pagelint.judge.aggregates.served import Served, bodies_of
from pagelint.judge.aggregates.staleness import Ageless
from pagelint.project.schema import snake_case
from pagelint.project.symbols import argument
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

# How long the shown code keeps a figure, in seconds.
TIMEOUT = 300


@dataclass
class _Store:
    """Statements that set `stored` to the pair of SQL and figure, and that keep such a pair."""

    load: str
    save: str = ""
    imports: tuple[str, ...] = ()


def gate(evidence: Evidence, served: Served) -> Fix | None:
    dialect = dialect_of(served.figure.query.orm)
    if not dialect.sql_of:
        return None
    source = served.source
    live = _live(evidence, served)
    waits = served.root.body.info.node.is_async
    store = _store(evidence, served)
    first = "row" if isinstance(source, Rollup) else "store, key"
    body = (
        '"""Serve the stored figure only if it was computed from this very SQL."""\n'
        f"{dialect.sql_of}{store.load}\n"
        "if isinstance(stored, (list, tuple)) and stored[0] == sql:\n"
        "    return stored[1]\n"
    )
    computed = f"{'await ' * waits}compute()"
    if store.save:
        body += f"figure = {computed}\n{store.save}\nreturn figure\n"
    else:
        body += f"return {computed}\n"
    code = f"{'async ' * waits}def gated({first}, query, compute):\n{indent(body, '    ')}"
    if imports := "\n".join((*store.imports, *dialect.sql_imports)):
        code = f"{imports}\n\n\n{code}"
    entry = _entry(evidence, served)
    if live and entry:
        query, figure = (f"({text})" if "\n" in text else text for text in live)
        arguments = "".join(f"    {part},\n" for part in (*entry, query, "compute"))
        code += (
            f"\n\n# In {served.root.body.info.node.name}():\n"
            f"{'async ' * waits}def compute():\n    return {figure}\n\n\n"
            f"figure = {'await ' * waits}gated(\n{arguments})\n"
        )
    if isinstance(source, Rollup):
        name = evidence.schema[source.model].name
        note = f"# Add a text column `{name}.source_sql`; the writer sets it to its query's `sql`."
        code = f"{note}\n{code}"
    return Fix("shown", "Gate the stored figure on its SQL", code=code)


def _store(evidence: Evidence, served: Served) -> _Store:
    source = served.source
    if isinstance(source, Rollup):
        return _Store(f"stored = row and (row.source_sql, row.{source.field})")
    if source.store == "dictionary":
        return _Store("stored = store.get(key)", "store[key] = (sql, figure)")
    context, read = served.steps[-1] if served.steps else (served.root, None)
    awaited = read is not None and isinstance(context.body.parents.get(read), facts.Await)
    wait = "await " if awaited and context is served.root else ""
    if source.store == "redis":
        return _Store(
            f'stored = json.loads({wait}store.get(key) or "null")',
            f"{wait}store.set(key, json.dumps([sql, figure], default=str), ex={TIMEOUT})",
            ("import json",),
        )
    prefix = "a" if wait and source.store == "django" else ""
    return _Store(
        f"stored = {wait}store.{prefix}get(key)",
        f"{wait}store.{prefix}set(key, (sql, figure), {TIMEOUT})",
    )


def _entry(evidence: Evidence, served: Served) -> list[str]:
    """The arguments that pick the stored figure, if the outermost function has words for them."""
    source, body = served.source, served.root.body
    if isinstance(source, Memoised):
        if source.holder is None:
            return []
        return [evidence.text(source.holder), repr(body.info.qualname)]
    if not isinstance(source, CacheRead):
        picks_row = served.key[0][1] is not served.steps[0][1]
        return [evidence.text(body.site(served.key[0][1]))] if picks_row else []
    if served.steps[-1][0] is not served.root or len(source.key) > 1:
        return []
    key = evidence.text(source.key[0])
    bare = isinstance(body.node(source.key[0]), facts.Display)
    return [evidence.text(source.holder), f"({key})" if bare and key[0] != "(" else key]


def _live(evidence: Evidence, served: Served) -> tuple[str, str] | None:
    """The query and the expression for its figure, as the outermost function writes them."""
    body, reached = served.root.body, reach([served.live])
    for event in served.trace.events:
        node = body.node(event.site) if event.site in reached else None
        if not isinstance(node, facts.Call) or not isinstance(event.action, Count | Aggregate):
            continue
        query = event.action.query
        subject: Span | None = getattr(event.action, "subject", None)
        if query.group:
            subject = event.site
        elif subject is None and isinstance(node.func, facts.Attribute):
            subject = body.site(node.func.value)
        # A relation's manager has no SQL, and a bare statement leaves its result in a cursor.
        if not subject or not event.site.holds(subject) or query.bare or body.is_statement(node):
            continue
        text = evidence.text(subject)
        if query.raw:
            given = (*node.args, *(keyword.value for keyword in node.keywords))
            text = f"[{', '.join(evidence.text(body.site(part)) for part in given)}]"
        return text, evidence.text(body.site(body.unwrapped(node)))
    return None


_AGE_CHECK = '''\
from datetime import datetime, timedelta


def current(row, max_age=timedelta(days=1)):
    """The stored figure, or None if it is too old to serve."""
    if row is None or datetime.now(row.{time}.tzinfo) - row.{time} > max_age:
        return None
    return row.{field}
'''
_TIMED_MEMO = '''\
import time


def remembered(memo, key, compute, timeout={timeout}):
    """The figure under `key`, computed anew once it is `timeout` seconds old."""
    if key not in memo or memo[key][0] <= time.monotonic():
        memo[key] = (time.monotonic() + timeout, compute())
    return memo[key][1]
'''


def expiry(evidence: Evidence, found: Ageless) -> Fix:
    source = found.source
    if isinstance(source, Rollup):
        return Fix("shown", "Check the row's age", code=_age_check(evidence, source))
    if source.store == "dictionary":
        code = _TIMED_MEMO.format(timeout=TIMEOUT)
    elif isinstance(source, Memoised):
        code = "@" + _with_timeout(evidence, found.site, _decorator(found), 0)
    else:
        site = found.written or found.site
        body = evidence.derived(bodies_of).at(site)
        call = body.node(site) if body else None
        code = _with_timeout(evidence, site, call, 2)
        if source.store == "redis":
            key = evidence.text(source.key[0])
            code = (
                f"{evidence.text(site)}\n{evidence.text(source.holder)}.expire({key}, {TIMEOUT})\n"
            )
    return Fix("shown", "Let the figure expire", code=code)


def _decorator(found: Ageless) -> facts.Node | None:
    decorators = found.served.root.body.info.node.decorators if found.served else ()
    return next((node for node in decorators if node.start == found.site.start), None)


def _with_timeout(evidence: Evidence, site: Span, call: facts.Node | None, index: int) -> str:
    text = evidence.text(site)
    never = argument(call, index, "timeout") if isinstance(call, facts.Call) else None
    if never is not None:
        text = f"{text[: never.start - site.start]}{TIMEOUT}{text[never.end - site.start :]}"
    return f"{text}\n"


def _age_check(evidence: Evidence, rollup: Rollup) -> str:
    model = evidence.schema[rollup.model]
    stamps = [
        name
        for name, column in model.fields.items()
        if column.kind == "time" and ("time" in column.declared_as.lower() or name.endswith("_at"))
    ]
    code = _AGE_CHECK.format(time=stamps[-1] if stamps else "computed_at", field=rollup.field)
    missing = f"# Add a timestamp column `{model.name}.computed_at`, and set it in the writer.\n"
    return code if stamps else missing + code


def one_definition(evidence: Evidence, query: Query) -> Fix | None:
    """The writer's query as a function of the local names in it."""
    body = evidence.derived(bodies_of).at(query.site)
    node = body.node(query.site) if body else None
    if body is None or node is None:
        return None
    module = body.info.scope.module
    names = (part.id for part in walk([node]) if isinstance(part, facts.Name))
    local = [name for name in dict.fromkeys(names) if not evidence.index.lookup(module, name)]
    name = f"counted_{snake_case(evidence.schema[query.model].name or 'table')}_rows"
    text = evidence.text(query.site)
    text = f"({text})" if "\n" in text else text
    code = f"def {name}({', '.join(local)}):\n    return {text}\n"
    return Fix("shown", "Share the writer's definition", code=code)
