"""The per-row rules fire exactly when such queries grow with the rows, on Peewee and Tortoise."""

import oracle_peewee
import oracle_tortoise
import pytest
from oracle_driver import disagreements


@pytest.mark.parametrize("spec", [oracle_peewee, oracle_tortoise], ids=lambda spec: spec.ORM)
def test_findings_agree_with_the_sql_sent(spec, request):
    wrong, seen = disagreements(spec, request.config.getoption("--programs"))
    assert not wrong, f"{len(wrong)} programs disagree:\n" + "\n".join(wrong[:20])
    sorts = {"PGL102"} if oracle_peewee.ORDERED in spec.USES else set()
    assert seen.keys() == {"PGL101", "PGL109", "PGL110", "nothing"} | sorts
