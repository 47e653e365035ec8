"""A fault in pagelint itself is reported, and the rest of the run goes on."""

from dataclasses import replace
from unittest import mock

import pytest
from marks import codes, lint

from pagelint.rules import all_rules
from pagelint.run import following, pipeline
from pagelint.run.job import Job
from pagelint.run.session import Session
from pagelint.source import python, templates
from pagelint.source.places import Span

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
        following, "analyse_file", lambda m, p, r: 1 / 0 if p == "app/a.py" else follow(m, p, r)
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


@pytest.mark.parametrize("same_session", [True, False])
@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (python, "parse_python"),
        (templates, "parse_template"),
        (following, "analyse_file"),
        (pipeline, "_checked"),
    ],
)
def test_a_passing_failure_is_never_cached(owner, name, same_session, monkeypatch, tmp_path):
    view = CODE + "def page(request):\n    return render(request, 'a.html', {'rows': Book.objects})"
    files = {
        "app/a.py": f"from django.shortcuts import render\n{view}".encode(),
        "templates/a.html": b"{% if rows.count %}x{% endif %}",
    }
    job, session = Job(files, codes("PGL106"), cache_dir=tmp_path), Session()
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, mock.Mock(side_effect=MemoryError))
        failures = session.check(job).failures
    assert failures
    assert all(
        "Traceback" in one.traceback and "MemoryError" in one.finding.message for one in failures
    )
    again = (session if same_session else Session()).check(job)
    assert again == Session().check(replace(job, cache_dir=None))
    assert places(again.findings) == [("app/a.py", "PGL106"), ("templates/a.html", "PGL106")]


def test_a_fault_in_a_fix_leaves_its_finding(monkeypatch):
    def check(evidence):
        yield evidence.finding("PGL106", None, Span("app/b.py", 1, 5), "", "", fix=lambda: 1 / 0)

    monkeypatch.setitem(all_rules(), "PGL106", replace(all_rules()["PGL106"], check=check))
    assert places(lint(FILES, "PGL106")) == [("app/b.py", "PGL106"), ("app/b.py", "PGL001")]
