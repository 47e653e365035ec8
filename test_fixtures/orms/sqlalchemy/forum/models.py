from datetime import datetime

from sqlalchemy import ForeignKey, Index, event
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


class Base(DeclarativeBase):
    pass


class Forum(Base):
    __tablename__ = "forum"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    topics: Mapped[list["Topic"]] = relationship(back_populates="forum")


class Topic(Base):
    __tablename__ = "topic"
    __table_args__ = (
        Index("by_age", "created", "id"),
        Index("by_state", "state", postgresql_include=["slug"]),
        Index("by_replies", "reply_count", "id"),
    )
    id: Mapped[int] = mapped_column(primary_key=True)
    forum_id: Mapped[int] = mapped_column(ForeignKey("forum.id"), index=True)
    forum: Mapped[Forum] = relationship(back_populates="topics")
    title: Mapped[str]
    slug: Mapped[str]
    state: Mapped[str]
    created: Mapped[datetime]
    reply_count: Mapped[int] = mapped_column(default=0)
    vote_count: Mapped[int] = mapped_column(default=0)  # expect: PGL403
    view_count: Mapped[int | None] = mapped_column()  # expect: PGL303
    edit_count: Mapped[int] = mapped_column(default=0)


@event.listens_for(Topic, "before_update")
def renew_slug(mapper, connection, topic):
    topic.slug = topic.title.lower()


class Reply(Base):
    __tablename__ = "reply"
    id: Mapped[int] = mapped_column(primary_key=True)
    topic_id: Mapped[int] = mapped_column(ForeignKey("topic.id"), index=True)
    text: Mapped[str]


class Vote(Base):
    __tablename__ = "vote"
    id: Mapped[int] = mapped_column(primary_key=True)
    topic_id: Mapped[int] = mapped_column(ForeignKey("topic.id"), index=True)


class Notice(Base):
    __tablename__ = "notice"
    id: Mapped[int] = mapped_column(primary_key=True)
    forum_id: Mapped[int] = mapped_column(ForeignKey("forum.id"), index=True)


class Ranking(Base):
    __tablename__ = "ranking"
    __table_args__ = (Index("by_board", "board", postgresql_include=["heat"]),)  # expect: PGL404
    id: Mapped[int] = mapped_column(primary_key=True)
    board: Mapped[str]
    heat: Mapped[float]
