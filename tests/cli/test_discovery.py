import os
from contextlib import chdir

import pytest
from cli_support import MODELS, PER_ROW, TEMPLATE, TEMPLATE_PATH, VIEW

from pagelint.run.plan import Options, prepare
from pagelint.source.limits import MAX_BYTES


def plans(project, *paths, **options):
    with chdir(project.root):
        return prepare(paths or ["."], Options(**options)).plans


def touch(project, *paths):
    for path in paths:
        project.write(path, "")


@pytest.mark.parametrize(
    ("files", "named", "root"),
    [
        (["pyproject.toml", "src/app/a.py"], "src/app/a.py", "."),
        ([".git/HEAD", "back/pyproject.toml", "back/app/a.py"], "back/app", "back"),
        ([".git/HEAD", "back/app/a.py"], "back/app/a.py", "."),
        (["back/app/a.py"], "back", "back"),
        (["back/manage.py", "back/app/sub/a.py"], "back/app/sub/a.py", "back"),
        (["lib/app/__init__.py", "lib/app/a.py"], "lib/app/a.py", "lib"),
    ],
)
def test_the_root(bare, files, named, root):
    touch(bare, *files)
    assert [plan.root for plan in plans(bare, named)] == [bare.root / root]


def test_a_file_in_no_project_does_not_pull_in_everything_beside_it(bare):
    touch(bare, "a.py", "app/__init__.py", "templates/a.html", "Downloads/b.py")
    [plan] = plans(bare, "a.py")
    assert list(plan.job.files) == ["a.py", "app/__init__.py", "templates/a.html"]
    assert plan.targets == {"a.py"}


def test_what_is_read(bare):
    read = [
        *("app/migrations/0001_initial.py", "app/build/a.py", "app/testing.py", "app/latest.py"),
        *("a.html", "app/templates/mail/a.txt", "jinja2/feed.xml", "app/keep_gen.py", "other/b.py"),
    ]
    touch(bare, "pyproject.toml", *read)
    touch(bare, "tests/a.py", "app/test/a.py", "app/tests.py", "test_a.py", "a_test.py")
    touch(bare, "conftest.py", "requirements.txt", "pom.xml", "a.pyi", ".tox/a.py", "build/a.py")
    touch(bare, "env/pyvenv.cfg", "env/a.py", "web/node_modules/a.html", "x/site-packages/a.py")
    touch(bare, "app/a_gen.py", "app/b.py", "out/a.py", "mine.py")
    bare.write(".gitignore", "\ufeff*_gen.py\r\n!\r\n/out/\r\n")
    bare.write("app/.gitignore", "!keep_gen.py\n/b.py\n")
    bare.write(".git/info/exclude", "mine.py\n")
    [plan] = plans(bare)
    assert list(plan.job.files) == sorted(read)


@pytest.mark.parametrize(
    "patterns",
    [
        "*\n!*/\n!keep*",
        "a/**\n!a/keep.py",
        "**/b/\n[^a-j]*.py",
        "/a/*/\n\\!x.py\nc.py  ",
        "/*\n!/a",
        "a/*\n!a/b\n*.p[xy]\n!c.*",
    ],
)
def test_gitignore_means_what_it_means_to_git(bare, patterns):
    touch(bare, *(f"{f}{n}.py" for f in ("", "a/", "a/b/", "b/") for n in ("c", "keep", "!x")))
    bare.write(".gitignore", patterns)
    bare.run("git", "init", "-q")
    kept = bare.run("git", "ls-files", "--others", "--exclude-standard", "*.py").out.split()
    assert sorted(plans(bare)[0].targets) == sorted(kept)


def test_a_gitignore_above_the_root_counts_unless_it_ignores_the_root(bare):
    touch(bare, ".git/HEAD", "back/pyproject.toml", "back/a.py", "back/out/b.py")
    bare.write(".gitignore", "/back/out\n")
    assert plans(bare, "back")[0].targets == {"a.py"}
    for patterns in ("back/", "/back", "back/**", "*"):
        bare.write(".gitignore", patterns)
        assert plans(bare, "back")[0].targets == {"a.py", "out/b.py"}


def test_a_skipped_file_stays_skipped_when_named_and_the_cli_says_so(shop):
    shop.write("tests/test_a.py", PER_ROW)
    for path in ("tests", "tests/test_a.py"):
        done = shop.check(path)
        assert (done.status, done.out) == (0, "")
        assert f"skipped {path}: test code" in done.err
        assert "nothing to check" in done.err
    assert shop.found("--include", "tests/test_a.py") == ["tests/test_a.py:6 PGL101"]
    shop.settings('include = ["tests"]')
    assert shop.found() == ["tests/test_a.py:6 PGL101"]


def test_an_empty_folder_says_so(bare):
    assert "nothing to check: no Python files or templates" in bare.check().err
    assert bare.json() == []


def test_one_file_is_checked_with_what_other_and_excluded_files_define(shop):
    sized = "\n    def size(self):\n        return self.books.count()\n\n\nclass Book"
    shop.write("shop/models.py", MODELS.replace("\n\nclass Book", sized))
    shop.write("a.py", PER_ROW.replace("books.count", "size"))
    shop.write("b.py", PER_ROW)
    shop.settings('exclude = ["shop"]')
    assert shop.found("a.py") == ["a.py:6 PGL101"]


def test_a_templates_finding_is_reported_for_the_template_or_its_view(shop):
    shop.write("shop/views.py", VIEW)
    shop.write(TEMPLATE_PATH, TEMPLATE)
    for path in (".", TEMPLATE_PATH, "shop/views.py"):
        assert shop.found(path) == [f"{TEMPLATE_PATH}:2 PGL101"]
    assert shop.found("shop/models.py") == []


def test_each_project_has_its_own_settings(shop):
    for name, ignored in (("one", "PGL111"), ("two", "PGL101"), ("vendor/three", "PGL111")):
        shop.write(f"{name}/pyproject.toml", f'[tool.pagelint]\nignore = ["{ignored}"]')
        shop.write(f"{name}/shop/models.py", MODELS)
        shop.write(f"{name}/a.py", PER_ROW)
    shop.settings('exclude = ["vendor"]')
    for paths in (["."], ["one", "two"], ["one/a.py", "two/a.py", "vendor/three/a.py"]):
        assert shop.found(*paths) == ["one/a.py:6 PGL101"]
    assert shop.found("vendor/three") == ["vendor/three/a.py:6 PGL101"]


def test_links_and_pipes(shop):
    shop.write("a.py", PER_ROW)
    os.symlink(".", shop.root / "loop")
    os.symlink("a.py", shop.root / "alias.py")
    os.symlink("gone", shop.root / "broken.py")
    os.symlink("self.py", shop.root / "self.py")
    os.symlink("editor@lock", shop.root / ".#a.py")
    os.mkfifo(shop.root / "pipe.py")
    (shop.root / "folder.py").mkdir()
    unopened = [f"{name}.py:1 PGL001" for name in ("broken", "pipe", "self")]
    assert shop.found() == ["a.py:6 PGL101", *unopened]
    assert shop.found("alias.py", "loop/loop/a.py", "a.py") == ["a.py:6 PGL101"]
    assert shop.found("broken.py", "pipe.py", "self.py") == unopened


def test_a_folder_that_cannot_be_listed_is_reported(shop, monkeypatch):
    def scandir(path, real=os.scandir):
        if str(path).endswith("/private/"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    shop.write("private/a.py", "")
    monkeypatch.setattr(os, "scandir", scandir)
    assert shop.found() == ["private:1 PGL001"]


def test_a_huge_file_is_not_read_whole(shop):
    os.truncate(shop.write("huge.py", ""), 20 * MAX_BYTES)
    assert len(plans(shop)[0].job.files["huge.py"]) == MAX_BYTES + 1
    assert shop.found() == ["huge.py:1 PGL001"]
