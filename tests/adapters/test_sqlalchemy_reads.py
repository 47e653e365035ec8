"""SQLAlchemy's less common ways to count, held against the statements that it sends."""

import pytest
from live import running
from marks import lint

MODELS = """
from sqlalchemy import ForeignKey, func, select
from sqlalchemy.orm import *

class Base(DeclarativeBase): ...

class Post(Base):
    __tablename__ = "post"
    id: Mapped[int] = mapped_column(primary_key=True)
    topic_id: Mapped[int] = mapped_column(ForeignKey("topic.id"))

class Topic(Base):
    __tablename__ = "topic"
    id: Mapped[int] = mapped_column(primary_key=True)
    posts: WriteOnlyMapped[Post] = relationship()
    late = deferred(select(func.count(Post.id)).where(Post.topic_id == id).scalar_subquery())
    early = column_property(select(func.count()).where(Post.topic_id == id).scalar_subquery())

def seed(session):
    session.add_all([Topic() for _ in range(3)])
"""
COUNTED = "select(func.count()).select_from(topic.posts.select().subquery())"


@pytest.mark.parametrize(
    ("number", "options", "is_per_row"),
    [
        ("topic.late", "", True),
        ("topic.late", "undefer(Topic.late)", False),
        ("topic.early", "", False),
        (f"session.scalar({COUNTED})", "", True),
        ("session.query(Post).filter_by(topic_id=topic.id).value(func.count(Post.id))", "", True),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_count_for_each_row(number, options, is_per_row):
    def project(number, options):
        view = f"return [{number} for topic in session.scalars(select(Topic).options({options}))]"
        return {"app/models.py": f"{MODELS}\ndef view(session):\n    {view}\n"}

    files = project(number, options)
    with running("sqlalchemy", files) as live:
        live.run("app.models.seed")
        assert len(live.run("app.models.view").sql) == (4 if is_per_row else 1)
    assert bool(lint(files, "PGL101")) == is_per_row
    assert is_per_row or lint(project("topic.late", ""), "PGL101")


def test_from_self_gives_a_query():
    """It is gone from SQLAlchemy 2, so this is not run."""
    view = "def view(session):\n    return session.query(Topic).from_self().count() > 0\n"
    assert [finding.code for finding in lint(MODELS + view, "PGL106")] == ["PGL106"]
