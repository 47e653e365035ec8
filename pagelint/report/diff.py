"""What `--diff` prints."""

from __future__ import annotations

import difflib
import io
import os
from pathlib import Path
from typing import TextIO

from pagelint.report.terminal import Paint, printable
from pagelint.source.places import relative

_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def write_diff(file: Path, old: bytes, new: bytes, stream: TextIO) -> None:
    """To a pipe, the exact bytes, which `patch -p0` applies. To a terminal, safe text."""
    name = os.fsencode(printable(relative(file)))
    if b" " in name:
        name += b"\t"  # tells `patch` where the name ends
    paint = Paint(stream)
    before, after = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    for line in difflib.diff_bytes(difflib.unified_diff, before, after, name, name):
        if stream.isatty():
            text = printable(line.decode(errors="replace").rstrip("\r\n").expandtabs(4))
            print(paint(_STYLES[text[0]], text) if text[0] in _STYLES else text, file=stream)
        elif line.endswith(b"\n"):
            stream.buffer.write(line)
        else:
            stream.buffer.write(line + b"\n\\ No newline at end of file\n")
    stream.flush()
