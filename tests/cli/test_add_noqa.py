import pytest
from cli_support import HELPER, PER_ROW, TEMPLATE, TEMPLATE_PATH, VIEW, caller

LINE = "print(author.books.count())"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (LINE, f"{LINE}  # noqa: PGL101"),
        (f"{LINE}  # why", f"{LINE}  # why  # noqa: PGL101"),
        (f"{LINE}  # noqa: E501 - long", f"{LINE}  # noqa: E501, PGL101 - long"),
        (f"{LINE}; '# noqa: E1'", f"{LINE}; '# noqa: E1'  # noqa: PGL101"),
        (f"x = {LINE}, \\\n  1", f"x = {LINE}, \\\n  1  # noqa: PGL101"),
        (f"x = {LINE}, '''a\nb'''", f"x = {LINE}, '''a\nb'''  # noqa: PGL101"),
        (f"x = [{LINE},\n  1]", f"x = [{LINE},  # noqa: PGL101\n  1]"),
        (f"{LINE}, {LINE}", f"{LINE}, {LINE}  # noqa: PGL101"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_comment_goes_where_python_allows_one(shop, before, after, newline):
    shop.write("a.py", PER_ROW.replace(LINE, before).replace("\n", newline))
    done = shop.check("--add-noqa")
    assert (done.status, done.err) == (0, "pagelint: added 1 noqa comment\n")
    assert shop.read("a.py") == PER_ROW.replace(LINE, after).replace("\n", newline)
    assert shop.found("--extend-select", "PGL002") == []


def test_a_template_gets_a_comment_that_adds_no_output(shop):
    shop.write("shop/views.py", VIEW)
    shop.write(TEMPLATE_PATH, TEMPLATE)
    assert shop.check("--add-noqa").status == 0
    assert shop.read(TEMPLATE_PATH) == TEMPLATE.replace("{{", "{# noqa: PGL101 #}{{")
    assert shop.read("shop/views.py") == VIEW


def test_only_the_files_asked_for_are_changed(shop):
    shop.write("shop/views.py", VIEW)
    shop.write(TEMPLATE_PATH, TEMPLATE)
    shop.write("shop/paging.py", HELPER)
    shop.write("shop/books.py", caller("books"))
    shop.write("shop/more.py", caller("more"))
    assert shop.check("--add-noqa", "shop/views.py", "shop/books.py").status == 0
    assert (shop.read(TEMPLATE_PATH), shop.read("shop/paging.py")) == (TEMPLATE, HELPER)
    assert shop.read("shop/books.py") == caller("books", comment="  # noqa: PGL201")
    assert shop.found() == ["shop/paging.py:3 PGL201"]


def test_a_broken_file_is_left_alone_and_reported(shop):
    shop.write("a.py", "def (")
    assert shop.check("--add-noqa").status == 1
    assert shop.read("a.py") == "def ("
