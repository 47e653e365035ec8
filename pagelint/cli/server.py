"""`pagelint server`. It imports the protocol only once it runs, to keep `check` quick."""

from __future__ import annotations

from argparse import SUPPRESS, ArgumentParser, Namespace

NAME = "server"
HELP = "run the language server, on standard input and output"


def register(parser: ArgumentParser) -> None:
    # Some clients always add it.
    parser.add_argument("--stdio", action="store_true", help=SUPPRESS)
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> int:
    from pagelint.server.protocol import create

    return create().serve()
