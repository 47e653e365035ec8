import json

import pytest
from cli_support import PER_ROW, TEMPLATE, TEMPLATE_PATH, VIEW

PAGED = """\
from django.core.paginator import Paginator

from shop.models import Book


def books(request):
    return Paginator(Book.objects.order_by("title"), 20).page(request.GET["page"])
"""


def test_findings_on_one_line_share_an_excerpt(shop):
    shop.write("a.py", PAGED)
    lines = shop.check("--select", "PGL201,PGL203").out.splitlines()
    assert sorted(line.split()[1] for line in lines[:2]) == ["PGL201", "PGL203"]
    assert sum(line.startswith("     7 |") for line in lines) == 1


def test_a_long_report_says_help_and_code_once_for_each_rule(shop):
    for number in range(12):
        shop.write(f"report{number}.py", PER_ROW)
    out = shop.check().out
    assert (out.count(" PGL101 One"), out.count("  help: ")) == (12, 1)
    assert out.count("     6 - ") == 1
    assert "`pagelint explain PATH:LINE` prints" in out
    assert len(out.partition("Fix first:\n")[2].splitlines()) == 5


def test_fix_first_ranks_entry_points_by_what_a_request_costs(shop):
    shop.write("a.py", PER_ROW)
    shop.write("shop/views.py", VIEW)
    twice = TEMPLATE.replace("</li>", "\n{{ author.books.all.count }}</li>")
    shop.write(TEMPLATE_PATH, twice)
    out = shop.check().out
    first, second = out.partition("Fix first:\n")[2].splitlines()
    assert first.startswith("  1. authors (shop/views.py:6): 2 COUNTs for each row; ")
    assert second == "  2. report (a.py:4): 1 COUNT for each row; fixable with --fix --unsafe-fixes"
    assert "PGL109 and PGL110" in out
    assert "PGL109 and PGL110" not in shop.check("--extend-select", "PGL109").out
    assert "Fix first" not in shop.check("--output-format", "concise").out


@pytest.mark.parametrize("layout", ["full", "concise", "json", "github", "gitlab", "sarif"])
@pytest.mark.parametrize("command", ["##[error]x", "##vso[task.complete]"])
def test_no_command_for_a_ci_runner_comes_out(shop, layout, command):
    shop.write(f"a{command}.py", PER_ROW.replace("print(", f"print('{command}', "))
    done = shop.check("--output-format", layout)
    assert done.status == 1
    assert command not in done.out
    if layout == "json":
        assert json.loads(done.out)[0]["filename"].endswith(f"a{command}.py")


def test_sarif_paths_start_at_the_repository_root(shop, monkeypatch):
    def uri():
        [run] = json.loads(shop.check("--output-format", "sarif", cwd="shop").out)["runs"]
        place = run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]
        return run["originalUriBaseIds"][place["uriBaseId"]]["uri"], place["uri"]

    shop.write("shop/a.py", PER_ROW)
    (shop.root / ".git").mkdir()
    assert uri() == (f"{shop.root.as_uri()}/", "shop/a.py")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(shop.root.parent))
    assert uri() == (f"{shop.root.parent.as_uri()}/", f"{shop.root.name}/shop/a.py")


def test_sarif_doubles_literal_braces(shop):
    shop.write("a.py", "rows = [1, 2}\n")
    [run] = json.loads(shop.check("--output-format", "sarif").out)["runs"]
    [row] = shop.json()
    assert "}" in row["message"]
    assert row["message"].replace("}", "}}") in run["results"][0]["message"]["text"]
