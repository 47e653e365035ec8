"""The public Python interface."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from pagelint.findings import Finding
from pagelint.run import isolation
from pagelint.run.plan import Options, prepare
from pagelint.run.review import review, with_absolute_paths
from pagelint.run.settings import Selection, UsageError, parse_codes, parse_globs, parse_level

__all__ = ["Finding", "UsageError", "check"]


def check(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = ".",
    *,
    select: Sequence[str] | None = None,
    extend_select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    level: str | None = None,
    exclude: Sequence[str] = (),
    cache: bool = True,
) -> list[Finding]:
    """What `pagelint check` reports for these paths and flags, with absolute paths.

    Raises `UsageError` for a missing path, or for bad arguments, settings or baseline.
    """
    options = Options(
        selection=Selection(
            None if select is None else parse_codes(select, "select"),
            parse_codes(extend_select, "extend_select"),
            parse_codes(ignore, "ignore"),
            parse_level(level, "level"),
        ),
        exclude=parse_globs(exclude, "exclude"),
        cache=cache,
    )
    named = [os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    findings, is_complete = _check(named, options)
    return findings if is_complete else isolation.call(_check, named, options)[0]


def _check(paths: list[str], options: Options) -> tuple[list[Finding], bool]:
    """The findings, and False if some code is too deep for the host's recursion limit."""
    reviews = [review(plan) for plan in prepare(paths, options).plans]
    return (
        [with_absolute_paths(f, one.plan.root) for one in reviews for f in one.findings],
        not any(failure.needs_own_process for one in reviews for failure in one.failures),
    )
