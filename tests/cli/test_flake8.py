from multiprocessing.shared_memory import SharedMemory

import pytest
from cli_support import MODELS, ORDERED, PER_ROW, TEMPLATE, TEMPLATE_PATH, VIEW

from pagelint.flake8_plugin import _fitted

# Python runs this in each process that flake8 or pagelint starts.
COUNT_ANALYSES = """\
from pagelint.run.session import Session

def counting(self, job, check=Session.check):
    with open("analyses.log", "a") as log:
        log.write("x")
    return check(self, job)

Session.check = counting
"""


def at_startup(shop, monkeypatch, code):
    site = shop.write(".site/sitecustomize.py", code).parent
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=":")
    return site


def test_the_line_has_the_message_and_the_templates_line(shop):
    shop.write("a.py", PER_ROW)
    shop.write("shop/views.py", VIEW)
    shop.write(TEMPLATE_PATH, TEMPLATE)
    direct, rendered = shop.json()
    first, second = shop.flake8("--extend-ignore=E501").out.splitlines()
    assert first.startswith(f"./a.py:6:15: PGL101 {direct['message'].rstrip('.')}")
    assert second.startswith("./shop/views.py:7:")
    assert f"PGL101 {TEMPLATE_PATH}:2: {rendered['message'][:60]}" in second


def test_a_line_stays_under_200_characters(shop):
    path = f"{'deep/' * 22}a.py"
    shop.write(path, PER_ROW)
    [line] = shop.flake8("--select=PGL", path).out.splitlines()
    assert 180 < len(line) < 200
    assert line.startswith(f"{path}:6:15: PGL101 ")
    assert line.endswith("...")


@pytest.mark.parametrize(
    ("room", "expected"),
    [(99, "PGL101 It is slow. Speed it up."), (30, "PGL101 It is slow")],
)
def test_the_help_is_added_if_it_fits(room, expected):
    assert _fitted("PGL101 It is slow", "speed it up.", room) == expected


def test_advice_needs_its_exact_code_and_no_level(shop):
    shop.write("migrations/a.py", ORDERED)
    assert [row["level"] for row in shop.json("--level=advice")] == ["advice"]
    assert shop.flake8_found("--select=PGL") == []
    assert shop.flake8_found("--select=PGL111") == ["migrations/a.py:5 PGL111"]
    shop.settings('level = "warning"')
    assert shop.flake8_found("--select=PGL111") == []


def test_a_shared_finding_stands_on_the_caller_that_is_checked_alone(shop):
    shop.write("shop/paging.py", "def page(rows, start):\n    return rows[start : start + 20]\n")
    for name in ("Author", "Book"):
        head = f"from shop.models import {name}\nfrom shop.paging import page\n"
        call = f"page({name}.objects.order_by('pk'), int(request.GET['start']))"
        shop.write(
            f"shop/{name.lower()}.py", f"{head}def view(request):\n    return list({call})\n"
        )
    assert shop.flake8_found("--select=PGL201") == ["shop/paging.py:2 PGL201"]
    [line] = shop.flake8("--select=PGL201", "shop/book.py").out.splitlines()
    assert line.startswith("shop/book.py:4:17: PGL201 shop/paging.py:2: ")


def test_a_broken_file_that_the_findings_depend_on_is_named(shop):
    shop.write("a.py", PER_ROW)
    shop.write("shop/models.py", f"{MODELS}def (")
    assert "not analysed: shop/models.py" in shop.flake8("--select=PGL", "a.py").err


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_share_one_analysis_even_with_no_cache(shop, method, monkeypatch):
    for name in ("a.py", "b.py", "tests/test_c.py"):
        shop.write(name, PER_ROW)
    shop.write(".pagelint_cache", "a file, so no cache can be made here")
    at_startup(shop, monkeypatch, COUNT_ANALYSES)
    before = f"import multiprocessing; multiprocessing.set_start_method({method!r})"
    found = shop.flake8_found("--select=PGL", "-j2", before=before)
    assert found == ["a.py:6 PGL101", "b.py:6 PGL101"]
    assert shop.read("analyses.log") == "x"


def test_a_signal_leaves_no_temporary_file(shop, monkeypatch):
    shop.write("a.py", PER_ROW)
    temporary = shop.write(".tmp/kept", "").parent
    monkeypatch.setenv("TMPDIR", str(temporary))
    before = (
        "import multiprocessing, os, flake8.checker; multiprocessing.set_start_method('spawn')\n"
        "def stop(*_): print(os.environ['PAGELINT_FLAKE8_RESULTS'], flush=True); os._exit(9)\n"
        "flake8.checker.Manager.start = stop"
    )
    name = shop.flake8("-j2", before=before).out.strip()
    assert [file.name for file in temporary.iterdir()] == ["kept"]
    assert name
    with pytest.raises(FileNotFoundError):
        SharedMemory(name)


def test_standard_input_stands_in_for_the_file(shop):
    shop.write("shop/a.py", "")
    source = f"# coding: latin-1\n{PER_ROW}".replace("print(", "print('é', ").encode("latin-1")
    done = shop.flake8("--select=PGL", "--stdin-display-name=shop/a.py", "-", stdin=source)
    assert done.out.startswith("shop/a.py:7:20: PGL101 ")
    assert shop.flake8_found("--select=PGL", "-", stdin=PER_ROW.encode()) == ["stdin:6 PGL101"]


def test_an_opt_in_rule_needs_its_exact_code(shop):
    shop.write("a.py", "x = 1  # noqa: PGL101\n")
    assert shop.flake8_found("--select=PGL") == []
    assert shop.flake8_found("--select=PGL002") == ["a.py:1 PGL002"]


def test_settings_and_disable_noqa_count(shop):
    shop.settings('per-file-ignores = {"b.py" = ["PGL101"]}')
    shop.write("a.py", f"{PER_ROW.rstrip()}  # noqa\n")
    shop.write("b.py", PER_ROW)
    assert shop.flake8_found("--select=PGL", "--disable-noqa") == ["a.py:6 PGL101"]


def test_bad_settings_give_one_message_and_only_if_we_are_selected(shop):
    shop.settings("selcet = []")
    done = shop.flake8("-j2")
    assert (done.status, done.out) == (2, "")
    [line] = done.err.splitlines()
    assert "did you mean `select`?" in line
    assert shop.flake8_found("--select=F") == []


def test_a_failure_of_ours_does_not_stop_flake8(shop, monkeypatch):
    shop.write("a.py", "import os\n")
    code = "from pagelint.run.session import Session; Session.check = lambda *_: 1 / 0"
    at_startup(shop, monkeypatch, code)
    assert shop.flake8_found("a.py") == ["a.py:1 PGL001", "a.py:1 F401"]


def test_a_rules_crash_is_shown_whichever_file_is_checked(shop, monkeypatch):
    shop.write("z.py", "")
    code = "from pagelint.run import pipeline\n"
    code += "pipeline._checked = lambda rule, _: [1 / 0] if rule.code == 'PGL101' else []"
    at_startup(shop, monkeypatch, code)
    [line] = shop.flake8("z.py").out.splitlines()
    assert line.startswith("z.py:1:1: PGL001 ")
    assert "PGL101" in line
