import pytest
from cli_support import PER_ROW, TEMPLATE, TEMPLATE_PATH, VIEW

# Python runs this in flake8's main process and in every worker, however it is started.
COUNT_ANALYSES = """\
import pagelint.run.analysis

def counting(job, analyse=pagelint.run.analysis.analyse):
    with open("analyses.log", "a") as log:
        log.write("x")
    return analyse(job)

pagelint.run.analysis.analyse = counting
"""


def test_the_line_has_the_message_the_help_and_the_templates_line(shop):
    shop.write("a.py", PER_ROW)
    shop.write("shop/views.py", VIEW)
    shop.write(TEMPLATE_PATH, TEMPLATE)
    direct, rendered = shop.json()
    first, second = shop.flake8("--extend-ignore=E501").out.splitlines()
    assert first.startswith(f"./a.py:6:15: PGL101 {direct['message'].rstrip('.')}. ")
    assert first.endswith(direct["help"][1:])
    assert second.startswith("./shop/views.py:7:")
    assert f"PGL101 {TEMPLATE_PATH}:2: {rendered['message'].rstrip('.')}" in second


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_share_one_analysis_even_with_no_cache(shop, method, monkeypatch):
    for name in ("a.py", "b.py", "tests/test_c.py"):
        shop.write(name, PER_ROW)
    shop.write(".pagelint_cache", "a file, so no cache can be made here")
    site = shop.write(".site/sitecustomize.py", COUNT_ANALYSES).parent
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=":")
    monkeypatch.setenv("TMPDIR", str(site))
    before = f"import multiprocessing; multiprocessing.set_start_method({method!r})"
    found = shop.flake8_found("--select=PGL", "-j2", before=before)
    assert found == ["a.py:6 PGL101", "b.py:6 PGL101"]
    assert shop.read("analyses.log") == "x"
    assert not list(site.glob("pagelint-*"))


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


def test_a_failure_of_ours_does_not_stop_flake8(shop):
    shop.write("a.py", "import os\n")
    before = "import pagelint.run.analysis; pagelint.run.analysis.analyse = lambda job: 1 / 0"
    assert shop.flake8_found("a.py", before=before) == ["a.py:1 PGL001", "a.py:1 F401"]
