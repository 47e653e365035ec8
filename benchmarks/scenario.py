"""Runs one side of a scenario of database.py on the real ORM. Each side needs its own process."""

import ast
import importlib
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from unittest import mock

import django
import psycopg
import sqlalchemy
from django.apps import apps
from django.conf import settings
from django.db import connection
from django.db.backends.signals import connection_created
from django.db.migrations.state import ProjectState
from django.test import RequestFactory
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy.orm import Session

# A side is timed this often, unless that takes longer than the seconds below.
RUNS, SECONDS = 15, 2
STATEMENTS = ("SELECT", "INSERT", "UPDATE", "DELETE", "WITH")


class Plans:
    """While `seen` is a list, each statement is first run under EXPLAIN ANALYZE and undone."""

    seen = None

    def explain(self, raw, sql, parameters):
        if self.seen is not None and sql.lstrip().startswith(STATEMENTS):
            with raw.transaction(force_rollback=True), psycopg.ClientCursor(raw) as cursor:
                options = "ANALYZE, TIMING OFF, FORMAT JSON"
                cursor.execute(f"EXPLAIN ({options}) {sql}", parameters or None)
                self.seen.append(cursor.fetchone()[0][0]["Plan"])

    def on_django(self, send, sql, parameters, many, context):
        self.explain(context["connection"].connection, sql, parameters)
        return send(sql, parameters, many, context)

    def on_sqlalchemy(self, _, cursor, sql, parameters, context, many):
        self.explain(cursor.connection, sql, parameters)


def scans(plan):
    """The nodes that read a table. A bitmap's index scan is counted in its heap scan."""
    if "Relation Name" in plan and plan["Node Type"] != "ModifyTable":
        yield plan
    for child in plan.get("Plans", ()):
        yield from scans(child)


def examined(node):
    # Each is an average over the node's loops.
    rows = ("Actual Rows", "Rows Removed by Filter", "Rows Removed by Index Recheck")
    return round(sum(node.get(key, 0) for key in rows) * node["Actual Loops"])


def work_of(plans):
    nodes = [node for plan in plans for node in scans(plan)]
    return {
        "queries": len(plans),
        "examined": sum(map(examined, nodes)),
        "returned": round(sum(plan["Actual Rows"] for plan in plans)),
        # Only an index-only scan reports them: any other visits the table for every row.
        "heap_fetches": sum(node.get("Heap Fetches", examined(node)) for node in nodes),
    }


def compiled(code):
    """A function that runs the code in a namespace and gives its last expression's value."""
    body = ast.parse(code).body
    last = body.pop().value if body and isinstance(body[-1], ast.Expr) else None
    statements = compile(ast.Module(body, []), "<scenario>", "exec")
    value = compile(ast.Expression(last) if last else "None", "<scenario>", "eval")

    def run(names):
        exec(statements, names)
        return eval(value, names)

    return run


def execute(sql, *parameters):
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters or None)
        return cursor.fetchone()[0] if cursor.description else None


def add_index(model, index):
    with connection.schema_editor() as editor:
        editor.add_index(model, index)


def in_threads(number, function):
    def work(_):
        function()
        connection.close()

    with ThreadPoolExecutor(number) as pool:
        list(pool.map(work, range(number)))


def helpers(names, shown, session):
    return {
        "ProjectState": ProjectState,
        "a_day_ago": lambda: mock.patch("time.time", return_value=time.time() - 86_400),
        "add_index": add_index,
        "apps": apps,
        "connection": connection,
        "execute": execute,
        "get": lambda **query: RequestFactory().get("/", query),
        "in_threads": in_threads,
        "now": datetime(2021, 1, 1, tzinfo=UTC),
        "session": session,
        "shown": shown,
        "shown_value": lambda: compiled(shown)(names),
    }


def start(folder, dsn):
    sys.path.insert(0, str(folder))
    options = conninfo_to_dict(dsn)
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": options.pop("dbname")}
    settings.configure(
        DATABASES={"default": database | {"OPTIONS": options}},
        DEFAULT_AUTO_FIELD="django.db.models.AutoField",
        INSTALLED_APPS=["app"],
        TIME_ZONE="UTC",
    )
    django.setup()


def seed(folder, dsn, statements):
    start(folder, dsn)
    for model in apps.get_models():
        with connection.schema_editor() as editor:
            editor.create_model(model)
        execute(f"ALTER TABLE {model._meta.db_table} SET (autovacuum_enabled = false)")
    for statement in statements:
        execute(statement)


def measure(folder, dsn, scenario, shown):
    """The figures at each of the scenario's depths. `shown` is None before the fix."""
    start(folder, dsn)
    plans = Plans()

    def watch(connection, **_):
        connection.execute_wrappers[:] = [plans.on_django]

    connection_created.connect(watch)
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(dsn))
    sqlalchemy.event.listen(engine, "before_cursor_execute", plans.on_sqlalchemy)
    for model in apps.get_models():
        for index in model._meta.indexes:
            add_index(model, index)
    names = vars(importlib.import_module("app.code"))
    names |= helpers(names, shown, Session(engine))
    compiled(scenario.get("once", ""))(names)
    code = scenario["run"]
    if shown is not None:
        compiled(scenario.get("once_after", ""))(names)
        code = scenario.get("run_after", code)
    prepare, run = compiled(scenario.get("prepare", "")), compiled(code)

    def timed(seen=None):
        prepare(names)
        plans.seen, begun = seen, time.perf_counter()
        value = run(names)
        plans.seen = None
        return value, time.perf_counter() - begun

    figures = []
    for names["depth"] in scenario.get("depths", [None]):
        # The first run meets the data as seeded, so its result is the one that is judged.
        result, _ = timed()
        result = execute(scenario["result"]) if "result" in scenario else result
        right = execute(scenario["right"]) if "right" in scenario else None
        timed(seen := [])
        times = []
        while len(times) < RUNS and sum(times) < SECONDS:
            times.append(timed()[1])
        ms = float(f"{min(times) * 1000:.3g}")
        figures.append(work_of(seen) | {"ms": ms, "result": result, "right": right})
    return figures
