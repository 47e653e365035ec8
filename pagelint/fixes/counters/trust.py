"""Whether a stored counter can stand in for a count."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.fixes import effects, provenance
from pagelint.flow.events.writes import Change, Write
from pagelint.judge.counters.model import Counter
from pagelint.judge.counters.writes import around, same_table
from pagelint.source.places import Span
from pagelint.syntax import nodes, variables

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence


def counter_doubt(evidence: Evidence, counter: Counter) -> str:
    """What in the project may leave the counter with another number than a count gives."""
    column = evidence.schema[counter.model].fields.get(counter.field)
    if column is not None and column.null and not column.has_default:
        return f"`{counter.field}` may be NULL"
    for seen in evidence.in_context(Write):
        write = seen.action
        is_counted = same_table(evidence.schema, write.model, counter.child)
        is_hooked = any(one.kind in (*write.fires, "trigger") for one in counter.upkeep)
        if is_counted and write.op != "update" and write.bulk and not is_hooked:
            others = (event.action for part in around(seen) for event in part)
            is_kept = any(isinstance(one, Change) and one.field == counter.field for one in others)
            if not is_kept and {"test", "migration"}.isdisjoint(seen.root.roles):
                return f"`{write.api}` elsewhere may go around the counter"
    return ""


def row_doubt(evidence: Evidence, site: Span, row: str) -> str:
    """Why the object that the count at the site names as `row` may not hold the stored number."""
    count = nodes.at(evidence.index, site)
    if count is None or not count.functions:
        return ""
    named = (one for one in variables.below(count) if one.text == row)
    if any(provenance.origin_of(evidence, one) == "new" for one in named):
        return "the row may be made in Python, with a default number"
    body = variables.below(variables.function_of(count))
    is_open = any(one.node.end <= site.start and effects.is_unknown_call(one) for one in body)
    return "code out of sight runs first, and may add rows" * is_open
