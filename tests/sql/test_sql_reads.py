"""What the adapter makes of a SELECT, however it is sent."""

import subprocess
import sys

import pytest
from marks import assert_marks, lint
from sql_probe import actions

from pagelint.flow.events.pages import Page
from pagelint.flow.events.reads import Aggregate, Count, Read
from pagelint.flow.values.query import PARAM, STEP, UNKNOWN_ORDER, Order
from pagelint.run.analysis import analyse
from pagelint.run.job import Job

COUNT = "SELECT COUNT(*) FROM topic WHERE forum_id = "
IMPORTS = "import pandas\nfrom sqlalchemy import bindparam, text\nfrom psycopg import sql\n"


@pytest.mark.parametrize(
    "call",
    [
        f"conn.execute('{COUNT}?', (key,))",
        f"conn.execute('{COUNT}?2 AND open = ?1', (1, key))",
        f"conn.cursor().execute('{COUNT}%s', [key])",
        f"conn.execute('{COUNT}%(key)s', {{'key': key}})",
        f"conn.execute('{COUNT}:key', dict(key=key))",
        f"conn.execute('{COUNT}:1', [key])",
        f"conn.execute('{COUNT}@key', {{'key': key}})",
        f"conn.execute(f'{COUNT}{{key}}')",
        f"conn.execute(f\"{COUNT}'{{key}}'\")",
        f"conn.execute('{COUNT}' + str(key))",
        f"conn.execute('{COUNT}%d' % key)",
        f"conn.execute('{COUNT}{{}}'.format(key))",
        f"conn.execute(sql.SQL('{COUNT}{{}}').format(sql.Literal(key)))",
        f"conn.execute(text('{COUNT}:key'), {{'key': key}})",
        f"conn.scalar(text('{COUNT}:key').bindparams(key=key))",
        f"conn.scalar(text('{COUNT}:key').bindparams(bindparam('key', key)))",
        f"conn.exec_driver_sql('{COUNT}?', (key,))",
        f"await conn.fetchval('{COUNT}$1::int', key)",
        f"await conn.fetchrow('{COUNT}$2 AND open = $1', True, key)",
        f"await conn.fetch_val(query='{COUNT}:key', values={{'key': key}})",
        f"conn.execute_sql('{COUNT}?', params=(key,))",
        f"await conn.execute_query('{COUNT}?', [key])",
        f"pandas.read_sql('{COUNT}?', conn, params=[key])",
    ],
)
def test_the_loops_item_is_seen_in_every_placeholder(call):
    program = IMPORTS + "async def f(conn, keys, key):\n    for {} in keys:\n        "
    assert_marks(program.format("key") + call + "  # expect: PGL101", "PGL101")
    assert_marks(program.format("_") + call, "PGL101")


def test_cursors_give_the_rows_of_their_last_statement():
    assert_marks(
        """
        import contextlib, sqlite3

        shared = sqlite3.connect("db").cursor()
        TOTAL = "SELECT COUNT(*) FROM topic WHERE title = ?"

        def with_block(connection):
            with connection.cursor() as handle:
                handle.execute("SELECT name FROM forum")
                for (name,) in handle.fetchall():
                    handle.execute(TOTAL, [name])  # expect: PGL101

        def of_the_module(conn):
            shared.execute("SELECT name FROM forum")
            return [conn.execute(TOTAL, row) for row in shared]  # expect: PGL101

        async def as_a_context(db):
            async with db.execute("SELECT name FROM forum") as found:
                async for row in found:
                    await db.execute(TOTAL, row)  # expect: PGL101

        def closed_after(conn):
            with contextlib.closing(conn.cursor()) as handle:
                handle.execute("SELECT name FROM forum")
                return [conn.execute(TOTAL, row) for row in handle]  # expect: PGL101

        def of_tables(conn):
            for (name,) in conn.execute("SELECT name FROM sqlite_master"):
                conn.execute(f"SELECT COUNT(*) FROM {name}")

        def forgotten(cur, other):
            cur.execute("SELECT name FROM forum")
            cur.execute(other)
            for row in cur.fetchall():
                cur.execute(TOTAL, row)

        class Store:
            def rows(self, sql, *values):
                self.cursor.execute(sql, values)
                return self.cursor.fetchall()

            def overview(self):
                for row in self.rows("SELECT name FROM forum"):
                    self.rows(TOTAL, row[0])  # expect: PGL101
        """,
        "PGL101",
    )


def test_what_becomes_of_the_result():
    assert_marks(
        """
        def any_topic(cur):
            cur.execute("SELECT COUNT(*) FROM topic")
            return cur.fetchone()[0] > 0  # expect: PGL106

        def by_name(cur):
            cur.execute("SELECT COUNT(*) AS n FROM topic")
            return cur.fetchone()["n"] == 0  # expect: PGL106

        def number(cur):
            cur.execute("SELECT COUNT(*) FROM topic")
            return cur.fetchone()[0]

        def any_title(conn):
            return conn.execute("SELECT COUNT(title) FROM topic").fetchone()[0] > 0

        def loaded(conn):
            return len(conn.execute("SELECT * FROM topic").fetchall())  # expect: PGL105

        def used(conn):
            rows = conn.execute("SELECT * FROM topic").fetchall()
            return len(rows), rows
        """,
        "PGL105,PGL106",
    )


@pytest.mark.parametrize(
    ("sql", "order"),
    [
        ("SELECT COUNT(*) FROM t ORDER BY a", "invalid"),
        ("SELECT COUNT(*) AS n FROM t ORDER BY n", ""),
        ("SELECT COUNT(*) FROM (SELECT * FROM t ORDER BY a) s", "sent"),
        ("SELECT COUNT(*) FROM (SELECT * FROM t ORDER BY a LIMIT 9) s", "sent"),
        ("WITH s AS (SELECT * FROM t ORDER BY a) SELECT COUNT(*) FROM s", "sent"),
        ("SELECT COUNT(*) FROM (SELECT * FROM t ORDER BY a LIMIT 9) s WHERE b", ""),
        ("SELECT COUNT(*), SUM(b) FROM (SELECT * FROM t ORDER BY a LIMIT 9) s", ""),
        ("SELECT COUNT(*) FROM (SELECT RANK() OVER (ORDER BY a) FROM t) s", ""),
    ],
)
def test_the_order_of_a_count(sql, order):
    (count,) = actions(f"def f(c):\n    c.execute({sql!r})", Count)
    assert (count.order, count.query.model) == (order, "?t")


def test_grouped_counts_and_windows_are_reads():
    for sql in ("SELECT a, COUNT(*) FROM t GROUP BY a", "SELECT a, COUNT(*) OVER () FROM t"):
        found = actions(f"def f(c, xs):\n    for x in xs: c.execute({sql!r})")
        assert [type(action) for action in found if type(action) is not Aggregate] == [Read]


@pytest.mark.parametrize(
    ("dialect", "tail", "values"),
    [
        ("postgres", "LIMIT %s OFFSET %s", "size, start"),
        ("postgres", "OFFSET %s ROWS FETCH NEXT %s ROWS ONLY", "start, size"),
        ("postgres", "LIMIT %s OFFSET (%s - 1) * 20", "size, start"),
        ("mysql", "LIMIT %s, %s # a page", "start, size"),
        ("sqlite", "LIMIT ?, ?", "start, size"),
    ],
)
def test_limit_and_offset(dialect, tail, values):
    code = f"""
    def f(c, size):
        for start in range(0, 100, 10):
            c.execute("SELECT * FROM `t` ORDER BY a DESC, id {tail}", ({values}))
    """
    (page,) = actions(code, Page, dialect)
    assert (page.query.limit.flags, page.query.offset.flags) == (PARAM, STEP)
    assert page.query.order == (Order("a", True), Order("id"))


def test_a_page_keeps_its_values_when_conditions_come_and_go():
    code = """
    def f(c, a, b, d, start):
        sql, values = "SELECT * FROM t WHERE 1=1", []
        if a:
            sql += " AND a = ?"
            values.append(a)
        if b:
            sql += " AND b = ?"
            values.append(b)
        if d:
            sql += " AND d"
        c.execute(f"{sql} ORDER BY id LIMIT ? OFFSET ?", values + [10, start])
    """
    found = {(p.query.limit.constant, p.query.offset.flags) for p in actions(code, Page)}
    assert found == {(10, PARAM)}


def test_a_piece_out_of_sight_may_hold_any_clause():
    (page,) = actions("def f(c, x):\n    c.execute(f'SELECT * FROM t {x} LIMIT 5 OFFSET 9')", Page)
    assert page.query.opaque and page.query.order == UNKNOWN_ORDER


def test_what_only_looks_like_a_placeholder():
    sql = "SELECT a[1:n], b::text FROM t WHERE d ? 'k' AND e LIKE '%s?:x' /* ? */ LIMIT %s"
    (page,) = actions(f"def f(c):\n    c.execute({sql!r}, [7])", Page)
    assert page.query.limit.constant == 7


DJANGO = """
from django.db import connection, models

class Forum(models.Model):
    pass

class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")
"""


def test_tables_are_the_projects_models():
    code = """
def by_table(ids):
    for key in ids:
        connection.cursor().execute(  # expect: PGL101
            f"SELECT COUNT(*) FROM {Topic._meta.db_table} WHERE FORUM_ID = %s", [key]
        )

def raw_rows():
    forums = Forum.objects.raw("SELECT * FROM app_forum")
    return [forum.topics.count() for forum in forums]  # expect: PGL101

def subquery(forums):
    for forum in Forum.objects.all():
        models.expressions.RawSQL("SELECT COUNT(*) FROM app_topic WHERE forum_id = %s", [forum.pk])
"""
    findings = assert_marks({"app/models.py": DJANGO + code}, "PGL101")
    assert all("`Topic` rows" in finding.message for finding in findings)


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT FROM WHERE (", "syntax error"),
        ("SELECT " + "(" * 5000 + "1" + ")" * 5000, "tokens"),
        ("SELECT " + "(" * 31 + "1" + ")" * 31, "nested more than 30"),
        ("SELECT '" + "a" * 60_000 + "'", "longer than"),
        ("SELECT 1 FROM t" + " JOIN t" * 60 + " ON", "syntax error"),
    ],
    ids=lambda text: text[:20],
)
def test_unreadable_sql_is_only_a_note(sql, reason, capsys, caplog):
    notes = []
    files = {"a.py": f"def f(c):\n    c.execute({sql!r})".encode()}
    assert analyse(Job(files, frozenset({"PGL001", "PGL101"}), note=notes.append)) == []
    (note,) = [note for note in notes if "SQL" in note]
    assert note.startswith("a.py:2: SQL passed over") and reason in note
    assert capsys.readouterr() == ("", "") and not caplog.records


def test_sqlglot_is_not_imported_for_ddl_or_other_strings():
    code = "def f(c):\n c.execute('CREATE TABLE t (a)')\n c.execute('PRAGMA x')\n print('SELECT 1')"
    script = f"""
import sys
from pagelint.run.analysis import analyse
from pagelint.run.job import Job
analyse(Job({{"a.py": {code.encode()!r}}}, frozenset({{"PGL101"}})))
print("sqlglot" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "False\n", done.stderr


def test_other_strings_are_left_alone():
    code = "def f(c):\n    for x in c.execute('SELECT id FROM a'): c.execute(f'count {x}')"
    assert lint(code, "PGL101") == []
    assert lint(code.replace("count", "SELECT count(*) FROM b WHERE a_id ="), "PGL101")
