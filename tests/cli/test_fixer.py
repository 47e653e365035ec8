"""The fixer's own duties. Most tests give it made-up fixes, to reach what no rule should do."""

import os
import stat

import pytest
from cli_support import ORDERED

from pagelint.findings import Edit, Finding, Fix
from pagelint.run.result import Result
from pagelint.run.session import Session
from pagelint.source.text import Text, decode

FIXED = ORDERED.replace('.order_by("title")', "")


@pytest.fixture
def offer(monkeypatch):
    """Replace the analysis. A fix is a list of (path, old, new), offered while every `old` is
    there; a "|" in `old` marks a point at which `new` is inserted."""

    def edit(files, path, old, new):
        text = Text(path, decode(path, files[path]))
        start = text.text.find(old.replace("|", ""))
        if start < 0:
            return None
        span = (start + old.index("|"),) * 2 if "|" in old else (start, start + len(old))
        return Edit(text.location(*span), new)

    def install(*fixes, level="safe", meanwhile=lambda: None):
        def check(session, job):
            meanwhile()
            offered = [tuple(edit(job.files, *change) for change in fix) for fix in fixes]
            found = [
                Finding("PGL101", "message", edits[0].location, fix=Fix(level, "fix", edits))
                for edits in offered
                if all(edits)
            ]
            return Result(tuple(found))

        monkeypatch.setattr(Session, "check", check)
        monkeypatch.setattr(Session, "with_fixes", lambda session, findings: list(findings))

    return install


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n", 2).encode(),
        lambda text: f"# coding: latin-1\n\f\n{text}".encode("latin-1"),
    ],
)
def test_a_real_fix_changes_no_other_byte(shop, save):
    def dress(text):
        return save(text.replace("return ", "return 'é' ,  ").replace("count()", "count()  # é"))

    file = shop.write("a.py", dress(ORDERED))
    file.chmod(0o750)
    done = shop.check("--fix")
    assert (done.status, done.out) == (0, "Fixed 1 finding; 0 remaining.\n")
    assert file.read_bytes() == dress(FIXED)
    assert stat.S_IMODE(file.stat().st_mode) == 0o750
    assert not list(shop.root.glob(".pagelint-*"))


def test_diff_changes_nothing_and_git_applies_it(shop):
    source = ORDERED.replace("\n", "\r\n").rstrip()
    shop.write("a b.py", source)
    done = shop.check("--diff", "--fix")
    assert (done.status, shop.read("a b.py")) == (1, source)
    assert shop.run("git", "apply", "-p0", stdin=done.raw).status == 0
    assert shop.read("a b.py") == FIXED.replace("\n", "\r\n").rstrip()
    assert shop.check("--diff").status == 0


def test_a_diff_on_a_terminal_is_escaped(shop):
    shop.write("a.py", ORDERED + "# \x1b]0;title\x07\n")
    assert "# \\x1b]0;title\\x07" in shop.check("--diff", terminal=True).out


def test_standard_input_is_fixed_to_standard_output(shop):
    shop.write("a.py", ORDERED)
    for name, expected in (("a.py", FIXED), ("tests/a.py", ORDERED)):
        done = shop.check("--fix", "--stdin-filename", name, stdin=ORDERED.encode())
        assert (done.status, done.out) == (0, expected)
    assert shop.read("a.py") == ORDERED


def test_noqa_is_respected(shop):
    source = f"{ORDERED.rstrip()}  # noqa: PGL111\n"
    shop.write("a.py", source)
    shop.write("b.py", ORDERED)
    shop.check("--fix")
    assert shop.read("a.py") == source
    assert "order_by" not in shop.read("b.py")


def test_unsafe_fixes_need_both_flags(shop, offer):
    shop.write("a.py", "old\n")
    offer([("a.py", "old", "new")], level="unsafe")
    assert "1 fixable with --fix --unsafe-fixes." in shop.check("--fix").out
    shop.check("--unsafe-fixes")
    assert shop.read("a.py") == "old\n"
    shop.check("--fix", "--unsafe-fixes")
    assert shop.read("a.py") == "new\n"


def test_a_shared_import_is_added_once_with_the_files_line_end(shop, offer):
    shop.write("a.py", "import os\r\nold1\r\nold2\r\n")
    add = ("a.py", "|import os", "import new\n")
    offer([("a.py", "old1", "new.a"), add], [("a.py", "old2", "new.b"), add])
    assert shop.check("--fix").out == "Fixed 2 findings; 0 remaining.\n"
    assert shop.read("a.py") == "import new\r\nimport os\r\nnew.a\r\nnew.b\r\n"


def test_overlapping_fixes_take_turns(shop, offer):
    shop.write("a.py", "outer(inner)\n")
    offer([("a.py", "outer(inner)", "[inner]")], [("a.py", "inner", "done")])
    assert shop.check("--fix").status == 0
    assert shop.read("a.py") == "[done]\n"


@pytest.mark.parametrize("second", [("b", "a"), ("b", "b + b")])
def test_fixes_that_never_settle_change_nothing(shop, offer, second):
    shop.write("a.py", "a\n")
    offer([("a.py", "a", "b")], [("a.py", *second)])
    done = shop.check("--fix")
    assert (done.status, shop.read("a.py")) == (1, "a\n")
    assert "never settle" in done.err


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        ("a.py", "(", "would not parse"),
        ("a.py", "f(x=1, x=2)", "would not parse"),
        ("a.py", "'本'", "latin-1"),
        ("a.html", "{% for x in y %}", "would not parse"),
    ],
)
def test_a_fix_that_would_damage_the_file_is_left_out(shop, offer, path, content, cause):
    shop.write(path, "# coding: latin-1\nbad\n\nold\n")
    offer([(path, "bad", content)], [(path, "old", "new")])
    done = shop.check("--fix")
    assert (done.status, shop.read(path)) == (1, "# coding: latin-1\nbad\n\nnew\n")
    assert cause in done.err.replace("iso-8859-1", "latin-1")


@pytest.fixture
def pair(shop):
    for name in ("a.py", "b.py", "c.py"):
        shop.write(name, "old\n")
    return [("a.py", "old", "new"), ("b.py", "old", "new")], [("c.py", "old", "new")]


def contents(shop):
    return [shop.read(name).strip() for name in ("a.py", "b.py", "c.py")]


def test_a_fix_spans_files_but_never_leaves_the_paths_given(shop, offer, pair):
    offer(*pair)
    assert "edits b.py, which is not being checked" in shop.check("--fix", "a.py").err
    shop.check("--fix", "--exclude", "b.py")
    assert contents(shop) == ["old", "old", "new"]
    shop.check("--fix")
    assert contents(shop) == ["new", "new", "new"]


def test_a_read_only_file_stops_its_fix_whole(shop, offer, pair):
    offer(*pair)
    (shop.root / "b.py").chmod(0o444)
    done = shop.check("--fix")
    assert (done.status, done.err) == (1, "pagelint: error: b.py not fixed: it is read-only\n")
    assert contents(shop) == ["old", "old", "new"]


def test_a_file_that_changed_meanwhile_is_left_alone(shop, offer, pair):
    offer(*pair, meanwhile=lambda: shop.write("b.py", "edited\n"))
    done = shop.check("--fix")
    assert "b.py: it changed while pagelint was running" in done.err
    assert "Fixed 1 finding; 1 remaining." in done.out
    assert contents(shop) == ["old", "edited", "new"]


def test_a_failed_write_takes_the_other_files_back(shop, offer, pair, monkeypatch):
    def replace(source, target, real=os.replace):
        if target.name == "b.py":
            raise OSError(28, "No space left on device")
        real(source, target)

    offer(*pair)
    monkeypatch.setattr(os, "replace", replace)
    assert "No space left on device" in shop.check("--fix").err
    assert contents(shop) == ["old", "old", "new"]
    assert not list(shop.root.glob(".pagelint-*"))


def test_a_link_out_of_the_project_is_not_written_through(shop, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "a.py"
    outside.write_text(ORDERED)
    (shop.root / "a.py").symlink_to(outside)
    assert "it is a link" in shop.check("--fix").err
    assert outside.read_text() == ORDERED
    assert (shop.root / "a.py").is_symlink()
