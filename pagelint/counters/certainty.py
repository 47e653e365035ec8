"""Whether a counter's definition is sure enough to overwrite stored figures with."""

from __future__ import annotations

from pagelint.counters import definitions
from pagelint.counters.model import Counter, Definition
from pagelint.project.schema import Schema


def doubt(schema: Schema, counter: Counter, definition: Definition) -> str:
    """Why the definition may be wrong; "" if all the code that writes the counter bears it out."""
    if definition.doubt:
        return definition.doubt
    for seen in counter.recounts:
        change = seen.action
        query = None if change.new else change.counted
        if query and not definitions.of_query(schema, counter.model, query, change.function):
            return "one of its recounts can't be read from the code"
    known = {definition.key, definition.summed, *definitions.columns_of(definition.conditions)}
    if others := sorted(counter.watched - known - {"content_type"}):
        return f"the code does not show what `{others[0]}` has to do with it"
    return ""
