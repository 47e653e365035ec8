"""The gate refuses pasted code for each kind of fault, and passes its harmless twin."""

import ast
from pathlib import Path

import pytest
from count_projects import project
from marks import lint

import pagelint
from pagelint.fixes import gate

FILE = """\
from typing import TYPE_CHECKING
from django.db import transaction
if TYPE_CHECKING:
    from app.models import Topic
LIMIT = 3
{top}
def view(request, rows, max=None):
    page = request.page
    if request.search:
        found = rows.filter()
        {branch}
    {line}
    for row in rows:
        print(row, page, LIMIT, found)
    {end}
"""


def faults(imports="", is_python_2=False, **changed):
    empty = {"top": "", "branch": "", "line": "", "end": ""}
    old, new = FILE.format(**empty), FILE.format(**empty | changed)
    return list(gate.faults(old, new, imports, is_python_2))


@pytest.mark.parametrize(
    ("fault", "wrong", "right"),
    [
        ("parse", {"line": "if rows:"}, {"line": "if rows: pass"}),
        ("parse", {"line": "await rows"}, {"line": "yield rows"}),
        ("parse", {"line": "break"}, {"line": "for _ in rows: break"}),
        ("placeholder", {"line": "rows.filter(...)"}, {"line": "rows.filter('...')"}),
        ("`F` may", {"line": "F('n')"}, {"line": "F('n')", "imports": "from a import F"}),
        ("`Topic` may", {"line": "Topic()"}, {"line": "from app.models import Topic; Topic()"}),
        ("`flag` may", {"branch": "flag = 1", "end": "flag"}, {"line": "flag = 1", "end": "flag"}),
        ("`row` may", {"line": "row.pk"}, {"line": "[row.pk for row in rows]"}),
        ("`n` may", {"line": "n = 1; del n; n"}, {"line": "n = 1; n; del n"}),
        (
            "`n` may",
            {"line": "try: n = 1\n    except KeyError: pass", "end": "n"},
            {"line": "try: n = 1\n    except KeyError: return", "end": "n"},
        ),
        (
            "`n` may",
            {"line": "while rows: n = 1; break", "end": "n"},
            {"line": "while True: n = 1; break", "end": "n"},
        ),
        ("`view` may", {"top": "hook = view"}, {"top": "def hook(): return view"}),
        ("`page` is given", {"line": "page = list(rows)"}, {"line": "page = min(page, 9)"}),
        ("`LIMIT` hides", {"line": "LIMIT = 9"}, {"line": "transaction = 9"}),
        ("`print` hides", {"line": "print = 9"}, {"line": "sum = 9"}),
        ("`LIMIT` is given", {"imports": "from a import LIMIT"}, {"imports": "from a import B"}),
        ("built-in", {"line": "max(page, 1)"}, {"line": "min(page, max)"}),
        (
            "hides `transaction`",
            {"line": "transaction = 9", "end": "transaction.atomic()"},
            {"end": "transaction.atomic()"},
        ),
        ("Python 3", {"line": "(n := 1)", "is_python_2": True}, {"line": "(n := 1)"}),
    ],
)
def test_a_fault_of_the_new_code(fault, wrong, right):
    assert any(fault in found for found in faults(**wrong))
    assert faults(**right) == []


def test_a_variable_that_is_removed_must_not_be_read():
    old = "page = 0\ndef view(rows):\n    page = 1\n    return rows[page]\n"
    new = old.replace("    page = 1\n", "")
    assert list(gate.faults(old, new)) == ["`page` is still read, but no longer bound"]
    assert list(gate.faults(old, new.replace("[page]", "[0]"))) == []


@pytest.mark.parametrize(("source", "is_hidden"), [("app.models", False), ("sqlalchemy", True)])
def test_an_import_may_hide_what_a_star_import_gives(source, is_hidden):
    old = "from app.models import *\ndef view():\n    return update()\n"
    assert bool(list(gate.faults(old, old, f"from {source} import update"))) == is_hidden


def has_code(code, rule, more=None):
    (finding,) = lint(project("django", code, more), rule)
    return bool(finding.fix and finding.fix.code)


@pytest.mark.parametrize(("name", "is_shown"), [("min", False), ("least", True)])
def test_shown_code_goes_through_the_gate(name, is_shown):
    code = f"{name} = 1\nreturn list(Topic.objects.all()[: int(request.GET.get('size', 20))])"
    assert has_code(code, "PGL205") == is_shown


@pytest.mark.parametrize(("more", "is_shown"), [("", False), ("def f() -> int: pass", True)])
def test_a_project_in_python_2_gets_no_newer_syntax(more, is_shown):
    code = f"""
    import urlparse
    from django.db import models

    class Topic(models.Model):
        pass

    def job():
        rows = Topic.objects.order_by("id")
        for start in range(0, rows.count(), 7):
            batch = list(rows[start : start + 7])
            print(batch)
    {more}
    """
    (finding,) = lint({"app/models.py": code}, "PGL202")
    assert bool(finding.fix) == is_shown


def test_a_statement_with_a_gap_is_not_shown():
    assert gate.statement("", "SELECT 1 WHERE id IN (?)")
    assert gate.statement("", "SELECT 1 WHERE id IN (?, ...)") is None


def test_only_the_gate_and_snippets_make_a_fix_with_code():
    makers = {
        file.name
        for file in Path(pagelint.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Fix"
        if any(keyword.arg == "code" for keyword in node.keywords)
    }
    # The last two give a snippet's code another message.
    assert makers == {"gate.py", "snippet.py", "listing.py", "dialect.py"}
