"""One project in each ORM, with every rule that applies to it; and the table made from them."""

import pytest
from marks import assert_marks, read_project
from orm_table import FIXTURES, ORMS, PAGE, RULES, example, page


@pytest.mark.parametrize("orm", ORMS)
def test_findings_are_those_marked(orm):
    assert_marks(read_project(FIXTURES / orm))


def test_the_table_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run python tests/adapters/orm_table.py"


def test_each_empty_cell_is_explained():
    reasons = PAGE.read_text(encoding="utf-8").partition("## Empty cells")[2].partition("\n## ")[0]
    rows = [line.split("|")[1:3] for line in reasons.splitlines() if line.startswith("| PGL")]
    explained = {
        (code, name)
        for codes, names in rows
        for code in codes.strip().split(", ")
        for name in names.strip().split(", ")
    }
    empty = {(c, name) for c in RULES for orm, name in ORMS.items() if example(orm, c) is None}
    assert explained == empty
