"""The code shown for a stored figure that grows old, or has two definitions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.figures.rollups import Rollup
from pagelint.figures.served import bodies_of
from pagelint.figures.staleness import Ageless
from pagelint.findings import Fix
from pagelint.fixes.gate import TIMEOUT
from pagelint.flow.caching import Memoised
from pagelint.flow.query import Query
from pagelint.project.schema import snake_case
from pagelint.project.symbols import Site, argument
from pagelint.source import facts
from pagelint.source.walk import walk

if TYPE_CHECKING:
    from pagelint.evidence import Evidence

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


def _with_timeout(evidence: Evidence, site: Site, call: facts.Node | None, index: int) -> str:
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
