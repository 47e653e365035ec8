"""The flake8 plugin.

flake8 asks file by file, often in worker processes that can't start a pool. So the project is
analysed once, in the main process, and the workers only look up their file: forked ones inherit
the result, and spawned ones read it from a temporary file.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import json
import multiprocessing
import os
import tokenize
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

_HANDOVER = "PAGELINT_FLAKE8_RESULTS"

# By absolute path: the row, the column counted from 0, and the text of each report.
_Reports = dict[str, list[tuple[int, int, str]]]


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
            with contextlib.suppress(KeyError, OSError, ValueError):
                cls._reports = json.loads(Path(os.environ[_HANDOVER]).read_bytes())
            return
        from pagelint.report.terminal import tell
        from pagelint.run.settings import UsageError
        from pagelint.source.limits import skip_last_collection

        skip_last_collection()
        paths = [p for p in options.filenames or ["."] if p != "-" and os.path.exists(p)]
        try:
            cls._reports = _analyse(paths, {}, options)
        except UsageError as error:
            tell(f"error: {error}")
            raise SystemExit(2) from None
        gc.freeze()  # or each collection during flake8's own checks searches what we have built
        if options.jobs.n_jobs != 1 and (len(paths) > 1 or any(map(os.path.isdir, paths))):
            _hand_over(cls._reports)

    def run(self) -> Iterator[tuple[int, int, str, type]]:
        if self._options is None:
            return
        from pagelint.run.plan import locate, locate_stdin
        from pagelint.run.settings import UsageError

        options = self._options
        is_stdin = "-" in options.filenames and self._filename == options.stdin_display_name
        path = (locate_stdin if is_stdin else locate)(self._filename)
        reports = None if is_stdin else _look_up(self._reports, path)
        if reports is None:
            try:
                found = _analyse([str(path)], {path: _encode(self._lines)}, options)
                reports = _look_up(found, path)
            except UsageError as error:  # to exit here would hang the pool
                reports = [_failure(str(error))]
        for row, column, text in reports or ():
            yield row, column, text, type(self)


def _is_selected(options: Namespace) -> bool:
    chosen = [*(options.select or ()), *(options.extend_select or ())]
    if any(code[:3] == "PGL"[: len(code)] for code in chosen):
        return True
    ignored = [*(options.ignore or ()), *(options.extend_ignore or ())]
    return options.select is None and "PGL" not in ignored


def _look_up(reports: _Reports, path: Path) -> list[tuple[int, int, str]] | None:
    """A file with nothing of its own to report is covered by the entry of a folder above it."""
    return next((reports[str(p)] for p in (path, *path.parents) if str(p) in reports), None)


def _encode(lines: list[str]) -> bytes:
    encoding = "utf-8"
    with contextlib.suppress(SyntaxError):
        head = (line.encode("ascii", "replace") for line in lines)
        encoding, _ = tokenize.detect_encoding(lambda: next(head, b""))
    return "".join(lines).encode(encoding, "backslashreplace")


def _analyse(paths: list[str], unsaved: dict[Path, bytes], options: Namespace) -> _Reports:
    from pagelint.report.terminal import message_with_help, printable
    from pagelint.rules import OPT_IN
    from pagelint.run.plan import Options, all_cores, locate, prepare
    from pagelint.run.review import review
    from pagelint.run.settings import Selection, UsageError

    jobs = all_cores() if options.jobs.is_auto else max(options.jobs.n_jobs, 1)
    reports: _Reports = {str(locate(path)): [] for path in paths}
    try:
        chosen = [*(options.select or ()), *(options.extend_select or ())]
        opted = tuple(code for code in sorted(OPT_IN) if code in chosen)
        ours = Options(
            selection=Selection(extend_select=opted),
            unsaved=unsaved,
            noqa=not options.disable_noqa,
            processes=1 if multiprocessing.current_process().daemon else jobs,
        )
        for plan in prepare(paths, ours).plans:
            for finding in review(plan).findings:
                place, origin = finding.view or finding.location, finding.location
                text = f"{origin.path}:{origin.row}: " if finding.view else ""
                text += message_with_help(finding)
                report = place.row, place.column - 1, f"{finding.code} {printable(text)}"
                reports.setdefault(str(plan.root / place.path), []).append(report)
    except UsageError:
        raise
    except Exception as error:  # flake8 would stop, and lose every other plugin's results
        return {str(locate(path)): [_failure(f"pagelint failed: {error!r}")] for path in paths}
    return reports


def _failure(reason: str) -> tuple[int, int, str]:
    from pagelint.report.terminal import printable

    return 1, 0, f"PGL001 not analysed: {printable(reason)}"


def _hand_over(reports: _Reports) -> None:
    import tempfile

    # With no temporary folder, each spawned worker falls back on analysing for itself.
    with contextlib.suppress(OSError):
        descriptor, name = tempfile.mkstemp(prefix="pagelint-", suffix=".json")
        atexit.register(Path(name).unlink, missing_ok=True)
        with open(descriptor, "w") as file:
            json.dump(reports, file)
        os.environ[_HANDOVER] = name
