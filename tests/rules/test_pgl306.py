"""What PGL306 reports, and what it leaves alone."""

import pytest
from counter_projects import KEPT, assert_marks
from marks import lint


def migration(*operations, after=""):
    needs = f'[("app", "{after}")]' if after else "[]"
    listed = "".join(f"        migrations.{operation}\n" for operation in operations)
    head = f"class Migration(migrations.Migration):\n    dependencies = {needs}\n"
    return f"from django.db import migrations, models\n{head}    operations = [\n{listed}    ]\n"


ADD = 'AddField("topic", "post_count", models.IntegerField(default=0)),'
TOPIC, POST = 'CreateModel("Topic", []),', 'CreateModel("Post", []),'
FILL = 'RunSQL("UPDATE app_topic SET post_count = 1"),'


FIRST = TOPIC, POST


def check_steps(steps, change=str):
    tally = "def view(): Topic.objects.update(views=F('views') + 1)"
    files = {
        f"app/migrations/000{n}_step.py": change(
            migration(*step, after=f"000{n - 1}_step" * (n > 1))
        )
        for n, step in enumerate(steps, 1)
    }
    assert_marks({"app/models.py": KEPT + tally, **files}, "PGL306")


@pytest.mark.parametrize(
    "steps",
    [
        [FIRST, (ADD + "  # error: PGL306",), ('RunSQL("SELECT 1"),  # of post_count',)],
        [FIRST, (ADD, FILL)],
        [FIRST, (ADD,), (FILL,)],
        [(TOPIC,), (POST, ADD)],
        [(TOPIC,), (ADD,), (POST,)],
        [FIRST, (ADD.replace("post_count", "views"),)],
    ],
)
def test_backfills(steps):
    check_steps([FIRST, (ADD + "  # error: PGL306",)])
    check_steps(steps)


def test_a_squashed_migration():
    def squash(text):
        return text.replace("    operations", "    replaces = [('app', 'old')]\n    operations")

    check_steps([FIRST, (ADD + "  # error: PGL306",)])
    check_steps([FIRST, (ADD,)], squash)


@pytest.mark.parametrize("folder", ["alembic", "migrations"])
def test_a_folder_named_alembic_does_not_hide_the_library(folder):
    models = """
from sqlalchemy import Column, ForeignKey, Integer, event, update
from sqlalchemy.orm import declarative_base
Base = declarative_base()

class Team(Base):
    __tablename__ = "team"
    id = Column(Integer, primary_key=True)
    member_count = Column(Integer, nullable=False, default=0)

class Member(Base):
    __tablename__ = "member"
    id = Column(Integer, primary_key=True)
    team_id = Column(ForeignKey("team.id"))

@event.listens_for(Member, "after_insert")
def joined(mapper, connection, target):
    team = update(Team).where(Team.id == target.team_id)
    connection.execute(team.values(member_count=Team.member_count + 1))
"""
    revision = """
import sqlalchemy as sa
from alembic import op

def upgrade():
    with op.batch_alter_table("team") as batch:
        batch.add_column(sa.Column("member_count", sa.Integer()))  # expect: PGL306
"""
    assert_marks({"app/models.py": models, f"{folder}/versions/a.py": revision}, "PGL306")


@pytest.mark.parametrize(("together", "found"), [(True, 0), (False, 1)])
def test_links_that_arrive_with_their_counter_need_no_backfill(together, found):
    models = """
from django.db import models

class Tag(models.Model): pass

class Topic(models.Model):
    tags = models.ManyToManyField(Tag)
    tag_count = models.IntegerField(default=0)

    def tag(self, tag):
        self.tags.add(tag)
        self.tag_count = self.tags.count()
        self.save()
"""
    links = 'AddField("topic", "tags", models.ManyToManyField("Tag")),'
    counter = ADD.replace("post_count", "tag_count")
    first, second = ([TOPIC], [links, counter]) if together else ([TOPIC, links], [counter])
    files = {
        "app/models.py": models,
        "app/migrations/0001_step.py": migration(*first),
        "app/migrations/0002_step.py": migration(*second, after="0001_step"),
    }
    assert len(lint(files, "PGL306")) == found
