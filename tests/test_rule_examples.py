"""Each rule's page shows a `bad` and a `good` file. The rule must report only the first."""

import pytest
from marks import lint

from pagelint.rules import all_rules

ANALYSING = [code for code, rule in all_rules().items() if rule.check]


@pytest.mark.parametrize("code", ANALYSING)
def test_the_bad_example_is_reported_and_the_good_one_is_not(code):
    assert {finding.code for finding in lint(all_rules()[code].bad, code)} == {code}
    good = all_rules()[code].good
    assert good.strip()
    assert lint(good, code) == []
