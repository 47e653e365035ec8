"""Whether a counter's definition is sure enough to overwrite stored figures with."""

from __future__ import annotations

from pagelint.counters import definitions
from pagelint.counters.model import Counter, Definition


def doubt(counter: Counter, definition: Definition) -> str:
    """Why the definition may be wrong; "" if all the code that writes the counter bears it out."""
    if definition.doubt:
        return definition.doubt
    known = {definition.key, definition.summed, *definitions.columns_of(definition.conditions)}
    if others := sorted(counter.watched - known - {"content_type"}):
        return f"the code does not show what `{others[0]}` has to do with it"
    return ""
