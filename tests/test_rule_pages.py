"""docs/rules/ is generated, and must be what `make docs` would write today."""

import json
import runpy
from pathlib import Path

from pagelint.rules import all_rules

ROOT = Path(__file__).parent.parent


def test_the_pages_are_current():
    pages = runpy.run_path(ROOT / "docs" / "generate.py")["pages"]()
    written = {p.name: p.read_text(encoding="utf-8") for p in (ROOT / "docs/rules").glob("*.md")}
    stale = sorted(name for name in pages | written if pages.get(name) != written.get(name))
    assert not stale, "run `make docs`"


def test_the_index_links_every_rule():
    index = (ROOT / "docs/rules/README.md").read_text(encoding="utf-8")
    assert [code for code in all_rules() if f"({code}.md)" not in index] == []


def test_every_rule_about_queries_has_its_figures():
    figures = json.loads((ROOT / "benchmarks/database.json").read_text(encoding="utf-8"))
    assert set(figures) == {code for code, rule in all_rules().items() if rule.check}
