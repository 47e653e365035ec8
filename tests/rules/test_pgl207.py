"""PGL207: pages of parents over a join to their children."""

import pytest
from live import run_once
from marks import lint
from paging_projects import assert_levels

# Six rugs with three yarns each.
MODELS = {
    "django": """
from django.db import models
class Rug(models.Model):
    pass
class Yarn(models.Model):
    rug = models.ForeignKey(Rug, models.CASCADE, related_name="yarns")
    grams = models.IntegerField()
def seed():
    for rug in [Rug.objects.create() for _ in range(6)] * 3:
        Yarn.objects.create(rug=rug, grams=5)
""",
    "sqlalchemy": """
from sqlalchemy import ForeignKey, select
from sqlalchemy.orm import DeclarativeBase, Mapped, joinedload, mapped_column, relationship
class Base(DeclarativeBase):
    pass
class Rug(Base):
    __tablename__ = "rug"
    id: Mapped[int] = mapped_column(primary_key=True)
    yarns: Mapped[list["Yarn"]] = relationship()
class Yarn(Base):
    __tablename__ = "yarn"
    id: Mapped[int] = mapped_column(primary_key=True)
    rug_id: Mapped[int] = mapped_column(ForeignKey("rug.id"))
    grams: Mapped[int]
def seed(session):
    session.add_all(Rug(yarns=[Yarn(grams=5) for _ in range(3)]) for _ in range(6))
""",
    "peewee": """
import peewee
class Rug(peewee.Model):
    name = peewee.CharField(default="")
class Yarn(peewee.Model):
    rug = peewee.ForeignKeyField(Rug, backref="yarns")
    grams = peewee.IntegerField()
def seed():
    for rug in [Rug.create() for _ in range(6)] * 3:
        Yarn.create(rug=rug, grams=5)
""",
    "tortoise": """
from tortoise import Model, fields
class Rug(Model):
    id = fields.IntField(primary_key=True)
    name = fields.CharField(9, default="")
class Yarn(Model):
    id = fields.IntField(primary_key=True)
    rug = fields.ForeignKeyField("models.Rug", related_name="yarns")
    grams = fields.IntField()
async def seed():
    for rug in [await Rug.create() for _ in range(6)] * 3:
        await Yarn.create(rug=rug, grams=5)
""",
    "sql": """
import sqlite3
def seed(conn):
    conn.execute("CREATE TABLE rug (id integer PRIMARY KEY)")
    conn.execute("CREATE TABLE yarn (id integer PRIMARY KEY, rug_id integer REFERENCES rug (id))")
    conn.executemany("INSERT INTO rug VALUES (?)", [(n,) for n in range(6)])
    conn.executemany("INSERT INTO yarn VALUES (?, ?)", [(n, n % 6) for n in range(18)])
""",
}
# The function, and queries for it with whether their pages lack rugs.
FORMS = {
    "django": (
        'def main(start):\n return {{r.id for r in {}.order_by("id")[start : start + 3]}}',
        {
            "Rug.objects.filter(yarns__grams__gt=1)": True,
            "Rug.objects.filter(yarns__grams__gt=1).distinct()": False,
            "Rug.objects.exclude(yarns__grams__gt=9)": False,
            'Rug.objects.filter(id__in=Yarn.objects.values("rug"))': False,
            'Rug.objects.prefetch_related("yarns")': False,
        },
    ),
    "sqlalchemy": (
        "def main(session, start):\n"
        " return {{r.id for r in {}.order_by(Rug.id).offset(start).limit(3).all()}}",
        {
            "session.query(Rug).join(Yarn).filter(Yarn.grams > 1)": True,
            "session.query(Rug).outerjoin(Rug.yarns)": True,
            "session.query(Rug).join(Yarn).distinct()": False,
            "session.query(Rug).join(Yarn).group_by(Rug.id)": False,
            "session.query(Rug).filter(Rug.yarns.any(Yarn.grams > 1))": False,
            "session.query(Rug).options(joinedload(Rug.yarns))": False,
            "session.query(Yarn.id, Rug).join(Rug.yarns)": False,
        },
    ),
    "peewee": (
        "def main(start):\n return {{r.id for r in {}.order_by(Rug.id).offset(start).limit(3)}}",
        {
            "Rug.select().join(Yarn).where(Yarn.grams > 1)": True,
            "Rug.select().join(Yarn).distinct()": False,
            "Yarn.select().join(Rug)": False,
        },
    ),
    "tortoise": (
        "async def main(start):\n"
        ' return {{r.id for r in await {}.order_by("id").offset(start).limit(3)}}',
        {
            "Rug.filter(yarns__grams__gt=1)": True,
            "Rug.filter(yarns__grams__gt=1).distinct()": False,
        },
    ),
    "sql": (
        "def main(conn, start):\n"
        ' return set(conn.execute("{} ORDER BY rug.id LIMIT 3 OFFSET ?", (start,)).fetchall())',
        {
            "SELECT rug.id FROM rug JOIN yarn ON yarn.rug_id = rug.id": True,
            "SELECT DISTINCT rug.id FROM rug JOIN yarn ON yarn.rug_id = rug.id": False,
            "SELECT rug.id, yarn.id FROM rug JOIN yarn ON yarn.rug_id = rug.id": False,
        },
    ),
}


@pytest.mark.parametrize("orm", FORMS)
def test_it_is_reported_where_a_page_lacks_rows(orm):
    function, queries = FORMS[orm]
    for query, short in queries.items():
        files = {"app/models.py": MODELS[orm] + function.format(query)}
        rows = run_once(orm, files, "app.models.main", 0, seed="app.models.seed").result
        assert len(rows) == (1 if short else 3), query
        assert [f.level for f in lint(files, "PGL207")] == ["error"] * short, query


def test_a_filter_may_hold_the_join_to_one_row():
    code = """
from django.core.paginator import Paginator

class Label(models.Model):
    rug = models.ForeignKey(Rug, models.CASCADE, related_name="labels")
    language = models.CharField(max_length=2)

    class Meta:
        unique_together = [("rug", "language")]

def pages(page, given):
    Paginator(Rug.objects.filter(labels__language=given), 9).page(page)
    Paginator(Rug.objects.filter(labels__language__in=given), 9).page(page)  # expect: PGL207
    Paginator(Rug.objects.filter(yarns__grams=given), 9).page(page)  # advice: PGL207
    Paginator(Rug.objects.order_by("yarns__grams"), 9).page(page)  # expect: PGL207
"""
    assert_levels(MODELS["django"] + code, "PGL207")


@pytest.mark.filterwarnings("ignore:.*cartesian")
@pytest.mark.parametrize(("parent", "is_joined"), [("Rug", False), ("Yarn", True)])
def test_a_subclass_in_the_same_table_is_no_join(parent, is_joined):
    code = f"""
class Runner({parent}):
    length: Mapped[int | None]
def main(session, start):
    rugs = select(Rug).where(Runner.length.is_(None)).order_by(Rug.id)
    return {{rug.id for rug in session.scalars(rugs.offset(start).limit(3))}}
"""
    files = {"app/models.py": MODELS["sqlalchemy"] + code}
    ran = run_once("sqlalchemy", files, "app.models.main", 0, seed="app.models.seed")
    assert (len(ran.result) < 3) == is_joined
    assert len(lint(files, "PGL207")) == is_joined
