"""What a save stores, and which hooks it runs."""

from __future__ import annotations

from typing import Any

from pagelint.flow.events.trace import Event
from pagelint.flow.events.writes import Change, Flush, Hook, Write
from pagelint.judge.counters.writes import WriteLog, parting, same_table
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.project.mentions import mentions_at
from pagelint.project.symbols import FunctionInfo


def save_hooks(evidence: Evidence, model: str) -> list[Occurrence[Hook]]:
    """What runs in Python when a stored row of the model is saved."""
    hooks = evidence.derived(WriteLog).hooks_of(model)
    return [s for s in hooks if "update" in s.action.on and s.action.kind in ("override", "signal")]


def hooks_read(
    evidence: Evidence, model: str, field: str, hooks: list[Occurrence[Hook]], strict: bool = False
) -> bool:
    """Whether the hooks name the field, or the model's methods that they use do.

    If `strict`, a hook that passes the whole row to a call is taken to read it too.
    """
    cls, pending = evidence.index.find_class(model), [hook.event.site for hook in hooks]
    for site in pending:
        function = mentions_at(evidence.index, site)
        names = function.names()
        if field in names or (strict and function.passes("self", "instance", "target")):
            return True
        for base in evidence.index.ancestors(cls) if cls else ():
            members = [base.names.get(name) for name in sorted(names)]
            pending += [
                m.site for m in members if isinstance(m, FunctionInfo) and m.site not in pending
            ]
    return False


def stores(evidence: Evidence, event: Event[Any], seen: Occurrence[Change]) -> bool:
    """Whether the event writes the attribute that was changed."""
    action, change = event.action, seen.action
    if isinstance(action, Flush):
        return action.orm == change.orm
    if not isinstance(action, Write) or not action.sets(change.field):
        return False
    same = same_table(evidence.schema, action.model, change.model)
    if action.bulk:
        listed = action.op == "update" and change.field in (action.columns or ())
        return listed and "bulk" in action.api and same
    if action.op != "save" or action.row != change.row:
        return False
    unsure = action.guessed or change.guessed or action.model not in evidence.schema.models
    return (same or unsure) and not is_rebound(evidence, change.row, seen.event, event)


def is_rebound(evidence: Evidence, row: str, first: Event[Any], second: Event[Any]) -> bool:
    """Whether the row's variable stands for another object at the second event."""
    place = parting(first, second)
    start, end = first.chain[place], second.chain[place]
    name = row.lstrip("~").partition(".")[0]
    function = mentions_at(evidence.index, start)
    # Two callees may each have a variable of that name, which their caller knows nothing of.
    apart = min(len(first.chain), len(second.chain)) > place + 1
    if row.startswith("~") and apart and name not in function.names():
        return True
    return function.rebinds(name, start.end, end.start)
