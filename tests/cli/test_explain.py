import pytest
from cli_support import HELPER, PER_ROW, TEMPLATE, TEMPLATE_PATH, VIEW, caller


def explain(project, place):
    done = project.pagelint("explain", place)
    assert (done.status, done.err) == (0, "")
    return done.out


def test_a_reported_line_has_its_query_entry_point_and_finding(shop):
    shop.write("shop/views.py", VIEW)
    shop.write(TEMPLATE_PATH, TEMPLATE)
    out = explain(shop, f"{TEMPLATE_PATH}:2:10:")
    assert "  a COUNT of `Book` rows\n" in out
    assert f"    repeated: for each row of the loop at {TEMPLATE_PATH}:1\n" in out
    assert "  authors (shop/views.py:6), for a request\n" in out
    assert f"\nReported\n{TEMPLATE_PATH}:2:10: PGL101 " in out


def test_a_call_has_the_state_of_the_query_that_it_runs(shop):
    shop.write("shop/paging.py", HELPER)
    shop.write("shop/books.py", caller("books").replace("all()", "filter(title='a')"))
    out = explain(shop, "shop/books.py:8")
    for fact in ("runs at: shop/paging.py:3", "filters: title = 'a'", "order: id"):
        assert f"    {fact}\n" in out
    assert "    offset: a value from the request" in out


@pytest.mark.parametrize(
    ("source", "settings", "why"),
    [
        (PER_ROW.replace("())", "())  # noqa"), "", "the `noqa` comment at a.py:6 hides it"),
        (PER_ROW, 'per-file-ignores = {"a.py" = "PGL1"}', "`exclude` or `per-file-ignores` covers"),
        (PER_ROW, 'ignore = "PGL101"', "the rule is not selected; --extend-select PGL101"),
        (PER_ROW, 'level = "error"', "its level is warning; --level warning shows it"),
    ],
)
def test_a_hidden_finding_says_what_hides_it(shop, source, settings, why):
    shop.write("a.py", source)
    shop.settings(settings)
    assert f"\nNot reported: {why}" in explain(shop, "a.py:6")


def test_a_finding_in_the_baseline(shop):
    shop.write("a.py", PER_ROW)
    shop.check("--write-baseline")
    assert "Not reported: pagelint-baseline.json accepts it" in explain(shop, "a.py:6")


def test_a_silent_rule_gives_its_reason(shop):
    shop.write("shop/paging.py", HELPER)
    shop.write("shop/books.py", caller("books"))
    shop.settings('bounded = "Book"')
    silent = explain(shop, "shop/paging.py:3").partition("\nSilent\n")[2].splitlines()
    assert "`bounded`" in next(line for line in silent if "PGL201" in line)
    shop.write("a.py", PER_ROW.replace("all()", "prefetch_related('books')"))
    silent = explain(shop, "a.py:6").partition("\nSilent\n")[2].splitlines()
    assert any("PGL101" in line for line in silent)


def test_an_unknown_receiver_says_since_when(shop):
    shop.write("a.py", "import far\n\ndef f():\n    rows = far.rows()\n    return rows.count()\n")
    assert "    unknown since: a.py:4: " in explain(shop, "a.py:5")
    assert "sees no query on this line" in explain(shop, "a.py:2")


def test_a_broken_file_says_why(shop):
    shop.write("a.py", "x = 1\ndef (")
    assert "PGL001 File not analysed" in explain(shop, "a.py:1")


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ("shop/models.py", "is no PATH:LINE"),
        ("shop/models.py:0", "is no PATH:LINE"),
        ("shop/models.py:99", "has only 10 lines"),
        ("missing.py:1", "no such file"),
        ("shop:1", "is a folder"),
    ],
)
def test_a_bad_place_is_exit_two(shop, place, cause):
    done = shop.pagelint("explain", place)
    assert done.status == 2
    assert cause in done.err
