"""The flake8 plugin.

flake8 asks file by file, often in worker processes that can't start a pool. So the project is
analysed once, and the workers only look up their file: forked ones inherit the result, and
spawned ones read it from shared memory. The analysis has a process of its own, because editors
run flake8 inside theirs.
"""

from __future__ import annotations

import atexit
import contextlib
import json
import multiprocessing
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from pagelint.findings import Finding
    from pagelint.run.review import Review
    from pagelint.source.places import Location

_HANDOVER = "PAGELINT_FLAKE8_RESULTS"
_LONGEST_LINE = 199

# By absolute path: the row, the column counted from 0, the text and the help of each report.
_Report = tuple[int, int, str, str]
_Reports = dict[str, list[_Report]]


class Plugin:
    _options: ClassVar[Namespace | None] = None
    _reports: ClassVar[_Reports] = {}

    def __init__(self, tree: object, filename: str, lines: list[str]) -> None:
        self._filename = filename
        self._lines = lines

    @classmethod
    def parse_options(cls, options: Namespace) -> None:
        cls._options = options if _is_selected(options) else None
        cls._reports = {}
        if cls._options is None:
            return
        if multiprocessing.parent_process() is not None:
            cls._reports = _take_over()
            return
        paths = [p for p in options.filenames or ["."] if p != "-" and os.path.exists(p)]
        cls._reports, error = _analyse(paths, None, options) if paths else ({}, "")
        if error:
            print(f"pagelint: error: {error}", file=sys.stderr)
            raise SystemExit(2)
        if options.jobs.n_jobs != 1 and (len(paths) > 1 or any(map(os.path.isdir, paths))):
            _hand_over(cls._reports)

    def run(self) -> Iterator[tuple[int, int, str, type]]:
        if self._options is None:
            return
        options, name = self._options, self._filename
        is_stdin = "-" in options.filenames and name == options.stdin_display_name
        reports = None if is_stdin else _look_up(self._reports, name)
        if reports is None:
            # Text from an editor is Python unless its name says otherwise.
            path = f"{name}.py" if is_stdin and not Path(name).suffix else name
            found, error = _analyse([path], "".join(self._lines), options)
            # To exit here would hang the pool.
            reports = [_failure(error)] if error else _look_up(found, path)
        for row, column, text, help in reports or ():
            room = _LONGEST_LINE - len(f"{name}:{row}:{column + 1}: ")
            yield row, column, _fitted(text, help, room), type(self)


def _is_selected(options: Namespace) -> bool:
    chosen = [*(options.select or ()), *(options.extend_select or ())]
    if any(code[:3] == "PGL"[: len(code)] for code in chosen):
        return True
    ignored = [*(options.ignore or ()), *(options.extend_ignore or ())]
    return options.select is None and "PGL" not in ignored


def _look_up(reports: _Reports, name: str) -> list[_Report] | None:
    """A file with nothing of its own to report is covered by the entry of a folder above it."""
    link = Path(os.path.realpath(os.path.dirname(name)), os.path.basename(name))
    real = Path(os.path.realpath(name))
    return next((reports[str(p)] for p in (link, real, *link.parents) if str(p) in reports), None)


def _fitted(text: str, help: str, room: int) -> str:
    """With the help if there is room for it. A very long path does not crowd out the message."""
    whole = f"{text.removesuffix('.')}. {help[:1].upper()}{help[1:]}" if help else text
    if len(whole) <= room:
        return whole
    room = max(room, 60)
    return text if len(text) <= room else f"{text[: room - 3].rpartition(' ')[0]}..."


def _failure(reason: str) -> _Report:
    return 1, 0, f"PGL001 not analysed: {reason}", ""


def _analyse(paths: list[str], unsaved: str | None, options: Namespace) -> tuple[_Reports, str]:
    """The reports, or else what is wrong with the settings. `unsaved` is the one path's text."""
    from pagelint.run import isolation

    jobs = 1 if multiprocessing.current_process().daemon else options.jobs.n_jobs
    chosen = frozenset([*(options.select or ()), *(options.extend_select or ())])
    try:
        reports, warnings, error = isolation.call(
            _check, paths, unsaved, chosen, not options.disable_noqa, jobs
        )
    except Exception as fault:  # flake8 would stop, and lose every other plugin's results
        failure = _failure(f"pagelint failed: {fault!a}")
        return {os.path.realpath(path): [failure] for path in paths}, ""
    for line in warnings:
        print(f"pagelint: {line}", file=sys.stderr)
    return reports, error


def _check(
    paths: list[str], unsaved: str | None, chosen: frozenset[str], noqa: bool, jobs: int
) -> tuple[_Reports, list[str], str]:
    """Runs in the analysis's process, which alone imports the rest of pagelint."""
    from pagelint.report.terminal import printable
    from pagelint.report.warnings import warnings
    from pagelint.rules import OPT_IN
    from pagelint.run.plan import Options, all_cores, locate, prepare
    from pagelint.run.review import review
    from pagelint.run.settings import Selection, UsageError
    from pagelint.source.sources import encode

    options = Options(
        selection=Selection(extend_select=tuple(sorted(OPT_IN & chosen))),
        named_codes=chosen,
        unsaved={} if unsaved is None else {locate(paths[0]): encode(paths[0], unsaved)},
        noqa=noqa,
        processes=jobs if jobs > 0 else all_cores(),
    )
    reports: _Reports = {str(locate(path)): [] for path in paths}
    said: list[str] = []
    try:
        for plan in prepare(paths, options).plans:
            result = review(plan, fixes=False)
            said += warnings(result)
            for finding in result.findings:
                origin = finding.location
                for place in _places(finding, result):
                    text = f"{origin.path}:{origin.row}: " * (place != origin) + finding.message
                    report = printable(f"{finding.code} {text}"), printable(finding.help)
                    own = reports.setdefault(str(plan.root / place.path), [])
                    own.append((place.row, place.column - 1, *report))
    except UsageError as error:
        return {}, [], printable(str(error))
    return reports, list(map(printable, said)), ""


def _places(finding: Finding, result: Review) -> list[Location]:
    """Where flake8 shows a finding, as it only reads the Python files that it was given."""
    from pagelint.source.places import Location

    targets = result.plan.targets

    def shown(places: Iterable[Location]) -> list[Location]:
        return sorted({p for p in places if p.path in targets and p.path.endswith(".py")})

    own = shown([finding.view or finding.location])
    if any(finding == failure.finding for failure in result.failures):
        return own or shown(Location(path, 1, 1, 1, 1) for path in targets)[:1]
    return own or shown(place for route in finding.routes for place in finding.callers(route))


def _hand_over(reports: _Reports) -> None:
    """Unlike a temporary file, shared memory is released even if a signal ends flake8."""
    method = multiprocessing.get_start_method(allow_none=True)
    if (method or multiprocessing.get_all_start_methods()[0]) == "fork":
        return
    from multiprocessing.shared_memory import SharedMemory

    data = json.dumps(reports).encode()
    # Where there is none, each worker falls back on analysing for itself.
    with contextlib.suppress(OSError):
        memory = SharedMemory(create=True, size=len(data))
        atexit.register(memory.unlink)
        assert memory.buf is not None
        memory.buf[: len(data)] = data
        os.environ[_HANDOVER] = memory.name


def _take_over() -> _Reports:
    from multiprocessing.shared_memory import SharedMemory

    with contextlib.suppress(KeyError, OSError, ValueError):
        with contextlib.closing(SharedMemory(os.environ[_HANDOVER])) as memory:
            reports: _Reports = json.loads(bytes(memory.buf or b"").rstrip(b"\0"))
        return reports
    return {}
