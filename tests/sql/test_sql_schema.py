"""DDL in the project's strings, held against what SQLite makes of it."""

import sqlite3
from contextlib import closing
from random import Random

import pytest
from sql_fuzzing import DDL, faults
from sql_probe import actions, machine_for

from pagelint.flow.events.writes import Hook
from pagelint.project.schema import TableIndex


def test_tables_are_what_sqlite_makes():
    script = ";\n".join(DDL)
    schema = machine_for(f"SCHEMA = {script!r}").schema
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(script)
        for table in ("forum", "topic"):
            model = schema.by_table(table)
            columns = connection.execute(f"PRAGMA table_info({table})").fetchall()
            assert [(f.name, f.primary, f.null, f.has_default) for f in model.fields.values()] == [
                (name, pk > 0, not (strict or pk), default is not None)
                for _, name, _, strict, default, pk in columns
            ]
            keys = connection.execute(f"PRAGMA foreign_key_list({table})").fetchall()
            linked = [f for f in model.fields.values() if f.target]
            assert [(schema[f.target].table, f.name, f.on_delete) for f in linked] == [
                (key[2], key[3], key[6]) for key in keys
            ]
    indexes = [(i.fields, i.unique, i.partial) for i in schema.by_table("topic").indexes]
    assert indexes == [(("forum_id", "key"), True, False), (("forum_id", "-id"), True, True)]
    assert schema.by_table("forum").fields["views"].default == 0


def test_ddl_is_found_wherever_it_is_written():
    code = """
    NAME = "two"

    class Store:
        def set_up(self, conn):
            if conn:
                conn.execute("create table one (id serial primary key, " "n int)")
            conn.execute(f"CREATE TABLE {NAME} (a int, KEY by_a (a)) ENGINE=InnoDB")
            conn.execute("CREATE TEMP TABLE scratch (a)")

    def downgrade(op):
        op.execute("CREATE TABLE old (a)")
    """
    schema = machine_for(code).schema
    assert {m.table: list(m.fields) for m in schema.models.values()} == {
        "one": ["id", "n"],
        "two": ["a"],
    }
    assert schema.by_table("two").indexes[0].fields == ("a",)


def test_an_index_joins_an_orms_model():
    code = """
    from sqlalchemy import Column, Integer
    from sqlalchemy.orm import declarative_base

    class Post(declarative_base()):
        __tablename__ = "post"
        id = Column(Integer, primary_key=True)
        rank = Column("position", Integer)

    DDL = '''
        CREATE TABLE post (id int);
        CREATE INDEX CONCURRENTLY i ON public.post USING btree (position, abs(id)) INCLUDE (id)
    '''
    """
    (model,) = machine_for(code).schema.models.values()
    (index,) = model.indexes
    assert index == TableIndex(("rank", ""), False, ("id",), False, index.site)


FUNCTION = """
CREATE OR REPLACE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $body$
DECLARE
    unused int := 0;
BEGIN
    {}
    RETURN NULL;
END
$body$;
"""
TRIGGER = "CREATE TRIGGER t AFTER INSERT OR DELETE OR UPDATE ON topic FOR EACH ROW"
UP = "UPDATE forum SET n = n + 1 WHERE id = NEW.forum_id;"
DOWN = "UPDATE forum SET n = n - 1 WHERE id = OLD.forum_id;"


def signs(code):
    return {
        hook.on: [e.action.sign for e in hook.events if hasattr(e.action, "sign")]
        for hook in actions(code, Hook)
    }


@pytest.mark.parametrize(
    "body",
    [
        f"IF (TG_OP = 'INSERT') THEN {UP} ELSIF TG_OP = 'DELETE' THEN {DOWN}"
        f" ELSE {UP} {DOWN} END IF;",
        f"IF TG_OP IN ('INSERT', 'UPDATE') THEN {UP} END IF;"
        f" IF TG_OP <> 'INSERT' AND OLD.open THEN {DOWN} END IF;",
        f"CASE TG_OP WHEN 'INSERT' THEN {UP} WHEN 'DELETE' THEN {DOWN} ELSE {UP} {DOWN} END CASE;",
    ],
)
def test_a_trigger_function_is_split_by_operation(body):
    files = {
        "app/code.py": f"SQL = '{TRIGGER} EXECUTE FUNCTION keep()'",
        "app/functions.py": f"SQL = {FUNCTION.format(body)!r}",
    }
    assert signs(files) == {("insert",): [1], ("update",): [1, -1], ("delete",): [-1]}


def test_a_trigger_out_of_sight_has_no_events():
    found = signs(f"SQL = '{TRIGGER} EXECUTE PROCEDURE elsewhere()'")
    assert found == {("insert",): [], ("update",): [], ("delete",): []}


def test_a_body_past_the_limit_is_out_of_sight():
    sql = FUNCTION.format("IF a THEN " * 2000 + UP) + f"{TRIGGER} EXECUTE FUNCTION keep()"
    assert signs(f"SQL = {sql!r}") == {("insert",): [], ("update",): [], ("delete",): []}


def test_a_trigger_that_is_put_together():
    code = f"""
    def install(conn):
        conn.execute("CREATE TRIGGER t AFTER INSERT ON {{}} BEGIN {UP} END".format("topic"))
    """
    assert signs(code) == {("insert",): [1]}


def test_a_trigger_is_declared_once_however_it_is_sent():
    files = {
        "app/code.py": "from app.ddl import SQL\ndef install(conn): conn.executescript(SQL + ';')",
        "app/ddl.py": f"SQL = 'CREATE TRIGGER t AFTER INSERT ON topic BEGIN {UP} END'",
    }
    assert signs(files) == {}
    assert signs(files["app/ddl.py"]) == {("insert",): [1]}


@pytest.mark.parametrize("seed", range(3))
def test_seeded_fuzzing(seed):
    assert [(text[:200], fault) for text, fault in faults(Random(seed), 15) if fault] == []
