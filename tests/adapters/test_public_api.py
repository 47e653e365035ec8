"""Every public query method of the installed Django and SQLAlchemy is known to its adapter.

It is either modelled, or listed with `METHODS.keep`, `obscure` or `ignore`. When a release adds a
method, this test names it.
"""

import pytest
from django.db.models import QuerySet
from sql_probe import PATH, machine_for
from sqlalchemy import orm
from sqlalchemy.engine import Result, ScalarResult
from sqlalchemy.orm.dynamic import AppenderQuery
from sqlalchemy.sql import Select

from pagelint.flow.library import Call, Library
from pagelint.flow.python import calls
from pagelint.flow.roots import analyse_file
from pagelint.flow.values.query import Query

MODELS = """
from django.db import models
from sqlalchemy import Column, ForeignKey, Integer, select
from sqlalchemy.orm import declarative_base, relationship

class Note(models.Model): ...

Base = declarative_base()

class Topic(Base):
    __tablename__ = "topic"
    id = Column(Integer, primary_key=True)
    posts = relationship("Post", lazy="dynamic")
    drafts = relationship("Post", lazy="write_only")

class Post(Base):
    __tablename__ = "post"
    id = Column(Integer, primary_key=True)
    topic_id = Column(ForeignKey("topic.id"))
"""
# `raw` is read with its SQL.
ELSEWHERE = {"raw"}
# A result's methods that give no rows.
OF_RESULTS = {"close", "freeze", "keys", "merge", "memoized_attribute", "memoized_instancemethod"}


def unknown_to_pagelint(expression, names):
    missing, library = {"the probe was not reached"}, Library()

    @library.function("*.probe")
    def probe(frame, call):
        value = call.args[0]
        ask = frame.machine.orms[value.orm].query_method if type(value) is Query else None
        missing.clear()
        for name in names:
            if (ask or calls.ask_libraries)(frame, value, Call(call.site, name=name)) is None:
                missing.add(name)

    code = f"{MODELS}\ndef run(session, topic: Topic):\n    probe({expression})\n"
    analyse_file(machine_for(code, libraries=[library]), PATH)
    return missing


@pytest.mark.parametrize(
    ("expression", "cls", "listed"),
    [
        ("Note.objects.all()", QuerySet, ELSEWHERE),
        ("session.query(Topic)", orm.Query, set()),
        ("topic.posts", AppenderQuery, set()),
        ("topic.drafts", getattr(orm, "WriteOnlyCollection", AppenderQuery), set()),
        ("select(Topic)", Select, set()),
        ("session.execute(select(Topic))", Result, OF_RESULTS),
        ("session.scalars(select(Topic))", ScalarResult, OF_RESULTS),
    ],
)
def test_each_public_method_is_known(expression, cls, listed):
    public = {name for name in dir(cls) if name[0] != "_" and callable(getattr(cls, name, None))}
    assert len(public) > 5
    assert unknown_to_pagelint(expression, public - listed | {"made_up"}) == {"made_up"}
