"""PGL301 must fire exactly when a raw write leaves a stored number wrong in real SQLite."""

import sqlite3
from contextlib import closing

import pytest
from marks import assert_marks, lint

TABLES = """
CREATE TABLE game (id INTEGER PRIMARY KEY, move_count INTEGER NOT NULL DEFAULT 0);
CREATE TABLE move (id INTEGER PRIMARY KEY, game_id INT NOT NULL REFERENCES game (id), note TEXT);
"""
UP = "UPDATE game SET move_count = move_count + 1 WHERE id = NEW.game_id;"
DOWN = "UPDATE game SET move_count = move_count - 1 WHERE id = OLD.game_id;"
TRIGGERS = {
    "insert": f"CREATE TRIGGER added AFTER INSERT ON move BEGIN {UP} END;",
    "delete": f"CREATE TRIGGER removed AFTER DELETE ON move BEGIN {DOWN} END;",
    "update": f"CREATE TRIGGER moved AFTER UPDATE OF game_id ON move BEGIN {DOWN} {UP} END;",
}
BY_HAND = """
def play(conn, game):
    conn.execute("INSERT INTO move (game_id) VALUES (?)", [game])
    conn.execute("UPDATE game SET move_count = move_count + 1 WHERE id = ?", [game])

def undo(conn, game, move):
    conn.execute("DELETE FROM move WHERE id = ?", [move])
    conn.execute("UPDATE game SET move_count = move_count - 1 WHERE id = ?", [game])
"""
RECOUNT = "UPDATE game SET move_count = (SELECT COUNT(*) FROM move WHERE game_id = game.id)"
WRITES = [
    "conn.execute('INSERT INTO move (game_id) VALUES (?)', [1])",
    "conn.executemany('INSERT INTO move (game_id) VALUES (?)', [(1,), (2,)])",
    "conn.execute('INSERT OR IGNORE INTO move (game_id) SELECT id FROM game')",
    "conn.execute('INSERT INTO move (game_id) VALUES (1) ON CONFLICT DO UPDATE SET note = 1')",
    "conn.execute('DELETE FROM move WHERE game_id = ?', [1])",
    "conn.executescript('UPDATE move SET note = NULL; DELETE FROM move')",
    "conn.execute('UPDATE move SET game_id = ? WHERE game_id = ?', [2, 1])",
    "conn.execute('UPDATE move SET note = ?', ['good'])",
]


def drifts(code):
    names = {}
    exec(code, names)
    with closing(sqlite3.connect(":memory:")) as conn:
        conn.executescript(names["SCHEMA"])
        conn.executescript("INSERT INTO game (id) VALUES (1), (2)")
        conn.executescript(f"INSERT INTO move (game_id) VALUES (1), (1), (2); {RECOUNT}")
        names["write"](conn)
        stored = conn.execute("SELECT * FROM game").fetchall()
        conn.execute(RECOUNT)
        return stored != conn.execute("SELECT * FROM game").fetchall()


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("recounts", [False, True])
@pytest.mark.parametrize("triggers", ["", "insert", "insert delete", "insert delete update"])
def test_drift(write, recounts, triggers):
    schema = TABLES + "".join(TRIGGERS[name] for name in triggers.split())
    code = f"SCHEMA = {schema!r}\n{'' if triggers else BY_HAND}\ndef write(conn):\n    {write}\n"
    code += f"    conn.execute({RECOUNT!r})\n" * recounts
    row = code.split("\n").index(f"    {write}") + 1
    findings, wrong = lint(code, "PGL301,PGL304"), drifts(code)
    # Where triggers keep the number, the fault is the missing trigger and not the write.
    assert [f.location.row for f in findings if f.code == "PGL301"] == [row] * (
        wrong and not triggers
    )
    if triggers and (wrong or "delete" in triggers):
        assert any(f.code == "PGL304" for f in findings) == wrong


def test_raw_writes_go_around_an_orms_hooks():
    models = """
    from django.db import connection, models
    from django.db.models.signals import post_save
    from django.dispatch import receiver

    class Forum(models.Model):
        topic_count = models.IntegerField(default=0)

    class Topic(models.Model):
        forum = models.ForeignKey(Forum, models.CASCADE)

    @receiver(post_save, sender=Topic)
    def added(instance, created, **others):
        if created:
            forums = Forum.objects.filter(pk=instance.forum_id)
            forums.update(topic_count=models.F("topic_count") + 1)

    def load(rows):
        with connection.cursor() as cursor:
            cursor.executemany("INSERT INTO app_topic VALUES (%s, %s)", rows)  # expect: PGL301

    def copy(cursor, file):
        cursor.copy_expert("COPY app_topic (forum_id) FROM STDIN", file)  # expect: PGL301

    def load_and_recount(cursor, rows):
        cursor.executemany("INSERT INTO app_topic (forum_id) VALUES (%s)", rows)
        cursor.execute('''
            UPDATE app_forum f SET topic_count = s.n
            FROM (SELECT forum_id, COUNT(*) AS n FROM app_topic GROUP BY 1) s
            WHERE s.forum_id = f.id
        ''')
    """
    assert_marks({"app/models.py": models}, "PGL301")


def test_a_sum_done_in_python_is_a_race():
    code = """
def racy(conn, key):
    (n,) = conn.execute("SELECT move_count FROM game WHERE id = ?", [key]).fetchone()
    conn.execute("UPDATE game SET move_count = ? WHERE id = ?", [n + 1, key])  # expect: PGL302

def locked(conn, key):
    (n,) = conn.execute("SELECT move_count FROM game WHERE id = ? FOR UPDATE", [key]).fetchone()
    conn.execute("UPDATE game SET move_count = ? WHERE id = ?", [n + 1, key])

def alone(conn, key):
    conn.execute("BEGIN IMMEDIATE")
    (n,) = conn.execute("SELECT move_count FROM game WHERE id = ?", [key]).fetchone()
    conn.execute("UPDATE game SET move_count = ? WHERE id = ?", [n + 1, key])

def another_row(conn, key, other):
    (n,) = conn.execute("SELECT move_count FROM game WHERE id = ?", [other]).fetchone()
    conn.execute("UPDATE game SET move_count = ? WHERE id = ?", [n + 1, key])
"""
    assert_marks(f"SCHEMA = {TABLES!r}\n{code}", "PGL302")
