"""What one analysis of a project gives, before settings and suppressions choose from it."""

from __future__ import annotations

from dataclasses import dataclass

from pagelint.findings import Finding
from pagelint.source.codec import stored


@stored
@dataclass(frozen=True, slots=True, order=True)
class Notice:
    """A warning that the analysis may have missed something, such as an unresolved import."""

    path: str
    row: int
    message: str


@stored
@dataclass(frozen=True, slots=True)
class Taint:
    """A file that was not analysed, and the other files whose findings may differ because of it."""

    path: str
    dependents: tuple[str, ...]


@stored
@dataclass(frozen=True, slots=True)
class Failure:
    """A fault in pagelint itself. It is reported whichever paths were asked for, and never cached.

    `rule` is the code of the rule whose findings are missing in every file, if there is one.
    """

    finding: Finding
    traceback: str
    rule: str = ""

    @property
    def needs_own_process(self) -> bool:
        """Whether it comes of running without the changes that `limits.own_process` allows."""
        return "RecursionError" in self.traceback or "CSTValidationError" in self.traceback


@stored
@dataclass(frozen=True, slots=True)
class Result:
    # Sorted by place and code. The finding of each failure is among them.
    findings: tuple[Finding, ...]
    warnings: tuple[Notice, ...] = ()
    taints: tuple[Taint, ...] = ()
    failures: tuple[Failure, ...] = ()
