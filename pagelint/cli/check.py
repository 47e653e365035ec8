"""`pagelint check`."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from pagelint.cli.common import add_project_arguments, prepare_work
from pagelint.report import machine, ranking, text
from pagelint.report.terminal import Paint, ProgressLine, counted, shown_path, tell
from pagelint.report.warnings import warn
from pagelint.run import baseline
from pagelint.run.plan import Options, Plan, locate_stdin
from pagelint.run.review import Review, review
from pagelint.run.settings import Selection, UsageError, parse_codes, parse_level
from pagelint.source.limits import MAX_BYTES

NAME = "check"
HELP = "check files and folders"

_FOR_PEOPLE = ("full", "concise")


def register(parser: ArgumentParser) -> None:
    parser.description = "Exit status: 0 clean, 1 findings, 2 bad usage or settings."
    add_project_arguments(parser)
    add = parser.add_argument
    add("--stdin-filename", metavar="PATH", help="check standard input as if it were this file")

    add = parser.add_argument_group("rules (codes or prefixes, separated by commas)").add_argument
    add("--select", action="append", metavar="CODES", help="run only these")
    add("--extend-select", action="append", default=[], metavar="CODES", help="run these too")
    add("--ignore", action="append", default=[], metavar="CODES", help="don't run these")
    add("--level", metavar="LEVEL", help="the lowest to report: error, warning (default) or advice")

    add = parser.add_argument_group("fixes").add_argument
    add("--fix", action="store_true", help="apply the safe fixes")
    add("--unsafe-fixes", action="store_true", help="with --fix or --diff, the unsafe ones too")
    add("--diff", action="store_true", help="print what --fix would change, and change nothing")

    group = parser.add_argument_group("old findings")
    add = group.add_argument
    add("--diff-base", metavar="REV", help="report only what is new since the merge base with REV")
    add("--add-noqa", action="store_true", help="accept the findings with `noqa` comments")
    add = group.add_mutually_exclusive_group().add_argument
    add("--write-baseline", action="store_true", help=f"accept the findings: {baseline.FILE_NAME}")
    add("--no-baseline", action="store_true", help="report accepted findings too")

    add = parser.add_argument_group("output").add_argument
    formats = (*_FOR_PEOPLE, "json", "github", "gitlab", "sarif")
    add("--output-format", choices=formats, default="full", type=str.lower, help="default: full")
    add("--statistics", action="store_true", help="print a count for each rule instead")
    add("-e", "--exit-zero", action="store_true", help="exit with 0 even if there are findings")
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> int:
    stdin = _stdin_path(arguments)
    _refuse_conflicts(arguments, stdin)
    options = Options(
        selection=Selection(
            None if arguments.select is None else parse_codes(arguments.select, "--select"),
            parse_codes(arguments.extend_select, "--extend-select"),
            parse_codes(arguments.ignore, "--ignore"),
            parse_level(arguments.level, "--level"),
        ),
        # With --fix the text is printed again, so all of it is needed.
        unsaved={stdin: sys.stdin.buffer.read(-1 if arguments.fix else MAX_BYTES + 1)}
        if stdin
        else {},
        baseline=not arguments.no_baseline,
    )
    progress = ProgressLine()
    work = prepare_work(arguments, [str(stdin)] if stdin else arguments.paths, progress, options)
    try:
        if arguments.diff_base is not None:
            from pagelint.run.diff_base import since

            work.plans = [since(plan, arguments.diff_base) for plan in work.plans]
        if arguments.write_baseline:
            reviews = [review(plan, fixes=False) for plan in work.plans]
            _write_baselines(reviews, arguments.verbose, progress)
            return 0
        if arguments.add_noqa:
            failed = _add_noqa(work.plans, arguments, progress)
        elif arguments.diff:
            failed = _diff(work.plans, arguments, progress)
        elif arguments.fix:
            failed = _fix(work.plans, arguments, options, progress)
        else:
            reviews = [review(plan) for plan in work.plans]
            progress.clear()
            failed = _report(reviews, 0, arguments, sys.stdout)
    finally:
        progress.clear()
    return int(failed and not arguments.exit_zero)


def _stdin_path(arguments: Namespace) -> Path | None:
    if arguments.stdin_filename is None and "-" not in arguments.paths:
        return None
    if set(arguments.paths) - {"-", arguments.stdin_filename}:
        raise UsageError("standard input can't be checked together with other paths")
    return locate_stdin(arguments.stdin_filename or "stdin")


def _refuse_conflicts(arguments: Namespace, stdin: Path | None) -> None:
    if arguments.write_baseline and (arguments.fix or arguments.diff or stdin):
        raise UsageError("--write-baseline can't be used with --fix, --diff or standard input")
    if arguments.write_baseline and arguments.diff_base is not None:
        raise UsageError("--write-baseline can't be used with --diff-base")
    if arguments.add_noqa and (
        arguments.fix or arguments.diff or stdin or arguments.write_baseline
    ):
        raise UsageError(
            "--add-noqa can't be used with --fix, --diff, --write-baseline or standard input"
        )
    if arguments.statistics and arguments.output_format not in (*_FOR_PEOPLE, "json"):
        raise UsageError(f"--statistics has no {arguments.output_format} format")


def _write_baselines(reviews: Sequence[Review], verbose: bool, progress: ProgressLine) -> None:
    from pagelint.fixes.write import replace_file

    progress.clear()
    for result in reviews:
        file = result.plan.root / baseline.FILE_NAME
        entries = result.new_baseline()
        if len(reviews) > 1 and not entries and not file.exists():
            continue  # don't litter the clean projects of a monorepo
        try:
            replace_file(file, baseline.render(entries))
        except OSError as error:
            raise UsageError(f"{file} cannot be written: {error.strerror}") from None
        tell(f"{shown_path(file)} now holds {counted(len(entries), 'finding')}")
        for failure in result.failures:
            tell(f"warning: {failure.finding.message}")
        warn(replace(result, stale=[]), verbose)


def _add_noqa(plans: Sequence[Plan], arguments: Namespace, progress: ProgressLine) -> bool:
    from pagelint.run.fixing import add_noqa

    outcomes = [add_noqa(plan) for plan in plans]
    progress.clear()
    for problem in (problem for outcome in outcomes for problem in outcome.problems):
        tell(problem)
    tell(f"added {counted(sum(len(outcome.applied) for outcome in outcomes), 'noqa comment')}")
    reviews = [outcome.review for outcome in outcomes]
    return _report(reviews, 0, arguments, sys.stdout)


def _diff(plans: Sequence[Plan], arguments: Namespace, progress: ProgressLine) -> bool:
    from pagelint.report.diff import write_diff
    from pagelint.run.fixing import fix_in_memory

    fixed = 0
    for plan in plans:
        outcome = fix_in_memory(plan, arguments.unsafe_fixes, to_disk=False)
        progress.clear()
        for path, data in sorted(outcome.changed.items()):
            write_diff(plan.root / path, plan.job.files[path], data, sys.stdout)
        for problem in outcome.problems:
            tell(problem)
        warn(outcome.review, arguments.verbose)
        fixed += len(outcome.applied)
    tell(f"would fix {counted(fixed, 'finding')}")
    return fixed > 0


def _fix(
    plans: Sequence[Plan], arguments: Namespace, options: Options, progress: ProgressLine
) -> bool:
    from pagelint.run.fixing import fix_in_memory, fix_on_disk

    piped = dict(options.unsaved)
    outcomes = [
        fix_in_memory(plan, arguments.unsafe_fixes, to_disk=False)
        if piped
        else fix_on_disk(plan, arguments.unsafe_fixes)
        for plan in plans
    ]
    progress.clear()
    for outcome in outcomes:
        for problem in outcome.problems:
            tell(problem)
    for data in piped.values():
        # An editor replaces its buffer with this, so it is printed even when nothing changed.
        sys.stdout.buffer.write(next((d for o in outcomes for d in o.changed.values()), data))
    fixed = sum(len(outcome.applied) for outcome in outcomes)
    reviews = [outcome.review for outcome in outcomes]
    return _report(reviews, fixed, arguments, sys.stderr if piped else sys.stdout)


def _report(reviews: Sequence[Review], fixed: int, arguments: Namespace, stream: TextIO) -> bool:
    for line in _lines(reviews, arguments, Paint(stream)):
        print(line, file=stream)
    if arguments.output_format in _FOR_PEOPLE:
        for line in text.summary(reviews, fixed, arguments.fix):
            print(line, file=stream)
    if arguments.output_format == "full" and not arguments.statistics:
        for line in ranking.fix_first(reviews, Paint(stream)):
            print(line, file=stream)
    stream.flush()
    for result in reviews:
        warn(result, arguments.verbose)
    return any(result.findings for result in reviews)


def _lines(reviews: Sequence[Review], arguments: Namespace, paint: Paint) -> Iterable[str]:
    layout = arguments.output_format
    if arguments.statistics:
        rows = text.statistics(reviews)
        if layout == "json":
            objects = [{"code": code, "name": name, "count": n} for n, code, name in rows]
            return [json.dumps(objects, indent=2)]
        return [f"{n:>5}  {paint('red', code)}  {name}" for n, code, name in rows]
    if layout in _FOR_PEOPLE:
        return (text.full if layout == "full" else text.concise)(reviews, paint)
    if layout == "sarif":
        from pagelint.report.sarif import sarif

        return sarif(reviews)
    formats = {"json": machine.as_json, "github": machine.github, "gitlab": machine.gitlab}
    return formats[layout](reviews)
