"""`pagelint explain`. It imports the engine only once it runs, to keep `check` quick."""

from __future__ import annotations

import re
import sys
from argparse import ArgumentParser, Namespace

from pagelint.cli.common import add_project_flags, prepare_work
from pagelint.report.terminal import Paint, ProgressLine
from pagelint.report.warnings import warn
from pagelint.run.plan import Options, locate
from pagelint.run.settings import UsageError

NAME = "explain"
HELP = "say what is known of a line's queries, and why each rule reports them or not"

# A column may follow, as it does in a place that is copied from a report.
_PLACE = re.compile(r"(.+?):0*([1-9][0-9]{0,8})(?::[0-9]+)?:?")


def register(parser: ArgumentParser) -> None:
    parser.add_argument("place", metavar="PATH:LINE", help="a line of a Python file or template")
    add_project_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> int:
    from pagelint.report.explanation import lines
    from pagelint.run.explain import explain

    place = _PLACE.fullmatch(arguments.place.strip())
    if place is None:
        raise UsageError(f"`{arguments.place}` is no PATH:LINE, such as shop/views.py:12")
    file = locate(place[1])
    if file.is_dir():
        raise UsageError(f"{place[1]} is a folder; give a file and a line")
    progress = ProgressLine()
    for plan in prepare_work(arguments, [place[1]], progress, Options()).plans:
        try:
            explanation = explain(plan, file.relative_to(plan.root).as_posix(), int(place[2]))
        finally:
            progress.clear()
        print("\n".join(lines(explanation, Paint(sys.stdout))))
        warn(explanation.review, arguments.verbose)
    return 0
