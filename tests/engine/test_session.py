"""What a session gives beside findings, and what it leaves alone in its host's process."""

import subprocess
import sys
from dataclasses import replace

from marks import codes

from pagelint.findings import Finding, Fix, Grade, Related, Route
from pagelint.rules import all_rules
from pagelint.run.job import Job
from pagelint.run.session import Session
from pagelint.source.places import Location, Span

MODELS = b"from django.db import models\nclass Book(models.Model):\n    pass\n"
VIEW = b"from app.models import Book\ndef some():\n    return Book.objects.count() > 0\n"


def with_check(monkeypatch, check):
    monkeypatch.setitem(all_rules(), "PGL106", replace(all_rules()["PGL106"], check=check))


def test_findings_with_one_place_and_code_are_merged(monkeypatch):
    here, one, other = (Location("a.py", row, 1, row, 2) for row in (1, 2, 3))

    def finding(place, level):
        route = Route((place, here), Grade(level, level))
        related = (Related(place, "called here"),)
        return Finding("PGL106", level, here, related=related, level=level, routes=(route,))

    with_check(monkeypatch, lambda _: [finding(one, "advice"), finding(other, "error")])
    [merged] = Session().check(Job({"a.py": b""}, codes("PGL106"))).findings
    assert (merged.level, merged.message) == ("error", "error")
    assert [route.steps[0] for route in merged.routes] == [one, other]
    assert {place.location for place in merged.related} == {one, other}


def test_a_fix_is_built_once_and_only_on_request(monkeypatch, tmp_path):
    built = []

    def check(evidence):
        for path in ("a.py", "b.py"):

            def build(path=path):
                built.append(path)
                return Fix("shown", path)

            yield evidence.finding("PGL106", None, Span(path, 0, 1), "message", "", fix=build)

    with_check(monkeypatch, check)
    job = Job({"a.py": b"a", "b.py": b"b"}, codes("PGL106"), cache_dir=tmp_path)
    for wanted, expected in ((0, ["a.py"]), (0, ["a.py"]), (1, ["a.py", "b.py"])):
        session = Session()
        finding = session.check(job).findings[wanted]
        assert finding.fix is None
        assert session.with_fixes([finding])[0].fix.message == finding.location.path
        assert built == expected


def test_an_unreadable_file_taints_what_may_depend_on_it():
    files = {
        "app/models.py": MODELS,
        "app/helper.py": b"def helper():\n    return 1\n",
        "app/caller.py": b"from app.helper import helper\nhelper()\n",
        "app/view.py": VIEW,
        "script.py": b"import os\n",
    }

    def dependents(path):
        broken = files | {path: files[path] + b"def ("}
        [taint] = Session().check(Job(broken, codes("PGL106"))).taints
        assert taint.path == path
        return set(taint.dependents)

    assert dependents("script.py") == set()
    assert dependents("app/helper.py") == {"app/caller.py"}
    assert dependents("app/caller.py") == {"app/helper.py"}
    assert dependents("app/models.py") == files.keys() - {"app/models.py"}


HOST = """
import gc, sys, threading
import libcst, pagelint

def forbidden(*_):
    print("the host's interpreter was changed")

sys.setrecursionlimit = gc.disable = gc.freeze = forbidden
done, parses = threading.Event(), []

def parse():
    while not done.is_set():
        try:
            parses.append(libcst.parse_module("x = f(1)\\n").code == "x = f(1)\\n")
        except Exception:
            parses.append(False)

sys.setswitchinterval(1e-4)
other = threading.Thread(target=parse)
other.start()
try:
    print(*{f.code for f in pagelint.check("app", select=["PGL001", "PGL106"], cache=False)})
    print(*{f.code for f in pagelint.check("deep", select=["PGL001", "PGL106"], cache=False)})
    from flake8.main.cli import main
    main(["--isolated", "-j1", "--select=PGL001,PGL106", "--format=%(code)s", "app/view0.py"])
finally:
    done.set()
    other.join()
print(len(parses) > 10, all(parses))
"""


def test_the_api_and_the_plugin_leave_their_host_alone(tmp_path):
    files = {"app/models.py": MODELS} | {f"app/view{n}.py": VIEW for n in range(10)}
    deep = b"def deep():\n    return Book.objects" + b".all()" * 450 + b".count() > 0\n"
    files["deep/code.py"] = MODELS + deep
    for path, data in files.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_bytes(data)
    (tmp_path / "app/__init__.py").touch()
    done = subprocess.run(
        [sys.executable, "-c", HOST], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == ["PGL106", "PGL106", "PGL106", "True True"], done.stderr
