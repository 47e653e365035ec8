"""Replaces files so that a failure, or a kill, never leaves half of one."""

from __future__ import annotations

import contextlib
import errno
import os
import signal
import stat
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

from pagelint.source.discovery import read


def check_writable(file: Path) -> None:
    """A rename would get round a file's permissions, and so would root: look at them first."""
    status = file.lstat()
    if stat.S_ISLNK(status.st_mode):
        raise OSError(errno.ELOOP, "it is a link to a file elsewhere", str(file))
    if not (status.st_mode & 0o222 and os.access(file, os.W_OK)):
        raise OSError(errno.EACCES, "it is read-only", str(file))
    if not os.access(file.parent, os.W_OK):
        raise OSError(errno.EACCES, "its folder is read-only", str(file))


def replace_file(file: Path, data: bytes) -> None:
    if os.path.lexists(file):
        check_writable(file)
    with _signals_deferred(), contextlib.ExitStack() as cleanup:
        os.replace(_stage(file, data, cleanup), file)


def replace_together(changes: Mapping[Path, tuple[bytes, bytes]]) -> None:
    """Take every file from its old bytes to its new ones, or raise OSError and change none."""
    with _signals_deferred(), contextlib.ExitStack() as cleanup:
        staged = {}
        for file, (_, new) in changes.items():
            check_writable(file)
            staged[file] = _stage(file, new, cleanup)
        for file, (old, _) in changes.items():
            if read(file) != old:
                raise OSError(errno.EBUSY, "it changed while pagelint was running", str(file))
        with contextlib.ExitStack() as undo:
            for file, (old, _) in changes.items():
                os.replace(staged[file], file)
                undo.callback(replace_file, file, old)
            undo.pop_all()


@contextlib.contextmanager
def _signals_deferred() -> Iterator[None]:
    """A signal that would end the process takes effect when the files are in order again."""
    caught: list[int] = []
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
    in_main = threading.current_thread() is threading.main_thread()
    numbers = [number for number in signal.Signals if number.name in names and in_main]
    handlers = [signal.signal(number, lambda got, _: caught.append(got)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, handlers, strict=True):
            signal.signal(number, handler)
        for got in caught:
            signal.raise_signal(got)


def _stage(file: Path, data: bytes, cleanup: contextlib.ExitStack) -> Path:
    """A new file beside this one, with its mode and owner."""
    twin = file.with_name(f".pagelint-{os.urandom(6).hex()}.tmp")
    with open(twin, "xb") as stream:
        cleanup.callback(twin.unlink, missing_ok=True)
        if file.exists():
            status = file.stat()
            if hasattr(os, "chown"):
                with contextlib.suppress(PermissionError):
                    os.chown(twin, status.st_uid, status.st_gid)
            twin.chmod(stat.S_IMODE(status.st_mode))
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())
    return twin
