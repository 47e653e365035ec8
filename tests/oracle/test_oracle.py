"""The per-row rules fire exactly when such queries grow with the rows, on the real ORMs."""

import oracle_django
import oracle_sqlalchemy
import pytest
from oracle_driver import CODES, disagreements


# The programs also use spellings that are on their way out.
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("spec", [oracle_django, oracle_sqlalchemy], ids=lambda spec: spec.ORM)
def test_findings_agree_with_the_sql_sent(spec, request):
    wrong, seen = disagreements(spec, request.config.getoption("--programs"))
    assert not wrong, f"{len(wrong)} programs disagree:\n" + "\n".join(wrong[:20])
    assert seen.keys() == {*CODES.split(","), "nothing"}
