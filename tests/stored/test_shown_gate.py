"""Runs the code that the rules on stored figures show, and the libraries whose keys they judge."""

import time
from datetime import UTC, datetime, timedelta
from textwrap import indent
from types import SimpleNamespace

import pytest
from flask import Flask, request
from flask_caching import Cache
from live import running
from marks import lint
from stored_live import project, seed
from stored_models import django

COUNTS = {
    "django": "Catch.objects.filter(trap_id=trap, family=family).count()",
    "sqlalchemy": "session.execute(select(func.count()).select_from(Catch)"
    ".filter_by(trap_id=trap, family=family)).scalar()",
    "peewee": "Catch.select().where(Catch.trap == trap, Catch.family == family).count()",
    "sql": "cursor.execute(SQL, [trap, family]).fetchone()[0]",
    "tortoise": "await Catch.filter(trap_id=trap, family=family).count()",
}
STORES = {
    "django": ("from django.core.cache import cache as store", "store.set(key, n)"),
    "flask": (
        "from flask import Flask; from flask_caching import Cache\n"
        "store = Cache(Flask('x'), config={'CACHE_TYPE': 'SimpleCache'})",
        "store.set(key, n)",
    ),
    "dictionary": ("store = {}", "store[key] = n"),
    "redis": ("from app.client import connect\nstore = connect()", "store.set(key, n)"),
}
# Like a Redis client, it takes text and numbers alone, and gives bytes.
CLIENT = """
class Client(dict):
    def set(self, key, value, ex=None):
        assert isinstance(value, (str, int))
        self[key] = str(value).encode()

def connect():
    return Client()
"""
SEEN_AS_REDIS = "import redis\ndef connect():\n    return redis.Redis()"
CATCHES = [(1, "moth", True, 1)] * 3 + [(1, "beetle", True, 1)]


@pytest.mark.parametrize(
    ("orm", "store"),
    [
        *((orm, "dictionary") for orm in COUNTS),
        ("django", "django"),
        ("django", "redis"),
        ("sqlalchemy", "flask"),
    ],
)
def test_the_gate_fails_closed(orm, store):
    setup, write = STORES[store]
    setup += "\nSQL = 'SELECT COUNT(*) FROM app_catch WHERE trap_id = %s AND family = %s'"
    parameters = {"sqlalchemy": "session, ", "sql": "cursor, "}.get(orm, "") + "trap, family"
    head = f"{'async ' * (orm == 'tortoise')}def tally({parameters}):\n    key = f'n:{{trap}}'\n"
    wrong = (
        f"{setup}\n{head}    n = store.get(key)\n    if n is None:\n"
        f"        n = {COUNTS[orm]}\n        {write}\n    return int(n)\n"
    )
    (finding,) = lint(project(orm, wrong) | {"app/client.py": SEEN_AS_REDIS}, "PGL501")
    helper, _, use = finding.fix.code.partition("# In tally():\n")
    right = f"{setup}\n{helper}\n{head}{indent(use, '    ')}    return figure\n"
    assert not lint(project(orm, right) | {"app/client.py": SEEN_AS_REDIS}, "PGL501")

    def ask(code):
        with running(orm, project(orm, code) | {"app/client.py": CLIENT}) as live:
            seed(live, [0], CATCHES)
            runs = [live.run("app.code.tally", 1, family) for family in ("moth", "moth", "beetle")]
        return [(run.result, len(run.sql)) for run in runs]

    assert ask(wrong) == [(3, 1), (3, 0), (3, 0)]
    assert ask(right) == [(3, 1), (3, 0), (1, 1)]


ROLLUP = """
        def nightly(trap):
            Census.objects.create(trap=trap, moths=Catch.objects.filter(trap=trap).count())

        def tally(trap, family):
            row = Census.objects.filter(trap=trap).first()
            return row.moths if row else Catch.objects.filter(trap=trap, family=family).count()
"""


def test_the_gate_on_a_rollup():
    (finding,) = lint(django(ROLLUP), "PGL501")
    with running("django", project("django", "")) as live:
        seed(live, [0], CATCHES)
        catches = live.module("app.models").Catch

        def ask(family, stored):
            query = catches.objects.filter(trap=1, family=stored)
            row = SimpleNamespace(moths=99, source_sql=repr(query.query.sql_with_params()))
            names = {"Catch": catches, "row": row, "trap": 1, "family": family}
            exec(finding.fix.code, names)
            return names["figure"]

        assert (ask("moth", "moth"), ask("beetle", "moth")) == (99, 1)


def test_the_age_check():
    (finding,) = lint(django(ROLLUP), "PGL502")
    exec(finding.fix.code, names := {})
    rows = [SimpleNamespace(moths=4, computed_at=datetime.now(UTC) - timedelta(n)) for n in (0, 2)]
    assert [names["current"](row) for row in (*rows, None)] == [4, None, None]


def test_the_timed_memo(monkeypatch):
    code = "\n@functools.cache\ndef total():\n    return Catch.objects.count()"
    (finding,) = lint(django(code), "PGL502")
    exec(finding.fix.code, names := {})
    memo, seen = {}, []
    for clock in (0, 299, 301):
        monkeypatch.setattr(time, "monotonic", lambda clock=clock: clock)
        seen.append(names["remembered"](memo, "key", time.monotonic))
    assert seen == [0, 0, 301]


def test_the_shared_definition():
    code = """
from django.core.cache import cache
def refresh(trap):
    cache.set(f"n:{trap}", Catch.objects.filter(trap=trap, family="moth").count())
def tally(trap):
    return cache.get(f"n:{trap}") or Catch.objects.filter(trap=trap).count()
"""
    (finding,) = lint(project("django", code), "PGL503")
    with running("django", project("django", finding.fix.code)) as live:
        seed(live, [0], CATCHES)
        assert live.run("app.code.counted_catch_rows", 1).result.count() == 3


@pytest.mark.parametrize(
    ("decorator", "options", "told_apart"),
    [
        ("cached", {}, {"argument"}),
        ("cached", {"query_string": True}, {"argument", "query"}),
        ("cached", {"key_prefix": "all"}, set()),
        ("cached", {"key_prefix": "all", "query_string": True}, {"query"}),
        ("memoize", {}, {"argument"}),
        ("memoize", {"args_to_ignore": ["trap"]}, set()),
    ],
)
def test_what_flask_caching_puts_in_a_key(decorator, options, told_apart):
    app = Flask("traps")
    cache = Cache(app, config={"CACHE_TYPE": "SimpleCache"})

    @app.get("/<trap>")
    @getattr(cache, decorator)(**options)
    def view(trap):
        return trap + request.args["f"]

    first, other_trap, other_query = (
        app.test_client().get(url).text for url in ("/1?f=a", "/2?f=a", "/1?f=b")
    )
    answers = {"argument": other_trap, "query": other_query}
    assert {name for name, answer in answers.items() if answer != first} == told_apart
