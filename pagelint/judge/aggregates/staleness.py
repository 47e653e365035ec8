"""Finds the stored figures that nothing ever renews or doubts."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.flow.events.caching import CacheDrop, CacheRead, CacheWrite, Memoised
from pagelint.flow.events.writes import Change, Hook
from pagelint.flow.inputs import Context, inputs, reach
from pagelint.judge.aggregates.rollups import Rollup, reads_in, stored_columns
from pagelint.judge.aggregates.served import Served, bodies_of, served
from pagelint.project.symbols import FunctionInfo, last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax.bodies import Body

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

# In a key or beside a stored value, these show that the code minds the figure's age.
_AGE = re.compile(
    r"(utc)?now|today|time|monotonic|.*(version|generation|stamp|modified|updated|ttl).*", re.I
)


@dataclass
class Ageless:
    # The read, the model whose rows go into the figure, and where it is stored.
    site: Span
    model: str
    written: Span | None
    source: CacheRead | Memoised | Rollup
    served: Served | None = None


def ageless(evidence: Evidence) -> Iterator[Ageless]:
    for one in evidence.derived(served):
        if not isinstance(one.source, Rollup) and _lasts(evidence, one, one.source):
            written = one.write.site if one.write else None
            yield Ageless(one.chain[-1], one.figure.query.model, written, one.source, one)
    hooked = {e.site for seen in evidence.all(Hook) for e in seen.action.events}
    bumped = {
        (s.action.model, s.action.field) for s in evidence.all(Change) if s.action.how == "add"
    }
    for model, rollups in evidence.derived(stored_columns).items():
        for rollup in rollups:
            writes = {seen.event.site for seen in rollup.writers}
            # A parent's own counter is for the counter rules to judge.
            made = any(seen.action.new for seen in rollup.writers)
            if made and writes.isdisjoint(hooked) and (rollup.model, rollup.field) not in bumped:
                for site in _unchecked_reads(evidence, rollup, writes):
                    yield Ageless(site, model, min(writes), rollup)


def _lasts(evidence: Evidence, one: Served, source: CacheRead | Memoised) -> bool:
    if isinstance(source, Memoised):
        name = one.root.body.info.node.name
        ends = rf"{name}\s*\.\s*cache_clear|delete_memoized\(\s*[\w.]*\b{name}\b"
        dropped = source.store == "flask" and bool(evidence.all(CacheDrop))
        renewed = any(_AGE.fullmatch(part) for part in source.key)
        return not (source.expires or dropped or renewed or _mentioned(evidence, name, ends))
    if one.write is None or one.write.action.expires:
        return False
    near = reach([*one.key, one.live]).values()
    filters = {c.operand.site for c in one.figure.query.filters if c.operand and c.operand.site}
    for context, node in near:
        inside = any(site.holds(context.body.site(node)) for site in filters)
        if not inside and _AGE.fullmatch(last_name(node)):
            return False
    if source.store == "dictionary":
        context = one.steps[-1][0]
        holder = context.body.node(source.holder)
        # Only a module's or a class's dictionary is sure to outlive the request.
        if holder is None or inputs([(context, holder)]):
            return False
        name = last_name(holder)
        ends = rf"\b{name}\s*\.\s*(clear|pop)|\b(del|global)\s[\w., ]*\b{name}\b"
        return isinstance(_assigned(context, holder), facts.Dictionary) and not _mentioned(
            evidence, name, ends
        )
    others = [s.action for s in evidence.all(CacheWrite) if s.event.site != one.write.site]
    drops = [seen.action for seen in evidence.in_context(CacheDrop)]
    return not any(other.shape == source.shape for other in others) and not any(
        not drop.shape or not source.shape or _start(source.shape).startswith(_start(drop.shape))
        for drop in drops
    )


def _assigned(context: Context, name: facts.Node) -> facts.Node | None:
    found = context.bodies.index.resolve(context.body.info.scope.module, name)
    return getattr(found, "value", None)


def _start(shape: str) -> str:
    return shape.partition("{}")[0]


def _mentioned(evidence: Evidence, name: str, pattern: str) -> bool:
    texts = (evidence.index.sources.text(path).text for path in evidence.index.layout.python)
    return any(name in text and re.search(pattern, text) for text in texts)


def _unchecked_reads(evidence: Evidence, rollup: Rollup, writes: set[Span]) -> Iterator[Span]:
    model, bodies = evidence.schema[rollup.model], evidence.derived(bodies_of)
    times = {name for name, column in model.fields.items() if column.kind == "time"}
    for path in evidence.index.layout.python:
        text = evidence.index.sources.text(path).text
        if model.name not in text or "migrations/" in path:
            continue
        starts = (match.start() for match in re.finditer(rf"\b{rollup.field}\b", text))
        functions = [bodies.function_at(Span(path, start, start)) for start in starts]
        for info in dict.fromkeys(f for f in functions if isinstance(f, FunctionInfo)):
            body = bodies.of(info)
            if any(map(body.node, writes)) or _minds_age(body, times):
                continue
            context = Context(bodies, evidence.schema, body)
            for node, picker in reads_in(body, rollup.field):
                parts = (part for _, part in reach([(context, picker)]).values())
                if any(last_name(part) == model.name for part in parts):
                    yield body.site(node)
                    break


def _minds_age(body: Body, times: set[str]) -> bool:
    """Whether it filters on, tests or shows one of the row's times. A sort is not enough."""
    sorts = [n for n in body.parents if isinstance(n, facts.Call) and last_name(n) == "order_by"]
    keys = set(walk(key for call in sorts for key in call.args))
    return any(
        (node.name or "").partition("__")[0] in times
        for node in body.parents
        if isinstance(node, facts.Attribute | facts.Keyword) and node not in keys
    )
