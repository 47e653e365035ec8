"""Less common ways to a query: a bot's commands, and helpers that templates get in a module."""

import pytest
from marks import assert_marks, lint

MODELS = """
from django.db import models

class Author(models.Model):
    name = models.TextField()

class Post(models.Model):
    author = models.ForeignKey(Author, models.CASCADE)
"""


def command(imports, decorator):
    code = f"""
        {imports}
        from app.models import Post

        {decorator}
        async def posts(context):
            return await Post.objects.acount()
    """
    return {"app/models.py": MODELS, "app/bot.py": code}


@pytest.mark.parametrize(
    ("imports", "decorator"),
    [
        ("from discord import app_commands", "@app_commands.command()"),
        ("from disnake.ext import commands", "@commands.slash_command()"),
        ("import aiogram", "@router.message(aiogram.F.text)"),
    ],
)
def test_a_bots_command_answers_requests(imports, decorator):
    (finding,) = lint(command(imports, decorator), "PGL104")
    assert finding.level == "warning"
    assert lint(command(imports, "@tasks.loop(hours=1)"), "PGL104") == []
    assert lint(command(f"{imports}; import asyncclick", decorator), "PGL104") == []


@pytest.mark.parametrize(
    "registration",
    [
        "@app.context_processor\ndef common():\n    return {'tools': helpers}",
        "app.jinja_env.globals['tools'] = helpers",
        "app.jinja_env.globals.update(tools=helpers.Tools)",
    ],
)
def test_helpers_that_a_template_gets_in_a_module_or_class(registration):
    assert_marks(
        {
            "app/models.py": MODELS,
            "app/helpers.py": """
                from app.models import Post

                def posts_of(key):
                    return Post.objects.filter(author=key).count()

                class Tools:
                    posts_of = staticmethod(posts_of)
            """,
            "app/site.py": "from flask import Flask, render_template\n"
            "from app import helpers\nfrom app.models import Author\napp = Flask(__name__)\n"
            f"{registration}\n"
            "def authors():\n    return render_template('list.html', rows=Author.objects.all())\n",
            "app/templates/list.html": """
                {{ tools.posts_of(1) }}
                {% for row in rows %}
                    {{ tools.posts_of(row.id) }} {# expect: PGL101 #}
                    {{ others.posts_of(row.id) }}
                {% endfor %}
            """,
        },
        "PGL101",
    )


@pytest.mark.parametrize("kind", ["frozenset", "set"])
def test_a_set_of_names_lists_the_orders_that_a_client_can_pick(kind):
    code = f"""
        from django.core.paginator import Paginator
        from django.http import HttpResponse
        from app.models import Post

        SORTS = {kind}(("id",)) | {kind}(["%s"])

        def posts(request):
            order = request.GET["order"]
            if order not in SORTS:
                order = "id"
            rows = Paginator(Post.objects.order_by(order), 20).page(request.GET["page"])
            return HttpResponse(rows)
    """
    (finding,) = lint({"app/models.py": MODELS, "app/views.py": code % "author_id"}, "PGL203")
    assert "by `author" in finding.message
    assert lint({"app/models.py": MODELS, "app/views.py": code % "pk"}, "PGL203") == []


def related(finding):
    return {(one.location.row, one.message) for one in finding.related}


def test_a_view_that_asks_for_its_page_has_that_call_as_a_related_place():
    code = """
        from rest_framework import generics, pagination
        from app.models import Post

        class Posts(generics.ListAPIView):
            pagination_class = pagination.LimitOffsetPagination

            def list(self, request):
                rows = Post.objects.order_by("id")
                return self.paginate_queryset(rows)
    """
    (finding,) = lint({"app/models.py": MODELS, "app/views.py": code}, "PGL201")
    assert finding.location.row == 6
    assert (10, "the view asks for the page here") in related(finding)


def test_a_shared_helper_names_each_model_and_the_limit():
    code = """
        from django.http import HttpResponse
        from app.models import Author, Post

        def page(request, rows):
            start, size = int(request.GET["start"]), int(request.GET["size"])
            return rows.order_by("id")[
                start : start + size
            ]

        def posts(request):
            return HttpResponse(page(request, Post.objects.all()))

        def authors(request):
            return HttpResponse(page(request, Author.objects.all()))
    """
    files = {"app/models.py": MODELS, "app/views.py": code}
    (finding,) = lint(files, "PGL201")
    assert {row for row, text in related(finding) if "come from here" in text} == {12, 15}
    (finding,) = lint(files, "PGL205")
    assert (8, "it becomes the limit here") in related(finding)


PYRAMID = {
    "app/models.py": """
        from sqlalchemy import Column, ForeignKey, Integer
        from sqlalchemy.orm import declarative_base, relationship

        Base = declarative_base()

        class Author(Base):
            __tablename__ = "author"
            id = Column(Integer, primary_key=True)
            posts = relationship("Post")

        class Post(Base):
            __tablename__ = "post"
            id = Column(Integer, primary_key=True)
            author_id = Column(ForeignKey("author.id"))
            votes = relationship("Vote")

        class Vote(Base):
            __tablename__ = "vote"
            id = Column(Integer, primary_key=True)
            post_id = Column(ForeignKey("post.id"))
    """,
    "app/views.py": """
        from pyramid.view import view_config
        from app.models import Author

        @view_config(context=Author, renderer="author.html")
        def profile(context, request):
            return {"shown": context}
    """,
    "app/templates/author.html": """
        {% for post in shown.posts %}
            {{ post.votes|length }} {# expect: PGL105 #}
        {% endfor %}
    """,
}


def test_pyramids_context_is_a_row_whose_relations_load_lazily():
    assert_marks(PYRAMID, "PGL105")
    factory = """
        from sqlalchemy.orm import selectinload
        from app.models import Author, Post

        def find(session):
            loads = selectinload(Author.posts).selectinload(Post.votes)
            return session.query(Author).options(loads).one()
    """
    assert lint(PYRAMID | {"app/factory.py": factory}, "PGL105") == []


def test_a_select_that_begins_with_a_subquery():
    code = """
        from flask import request
        from app.models import Post, Vote

        def voted(session):
            votes = session.query(Vote.post_id).subquery()
            rows = session.query(votes, Post).join(Post, Post.id == votes.c.post_id)
            return rows.limit(%s).all()
    """
    files = {"app/models.py": PYRAMID["app/models.py"]}
    assert len(lint(files | {"app/code.py": code % 'int(request.args["n"])'}, "PGL205")) == 1
    assert lint(files | {"app/code.py": code % "20"}, "PGL205") == []


@pytest.mark.parametrize("held", ["self.instance", 'kwargs.get("instance")'])
@pytest.mark.parametrize(("base", "found"), [("ModelForm", 1), ("Form", 0)])
def test_a_model_form_holds_a_row_of_its_model(held, base, found):
    code = f"""
        from django import forms
        from app.models import Author

        class Settings(forms.{base}):
            class Meta:
                model = Author

            def __init__(self, **kwargs):
                super().__init__(**kwargs)
                self.is_new = len({held}.post_set.all()) == 0
    """
    findings = lint({"app/models.py": MODELS, "app/forms.py": code}, "PGL105")
    assert sum("name alone" not in finding.reason for finding in findings) == found


def test_a_serializer_that_a_view_builds_on_is_run_for_a_list_though_other_code_makes_one():
    code = """
        from rest_framework import serializers, viewsets
        from app.models import Post

        class Base(serializers.Serializer):
            posts = serializers.SerializerMethodField()

            def get_posts(self, author):
                return Post.objects.filter(author=author).count()  # expect: PGL101

        def describe():
            return Base().fields

        class Authors(viewsets.GenericViewSet):
            base_serializer_class = Base

            def listing(self, request):
                return self.get_serializer(self.get_queryset(), many=True).data
    """
    assert_marks({"app/models.py": MODELS, "app/views.py": code}, "PGL101")


def test_a_paginator_of_boto3_is_no_query():
    code = """
        import boto3, flask, flask_sqlalchemy

        client = boto3.client("s3")

        def files():
            return client.%s.paginate(page=int(flask.request.args["page"]), per_page=20)
    """
    assert lint(code % 'get_paginator("list_objects")', "PGL201") == []
    assert len(lint(code % 'get_rows("list_objects")', "PGL201")) == 1


@pytest.mark.parametrize(
    ("test", "found"), [("order in ('date', 'id')", 0), ('order in ("date", "name")', 1)]
)
def test_a_caller_that_repeats_its_helpers_test_slices_only_the_query(test, found):
    code = f"""
        from app.models import Post

        def in_order(request):
            order, rows = request.session["order"], Post.objects.all()
            if order in ("date", "id"):
                return rows.order_by("id")
            return sorted(rows, key=str)

        def posts(request):
            rows, start = in_order(request), int(request.GET["offset"])
            order = request.session["order"]
            if {test}:
                return list(rows[start : start + 50])
    """
    assert len(lint({"app/models.py": MODELS, "app/views.py": code}, "PGL204")) == found


@pytest.mark.parametrize("use", ["len(rows), rows[%s]", "rows[%s] if rows else []"])
def test_all_rows_are_loaded_for_their_number_beside_the_first_few(use):
    def found(part):
        code = f"""
            from app.models import Post

            def newest():
                rows = Post.objects.order_by("-id")
                return {use % part}
        """
        return lint({"app/models.py": MODELS, "app/code.py": code}, "PGL105")

    (finding,) = found(":3")
    # The slice is a list while the rows are loaded, and a query afterwards.
    assert finding.fix is None or finding.fix.level != "safe"
    assert found("3:") == found(":-1") == []
