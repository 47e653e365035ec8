import json

import pytest
from cli_support import ORDERED, PER_ROW, TEMPLATE, TEMPLATE_PATH, VIEW

FILE = "pagelint-baseline.json"

# As the first release wrote it. Every later one must read it.
FORMAT_1 = """\
{
  "version": 1,
  "findings": [
    {"path": "a.py", "code": "PGL101", "scope": "report", "source": "author.books.count()"}
  ]
}
"""


def paths(shop):
    return [row["path"] for row in json.loads(shop.read(FILE))["findings"]]


def test_the_format(shop):
    shop.write("a.py", PER_ROW)
    assert shop.check("--write-baseline").status == 0
    assert shop.read(FILE) == FORMAT_1


@pytest.mark.parametrize("saved", [FORMAT_1, "\ufeff" + FORMAT_1.replace("\n", "\r\n")])
def test_only_new_findings_are_reported(shop, saved):
    shop.write(FILE, saved)
    shop.write("a.py", PER_ROW)
    shop.write("b.py", PER_ROW)
    assert shop.found() == ["b.py:6 PGL101"]
    assert shop.found("--no-baseline") == ["a.py:6 PGL101", "b.py:6 PGL101"]


def test_it_survives_moves_renames_and_reformatting(shop):
    source = PER_ROW.replace("books.count", "books.filter(title='#', pk__gt=1).count")
    shop.write("a.py", source)
    shop.check("--write-baseline")
    spread = 'books\n  .filter(  # why\n    title=u"#",\n    pk__gt = 1,\n  )\n  .count'
    source = PER_ROW.replace("books.count", spread).replace("report", "summary")
    shop.write("a.py", f"import os\n\n{source}".replace("\n", "\r\n"))
    done = shop.check()
    assert (done.status, done.err) == (0, "")
    assert shop.found("--no-baseline") == ["a.py:8 PGL101"]


def test_a_copy_of_an_accepted_finding_is_new(shop):
    shop.write(FILE, FORMAT_1)
    shop.write("a.py", PER_ROW.replace("report", "copy") + PER_ROW)
    assert shop.found() == ["a.py:6 PGL101"]


def test_stale_entries_are_told_only_where_the_run_could_know(shop):
    shop.write(FILE, FORMAT_1)
    assert f"1 stale entry in {FILE}" in shop.check().err
    shop.write("a.py", "")
    done = shop.check()
    assert done.status == 0
    assert f"1 stale entry in {FILE}" in done.err
    assert shop.check("shop").err == ""
    assert shop.check("--select", "PGL111").err == ""
    shop.write("a.py", "def (")
    assert shop.check().err == ""


def test_rewriting_keeps_what_the_run_did_not_look_at(shop):
    shop.write("a.py", PER_ROW)
    shop.write("b.py", ORDERED)
    shop.check("--write-baseline", "b.py")
    shop.check("--write-baseline", "--select", "PGL101")
    assert paths(shop) == ["a.py", "b.py"]
    shop.write("b.py", "")
    shop.check("--write-baseline")
    assert paths(shop) == ["a.py"]


def test_accepted_findings_are_not_fixed(shop):
    shop.write("a.py", ORDERED)
    shop.check("--write-baseline")
    shop.check("--fix")
    assert shop.read("a.py") == ORDERED
    shop.check("--fix", "--no-baseline")
    assert "order_by" not in shop.read("a.py")


def test_flake8_reads_it_templates_included(shop):
    shop.write("shop/views.py", VIEW)
    shop.write(TEMPLATE_PATH, TEMPLATE)
    shop.write("a.py", PER_ROW)
    shop.check("--write-baseline")
    assert paths(shop) == ["a.py", TEMPLATE_PATH]
    shop.write("b.py", PER_ROW)
    assert shop.flake8_found("--select=PGL", "a.py", "b.py", "shop/views.py") == ["b.py:6 PGL101"]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("<<<<<<< HEAD\n" + FORMAT_1, "it is not JSON"),
        ("", "it is not JSON"),
        ("[]", '"version"'),
        ("null", '"version"'),
        ('{"version": 2}', "upgrade pagelint"),
        ('{"version": 1}', '"findings"'),
        (FORMAT_1.replace('"a.py"', "1"), 'entry 1 has no text as "path"'),
    ],
)
def test_a_damaged_file_is_exit_two_with_the_cause(shop, saved, cause):
    shop.write(FILE, saved)
    done = shop.check()
    assert done.status == 2
    assert cause in done.err


FILTERED = PER_ROW.replace("books.count", "books.filter(pk__gt=50).count")


@pytest.mark.parametrize(
    ("old", "new", "is_accepted"),
    [
        ("50", "25", True),
        ("author", "writer", True),
        ("50", "50, title=wanted()", True),
        (".filter(pk__gt=50)", "", True),
        ("filter", "exclude", False),
        ("author.books.filter(pk__gt=50)", "Author.objects.filter(name=author.name)", False),
    ],
)
@pytest.mark.parametrize("path", ["a.py", "shop/renamed.py"])
def test_it_survives_ordinary_edits_and_a_new_file_name(shop, old, new, is_accepted, path):
    shop.write("a.py", FILTERED)
    shop.check("--write-baseline")
    (shop.root / "a.py").unlink()
    shop.write(path, FILTERED.replace(old, new))
    assert shop.found(path) == ([] if is_accepted else [f"{path}:6 PGL101"])
    assert ("stale" in shop.check().err) != is_accepted
    shop.check("--write-baseline")
    assert paths(shop) == [path]


def test_a_function_may_move_to_another_file(shop):
    shop.write(FILE, FORMAT_1)
    shop.write("a.py", "")
    shop.write("b.py", PER_ROW)
    assert shop.found() == []
    shop.write("b.py", PER_ROW.replace("report", "unrelated"))
    assert shop.found() == ["b.py:6 PGL101"]
