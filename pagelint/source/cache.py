"""The cache: rows of text in SQLite. When anything is wrong with it, it holds nothing."""

from __future__ import annotations

import os
import sqlite3
import sys
import time
from collections.abc import Container, Iterable
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from zlib import crc32

_DATABASE = "cache.sqlite"
_SCHEMA = "CREATE TABLE entry (key BLOB PRIMARY KEY, stamp BLOB, checksum INTEGER, text BLOB)"
_MARKERS = {
    ".gitignore": "# Created by pagelint.\n*\n",
    "CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n",
}
_SECONDS_TO_WAIT = 1.0
_SECONDS_BETWEEN_COMMITS = 0.5
# Errors that don't mean a damaged file.
_UNAVAILABLE = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_CANTOPEN,
)


@cache
def code_stamp(*parts: str) -> str:
    """A digest of pagelint's code, or of these folders and files, and of what that runs on."""
    starts = tuple(name if name.endswith(".py") else f"{name}/" for name in parts) or ("",)
    digest = blake2b(repr(sys.version_info).encode(), digest_size=16)
    for name, own in _code_digests().items():
        if name.startswith((*starts, "../")):
            digest.update(own)
    return digest.hexdigest()


@cache
def _code_digests() -> dict[str, bytes]:
    """By the path from the package."""
    package, files = os.path.dirname(os.path.dirname(__file__)), {}
    for folder, inner, names in os.walk(package):
        inner[:] = set(inner) - {"__pycache__"}
        for file in (os.path.join(folder, name) for name in names if name.endswith(".py")):
            files[file[len(package) + 1 :].replace(os.sep, "/")] = file
    for library in ("libcst", "sqlglot"):
        # Importing them to ask for their versions would take longer than a warm run.
        if (spec := find_spec(library)) and spec.origin:
            version = os.path.join(os.path.dirname(spec.origin), "_version.py")
            files |= {f"../{library}": version} if os.path.exists(version) else {}
    digests = {}
    for name in sorted(files):
        with open(files[name], "rb", buffering=0) as code:
            digests[name] = blake2b(code.read(), digest_size=16).digest()
    return digests


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _checksum(key: bytes, stamp: bytes, text: bytes) -> int:
    return crc32(text, crc32(key + b"\0" + stamp))


class Store:
    """One row per key. A process forked from one that has used the store finds it empty."""

    def __init__(self, directory: Path | None, writable: bool = True) -> None:
        self._directory = directory
        self._connection: sqlite3.Connection | None = None
        self._owner: int | None = None
        self._healed = False
        self._writable = writable
        # Rows wait here, so that the database is locked only for the moment of a commit.
        self._pending: dict[str, tuple[str, str]] = {}
        self._committed = time.monotonic()

    @property
    def is_writable(self) -> bool:
        return self._directory is not None and self._writable

    def get(self, key: str, stamp: str) -> str | None:
        if key in self._pending:
            return self._pending[key][1] if self._pending[key][0] == stamp else None
        wanted = _bytes(key), _bytes(stamp)
        query = "SELECT checksum, text FROM entry WHERE key = ? AND stamp = ?"
        for checksum, text in self._run(query, wanted):
            if type(text) is bytes and checksum == _checksum(*wanted, text):
                return text.decode(errors="surrogatepass")
        return None

    def put(self, key: str, stamp: str, text: str) -> None:
        if self.is_writable:
            self._pending[key] = stamp, text
            if time.monotonic() - self._committed > _SECONDS_BETWEEN_COMMITS:
                self.commit()

    def stamps(self, prefix: str) -> dict[str, str]:
        """That of each row whose key starts so, by the rest of the key. No row is verified."""
        first = _bytes(prefix)
        query = "SELECT key, stamp FROM entry WHERE key BETWEEN ? AND ?"
        return {
            key[len(first) :].decode(errors="replace"): stamp.decode(errors="replace")
            for key, stamp in self._run(query, (first, first + b"\xff"))
            if type(key) is type(stamp) is bytes
        }

    def prune(self, prefix: str, kept: Container[str]) -> None:
        """Drop each row whose key is `prefix` and then something that is not in `kept`."""
        if not self.is_writable:
            return
        first = _bytes(prefix)
        rows = self._run(
            "SELECT key FROM entry WHERE key BETWEEN ? AND ?", (first, first + b"\xff")
        )
        gone = [
            (key,)
            for (key,) in rows
            if type(key) is bytes and key[len(first) :].decode(errors="replace") not in kept
        ]
        self._write("DELETE FROM entry WHERE key = ?", gone)

    def commit(self) -> None:
        rows = []
        for key, (stamp, text) in self._pending.items():
            row = _bytes(key), _bytes(stamp), _bytes(text)
            rows.append((*row, _checksum(*row)))
        self._write("REPLACE INTO entry (key, stamp, text, checksum) VALUES (?, ?, ?, ?)", rows)
        self._pending.clear()
        self._committed = time.monotonic()

    def close(self) -> None:
        """From now on it holds nothing."""
        self.commit()
        if self._owner == os.getpid():
            self._disconnect()
        self._directory = None

    def _write(self, statement: str, rows: list[Any]) -> None:
        if rows and self._writable:
            self._run(statement, rows, writes=True)

    def _run(self, statement: str, values: Iterable[Any], writes: bool = False) -> list[Any]:
        directory = self._directory
        if directory is None or self._owner not in (None, os.getpid()):
            return []
        self._owner = os.getpid()
        try:
            connection = self._connection or self._connect(directory)
            if not writes:
                return connection.execute(statement, tuple(values)).fetchall()
            with connection:
                connection.executemany(statement, values)
        except (sqlite3.Error, OSError, UnicodeDecodeError, MemoryError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _UNAVAILABLE and writes:
                self._writable = False
            elif code in _UNAVAILABLE or isinstance(error, OSError) or self._healed:
                self._disconnect()
                self._directory = None
            else:
                self._discard(directory)
                return self._run(statement, values, writes)
        return []

    def _connect(self, directory: Path) -> sqlite3.Connection:
        # A repository can ship links here, to have some other file overwritten.
        if directory.is_symlink():
            raise NotADirectoryError(directory)
        directory.mkdir(parents=True, exist_ok=True)
        for file in directory.glob(_DATABASE + "*"):
            if file.is_symlink() or not file.is_file():
                file.unlink(missing_ok=True)
        for name, content in _MARKERS.items():
            with suppress(OSError), open(directory / name, "x", encoding="ascii") as marker:
                marker.write(content)
        self._connection = sqlite3.connect(directory / _DATABASE, timeout=_SECONDS_TO_WAIT)
        # What a power cut damages, the checksums catch.
        self._connection.execute("PRAGMA synchronous = OFF")
        # Most rows are long. This only takes effect in a new file.
        self._connection.execute("PRAGMA page_size = 16384")
        self._connection.execute("PRAGMA secure_delete = OFF")
        schema = self._connection.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL")
        found = schema.fetchall()
        if not found:
            self._connection.execute(_SCHEMA.replace("TABLE", "TABLE IF NOT EXISTS"))
        elif found != [(_SCHEMA,)]:
            raise sqlite3.DatabaseError("not a cache of this release")
        return self._connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _discard(self, directory: Path) -> None:
        self._disconnect()
        self._healed = True
        with suppress(OSError):
            for file in directory.glob(_DATABASE + "*"):
                file.unlink()
