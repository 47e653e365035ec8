"""One check of a project, for callers that keep no session."""

from __future__ import annotations

from pagelint.findings import Finding
from pagelint.run.job import Job
from pagelint.run.session import Session


def analyse(job: Job) -> list[Finding]:
    """Every finding, with its fix. A fault in pagelint itself is a PGL001."""
    session = Session()
    result = session.check(job)
    findings = session.with_fixes(result.findings)
    return findings + [failure.finding for failure in session.failures[len(result.failures) :]]
