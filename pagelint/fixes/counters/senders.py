"""Whether a counter's hooks run for every class through which the counted rows are written."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pagelint.fixes import references
from pagelint.flow.events.writes import Hook
from pagelint.judge.counters.model import Counter, Transition
from pagelint.judge.counters.upkeep import hooked_model
from pagelint.judge.counters.writes import WriteLog
from pagelint.project.schema import Model
from pagelint.syntax.nodes import Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

_OCCASIONS: tuple[Transition, ...] = ("insert", "delete")


def unheard(evidence: Evidence, counter: Counter) -> Iterator[str]:
    """A signal names one class: it is not sent for a proxy or a subclass, nor for their base."""
    schema, log = evidence.schema, evidence.derived(WriteLog)
    # In the other ORMs a subclass has a table to itself.
    heirs = schema.subclasses(counter.child) if counter.orm in ("django", "sqlalchemy") else []
    if not heirs:
        return
    family = [schema[counter.child], *(one for one in heirs if _is_used(evidence, one))]
    hooks = [
        (hook, hooked_model(evidence, seen))
        for seen in counter.changes
        if (hook := log.hook_of(seen))
    ]
    for occasion in _OCCASIONS:
        kinds = {one.kind for one in counter.kept_on(occasion)}
        if "trigger" in kinds or kinds.isdisjoint(("signal", "override")):
            continue
        own = [(hook, sender) for hook, sender in hooks if occasion in hook.action.on]
        for model in family:
            if not any(_hears(evidence, hook, sender, model) for hook, sender in own):
                yield f"the counter's hook may not run for a `{model.name}`"


def _is_used(evidence: Evidence, model: Model) -> bool:
    try:
        return any(references.uses(evidence, model.name))
    except Unfixable:
        return True


def _hears(evidence: Evidence, hook: Occurrence[Hook], sender: str, model: Model) -> bool:
    if sender in ("", model.key):
        return True
    text = evidence.index.sources.text(hook.event.site.path).text
    is_inherited = hook.action.kind == "override" or "propagate=True" in text
    return is_inherited and sender in model.bases
