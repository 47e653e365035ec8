"""Holds the joins that pagelint finds against the rows that the real ORM returns."""

from itertools import permutations

import pytest
from live import running
from sql_probe import PATH, machine_for

from pagelint.flow.database import joins
from pagelint.flow.library import Library
from pagelint.flow.roots import analyse_file

# Every pairing is there twice over, so that any join that can repeat a row does.
DJANGO = """
from django.db.models import *

class Tag(Model):
    slug = SlugField(unique=True)
    size = IntegerField(default=1)

class Topic(Model):
    tags = ManyToManyField(Tag)
    badge = ForeignKey(Tag, CASCADE, related_name="+")

class Vote(Model):
    topic = ForeignKey(Topic, CASCADE, related_name="votes")
    voter = IntegerField()
    size = IntegerField(default=1)
    class Meta:
        unique_together = [("topic", "voter")]

class Post(Model):
    topic = ForeignKey(Topic, CASCADE, related_name="posts")

def seed():
    tags = [Tag.objects.create(slug=slug) for slug in "ab"]
    topic = Topic.objects.create(badge=tags[0])
    topic.tags.set(tags)
    for n in (1, 2):
        Vote.objects.create(topic=topic, voter=n)
        Post.objects.create(topic=topic)

def ids(query):
    return [row.id for row in query]

def number(query):
    return query[0].n
"""
DJANGO_STEPS = (
    *("filter(votes__voter=1)", "filter(votes__size=1)", "filter(votes__size=1, votes__voter=1)"),
    *("filter(tags__slug='a')", "filter(tags=1)", "filter(tags__size=1)", "filter(badge__size=1)"),
    *(
        "exclude(votes__size=2)",
        "filter(Q(votes__voter=1) | Q(badge=1))",
        "order_by('votes__size')",
    ),
)
SQLALCHEMY = """
from sqlalchemy import *
from sqlalchemy.orm import *

class Base(DeclarativeBase): ...

class Topic(Base):
    __tablename__ = "topic"
    id = Column(Integer, primary_key=True)
    votes = relationship("Vote")

class Vote(Base):
    __tablename__ = "vote"
    __table_args__ = (UniqueConstraint("topic_id", "voter"),)
    id = Column(Integer, primary_key=True)
    topic_id = Column(ForeignKey("topic.id"))
    voter = Column(Integer)

class Post(Base):
    __tablename__ = "post"
    id = Column(Integer, primary_key=True)
    topic_id = Column(ForeignKey("topic.id"))

class Pin(Base):
    __tablename__ = "pin"
    topic_id = Column(ForeignKey("topic.id"), primary_key=True)

def seed(session):
    session.add(Topic(id=1))
    session.flush()
    session.add_all([Pin(topic_id=1), Post(topic_id=1), Post(topic_id=1)])
    session.add_all([Vote(topic_id=1, voter=n) for n in (1, 2)])

def ids(session, query):
    return session.scalars(query).all()
"""
SQLALCHEMY_STEPS = (
    *("join(Topic.votes)", "join(Topic.votes).where(Vote.voter == 1)"),
    "outerjoin(Vote, and_(Vote.topic_id == Topic.id, Vote.voter == 1))",
    *("join(Post, Post.topic_id == Topic.id)", "join(Pin, Pin.topic_id == Topic.id)"),
    *("where(Post.topic_id == Topic.id)", "where(Post.topic_id == Topic.id, Post.id == 1)"),
)


def read(models, expressions):
    """The schema, and the record of each query."""
    found, library = [], Library()
    library.function("*.probe")(lambda frame, call: found.append(call.args[0]))
    code = "".join(f"def f{n}():\n    probe({one})\n" for n, one in enumerate(expressions))
    machine = machine_for(models + code, libraries=[library])
    analyse_file(machine, PATH)
    return machine.schema, dict(zip(expressions, found, strict=True))


def chains(start, steps, is_valid=lambda pair: True):
    pairs = filter(is_valid, permutations(steps, 2))
    return [".".join((start, *chosen)) for chosen in (*zip(steps), *pairs)]


def each_table_once(pair):
    return not any(all(name in step.title() for step in pair) for name in ("Vote", "Post"))


@pytest.mark.parametrize(
    ("orm", "models", "expressions"),
    [
        ("django", DJANGO, chains("Topic.objects", DJANGO_STEPS)),
        ("sqlalchemy", SQLALCHEMY, chains("select(Topic.id)", SQLALCHEMY_STEPS, each_table_once)),
    ],
    ids=["django", "sqlalchemy"],
)
def test_rows_repeat_just_where_a_join_is_not_pinned(orm, models, expressions):
    schema, queries = read(models, expressions)
    said = {e: any(not f.pinned for f in joins.to_many(schema, q)) for e, q in queries.items()}
    with running(orm, {"app/models.py": models}) as live:
        names = vars(live.module("app.models"))
        live.run("app.models.seed")
        seen = {e: live.run("app.models.ids", eval(e, names)).result != [1] for e in expressions}
    assert said == seen
    assert set(seen.values()) == {True, False}


def test_a_count_is_too_high_just_where_a_join_multiplies_it():
    counted = "annotate(n=Count('votes'))"
    others = (*DJANGO_STEPS, "annotate(m=Max('posts'))", "annotate(m=Sum('votes__size') + 1)")
    expressions = [f"Topic.objects.{step}.{counted}" for step in others]
    expressions += [f"Topic.objects.{counted}.{step}" for step in others]
    schema, queries = read(DJANGO, expressions)
    said = {
        expression: any(
            joins.multipliers(schema, query, a) for a in query.annotations if a.name == "n"
        )
        for expression, query in queries.items()
    }
    with running("django", {"app/models.py": DJANGO}) as live:
        names = vars(live.module("app.models"))
        live.run("app.models.seed")

        def number(expression):
            return live.run("app.models.number", eval(expression, names)).result

        exact = "Count('votes', distinct=True)"
        seen = {e: number(e) > number(e.replace("Count('votes')", exact)) for e in expressions}
    assert said == seen
    assert set(seen.values()) == {True, False}
