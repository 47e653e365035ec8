"""After any edit, the report of a warm check is that of one without a cache."""

import random
from pathlib import Path

import pytest
from edit_trial import trial
from marks import read_project

from pagelint.run import flow_cache, reading

CASES = sorted((Path(__file__).parents[2] / "test_fixtures" / "cases").iterdir())


def outcomes(seed, folder):
    cases = random.Random(seed).sample(CASES, 2)
    files = {path: text for case in cases for path, text in read_project(case).items()}
    return trial(files, folder, seed, 12)


@pytest.mark.parametrize("seed", range(8))
def test_warm_equals_cold(seed, tmp_path):
    found = list(outcomes(seed, tmp_path))
    assert [(name, differences) for name, _, differences in found if differences] == []
    assert any(matters for _, matters, _ in found)


@pytest.mark.parametrize(
    ("owner", "test"), [(flow_cache._Step, "_is_stale"), (reading.Changes, "affect")]
)
def test_a_cache_that_keeps_too_much_is_caught(owner, test, monkeypatch, tmp_path):
    monkeypatch.setattr(owner, test, lambda *_: False)
    runs = (outcomes(seed, tmp_path / str(seed)) for seed in range(8))
    assert any(differences for run in runs for _, _, differences in run)
