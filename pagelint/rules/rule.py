"""What a rule is."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pagelint.findings import Finding
    from pagelint.judge.evidence import Evidence


@dataclass(frozen=True)
class Rule:
    """A rule with its own documentation, in Markdown, from which its page is generated.

    `bad` and `good` are whole Python files: the tests hold that the rule reports only the first.
    `check` is None where the finding comes from reading files rather than from the analysis.
    """

    code: str
    name: str
    summary: str
    why: str
    silent: str
    fix: str
    bad: str = ""
    good: str = ""
    # It needs every query that runs in a loop, which takes longer to record than the counts.
    every_query: bool = False
    check: Callable[[Evidence], Iterable[Finding]] | None = None
