"""The harness gives each project a clean ORM and database, and sees the SQL that is sent."""

import pytest
from live import ON_POSTGRES, running

SQLALCHEMY = """
    from sqlalchemy import event, func, select
    from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

    class Base(DeclarativeBase):
        pass

    class Tag(Base):
        __tablename__ = "tag"
        id: Mapped[int] = mapped_column(primary_key=True)

    @event.listens_for(Session, "before_flush")
    def only_mine(session, context, instances):
        assert all(isinstance(row, Tag) for row in session.new)
"""
PROJECTS = {
    "django": """
        from django.contrib.auth.models import User
        from django.db import models
        from django.dispatch import receiver

        class Tag(models.Model):
            owner = models.ForeignKey(User, models.CASCADE, null=True)

        @receiver(models.signals.post_save, weak=False)
        def only_mine(sender, **rest):
            assert sender is Tag

        def add():
            Tag.objects.create()

        def total(more):
            return Tag.objects.count() + more
    """,
    "django async": """
        from django.db import models

        class Tag(models.Model):
            pass

        async def add():
            await Tag.objects.acreate()

        async def total(more):
            return await Tag.objects.acount() + more
    """,
    "sqlalchemy": SQLALCHEMY
    + """
    def add(session):
        session.add(Tag())

    def total(session, more):
        return session.query(Tag).count() + more
    """,
    "sqlalchemy async": SQLALCHEMY
    + """
    async def add(session):
        session.add(Tag())

    async def total(more, session):
        return await session.scalar(select(func.count(Tag.id))) + more
    """,
    "sqlalchemy flask": """
        from flask import request
        from flask_sqlalchemy import SQLAlchemy

        db = SQLAlchemy()

        class Tag(db.Model):
            id = db.Column(db.Integer, primary_key=True)

        def add():
            db.session.add(Tag())

        def total(more):
            return Tag.query.count() + more + len(request.args)
    """,
    "sqlalchemy sqlmodel": """
        from sqlmodel import Field, SQLModel, func, select

        class Tag(SQLModel, table=True):
            id: int | None = Field(default=None, primary_key=True)

        def add(session):
            session.add(Tag())

        def total(more, *, session):
            return session.exec(select(func.count(Tag.id))).one() + more
    """,
    "peewee": """
        import peewee

        class Tag(peewee.Model):
            name = peewee.TextField(default="")

        def add():
            Tag.create()

        def total(more):
            return Tag.select().count() + more
    """,
    "tortoise": """
        from tortoise import Model, fields

        class Tag(Model):
            name = fields.TextField(default="")

        async def add():
            await Tag.create()

        async def total(more):
            return await Tag.all().count() + more
    """,
    "sql": """
        def add(conn):
            conn.execute("INSERT INTO tag VALUES (?)", [1])

        def total(cursor, more):
            return cursor.execute("SELECT COUNT(*) + %s FROM tag", [more]).fetchone()[0]
    """,
    "sql async": """
        async def add(conn):
            await conn.execute("INSERT INTO tag VALUES ($1)", 1)

        async def total(conn, more):
            return await conn.fetchval("SELECT COUNT(*) + $1 FROM tag", more)
    """,
}


@pytest.mark.parametrize("name", PROJECTS)
def test_a_project_runs_twice_from_nothing(name):
    files = {"app/models.py": PROJECTS[name], "schema.sql": "CREATE TABLE tag (id integer)"}
    for _ in range(2):
        with running(name.split()[0], files) as live:
            live.run("app.models.add")
            run = live.run("app.models.total", 10)
        assert run.result == 11
        assert ["COUNT(" in sql.upper() for sql in run.sql] == [True]


def test_the_database_is_the_one_asked_for():
    asked = "SELECT version()" if ON_POSTGRES else "SELECT 'SQLite ' || sqlite_version()"
    with running("sql", {}) as live:
        version = live.run(lambda conn: conn.execute(asked).fetchone()[0]).result
    assert version.startswith("PostgreSQL" if ON_POSTGRES else "SQLite")
