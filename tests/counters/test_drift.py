"""Each write runs under each kind of hook: PGL301 fires exactly when the stored number is wrong."""

from contextlib import contextmanager

import pytest
from live import ON_POSTGRES, running
from marks import lint
from sqlalchemy_utils import aggregates

DJANGO = """
from django.db import connection, models
from django.db.models import F
from django.db.models.signals import m2m_changed, post_delete, post_save, pre_save
from django.dispatch import receiver
from django_lifecycle import AFTER_DELETE, AFTER_SAVE, LifecycleModelMixin, hook

class Author(models.Model):
    pass

class Topic(models.Model):
    post_count = models.IntegerField(default=0)

class Post({base}models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE, null=True, related_name="posts")
    author = models.ForeignKey(Author, models.CASCADE, null=True)
    approved = models.BooleanField(default=True)
    text = models.TextField(default="")
{hook}

def recount_all():
    for topic in Topic.objects.all():
        topic.post_count = topic.posts.filter(approved=True).count()
        topic.save()

def seed():
    author = Author.objects.create()
    for _ in range(2):
        topic = Topic.objects.create()
        for approved in (True, True, False):
            Post.objects.create(topic=topic, author=author, approved=approved)

def numbers():
    return [(t.post_count, t.posts.filter(approved=True).count()) for t in Topic.objects.all()]
"""
BUMP = """
def bump(topic_id, step):
    Topic.objects.filter(pk=topic_id).update(post_count=F("post_count") + step)
"""
RECEIVERS = """
{0}
def leaving(instance, **kwargs):
    old = Post.objects.filter(pk=instance.pk).first()
    if old and old.approved:
        bump(old.topic_id, -1)

{1}
def saved(instance, **kwargs):
    if instance.approved:
        bump(instance.topic_id, 1)

{2}
def deleted(instance, **kwargs):
    if instance.approved:
        bump(instance.topic_id, -1)
"""
SIGNALS = {"pre_save": "leaving", "post_save": "saved", "post_delete": "deleted"}
UP = "UPDATE {0} SET post_count = post_count + 1 WHERE id = NEW.topic_id AND NEW.approved;"
DOWN = "UPDATE {0} SET post_count = post_count - 1 WHERE id = OLD.topic_id AND OLD.approved;"


def triggers(parent, child):
    bodies = {"INSERT": UP, "DELETE": DOWN, "UPDATE": DOWN + UP}
    for occasion, body in bodies.items():
        name, body = f"on_{occasion.lower()}", body.format(parent)
        start = f"CREATE TRIGGER {name} AFTER {occasion} ON {child} FOR EACH ROW"
        if ON_POSTGRES:
            yield (
                f"CREATE FUNCTION {name}() RETURNS trigger AS $$ BEGIN {body} RETURN NULL; END $$ "
                "LANGUAGE plpgsql"
            )
            yield f"{start} EXECUTE FUNCTION {name}()"
        else:
            yield f"{start} BEGIN {body} END"


DJANGO_HOOKS = {
    "override": """
    def save(self, *args, **kwargs):
        super().save(*args, **kwargs)
        recount_all()

    def delete(self, *args, **kwargs):
        super().delete(*args, **kwargs)
        recount_all()
""",
    "receiver": BUMP + RECEIVERS.format(*(f"@receiver({s}, sender=Post)" for s in SIGNALS)),
    "connected": BUMP
    + RECEIVERS.format("", "", "")
    + "".join(f"{signal}.connect({name}, sender=Post)\n" for signal, name in SIGNALS.items()),
    "lifecycle": """
    @hook(AFTER_SAVE)
    @hook(AFTER_DELETE)
    def changed(self):
        recount_all()
""",
    "trigger": "\ndef install():\n"
    + "".join(
        f"    connection.cursor().execute({sql!r})\n" for sql in triggers("app_topic", "app_post")
    ),
}
LOADED = "posts = list(Post.objects.all()); "
DJANGO_WRITES = [
    "Post.objects.create(topic_id=1)",
    "Post.objects.get_or_create(topic_id=1, text='new')",
    "Post.objects.update_or_create(pk=1, defaults={'approved': False})",
    "Post(topic_id=1).save()",
    "Post.objects.get(pk=1).delete()",
    "Post.objects.bulk_create([Post(topic_id=1)])",
    "await Post.objects.abulk_create([Post(topic_id=1)])",
    "Post.objects.bulk_create([Post(topic_id=1)], ignore_conflicts=True)",
    "Post.objects.bulk_create([Post(pk=1, topic_id=2)], update_conflicts=True,"
    " update_fields=['topic'], unique_fields=['id'])",
    "Post.objects.bulk_create([Post(topic_id=1)]); recount_all()",
    "recount_all(); Post.objects.bulk_create([Post(topic_id=1)])",
    LOADED + "posts[0].approved = False; Post.objects.bulk_update(posts, ['approved'])",
    LOADED + "posts[0].text = 'x'; Post.objects.bulk_update(posts, ['text'])",
    "Post.objects.update(approved=False)",
    "await Post.objects.aupdate(approved=False)",
    "Post.objects.update(topic_id=2)",
    "Post.objects.bulk_create([Post(topic_id=1, approved=False)])",
    "Post.objects.filter(approved=False).update(approved=False, topic_id=2)",
    "Post.objects.filter(approved=False).update(approved=True)",
    "Post.objects.update(text='x')",
    "Post.objects.filter(approved=False).update(topic_id=2)",
    "Post.objects.filter(topic_id=1).delete()",
    "await Post.objects.filter(topic_id=1).adelete()",
    "Post.objects.filter(approved=False).delete()",
    "Post.objects.all()._raw_delete('default')",
    "Author.objects.get(pk=1).delete()",
    "Author.objects.all().delete()",
    "Topic.objects.filter(pk=1).delete()",
    "Topic.objects.get(pk=2).posts.add(Post.objects.get(pk=1))",
    "Topic.objects.get(pk=2).posts.add(Post.objects.get(pk=1), bulk=False)",
    "Topic.objects.get(pk=1).posts.remove(Post.objects.get(pk=1))",
    "Topic.objects.get(pk=1).posts.clear()",
    "Topic.objects.get(pk=1).posts.clear(bulk=False)",
    "Topic.objects.get(pk=1).posts.set([])",
    "Topic.objects.get(pk=1).posts.create()",
    "connection.cursor().execute('DELETE FROM app_post WHERE id = 1')",
    "connection.cursor().execute('UPDATE app_post SET topic_id = 2')",
]

LINKS = """
from django.db import models
from django.db.models.signals import m2m_changed, post_delete, post_save
from django.dispatch import receiver

class Tag(models.Model):
    pass

class Topic(models.Model):
    tags = models.ManyToManyField(Tag{through})
    tag_count = models.IntegerField(default=0)
{hook}
def tagged(**kwargs):
    for topic in Topic.objects.all():
        topic.tag_count = topic.tags.count()
        topic.save()

def seed():
    topic = Topic.objects.create()
    topic.tags.add(Tag.objects.create(), Tag.objects.create())
    Tag.objects.create()
    tagged()

def numbers():
    return [(topic.tag_count, topic.tags.count()) for topic in Topic.objects.all()]
"""
TAGGING = """
class Tagging(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE)
    tag = models.ForeignKey(Tag, models.CASCADE)
"""
LINK_HOOKS = {
    "automatic": ("", "@receiver(m2m_changed, sender=Topic.tags.through)"),
    "through, link": (", through='Tagging'", TAGGING + "@receiver(m2m_changed, sender=Tagging)"),
    "through, rows": (
        ", through='Tagging'",
        TAGGING + "@receiver([post_save, post_delete], sender=Tagging)",
    ),
}
LINK_WRITES = [
    "Topic.objects.get().tags.add(3)",
    "Topic.objects.get().tags.remove(1)",
    "Topic.objects.get().tags.clear()",
    "Topic.objects.get().tags.set([1, 3, Tag.objects.create().pk])",
    "Tag.objects.get(pk=3).topic_set.add(1)",
    "Topic.tags.through.objects.create(topic_id=1, tag_id=3)",
    "Topic.tags.through.objects.bulk_create([Topic.tags.through(topic_id=1, tag_id=3)])",
    "Topic.tags.through.objects.filter(tag_id=1).delete()",
    "Tag.objects.get(pk=1).delete()",
]

SQLALCHEMY = """
import sqlalchemy as sa
from sqlalchemy import ForeignKey, delete, event, func, insert, select, text, update
from sqlalchemy.dialects.{dialect} import insert as upsert
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship
from sqlalchemy_utils import aggregated

class Base(DeclarativeBase):
    pass

class Post(Base):
    __tablename__ = "post"
    id: Mapped[int] = mapped_column(primary_key=True)
    topic_id: Mapped[int] = mapped_column(ForeignKey("topic.id"))
    approved: Mapped[bool] = mapped_column(default=True, server_default=sa.true())
    text: Mapped[str] = mapped_column(default="", server_default="")
    topic: Mapped["Topic"] = relationship(back_populates="posts")

class Topic(Base):
    __tablename__ = "topic"
    id: Mapped[int] = mapped_column(primary_key=True)
    posts: Mapped[list[Post]] = relationship(back_populates="topic", cascade="all")
{{hook}}

def recount_all(connection):
    counted = select(func.count()).where(Post.topic_id == Topic.id).scalar_subquery()
    connection.execute(update(Topic).values(post_count=counted))

def seed(session):
    for _ in range(2):
        session.add(Topic(posts=[Post(), Post()]))
        session.flush()

def numbers(session):
    return [(topic.post_count, len(topic.posts)) for topic in session.query(Topic)]
""".format(dialect="postgresql" if ON_POSTGRES else "sqlite")
COLUMN = "    post_count: Mapped[int] = mapped_column(default=0)\n"
SQLALCHEMY_HOOKS = {
    "mapper": COLUMN
    + """
@event.listens_for(Post, "after_insert")
def added(mapper, connection, post):
    connection.execute(
        update(Topic).where(Topic.id == post.topic_id).values(post_count=Topic.post_count + 1)
    )

def removed(mapper, connection, post):
    table = Topic.__table__
    connection.execute(
        table.update().where(table.c.id == post.topic_id).values(post_count=table.c.post_count - 1)
    )

event.listen(Post, "after_delete", removed)
""",
    "flush": COLUMN
    + """
@event.listens_for(Session, "after_flush")
def flushed(session, context):
    recount_all(session.connection())
""",
    "statement": COLUMN
    + """
@event.listens_for(Session, "after_flush")
def flushed(session, context):
    recount_all(session.connection())

@event.listens_for(Session, "do_orm_execute")
def executed(state):
    if not state.is_select:
        result = state.invoke_statement()
        recount_all(state.session.connection())
        return result
""",
    "query": COLUMN
    + """
@event.listens_for(Session, "after_flush")
def flushed(session, context):
    recount_all(session.connection())

@event.listens_for(Session, "after_bulk_update")
@event.listens_for(Session, "after_bulk_delete")
def executed(context):
    recount_all(context.session.connection())
""",
    "aggregated": """
    @aggregated("posts", sa.Column(sa.Integer, default=0))
    def post_count(self):
        return func.count("1")
""",
    "trigger": COLUMN
    + "\ndef install(session):\n"
    + "".join(f"    session.execute(text({sql!r}))\n" for sql in triggers("topic", "post")),
}
SQLALCHEMY_WRITES = [
    "session.add_all([Post(topic_id=1), Post(topic_id=1)])",
    "topic = session.get(Topic, 1); topic.posts.append(Post()); session.flush()",
    "session.merge(Post(topic_id=1))",
    "session.delete(session.get(Post, 1))",
    "session.delete(session.get(Topic, 1))",
    "session.bulk_save_objects([Post(topic_id=1)])",
    "session.bulk_insert_mappings(Post, [{'topic_id': 1}])",
    "session.bulk_update_mappings(Post, [{'id': 1, 'topic_id': 2}])",
    "session.bulk_update_mappings(Post, [{'id': 1, 'text': 'x'}])",
    "session.execute(insert(Post), [{'topic_id': 1}])",
    "session.execute(insert(Post).values(topic_id=1))",
    "session.execute(Post.__table__.insert().values(topic_id=1))",
    "session.connection().execute(insert(Post).values(topic_id=1))",
    "session.execute(upsert(Post).values(topic_id=1).on_conflict_do_nothing())",
    "session.execute(upsert(Post).values(id=1, topic_id=2)"
    ".on_conflict_do_update(index_elements=['id'], set_={'topic_id': 2}))",
    "session.execute(update(Post).values(topic_id=2))",
    "session.execute(update(Post), [{'id': 1, 'topic_id': 2}])",
    "session.execute(update(Post).values(text='x'))",
    "session.execute(delete(Post).where(Post.id == 1))",
    "session.execute(delete(Post).where(Post.id == 1)); recount_all(session)",
    "session.query(Post).update({Post.topic_id: 2})",
    "session.query(Post).update({'text': 'x'})",
    "session.query(Post).filter_by(topic_id=1).delete()",
    "session.connection().execute(text('DELETE FROM post WHERE id = 1'))",
]


@contextmanager
def forgetting_aggregates():
    try:
        yield
    finally:
        aggregates.aggregated_attrs.clear()
        aggregates.manager.reset()


def disagreements(orm, models, writes):
    """The writes for which the verdict and the database differ, and those that drift."""
    given = "session" if orm == "sqlalchemy" else ""
    code = "from app.models import *\n" + "".join(
        f"{'async ' * ('await' in write)}def write_{number}({given}): {write}\n"
        for number, write in enumerate(writes)
    )
    files = {"app/models.py": models, "app/code.py": code}
    found = lint(files, "PGL301")
    assert all(finding.location.path == "app/code.py" for finding in found), found
    reported = {writes[finding.location.row - 2] for finding in found}
    drifted = set()
    for number, write in enumerate(writes):
        with running(orm, files) as live, forgetting_aggregates():
            if "def install" in models:
                live.run("app.models.install")
            live.run("app.models.seed")
            assert all(stored == real > 0 for stored, real in live.run("app.models.numbers").result)
            live.run(f"app.code.write_{number}")
            if any(stored != real for stored, real in live.run("app.models.numbers").result):
                drifted.add(write)
    return {"missed": drifted - reported, "false alarms": reported - drifted}, drifted


AGREED = {"missed": set(), "false alarms": set()}


@pytest.mark.parametrize("hook", DJANGO_HOOKS)
def test_django(hook):
    base = "LifecycleModelMixin, " * (hook == "lifecycle")
    models = DJANGO.format(hook=DJANGO_HOOKS[hook], base=base)
    wrong, drifted = disagreements("django", models, DJANGO_WRITES)
    assert wrong == AGREED
    assert bool(drifted) == (hook != "trigger")


@pytest.mark.parametrize("hook", LINK_HOOKS)
def test_django_many_to_many(hook):
    through, decorated = LINK_HOOKS[hook]
    wrong, drifted = disagreements(
        "django", LINKS.format(through=through, hook=decorated), LINK_WRITES
    )
    assert wrong == AGREED
    assert drifted


@pytest.mark.parametrize("hook", SQLALCHEMY_HOOKS)
def test_sqlalchemy(hook):
    models = SQLALCHEMY.replace("{hook}", SQLALCHEMY_HOOKS[hook])
    wrong, drifted = disagreements("sqlalchemy", models, SQLALCHEMY_WRITES)
    assert wrong == AGREED
    assert bool(drifted) == (hook != "trigger")


CASCADES = """
from sqlalchemy import ForeignKey, event, func, select, text, update
from sqlalchemy.orm import DeclarativeBase, Mapped, WriteOnlyMapped, mapped_column, relationship

class Base(DeclarativeBase):
    pass

class Topic(Base):
    __tablename__ = "topic"
    id: Mapped[int] = mapped_column(primary_key=True)
    post_count: Mapped[int] = mapped_column(default=0)
    posts: WriteOnlyMapped["Post"] = relationship(passive_deletes=True)

class Author(Base):
    __tablename__ = "author"
    id: Mapped[int] = mapped_column(primary_key=True)
    {relation}

class Post(Base):
    __tablename__ = "post"
    id: Mapped[int] = mapped_column(primary_key=True)
    topic_id: Mapped[int] = mapped_column(ForeignKey("topic.id"))
    author_id: Mapped[int | None] = mapped_column(ForeignKey("author.id", ondelete="CASCADE"))

@event.listens_for(Post, "after_insert")
@event.listens_for(Post, "after_delete")
def changed(mapper, connection, post):
    counted = select(func.count()).where(Post.topic_id == Topic.id).scalar_subquery()
    connection.execute(update(Topic).values(post_count=counted))

def seed(session):
    if session.get_bind().dialect.name == "sqlite":
        session.execute(text("PRAGMA foreign_keys = ON"))
    session.add_all([Author(), Topic()])
    session.flush()
    session.add(Post(topic_id=1, author_id=1))

def numbers(session):
    rows = session.scalar(select(func.count(Post.id)))
    return [(topic.post_count, rows) for topic in session.query(Topic)]
"""


@pytest.mark.parametrize(
    ("relation", "drifts"),
    [
        ("", True),
        ("posts = relationship('Post', cascade='all, delete', passive_deletes=True)", True),
        ("posts = relationship('Post', cascade='all, delete')", False),
        ("posts = relationship('Post')", False),
    ],
)
def test_a_deletion_that_the_database_cascades(relation, drifts):
    writes = ["session.delete(session.get(Author, 1))"]
    wrong, drifted = disagreements("sqlalchemy", CASCADES.format(relation=relation), writes)
    assert (wrong, bool(drifted)) == (AGREED, drifts)


def test_write_only_collections():
    writes = [
        "topic = session.get(Topic, 1); topic.posts.add(Post()); session.flush()",
        "topic = session.get(Topic, 1); session.execute(topic.posts.insert(), [{'author_id': 1}])",
        "topic = session.get(Topic, 1); session.execute(topic.posts.delete())",
        "topic = session.get(Topic, 1); session.execute(topic.posts.update().values(author_id=1))",
    ]
    wrong, drifted = disagreements("sqlalchemy", CASCADES.format(relation=""), writes)
    assert (wrong, drifted) == (AGREED, set(writes[1:3]))


FIELD_CLASS = """
from django.apps import apps
from django.db import models
from django.db.models import Count, F, OuterRef, Subquery
from django.db.models.signals import post_delete, post_save

KEPT = {}

class ChildCount(models.IntegerField):
    def __init__(self, child, key, **options):
        self.child, self.key = child, key
        super().__init__(**{"default": 0, **options})

class Topic(models.Model):
    post_count = ChildCount(child="app.Post", key="topic")

class Post(models.Model):
    topic = models.ForeignKey(Topic, models.CASCADE, related_name="posts")
    text = models.TextField(default="")

def shift(field, instance, step):
    rows = field.model.objects.filter(pk=getattr(instance, f"{field.key}_id"))
    rows.update(**{field.name: F(field.name) + step})

def saved(sender, instance, created, **kwargs):
    shift(KEPT[sender], instance, int(created))

def deleted(sender, instance, **kwargs):
    shift(KEPT[sender], instance, -1)

def install():
    for field in Topic._meta.get_fields():
        if isinstance(field, ChildCount):
            child = apps.get_model(field.child)
            KEPT[child] = field
            post_save.connect(saved, sender=child)
            post_delete.connect(deleted, sender=child)

def again():
    for field in KEPT.values():
        rows = field.model.objects.filter(pk=OuterRef("pk")).annotate(n=Count("posts"))
        field.model.objects.update(**{field.name: Subquery(rows.values("n"))})

def seed():
    for _ in range(2):
        Post.objects.create(topic=Topic.objects.create())

def numbers():
    return [(topic.post_count, topic.posts.count()) for topic in Topic.objects.all()]
"""


def test_a_field_class_of_the_project():
    writes = [
        "Post.objects.bulk_create([Post(topic_id=1)])",
        "Post.objects.update(topic_id=2)",
        "Post.objects.create(topic_id=1)",
        "Post.objects.all().delete()",
        "Post.objects.update(text='x')",
        "Post.objects.bulk_create([Post(topic_id=1)]); again()",
    ]
    assert disagreements("django", FIELD_CLASS, writes) == (AGREED, set(writes[:2]))


def drifts(hook, code):
    """Whether `act` leaves the counter wrong, and the lines of `code` that PGL301 reports."""
    models = DJANGO.format(hook=DJANGO_HOOKS[hook], base="")
    files = {"app/models.py": models, "app/code.py": "from app.models import *\n" + code}
    with running("django", files) as live:
        live.run("app.models.seed")
        live.run("app.code.act")
        wrong = any(stored != real for stored, real in live.run("app.models.numbers").result)
    lines = files["app/code.py"].split("\n")
    return wrong, [lines[found.location.row - 1].strip() for found in lint(files, "PGL301")]


@pytest.mark.parametrize(
    ("bulk", "after", "wrong"),
    [(True, "pass", True), (False, "pass", False), (True, "recount_all()", False)],
)
def test_an_import_in_bulk(bulk, after, wrong):
    code = f"""
import tablib
from import_export import resources

class Posts(resources.ModelResource):
    class Meta:
        model = Post
        use_bulk = {bulk}

    def after_import(self, *args, **kwargs):
        {after}

def act():
    Posts().import_data(tablib.Dataset(["", 1], headers=["id", "topic"]), raise_errors=True)
"""
    assert drifts("receiver", code) == (wrong, ["use_bulk = True"] * wrong)


@pytest.mark.parametrize(("column", "wrong"), [("approved", True), ("text", False)])
def test_the_bulk_helpers_of_simple_history(column, wrong):
    write = f"bulk_update_with_history(posts, Post, [{column!r}])"
    code = f"""
from unittest import mock
from simple_history.utils import bulk_update_with_history

def act():
    posts = [Post(pk=1, topic_id=1, approved=False)]
    with mock.patch("simple_history.utils.get_history_manager_for_model"):
        {write}
"""
    assert drifts("receiver", code) == (wrong, [write] * wrong)


@pytest.mark.parametrize(("hook", "wrong"), [("override", True), ("receiver", False)])
def test_the_admin_deletes_in_bulk(hook, wrong):
    code = """
from django.contrib import admin

class Posts(admin.ModelAdmin):
    model = Post

def act():
    Posts(Post, admin.site).delete_queryset(None, Post.objects.filter(pk=1))
"""
    assert drifts(hook, code) == (wrong, ["class Posts(admin.ModelAdmin):"] * wrong)
