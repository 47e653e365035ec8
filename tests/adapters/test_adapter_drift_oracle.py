"""Each write under each kind of hook, run for real: PGL301 fires exactly when there is drift."""

from textwrap import indent

import pytest
from live import running
from marks import lint

PEEWEE = """
from peewee import *
from playhouse import signals


class Author(signals.Model):
    name = CharField(default="")


class Source(signals.Model):
    name = CharField(default="")


class Topic(signals.Model):
    post_count = IntegerField(default=0)


class Post(signals.Model):
    topic = ForeignKeyField(Topic, backref="posts", on_delete="CASCADE")
    author = ForeignKeyField(Author, backref="posts", on_delete="CASCADE")
    source = ForeignKeyField(Source, default=1, constraints=[SQL("DEFAULT 1")])
    text = CharField(null=True)
{methods}

def bump(post, step):
    Topic.update(post_count=Topic.post_count + step).where(Topic.id == post.topic_id).execute()


def recount(post, step):
    posts = Post.select(fn.COUNT(Post.id)).where(Post.topic == Topic.id)
    Topic.update(post_count=posts).execute()

{receivers}
"""

PEEWEE_RECEIVERS = """
{on_save}
def saved(sender, instance, created):
    if {when}:
        {keep}(instance, 1)


{on_delete}
def deleted(sender, instance):
    {keep}(instance, -1)
"""

PEEWEE_METHODS = """
def save(self, *args, **keywords):
    created = self.id is None
    result = super().save(*args, **keywords)
    if {when}:
        {keep}(self, 1)
    return result

def delete_instance(self, *args, **keywords):
    super().delete_instance(*args, **keywords)
    {keep}(self, -1)
"""

PEEWEE_CHECKS = """
from app.models import *


def seed():
    for model in (Post, Topic, Author, Source):
        model.delete().execute()
    Source.create(id=1)
    for n in (1, 2):
        Topic.create(id=n, post_count=2), Author.create(id=n)
    rows = [{"id": 1000 + n, "topic": 1 + n % 2, "author": 1} for n in range(4)]
    Post.insert_many(rows).execute()


def drifted():
    return any(topic.post_count != topic.posts.count() for topic in Topic.select())
"""

PEEWEE_WRITES = [
    "Post.create(topic=1, author=1)",
    "Post(topic=1, author=1).save()",
    "Post.get_or_create(text='new', defaults={'topic': 1, 'author': 1})",
    "Post.insert(topic=1, author=1).execute()",
    "Post.insert({Post.topic: 1, Post.author: 1}).on_conflict_ignore().execute()",
    "Post.insert_many([{'topic': 1, 'author': 1}]).execute()",
    "statement = Post.insert_many([(1, 1)], fields=[Post.topic, Post.author])\nstatement.execute()",
    "Post.insert_from(Post.select(Post.topic, Post.author), [Post.topic, Post.author]).execute()",
    "Post.insert(topic=1, author=1).on_conflict(conflict_target=[Post.id], preserve=[Post.text])"
    ".execute()",
    "Post.bulk_create([Post(topic=1, author=1)])",
    "Post.insert(topic=1, author=1)",
    "Post.get_by_id(1000).delete_instance()",
    "Post.delete_by_id(1000)",
    "Post.delete().where(Post.id == 1000).execute()",
    "Post.update(text='edited').where(Post.id == 1000).execute()",
    "Post.set_by_id(1000, {'text': 'edited'})",
    "Post.bulk_update(list(Post.select()), fields=[Post.text])",
    "Author.get_by_id(1).delete_instance()",
    "Author.get_by_id(1).delete_instance(recursive=True)",
    "Source.get_by_id(1).delete_instance(recursive=True)",
    "Source.create(id=2).delete_instance()",
    "Post.truncate_table()",
    "Author.delete().execute()",
    "Topic.get_by_id(1).delete_instance(recursive=True)",
    "Topic.delete_by_id(1)",
    "Author.insert_many([{'id': 3}]).execute()",
    "Post.bulk_create([Post(topic=1, author=1)])\n"
    "Topic.update(post_count=Topic.post_count + 1).where(Topic.id == 1).execute()",
    "Post.delete_by_id(1000)\ntopic = Topic.get_by_id(1)\n"
    "topic.post_count = topic.posts.count()\ntopic.save()",
]
PEEWEE_MOVES = [
    "post = Post.get_by_id(1000)\npost.topic = 2\npost.save()",
    "Post.update(topic=2).where(Post.id == 1000).execute()",
    "Post.update({Post.topic_id: 2}).execute()",
    "Post.set_by_id(1000, {'topic': 2})",
    "post = Post.get_by_id(1000)\npost.topic = 2\nPost.bulk_update([post], fields=['topic'])",
]

TORTOISE = """
from tortoise import Model, fields, signals
from tortoise.expressions import F


class Author(Model):
    name = fields.TextField(default="")


class Topic(Model):
    post_count = fields.IntField(default=0)


class Post(Model):
    topic = fields.ForeignKeyField("models.Topic", related_name="posts")
    author = fields.ForeignKeyField("models.Author", related_name="posts")
    text = fields.TextField(default="")
{methods}

async def bump(post, step):
    await Topic.filter(id=post.topic_id).update(post_count=F("post_count") + step)


async def recount(post, step):
    for topic in await Topic.all():
        topic.post_count = await topic.posts.all().count()
        await topic.save(update_fields=["post_count"])

{receivers}
"""

TORTOISE_RECEIVERS = """
{on_save}
async def saved(sender, instance, created, using_db, update_fields):
    if {when}:
        await {keep}(instance, 1)


{on_delete}
async def deleted(sender, instance, using_db):
    await {keep}(instance, -1)
"""

TORTOISE_METHODS = """
async def save(self, *args, **keywords):
    created = not self._saved_in_db
    await super().save(*args, **keywords)
    if {when}:
        await {keep}(self, 1)

async def delete(self, using_db=None):
    await super().delete(using_db)
    await {keep}(self, -1)
"""

TORTOISE_CHECKS = """
from app.models import *


async def seed():
    for model in (Post, Topic, Author):
        await model.all().delete()
    for n in (1, 2):
        await Topic.create(id=n, post_count=2), await Author.create(id=n)
    await Post.bulk_create([Post(id=1000 + n, topic_id=1 + n % 2, author_id=1) for n in range(4)])


async def drifted():
    return any([t.post_count != await t.posts.all().count() for t in await Topic.all()])
"""

NEW = "Post(topic_id=1, author_id=1)"
TORTOISE_WRITES = [
    "await Post.create(topic_id=1, author_id=1)",
    f"await {NEW}.save()",
    "await Post.get_or_create(text='new', defaults={'topic_id': 1, 'author_id': 1})",
    "await Post.update_or_create(text='new', defaults={'topic_id': 1, 'author_id': 1})",
    "topic = await Topic.get(id=1)\nawait topic.posts.create(author_id=1)",
    f"await Post.bulk_create([{NEW}])",
    f"await Post.bulk_create([{NEW}], ignore_conflicts=True)",
    f"await Post.bulk_create([{NEW}], on_conflict=['id'], update_fields=['text'])",
    "post = await Post.get(id=1000)\nawait post.delete()",
    "await Post.filter(id=1000).delete()",
    "await Post.get(id=1000).delete()",
    "topic = await Topic.get(id=1)\nawait topic.posts.all().delete()",
    "await Post.filter(id=1000).update(text='edited')",
    "await Post.bulk_update(await Post.all(), fields=['text'])",
    "author = await Author.get(id=1)\nawait author.delete()",
    "await Author.all().delete()",
    "await Topic.filter(id=1).delete()",
    "await Author.bulk_create([Author(id=3)])",
    f"await Post.bulk_create([{NEW}])\n"
    "await Topic.filter(id=1).update(post_count=F('post_count') + 1)",
    "await Post.filter(id=1000).delete()\n"
    "await Topic.filter(id=1).update(post_count=await Post.filter(topic_id=1).count())",
]
TORTOISE_MOVES = [
    "post = await Post.get(id=1000)\npost.topic_id = 2\nawait post.save()",
    "await Post.filter(id=1000).update(topic_id=2)",
    "await Post.filter(id=1000).update(topic=await Topic.get(id=2))",
    "post = await Post.first()\npost.topic_id = 2\nawait Post.bulk_update([post], ['topic_id'])",
]

PARTS = {
    "peewee": (PEEWEE, PEEWEE_RECEIVERS, PEEWEE_METHODS, PEEWEE_CHECKS),
    "tortoise": (TORTOISE, TORTOISE_RECEIVERS, TORTOISE_METHODS, TORTOISE_CHECKS),
}
WRITES = {"peewee": (PEEWEE_WRITES, PEEWEE_MOVES), "tortoise": (TORTOISE_WRITES, TORTOISE_MOVES)}
DECORATORS = {"peewee": "@signals.{}(sender=Post)", "tortoise": "@signals.{}(Post)"}
CONNECTIONS = {
    "peewee": "signals.{}.connect({}, sender=Post)\n",
    "tortoise": "Post.register_listener(signals.Signals.{}, {})\n",
}


def models(orm, hook, keep):
    source, receivers, methods, _ = PARTS[orm]
    words = {"keep": keep, "when": "created" if keep == "bump" else "True"}
    if hook == "override":
        return source.format(methods=indent(methods.format(**words), "    "), receivers="")
    decorator = DECORATORS[orm] if hook == "decorated" else ""
    on = {"on_save": decorator.format("post_save"), "on_delete": decorator.format("post_delete")}
    text = receivers.format(**words, **on)
    if hook == "connected":
        text += CONNECTIONS[orm].format("post_save", "saved")
        text += CONNECTIONS[orm].format("post_delete", "deleted")
    return source.format(methods="", receivers=text)


@pytest.mark.parametrize("keep", ["bump", "recount"])
@pytest.mark.parametrize("hook", ["decorated", "connected", "override"])
@pytest.mark.parametrize("orm", ["peewee", "tortoise"])
def test_reported_exactly_when_the_counter_drifts(orm, hook, keep):
    # A bump misses a move however the row is saved, which is PGL304's to say.
    writes = WRITES[orm][0] + (WRITES[orm][1] if keep == "recount" else [])
    head = "def write():" if orm == "peewee" else "async def write():"
    files = {"app/__init__.py": "", "app/models.py": models(orm, hook, keep)}
    for number, body in enumerate(writes):
        files[f"app/write_{number}.py"] = (
            f"from app.models import *\n{head}\n{indent(body, '    ')}\n"
        )
    reported = {finding.location.path for finding in lint(files, "PGL301")}
    drifts = {}
    with running(orm, {**files, "app/checks.py": PARTS[orm][3]}) as live:
        for number, body in enumerate(writes):
            live.run("app.checks.seed")
            assert not live.run("app.checks.drifted").result
            live.run(f"app.write_{number}.write")
            drifts[body] = live.run("app.checks.drifted").result
    assert 8 <= sum(drifts.values()) <= len(drifts) - 8
    assert {body: f"app/write_{n}.py" in reported for n, body in enumerate(writes)} == drifts
