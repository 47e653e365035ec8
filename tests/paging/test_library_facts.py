"""What the analysis believes of each paginator, held against the library itself."""

import pytest
from live import running
from marks import lint
from paging_projects import ROWS, project
from pasting import paste

DRF = """
    from django.test import RequestFactory
    from rest_framework import generics, pagination, serializers

    class Pages(pagination.{}):
        {}

    class Posts(generics.ListAPIView):
        queryset = Post.objects.order_by("id")
        serializer_class = serializers.Serializer
        pagination_class = Pages

    def main(asked):
        return len(Posts.as_view()(RequestFactory().get("/", asked)).data["results"])
"""
NINJA = """
    from ninja import Router
    from ninja.pagination import *
    from ninja.testing import TestClient

    router = Router()

    @router.get("/", response=list[int])
    @paginate({})
    def posts(request):
        return Post.objects.order_by("id").values_list("id", flat=True)

    def main(asked):
        return len(TestClient(router).get("/", query_params=asked).json()["items"])
"""
GRAPHENE = """
    import graphene
    from graphene_django import DjangoConnectionField, DjangoObjectType

    class PostNode(DjangoObjectType):
        class Meta:
            model = Post
            fields = ["id"]
            interfaces = [graphene.relay.Node]

    class Query(graphene.ObjectType):
        posts = DjangoConnectionField(PostNode, max_limit={})

    def main(asked):
        text = "{{ posts(first: %(limit)d, offset: %(offset)d) {{ edges {{ cursor }} }} }}" % asked
        posts = graphene.Schema(Query).execute(text).data["posts"]
        return len(posts["edges"]) if posts else 0
"""
FLASK = """
    from flask import current_app

    def main(asked):
        with current_app.test_request_context(query_string=asked):
            return len(db.paginate(db.select(Post).order_by(Post.id), {}).items)
"""
FASTAPI = """
    from fastapi_pagination import Params
    from fastapi_pagination.ext.sqlalchemy import paginate

    def main(session, asked):
        try:
            return len(paginate(session, select(Post).order_by(Post.id), Params(**asked)).items)
        except ValueError:
            return 0
"""
PEEWEE = """
    from flask import Flask
    from playhouse.flask_utils import PaginatedQuery

    def main(asked):
        with Flask(__name__).test_request_context(query_string=asked):
            return len(PaginatedQuery(Post, 5, check_bounds={}).get_object_list())
"""
BY_HAND = """
    import paginate_sqlalchemy, sqlakeyset, sqlalchemy_filters
    from advanced_alchemy.filters import LimitOffset, OrderBy
    from advanced_alchemy.repository import SQLAlchemySyncRepository
    from flask import Flask, request

    class Posts(SQLAlchemySyncRepository):
        model_type = Post

    def main(session, asked):
        with Flask(__name__).test_request_context(query_string=asked):
            rows, posts = session.query(Post).order_by(Post.id), Posts(session=session)
            page, size = int(request.args["page"]), int(request.args["size"])
            return len(list({}))
"""
SIZED = "page_size = 5; page_size_query_param = 'size'"
PAGINATORS = [
    ("django", DRF.format("PageNumberPagination", "page_size = 5")),
    ("django", DRF.format("PageNumberPagination", SIZED)),
    ("django", DRF.format("PageNumberPagination", f"{SIZED}; max_page_size = 9")),
    ("django", DRF.format("LimitOffsetPagination", "default_limit = 5")),
    ("django", DRF.format("LimitOffsetPagination", "default_limit = 5; max_limit = 9")),
    ("django", DRF.format("CursorPagination", "page_size = 5; ordering = 'id'")),
    ("django", DRF.format("CursorPagination", f"{SIZED}; ordering = 'id'")),
    ("django", NINJA.format("LimitOffsetPagination")),
    ("django", NINJA.format("LimitOffsetPagination, max_limit=9")),
    ("django", NINJA.format("PageNumberPagination, page_size=5, max_page_size=9")),
    ("django", GRAPHENE.format(9)),
    ("django", GRAPHENE.format(None)),
    ("flask", FLASK.format("")),
    ("flask", FLASK.format("max_per_page=9")),
    ("flask", FLASK.format("per_page=5, count=False")),
    ("sqlalchemy", FASTAPI),
    ("peewee", PEEWEE.format(True)),
    ("peewee", PEEWEE.format(False)),
    *(
        ("sqlalchemy", BY_HAND.format(call))
        for call in (
            "paginate_sqlalchemy.SqlalchemyOrmPage(rows, page, size)",
            "paginate_sqlalchemy.SqlalchemyOrmPage(rows, page, 5, item_count=40).items",
            "sqlalchemy_filters.apply_pagination(rows, page, size)[0]",
            "posts.get_many(LimitOffset(size, (page - 1) * size), OrderBy('id'))",
            "posts.get_many_and_count(LimitOffset(limit=5, offset=page * 5), OrderBy('id'))[0]",
        )
    ),
]


def asking(page, size):
    sizes = dict.fromkeys(("size", "limit", "per_page", "page_size"), size)
    return {"page": page, "offset": (page - 1) * size, **sizes}


@pytest.mark.parametrize(("orm", "code"), PAGINATORS, ids=range(len(PAGINATORS)))
def test_findings_match_what_the_paginator_sends(orm, code):
    files = project(orm, code)
    with running("sqlalchemy" if orm == "flask" else orm, files) as live:
        live.run("app.seed.seed")
        second = live.run("app.code.main", asking(2, 5))
        greedy = live.run("app.code.main", asking(1, 5000))
    found = {finding.code: finding for finding in lint(files, "PGL201,PGL205")}
    assert second.result == 5
    assert ("PGL201" in found) == any("OFFSET" in sql for sql in second.sql)
    counts = "PGL201" in found and "exact COUNT" in found["PGL201"].help
    assert counts == any("COUNT(" in sql.upper() for sql in second.sql)
    assert ("PGL205" in found) == (greedy.result == ROWS)


def test_sqlakeyset_seeks():
    code = BY_HAND.format("sqlakeyset.get_page(rows, 5, after=(page,))")
    with running("sqlalchemy", project("sqlalchemy", code)) as live:
        live.run("app.seed.seed")
        (sql,) = live.run("app.code.main", asking(2, 5)).sql
    assert "post.id > " in sql
    assert lint(project("sqlalchemy", code), "PGL2") == []
    by_score = project("sqlalchemy", code.replace("(Post.id)", "(Post.score)"))
    assert [finding.code for finding in lint(by_score, "PGL2")] == ["PGL203"]


SORTING = """
    import django_filters
    from django.test import RequestFactory
    from django_filters.rest_framework import DjangoFilterBackend
    from rest_framework import filters, generics, pagination, serializers

    class Keyed(filters.OrderingFilter):
        def get_ordering(self, request, queryset, view):
            return [*(super().get_ordering(request, queryset, view) or []), "id"]

    class KeyedField(django_filters.OrderingFilter):
        def filter(self, qs, value):
            return super().filter(qs, [*(value or []), "id"])

    class Plain(django_filters.FilterSet):
        ordering = django_filters.OrderingFilter(fields={{"score": "score"}})

    class WithKey(django_filters.FilterSet):
        ordering = KeyedField(fields=["score"])

    class Pages(pagination.PageNumberPagination):
        page_size = 5

    class Posts(generics.ListAPIView):
        queryset = Post.objects.order_by("id")
        serializer_class = serializers.Serializer
        pagination_class = Pages
        ordering_fields = ["score"]
        {}

    def main():
        Posts.as_view()(RequestFactory().get("/", {{"ordering": "score"}}))
"""


@pytest.mark.parametrize(
    "backend",
    [
        "filter_backends = [filters.OrderingFilter]",
        "filter_backends = [Keyed]",
        "filter_backends = [DjangoFilterBackend]; filterset_class = Plain",
        "filter_backends = [DjangoFilterBackend]; filterset_class = WithKey",
        "filter_backends = [DjangoFilterBackend]",
    ],
)
def test_the_orders_that_a_client_can_pick(backend):
    files = project("django", SORTING.format(backend))
    with running("django", files) as live:
        live.run("app.seed.seed")
        order = live.run("app.code.main").sql[-1].partition("ORDER BY")[2]
    assert bool(lint(files, "PGL203")) == ('"id"' not in order)


FLASK_ADMIN = """
    from flask import Flask
    from flask_admin.contrib.sqla import ModelView

    class Posts(ModelView):
        simple_list_pager = {}

        def get_query(self):
            return super().get_query().filter(Post.topic == 1)

    def main(session):
        with Flask(__name__).test_request_context():
            total, rows = Posts(Post, session).get_list(0, None, None, None, None, page_size=99)
        return total not in (None, len(rows))
"""


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("simple", [True, False])
def test_flask_admin_counts_apart_from_its_rows(simple):
    files = project("sqlalchemy", FLASK_ADMIN.format(simple))
    with running("sqlalchemy", files) as live:
        live.run("app.seed.seed")
        assert live.run("app.code.main").result == bool(lint(files, "PGL113")) != simple


def with_shown_code(files, select):
    (finding,) = lint(files, select)
    return paste(files, finding.fix.code.replace("100", "9"))  # the table is small


def greedy(orm, files):
    with running("sqlalchemy" if orm == "flask" else orm, files) as live:
        live.run("app.seed.seed")
        return live.run("app.code.main", asking(1, 10)).result


@pytest.mark.parametrize(
    ("orm", "code"),
    [
        ("django", DRF.format("PageNumberPagination", SIZED.replace("; ", "\n        "))),
        ("django", DRF.format("LimitOffsetPagination", "default_limit = 5")),
        ("django", NINJA.format("LimitOffsetPagination")),
        ("flask", FLASK.replace(", {}", "")),
    ],
    ids=range(4),
)
def test_the_shown_maximum_holds(orm, code):
    before = project(orm, code)
    after = with_shown_code(before, "PGL205")
    assert (greedy(orm, before), greedy(orm, after)) == (10, 9)
    assert lint(after, "PGL205") == []


ROUTE = """
    import asyncio
    from typing import Annotated
    from fastapi import FastAPI
    from pydantic import Field

    app = FastAPI()

    @app.get("/")
    def posts(limit: int = 5):
        return str(select(Post).limit(limit))

    def main(asked):
        sent, query = [], f"limit={asked['limit']}".encode()

        async def send(message):
            sent.append(message)

        scope = {"type": "http", "method": "GET", "path": "/", "query_string": query, "headers": []}
        asyncio.run(app(scope, None, send))
        return sent[0]["status"]
"""
VIEW = """
    from django.test import RequestFactory

    def posts(request):
        size = request.GET["limit"]
        return Post.objects.order_by("id")[: int(size)]

    def main(asked):
        return len(posts(RequestFactory().get("/", asked)))
"""


@pytest.mark.parametrize(
    ("orm", "code", "results"),
    [("sqlalchemy", ROUTE, (200, 422)), ("django", VIEW, (10, 9))],
    ids=range(2),
)
def test_the_shown_cap_holds(orm, code, results):
    before = project(orm, code)
    after = with_shown_code(before, "PGL205")
    assert (greedy(orm, before), greedy(orm, after)) == results
    assert lint(after, "PGL205") == []


def test_ninjas_shown_cursor_gives_every_row_once():
    code = NINJA.format("PageNumberPagination")
    code = code.replace('.values_list("id", flat=True)', "").replace("list[int]", "list[Out]")
    code = f"    from ninja import Schema\n\n    class Out(Schema):\n        id: int\n{code}"

    def walk(router):
        from ninja.testing import TestClient

        client, found, url = TestClient(router), [], "?page_size=7"
        while url:
            data = client.get("/?" + url.partition("?")[2]).json()
            found, url = found + [row["id"] for row in data["results"]], data["next"]
        return found

    with running("django", with_shown_code(project("django", code), "PGL201")) as live:
        live.run("app.seed.seed")
        done = live.run(walk, live.module("app.code").router)
    assert done.result == list(range(1, ROWS + 1))
    assert not any("OFFSET" in sql or "COUNT" in sql for sql in done.sql)
