"""PGL101: the same numbers from a fixed number of queries."""

from textwrap import dedent, indent

import pytest
from count_projects import DJANGO_MODELS, SQLALCHEMY_MODELS, left, project, same, shown
from live import fix, run_once

FORUMS = "Forum.objects.all()"
SA_FORUMS = "session.query(Forum).order_by(Forum.id)"
SA_SELECT = "select(Forum).order_by(Forum.id)"
SA_COUNT = "select(func.count()).select_from(Topic).where(Topic.forum_id == f.id)"
TOPICS = {"a": 5, "b": 0, "c": 2, "d": 1}


def applied(orm, code, more=None, queries=1):
    proof = same(orm, code, "PGL101,PGL102,PGL108", "unsafe", more)
    assert len(proof.after.sql) == queries < len(proof.before.sql)
    return proof


@pytest.mark.parametrize(
    "count",
    [
        "f.topics.count()",
        "f.topics.all().count() + f.topics.count()",
        "f.member_set.count()",
        "f.tags.count()",
        "f.size",
        "f.topics.open().count()",
        "f.topics.filter(closed=True).exclude(views=0).count()",
        "f.topics.filter(views__gte=f.rank).count()",
        "(f.topics.count(), f.member_set.count(), f.topics.filter(views=1).count())",
        "Member.objects.filter(forum=f).count()",
        "Member.visible.filter(forum_id=f.pk).count()",
        "Tag.objects.filter(forums__rank=f.rank).distinct().count()",
        "f'{f.name}: {f.topics.count()}'",
    ],
)
def test_django_counts(count):
    applied("django", f"return [{count} for f in {FORUMS}]")


@pytest.mark.parametrize(
    ("code", "queries"),
    [
        ("return [t.forum.member_set.count() for t in Topic.objects.all()]", 1),
        ("return [t.forums.count() for t in Tag.objects.order_by('id')]", 1),
        ("return [f.topics.count() for f in Forum.objects.filter(topics__closed=False)]", 1),
        ("return [await f.topics.acount() async for f in Forum.objects.all()]", 1),
        ("return [f.name for f in sorted(Forum.objects.all(), key=lambda f: f.topics.count())]", 1),
        (
            """
            from django.db.models import Count
            rows = Forum.objects.annotate(n=Count("member")).order_by("id")
            return [(f.n, f.topics.count()) for f in rows]
            """,
            1,
        ),
        (
            """
            least, found = 1, {}
            forums = (
                Forum.objects
                .order_by("rank", "id")  # ties
            )
            if request:
                forums = forums.exclude(name="d")
            for number, forum in enumerate(forums[:3]):
                forum.topic_count = forum.topics.filter(views__gte=least).count()
                found.update({number: forum.topic_count})
            return found
            """,
            1,
        ),
        (
            """
            from django.core.paginator import Paginator
            page = Paginator(Forum.objects.all(), 3).get_page(1)
            return [forum.topics.count() for forum in page.object_list]
            """,
            2,
        ),
        (
            """
            def sizes(forums):
                return [forum.topics.count() for forum in forums]

            def ranked():
                return list(Forum.objects.filter(rank=1))

            def run():
                return sizes(Forum.objects.all()), sizes(ranked())
            """,
            2,
        ),
    ],
)
def test_django_loops(code, queries):
    applied("django", code, queries=queries)


@pytest.mark.parametrize(
    "code",
    [
        "return [f.describe() for f in Forum.objects.all()]",
        "return [f.topics.count() for f in (Forum.objects.all() if request else request.rows)]",
        "for f in Forum.objects.all():\n    f.topics.create()\n    print(f.topics.count())",
        "for f in Forum.objects.all():\n    n = f.rank + 1\n    f.topics.filter(id=n).count()",
        "for f in Forum.objects.all():\n    f = Forum.objects.get(pk=f.pk)\n    f.topics.count()",
        "return [f.topics.values('views').distinct().count() for f in Forum.objects.all()]",
        "return [f.topics.filter(closed__in=f.name).count() for f in Forum.objects.all()]",
    ],
)
def test_where_no_right_code_can_be_built_there_is_none(code):
    assert left("django", code, "PGL101") is None


@pytest.mark.parametrize(
    ("orm", "code"),
    [
        ("django", "return [f.topics.count() for f in Forum.objects.distinct()]"),
        ("django", "return [f.member_set.count() for f in Forum.objects.distinct()]"),
        ("django", "return [f.topics.exclude(views=0).count() for f in Forum.objects.distinct()]"),
        (
            "django",
            "rows_ = Forum.objects.all()\n"
            "return [f.topics.count() for f in rows_], list(rows_.values())",
        ),
        (
            "django",
            "return [Topic.objects.filter(views=f.rank).count() for f in Forum.objects.all()]",
        ),
        (
            "django",
            "keys = Forum.objects.values_list('id', flat=True)\n"
            "return [Member.objects.filter(forum_id=k, hidden=True).count() for k in keys]",
        ),
        (
            "django",
            "def sizes(forums):\n    return [forum.topics.count() for forum in forums]\n"
            "def run(request):\n    return sizes(Forum.objects.all())\nHANDLERS = [sizes]",
        ),
        (
            "sqlalchemy",
            "return [session.query(Member).filter(Member.forum_id == f.id).count() "
            f"for f in {SA_FORUMS}]",
        ),
        (
            "sqlalchemy",
            "return [session.query(Topic).join(Member, Member.forum_id == Topic.forum_id)"
            f".filter(Topic.forum_id == f.id, Member.id > 1).count() for f in {SA_FORUMS}]",
        ),
        (
            "sqlalchemy",
            "return [session.scalar(select(func.count(Member.id)).where(Member.forum_id == f.id)) "
            f"for f in {SA_FORUMS}]",
        ),
    ],
)
def test_shown_code_keeps_the_result_where_it_is_pasted(orm, code):
    assert left(orm, code, "PGL101")


def test_shown_code_keeps_what_an_outer_loop_gives():
    code = """
    for tag in Tag.objects.all():
        [Topic.objects.filter(forum=f, views=tag.id).count() for f in Forum.objects.all()]
    """
    assert "filter(forum__in=forum_ids).filter(views=tag.id)" in shown("django", code, "PGL101")


@pytest.mark.parametrize(
    ("code", "is_applied"),
    [
        ("Topic.objects.create(forum_id=1)\nrows = {rows}\nreturn {counts}", True),
        ("rows = {rows}\nfound = {counts}\nTopic.objects.create(forum_id=1)\nreturn found", True),
        ("rows = list({rows})\nTopic.objects.create(forum_id=1)\nreturn {counts}", False),
        (
            "rows, found = {rows}, []\nfor _ in (1, 2):\n    found += {counts}\n"
            "    Topic.objects.create(forum_id=1)\nreturn found",
            False,
        ),
    ],
)
def test_a_write_only_matters_between_the_load_and_the_count(code, is_applied):
    code = code.format(rows=FORUMS, counts="[f.size for f in rows]")
    if is_applied:
        applied("django", code, queries=2)
    else:
        assert left("django", code, "PGL101") is None


OPEN = """
    @property
    def open_topics(self):
        return self.topics.filter(closed=False)

    @property
    def open_count(self):
        return self.open_topics.count()

    def describe("""


@pytest.mark.parametrize(
    ("count", "name"),
    [
        ("f.open_count", "annotated_open_count"),
        ("f.open_topics.count()", "topic_count"),
        ("{'busy': f.topics.filter(views__gt=0).count()}", "busy_count"),
    ],
)
def test_an_annotation_is_named_after_what_it_replaces(count, name):
    more = {"app/models.py": DJANGO_MODELS.replace("\n    def describe(", OPEN)}
    proof = applied("django", f"return [{count} for f in {FORUMS}]", more)
    assert f"f.{name}" in proof.files["app/code.py"]


@pytest.mark.parametrize("unit", ["\t", "  "])
def test_new_lines_follow_the_files_indentation(unit):
    code = f"def run():\n{unit}return [f.topics.count() for f in {FORUMS}]"
    lines = applied("django", code).files["app/code.py"].split("\n")
    assert f"{unit * 2}topic_count=Coalesce(" in lines and f"{unit * 3}Subquery(" in lines


SERIALIZER = """
from rest_framework import serializers

from app.models import Forum


class ForumSerializer(serializers.ModelSerializer):
    {field}

    class Meta:
        model = Forum
        fields = ["name", "{name}"]

    def get_total(self, forum):
        return forum.topics.filter(closed=False).count()
"""
METHOD = {"field": "total = serializers.SerializerMethodField()", "name": "total"}
SOURCE = 'serializers.IntegerField(source="{}.count", read_only=True)'
API = """
from rest_framework import generics, viewsets
from rest_framework.test import APIRequestFactory
from app.serializers import ForumSerializer

class Forums({base}):
    serializer_class = ForumSerializer
    {query}

def run(request):
    return Forums.as_view({actions})(request).data

def create():
    request = APIRequestFactory().post("/", {{"name": "e"}})
    return Forums.as_view({{"post": "create"}})(request).data
"""
LISTED = {"base": "generics.ListAPIView", "actions": "", "query": f"queryset = {FORUMS}"}
VIEWSET = LISTED | {"base": "viewsets.ModelViewSet", "actions": "{'get': 'list'}"}


@pytest.mark.parametrize(
    "field",
    [
        METHOD,
        {"field": "total = " + SOURCE.format("member_set"), "name": "total"},
        {"field": "topic_count = " + SOURCE.format("topics"), "name": "topic_count"},
        {"field": "pass", "name": "size"},
    ],
)
@pytest.mark.parametrize(
    "query", [LISTED["query"], "def get_queryset(self):\n        return Forum.objects.all()[:3]"]
)
def test_from_view_to_serializer(field, query):
    more = {"app/serializers.py": SERIALIZER.format(**field)}
    applied("django", API.format(**LISTED | {"query": query}), more)


def test_a_serializer_that_also_writes_keeps_its_count_for_new_rows():
    more = {"app/serializers.py": SERIALIZER.format(**METHOD)}
    proof = applied("django", API.format(**VIEWSET), more)
    assert run_once("django", proof.files, "app.code.create").result == {"name": "e", "total": 0}


def test_a_serializer_in_a_function():
    code = """
    from app.serializers import ForumSerializer

    def run():
        one = ForumSerializer(Forum.objects.get(name="a")).data
        return one, ForumSerializer(Forum.objects.all(), many=True).data
    """
    more = {"app/serializers.py": SERIALIZER.format(**METHOD)}
    applied("django", code, more, queries=3)
    other = code + "\n    def other(it):\n        return ForumSerializer(it.rows, many=True).data"
    assert "hasattr" in left("django", other, "PGL101", more)


def test_an_admin_column():
    code = """
    from django.contrib import admin
    from django.contrib.admin.utils import lookup_field

    @admin.register(Forum)
    class ForumAdmin(admin.ModelAdmin):
        list_display = ["name", "members", "topics_in"]

        # Hidden ones aside.
        @admin.display(description="Members")
        def members(self, obj):
            return obj.member_set.count()

        def topics_in(self, obj):
            return obj.topics.count()

    def run(request):
        page = admin.site.get_model_admin(Forum)
        rows = page.get_queryset(request)
        return [[lookup_field(name, row, page)[2] for name in page.list_display] for row in rows]
    """
    applied("django", code)


PAGE = (
    "{% for f in forums %}{{ f.topics.count }}/{{ f.size }}/{{ f.member_set.count }} {% endfor %}"
)
RENDER = """
from django.shortcuts import render

def run(request):
    context = {"forums": Forum.objects.all()}
    return render(request, "page.html", context).content
"""
HELPER = """
from django.shortcuts import render

def context():
    return {"forums": Forum.objects.all()}

def run(request):
    return render(request, "page.html", context()).content
"""
LIST_VIEW = """
from django.views.generic import ListView

class Forums(ListView):
    model = Forum
    context_object_name = "forums"
    template_name = "page.html"
    paginate_by = 3

def run(request):
    return Forums.as_view()(request).render().content
"""


@pytest.mark.parametrize(("view", "queries"), [(RENDER, 1), (HELPER, 1), (LIST_VIEW, 2)])
def test_from_view_to_template(view, queries):
    applied("django", view, {"app/templates/page.html": PAGE}, queries)


@pytest.mark.parametrize(
    "more",
    [
        {"app/templates/other.html": '{% include "page.html" with forums=mine %}'},
        {"app/mail.py": "def send(mailer, rows):\n    mailer.send('page.html', forums=rows)\n"},
    ],
)
def test_a_template_with_another_user_is_left(more):
    page = {"app/templates/page.html": "{% for f in forums %}{{ f.topics.count }}{% endfor %}"}
    assert left("django", RENDER, "PGL101", page | more) is None


def test_a_model_is_imported_without_a_cycle():
    forum, rest = DJANGO_MODELS.split("class Topic(models.Model):")
    forum += f"def sizes():\n    return [f.topics.count() for f in {FORUMS}]\n"
    children = (
        "from django.db import models\nfrom app.forums import Forum, TopicQuerySet, Visible, Tag\n"
    )
    more = {"app/forums.py": forum, "app/models.py": f"{children}class Topic(models.Model):{rest}"}
    proof = applied("django", "from app.forums import sizes\nreturn sizes()", more)
    assert "def sizes():\n    from app.models import Topic\n" in proof.files["app/forums.py"]


@pytest.mark.parametrize(
    "code",
    [
        f"return [f.topics.count() for f in {SA_FORUMS}]",
        f"return [f.size for f in {SA_FORUMS}.limit(3).all()]",
        f"return [(f.topics.count(), f.topics.filter_by(views=0).count()) for f in {SA_FORUMS}]",
        f"return [session.query(Topic).filter_by(forum=f).count() for f in {SA_FORUMS}]",
        f"return [session.scalar({SA_COUNT}) for f in session.scalars({SA_SELECT})]",
        f"""
        found, least = [], 1
        rows = (await session.execute({SA_SELECT})).scalars().all()
        for f in rows:
            result = (await session.execute({SA_COUNT}.where(Topic.views >= least))).scalar_one()
            found.append((f.name, result))
        return found
        """,
        f"""
        forums = {SA_FORUMS}.all()
        return [f.topics.filter(Topic.views > 0).count() for f in forums], len(forums)
        """,
        f"return [f.topics.count() for f in {SA_FORUMS}.join(Topic).filter(Topic.views < 2)]",
    ],
)
def test_sqlalchemy(code):
    head = "async def" if "await " in code else "def"
    body = indent(dedent(code).strip(), "    ")
    route = 'import fastapi\napi = fastapi.FastAPI()\n@api.get("/")\n'
    applied("sqlalchemy", f"{route}{head} run(session):\n{body}")


def test_flask_view_to_template():
    models = SQLALCHEMY_MODELS.replace(
        "class Base(DeclarativeBase):\n    pass", "db = SQLAlchemy()"
    )
    models = "from flask_sqlalchemy import SQLAlchemy\n" + models.replace("(Base)", "(db.Model)")
    page = "{% for f in page.items %}{{ f.topics.filter_by(closed=true).count() }} {% endfor %}"
    code = """
    from flask import render_template

    def run():
        page = Forum.query.order_by(Forum.id).paginate(page=1, per_page=3)
        return render_template("page.html", page=page)
    """
    applied("sqlalchemy", code, {"app/models.py": models, "app/templates/page.html": page}, 2)


def test_nothing_is_applied_in_a_migration():
    body = f"from app.models import Forum\ndef up():\n    return [f.size for f in {FORUMS}]\n"
    files = project("django", "pass", {"app/migrations/0002_sizes.py": body})
    assert fix(files, "PGL101").files == files
    twin = project("django", "pass", {"app/sizes.py": body})
    assert fix(twin, "PGL101").files != twin


COUNTED = """
from django.db import models
from django.db.models import F
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver


class Post(models.Model):
    board = models.ForeignKey("Board", models.CASCADE, related_name="posts")


class Board(models.Model):
    post_total = models.IntegerField(default=0)


@receiver(post_save, sender=Post)
def added(instance, created, **rest):
    if created:
        Board.objects.filter(pk=instance.board_id).update(post_total=F("post_total") + 1)


@receiver(post_delete, sender=Post)
def removed(instance, **rest):
    Board.objects.filter(pk=instance.board_id).update(post_total=F("post_total") - 1)
"""
BOARDS = {
    "board/models.py": COUNTED,
    "app/seed.py": """
        from board.models import Board

        def seed():
            for posts in (2, 0, 3):
                board = Board.objects.create()
                [board.posts.create() for _ in range(posts)]
    """,
}
OVER_BOARDS = (
    "from board.models import Board, Post\nreturn [{} for b in Board.objects.order_by('id')]"
)


@pytest.mark.parametrize("count", ["b.posts.count()", "Post.objects.filter(board=b).count()"])
def test_a_stored_counter_is_read(count):
    proof = applied("django", OVER_BOARDS.format(count), BOARDS)
    assert proof.after.result == [2, 0, 3]
    assert "COUNT" not in proof.after.sql[0]


def test_a_check_of_the_counter_still_counts():
    proof = applied("django", OVER_BOARDS.format("b.posts.count() - b.post_total"), BOARDS)
    assert "COUNT" in proof.after.sql[0]


def test_a_view_that_changes_the_count_of_one_row_is_left():
    action = """queryset = Forum.objects.all()

    def post(self, request):
        forum = self.get_object()
        forum.topics.create()
        return ForumSerializer(forum).data"""
    more = {"app/serializers.py": SERIALIZER.format(**METHOD)}
    assert left("django", API.format(**VIEWSET | {"query": action}), "PGL101", more) is None


def test_a_nested_serializer_is_not_given_the_outer_rows_count():
    code = """
    from rest_framework import serializers

    class Inner(serializers.Serializer):
        total = serializers.SerializerMethodField()

        def get_total(self, forum):
            return Member.objects.filter(forum=forum).count()

    class Outer(serializers.Serializer):
        forum = Inner()

    def run():
        return Outer(Topic.objects.all(), many=True).data
    """
    assert left("django", code, "PGL101") is None


def test_a_table_column():
    code = """
    import django_tables2 as tables

    class Forums(tables.Table):
        name = tables.Column()

        def render_name(self, value, record):
            return value, record.topics.count()

    def run():
        return [list(row) for row in Forums(Forum.objects.all()).rows]
    """
    applied("django", code)


@pytest.mark.parametrize(
    "source",
    [
        "class Store:\n    def all(self):\n        return list(Forum.objects.all())\n"
        "def run():\n    return [f.topics.count() for f in Store().all()]",
        "async def forums():\n    return Forum.objects.all()\n"
        "async def run():\n    return [await f.topics.acount() async for f in await forums()]",
    ],
)
def test_what_only_looks_like_a_query_is_not_added_to(source):
    files = project("django", source)
    fixed = fix(files, "PGL101")
    assert fixed.findings
    runs = [run_once("django", one, "app.code.run") for one in (files, fixed.files)]
    assert runs[0].result == runs[1].result == [1, 2, 0, 5]


def test_nested_loops_get_variables_of_their_own():
    code = f"""
    found = []
    for f in {SA_FORUMS}:
        for g in session.query(Forum).filter(Forum.rank == 1).order_by(Forum.id):
            found.append(g.topics.count())
        found.append(f.topics.count())
    return found
    """
    applied("sqlalchemy", code, queries=5)
