"""One small forum, declared in Peewee and in Tortoise."""

from textwrap import dedent

PEEWEE_MODELS = """
from peewee import *

db = DatabaseProxy()


class BaseModel(Model):
    class Meta:
        database = db


class Owner(BaseModel):
    name = CharField(unique=True)


class Forum(BaseModel):
    name = CharField()
    owner = ForeignKeyField(Owner, backref="forums")


class Topic(BaseModel):
    title = CharField()
    score = IntegerField(default=0)
    forum = ForeignKeyField(Forum, backref="topics")
    author = ForeignKeyField(Owner, backref="topics")


class Notice(BaseModel):
    forum = ForeignKeyField(Forum)
"""

TORTOISE_MODELS = """
from tortoise import Model, fields


class Owner(Model):
    name = fields.CharField(80, unique=True)


class Forum(Model):
    name = fields.CharField(80)
    owner = fields.ForeignKeyField("models.Owner", related_name="forums")


class Topic(Model):
    title = fields.CharField(80)
    score = fields.IntField(default=0)
    forum = fields.ForeignKeyField("models.Forum", related_name="topics")
    author = fields.ForeignKeyField("models.Owner", related_name="topics")

    class Meta:
        ordering = ["title"]


class Notice(Model):
    forum = fields.ForeignKeyField("models.Forum")
"""

# `seed` leaves every third forum empty.
SEED = """
from app.models import Forum, Notice, Owner, Topic


async def seed():
    for n in range(6):
        owner = await Owner.create(name=f"owner {n}")
        forum = await Forum.create(name=f"forum {n}", owner=owner)
        for m in range((n + 1) % 3 * 2):
            await Topic.create(title=f"topic {m}", score=m % 2, forum=forum, author=owner)
            await Notice.create(forum=forum)
"""

PEEWEE_IMPORTS = "from peewee import JOIN, SQL, Load, fn, prefetch\n"
TORTOISE_IMPORTS = """\
import asyncio

from tortoise.expressions import F, Q
from tortoise.functions import Count, Sum
from tortoise.query_utils import Prefetch
"""


def synchronous(code):
    return code.replace("await ", "").replace("async ", "")


def project(orm, code, imports=True):
    peewee = orm == "peewee"
    head = (PEEWEE_IMPORTS if peewee else TORTOISE_IMPORTS) if imports else ""
    return {
        "app/__init__.py": "",
        "app/models.py": PEEWEE_MODELS if peewee else TORTOISE_MODELS,
        "app/seed.py": synchronous(SEED) if peewee else SEED,
        "app/code.py": f"{head}from app.models import Forum, Notice, Owner, Topic\n{dedent(code)}",
    }
