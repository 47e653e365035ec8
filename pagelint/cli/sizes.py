"""`pagelint sizes`: writes the sizes of a database's tables to pagelint-sizes.json."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from pagelint.project.sizes import FILE_NAME, render, updated
from pagelint.report.terminal import counted, shown_path, tell
from pagelint.run import settings
from pagelint.run.settings import UsageError
from pagelint.source import discovery
from pagelint.source.limits import MAX_BYTES

if TYPE_CHECKING:
    from pagelint.cli.statistics import Statistics

NAME = "sizes"
HELP = f"write the sizes of a database's tables to {FILE_NAME}"
_LONGEST_WAIT = 86_400
_NAMED = 5


def register(parser: ArgumentParser) -> None:
    # Nothing here has `choices` or a `type`, whose errors would repeat a URL with its password.
    parser.add_argument("url", nargs="*", metavar="URL", help="(default: $DATABASE_URL)")
    parser.add_argument("--timeout", default="30", metavar="SECONDS", help="(default: 30)")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--print-sql", metavar="postgres|mysql", help="print the SQL for an operator to run")
    add("--from", dest="result", metavar="FILE", help="read the output of that SQL; - is stdin")
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> int:
    from pagelint.cli import statistics
    from pagelint.fixes.write import replace_file

    if len(arguments.url) + bool(arguments.print_sql or arguments.result) > 1:
        raise UsageError("give one URL, or --print-sql, or --from")
    if arguments.print_sql:
        dialect = statistics.dialect_of(arguments.print_sql)
        if dialect not in statistics.QUERIES:
            raise UsageError("a SQLite file is read directly: pagelint sizes sqlite:///FILE")
        print("-- Reads only the catalogue. Save the output for `pagelint sizes --from FILE`.")
        print(f"{statistics.QUERIES[dialect]};")
        return 0
    root = discovery.marked_root(Path.cwd()) or Path.cwd()
    knowledge = settings.load(root).knowledge
    if arguments.result:
        found = statistics.from_result(_text(arguments.result))
    elif url := "".join(arguments.url) or os.environ.get("DATABASE_URL"):
        found = statistics.from_database(url, _seconds(arguments.timeout))
    else:
        raise UsageError("give the database's URL, or set DATABASE_URL")
    _warn(found, knowledge.large)
    if not found.tables:
        source = "that output of the SQL" if arguments.result else "the database"
        raise UsageError(f"{source} has no table with a size; nothing was written")
    sizes, file = updated(knowledge.sizes, found.tables.values()), root / FILE_NAME
    changed = render(sizes) != render(knowledge.sizes)
    try:
        if changed:
            replace_file(file, render(sizes))
    except OSError as error:
        raise UsageError(f"{file} cannot be written: {error.strerror}") from None
    large = sum(table.rows >= knowledge.large for table in sizes.tables)
    print(
        f"{shown_path(file)} {'now' if changed else 'still'} has "
        f"{counted(len(sizes.tables), 'table')}, {large} with {knowledge.large:,} rows or more."
    )
    return 0


def _seconds(given: str) -> float:
    try:
        if 0 < float(given) <= _LONGEST_WAIT:
            return float(given)
    except ValueError:
        pass
    raise UsageError(f"--timeout takes a number of seconds above 0, up to {_LONGEST_WAIT}")


def _text(name: str) -> str:
    if "://" in name:
        raise UsageError("--from takes a file; a URL needs no flag")
    try:
        data = sys.stdin.buffer.read() if name == "-" else discovery.read(name)
        if len(data) > MAX_BYTES:
            raise UsageError(f"{name} is over {MAX_BYTES:,} bytes")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"{name}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{name} must be saved as UTF-8") from None


def _warn(found: Statistics, large: int) -> None:
    def listed(names: set[str]) -> str:
        more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
        return ", ".join(sorted(names)[:_NAMED]) + more

    if found.missing:
        tell(f"warning: no statistics for {listed(found.missing)}; run ANALYZE and try again")
    if found.stale:
        tell(f"warning: stale statistics for {listed(found.stale)}; run ANALYZE and try again")
    if found.tables and all(table.rows < large for table in found.tables.values()):
        tell(
            f"warning: no table has {large:,} rows, so findings about size will be silenced. "
            "If this is a development database, measure production instead"
        )
