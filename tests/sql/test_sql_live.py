"""Verdicts and shown SQL, held against what a real database is sent and gives."""

import re

import pytest
from live import running
from marks import lint
from pasting import paste

DDL = """
CREATE TABLE forum (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE topic (id INTEGER PRIMARY KEY, forum_id INTEGER REFERENCES forum (id), views INTEGER);
CREATE TABLE member (id INTEGER PRIMARY KEY, forum_id INTEGER REFERENCES forum (id));
"""


def quoted(finding):
    return re.search("as in `(.*?)`", finding.help)[1]


def project(body):
    code = f"DDL = {DDL!r}\n\ndef f(conn, cursor):\n    " + body.replace("\n", "\n    ")
    return {"app/code.py": code, "app/schema.sql": DDL}


def seed(conn, forums, first=0):
    for n in range(first, forums):
        conn.execute("INSERT INTO forum VALUES (?, ?)", (n, f"f{n}"))
        for k in range(n):
            conn.execute("INSERT INTO topic VALUES (?, ?, ?)", (n * 10 + k, n, k % 3))
        for k in range(2):
            conn.execute("INSERT INTO member VALUES (?, ?)", (n * 10 + k, n))


def findings(files, select):
    return lint(files["app/code.py"], select)


def rows(live, sql, *values):
    return live.run(lambda conn: conn.execute(sql, *values).fetchall()).result


LOOPS = [
    "for key, _ in conn.execute('SELECT id, name FROM forum'):\n    {}",
    "cursor.execute('SELECT id FROM forum')\nfor (key,) in cursor.fetchall():\n    {}",
    "cursor.execute('SELECT id FROM forum')\nwhile row := cursor.fetchone():\n"
    "    key = row[0]\n    {}",
    "cursor.execute('SELECT id FROM forum')\nwhile part := cursor.fetchmany(2):\n"
    "    for (key,) in part:\n        {}",
    "for key in (1, 2):\n    {}",
    "for (key,) in conn.execute('SELECT id FROM forum'):\n    {}\n    break",
    "for (key,) in conn.execute('SELECT MAX(id) FROM forum'):\n    {}",
]
STATEMENTS = [
    "SELECT COUNT(*) FROM topic WHERE forum_id = ?",
    "SELECT (SELECT COUNT(id) FROM topic WHERE forum_id = ?)",
    "SELECT SUM(views) FROM topic WHERE forum_id = ?",
    "SELECT EXISTS (SELECT 1 FROM topic WHERE forum_id = ?)",
]


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("statement", STATEMENTS)
def test_per_row_rules_fire_exactly_when_statements_grow(loop, statement):
    files = project(loop.format(f"conn.execute({statement!r}, [key]).fetchone()"))
    with running("sql", files) as live:
        live.run(seed, 2)
        few = live.run("app.code.f").sql.count(statement)
        live.run(seed, 6, 2)
        grows = live.run("app.code.f").sql.count(statement) > few
    expected = ["PGL101" if "COUNT" in statement else "PGL109"] if grows else []
    assert [finding.code for finding in findings(files, "PGL101,PGL109")] == expected


@pytest.mark.parametrize(
    ("code", "selected"), [("PGL101", "COUNT(*), SUM(t.views)"), ("PGL109", "t.id")]
)
def test_the_quoted_statement_serves_all_rows(code, selected):
    sql = f"SELECT {selected} FROM topic t WHERE t.forum_id=? AND views > 0"
    files = project(
        "return [(key, *row) for (key,) in conn.execute('SELECT id FROM forum').fetchall()\n"
        f"        for row in conn.execute({sql!r}, [key]) if row[0]]"
    )
    (finding,) = findings(files, code)
    assert finding.fix is None
    with running("sql", files) as live:
        live.run(seed, 5)
        shown = rows(live, quoted(finding).replace("...", "?, ?, ?, ?"), [0, 1, 2, 3, 4])
        assert sorted(shown) == sorted(live.run("app.code.f").result) != []


@pytest.mark.parametrize(
    ("code", "sql", "use"),
    [
        ("PGL102", "SELECT COUNT(*) FROM (SELECT id FROM topic ORDER BY views) s", "{}[0][0]"),
        ("PGL102", "SELECT COUNT(*) FROM (SELECT id FROM topic ORDER BY 1 LIMIT 4) s", "{}[0][0]"),
        ("PGL105", "SELECT id, views FROM topic WHERE views > 0 ORDER BY id", "len({})"),
        ("PGL105", "SELECT DISTINCT views FROM topic", "len({})"),
        ("PGL105", "SELECT id FROM topic WHERE views > 7", "len({}) > 0"),
        ("PGL106", "SELECT COUNT(*) FROM topic WHERE views > 1", "{}[0][0] > 0"),
        ("PGL106", "SELECT COUNT(*) FROM topic WHERE views > 7", "{}[0][0] > 0"),
    ],
)
def test_the_shown_statement_gives_the_same_answer(code, sql, use):
    files = project("return " + use.format(f"conn.execute({sql!r}).fetchall()"))
    (finding,) = findings(files, code)
    assert (finding.fix is None) == (code == "PGL105")
    with running("sql", files) as live:
        live.run(seed, 5)
        before = live.run("app.code.f").result
        if finding.fix is None:
            assert rows(live, quoted(finding)) == [(before,)]
            return
    changed = paste(files, finding.fix.code)
    assert findings(changed, code) == []
    with running("sql", changed) as live:
        live.run(seed, 5)
        assert live.run("app.code.f").result == before


@pytest.mark.parametrize(("least", "found"), [(0, 0), (1, 1)])
def test_a_repeated_row_changes_no_test_against_zero(least, found):
    sql = (
        f"SELECT COUNT(t.id) > {least} FROM forum f LEFT JOIN topic t ON t.forum_id = f.id "
        "LEFT JOIN member m ON m.forum_id = f.id GROUP BY f.id"
    )
    assert len(findings(project(f"return conn.execute({sql!r}).fetchall()"), "PGL108")) == found


@pytest.mark.parametrize("argument", ["t.id", "DISTINCT t.id"])
@pytest.mark.parametrize("second", ["", "LEFT JOIN member m ON m.forum_id = f.id"])
def test_pgl108_fires_exactly_when_the_count_is_wrong(argument, second):
    sql = (
        f"SELECT COUNT({argument}) AS topics FROM forum f LEFT JOIN topic t ON t.forum_id = f.id "
        f"{second} GROUP BY f.id ORDER BY f.id"
    )
    files = project(f"return conn.execute({sql!r}).fetchall()")
    found, truth = findings(files, "PGL108"), [(0,), (1,), (2,), (3,)]
    with running("sql", files) as live:
        live.run(seed, 4)
        assert len(found) == (live.run("app.code.f").result != truth)
        for finding in found:
            assert re.search(r"AS topics$", quoted(finding))
            assert rows(live, f"SELECT {quoted(finding)} FROM forum ORDER BY id") == truth
