"""The code shown for a stored figure: serve it only for the SQL that it was computed from."""

from __future__ import annotations

from dataclasses import dataclass
from textwrap import indent
from typing import TYPE_CHECKING

from pagelint import orms
from pagelint.figures.rollups import Rollup
from pagelint.figures.served import Served
from pagelint.findings import Fix
from pagelint.flow.caching import CacheRead, Memoised
from pagelint.flow.inputs import reach
from pagelint.flow.reads import Aggregate, Count
from pagelint.project.symbols import Site
from pagelint.source import facts

if TYPE_CHECKING:
    from pagelint.evidence import Evidence

# How long the shown code keeps a figure, in seconds.
TIMEOUT = 300


@dataclass
class _Store:
    """Statements that set `stored` to the pair of SQL and figure, and that keep such a pair."""

    load: str
    save: str = ""
    imports: tuple[str, ...] = ()


def gate(evidence: Evidence, served: Served) -> Fix | None:
    spelling = orms.part(served.figure.query.orm, "gate")
    if spelling is None:
        return None
    source = served.source
    live = _live(evidence, served)
    waits = served.root.body.info.node.is_async
    store = _store(evidence, served)
    first = "row" if isinstance(source, Rollup) else "store, key"
    body = (
        '"""Serve the stored figure only if it was computed from this very SQL."""\n'
        f"{spelling.SQL_OF}{store.load}\n"
        "if isinstance(stored, (list, tuple)) and stored[0] == sql:\n"
        "    return stored[1]\n"
    )
    computed = f"{'await ' * waits}compute()"
    if store.save:
        body += f"figure = {computed}\n{store.save}\nreturn figure\n"
    else:
        body += f"return {computed}\n"
    code = f"{'async ' * waits}def gated({first}, query, compute):\n{indent(body, '    ')}"
    if imports := "\n".join((*store.imports, *getattr(spelling, "IMPORTS", ()))):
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
        subject: Site | None = getattr(event.action, "subject", None)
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
