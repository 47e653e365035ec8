"""A finding in a helper answers for its callers, and each can be accepted by itself."""

import json

import pytest
from cli_support import HELPER, ORDERED, caller

AT_HELPER = ["shop/paging.py:3 PGL201"]


@pytest.fixture
def shared(shop):
    shop.write("shop/paging.py", HELPER)
    shop.write("shop/books.py", caller("books"))
    shop.write("shop/authors.py", caller("authors", "Author"))
    return shop


def callers(project, *arguments):
    [row] = project.json(*arguments)
    named = {place["filename"].rpartition("/")[2] for place in row["related"]}
    return sorted(named & {"books.py", "authors.py"})


def test_a_noqa_at_a_caller_takes_that_caller_out(shared):
    assert callers(shared) == ["authors.py", "books.py"]
    shared.write("shop/books.py", caller("books", comment="  # noqa: PGL201"))
    assert callers(shared, "--extend-select", "PGL002") == ["authors.py"]
    shared.write("shop/authors.py", caller("authors", "Author", "  # noqa: PGL201"))
    assert shared.found("--extend-select", "PGL002") == []


def test_a_baseline_entry_at_a_caller_takes_that_caller_out(shared):
    source = "sheet(Book.objects.all(), request)"
    entry = {"path": "shop/books.py", "code": "PGL201", "scope": "books", "source": source}
    shared.write("pagelint-baseline.json", json.dumps({"version": 1, "findings": [entry]}))
    assert callers(shared) == ["authors.py"]
    assert shared.check().err == ""


def test_an_ignored_caller_drops_out(shared):
    shared.settings('per-file-ignores = {"books.py" = ["PGL2"]}')
    assert callers(shared) == ["authors.py"]
    assert shared.found("--exclude", "authors.py") == []


def test_checking_a_caller_alone_reports_its_own_route(shared):
    assert shared.found("shop/books.py") == AT_HELPER
    assert callers(shared, "shop/books.py") == ["books.py"]
    assert shared.found("shop/models.py") == []


def test_a_helper_takes_one_place_in_what_to_fix_first(shared):
    ranked = shared.check().out.partition("Fix first:\n")[2].splitlines()
    assert len(ranked) == 1
    assert ranked[0].startswith(("  1. authors (shop/authors.py:7): ", "  1. books (shop/books"))


def test_a_caller_does_not_answer_for_a_query_that_is_not_its_own(shop):
    shop.write("shop/totals.py", ORDERED)
    shop.write("a.py", "from shop.totals import total\n\n\ndef show():\n    return total()\n")
    assert (shop.found(), shop.found("a.py")) == (["shop/totals.py:5 PGL111"], [])
