"""The command line. A subcommand is a module with `register`, which sets `run` on its parser."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from pagelint import __version__
from pagelint.cli import check, counters, explain, rule, server, sizes
from pagelint.report.terminal import printable, tell
from pagelint.run.settings import UsageError
from pagelint.source.limits import own_process

_SUBCOMMANDS = (check, explain, counters, sizes, server, rule)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    own_process()
    arguments = _parse(sys.argv[1:] if argv is None else list(argv))
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except UsageError as error:
        tell(f"error: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has gone, as `head` does. Keep Python's last flush from complaining too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        # Python's own status for a crash is 1, which would pass for "findings".
        if getattr(arguments, "verbose", False):
            import traceback

            traceback.print_exc()
        tell(f"error: {error!r}; --verbose shows where")
        return 2
    return status


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="pagelint",
        description="Finds ORM code whose cost grows with the table, and counters that drift.",
        allow_abbrev=False,
    )
    parser.add_argument("-V", "--version", action="version", version=f"pagelint {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _SUBCOMMANDS:
        module.register(commands.add_parser(module.NAME, help=module.HELP, allow_abbrev=False))
    # Only a subcommand's own parser can take paths on both sides of a flag.
    if argv and argv[0] in commands.choices and "--" not in argv:
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:])
    return parser.parse_args(argv)
