"""Runs the generated reconciliation on a drifted database."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from live import ON_POSTGRES, database, running
from stored_live import MODELS, insert, project, seed, sql

from pagelint.cli import main

ODD = "o'clock \" %s {x} \\n"
RECOUNTS = {
    "django": """
def recount(trap: Trap):
    trap.total = trap.catches.filter(checked=True).exclude(family=ODD).count()
    trap.save()
""",
    "sqlalchemy": """
def recount(session, trap: Trap):
    rows = session.query(Catch).filter(Catch.trap_id == trap.id, Catch.checked == True)
    trap.total = rows.filter(Catch.family != ODD).count()
    session.commit()
""",
    "peewee": """
def recount(trap: Trap):
    trap.total = trap.catches.where((Catch.checked == True) & (Catch.family != ODD)).count()
    trap.save()
""",
    "tortoise": """
async def recount(trap: Trap):
    trap.total = await trap.catches.filter(checked=True, family__not=ODD).count()
    await trap.save()
""",
    "sql": """
def recount(cursor, trap):
    cursor.execute(
        "UPDATE app_trap SET total = (SELECT COUNT(*) FROM app_catch WHERE trap_id = app_trap.id"
        " AND checked = TRUE AND family <> %s) WHERE id = %s", [ODD, trap]
    )
""",
}


@pytest.fixture
def generate(tmp_path, capsys):
    def run(files, name="Trap.total"):
        dialect = "postgres" if ON_POSTGRES else "sqlite"
        files = files | {"pyproject.toml": f'[tool.pagelint]\ndialect = "{dialect}"'}
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text, encoding="utf-8")
        capsys.readouterr()
        status = main(["counters", str(tmp_path), "--no-cache", "--reconcile", name])
        return status, *capsys.readouterr()

    return run


def program(generate, files, name="Trap.total"):
    status, code, errors = generate(files, name)
    assert (status, errors) == (0, "")
    return files | {"app/job.py": code}


def totals(live):
    return [total for (total,) in sql(live, "SELECT total FROM app_trap ORDER BY id")]


def reconcile(live, **options):
    return live.run("app.job.reconcile", **{"batch_size": 7, "pause": 0} | options)


@pytest.mark.parametrize("orm", MODELS)
def test_a_drifted_database_ends_up_right(orm, generate):
    files = project(orm, f"ODD = {ODD!r}\n{RECOUNTS[orm]}")
    files = program(generate, files, "app_trap.total")
    draw = random.Random(5).choice
    traps, families = [None, *range(1, 21)], ["moth", "beetle", ODD]
    catches = [(draw(traps), draw(families), draw([True, True, False]), 1) for _ in range(120)]
    true = [sum(c[0] == n and c[2] and c[1] != ODD for c in catches) for n in range(1, 24)]
    stored = [draw([n, n, n + 3, -2, None]) for n in true]
    wrong = [(old, new) for old, new in zip(stored, true, strict=True) if old != new]
    expected = {
        "checked": 23,
        "wrong": len(wrong),
        "negative": stored.count(-2),
        "null": stored.count(None),
        "too_high": sum(max((old or 0) - new, 0) for old, new in wrong),
        "too_low": sum(max(new - (old or 0), 0) for old, new in wrong),
    }
    assert all(expected.values())
    with running(orm, files) as live:
        # Tortoise and Peewee would take the "%s" for a placeholder.
        seed(live, stored, [(t, "odd" if f == ODD else f, c, w) for t, f, c, w in catches])
        spelled = " || ".join(f"{'chr' if ON_POSTGRES else 'char'}({ord(c)})" for c in ODD)
        sql(live, f"UPDATE app_catch SET family = {spelled} WHERE family = 'odd'")

        dry = reconcile(live, dry_run=True)
        assert dry.result.items() >= expected.items()
        assert totals(live) == stored
        batches = [statement for statement in dry.sql if "LIMIT" in statement]
        assert [">" in statement for statement in batches] == [False, True, True, True, True]

        assert reconcile(live, sample=0).result["checked"] == 0
        random.seed(1)
        assert 0 < reconcile(live, sample=0.5, dry_run=True).result["checked"] < 23

        mended = reconcile(live)
        assert mended.result == dry.result
        assert any("FOR UPDATE" in statement for statement in mended.sql) == ON_POSTGRES
        assert totals(live) == true
        assert reconcile(live).result["wrong"] == 0


LINKED = {
    "django": (
        "    total = models.IntegerField(default=0, null=True)\n",
        "    lures = models.ManyToManyField('Catch', related_name='lured')\n",
        "",
        "def recount(trap: Trap):\n    trap.total = trap.lures.count()\n    trap.save()",
        "app_trap_lures (trap_id, catch_id)",
    ),
    "sqlalchemy": (
        "    total = mapped_column(Integer, default=0)\n",
        "    lures = relationship('Catch', secondary='links', lazy='dynamic')\n",
        "links = Table('links', Base.metadata, Column('trap_id', ForeignKey('app_trap.id')),"
        " Column('catch_id', ForeignKey('app_catch.id')))",
        "def recount(trap: Trap):\n    trap.total = trap.lures.count()",
        "links (trap_id, catch_id)",
    ),
    "tortoise": (
        "    total = fields.IntField(default=0, null=True)\n",
        "    lures = fields.ManyToManyField('models.Catch', 'links', related_name='to')\n",
        "",
        "async def recount(trap: Trap):\n    trap.total = await trap.lures.all().count()\n"
        "    await trap.save()",
        "links (app_trap_id, catch_id)",
    ),
    "peewee": (
        "    weight = IntegerField(default=0)\n",
        "    lured = ManyToManyField(Trap, backref='lures')\n",
        "",
        "def recount(trap: Trap):\n    trap.total = trap.lures.count()\n    trap.save()",
        "app_catch_app_trap_through (trap_id, catch_id)",
    ),
}


@pytest.mark.parametrize("orm", LINKED)
def test_many_to_many(orm, generate):
    line, relation, after, code, links = LINKED[orm]
    files = project(orm, code, MODELS[orm].replace(line, line + relation) + after)
    with running(orm, program(generate, files)) as live:
        seed(live, [9, 0, 4], [(None, "a", True, 1)] * 3)
        sql(live, f"INSERT INTO {links} VALUES (1, 1), (1, 2), (2, 1)")
        reconcile(live)
        assert totals(live) == [2, 1, 0]


def test_a_sum_kept_by_signals(generate):
    code = """
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver

@receiver([post_save, post_delete], sender=Catch)
def follow(instance, **kwargs):
    trap = instance.trap
    trap.total = trap.catches.aggregate(n=models.Sum("weight"))["n"] or 0
    trap.save()
"""
    with running("django", program(generate, project("django", code))) as live:
        seed(live, [0, 5], [(1, "a", True, 2), (1, "a", True, 9)])
        reconcile(live)
        assert totals(live) == [11, 0]


def test_a_generic_relation(generate):
    models = """
from django.contrib.contenttypes.fields import GenericForeignKey, GenericRelation
from django.db import models

class Note(models.Model):
    content_type = models.ForeignKey("contenttypes.ContentType", models.CASCADE)
    object_id = models.IntegerField()
    subject = GenericForeignKey()
    public = models.BooleanField()

class Trap(models.Model):
    total = models.IntegerField(default=0)
    notes = GenericRelation(Note)

    def recount(self):
        self.total = self.notes.filter(public=True).count()
        self.save()
"""
    with running("django", program(generate, project("django", "", models))) as live:
        from django.contrib.contenttypes.models import ContentType

        own = live.module("app.models")
        trap, note = (ContentType.objects.get_for_model(m).pk for m in (own.Trap, own.Note))
        insert(live, "app_trap", "id, total", [(1, 0), (2, 3)])
        notes = [(trap, 1, True), (trap, 1, True), (trap, 1, False), (note, 2, True)]
        insert(live, "app_note", "content_type_id, object_id, public", notes)
        reconcile(live)
        assert totals(live) == [2, 0]


def test_names_stay_text_in_sql(generate):
    tables = """
TABLES = \"\"\"
CREATE TABLE "order" (id integer PRIMARY KEY, "it's {n}" integer);
CREATE TABLE "select" (id integer PRIMARY KEY, "from" integer REFERENCES "order" (id));
\"\"\"
"""
    code = (
        "def recount(cursor):\n    cursor.execute('''UPDATE \"order\" SET \"it's {n}\" = "
        '(SELECT COUNT(*) FROM "select" WHERE "from" = "order".id) \'\'\')'
    )
    files = program(generate, project("sql", code, tables), "order.it's {n}")
    with running("sql", files) as live:
        insert(live, '"order"', "id", [(1,), (2,)])
        insert(live, '"select"', 'id, "from"', [(1, 2), (2, 2)])
        reconcile(live)
        assert sql(live, 'SELECT * FROM "order" ORDER BY id') == [(1, 0), (2, 2)]


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("trap.catches.filter(weight__gt=least).count()", "can't be read from the code"),
        ("trap.catches.filter(family__startswith='m').count()", "not a plain comparison"),
        ("trap.catches.aggregate(n=models.Count('id', filter=least))['n']", "only some"),
        ("trap.catches.count() - 1", "adjusted before it is stored"),
        ("trap.total + 1", "it is a tally"),
    ],
)
def test_refusals(value, reason, generate):
    code = f"def recount(trap: Trap, least):\n    trap.total = {value}\n    trap.save()"
    status, printed, errors = generate(project("django", code))
    assert (status, printed) == (1, "")
    assert "no reconciliation for `Trap.total`" in errors
    assert reason in errors


def test_an_unknown_name(generate):
    status, printed, errors = generate(project("django", RECOUNTS["django"]), "trap.totl")
    assert (status, printed) == (2, "")
    assert "did you mean `Trap.total`?" in errors


FOLLOWS = """
from django.db import models

class Trap(models.Model):
    total = models.IntegerField(default=0)
    follows = models.ManyToManyField(
        "self", related_name="followers", symmetrical=False, through="Link",
        through_fields=("source", "target"),
    )

    def recount(self):
        self.total = self.followers.count()
        self.save()

class Link(models.Model):
    source = models.ForeignKey(Trap, models.CASCADE, related_name="+")
    target = models.ForeignKey(Trap, models.CASCADE, related_name="+")
"""


def test_links_between_rows_of_one_model(generate):
    with running("django", program(generate, project("django", "", FOLLOWS))) as live:
        insert(live, "app_trap", "id, total", [(1, 7), (2, 7), (3, 7)])
        insert(live, "app_link", "source_id, target_id", [(1, 3), (2, 3)])
        reconcile(live)
        assert totals(live) == [0, 0, 2]


FACTORY = """
from django.db import models

def model_factory(base):
    return type(base.__name__.removeprefix("Abstract"), (base,), {"__module__": __name__})

class AbstractTrap(models.Model):
    total = models.IntegerField(default=0)

    class Meta:
        abstract = True

    def recount(self):
        self.total = self.catches.count()
        self.save()

Trap = model_factory(AbstractTrap)

class Catch(models.Model):
    trap = models.ForeignKey("app.Trap", models.CASCADE, related_name="catches")
"""


def test_a_model_that_a_factory_makes(generate):
    with running("django", program(generate, project("django", "", FACTORY))) as live:
        insert(live, "app_trap", "id, total", [(1, 7)])
        insert(live, "app_catch", "trap_id", [(1,), (1,)])
        reconcile(live)
        assert totals(live) == [2]


def test_every_recount_must_bear_the_definition_out(generate):
    code = """
def recount(trap: Trap):
    trap.total = trap.catches.count()
    trap.save()

def other(trap: Trap, conditions):
    trap.total = Catch.objects.filter(conditions).count()
    trap.save()
"""
    status, printed, errors = generate(project("django", code))
    assert (status, printed, "recounts do not agree" in errors) == (1, "", True)


def test_a_field_that_hooks_mind_and_the_recount_ignores(generate):
    code = """
from django.db.models.signals import post_save
from django.dispatch import receiver

def recount(trap: Trap):
    trap.total = trap.catches.count()
    trap.save()

@receiver(post_save, sender=Catch)
def follow(instance, created, **kwargs):
    if created and instance.checked:
        Trap.objects.filter(pk=instance.trap_id).update(total=models.F("total") + 1)
"""
    status, printed, errors = generate(project("django", code))
    assert (status, printed) == (1, "")
    assert "`checked`" in errors


if ON_POSTGRES:  # SQLite has one writer at a time

    def test_a_bump_made_meanwhile_is_kept(generate):
        import psycopg

        files = program(
            generate, project("sql", f"ODD = 'odd'\n{RECOUNTS['sql']}"), "app_trap.total"
        )
        waiting = "SELECT 1 FROM pg_stat_activity WHERE pid = %s AND wait_event_type = 'Lock'"
        with running("sql", files) as live, ThreadPoolExecutor() as pool:
            seed(live, [9], [(1, "moth", True, 1)])
            with psycopg.connect(database.url()) as own, psycopg.connect(database.url()) as other:
                other.execute("INSERT INTO app_catch VALUES (2, 1, 'moth', TRUE, 1)")
                other.execute("UPDATE app_trap SET total = total + 1")
                blocked = waiting % own.info.backend_pid
                job = pool.submit(live.module("app.job").reconcile, own, pause=0)
                while not job.done() and not sql(live, blocked):
                    time.sleep(0.01)
                other.commit()
                assert job.result()["examples"] == [{"key": 1, "stored": 10, "actual": 2}]
            assert totals(live) == [2]
