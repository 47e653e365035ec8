"""Text for people: safe characters, short paths, colour and progress."""

from __future__ import annotations

import os
import re
import sys
import time
import unicodedata
from pathlib import Path
from typing import TextIO

from pagelint.findings import Finding
from pagelint.source.places import relative

_STYLES = {"bold": "1", "dim": "2", "red": "1;31", "green": "32", "yellow": "1;33"}
_STYLES |= {"blue": "1;34", "cyan": "1;36"}
# CI runners obey these wherever they stand in a line of the log.
CI_COMMAND = re.compile(r"#(?=#(vso)?\[)")
# Control and direction characters, line separators, and the bytes of undecodable file names.
_UNSAFE = ("Cc", "Cf", "Cs", "Zl", "Zp")
_QUIET_SECONDS = 1.5


def printable(text: str) -> str:
    """One line, in which nothing can steer a terminal or a CI runner."""
    text = CI_COMMAND.sub(r"\\x23", text)
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _UNSAFE else c for c in text)


def message_with_help(finding: Finding) -> str:
    if not finding.help:
        return finding.message
    return f"{finding.message.removesuffix('.')}. {finding.help[0].upper()}{finding.help[1:]}"


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )


def shown_path(path: Path) -> str:
    text = printable(relative(path))
    # CI runners obey a line that starts with one of these.
    return f"./{text}" if text.lstrip().startswith(("::", "##")) else text


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def tell(message: str) -> None:
    print(f"pagelint: {printable(message)}", file=sys.stderr)


class Paint:
    def __init__(self, stream: TextIO) -> None:
        wanted = bool(os.environ.get("FORCE_COLOR")) or _is_terminal(stream)
        self._on = wanted and not os.environ.get("NO_COLOR")

    def __call__(self, style: str, text: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self._on else text


class ProgressLine:
    """One line on a terminal's stderr, once a run has proved long."""

    def __init__(self) -> None:
        self._on = _is_terminal(sys.stderr)
        self._next = time.monotonic() + _QUIET_SECONDS
        self._drawn = False

    def __call__(self, stage: str, done: int, total: int) -> None:
        if self._on and time.monotonic() >= self._next:
            self._next = time.monotonic() + 0.1
            self._drawn = True
            print(f"\r\x1b[K{stage} {done}/{total}", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._drawn:
            self._drawn = False
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"
