import pytest
from cli_support import ORDERED, PER_ROW

from pagelint.project.knowledge import Knowledge
from pagelint.run import settings

COUNT, ORDER, UNUSED = "a.py:6 PGL101", "sub/b.py:5 PGL111", "sub/c.py:1 PGL002"


@pytest.fixture
def shop(shop):
    shop.write("a.py", PER_ROW)
    shop.write("sub/b.py", ORDERED)
    shop.write("sub/c.py", "x = 1  # noqa: PGL101\n")
    return shop


@pytest.mark.parametrize(
    ("written", "flags", "expected"),
    [
        ("", "", [COUNT, ORDER]),
        ('select = ["PGL"]', "", [COUNT, ORDER, UNUSED]),
        ('select = ["ALL"]\nignore = ["PGL11"]', "", [COUNT, UNUSED]),
        ('select = "pgl101, PGL111"', "", [COUNT, ORDER]),
        ("select = []", "", []),
        ('extend_select = ["PGL002"]', "", [COUNT, ORDER, UNUSED]),
        ('select = ["PGL111"]\nignore = ["PGL1"]', "", [ORDER]),
        ('select = ["PGL111"]\nignore = ["PGL111"]', "", []),
        ('ignore = ["PGL101"]', "--select PGL10", [COUNT]),
        ('ignore = ["PGL101"]', "--extend-select PGL101", [COUNT, ORDER]),
        ('select = ["PGL101"]', "--ignore PGL1", []),
        ("", "--select PGL101 --select pgl111,PGL0", [COUNT, ORDER, UNUSED]),
        ('exclude = ["sub"]', "", [COUNT]),
        ('exclude = "./sub/"', "sub/b.py a.py", [COUNT]),
        ("exclude = ['sub\\b.py']", "", [COUNT]),
        ('exclude = ["*.py", "!b.py"]', "", [ORDER]),
        ('exclude = ["sub"]', "--exclude a.py", []),
        ('per-file-ignores = {"sub/*" = ["PGL1"], "a.py" = "pgl111"}', "", [COUNT]),
        ('per-file-ignores = {"!sub/**" = ["PGL"]}', "", [ORDER]),
    ],
)
def test_what_is_reported(shop, written, flags, expected):
    shop.settings(written)
    assert shop.found(*flags.split()) == expected


def test_a_flags_pattern_starts_at_the_working_directory(shop):
    assert shop.found("..", "--exclude", "./b.py", cwd="sub") == [COUNT]
    assert shop.found("..", "--exclude", "../a.py", cwd="sub") == [ORDER]
    assert shop.found("--exclude", shop.root / "sub") == [COUNT]


def test_a_file_saved_on_windows(shop):
    shop.write("pyproject.toml", '\ufeff[tool.pagelint]\r\nignore = ["PGL101"]\r\n')
    assert shop.found() == [ORDER]


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("selcet = []", "unknown key `selcet` in [tool.pagelint]; did you mean `select`?"),
        ('select = ["PGL1011"]', "unknown rule code `PGL1011` in `select`; did you mean `PGL101`"),
        ("ignore = [101]", "`ignore` must be a list of strings, but has 101"),
        ("extend-select = []\nextend_select = []", "`extend-select` is set twice"),
        ('per-file-ignores = ["a.py"]', "`per-file-ignores` must be a table"),
        ('per-file-ignores = {"a.py" = ["X1"]}', "unknown rule code `X1`"),
        ('exclude = ["!"]', "`!` in `exclude` is not a valid pattern"),
        ('dialect = "mysq"', "did you mean `mysql`?"),
        ('counters = {Author = "Book"}', 'must be written "Model.field"'),
        ('counters = {"Author.n" = true}', 'must be "Child", "Child.foreign_key" or false'),
        ("select = [", "is not valid TOML"),
    ],
)
def test_bad_settings_exit_two_and_name_the_cause(shop, written, cause):
    shop.settings(written)
    done = shop.check()
    assert (done.status, done.out) == (2, "")
    assert done.err.startswith(f"pagelint: error: {shop.root / 'pyproject.toml'}")
    assert cause in done.err


def test_what_the_analysis_is_told(shop):
    shop.settings(
        'bounded = "Country"\ndialect = "PostgreSQL"\n[tool.pagelint.counters]\n'
        '"Author.book_count" = "Book.author"\nBook.views = false'
    )
    assert settings.load(shop.root).knowledge == Knowledge(
        bounded=("Country",),
        counters=(("Author.book_count", "Book.author"), ("Book.views", None)),
        dialect="postgres",
    )
