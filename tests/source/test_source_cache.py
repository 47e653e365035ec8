import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from random import Random

import pytest

from pagelint.source import cache
from pagelint.source.cache import Store, code_stamp


def fill(directory, **rows):
    with closing(Store(directory)) as store:
        for key, text in rows.items():
            store.put(key, "stamp", text)


def read(directory, key, stamp="stamp"):
    with closing(Store(directory)) as store:
        return store.get(key, stamp)


def execute(directory, statement):
    with closing(sqlite3.connect(directory / "cache.sqlite")) as connection:
        connection.executescript(statement)


def test_a_row_is_read_back_only_under_its_stamp(tmp_path):
    fill(tmp_path, a="old")
    fill(tmp_path, a="é\udc80")
    assert read(tmp_path, "a") == "é\udc80"
    assert read(tmp_path, "a", "other") is None
    assert read(tmp_path, "b") is None
    assert "*" in (tmp_path / ".gitignore").read_text().split()
    assert (tmp_path / "CACHEDIR.TAG").read_text().startswith("Signature: 8a477f59")


def test_no_directory_stores_nothing():
    store = Store(None)
    store.put("a", "stamp", "text")
    assert store.get("a", "stamp") is None


def test_prune_drops_only_its_own_rows(tmp_path):
    fill(tmp_path, f_a="1", f_b="2", g_b="3")
    with closing(Store(tmp_path)) as store:
        store.prune("f_", {"a"})
    assert [read(tmp_path, key) for key in ("f_a", "f_b", "g_b")] == ["1", None, "3"]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE entry SET text = CAST('changed' AS BLOB)",
        "UPDATE entry SET text = NULL",
        "DROP TABLE entry; CREATE TABLE entry (other)",
        "CREATE TRIGGER t AFTER INSERT ON entry BEGIN DELETE FROM entry; END",
        "DROP TABLE entry; CREATE VIEW entry (key, stamp, checksum, text) AS"
        " WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i + 1 FROM n) SELECT i, i, i, i FROM n",
    ],
)
def test_a_changed_database_misses_and_heals(tmp_path, damage):
    fill(tmp_path, a="text")
    execute(tmp_path, damage)
    assert read(tmp_path, "a") is None
    fill(tmp_path, a="text")
    assert read(tmp_path, "a") == "text"


@pytest.mark.parametrize("seed", range(30))
def test_damaged_bytes_never_give_a_wrong_row(tmp_path, seed):
    random = Random(seed)
    rows = {f"k{n}": str(n) * 300 for n in range(40)}
    fill(tmp_path, **rows)
    file = tmp_path / "cache.sqlite"
    data = bytearray(file.read_bytes())
    start = random.choice((random.randrange(110), random.randrange(len(data))))
    size = random.choice((1, 8, 5000))
    data[start : start + size] = random.choice((b"", random.randbytes(size)))
    file.write_bytes(data)
    for _ in range(2):
        with closing(Store(tmp_path)) as store:
            assert all(store.get(key, "stamp") in (text, None) for key, text in rows.items())
        fill(tmp_path, **rows)
    assert read(tmp_path, "k7") == rows["k7"]


@pytest.mark.parametrize("name", ["cache.sqlite", "cache.sqlite-journal", ".gitignore"])
def test_a_link_in_the_cache_is_not_written_through(tmp_path, name):
    precious, directory = tmp_path / "precious", tmp_path / "cache"
    precious.write_text("")
    directory.mkdir()
    (directory / name).symlink_to(precious)
    fill(directory, a="text")
    assert precious.read_text() == ""
    assert read(directory, "a") == "text"


def test_a_directory_that_is_a_link_or_a_file_is_left_alone(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "file").write_text("mine")
    for name in ("link", "file", "file/below"):
        fill(tmp_path / name, a="text")
        assert read(tmp_path / name, "a") is None
    assert os.listdir(tmp_path / "elsewhere") == []
    assert (tmp_path / "file").read_text() == "mine"


def test_a_read_only_cache_is_still_read(tmp_path, monkeypatch):
    fill(tmp_path, a="text")
    connect = sqlite3.connect
    # File modes don't bind root, so the database is opened as they would have it.
    monkeypatch.setattr(sqlite3, "connect", lambda p, **_: connect(f"file:{p}?mode=ro", uri=True))
    with closing(Store(tmp_path)) as store:
        store.put("b", "stamp", "more")
        store.commit()
        assert (store.get("a", "stamp"), store.get("b", "stamp")) == ("text", None)


def test_a_locked_cache_misses_and_survives(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_SECONDS_TO_WAIT", 0.01)
    fill(tmp_path, a="text")
    with closing(sqlite3.connect(tmp_path / "cache.sqlite")) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        fill(tmp_path, b="more")
        assert read(tmp_path, "a") is None
    assert read(tmp_path, "a") == "text"


WRITER = """
import os, sys
from pathlib import Path
from pagelint.source.cache import Store
store = Store(Path(sys.argv[1]))
for n in range(20):
    store.put(f"{sys.argv[2]}{n}", "stamp", str(n))
    store.commit()
store.put("late", "stamp", "text")
os._exit(0)
"""


def test_concurrent_runs_that_end_abruptly_keep_what_they_committed(tmp_path):
    runs = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, name]) for name in "abc"]
    assert [run.wait() for run in runs] == [0, 0, 0]
    found = {read(tmp_path, f"{name}19") for name in "abc"}
    assert found - {None} == {"19"}


def test_the_stamp_follows_the_code(tmp_path, monkeypatch):
    (tmp_path / "source").mkdir()
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "source" / "cache.py"))
    monkeypatch.setattr(cache, "_code_digests", cache._code_digests.__wrapped__)
    stamp = code_stamp.__wrapped__
    whole, part = stamp(), stamp("source")
    (tmp_path / "rule.py").write_text("a = 1")
    assert (stamp() == whole, stamp("source") == part) == (False, True)
    (tmp_path / "source" / "text.py").write_text("a = 1")
    assert stamp("source") != part
