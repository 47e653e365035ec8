import json

import pytest
from cli_support import PER_ROW

import pagelint

# Code that runs once gives advice, other code a warning, and a wrong result an error.
ADVICE = "shop/migrations/0002_report.py:6 PGL101"
WARNING = "b.py:6 PGL101"
ERROR = "a.py:5 PGL107"
NEVER_TRUE = """\
from shop.models import Book


def is_many():
    return Book.objects.order_by()[:1000].count() > 1000
"""


@pytest.fixture
def levels(shop):
    shop.write("a.py", NEVER_TRUE)
    shop.write("b.py", PER_ROW)
    shop.write("shop/migrations/0002_report.py", PER_ROW)
    return shop


@pytest.mark.parametrize(
    ("settings", "flags", "expected"),
    [
        ("", [], [ERROR, WARNING]),
        ("", ["--level", "error"], [ERROR]),
        ("", ["--level", "ADVICE"], [ERROR, WARNING, ADVICE]),
        ('level = "Error"', [], [ERROR]),
        ('level = "error"', ["--level", "warning"], [ERROR, WARNING]),
        ("", ["--select", "PGL1"], [ERROR, WARNING, ADVICE]),
        ("", ["--extend-select", "PGL101"], [ERROR, WARNING, ADVICE]),
        ("", ["--extend-select", "PGL107"], [ERROR, WARNING]),
        ('extend-select = "PGL101"', [], [ERROR, WARNING, ADVICE]),
        ('select = "PGL1"', ["--level", "warning"], [ERROR, WARNING]),
        ('level = "warning"', ["--select", "PGL1"], [ERROR, WARNING]),
    ],
)
def test_the_lowest_level(levels, settings, flags, expected):
    levels.settings(settings)
    assert levels.found(*flags) == expected


def test_what_is_left_out_is_counted_in_one_line(levels):
    assert "1 piece of advice not shown; see --level advice." in levels.check().out.splitlines()
    lines = levels.check("--level", "error").out.splitlines()
    assert "1 warning and 1 piece of advice not shown; see --level advice." in lines
    assert levels.check("shop").status == 0


def test_no_level_hides_a_file_that_was_not_analysed(shop):
    shop.write("a.py", "def (")
    assert shop.found("--level", "error") == ["a.py:1 PGL001"]


def test_each_format_has_the_level_in_its_own_words(levels):
    def output(layout):
        return levels.check("--level", "advice", "--output-format", layout).out

    rows = json.loads(output("json"))
    assert [row["level"] for row in rows] == ["error", "warning", "advice"]
    assert all(f"  {row['level']}: {row['reason']}" in output("full") for row in rows)
    github = [line.split()[0] for line in output("github").splitlines()]
    assert github == ["::error", "::warning", "::notice"]
    gitlab = [row["severity"] for row in json.loads(output("gitlab"))]
    assert gitlab == ["critical", "major", "info"]
    sarif = [result["level"] for result in json.loads(output("sarif"))["runs"][0]["results"]]
    assert sarif == ["error", "warning", "note"]


def test_the_python_function_takes_a_level(levels):
    found = pagelint.check(levels.root, level="advice")
    assert [finding.level for finding in found] == ["error", "warning", "advice"]
    assert all(finding.reason for finding in found)
    with pytest.raises(pagelint.UsageError, match="did you mean `warning`"):
        pagelint.check(levels.root, level="warn")


def test_accepted_advice_stays_in_the_baseline(levels):
    levels.check("--write-baseline", "--level", "advice")
    assert levels.check().err == ""
    levels.check("--write-baseline")
    assert levels.found("--level", "advice") == []
    assert ADVICE in levels.found("--level", "advice", "--no-baseline")


@pytest.mark.parametrize("setting", ["bounded", "growing"])
def test_a_listed_name_that_matches_nothing_gets_the_nearest(shop, setting):
    shop.settings(f'{setting} = ["shop_book", "shop.author", "Autor"]')
    for _ in ("cold", "cached"):
        done = shop.check()
        warning = f"`Autor` in `{setting}` matches no model or table; did you mean `Author`?"
        assert (done.status, done.err) == (0, f"pagelint: warning: pyproject.toml: {warning}\n")


def test_a_model_cannot_be_both_bounded_and_growing(shop):
    shop.settings('bounded = "Book"\ngrowing = "book"')
    done = shop.check()
    assert done.status == 2
    assert "`book` is in both" in done.err
