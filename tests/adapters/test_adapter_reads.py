"""What the composed programs of the oracle do not reach."""

from adapter_projects import project
from marks import assert_marks, lint

COUNTS = "PGL101,PGL102,PGL105,PGL106,PGL108,PGL109,PGL110"


def check(orm, code, select=COUNTS):
    files = project(orm, code)
    del files["app/seed.py"]
    return assert_marks(files, select)


def test_peewee_counts_by_loading_and_as_exists():
    check(
        "peewee",
        """
        def total():
            return len(Topic.select())  # expect: PGL105

        def listed():
            return len(list(Topic.select().where(Topic.score > 1)))  # expect: PGL105

        def kept():
            topics = Topic.select()
            return len(topics), [topic.title for topic in topics]

        def prefetched():
            return [len(forum.topics) for forum in prefetch(Forum.select(), Topic)]

        def any_topics():
            return Topic.select().count() > 0  # expect: PGL106

        def in_one_statement():
            n = Topic.select(fn.COUNT(Topic.id)).where(Topic.forum == Forum.id)
            return [forum.n for forum in Forum.select(Forum, n.alias("n"))]
        """,
    )


def test_peewee_joins_multiply():
    check(
        "peewee",
        """
        def both():
            return (
                Forum.select(Forum, fn.COUNT(Topic.id).alias("n"))  # expect: PGL108
                .join(Topic, JOIN.LEFT_OUTER).switch(Forum).join(Notice).group_by(Forum.id)
            )

        def distinct():
            n = fn.COUNT(Topic.id.distinct()).alias("n")
            return Forum.select(Forum, n).join(Topic).join_from(Forum, Notice).group_by(Forum)

        def one():
            return Forum.select(Forum, fn.COUNT(Topic.id)).join(Topic).group_by(Forum)
        """,
    )


def test_a_peewee_join_starts_where_the_last_one_ended():
    check(
        "peewee",
        """
        def onwards():
            for topic in Topic.select(Topic, Forum, Owner).join(Forum).join(Owner):
                print(topic.forum.owner.name)
                print(topic.author.name)  # expect: PGL110

        def switched():
            for topic in Topic.select(Topic, Forum, Owner).join(Forum).switch(Topic).join(Owner):
                print(topic.forum.owner.name)  # expect: PGL110
                print(topic.author.name)

        def through_an_unselected_model():
            return [t.forum.owner.name for t in Topic.select(Topic, Owner).join(Forum).join(Owner)]
        """,
    )


def test_peewee_class_methods_properties_and_many_to_many():
    assert_marks(
        """
        from peewee import *
        from playhouse.flask_utils import get_object_or_404

        Links = DeferredThroughModel()

        class Tag(Model):
            name = CharField()

            @classmethod
            def named(cls):
                return cls.select().where(cls.name != "")

            @property
            def uses(self):
                return self.notes.count()

        class Note(Model):
            tags = ManyToManyField(Tag, backref="notes", through_model=Links)

        def cloud():
            return [tag.uses for tag in Tag.named()]  # expect: PGL101

        def one(name):
            return get_object_or_404(Tag, Tag.name == name).uses

        def lazily():
            return [list(note.tags) for note in Note.select()]  # expect: PGL110

        def eagerly():
            links = Note.tags.get_through_model()
            return [list(note.tags) for note in prefetch(Note.select(), links, Tag)]
        """,
        COUNTS,
    )


def test_peewee_through_an_asynchronous_database():
    check(
        "peewee",
        """
        from playhouse.pwasyncio import AsyncSqliteDatabase

        db = AsyncSqliteDatabase("app.db")

        async def overview():
            for forum in await db.list(Forum.select()):
                print(await db.count(forum.topics))  # expect: PGL101
        """,
    )


def test_tortoise_counts_by_loading_as_exists_and_multiplied():
    check(
        "tortoise",
        """
        async def total():
            return len(await Topic.all())  # expect: PGL105

        async def named():
            topics = await Topic.filter(score=1)
            return len(topics)  # expect: PGL105

        async def kept():
            topics = await Topic.all()
            return len(topics), [topic.title for topic in topics]

        async def fetched(forum_id):
            forum = await Forum.get(id=forum_id).prefetch_related("topics")
            return len(forum.topics)

        async def any_topics():
            return await Topic.all().count() > 0  # expect: PGL106

        def both():
            forums = Forum.annotate(a=Count("topics", distinct=True))
            return forums.annotate(b=Count("notices"))  # expect: PGL108

        async def gathered():
            forums = await Forum.all()
            return await asyncio.gather(*(f.topics.all().count() for f in forums))  # expect: PGL101

        async def streamed():
            async for forum in Forum.all():
                print(await forum.topics.all().count())  # expect: PGL101
        """,
    )


def test_tortoise_only_fetches_what_is_awaited():
    check(
        "tortoise",
        """
        async def show(topics: list[Topic], forums: list[Forum]):
            for topic in topics:
                print(topic.forum.name)
                print(await topic.author)  # expect: PGL110
            for forum in forums:
                print([topic.title for topic in forum.topics], len(forum.topics))
                print([notice async for notice in forum.notices])  # expect: PGL110
        """,
    )


def test_raw_sql_goes_through_either_orms_connection():
    check(
        "peewee",
        """
        from app.models import db

        def overview():
            for forum in Forum.select():
                sql = "SELECT count(*) FROM topic WHERE forum_id = ?"
                print(db.execute_sql(sql, [forum.id]).fetchone())  # expect: PGL101
        """,
    )
    check(
        "tortoise",
        """
        from tortoise import connections

        async def overview():
            db, sql = connections.get("default"), "SELECT count(*) FROM topic WHERE forum_id = $1"
            for forum in await Forum.all():
                print(await db.execute_query(sql, [forum.id]))  # expect: PGL101
        """,
    )


def test_peewee_backrefs_go_through_an_overridden_select():
    assert_marks(
        """
        from peewee import *

        class Author(Model):
            name = CharField()

        class Shelf(Model):
            name = CharField()

        class Book(Model):
            shelf = ForeignKeyField(Shelf, backref="books")
            author = ForeignKeyField(Author)

            @classmethod
            def select(cls, *fields):
                return super().select(Book, Author).join(Author)

        def authors(shelf_id):
            return [book.author.name for book in Shelf.get_by_id(shelf_id).books]

        def shelves():
            return [book.shelf.name for book in Book.filter(id__gt=1)]  # expect: PGL110
        """,
        COUNTS,
    )


def test_tortoise_managers_and_querysets():
    assert_marks(
        """
        from tortoise import Model, fields
        from tortoise.manager import Manager
        from tortoise.queryset import QuerySet

        class Notes(QuerySet):
            def recent(self):
                return self.order_by("-id")

        class WithAuthor(Manager):
            def get_queryset(self):
                return Notes(self._model).select_related("author")

        class Author(Model):
            name = fields.TextField()

        class Note(Model):
            author = fields.ForeignKeyField("models.Author")
            plain = Manager()

            class Meta:
                manager = WithAuthor()

        async def loaded():
            return [await note.author for note in await Note.all().recent()]

        async def lazy():
            return [await note.author for note in await Note.plain.all()]  # expect: PGL110

        async def counted():
            for note in await Note.all().recent():
                print(await note.author.notes.all().count())  # expect: PGL101
        """,
        COUNTS,
    )


def test_a_lone_file_is_read_as_the_orm_that_it_imports():
    assert_marks(
        """
        from flask import Flask
        from peewee import fn
        from .models import Forum, Topic

        def overview():
            for forum in Forum.select().order_by(Forum.name):
                print(forum.topics.count())  # expect: PGL101
            # SQLAlchemy would keep this order.
            return Topic.select().order_by(Topic.title).count()
        """,
        COUNTS,
    )
    assert_marks(
        """
        from tortoise.expressions import Q
        from .models import Forum, Settings

        async def overview():
            for forum in await Forum.filter(Q(open=True)):
                print(await forum.topics.all().count())  # expect: PGL101
                print(Settings.get(forum.name))

        async def choices(forums, fields):
            for forum in forums:
                print(await forum.topics.all().count())  # expect: PGL101
            for field in fields:
                print(await field.target.all(), await field.related_model.all().count())
        """,
        COUNTS,
    )


def test_the_same_words_without_the_orm_are_not_queries():
    code = """
        from pony import orm
        from .models import Forum, Topic

        async def overview():
            return [Topic.select().count() for forum in Forum.select()], len(await Forum.all())
        """
    assert lint(code, COUNTS) == []
    assert "PGL101" in {f.code for f in lint(code.replace("pony", "peewee"), COUNTS)}
