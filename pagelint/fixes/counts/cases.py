"""What a count rule asks an ORM's spelling for, and what it gets back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic

from pagelint.findings import Fix, FixLevel
from pagelint.fixes.draft import Draft
from pagelint.flow.events.trace import A, Event
from pagelint.flow.values.query import Query
from pagelint.source.places import Span
from pagelint.syntax.nodes import Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence


@dataclass(frozen=True)
class Case(Generic[A]):
    """One finding: where it stands, and each way that the analysis came to it."""

    evidence: Evidence
    site: Span
    group: list[Occurrence[A]]

    @property
    def event(self) -> Event[A]:
        return self.group[0].event

    @property
    def action(self) -> A:
        return self.group[0].action

    @property
    def query(self) -> Query:
        action: Any = self.action
        query: Query = action.query
        return query

    def draft(
        self, level: FixLevel, message: str, build: Callable[[Draft], object], shown: Span
    ) -> Fix | None:
        """The fix that `build` drafts; if it is not to be applied, the code of `shown` after it."""
        draft = Draft(self.evidence)
        try:
            build(draft)
            if level == "shown" or draft.is_in_migration:
                return Fix("shown", message, code=draft.preview(shown))
            return draft.fix(level, message)
        except Unfixable:
            return None


@dataclass(frozen=True)
class Advice:
    help: str
    fix: Fix | None


def is_untouchable(query: Query) -> bool:
    """No fix is applied on a guess, or to a locking or raw query."""
    return query.guessed or query.locked or query.raw
