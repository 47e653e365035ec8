"""What the allow-list lets through, each beside a twin that it does not."""

import adapter_projects
import pytest
from count_projects import DJANGO_MODELS, SQLALCHEMY_MODELS, project, same
from live import prove
from marks import lint

HITS = "class Hits:\n    def count(self):\n        return 1\n"
HELPER = "def any_of(rows):\n    return rows.count() > 0\n"
OWN_COUNT = DJANGO_MODELS.replace(
    "    def open(", "    def count(self):\n        return 1\n\n    def open("
)


def fix_of(orm, code, select, more=None):
    (finding,) = lint(project(orm, code, more), select)
    return finding.fix


@pytest.mark.parametrize(
    ("code", "level", "reason"),
    [
        ("rows = Topic.objects.open() if request else Forum.objects.all()", "safe", ""),
        ("rows = Topic.objects.all()\nif request:\n    rows = rows.exclude(views=0)", "safe", ""),
        ("rows = Topic.objects.all() if request else request.rows", "shown", "not proved"),
        ("rows = Topic.objects.all() if request else [1]", "shown", "a list"),
        ("rows = Topic.objects.union(Topic.objects.all())", "unsafe", "`union`"),
        ("rows = Topic.objects.extra(where=['1'])", "shown", "`extra`"),
        ("rows = Topic.objects.select_for_update()", "shown", "locks"),
        ("global rows\nrows = Topic.objects.all()", "unsafe", "`rows` is not proved"),
    ],
)
def test_every_path_and_step_is_held_against_the_list(code, level, reason):
    fix = fix_of("django", f"{code}\nreturn rows.count() > 0", "PGL106")
    assert fix.level == level
    assert bool(fix.code) == (reason in ("locks", "not proved"))
    assert reason in fix.reason and bool(reason) == bool(fix.reason)


@pytest.mark.parametrize(
    ("other", "level"),
    [("any_of(Forum.objects.all())", "safe"), ("[any_of]", "shown"), ("any_of(Hits())", "shown")],
)
def test_a_helper_is_as_safe_as_its_worst_caller(other, level):
    code = f"{HITS}{HELPER}def run():\n    return any_of(Topic.objects.all()), {other}"
    assert fix_of("django", code, "PGL106").level == level


@pytest.mark.parametrize(("models", "level"), [(DJANGO_MODELS, "safe"), (OWN_COUNT, "shown")])
def test_a_class_that_overrides_what_the_fix_touches(models, level):
    more = {"app/models.py": models}
    code = "return len(Topic.objects.filter(views=0))"
    assert fix_of("django", code, "PGL105", more).level == level


@pytest.mark.parametrize(("more", "level"), [("", "safe"), ("request.topics = [1]\n", "unsafe")])
def test_a_relation_is_proved_by_being_the_only_attribute_of_its_name(more, level):
    code = f"{more}return Forum.objects.get(pk=1).topics.count() > 0"
    assert fix_of("django", code, "PGL106").level == level


@pytest.mark.parametrize(
    ("step", "level"),
    [
        ("filter(Topic.views > 0)", "safe"),
        ("filter(Topic.forum_id == func.abs(Member.forum_id))", "shown"),
        ("execution_options(all_rows=True)", "shown"),
    ],
)
def test_sqlalchemy_options_and_conditions(step, level):
    code = f"return len(session.query(Topic).{step}.all())"
    assert fix_of("sqlalchemy", code, "PGL105").level == level


@pytest.mark.parametrize("test", ["count == 0", "count != 0", "count < 1", "all|length == 0"])
def test_a_template_gives_the_same_past_a_null(test):
    code = """
    from django.template.loader import render_to_string
    forums = [Forum.objects.filter(name=name).first() for name in "abz"]
    return [render_to_string("page.html", {"forum": forum}) for forum in forums]
    """
    page = {"app/templates/page.html": f"{{% if forum.topics.{test} %}}y{{% else %}}n{{% endif %}}"}
    same("django", code, "PGL105,PGL106", "safe", page)


@pytest.mark.parametrize(
    ("orm", "rows"), [("django", "Topic.objects"), ("sqlalchemy", "session.query(Topic)")]
)
@pytest.mark.parametrize("test", ["> 2", ">= 8", "<= 7"])
def test_a_count_is_capped_just_above_the_number(orm, rows, test):
    assert "LIMIT" in same(orm, f"return {rows}.count() {test}", "PGL106", "unsafe").after.sql[0]


def test_a_count_over_a_join_becomes_distinct():
    files = project("django", "return Forum.objects.filter(topics__closed=False).count()")
    proof = prove("django", files, "app.code.run", select="PGL108")
    assert (proof.before.result, proof.after.result) == (5, 3)


def test_a_deferred_count_is_undeferred():
    column = """
from sqlalchemy import func, select
from sqlalchemy.orm import column_property

class Board(Base):
    __tablename__ = "board"
    id: Mapped[int] = mapped_column(primary_key=True)
    total = column_property(
        select(func.count(Topic.id)).where(Topic.forum_id == id).scalar_subquery(), deferred=True
    )
"""
    seed = "from app.models import Board\n\ndef seed(session):\n"
    seed += "    session.add_all([Board(), Board()])"
    code = "from app.models import Board\nreturn [b.total for b in session.query(Board)]"
    more = {"app/models.py": SQLALCHEMY_MODELS + column, "app/seed.py": seed}
    proof = same("sqlalchemy", code, "PGL101", "unsafe", more)
    assert (len(proof.before.sql), len(proof.after.sql)) == (3, 1)


@pytest.mark.parametrize(
    "code",
    [
        "rows = None\nif request:\n    rows = Topic.objects.all()\nreturn 1 if rows else 0",
        "def some(rows=None):\n    return 1 if rows else 0\n"
        "def run():\n    return some(Topic.objects.all()), some()",
        "match Topic.objects.count():\n    case 0:\n        return 'none'",
        "rows = Topic.objects\nif request:\n    rows = rows.all()\nreturn 1 if rows else 0",
        "return len(Topic.objects.only('views').select_related('forum'))",
        "return Topic.objects.order_by('no_such_field').count()",
    ],
)
def test_code_that_only_looks_fit_for_a_safe_fix(code):
    twin = "return 1 if Topic.objects.all() else 0"
    found = [lint(project("django", one), "PGL105,PGL106,PGL111") for one in (code, twin)]
    assert [any(f.fix and f.fix.level == "safe" for f in one) for one in found] == [False, True]


@pytest.mark.parametrize(
    ("member", "level"),
    [
        ("pass", "safe"),
        ("objects = make_manager()", "shown"),
        ("def __init__(self, *a):\n        print(a)", "shown"),
        ("def __init__(self, *a):\n        super().__init__(*a)", "unsafe"),
    ],
)
def test_a_model_that_does_more_than_it_shows(member, level):
    models = f"{DJANGO_MODELS}\nclass Note(models.Model):\n    {member}\n"
    code = "from app.models import Note\nreturn len(Note.objects.all())"
    assert fix_of("django", code, "PGL105", {"app/models.py": models}).level == level


@pytest.mark.parametrize(
    ("condition", "mention", "level"),
    [
        ("(Topic.views == given) | Topic.closed.is_(True)", "size(session, 1)", "safe"),
        ("Topic.views == given", "[size]", "unsafe"),
        ("given", "size(session, Topic.views > 0)", "shown"),
        ("*given", "size(session, [])", "shown"),
    ],
)
def test_a_condition_must_be_written_out_on_the_models_own_columns(condition, mention, level):
    size = (
        f"def size(session, given):\n    return len(session.query(Topic).filter({condition}).all())"
    )
    code = f"{size}\ndef run(session):\n    return {mention}"
    assert fix_of("sqlalchemy", code, "PGL105").level == level


@pytest.mark.parametrize(
    ("rows", "level"), [("Topic.select()", "safe"), ("forum.topics", "unsafe")]
)
def test_a_peewee_relation_may_be_a_prefetched_list(rows, level):
    files = adapter_projects.project("peewee", f"def size(forum: Forum):\n    return len({rows})")
    assert [finding.fix.level for finding in lint(files, "PGL105")] == [level]


@pytest.mark.parametrize(("other", "level"), [("f.name", "unsafe"), ("vars(f)", "shown")])
def test_an_annotation_would_show_among_a_rows_attributes(other, level):
    code = f"return [({other}, f.topics.count()) for f in Forum.objects.all()]"
    assert fix_of("django", code, "PGL101").level == level


LEGACY = """
from sqlalchemy import Column, ForeignKey, Integer
from sqlalchemy.ext.declarative import declarative_base

Base = declarative_base()

class Forum(Base):
    __tablename__ = "forum"
    id = Column(Integer, primary_key=True)

class Topic(Base):
    __tablename__ = "topic"
    id = Column(Integer, primary_key=True)
    forum_id = Column(ForeignKey("forum.id"), index=True)

def seed(session):
    session.add_all([Forum(id=1), Forum(id=2), Topic(forum_id=1), Topic(forum_id=1)])

def run(session):
    forums = session.query(Forum).order_by(Forum.id)
    return [session.query(Topic).filter_by(forum_id=f.id).count() for f in forums]
"""


@pytest.mark.filterwarnings("ignore:.*declarative_base")
@pytest.mark.parametrize(("module", "form"), [("ext.declarative", "Query("), ("orm", "select(")])
def test_select_is_only_written_where_the_project_shows_a_version_that_runs_it(module, form):
    files = {"app/models.py": LEGACY.replace("ext.declarative", module)}
    proof = prove("sqlalchemy", files, "app.models.run", select="PGL101", seed="app.models.seed")
    assert (proof.after.result, len(proof.after.sql)) == ([2, 0], 1)
    assert f"{form}func.count())" in proof.files["app/models.py"]


@pytest.mark.parametrize(
    ("rows", "level"),
    [
        ("session.get(Forum, 1).topics.filter_by(views=0)", "safe"),
        ("session.get(Forum, 1).topics", "unsafe"),
        ("(f.topics.filter_by(id=1) if (f := session.get(Forum, 1)).id else f.topics)", "unsafe"),
        ("Forum().topics", "shown"),
    ],
)
def test_a_dynamic_relationship_may_be_a_new_rows(rows, level):
    assert fix_of("sqlalchemy", f"return len({rows}.all())", "PGL105").level == level


def test_a_tortoise_relation_on_one_branch():
    code = """
    async def run(flag=False):
        rows = Topic.all() if flag else (await Forum.get(id=1)).topics
        return len(await rows)
    """
    files = adapter_projects.project("tortoise", code)
    proof = prove("tortoise", files, "app.code.run", select="PGL105", unsafe=False)
    assert proof.after.result == proof.before.result == 2
