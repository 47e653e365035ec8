"""Runs the code shown for stored aggregates, and the libraries whose keys the rules judge."""

import time

import pytest
from flask import Flask, request
from flask_caching import Cache
from live import running
from marks import lint
from pasting import has_code, paste, pasted
from stored_live import project, seed
from stored_models import flask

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
    right = pasted(project(orm, wrong) | {"app/client.py": SEEN_AS_REDIS}, "PGL501")

    def ask(files):
        with running(orm, files | {"app/client.py": CLIENT}) as live:
            seed(live, [0], CATCHES)
            runs = [live.run("app.code.tally", 1, family) for family in ("moth", "moth", "beetle")]
        return [(run.result, len(run.sql)) for run in runs]

    assert ask(project(orm, wrong)) == [(3, 1), (3, 0), (3, 0)]
    assert ask(right) == [(3, 1), (3, 0), (1, 1)]


def test_no_key_changes_where_other_code_drops_the_entry():
    code = """
from django.core.cache import cache
def tally(trap, family):
    rows = Catch.objects.filter(trap=trap, family=family)
    return cache.get_or_set(f"n:{trap}", rows.count)
"""
    assert has_code(project("django", code), "PGL501")
    code += "def forget(trap):\n    cache.delete(f'n:{trap}')"
    assert not has_code(project("django", code), "PGL501")


def test_the_gate_on_a_rollup():
    code = """
def nightly(trap):
    Trap.objects.filter(pk=trap).update(total=Catch.objects.filter(trap=trap).count())

def tally(trap, family):
    row = Trap.objects.filter(pk=trap).first()
    return row.total if row else Catch.objects.filter(trap=trap, family=family).count()
"""
    (finding,) = lint(project("django", code), "PGL501")
    with running("django", paste(project("django", code), finding.fix.code)) as live:
        seed(live, [99], CATCHES)
        moths = live.module("app.models").Catch.objects.filter(trap=1, family="moth")
        live.module("app.models").Trap.source_sql = repr(moths.query.sql_with_params())
        totals = [live.run("app.code.tally", 1, name).result for name in ("moth", "beetle")]
    assert totals == [99, 1]


def test_a_cached_view_gets_its_query_string():
    code = """
        @store.cached(timeout=60)
        def view():
            return {"n": Catch.query.filter_by(family=request.args["family"]).count()}
    """
    assert "(timeout=60, query_string=True)" in pasted(flask(code), "PGL501")["app/code.py"]


def test_the_timeout(monkeypatch):
    code = """
from django.core.cache import cache
def total():
    return cache.get_or_set("catches", lambda: Catch.objects.count(), None)
"""
    with running("django", pasted(project("django", code), "PGL502")) as live:
        before = live.run("app.code.total").result
        seed(live, [0], CATCHES)
        cached, later = live.run("app.code.total").result, time.time() + 301
        monkeypatch.setattr(time, "time", lambda: later)
        assert (before, cached, live.run("app.code.total").result) == (0, 0, 4)


def test_the_shared_definition():
    code = """
from django.core.cache import cache
def refresh(trap):
    cache.set(f"m:{trap}", Catch.objects.filter(trap=trap, family="moth").count())
def tally(trap):
    return cache.get(f"m:{trap}") or Catch.objects.filter(trap=trap).count()
"""
    with running("django", pasted(project("django", code), "PGL503")) as live:
        seed(live, [0], CATCHES)
        assert live.run("app.code.tally", 1).result == 3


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
