"""What a check says beside its findings: where it may have missed some, and what is out of date."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.report.terminal import counted, shown_path, tell
from pagelint.run import baseline
from pagelint.run.plan import NOT_ANALYSED
from pagelint.run.review import Review

_MOST_NOTICES = 5


def warnings(result: Review, verbose: bool = False) -> Iterator[str]:
    def shown(path: str) -> str:
        return shown_path(result.plan.root / path)

    if result.unreported and not result.plan.ignores_unanalysed:
        yield (
            f"warning: {counted(len(result.unreported), 'file')} not analysed, such as "
            f"{shown(result.unreported[0])}; select {NOT_ANALYSED} to see why"
        )
    if result.tainting and not result.plan.ignores_unanalysed:
        others = f" and {counted(len(result.tainting) - 1, 'other')}" * bool(result.tainting[1:])
        yield (
            f"warning: findings may be missing, as they depend on code that was not analysed: "
            f"{shown(result.tainting[0])}{others}; check that file to see why"
        )
    notices = result.warnings if verbose else result.warnings[:_MOST_NOTICES]
    for notice in notices:
        row = f":{notice.row}" if notice.path in result.plan.job.files else ""
        yield f"warning: {shown(notice.path)}{row}: {notice.message}"
    if more := len(result.warnings) - len(notices):
        yield f"warning: and {more} more; --verbose lists them"
    if result.stale:
        yield (
            f"warning: {counted(len(result.stale), 'stale entry', 'stale entries')} in "
            f"{shown(baseline.FILE_NAME)}; `pagelint check --write-baseline` brings it up to date"
        )
    if verbose:
        yield from (f"stale: {old.path}: {old.code} {old.source}" for old in sorted(result.stale))
        for failure in result.failures:
            yield from failure.traceback.splitlines()


def warn(result: Review, verbose: bool) -> None:
    for line in warnings(result, verbose):
        tell(line)
