import subprocess
import sys
from contextlib import closing

import pytest
from fact_shapes import shape
from source_samples import PYTHON

from pagelint.source import python, sources
from pagelint.source.cache import Store
from pagelint.source.limits import MAX_BYTES
from pagelint.source.packing import pack
from pagelint.source.places import Location
from pagelint.source.sources import Sources

CLEAN = "# coding: {}\nx = 'é'\ny = '''a\nb'''\n"


def facts_of(files, directory=None, processes=1):
    with closing(Store(directory)) as store:
        made = Sources(files, store)
        made.prepare(processes)
        made.fetch()
    return {path: made.python(path) for path in made.paths}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
def test_python_as_people_save_it(encoding, newline):
    text = CLEAN.format(encoding.removesuffix("-sig"))
    made = Sources({"a.py": text.replace("\n", newline).encode(encoding)}, Store(None))
    module = made.python("a.py")
    assert shape(module) == "Assign([x] 'é' -); Assign([y] 'a\\nb' -)"
    assert made.text("a.py").text == text
    value = module.body[1].value
    assert made.text("a.py").location(value.start, value.end) == Location("a.py", 3, 5, 4, 5)


def test_a_template_with_a_bom_and_crlf():
    made = Sources({"a.html": "é\r\n{{ a }}".encode("utf-8-sig")}, Store(None))
    (name,) = made.template("a.html", "django").body
    assert made.text("a.html").location(name.start, name.end) == Location("a.html", 2, 4, 2, 5)


def test_only_line_feeds_end_rows():
    text = Sources({"a.html": "a\f\u2028b\nc".encode()}, Store(None)).text("a.html")
    assert [text.position(offset) for offset in (3, 5, 6)] == [(1, 4), (2, 1), (2, 2)]
    assert text.offset(2, 1) == 5


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"#" * (MAX_BYTES + 1), "larger than 2 MB"),
        (b"x = 1\0", "NUL bytes"),
        ("x = 1".encode("utf-16"), "UTF-16"),
        (b"\n\nx = '\xe9'", "cannot be decoded"),
        (b"# coding: nothing\n\xff", "cannot be decoded"),
        (b"# coding: hex\n\xff", "cannot be decoded"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_no_text(data, reason):
    made = Sources({"a.py": data, "a.html": data}, Store(None))
    assert reason in made.python("a.py").reason
    assert reason in made.template("a.html", "jinja").reason
    assert made.text("a.py").text == ""


def test_a_failure_of_ours_costs_one_file(monkeypatch):
    parse = python.parse_python
    monkeypatch.setattr(python, "parse_python", lambda text: parse(text) if text else 1 / 0)
    found = facts_of({"a.py": b"", "b.py": b"x"})
    assert "ZeroDivisionError" in found["a.py"].reason
    assert shape(found["b.py"]) == "x"


def test_fresh_parallel_and_cached_facts_agree(tmp_path, monkeypatch):
    files = {f"{n}.py": text.encode() for n, text in enumerate([*PYTHON, "a b"])}
    fresh = pack(tuple(facts_of(files).values()))
    monkeypatch.setattr(sources, "_BYTES_PER_PROCESS", 1)
    assert pack(tuple(facts_of(files, tmp_path, processes=2).values())) == fresh
    monkeypatch.setattr(sources, "_encode", None)
    assert pack(tuple(facts_of(files, tmp_path).values())) == fresh


def test_only_changed_files_are_parsed_and_gone_ones_are_dropped(tmp_path):
    def parsed(files):
        calls = []
        with closing(Store(tmp_path)) as store:
            Sources(files, store).prepare(1, lambda *call: calls.append(call))
        return len(calls)

    assert parsed({"a.py": b"a", "b.py": b"b", "c.html": b""}) == 2
    assert parsed({"a.py": b"a", "b.py": b"changed"}) == 1
    assert parsed({"a.py": b"a"}) == 0
    assert parsed({"a.py": b"a", "b.py": b"changed"}) == 1


def test_a_warm_run_does_not_import_libcst(tmp_path):
    facts_of({"a.py": b"a"}, tmp_path)
    program = (
        "import sys, pathlib; from pagelint.source.sources import Sources, Store\n"
        "made = Sources({'a.py': b'a'}, Store(pathlib.Path(sys.argv[1]))); made.prepare(2)\n"
        "print(made.python('a.py').body[0].id, 'libcst.native' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path]).split() == [
        b"a",
        b"False",
    ]


def test_a_search_is_repeated_only_in_changed_files(tmp_path, monkeypatch):
    searched, says = [], Sources.says
    monkeypatch.setattr(Sources, "says", lambda s, p, w: searched.append(p) or says(s, p, w))

    def search(files):
        searched.clear()
        with closing(Store(tmp_path)) as store:
            made = Sources(files, store)
            made.prepare()
            found = made.saying("word")
            made.store_searches(store)
        return found

    files = {"a.py": b"word", "b.py": b"word", "c.py": b"", "d.py": b"word"}
    assert search(files) == ["a.py", "b.py", "d.py"]
    assert search({"a.py": b"word", "b.py": b"", "c.py": b"word"}) == ["a.py", "c.py"]
    assert searched == ["b.py", "c.py"]
