"""Every rule on each project in test_fixtures/cases/, whose marks are model-labelled."""

import re
from pathlib import Path

import pytest
from marks import MARK, codes, marked
from statements import first_line

import pagelint

CASES = Path(__file__).parent.parent / "test_fixtures" / "cases"
# Taken out before linting, so that no finding can lean on a mark.
COMMENT = re.compile(rf"[ \t]*(?:\{{#|#|--)(?:\s*{MARK.pattern})+(?:\s*#\}})?")


@pytest.mark.parametrize("case", sorted(p.name for p in CASES.iterdir() if p.is_dir()))
def test_everything_is_found_and_nothing_else(case, tmp_path):
    paths = (p for p in (CASES / case).rglob("*") if p.is_file())
    files = {
        p.relative_to(CASES / case).as_posix(): p.read_text(encoding="utf-8")
        for p in paths
        if not {"__pycache__", ".pagelint_cache"} & set(p.parts)
    }
    for path, text in {"pyproject.toml": "", **files}.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(COMMENT.sub("", text), encoding="utf-8")

    def statements(sites):
        return {(path, first_line(path, files[path], row), code) for path, row, code in sites}

    found = statements(
        (Path(f.location.path).relative_to(tmp_path).as_posix(), f.location.row, f.code)
        for f in pagelint.check(tmp_path, select=["PGL"], cache=False)
    )
    expected, allowed = (statements(marked(files, k, codes("PGL"))) for k in ("expect", "may"))
    # These are true of most small projects, so only a case that is about one of them judges it.
    loose = {"PGL208", "PGL401"} - {code for *_, code in expected}
    assert expected
    assert {site for site in found if site[2] not in loose} - (allowed - expected) == expected
