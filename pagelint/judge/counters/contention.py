"""Reasons to think that two writers seldom meet on one row."""

from __future__ import annotations

from pagelint.flow import surroundings
from pagelint.flow.database import keys
from pagelint.flow.events.writes import Change
from pagelint.judge import counting
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import placing
from pagelint.judge.paging.tables import is_log, is_person, shows_its_tables
from pagelint.project import hints


def single_writer(evidence: Evidence, seen: Occurrence[Change]) -> str:
    """The first such reason, or ""."""
    return (
        _is_choice(evidence, seen.action)
        or _own_record(evidence, seen.action)
        or _serial_batch(evidence, seen)
        or _small_loss(evidence, seen)
    )


def _is_choice(evidence: Evidence, change: Change) -> str:
    field = evidence.schema[change.model].find_field(change.field)
    is_choice = field is not None and field.enumerated
    return f"`{change.field}` is one of a list of choices, not a tally" if is_choice else ""


def _small_loss(evidence: Evidence, seen: Occurrence[Change]) -> str:
    """Where few people write, only money or stock makes the rare lost change matter."""
    change, model = seen.action, evidence.schema[seen.action.model]
    if not shows_its_tables(evidence) or hints.FUNDS(change.field):
        return ""
    if reason := counting.runs_rarely(evidence, seen) or placing.for_staff(evidence, seen):
        return reason
    if not seen.root.handler and is_log(evidence, model):
        return f"each `{model.name}` seems to be the record of one run, which alone writes it"
    # Parallel guesses get past a count of failed sign-ins, or any other that is a limit.
    is_limit = is_person(model) or surroundings.is_compared(
        evidence.index, seen.event.site, change.field
    )
    return "" if is_limit else hints.RETRIES(change.field)


def _own_record(evidence: Evidence, change: Change) -> str:
    """One user's record of one thing, such as their progress in it, has only them to change it."""
    if hints.RUNNING_TOTAL(change.field) or hints.RETRIES(change.field):
        return ""  # a user gains by racing with themselves
    model = evidence.schema[change.model]
    for key in keys.keys_of(model):
        targets = [field.target for field in map(model.find_field, key.fields) if field]
        people = [target for target in targets if target and is_person(evidence.schema[target])]
        if len(people) == 1 and len(targets) > 1 and all(targets):
            return f"each `{model.name}` is one user's own record, which others seldom change"
    return ""


def _serial_batch(evidence: Evidence, seen: Occurrence[Change]) -> str:
    root = seen.root
    if root.handler or seen.event.in_loop != 1 or not shows_its_tables(evidence):
        return ""
    if hints.JOB(counting.place_names(evidence, root)):
        return ""  # workers run side by side
    return "it runs in a loop that no request or task is seen to start"
