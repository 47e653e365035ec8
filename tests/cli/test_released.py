"""What a user accepted with one release stays accepted by every later one."""

import shutil

import pytest
from cli_support import REPOSITORY, Project

RELEASES = sorted((REPOSITORY / "test_fixtures" / "released").iterdir())
BASELINE = "pagelint-baseline.json"


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def released(request, tmp_path):
    return Project(shutil.copytree(request.param, tmp_path.resolve() / "project"))


@pytest.mark.parametrize("flags", [(), ("--level", "advice"), ("--extend-select", "PGL002")])
def test_it_passes_untouched(released, flags):
    done = released.check(*flags)
    assert (done.status, done.out, done.err) == (0, "All checks passed!\n", "")
    assert released.found("--no-baseline", *flags) != []


def test_it_passes_in_flake8(released):
    assert released.flake8_found("--select=PGL") == []
    (released.root / BASELINE).unlink()
    assert released.flake8_found("--select=PGL") != []


def test_writing_the_baseline_again_changes_nothing(released):
    before = released.read(BASELINE)
    assert released.check("--write-baseline").status == 0
    assert released.read(BASELINE) == before
