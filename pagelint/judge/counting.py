"""What the count rules share: how much a needless query matters where it stands."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pagelint.findings import Grade
from pagelint.flow.values.query import ROW, Query
from pagelint.judge.paging.growth import Scale, size
from pagelint.project.hints_counts import SCRIPT_FOLDER

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

GUESSED = "the receiver is taken for a query by its name alone"


def runs_rarely(seen: Occurrence[Any]) -> str:
    """Why nobody is likely to wait for this code, if there is a reason."""
    root = seen.root
    if "migration" in root.roles:
        return "a migration runs once"
    if root.handler:
        return ""
    return next(filter(None, map(SCRIPT_FOLDER, root.site.path.split("/")[:-1])), "")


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
    return (
        Grade("warning", reason)
        .doubted(runs_rarely(seen))
        .doubted(GUESSED if query.guessed else None)
        .doubted(is_small or None)
        .doubted("at most one row matches" if gives_one_row(evidence, query) else None)
    )


def if_large(evidence: Evidence, seen: Occurrence[Any], grade: Grade) -> Grade:
    """For a cure that only pays on many rows: the grade, if there is reason to expect many."""
    found = size(evidence, seen.action.query)
    return grade.doubted(found.reason if found.scale < Scale.MANY else None)
