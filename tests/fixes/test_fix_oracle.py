"""No fix changes what a composed program gives."""

import pytest
from fix_oracle import VOCABULARIES, trial


@pytest.mark.parametrize("orm", VOCABULARIES)
@pytest.mark.parametrize(("unsafe", "seeds"), [(False, range(80)), (True, range(80, 120))])
def test_a_fix_keeps_the_result(orm, unsafe, seeds):
    outcome = trial(orm, seeds, unsafe)
    assert not outcome.broken, "\n".join(outcome.broken)
    assert outcome.fixed >= 3
