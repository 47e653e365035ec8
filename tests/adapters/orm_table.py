"""Writes the table of rule by ORM in docs/orms.md from the marks in test_fixtures/orms/."""

import re
from pathlib import Path

from pagelint.rules import all_rules

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "orms.md"
FIXTURES = ROOT / "test_fixtures" / "orms"
ORMS = {
    "django": "Django",
    "sqlalchemy": "SQLAlchemy",
    "peewee": "Peewee",
    "tortoise": "Tortoise",
    "sql": "Raw SQL",
}
RULES = {code: rule for code, rule in sorted(all_rules().items()) if rule.check is not None}
_TABLE = re.compile(r"(?<=<!-- generated -->\n).*?(?=<!-- end -->)", re.DOTALL)


def example(orm, code):
    """The first file of the ORM's project that marks a finding of the rule."""
    files = sorted((FIXTURES / orm).rglob("*.py"))
    marked = (f for f in files if re.search(rf"expect:.*{code}", f.read_text(encoding="utf-8")))
    return next(marked, None)


def table():
    lines = [["Rule", *ORMS.values()], ["---"] * (len(ORMS) + 1)]
    for code, rule in RULES.items():
        files = [example(orm, code) for orm in ORMS]
        cells = [f"[yes](../{f.relative_to(ROOT).as_posix()})" if f else "" for f in files]
        lines.append([f"[{code}](rules/{code}.md) {rule.name}", *cells])
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def page():
    return _TABLE.sub(lambda _: table(), PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
