"""pagelint as users get it: installed outside the checkout."""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
import yaml
from cli_support import ORDERED, PER_ROW, REPOSITORY, TEMPLATE, TEMPLATE_PATH, VIEW, Project

from pagelint.source.discovery import is_source
from pagelint.source.limits import TEMPLATE_SUFFIXES

SHIPPED = ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml")


def succeed(project, *command, **how):
    done = project.run(*command, **how)
    assert done.status == 0, done.out + done.err
    return done


def commit(project):
    succeed(project, "git", "init", "-q")
    succeed(project, "git", "add", ".")
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    succeed(project, "git", *identity, "-c", "commit.gpgsign=false", "commit", "-qm", "test")


@pytest.fixture
def release(tmp_path_factory, monkeypatch):
    """A repository of the checkout as it is now, committed or not."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    copy = Project(tmp_path_factory.mktemp("release"))
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(REPOSITORY / "pagelint", copy.root / "pagelint", ignore=ignore)
    for name in SHIPPED:
        shutil.copy(REPOSITORY / name, copy.root)
    commit(copy)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_cli_and_flake8(shop, release, source):
    if source == "wheel":
        succeed(release, sys.executable, "-m", "build", "--no-isolation")
        [wanted] = map(str, release.root.glob("dist/*.whl"))
    else:
        wanted = f"git+{release.root.as_uri()}"
    target = release.root / "target"
    # The dependencies are this environment's; the hook's test below installs them for real.
    pip = ("pip", "install", "--no-deps", "--no-build-isolation", "--no-compile")
    succeed(shop, sys.executable, "-m", *pip, "--target", str(target), wanted)
    env = os.environ | {"PYTHONPATH": f"{target}{os.pathsep}{sysconfig.get_path('purelib')}"}

    def run(*arguments):
        # -S leaves out the .pth file through which the checkout itself is installed.
        return shop.run(sys.executable, "-S", *arguments, env=env).out

    shop.write("a.py", PER_ROW)
    assert Path(run("-c", "import pagelint; print(pagelint.__file__)")).is_relative_to(target)
    assert run(str(target / "bin" / "pagelint"), "check").startswith("a.py:6:15: PGL101 ")
    assert run("-m", "flake8", "--select=PGL", "a.py").startswith("a.py:6:15: PGL101 ")


def test_pre_commit_try_repo(shop, release):
    shop.write("a.py", ORDERED)
    shop.write("tests/test_a.py", PER_ROW)
    shop.write("shop/views.py", VIEW)
    shop.write(TEMPLATE_PATH, TEMPLATE)
    commit(shop)
    env = os.environ | {"PRE_COMMIT_HOME": str(release.root.parent / "pre-commit")}
    command = (sys.executable, "-m", "pre_commit", "try-repo", str(release.root))
    done = shop.run(*command, "--files", "a.py", "tests/test_a.py", TEMPLATE_PATH, env=env)
    assert done.status == 1, done.out + done.err
    checked, fixed = done.out.split("- hook id: pagelint-fix\n")
    reported = re.findall(r"^(\S+?:\d+):\d+: (PGL\d+)", checked, re.MULTILINE)
    assert reported == [("a.py:5", "PGL111"), (f"{TEMPLATE_PATH}:2", "PGL101")]
    assert "files were modified by this hook" in fixed
    assert shop.read("a.py") == ORDERED.replace('.order_by("title")', "")


def test_the_hooks_are_given_exactly_the_files_that_pagelint_reads():
    suffixes = (*TEMPLATE_SUFFIXES, ".py", ".pyw", ".pyi", ".md")
    paths = [f"{folder}/a{suffix}" for folder in ("app", "Templates/x") for suffix in suffixes]
    for hook in yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text()):
        assert [p for p in paths if re.search(hook["files"], p)] == list(filter(is_source, paths))
