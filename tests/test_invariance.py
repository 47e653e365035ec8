"""Comments, layout, the order of definitions and the names of locals change no finding."""

from pathlib import Path

import pytest
from marks import read_project
from rewriting import KINDS, Project, rewritten

FIXTURES = Path(__file__).parent.parent / "test_fixtures"
PROJECTS = [FIXTURES / "demo", *sorted(p for p in FIXTURES.glob("*/*") if p.parent.name != "demo")]


@pytest.mark.parametrize("folder", [p for p in PROJECTS if p.is_dir()], ids=lambda path: path.name)
def test_findings_depend_on_meaning_alone(folder):
    project = Project(read_project(folder))
    assert project.findings
    if project.differences(seed=0):
        # Say which kind of change did it.
        assert {kind: project.differences(0, [kind]) for kind in KINDS} == {}


def test_each_kind_of_rewriting_changes_the_text():
    from random import Random

    text = "".join(f"def f{n}(a):\n    b = g(a, c=1)\n    return b\n" for n in range(6))
    plain = rewritten(text, Random(0), [])[0]
    assert len({plain, *(rewritten(text, Random(0), [kind])[0] for kind in KINDS)}) == 5
