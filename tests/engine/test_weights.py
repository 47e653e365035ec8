"""Values share their parts, so their size must be counted or it doubles unseen."""

import pytest
from engine_samples import django
from marks import lint

from pagelint.flow.python.general import LONG
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import UNKNOWN, Items, Many, Mapping, Row

HUB = """
    class Table:
        def __init__(self, owner):
            self.owner = {held}
            {filler}

    class Hub:
        def __init__(self):
            {parts}
            self.books = Book.objects.all()

    def listing():
        return Hub().books.count() > 0
"""


@pytest.mark.parametrize("held", ["owner", "[owner]", "{'hub': owner}", "lambda: owner"])
def test_an_object_whose_parts_each_hold_it(held):
    parts = "\n            ".join(f"self.part{number} = Table(self)" for number in range(60))
    # A long function is followed with general arguments, which are copies.
    filler = "; ".join(["print(1, 2)"] * LONG)
    findings = lint(django(HUB.format(held=held, parts=parts, filler=filler)), "PGL106")
    assert [finding.code for finding in findings] == ["PGL106"]


def test_a_value_counts_its_own_parts_however_it_is_made():
    pair = Items((UNKNOWN, UNKNOWN))
    row = Row("app.Book", "django")
    assert (row.weight, replace(row, attributes=(("pair", pair),)).weight) == (1, 4)
    assert Mapping((("a", pair), ("b", pair)), Many(pair)).weight == 11
