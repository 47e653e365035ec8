"""The check of shown code finds the same faults in a file's outline as in the whole file."""

import pytest

from pagelint.fixes.gate import Block, faults, pasted
from pagelint.fixes.outline import Outline

FILE = """\
import decimal
LIMIT = 3

def first(rows):
    return rows

def apart():
    return 1

@wrap
def helper():
    pass

class Shelf:
    size = LIMIT

def last():
    pass
"""


@pytest.mark.parametrize(
    ("block", "imports", "expected"),
    [
        (Block(5, 1, "    return helper(rows)"), "", []),
        (Block(5, 1, "    return other(rows)"), "", ["`other` may be read before it is bound"]),
        (Block(5, 1, "    return rows"), "import helper", ["`helper` is given another value"]),
        (Block(2, 1, "MOST = 3"), "", ["`LIMIT` may be read before it is bound"]),
        (Block(16, 0, "    name = 1"), "", []),
        (Block(20, 0, "def helper(): pass"), "", ["`helper` is given another value"]),
    ],
)
def test_the_same_faults(block, imports, expected):
    replaced = range(block.first - 1, block.first - 1 + block.count)
    short = Outline(FILE).around([replaced], f"{imports}\n{block.code}")
    assert "apart" not in short
    for text in (FILE, short):
        assert list(faults(text, pasted(text, [block]), imports)) == expected
