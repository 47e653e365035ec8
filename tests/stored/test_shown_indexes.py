"""Creates the indexes that the rules show, and asks the database whether they serve."""

import re

import pytest
from live import ON_POSTGRES, database, running
from marks import lint
from stored_live import MODELS, project, seed, sql

PAGES = {
    "django": "def page(start):\n    return list(Catch.objects.filter(trap=1)"
    ".order_by('{django}checked', 'weight')[start : start + 9])",
    "sqlalchemy": "def page(session, start):\n    return session.query(Catch).filter_by(trap_id=1)"
    ".order_by(Catch.checked{method}, Catch.weight).offset(start).limit(9).all()",
    "peewee": "def page(start):\n    return list(Catch.select().where(Catch.trap == 1)"
    ".order_by(Catch.checked{method}, Catch.weight).offset(start).limit(9))",
    "tortoise": "async def page(start):\n    return await Catch.filter(trap_id=1)"
    ".order_by('{django}checked', 'weight').offset(start).limit(9)",
    "sql": "def page(cursor, start):\n    cursor.execute('SELECT * FROM app_catch WHERE trap_id = 1"
    " ORDER BY checked{sql}, weight LIMIT 9 OFFSET %s', [start])",
}
COVERED = """
    class Meta:
        indexes = [models.Index(fields=["trap"], include=["weight"], name="cover")]
"""


def with_index(orm, code):
    """The models with the shown index where it says that it belongs, and any SQL to run."""
    models = MODELS[orm]
    if code.startswith("CREATE"):
        return models, code
    imports, inside, declaration = code.partition("# In Catch.Meta.indexes:\n")
    if not inside:
        return models + code, None
    meta = "    class Meta:\n" if orm == "django" else ""
    return f"{imports}{models}{meta}        indexes = [{declaration.strip()}]\n", None


def plan(live, query):
    if not ON_POSTGRES:
        return str(sql(live, f"EXPLAIN QUERY PLAN {query}"))
    import psycopg

    # The tables are empty, so the planner has to be told to take an index if it can.
    options = "-c enable_seqscan=off -c enable_bitmapscan=off -c enable_sort=off"
    with psycopg.connect(database.url(), options=options) as connection:
        return str(connection.execute(f"EXPLAIN {query}").fetchall())


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("orm", PAGES)
def test_the_index_spares_the_sort(orm, mixed):
    directions = {"django": "-", "method": ".desc()", "sql": " DESC"}
    code = PAGES[orm].format(**{name: text * mixed for name, text in directions.items()})
    (finding,) = lint(project(orm, code), "PGL401")
    models, statement = with_index(orm, finding.fix.code)
    declared = f"\nINDEX = {statement!r}\n" if statement else ""
    assert not lint(project(orm, code, models + declared), "PGL401")

    query = f"SELECT * FROM app_catch WHERE trap_id = 1 ORDER BY checked{' DESC' * mixed}, weight"
    sorts = []
    for given, extra in ((MODELS[orm], None), (models, statement)):
        with running(orm, project(orm, code, given)) as live:
            if extra:
                sql(live, extra)
            sorts.append(bool(re.search("Sort|TEMP B-TREE", plan(live, query))))
    assert sorts == [True, False]


def test_nulls_last_needs_an_index_of_its_own():
    code = (
        "def page(start):\n    order = models.F('weight').desc(nulls_last=True)\n"
        "    return list(Catch.objects.order_by(order)[start : start + 9])"
    )
    (finding,) = lint(project("django", code), "PGL401")
    assert 'models.F("weight").desc(nulls_last=True)' in finding.fix.code
    models, _ = with_index("django", finding.fix.code)
    assert not lint(project("django", code, models), "PGL401")
    if ON_POSTGRES:  # SQLite has no such index
        with running("django", project("django", code, models)) as live:
            assert "Sort" not in plan(
                live, "SELECT * FROM app_catch ORDER BY weight DESC NULLS LAST"
            )


def test_an_include_column_becomes_a_key():
    code = "def find(weight):\n    return Catch.objects.filter(weight=weight).count()"
    (finding,) = lint(project("django", code, MODELS["django"] + COVERED), "PGL402")
    models, _ = with_index("django", finding.fix.code)
    with running("django", project("django", code, models)) as live:
        assert "catch_weight_" in plan(live, "SELECT * FROM app_catch WHERE weight = 3")


def test_the_rollup():
    code = "def job():\n    Catch.objects.update(weight=0)"
    (finding,) = lint(project("django", code, MODELS["django"] + COVERED), "PGL404")
    with running("django", project("django", code)) as live:
        seed(live, [0, 0], [(1, "a", True, 2), (1, "b", True, 3), (2, "a", True, 7)])
        for statement in finding.fix.code.split(";")[:-1]:
            sql(live, statement)
        rows = sql(live, "SELECT trap_id, row_count, weight FROM app_catch_rollup ORDER BY 1")
    assert rows == [(1, 2, 5), (2, 1, 7)]


INHERITED = """
from django.db import models

class Ware(models.Model):
    fired = models.DateTimeField()

class Pot(Ware):
    height_of_the_rim_above_the_foot = models.IntegerField()
    is_sold = models.BooleanField()

def pages(start):
    yield Pot.objects.order_by("-fired", "-id")[start : start + 9]
    yield Pot.objects.order_by("height_of_the_rim_above_the_foot", "id")[start : start + 9]
    yield Pot.objects.order_by("height_of_the_rim_above_the_foot", "is_sold")[start : start + 9]
    yield Pot.objects.order_by("height_of_the_rim_above_the_foot", "-is_sold")[start : start + 9]
"""


def test_indexes_pass_djangos_checks_and_have_distinct_names():
    files, names = {"app/models.py": INHERITED}, set()
    findings = lint(files, "PGL401")
    with running("django", files) as live:
        code = live.module("app.models")
        for finding in findings:
            where, declaration = finding.fix.code.strip().split("\n")
            model, index = (
                getattr(code, re.findall(r"\w+", where)[1]),
                eval(declaration, vars(code)),
            )
            model._meta.indexes = [index]
            assert model._check_indexes(databases=["default"]) == []
            names.add(index.name)
    assert len(names) == len(findings) == 4
