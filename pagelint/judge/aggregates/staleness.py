"""Whether anything renews a stored aggregate, or looks at its age."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagelint.findings import Grade
from pagelint.flow.events.caching import CacheDrop, CacheRead, CacheWrite, Memoised
from pagelint.flow.events.writes import Change, Hook
from pagelint.flow.stored import dependencies
from pagelint.flow.stored.inputs import names_in
from pagelint.flow.stored.rollups import Rollup, readers
from pagelint.flow.stored.served import Served
from pagelint.judge.aggregates.served import rollups, served
from pagelint.project import hints
from pagelint.source.places import Span

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_FOR_EVER = Grade("warning", "the entry has no timeout, and no code drops or rewrites it")


@dataclass
class Age:
    """A read of a stored aggregate: the grade of its having no bound on age, or what bounds it."""

    verdict: Grade | str
    # The read, the model whose rows go into the aggregate, and where it is stored.
    site: Span
    model: str
    written: Span | None
    source: CacheRead | Memoised | Rollup
    served: Served | None = None


def ages(evidence: Evidence) -> Iterator[Age]:
    for one in evidence.derived(served):
        source, written = one.source, one.write.site if one.write else None
        if isinstance(source, Memoised):
            verdict = _of_memo(evidence, one, source)
        elif isinstance(source, CacheRead):
            verdict = _of_entry(evidence, one, source)
        else:
            continue
        yield Age(verdict, one.chain[-1], one.aggregate.query.model, written, source, one)
    hooked = {e.site for seen in evidence.all(Hook) for e in seen.action.events}
    changes = (seen.action for seen in evidence.all(Change))
    bumped = {(change.model, change.field) for change in changes if change.how == "add"}
    unchecked = Grade("warning", "no hook renews the row, and this code looks at none of its times")
    for model, columns in evidence.derived(rollups).items():
        # A parent's own counter is for the counter rules to judge.
        for rollup in (c for c in columns if c.makes_rows and (c.model, c.field) not in bumped):
            writes = {site for site, _ in rollup.writes}
            for site, minds_age in readers(evidence.index, evidence.schema, rollup):
                bound = "a hook renews the row" if writes & hooked else ""
                bound = bound or ("the code looks at the row's age" if minds_age else "")
                yield Age(bound or unchecked, site, model, min(writes), rollup)


def _of_memo(evidence: Evidence, one: Served, source: Memoised) -> Grade | str:
    if source.expires:
        return "the entry has a timeout"
    dropped = source.store == "flask" and evidence.all(CacheDrop)
    if dropped or dependencies.is_emptied(evidence.index, one.root.info.node.name):
        return "other code drops the entry"
    return _FOR_EVER.doubted(next(filter(None, map(hints.AGE, source.key)), ""))


def _of_entry(evidence: Evidence, one: Served, source: CacheRead) -> Grade | str:
    if one.write is None:
        return "other code writes the entry"
    if one.write.action.expires:
        return "the entry has a timeout"
    if source.store == "dictionary":
        name = dependencies.lasting_dictionary(one)
        if not name:
            return "the dictionary is not seen to outlive the request"
        if dependencies.is_emptied(evidence.index, name):
            return "other code drops the entry"
    elif _is_renewed(evidence, one.write.site, source):
        return "other code drops or rewrites the entry"
    operands = (condition.operand for condition in one.aggregate.query.filters)
    filters = [operand.site for operand in operands if operand and operand.site]
    near = names_in([*one.key, one.live]).items()
    names = (name for site, name in near if not any(value.holds(site) for value in filters))
    return _FOR_EVER.doubted(next(filter(None, map(hints.AGE, names)), ""))


def _is_renewed(evidence: Evidence, written: Span, source: CacheRead) -> bool:
    def start(shape: str) -> str:
        return shape.partition("{}")[0]

    others = [seen.action for seen in evidence.all(CacheWrite) if seen.event.site != written]
    drops = [seen.action for seen in evidence.in_context(CacheDrop)]
    return any(other.shape == source.shape for other in others) or any(
        not drop.shape or not source.shape or start(source.shape).startswith(start(drop.shape))
        for drop in drops
    )
