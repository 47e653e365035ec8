"""Finds the bumps that save a whole row, and those that count what was not inserted."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from pagelint.flow.events.writes import HOOK_ROW, SOME, Change, Hook, Write
from pagelint.judge.counters.ledger import Ledger, around, parting
from pagelint.judge.counters.model import Counter
from pagelint.judge.counters.races import stores
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.project.symbols import FunctionInfo
from pagelint.source.places import Span
from pagelint.syntax.outlines import body_at


@dataclass(slots=True)
class Cascade:
    seen: Occurrence[Change]
    save: Span
    hooks: list[Occurrence[Hook]]
    # Every change of a figure that the save stores.
    changes: list[Change]


def save_hooks(evidence: Evidence, model: str) -> list[Occurrence[Hook]]:
    """What runs in Python when a stored row of the model is saved."""
    hooks = evidence.derived(Ledger).hooks_of(model)
    return [s for s in hooks if "update" in s.action.on and s.action.kind in ("override", "signal")]


def cascades(evidence: Evidence, counter: Counter) -> Iterator[Cascade]:
    """The full saves that store nothing but counters, and fire the parent's hooks."""
    hooks = save_hooks(evidence, counter.model)
    hooked = {u.seen.event.site for u in counter.upkeep if u.hook and u.seen}
    for seen in counter.changes if hooks else ():
        change = seen.action
        routine = change.how == "add" or (change.how == "recount" and seen.event.site in hooked)
        own = seen.event.depth == (evidence.derived(Ledger).hook_of(seen) is not None)
        if not routine or not own or not change.pending or change.new or change.row == HOOK_ROW:
            continue
        save = next((event for event in around(seen)[1] if stores(evidence, event, seen)), None)
        write = save and save.action
        if not save or not isinstance(write, Write) or write.bulk:
            continue
        whole = write.columns is None or (write.columns == (SOME,) and "override" in write.fires)
        fired = [hook for hook in hooks if hook.action.kind in write.fires]
        site = save.chain[parting(seen.event, save)]
        beside = [e.action for e in seen.trace.events if e.depth == seen.event.depth]
        changed = {
            one.field: one for one in beside if isinstance(one, Change) and one.row == change.row
        }
        needed = any(hooks_read(evidence, counter.model, name, fired) for name in changed)
        if whole and fired and not needed and not _saves_more(evidence, seen, site):
            yield Cascade(seen, site, fired, list(changed.values()))


def hooks_read(
    evidence: Evidence, model: str, field: str, hooks: list[Occurrence[Hook]], strict: bool = False
) -> bool:
    """Whether the hooks name the field, or the model's methods that they use do.

    If `strict`, a hook that passes the whole row to a call is taken to read it too.
    """
    cls, pending = evidence.index.find_class(model), [hook.event.site for hook in hooks]
    for site in pending:
        body = body_at(evidence.index, site)
        names = body.names()
        if field in names or (strict and body.hands_on("self", "instance", "target")):
            return True
        for base in evidence.index.ancestors(cls) if cls else ():
            members = [base.names.get(name) for name in sorted(names)]
            pending += [
                m.site for m in members if isinstance(m, FunctionInfo) and m.site not in pending
            ]
    return False


def _saves_more(evidence: Evidence, seen: Occurrence[Change], save: Span) -> bool:
    """Whether the function needs the save for more than counters."""
    bumped = {
        event.action.field
        for event in seen.trace.events
        if isinstance(event.action, Change) and event.action.how != "set"
    }
    body = body_at(evidence.index, save)
    if body.calls(evidence.schema[seen.action.model].name):
        return True  # the row may be new
    assigned = body.attributes_set(save.start)
    own = evidence.text(seen.event.site).partition(f".{seen.action.field}")[0]
    return any(owner == own.rpartition(".")[2] and name not in bumped for owner, name in assigned)
