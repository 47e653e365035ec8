"""The fixes of the count rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from pagelint.syntax.nodes import Unfixable

if TYPE_CHECKING:
    from pagelint.fixes.counts.cases import Advice, Case
    from pagelint.fixes.counts.dialect import CountDialect
    from pagelint.flow.events.trace import A
    from pagelint.judge.blame import Cause
    from pagelint.judge.evidence import Occurrence


def advice(
    cause: Cause[Occurrence[A]], ask: Callable[[CountDialect, Case[A]], Advice]
) -> Callable[[], Advice]:
    """What builds a finding's help and fix, in the dialect of its ORM, once they are wanted."""

    def build() -> Advice:
        from pagelint.fixes.counts.cases import Case
        from pagelint.fixes.dialects import dialect_of

        # A finding may stand for the same fault elsewhere too, which a later round then fixes.
        here = [seen for seen in cause.uses if cause.site in seen.event.chain]
        case = Case(cause.evidence, cause.site, here or cause.uses)
        return ask(dialect_of(case.orm).counts, case)

    return build


def is_safe(build: Callable[[], Advice]) -> bool:
    try:
        fix = build().fix
    except Unfixable:
        return False
    return fix is not None and fix.level == "safe"
