"""Early releases of Python 3.11 lose their place after a possessive repeat of a group."""

import re
from pathlib import Path

import pagelint


def test_groups_repeat_atomically_instead():
    lines = [
        f"{file.name}: {line}"
        for file in Path(pagelint.__file__).parent.rglob("*.py")
        for line in file.read_text(encoding="utf-8").splitlines()
        if re.search(r"(?<!\\)\)[*+?]\+", line) and not line.lstrip().startswith("#")
    ]
    assert lines == []
