"""What the subcommands that read a project share."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pagelint.report.terminal import ProgressLine, counted, shown_path, tell
from pagelint.run.plan import EXCLUDED, NOT_SOURCE, Options, Work, all_cores, prepare
from pagelint.run.settings import parse_globs


def add_project_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="files and folders (default: .)")
    add_project_flags(parser)


def add_project_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--exclude", action="append", default=[], metavar="GLOBS", help="report nothing in these")
    add("--include", action="append", default=[], metavar="GLOBS", help="don't skip these")
    add("-n", "--no-cache", action="store_true", help="neither read nor write .pagelint_cache")
    add("-v", "--verbose", action="store_true", help="say what is skipped or passed over")


def prepare_work(
    arguments: Namespace, paths: Sequence[str], progress: ProgressLine, options: Options
) -> Work:
    """The plans for these paths, with the shared flags added to `options`."""

    def note(message: str) -> None:
        progress.clear()
        tell(message)

    work = prepare(
        paths or ["."],
        replace(
            options,
            exclude=parse_globs(arguments.exclude, "--exclude"),
            include=parse_globs(arguments.include, "--include"),
            cache=not arguments.no_cache,
            processes=all_cores(),
            progress=progress,
            note=note if arguments.verbose else None,
        ),
    )
    _explain(work, arguments.verbose)
    return work


def _explain(work: Work, verbose: bool) -> None:
    left_out = work.refused | work.skipped
    for path, reason in sorted((left_out if verbose else work.refused).items()):
        tell(f"skipped {shown_path(path)}: {reason}")
    if verbose:
        for plan in work.plans:
            tell(
                f"root {plan.root}: checking {len(plan.targets)} of "
                f"{counted(len(plan.job.files), 'file')} for {', '.join(sorted(plan.codes))}"
            )
    if not work.plans:
        reasons = Counter(left_out.values())
        why = "; ".join(f"{reason}: {count}" for reason, count in sorted(reasons.items()))
        message = f"every path was skipped ({why})" if why else "no Python files or templates"
        if reasons.keys() - {EXCLUDED, NOT_SOURCE}:
            message += ". --include GLOB checks a skipped path"
        tell(f"warning: nothing to check: {message}")
