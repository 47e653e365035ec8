"""A forum in Django and in SQLAlchemy, with empty parents, ties and two relations."""

from textwrap import dedent

from live import fix, prove, run_once
from pasting import paste

DJANGO_MODELS = """\
from django.db import models


class Visible(models.Manager):
    def get_queryset(self):
        return super().get_queryset().filter(hidden=False)


class TopicQuerySet(models.QuerySet):
    def open(self):
        return self.filter(closed=False)


class Tag(models.Model):
    name = models.CharField(max_length=20)


class Forum(models.Model):
    name = models.CharField(max_length=20)
    rank = models.IntegerField(default=0)
    tags = models.ManyToManyField(Tag, related_name="forums")

    class Meta:
        ordering = ["-name"]

    @property
    def size(self):
        return self.topics.count()

    def describe(self):
        return f"{self.name}: {self.topics.count()}"


class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")
    closed = models.BooleanField(default=False)
    views = models.IntegerField(default=0)

    objects = TopicQuerySet.as_manager()

    class Meta:
        ordering = ["views", "id"]


class Member(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE)
    hidden = models.BooleanField(default=False)

    visible = Visible()
    objects = models.Manager()
"""
DJANGO_SEED = """\
from app.models import Forum, Member, Tag, Topic


def seed():
    tags = [Tag.objects.create(name=name) for name in "xyz"]
    for rank, (name, topics, members) in enumerate(zip("abcd", (5, 0, 2, 1), (3, 2, 0, 1))):
        forum = Forum.objects.create(name=name, rank=rank % 2)
        forum.tags.set(tags[:members])
        for n in range(topics):
            forum.topics.create(closed=n % 2, views=n // 2)
        Member.objects.bulk_create(Member(forum=forum, hidden=n == 1) for n in range(members))
"""
SQLALCHEMY_MODELS = """\
from sqlalchemy import ForeignKey
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


class Base(DeclarativeBase):
    pass


class Forum(Base):
    __tablename__ = "forum"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    rank: Mapped[int]
    topics = relationship("Topic", lazy="dynamic", back_populates="forum")
    members = relationship("Member")

    @property
    def size(self):
        return self.topics.count()


class Topic(Base):
    __tablename__ = "topic"
    id: Mapped[int] = mapped_column(primary_key=True)
    forum_id: Mapped[int] = mapped_column(ForeignKey("forum.id"), index=True)
    closed: Mapped[bool]
    views: Mapped[int]
    forum = relationship(Forum, back_populates="topics")


class Member(Base):
    __tablename__ = "member"
    id: Mapped[int] = mapped_column(primary_key=True)
    forum_id: Mapped[int] = mapped_column(ForeignKey("forum.id"))
"""
SQLALCHEMY_SEED = """\
from app.models import Forum, Member, Topic


def seed(session):
    for rank, (name, topics, members) in enumerate(zip("abcd", (5, 0, 2, 1), (3, 2, 0, 1))):
        forum = Forum(name=name, rank=rank % 2, members=[Member() for _ in range(members)])
        session.add(forum)
        session.add_all(Topic(forum=forum, closed=n % 2 == 1, views=n // 2) for n in range(topics))
"""
_BASES = {
    "django": (DJANGO_MODELS, DJANGO_SEED, "from app.models import Forum, Member, Tag, Topic\n"),
    "sqlalchemy": (
        SQLALCHEMY_MODELS,
        SQLALCHEMY_SEED,
        "from sqlalchemy import func, select\n\nfrom app.models import Forum, Member, Topic\n",
    ),
}


def project(orm, code, more=None):
    """`code` defines `run`, or is that function's body."""
    models, seed, imports = _BASES[orm]
    code = dedent(code).strip("\n")
    if "def run(" not in code:
        head = "async def" if "await " in code or "async " in code else "def"
        given = "request" if orm == "django" else "session"
        code = f"{head} run({given}):\n    " + code.replace("\n", "\n    ")
    files = {"app/__init__.py": "", "app/models.py": models, "app/seed.py": seed}
    return files | {"app/code.py": f"{imports}\n\n{code}\n"} | (more or {})


def same(orm, code, select, level, more=None):
    """The fix has that level, leaves nothing to report, keeps the result and adds no query."""
    files = project(orm, code, more)
    proof = prove(orm, files, "app.code.run", select=select, unsafe=level == "unsafe")
    assert {finding.fix.level for finding in proof.findings} == {level}
    assert not proof.remaining
    assert proof.after.result == proof.before.result
    assert len(proof.after.sql) <= len(proof.before.sql)
    return proof


def shown(orm, code, select, more=None):
    """The code of the only finding, which is not applied."""
    files = project(orm, code, more)
    fixed = fix(files, select)
    assert fixed.files == {path: dedent(text) for path, text in files.items()}
    (finding,) = fixed.findings
    assert finding.fix.level == "shown"
    return finding.fix.code


def pasted(orm, code, select, more=None):
    """The runs before and after the only finding's code is pasted where it says."""
    files = project(orm, code, more)
    changed = paste(files, shown(orm, code, select, more))
    before, after = (run_once(orm, one, "app.code.run") for one in (files, changed))
    assert after.result == before.result
    return before, after


def left(orm, code, select, more=None):
    """Nothing is applied. If code is shown, it is pasted where it says, and keeps the result."""
    files = {path: dedent(text) for path, text in project(orm, code, more).items()}
    fixed = fix(files, select)
    assert fixed.files == files
    (finding,) = fixed.findings
    if finding.fix is not None:
        before, after = (
            run_once(orm, one, "app.code.run") for one in (files, paste(files, finding.fix.code))
        )
        assert after.result == before.result
        assert len(after.sql) < len(before.sql)
    return finding.fix and finding.fix.code
