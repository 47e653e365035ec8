"""`pagelint sizes` on real databases. .ci/postgres and .ci/mariadb start the servers."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest
from live import database

from pagelint.cli import main
from pagelint.cli.statistics import QUERIES

MARIADB = os.environ.get("PAGELINT_TEST_MARIADB", "")
on_postgres = pytest.mark.skipif(not database.ON_POSTGRES, reason="needs PostgreSQL")
on_mariadb = pytest.mark.skipif(not MARIADB, reason="needs MariaDB")
SECRET = "hunter2-in-a-row"
# 200 forums and 20,000 topics, of which the first forum has 10,000 and each other about 50.
TABLES = f"""
CREATE TABLE digit (n int PRIMARY KEY);
INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
CREATE VIEW numbers AS SELECT a.n + 10 * b.n + 100 * c.n + 1000 * d.n + 10000 * e.n AS n
  FROM digit a, digit b, digit c, digit d, digit e WHERE e.n < 2;
CREATE TABLE forum (id int PRIMARY KEY);
CREATE TABLE topic (id int PRIMARY KEY, home int, title text,
  FOREIGN KEY (home) REFERENCES forum (id));
INSERT INTO forum SELECT n FROM numbers WHERE n < 200;
INSERT INTO topic SELECT n, CASE WHEN n < 10000 THEN 0 ELSE 1 + n % 199 END, '{SECRET}' FROM numbers
"""


@dataclass
class Done:
    status: int
    out: str
    err: str
    tables: dict | None


@pytest.fixture
def sizes(tmp_path, monkeypatch, capsys):
    (tmp_path / "pyproject.toml").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DATABASE_URL", raising=False)

    def run(*arguments):
        status, file = main(["sizes", *arguments]), tmp_path / "pagelint-sizes.json"
        tables = json.loads(file.read_text())["tables"] if file.exists() else None
        return Done(status, *capsys.readouterr(), tables)

    return run


def on_sqlite(script):
    with closing(sqlite3.connect("my data.db")) as connection:
        connection.executescript(script)
    return "sqlite:///my%20data.db"


def run_on_postgres(script):
    import psycopg

    with psycopg.connect(database.url(), autocommit=True) as connection:
        for statement in script.split(";"):
            cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture
def postgres():
    database.empty()
    run_on_postgres(f"{TABLES}; ANALYZE")
    return database.url()


@contextmanager
def mariadb_cursor():
    import pymysql

    parts = urlsplit(MARIADB)
    login = {"user": parts.username, "password": parts.password or "", "autocommit": True}
    with closing(pymysql.connect(host=parts.hostname, port=parts.port, **login)) as connection:
        yield connection.cursor()


@pytest.fixture
def mariadb():
    name = f"pagelint_{os.urandom(6).hex()}"
    with mariadb_cursor() as cursor:
        script = f"CREATE DATABASE {name}; USE {name}; {TABLES}; ANALYZE TABLE digit, forum, topic"
        for statement in script.split(";"):
            cursor.execute(statement)
        yield f"{MARIADB}/{name}", cursor
        cursor.execute(f"DROP DATABASE {name}")


EXACT = {
    "digit": {"rows": 10},
    "forum": {"rows": 200},
    "topic": {"rows": 20_000, "per_parent": {"home": {"typical": 100, "largest": 10_000}}},
}


def test_sqlite_is_counted_and_left_as_it_was(sizes, tmp_path):
    url = on_sqlite(TABLES)
    before = (tmp_path / "my data.db").read_bytes()
    done = sizes(url)
    assert (done.status, done.tables, done.err) == (0, EXACT, "")
    assert done.out == "pagelint-sizes.json now has 3 tables, 1 with 10,000 rows or more.\n"
    assert (tmp_path / "my data.db").read_bytes() == before


def test_the_url_comes_from_the_environment_and_the_file_goes_to_the_root(
    sizes, tmp_path, monkeypatch
):
    on_sqlite('CREATE TABLE "a""b" ("c d_id" int); INSERT INTO "a""b" VALUES (1), (1), (NULL)')
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path / "inner")
    monkeypatch.setenv("DATABASE_URL", f"sqlite+aiosqlite:///{tmp_path}/my data.db")
    done = sizes()
    keys = {"c d_id": {"typical": 2, "largest": 2}}
    assert done.tables == {'a"b': {"rows": 3, "per_parent": keys}}
    assert "development database" in done.err


def test_the_file_changes_only_when_a_table_has_changed_much(sizes, tmp_path):
    by_hand = {"version": 1, "tables": {"elsewhere": 123}}
    (tmp_path / "pagelint-sizes.json").write_text(json.dumps(by_hand))
    url = on_sqlite(TABLES)
    assert sizes(url).tables == {"elsewhere": {"rows": 123}, **EXACT}
    on_sqlite("INSERT INTO forum SELECT n FROM numbers WHERE n BETWEEN 200 AND 270")
    assert "still has" in sizes(url).out
    on_sqlite("INSERT INTO forum SELECT n FROM numbers WHERE n BETWEEN 271 AND 420")
    assert sizes(url).tables["forum"] == {"rows": 400}


@on_postgres
def test_postgres_gives_the_largest_parent_and_scans_nothing(sizes, postgres):
    import psycopg

    with psycopg.connect(postgres) as connection:
        connection.execute(QUERIES["postgres"])
        scans = "SELECT sum(seq_scan + coalesce(idx_scan, 0)) FROM pg_stat_xact_user_tables"
        assert connection.execute(scans).fetchone() == (0,)
    done = sizes(postgres.replace("postgresql:", "postgresql+asyncpg:"))
    assert (done.status, done.tables) == (0, EXACT)


@on_postgres
def test_postgres_schemas_partitions_and_missing_statistics(sizes, postgres):
    off = "WITH (autovacuum_enabled = false)"
    run_on_postgres(f"""
        DROP SCHEMA IF EXISTS audit CASCADE; CREATE SCHEMA audit;
        CREATE TABLE audit.event (n int, topic_id int) PARTITION BY RANGE (n);
        CREATE TABLE audit.early PARTITION OF audit.event FOR VALUES FROM (0) TO (5000);
        CREATE TABLE audit.late PARTITION OF audit.event DEFAULT;
        INSERT INTO audit.event SELECT n, n % 4 FROM numbers; ANALYZE audit.event;
        CREATE TABLE unseen {off} AS SELECT n FROM numbers;
        CREATE TABLE outgrown {off} AS SELECT n FROM digit; ANALYZE outgrown""")
    flush = "SELECT pg_stat_force_next_flush(); SELECT 1"
    run_on_postgres(f"INSERT INTO outgrown SELECT n FROM numbers; {flush}")
    done = sizes(postgres)
    run_on_postgres("DROP SCHEMA audit CASCADE")
    assert done.tables.keys() == {*EXACT, "audit.event", "outgrown"}
    assert done.tables["audit.event"]["per_parent"]["topic_id"]["largest"] == 5000
    assert done.tables["outgrown"] == {"rows": 20_000}
    assert "no statistics for unseen;" in done.err
    assert "stale statistics for outgrown;" in done.err


@on_postgres
@pytest.mark.parametrize("style", [[], ["-At"], ["--csv"], ["-x", "-e"]])
def test_an_operator_runs_the_sql_with_psql(sizes, postgres, tmp_path, style):
    sql = sizes("--print-sql", "postgres").out
    result = subprocess.check_output([shutil.which("psql"), *style, postgres], input=sql.encode())
    assert SECRET.encode() not in result
    (tmp_path / "result.txt").write_bytes(b"\xef\xbb\xbf" + result.replace(b"\n", b"\r\n"))
    assert sizes("--from", "result.txt").tables == EXACT


@on_postgres
def test_postgres_gives_up_on_a_locked_table(sizes, postgres):
    import psycopg

    run_on_postgres("CREATE TABLE busy (n int)")
    with psycopg.connect(postgres) as connection:
        connection.execute("LOCK TABLE busy")
        done = sizes(postgres, "--timeout", "0.3")
    assert (done.status, done.tables) == (2, None)
    assert "no answer in 0.3 s" in done.err


def assert_near(tables):
    """InnoDB's figures are estimates."""
    assert tables.keys() == EXACT.keys()
    assert tables["forum"] == EXACT["forum"]
    assert 10_000 <= tables["topic"]["rows"] <= 30_000
    assert tables["topic"]["per_parent"]["home"].keys() == {"typical"}
    assert 70 <= tables["topic"]["per_parent"]["home"]["typical"] <= 140


@on_mariadb
def test_mariadb_is_read_without_a_scan(sizes, mariadb):
    url, cursor = mariadb
    cursor.execute("SET GLOBAL userstat = 1")
    done = sizes(url.replace("mysql:", "mariadb+pymysql:") + "?charset=utf8mb4")
    assert (done.status, done.err) == (0, "")
    assert_near(done.tables)
    read = "SELECT * FROM information_schema.table_statistics WHERE table_schema = DATABASE()"
    assert cursor.execute(read) == 0
    cursor.execute("SELECT MAX(title) FROM topic")
    assert cursor.execute(read) == 1
    cursor.execute("SET GLOBAL userstat = 0")


@on_mariadb
def test_mariadb_says_when_statistics_are_stale(sizes, mariadb):
    url, cursor = mariadb
    cursor.execute("CREATE TABLE outgrown (n int PRIMARY KEY) STATS_AUTO_RECALC=0")
    cursor.execute("INSERT INTO outgrown SELECT n FROM numbers")
    assert "stale statistics for outgrown;" in sizes(url).err


@on_mariadb
@pytest.mark.parametrize("style", ["--table", "--batch"])
def test_an_operator_runs_the_sql_with_mariadb(sizes, mariadb, tmp_path, style):
    parts, sql = urlsplit(mariadb[0]), sizes("--print-sql", "mysql").out
    login = [f"-h{parts.hostname}", f"-P{parts.port}", f"-u{parts.username}", parts.path[1:]]
    result = subprocess.check_output(["mariadb", style, *login], input=sql.encode())
    (tmp_path / "result.txt").write_bytes(result)
    assert_near(sizes("--from", "result.txt").tables)


@on_mariadb
def test_mariadb_refuses_a_wrong_password_without_showing_it(sizes, mariadb):
    done = sizes(mariadb[0].replace("@", f":{SECRET}@"))
    assert (done.status, done.tables) == (2, None)
    assert "Access denied" in done.err
    assert SECRET not in done.err


@pytest.fixture
def mute_server():
    """The address of a socket that accepts connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("postgres://u:SECRET@SERVER/d", "no answer in 0.2 s"),
        ("mysql://u:SECRET@SERVER/d", "no answer in 0.2 s"),
        ("postgres://u:SECRET%zz@SERVER/d", "cannot be read"),
        ("postgres://u@SERVER/d?password=SECRET%zz", "cannot be read"),
        ("postgres://u:a/SECRET@SERVER/d", "percent-encode"),
        ("mysql://u:SECRET#a@SERVER/d", "percent-encode"),
        ("mysql://u:SECRET?a@SERVER/d", "percent-encode"),
        ("mysql://u:[SECRET@SERVER/d", "percent-encode"),
        ("mysql://u:SECRET@SERVER", "names no database"),
        ("mysql://u:SECRET@SERVER/d?ssl-mode=REQUIRED", "may only have the options"),
        ("oracle://u:SECRET@SERVER/d", "must be postgresql://"),
        ("password=SECRET", "must be postgresql://"),
        ("postgres://u:SECRET@SERVER/d mysql://u:SECRET@SERVER/d", "give one URL"),
        ("--from postgres://u:SECRET@SERVER/d", "takes a file"),
        ("sqlite:///absent.db", "there is no SQLite file absent.db"),
        ("sqlite:///words.txt", "not a database"),
        ("--from words.txt", "no table with a size"),
        ("--from cut.txt", "line 2 of the result is cut short"),
        ("--from wide.txt", "must be saved as UTF-8"),
        ("--print-sql sqlite", "read directly"),
        ("sqlite:///words.txt --timeout nan", "number of seconds"),
        ("", "set DATABASE_URL"),
    ],
)
def test_a_refusal_names_its_cause_and_no_password(sizes, mute_server, tmp_path, arguments, cause):
    (tmp_path / "words.txt").write_text("ERROR: permission denied\n" * 9)
    (tmp_path / "cut.txt").write_text("size\npagelint;topic;20000;fre")
    (tmp_path / "wide.txt").write_text("pagelint;a;1;fresh;-;-;-;end", encoding="utf-16")
    given = arguments.replace("SECRET", SECRET).replace("SERVER", mute_server).split()
    done = sizes("--timeout", "0.2", *given)
    assert (done.status, done.tables, done.out) == (2, None, "")
    assert cause in done.err
    assert SECRET not in done.err


@pytest.mark.parametrize(("extra", "driver"), [("postgres", "psycopg"), ("mysql", "pymysql")])
def test_a_missing_driver_names_its_extra(sizes, mute_server, monkeypatch, extra, driver):
    monkeypatch.setitem(sys.modules, driver, None)
    done = sizes(f"{extra}://u@{mute_server}/d")
    assert done.status == 2
    assert f"pip install 'pagelint[{extra}]'" in done.err
