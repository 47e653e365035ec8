"""A file that can't be read may hide findings elsewhere. Nothing that accepts them is lost."""

import os
import signal
import sys
from dataclasses import replace

import pytest
from cli_support import MODELS, PER_ROW

from pagelint.rules import all_rules

BASELINE = "pagelint-baseline.json"
BROKEN = MODELS + "def (\n"
# Only the models show that this order has ties.
TIES = """\
from shop.models import Book


def page(start):
    return Book.objects.order_by("title")[start : start + 20]
"""


@pytest.fixture
def crashing(monkeypatch):
    def crash():
        broken = replace(all_rules()["PGL101"], check=lambda evidence: 1 / 0)
        monkeypatch.setitem(all_rules(), "PGL101", broken)

    return crash


def test_baseline_entries_outlive_a_broken_models_file(shop):
    shop.settings('select = "PGL203"')
    shop.write("a.py", TIES)
    shop.check("--write-baseline")
    accepted = shop.read(BASELINE)
    assert "PGL203" in accepted
    shop.write("shop/models.py", BROKEN)
    assert "stale" not in shop.check().err
    shop.check("--write-baseline")
    assert shop.read(BASELINE) == accepted


def test_no_noqa_is_called_unused_while_a_models_file_is_broken(shop):
    shop.write("a.py", "x = 1  # noqa: PGL203\n")
    assert shop.found("--select", "PGL002,PGL203") == ["a.py:1 PGL002"]
    shop.write("shop/models.py", BROKEN)
    assert shop.found("--select", "PGL002,PGL203") == []


def test_checking_a_dependent_file_warns(shop):
    shop.write("a.py", "from shop.models import Book\n")
    shop.write("b.py", "def (")
    assert shop.check("a.py").err == ""
    shop.write("shop/models.py", BROKEN)
    done = shop.check("a.py")
    assert done.status == 0
    assert "code that was not analysed: shop/models.py;" in done.err


def test_a_crash_of_a_rule_is_reported_whichever_paths_are_asked_for(shop, crashing):
    shop.write("z.py", PER_ROW)
    crashing()
    [row] = shop.json("z.py", "--select", "PGL101")
    assert (row["code"], "ZeroDivisionError" in row["message"]) == ("PGL001", True)
    assert "Traceback" not in shop.check("z.py").err
    assert "Traceback" in shop.check("z.py", "--verbose").err


def test_a_crash_is_never_accepted_and_loses_no_entry(shop, crashing):
    shop.write("z.py", PER_ROW)
    shop.check("--write-baseline", "--no-cache")
    accepted = shop.read(BASELINE)
    crashing()
    assert "ZeroDivisionError" in shop.check("--write-baseline").err
    assert shop.read(BASELINE) == accepted
    assert shop.check().status == 1


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_a_signal_waits_until_both_files_of_a_fix_are_written(bare, name):
    bare.write("a.py", "old")
    bare.write("b.py", "old")
    script = f"""
import os, signal
from pathlib import Path
from pagelint.fixes.write import replace_together
signal.signal(signal.{name}, signal.SIG_DFL)
rename = os.replace
os.replace = lambda *names: (rename(*names), os.kill(os.getpid(), signal.{name}))
replace_together({{Path(name): (b"old", b"new") for name in ("a.py", "b.py")}})
"""
    assert bare.run(sys.executable, "-c", script).status == -getattr(signal, name)
    assert {file.name: file.read_text() for file in bare.root.iterdir()} == {
        "a.py": "new",
        "b.py": "new",
    }
