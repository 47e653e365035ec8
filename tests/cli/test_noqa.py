import pytest
from cli_support import PER_ROW, TEMPLATE, TEMPLATE_PATH, VIEW

HEAD = PER_ROW.removesuffix("        print(author.books.count())\n") + "        "
COUNT = "author.books.count()"

HIDDEN = [
    f"print({COUNT})  # noqa",
    f"print({COUNT})  # noqa: PGL101",
    f"print({COUNT})  # NOQA:pgl101",
    f"print({COUNT})  #noqa: PGL101",
    f"print({COUNT})  # noqa: E501, PGL1 because it is small",
    f"print({COUNT})  # type: ignore  # noqa: E501 PGL101",
    f"print({COUNT})  # noqa: because",
    f"print({COUNT}, \\\n 1)  # noqa",
    f'print({COUNT}, """\n""")  # noqa',
    f'print({COUNT}, """\n本本本本本本""")  # noqa: PGL101',
    f"print(  # noqa: PGL101\n{COUNT},\n)",
    f"print(\n{COUNT},\n)  # noqa: PGL101",
    "print(\nauthor.books\n.count(),  # noqa: PGL101\n)",
    f"print({COUNT})\n# flake8: noqa",
    f"print({COUNT})\n# flake8: noqa: PGL101",
]
REPORTED = [
    f"print({COUNT})  # noqa: PGL102",
    f"print({COUNT})  # noqa: E501",
    f"print({COUNT})  # flake8: noqa",
    f"print({COUNT})\n        print()  # noqa: PGL101",
    f"# noqa: PGL101\n        print({COUNT})",
    f"print(  # noqa\n{COUNT},\n)",
    f"print(\n1,  # noqa: PGL101\n{COUNT},\n)",
    f"print({COUNT},  # noqa: PGL101\n{COUNT})",
]


def test_the_cli_and_flake8_agree(shop):
    for kind, bodies in (("hidden", HIDDEN), ("reported", REPORTED)):
        for number, body in enumerate(bodies):
            shop.write(f"{kind}{number}.py", f"{HEAD}{body}\n")
    found = shop.found()
    assert [row.split(":")[0] for row in found] == [f"reported{n}.py" for n in range(len(REPORTED))]
    assert shop.flake8_found("--select=PGL") == found


def test_a_string_is_no_comment(shop):
    shop.write("a.py", f'{HEAD}print({COUNT}, "# noqa")\n')
    assert shop.found() == ["a.py:6 PGL101"]


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_any_line_end_and_a_bom(shop, line_end):
    shop.write("a.py", f"\ufeff{HEAD}print('é', {COUNT})  # noqa: PGL101".replace("\n", line_end))
    assert shop.found("--extend-select", "PGL002") == []


def test_a_file_that_is_not_analysed(shop):
    shop.write("a.py", "def (  # noqa: PGL001\nx = 1  # noqa: PGL101\n")
    assert shop.found("--extend-select", "PGL002") == []


@pytest.mark.parametrize(
    ("in_template", "in_view"), [("{# noqa: PGL101 #}", ""), ("", "  # noqa: PGL101")]
)
def test_a_templates_finding_is_silenced_at_either_end(shop, in_template, in_view):
    shop.write(TEMPLATE_PATH, TEMPLATE.replace("</li>", f"</li>{in_template}"))
    shop.write("shop/views.py", f"{VIEW.rstrip()}{in_view}\n")
    for path in (".", TEMPLATE_PATH, "shop/views.py"):
        assert shop.found(path, "--extend-select", "PGL002") == []
    assert shop.flake8_found("--select=PGL,PGL002") == []


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.py", "x = 1  # noqa: PGL101\n", "x = 1\n"),
        ("a.py", "x = 1  # noqa: pgl101,PGL111", "x = 1"),
        ("a.py", "x = 1  # noqa: E501, PGL101, F401 why\n", "x = 1  # noqa: E501, F401 why\n"),
        ("a.py", "x = 1  # noqa: PGL101 - it is small\n", "x = 1  # it is small\n"),
        ("a.py", "x = 1  # type: ignore  # noqa: PGL101\n", "x = 1  # type: ignore\n"),
        ("a.py", "x = 1  # noqa: PGL101  # nosec\n", "x = 1  # nosec\n"),
        ("a.py", "if x:\n    # noqa: PGL101\n    y()\n", "if x:\n    y()\n"),
        ("a.py", "# flake8: noqa: PGL101\nx = 1\n", "x = 1\n"),
        ("a.html", "<p> {# noqa: PGL101 #}</p>\n", "<p> </p>\n"),
        ("a.html", "<p> {# noqa: PGL101 #}\n", "<p>\n"),
        ("a.html", "<p> {# noqa: PGL101 small #}\n", "<p> {# small #}\n"),
        ("a.html", "<p> {#- noqa: PGL101 -#}\n", "<p> {#-  -#}\n"),
        ("a.html", "<p> {#- noqa: PGL101 small #}\n", "<p> {#- small #}\n"),
    ],
)
def test_an_unused_code_is_reported_and_removed(shop, name, before, after):
    shop.settings('extend-select = ["PGL002"]')
    shop.write(name, before)
    assert [row["code"] for row in shop.json("--fix")] == ["PGL002"]
    assert shop.json("--fix", "--unsafe-fixes") == []
    assert shop.read(name) == after


def test_only_the_unused_code_goes(shop):
    shop.write("a.py", f"{HEAD}print({COUNT})  # noqa: PGL111, PGL101\n")
    shop.check("--extend-select", "PGL002", "--fix", "--unsafe-fixes")
    assert shop.read("a.py") == f"{HEAD}print({COUNT})  # noqa: PGL101\n"


@pytest.mark.parametrize(
    "comment", ["noqa", "noqa: E501", "noqa: PGL111", "noqa: PGL1", "noqa: PGL101, PGL002"]
)
def test_what_is_not_called_unused(shop, comment):
    shop.write("a.py", f"x = 1  # {comment}\n")
    shop.write("b.py", "x = 1  # noqa: PGL101\n")
    assert shop.found("--select", "PGL002,PGL101") == ["b.py:1 PGL002"]
