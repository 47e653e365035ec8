"""What the count rules share: how much a needless query matters where it stands."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pagelint.findings import Grade
from pagelint.flow import uses
from pagelint.flow.database import keys
from pagelint.flow.events.reads import Count, Measure
from pagelint.flow.events.trace import Root
from pagelint.flow.values.query import ROW, Query
from pagelint.judge.paging import filters
from pagelint.judge.paging.growth import Scale, size
from pagelint.judge.paging.tables import shows_its_tables, table_size
from pagelint.project.hints import SCRIPT_ENTRY, SCRIPT_FOLDER, suite
from pagelint.project.mentions import mentions_at
from pagelint.source.places import Span

if TYPE_CHECKING:
    from pagelint.judge.blame import Cause
    from pagelint.judge.evidence import Evidence, Occurrence

GUESSED = "the receiver is taken for a query by its name alone"


def runs_rarely(evidence: Evidence, seen: Occurrence[Any]) -> str:
    """Why nobody is likely to wait for this code, if there is a reason."""
    root = seen.root
    if "migration" in root.roles:
        return "a migration runs once"
    if root.handler:
        return ""
    if (
        root.site.path.endswith(".py")
        and "argparse" in evidence.index.module(root.site.path).packages
    ):
        return "the file reads a command line, so it is run by hand"
    *folders, file = root.site.path.split("/")
    decorators = uses.access_names(evidence.index, root.key, root.site)
    reasons = map(SCRIPT_ENTRY, (file.removesuffix(".py"), *decorators))
    return next(filter(None, (*map(SCRIPT_FOLDER, folders), *reasons, suite(root.site.path))), "")


def place_names(evidence: Evidence, root: Root) -> str:
    """The entry point's path and decorators, which say what kind of code it is."""
    return " ".join((root.site.path, *mentions_at(evidence.index, root.site).decorators))


def gives_one_row(evidence: Evidence, query: Query) -> bool:
    """Whether a slice of one, or a unique key held to one value, picks the rows."""
    if query.limit is not None and query.limit.constant == 1:
        return True
    if query.flags & ROW or query.joins or query.combined:
        return False
    model = evidence.schema[query.model]
    return len(model.primary_key) < 2 and any(
        (field := model.fields.get(condition.column)) and (field.primary or field.unique)
        for condition in query.filters
        if condition.op == "=" and condition.operand and not condition.operand.column
    )


def waste(evidence: Evidence, seen: Occurrence[Any], reason: str) -> Grade:
    """The grade of a query that does more than its result needs."""
    query: Query = seen.action.query
    is_small = evidence.is_bounded(query.model) and "the settings say that the table stays small"
    held = set(keys.held(query.filters))
    is_keyed = any(held.issuperset(key.fields) for key in keys.unique_keys(evidence.schema, query))
    return (
        Grade("warning", reason)
        .doubted(runs_rarely(evidence, seen))
        .doubted(GUESSED if query.guessed else None)
        .doubted(is_small or None)
        .doubted("at most one row matches" if is_keyed else None)
        .doubted(_few_to_test(evidence, seen) if seen.event.use == "zero" else None)
    )


def _few_to_test(evidence: Evidence, seen: Occurrence[Any]) -> str:
    """Why a test for existence would save next to nothing, if there is a reason."""
    query: Query = seen.action.query
    if evidence.is_growing(query.model):
        return ""
    fields = evidence.schema[query.model].fields
    for condition in query.filters:
        field, given = fields.get(condition.column), condition.operand
        is_name = field and field.kind == "text" and not field.enumerated and not field.target
        if is_name and condition.op == "=" and given and not given.is_constant:
            return f"few rows have one value of `{condition.column}`"
    if seen.event.site in evidence.derived(_in_saves):
        return "it only runs when a row is saved or deleted"
    found = size(evidence, query)
    if found.measured or table_size(evidence, query.model).scale >= Scale.MANY:
        return ""
    return found.reason


def _in_saves(evidence: Evidence) -> set[Span]:
    """The counts and lengths that stand in a model's own `save` or `delete`."""
    found: list[Occurrence[Any]] = [*evidence.all(Count), *evidence.all(Measure)]
    return {
        seen.event.site
        for seen in found
        if len(seen.event.chain) == 1 and seen.root.key.endswith((".save", ".delete"))
    }


def if_large(evidence: Evidence, seen: Occurrence[Any], grade: Grade) -> Grade:
    """For a cure that only pays on many rows: the grade, if there is reason to expect many."""
    return grade.doubted(few_match(evidence, seen))


def lower_slight(
    cause: Cause[Any], why: Callable[[Occurrence[Any]], str], is_safe: Callable[[], bool]
) -> None:
    """Slight waste is worth a warning only where a safe edit removes it.

    `why` says why a use wastes little. `is_safe` builds the fix, so it is asked last.
    """
    evidence = cause.evidence
    warned = [seen for seen, grade in cause.grades.items() if grade.level == "warning"]
    reasons = {seen: why(seen) for seen in warned} if shows_its_tables(evidence) else {}
    if not reasons or not all(reasons.values()):
        return
    # Nobody makes even a safe edit for the handful of rows that one user has.
    pins = (filters.pins(evidence, seen.action.query) for seen in warned)
    if all(any(pin.person for pin in some) for some in pins) or not is_safe():
        for seen, reason in reasons.items():
            cause.grades[seen] = cause.grades[seen].doubted(reason)


def slight(evidence: Evidence, seen: Occurrence[Any]) -> str:
    """Why few rows seem to match. Even a tenant's are too few, unless they are its log."""
    query = seen.action.query
    pins = filters.pins(evidence, query) if size(evidence, query).scale < Scale.VAST else []
    return few_match(evidence, seen) or next((pin.reason for pin in pins), "")


def few_match(evidence: Evidence, seen: Occurrence[Any]) -> str:
    found = size(evidence, seen.action.query)
    return found.reason if found.scale < Scale.MANY else ""
