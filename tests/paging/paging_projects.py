"""One table of posts in every ORM, with rows that tie in every column but the key and the slug."""

import re
from textwrap import dedent

from marks import assert_marks

ROWS = 40
# id, slug, topic, score, pinned, rank (which can be NULL)
DATA = [
    (n, f"s{n * 7 % 41}", n % 2, n * 5 % 3, n % 4 == 0, n % 3 or None) for n in range(1, ROWS + 1)
]
NAMES = ("id", "slug", "topic", "score", "pinned", "rank")
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in DATA]

MODELS = {
    "django": """
        from django.db import models

        class Post(models.Model):
            slug = models.CharField(max_length=20, unique=True)
            topic = models.IntegerField()
            score = models.IntegerField()
            pinned = models.BooleanField()
            rank = models.IntegerField(null=True)
    """,
    "sqlalchemy": """
        from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

        class Base(DeclarativeBase):
            pass

        class Post(Base):
            __tablename__ = "post"
            id: Mapped[int] = mapped_column(primary_key=True)
            slug: Mapped[str] = mapped_column(unique=True)
            topic: Mapped[int]
            score: Mapped[int]
            pinned: Mapped[bool]
            rank: Mapped[int | None]
    """,
    "flask": """
        from flask_sqlalchemy import SQLAlchemy

        db = SQLAlchemy()

        class Post(db.Model):
            id = db.Column(db.Integer, primary_key=True)
            slug = db.Column(db.String(20), unique=True)
            topic = db.Column(db.Integer, nullable=False)
            score = db.Column(db.Integer, nullable=False)
            pinned = db.Column(db.Boolean, nullable=False)
            rank = db.Column(db.Integer)
    """,
    "peewee": """
        import peewee

        class Post(peewee.Model):
            slug = peewee.CharField(unique=True)
            topic = peewee.IntegerField()
            score = peewee.IntegerField()
            pinned = peewee.BooleanField()
            rank = peewee.IntegerField(null=True)
    """,
    "tortoise": """
        from tortoise import Model, fields

        class Post(Model):
            id = fields.IntField(primary_key=True)
            slug = fields.CharField(20, unique=True)
            topic = fields.IntField()
            score = fields.IntField()
            pinned = fields.BooleanField()
            rank = fields.IntField(null=True)
    """,
    "sql": '''
        SCHEMA = """CREATE TABLE post (id integer PRIMARY KEY, slug text UNIQUE NOT NULL,
            topic integer NOT NULL, score integer NOT NULL, pinned boolean NOT NULL,
            rank integer)"""
    ''',
}
SEEDS = {
    "django": "def seed():\n    Post.objects.bulk_create(Post(**r) for r in RECORDS)",
    "sqlalchemy": "def seed(session):\n    session.add_all(Post(**r) for r in RECORDS)",
    "flask": "def seed(session):\n    session.add_all(Post(**r) for r in RECORDS)",
    "peewee": "def seed():\n    Post.insert_many(RECORDS).execute()",
    "tortoise": "async def seed():\n    await Post.bulk_create([Post(**r) for r in RECORDS])",
    "sql": (
        "def seed(conn):\n    conn.execute(SCHEMA)\n    rows = [[*r.values()] for r in RECORDS]\n"
        '    conn.executemany("INSERT INTO post VALUES (?, ?, ?, ?, ?, ?)", rows)'
    ),
}
IMPORTS = {
    "django": "from django.db.models import Q\nfrom app.models import Post",
    "sqlalchemy": "from sqlalchemy import and_, func, or_, select\nfrom app.models import Post",
    "flask": "from flask import Blueprint, request\nfrom app.models import Post, db",
    "peewee": "from app.models import Post",
    "tortoise": "from tortoise.expressions import Q\nfrom app.models import Post",
    "sql": "import sqlite3",
}


def project(orm, code, **more):
    """`more` are further modules of the app, by name."""
    files = {
        "app/models.py": dedent(MODELS[orm]),
        "app/seed.py": f"from app.models import *\n\nRECORDS = {RECORDS}\n\n{SEEDS[orm]}\n",
        "app/code.py": f"{IMPORTS[orm]}\n{dedent(code)}",
    }
    return files | {f"app/{name}.py": dedent(text) for name, text in more.items()}


def ids(*keys, **equal):
    """The rows' ids in the order of the keys, of which "-name" is descending."""
    rows = [row for row in RECORDS if all(row[name] == value for name, value in equal.items())]
    for key in reversed(keys):
        rows.sort(key=lambda row, key=key: row[key.lstrip("-")], reverse=key.startswith("-"))
    return [row["id"] for row in rows]


def assert_levels(files, select, **knowledge):
    """As `assert_marks`. `expect:` marks a warning or an error, and `advice:` what is only that."""
    files = {"app/code.py": files} if isinstance(files, str) else files
    wanted = {
        (path, row, code)
        for path, text in files.items()
        for row, line in enumerate(text.split("\n"), 1)
        for code in re.findall(r"PGL\d+", line.partition("advice:")[2])
    }
    marked = {path: text.replace("advice:", "expect:") for path, text in files.items()}
    findings = assert_marks(marked, select, **knowledge)
    advised = {(f.location.path, f.location.row, f.code) for f in findings if f.level == "advice"}
    assert advised == wanted, [(f.location.row, f.code, f.level, f.reason) for f in findings]
    return findings


NOTES = """
    from django.db import models

    class Note(models.Model):
        name = models.CharField(max_length=20)
        {}
"""


VIEW = """
    from django.views.generic import ListView
    from app.models import Note

    class Notes(ListView):
        queryset = Note.objects.order_by({})
        paginate_by = 20
"""


def notes(field="", order='"id"', **more):
    files = {"app/models.py": NOTES.format(field), "app/views.py": VIEW.format(order)}
    return files | {f"app/{name}.py": text for name, text in more.items()}


LIBRARY = """
    from sqlalchemy import Column, Integer
    from sqlalchemy.orm import declarative_base

    Base = declarative_base()

    class Book(Base):
        __tablename__ = "book"
        id = Column(Integer, primary_key=True)

    class Tag(Base):
        __tablename__ = "tag"
        id = Column(Integer, primary_key=True)
"""


EVENTS = """
    from django.db import models

    class Speaker(models.Model):
        event = models.IntegerField()
        code = models.CharField(max_length=9)
        name = models.CharField(max_length=9)

        class Meta:
            unique_together = [("event", "code")]

    class Talk(models.Model):
        speakers = models.ManyToManyField(Speaker, related_name="talks")
"""
