"""Code for a page whose set is wrong: a total of other rows (PGL113), repeated rows (PGL207)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pagelint.findings import Fix
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import require
from pagelint.fixes.pages import windows
from pagelint.fixes.pages.snippet import Snippet, show
from pagelint.fixes.safety import AllowList
from pagelint.flow.database import keys
from pagelint.flow.database.joins import Fanout
from pagelint.flow.events.pages import Page
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax import calls, values, variables

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

_HOMES = ("sqlalchemy", "sqlmodel")
_PLAIN = AllowList(unsafe="filter order eager join limit related_order", touches="count filter")


def count_the_paged(
    evidence: Evidence, seen: Occurrence[Any], page: Occurrence[Page] | None
) -> Fix | None:
    """`seen` is a count of another set, or takes the length of the page's own rows."""

    def build(snippet: Snippet) -> None:
        require(page and dialect_of(seen.action.query.orm).pages.editable)
        assert page is not None
        query, count = page.action.query, snippet.at(seen.event.site)
        require(_PLAIN.assess(evidence, [query]).level != "shown" and not page.action.pager)
        window = windows.window_at(snippet.at(page.event.site))
        rows, load = window.rows, windows.load_of(window.whole)
        require(rows.functions and rows.functions == count.functions and "\n" not in rows.text)
        for ref in variables.below(rows):
            if isinstance(ref.node, facts.Name):
                require(variables.reaching(ref, ref.text) == variables.reaching(count, ref.text))
        whole = snippet.receiver(rows)
        if query.orm == "sqlalchemy" and query.order:
            whole += ".order_by(None)"
        is_length, wait = calls.is_builtin(count, "len"), "await " * load.awaited
        if query.orm != "sqlalchemy" or query.style == "query":
            if is_length:
                return snippet.replace(count, f"{wait}{whole}.count()")
            return snippet.replace(windows.receiver(count, "count", "acount"), whole)
        require("select([" not in rows.source)  # SQLAlchemy 1.3 takes no `select(column)`
        select, func = (snippet.library(count, name, *_HOMES) for name in ("select", "func"))
        counted = f"{select}({func}.count()).select_from({whole}.subquery())"
        if is_length and load.session:
            return snippet.replace(count, f"{wait}{load.session.text}.scalar({counted})")
        given, runner = list[facts.Node](getattr(count.node, "args", ())), last_name(count.node)
        require(given and (runner == "scalar" or (runner == "execute" and values.next_call(count))))
        snippet.replace(count.child(given[0]), counted)

    return show(evidence, "Count the query that is paged", build)


def exists(evidence: Evidence, seen: Occurrence[Page], fanouts: list[Fanout]) -> Fix | None:
    query = seen.action.query

    def build(snippet: Snippet) -> None:
        require(len(fanouts) == len(query.joined) == 1 and query.shape == "rows")
        require(_PLAIN.assess(evidence, [query]).level != "shown")
        order = keys.order_in_force(evidence.schema, query)
        require(all(key.column.isidentifier() for key in order))
        dialect_of(query.orm).pages.as_exists(snippet, query, fanouts[0].join)

    return show(evidence, "Test for the children with `EXISTS`", build)
