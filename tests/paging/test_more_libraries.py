"""Paginators that are read from their records, repositories, admins, and the client's orders."""

import pytest
from marks import assert_marks, lint
from paging_projects import project

PAGES = "PGL201,PGL202,PGL203,PGL204,PGL205"


def test_paginate_sqlalchemy():
    code = """
        from paginate import Page
        from paginate_sqlalchemy import SqlalchemyOrmPage as OrmPage, SqlalchemySelectPage

        class Inherited(OrmPage):
            pass

        class Sized(OrmPage):
            def __init__(self, rows, number):
                super().__init__(rows, number, items_per_page=50)  # expect: PGL201

        def a(request):
            return OrmPage(request.db.query(Post), int(request.GET["p"]))  # expect: PGL201, PGL203

        def first(request):
            return OrmPage(request.db.query(Post), items_per_page=5)

        def b(request, db):
            rows = select(Post).order_by(Post.id)
            size = request.params["size"]  # expect: PGL205
            return SqlalchemySelectPage(db, rows, request.GET["p"], size)  # expect: PGL201

        def c(request, db):
            return Page(db.query(Post).all(), page=request.GET["p"])  # expect: PGL204

        def d(request, db):
            return Inherited(db.query(Post).order_by(Post.id), request.GET["p"])  # expect: PGL201

        def e(request, db):
            return Sized(db.query(Post).order_by(Post.id), request.GET["p"])
    """
    assert_marks(project("sqlalchemy", code), PAGES)


def test_a_ready_total_spares_the_count():
    code = """
        from paginate_sqlalchemy import SqlalchemyOrmPage

        def view(request, db):
            return SqlalchemyOrmPage(db.query(Post).order_by(Post.id), request.GET["p"]{})
    """
    for more, counts in (("", True), (", item_count=1000", False)):
        (finding,) = lint(project("sqlalchemy", code.format(more)), "PGL201")
        assert ("exact COUNT" in finding.help) == counts


def test_sqlalchemy_filters_and_sqlakeyset():
    code = """
        from sqlakeyset import get_page, select_page
        from sqlalchemy_filters import apply_pagination

        def a(request, db):
            rows = db.query(Post).order_by(Post.id)
            rows, _ = apply_pagination(rows, request.GET["p"], 20)  # expect: PGL201
            return rows.all()

        def b(request, db):
            return apply_pagination(db.query(Post).order_by(Post.id), page_size=20)

        def c(request, db):
            return get_page(db.query(Post).order_by(Post.score), 20)  # expect: PGL203

        def d(request, db):
            return select_page(db, select(Post).order_by(Post.score, Post.id), 20)
    """
    assert_marks(project("sqlalchemy", code), PAGES)


@pytest.mark.parametrize("name", ["db", "database", "orm"])
def test_flask_sqlalchemys_object_has_any_name(name):
    code = f"""
        from app.models import db as {name}

        def view():
            rows = {name}.select(Post).order_by(Post.id)
            return {name}.paginate(rows, per_page=9)  # expect: PGL201
    """
    assert_marks(project("flask", code), PAGES)


def test_a_subclass_of_flask_sqlalchemys_base_names_its_query():
    code = """
        from flask_sqlalchemy.pagination import Pagination

        class Rows(Pagination):
            def _query_items(self): ...

        def view():
            return Rows(select=db.select(Post).order_by(Post.id), per_page=9)  # expect: PGL201
    """
    assert_marks(project("flask", code), PAGES)


def test_advanced_alchemy():
    code = """
        from advanced_alchemy.filters import LimitOffset, OrderBy
        from advanced_alchemy.repository import SQLAlchemyAsyncRepository
        from litestar import get

        FILTERS = {"pagination_type": "limit_offset"}

        class Posts(SQLAlchemyAsyncRepository[Post]):
            pass

        class Sorted(Posts):
            order_by = [(Post.score, True), (Post.id, False)]

        @get("/a")
        async def a(posts: Posts, page: LimitOffset):
            return await posts.list_and_count(page)  # expect: PGL201, PGL203

        @get("/b")
        async def b(posts: Sorted, page: LimitOffset):
            return await posts.get_many(page, topic=1)  # expect: PGL201

        @get("/c")
        async def c(posts: Posts, limit: int):  # expect: PGL205
            return await posts.list(LimitOffset(limit, 0), OrderBy("id"))

        @get("/d")
        async def d(posts: Posts, filters: list):
            return await posts.list_and_count(*filters)  # expect: PGL201

        @get("/e")
        async def e(posts: Posts):
            return await posts.list(OrderBy("id"))
    """
    assert_marks(project("sqlalchemy", code), PAGES)


def test_a_repository_counts():
    code = """
        from advanced_alchemy.service import SQLAlchemyAsyncRepositoryService

        class Posts(SQLAlchemyAsyncRepositoryService[Post]):
            pass

        async def f(posts: Posts):
            await posts.count(topic=1)
            return [await posts.count(topic=p.id) for p in await posts.list()]  # expect: PGL101

        async def g(posts: Posts):
            return await posts.count(Post.topic == 1) > 0  # expect: PGL106
    """
    for finding in assert_marks(project("sqlalchemy", code), "PGL101,PGL106"):
        assert finding.fix is None or not finding.fix.edits


def test_litestars_paginator_classes():
    code = """
        from litestar import get
        from litestar.pagination import AbstractAsyncOffsetPaginator
        from litestar.params import Parameter

        class Posts(AbstractAsyncOffsetPaginator):
            async def get_items(self, limit, offset):
                return select(Post).order_by(Post.id).limit(limit).offset(offset)  # expect: PGL201

        @get("/a")
        async def a(posts: Posts, limit: int, offset: int):  # expect: PGL205
            return await posts(limit=limit, offset=offset)

        @get("/b")
        async def b(posts: Posts, offset: int, limit: int = Parameter(le=100)):
            return await posts(limit=limit, offset=offset)
    """
    assert_marks(project("sqlalchemy", code), PAGES)


@pytest.mark.parametrize(
    ("page", "uncapped"),
    [
        ("CustomizedPage[Page[T], UseParamsFields(size=Query(500, ge=1))]", True),
        ("CustomizedPage[Page[T], UseParamsFields(size=Query(500, le=1000))]", False),
        ("CustomizedPage[Page[T], UseParamsFields(size=20)]", False),
        ("CustomizedPage[Page[T], UseParams(Wide)]", True),
        ("CustomizedPage[Page[T], UseParams(Narrow)]", False),
        ("Page.with_custom_options(size=Query(500))", True),
    ],
)
def test_fastapi_paginations_customised_pages(page, uncapped):
    code = f"""
        from fastapi import Query
        from fastapi_pagination import Page, Params
        from fastapi_pagination.customization import *
        from fastapi_pagination.ext.sqlalchemy import paginate

        class Wide(Params):
            size: int = 50

        class Narrow(Params):
            size: int = Query(50, le=60)

        Own = {page}

        @app.get("/")
        def view(session) -> Own[dict]:
            return paginate(session, select(Post).order_by(Post.id))
    """
    found = [f.code for f in lint(project("sqlalchemy", code), PAGES)]
    assert found == ["PGL201"] + ["PGL205"] * uncapped


@pytest.mark.parametrize(
    "queuing",
    [
        "publish.delay(low)",
        "publish.apply_async(args=[low])",
        "publish.apply_async(kwargs={'start': low})",
        "publish.s(start=low).delay()",
    ],
)
def test_a_loop_that_hands_spans_to_a_task(queuing):
    code = f"""
        from celery import shared_task

        @shared_task(bind=True)
        def publish(self, start):
            print(list(Post.objects.order_by("id")[start : start + 100]))

        def publish_all():
            for low in range(0, Post.objects.count(), 100):
                {queuing}
    """
    assert len(lint(project("django", code), "PGL202")) == 1
    assert (
        lint(project("django", code.replace(queuing, queuing.replace("low", "0"))), "PGL202") == []
    )


def test_more_paginators_for_django():
    code = """
        from django.shortcuts import render
        from pure_pagination import Paginator
        from rest_framework import generics
        from rest_framework_json_api.pagination import JsonApiLimitOffsetPagination

        def a(request):
            pages = Paginator(Post.objects.order_by("id"), 9, request=request)  # expect: PGL201
            return pages.page(request.GET["page"])

        class B(generics.ListAPIView):
            queryset = Post.objects.order_by("id")
            pagination_class = JsonApiLimitOffsetPagination  # expect: PGL201

        def c(request):
            posts = Post.objects.order_by("id")
            return render(request, "c.html", {"posts": posts, "top": posts[:50], "all": posts})
    """
    page = """{% paginate 20 posts %} {# expect: PGL201 #}
    {% autopaginate top 10 %}"""
    assert_marks(project("django", code) | {"app/templates/c.html": page}, PAGES)


@pytest.mark.parametrize(
    ("code", "size", "capped"),
    [
        (
            "from tornado.web import RequestHandler\nclass A(RequestHandler):\n def get(self):",
            "int(self.get_argument('size', 9))",
            "min(50, int(self.get_argument('size')))",
        ),
        (
            "import falcon\nclass A:\n def on_get(self, req, resp):",
            "req.get_param_as_int('size')",
            "req.get_param_as_int('size', max_value=50)",
        ),
        (
            "import grpc, pb\nclass A(pb.AServicer):\n def List(self, asked, context):",
            "asked.size",
            "min(asked.size, 50)",
        ),
    ],
)
def test_what_other_frameworks_take_from_a_request(code, size, capped):
    code += " return list(Post.objects.order_by('id')[:{}])"
    assert len(lint(project("django", code.format(size)), "PGL205")) == 1
    assert lint(project("django", code.format(capped)), "PGL205") == []


@pytest.mark.parametrize(
    ("parameters", "route"),
    [
        ("request", "from django.urls import path\nurlpatterns = [path('', guard(code.f))]"),
        ("", "import flask\ndef setup(app):\n app.add_url_rule('/', 'f', code.f)"),
        ("request", "from starlette.routing import Route\nr = [Route('/', endpoint=code.f)]"),
        ("request", "from aiohttp import web\nr = [web.get('/', code.f)]"),
    ],
)
def test_a_function_that_another_module_routes_to_handles_requests(parameters, route):
    code = f"def f({parameters}):\n return answer(Post.objects.count())"
    urls = f"from app import code\n{route}"
    assert len(lint(project("django", code, urls=urls), "PGL104")) == 1
    assert lint(project("django", code, urls=urls.replace("code.f", "code.g")), "PGL104") == []


def test_the_length_of_a_page_is_no_total():
    code = """
        from django.core.paginator import Paginator

        def view(request):
            page = Paginator(Post.objects.order_by("id"), 20).page(request.GET["page"])
            return {{"total": {}, "rows": list(page)}}
    """
    found = lint(project("django", code.format("len(page)")), "PGL103,PGL105")
    assert [finding.code for finding in found] == ["PGL103"]
    assert lint(project("django", code.format("page.paginator.count")), "PGL103,PGL105") == []


def test_fastcrud():
    code = """
        from fastapi import FastAPI
        from fastcrud import FastCRUD

        Posts = FastCRUD[Post, dict]
        posts, app = Posts(Post), FastAPI()

        @app.get("/a")
        async def a(db, page: int, size: int):  # expect: PGL205
            return await posts.get_multi(db, page * size, size, topic=1)  # expect: PGL201, PGL203

        @app.get("/b")
        async def b(db, skip: int):
            return await posts.get_multi(db, offset=skip, sort_columns="id")  # expect: PGL201

        @app.get("/c")
        async def c(db):
            await posts.create(db, db.create())
            return await posts.get_multi(db=db, topic=1)
    """
    assert_marks(project("sqlalchemy", code), PAGES)
