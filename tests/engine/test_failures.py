"""A fault in pagelint itself is reported, and the rest of the run goes on."""

from dataclasses import replace

from marks import lint

from pagelint.rules import all_rules
from pagelint.run import following

CODE = """
from app.models import Book

def view(request):
    return Book.objects.filter(pk__gt=1).count() > 0, len(Book.objects.filter(pk__gt=2))
"""
FILES = {"app/a.py": CODE, "app/b.py": CODE}


def places(findings):
    return [(finding.location.path, finding.code) for finding in findings]


def test_a_fault_in_the_flow_costs_one_file(monkeypatch):
    follow = following.analyse_file
    monkeypatch.setattr(
        following, "analyse_file", lambda m, path: 1 / 0 if path == "app/a.py" else follow(m, path)
    )
    assert places(lint(FILES, "PGL106")) == [("app/a.py", "PGL001"), ("app/b.py", "PGL106")]


def test_a_fault_in_a_rule_leaves_the_other_rules(monkeypatch):
    rule = all_rules()["PGL106"]

    def check(evidence):
        yield next(iter(rule.check(evidence)))
        raise KeyError("fault")

    monkeypatch.setitem(all_rules(), "PGL106", replace(rule, check=check))
    findings = lint(FILES, "PGL105,PGL106")
    assert places(findings) == [
        *(("app/a.py", "PGL001"), ("app/a.py", "PGL106")),
        *(("app/a.py", "PGL105"), ("app/b.py", "PGL105")),
    ]
    assert "PGL106" in findings[0].message
    assert "KeyError" in findings[0].message
