"""Reads a stored counter in place of a count, if it can be trusted to give the same number."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.findings import Fix
from pagelint.fixes import databases, effects, provenance
from pagelint.fixes.counters.drift import counter_doubt
from pagelint.fixes.counts import numbers
from pagelint.fixes.dialects import dialect_of
from pagelint.fixes.draft import Draft, require
from pagelint.fixes.pages.snippet import offer
from pagelint.fixes.safety import OLD_ROW, AllowList, Safety, is_in_request
from pagelint.flow.events.reads import Count
from pagelint.judge.counters.model import Counter
from pagelint.source.places import Span
from pagelint.syntax import nodes, variables

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

# The filters are the counter's own conditions, and a row of unknown origin is only "unseen".
_READING = AllowList(unsafe="filter order eager columns unseen expression foreign", touches="count")


def _age(evidence: Evidence, uses: list[Occurrence[Count]], row: str, counter: Counter) -> Safety:
    """The object named `row` holds the stored number if it was fetched, and nothing ran since."""
    site = uses[0].event.site
    count = nodes.at(evidence.index, site)
    named = [one for one in variables.below(count) if one.text == row] if count else []
    origin = provenance.origin_of(evidence, named[0]) if named and named[0].functions else "unknown"
    safety = Safety().refuted(origin == "new" and "the row may be made in Python")
    # A request fetches its own rows, where other callers may keep them, or a session that does.
    is_request = is_in_request(uses)
    is_fresh = origin == "stored" and not dialect_of(counter.orm).counters.unit_of_work
    is_fresh |= is_request and (origin == "stored" or not site.path.endswith(".py"))
    safety = safety.at_most("shown", not is_fresh and OLD_ROW)
    words = frozenset((counter.field, "pk", *evidence.schema[counter.model].primary_key))
    watch = effects.Watch(frozenset((counter.model, counter.child)), words)
    for step in sorted({step for seen in uses for step in seen.event.chain}):
        ref = nodes.at(evidence.index, step)
        if ref and ref.functions:
            doubt = effects.disturbance(evidence, effects.between(None, ref), watch)
            safety = safety.at_most("shown", doubt)
    return safety


def stored_read(
    evidence: Evidence, site: Span, uses: list[Occurrence[Count]], counter: Counter
) -> Fix | None:
    seen, dialect = uses[0], dialect_of(counter.orm).counters
    query, row = seen.action.query, _parent_text(evidence, site, seen, counter)

    def build(draft: Draft) -> Safety:
        require(row and site == seen.event.site and query.orm == counter.orm and not dialect.is_raw)
        if not site.path.endswith(".py"):
            draft.edit(site, f"{row}.{counter.field}")
            return _age(evidence, uses, row, counter)
        number = numbers.number_of(draft.at(site), query.orm)
        ref = number.ref
        require(not number.carriers and "aggregate" not in ref.text)
        # An async session can't load an attribute that a commit has expired.
        require(not dialect.unit_of_work or "await " not in ref.text)
        draft.replace(ref, f"{row}.{counter.field}")
        return _age(evidence, uses, row, counter)

    safety = _READING.assess(evidence, [one.action.query for one in uses], site=site)
    safety = Safety("unsafe", "the counter may have drifted").within(safety)
    safety = safety.refuted(databases.apart(evidence, [one.action.query for one in uses], []))
    safety = safety.refuted(counter_doubt(evidence, counter))
    return offer(evidence, "Read the stored counter", build, safety)


def _parent_text(evidence: Evidence, site: Span, seen: Occurrence[Count], counter: Counter) -> str:
    """The parent's row, if the count's own expression names it."""
    query, parent = seen.action.query, evidence.schema[counter.model]
    if query.parent and query.parent.site and site.holds(query.parent.site):
        return evidence.text(query.parent.site).rpartition(".")[0].strip()
    for condition in query.filters:
        place = condition.operand and condition.operand.site
        if counter.definition and condition.column == counter.definition.key and place:
            text = evidence.text(place) if site.holds(place) else ""
            owner, _, last = text.rpartition(".")
            text = owner if last in ("pk", *parent.primary_key) else text
            # A variable that is named like the parent may hold only its key.
            operand = condition.operand
            is_row = operand and operand.kind == "row" and operand.model == parent.key
            return (
                text
                if is_row and operand and (last in ("pk", *parent.primary_key) or not operand.field)
                else ""
            )
    return ""
