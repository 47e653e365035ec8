"""Checks that the names under `bounded` and `growing` are the project's."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import get_close_matches

from pagelint.flow.events.reads import QueryAction
from pagelint.judge.evidence import Evidence


def unmatched(evidence: Evidence) -> Iterator[str]:
    """A warning for each name that matches no model or table."""
    listed = {"bounded": evidence.knowledge.bounded, "growing": evidence.knowledge.growing}
    if not any(listed.values()):
        return
    # Models out of sight, and the tables of raw SQL, are known only from their queries.
    actions = (event.action for trace in evidence.traces for event in trace.events)
    queried = {action.query.model for action in actions if isinstance(action, QueryAction)}
    keys = sorted({*evidence.schema.models, *queried})
    known = {name.lower(): name for key in keys for name in evidence.names_of(key)}
    for setting, names in listed.items():
        for name in names:
            if name.lower() not in known:
                close = get_close_matches(name.lower(), known, n=1, cutoff=0.4)
                hint = f"; did you mean `{known[close[0]]}`?" if close else ""
                yield f"`{name}` in `{setting}` matches no model or table{hint}"
