"""Finds the bumps that save a whole row, and those that count what was not inserted."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from pagelint.counters import guards, words
from pagelint.counters.ledger import Ledger, around, parting, same_table
from pagelint.counters.model import Counter, Upkeep
from pagelint.counters.races import stores
from pagelint.evidence import Evidence, Seen
from pagelint.flow.writes import HOOK_ROW, SOME, Change, Hook, Write
from pagelint.project.bodies import body_at
from pagelint.project.symbols import FunctionInfo, Site


@dataclass(slots=True)
class Cascade:
    seen: Seen[Change]
    save: Site
    hooks: list[Seen[Hook]]
    # Every change of a figure that the save stores.
    changes: list[Change]


def save_hooks(evidence: Evidence, model: str) -> list[Seen[Hook]]:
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
    evidence: Evidence, model: str, field: str, hooks: list[Seen[Hook]], strict: bool = False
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


def _saves_more(evidence: Evidence, seen: Seen[Change], save: Site) -> bool:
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


def on_every_save(evidence: Evidence, counter: Counter) -> Iterator[Upkeep]:
    """The hooks that raise the counter whether the row is new or not."""
    ledger, child = evidence.derived(Ledger), evidence.schema[counter.child]
    if counter.kept_on("move") or words.is_tally(counter.field):
        return  # each save may take the row off the count first
    for upkeep in counter.kept_on("insert"):
        seen = upkeep.seen
        hook = seen and ledger.hook_of(seen)
        if not seen or not hook or not upkeep.hook or hook.action.kind == "trigger":
            continue
        # One function may listen for inserts and for updates.
        updates = any(
            other.action.key == hook.action.key and "update" in other.action.on
            for other in ledger.hooks_of(counter.child)
        )
        if seen.action.how != "add" or seen.action.sign <= 0 or not updates:
            continue
        tested, complete = guards.conditions(seen.event, child)
        if hook.action.model and complete and guards.is_new(seen.event) is None:
            stamps = any(child.fields[c.column].kind != "boolean" and c.op != "=" for c in tested)
            if (
                not stamps
                and (seen.action.step == "one" or not counter.counts_rows)
                and not seen.event.loop
            ):
                yield upkeep


def overcounts(evidence: Evidence, counter: Counter) -> Iterator[tuple[Seen[Change], Site, str]]:
    """Bumps by the number of rows given, with the write that may have skipped some."""
    ledger = evidence.derived(Ledger)
    for seen in counter.changes:
        change, hook = seen.action, ledger.hook_of(seen)
        if change.how != "add" or change.amount is None:
            continue
        if hook and hook.action.kind == "link":
            given = change.sign < 0 and evidence.text(change.amount) == "len(pk_set)"
            body = body_at(evidence.index, hook.event.site)
            before = "pre_remove" in body.names()  # then it can look up which are there
            if given and not before and not body.assigns("pk_set", 0, change.amount.start):
                yield seen, hook.event.site, "remove"
            continue
        for event in reversed(around(seen)[0]):
            write = event.action
            if not isinstance(write, Write) or not write.skips or event.depth > 1:
                continue
            if counter.child and not same_table(evidence.schema, write.model, counter.child):
                continue
            tested = set(seen.event.guards) - set(event.guards)
            known, near = bool(counter.child), seen.event.depth <= 1
            if near and not tested and _counts_given(evidence, seen, write, event.site, known):
                yield seen, event.site, write.api
            break


def _counts_given(
    evidence: Evidence, seen: Seen[Change], write: Write, site: Site, known: bool
) -> bool:
    change = seen.action
    if change.sign != (-1 if write.op == "delete" else 1):
        return False
    if change.step == "len":
        # What is left after the code has sorted out the stored rows is all inserted.
        names = body_at(evidence.index, site).names(0, site.start)
        sorted_out = {"exclude", "difference", "values_list", "existing", "returning"} & names
        returned = "returning" in evidence.text(site).lower()
        return not sorted_out and not returned and (known or write.objects is not None)
    return known and change.step == "one" and write.api in ("get_or_create", "aget_or_create")
