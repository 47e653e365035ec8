"""What the libraries' paginators, and projects' versions of them, are known to do."""

from marks import assert_marks, lint
from paging_projects import project

ALL = "PGL103,PGL104,PGL107,PGL2"


def test_djangos_paginator():
    code = """
        from django.core.paginator import EmptyPage, Paginator
        from django.shortcuts import render

        def numbered(request):
            paginator = Paginator(Post.objects.order_by("id"), 20)  # expect: PGL201
            try:
                page = paginator.page(request.GET.get("page"))
            except EmptyPage:
                page = paginator.page(paginator.num_pages)
            return render(request, "x.html", {"page": page})

        def first(request):
            return Paginator(Post.objects.all(), 20).page(1)

        def capped(request):
            return Paginator(Post.objects.order_by("id")[:500], 20).get_page(request.GET["page"])

        def of_a_list(request):
            posts = list(Post.objects.order_by("id"))
            return Paginator(posts, 20).get_page(request.GET["page"])  # expect: PGL204

        def of_no_rows(request):
            Paginator(Post.objects.none(), 20).get_page(request.GET["page"])
            return Paginator(["a", "b"], 20).get_page(request.GET["page"])

        def job():
            paginator = Paginator(Post.objects.order_by("id"), 500)  # expect: PGL202
            for number in paginator.page_range:
                print(paginator.page(number).object_list)

        def job_over_pages():
            for page in Paginator(Post.objects.order_by("id"), 500):  # expect: PGL202
                print(page)
    """
    assert_marks(project("django", code), ALL)


def test_list_views():
    code = """
        from django.core.paginator import Paginator
        from django.views.generic import ListView

        class Plain(ListView):
            model = Post

        class Paged(ListView):
            model = Post
            paginate_by = 20  # expect: PGL201, PGL203

            def get_context_data(self, **kwargs):
                return super().get_context_data(**kwargs)

        class Sized(ListView):
            queryset = Post.objects.order_by("slug")

            def get_paginate_by(self, queryset):  # expect: PGL201
                return self.request.GET.get("size", 20)  # expect: PGL205

        class Uncounted(Paginator):
            def page(self, number):
                start = (self.validate_number(number) - 1) * self.per_page
                rows = self.object_list[start : start + self.per_page]  # expect: PGL201
                return self._get_page(rows, number, self)

        class One(ListView):
            queryset = Post.objects.order_by("id")
            paginate_by = 20
            paginator_class = Uncounted

        class Other(ListView):
            queryset = Post.objects.order_by("score")
            paginate_by = 20  # expect: PGL203
            paginator_class = Uncounted
    """
    assert_marks(project("django", code), ALL)


def test_a_page_keeps_its_rows_and_what_was_loaded_with_them():
    files = {
        "app/models.py": """
            from django.db import models

            class Topic(models.Model):
                pass

            class Post(models.Model):
                topic = models.ForeignKey(Topic, models.CASCADE, related_name="posts")
        """,
        "app/views.py": """
            from django.core.paginator import Paginator
            from django.db.models import prefetch_related_objects
            from django.shortcuts import render
            from app.models import Topic

            def plain(request):
                page = Paginator(Topic.objects.all(), 20).get_page(request.GET["page"])
                print([t.posts.count() for t in page])  # expect: PGL101
                print([t.posts.count() for t in page[:3]])  # expect: PGL101
                return render(request, "topics.html", {"page": page})

            def loaded(request):
                page = Paginator(Topic.objects.prefetch_related("posts"), 20).page(2)
                return [t.posts.count() for t in page.object_list]

            def loaded_later(request):
                page = Paginator(Topic.objects.all(), 20).page(2)
                page.object_list = list(page.object_list)
                prefetch_related_objects(page.object_list, "posts")
                return [t.posts.count() for t in page]
        """,
        "app/templates/topics.html": """
            {% for t in page %}{{ t.posts.count }}{% endfor %} {# expect: PGL101 #}
            {% for t in page.object_list %}{{ t.posts.count }}{% endfor %} {# expect: PGL101 #}
        """,
    }
    assert_marks(files, "PGL101")


def test_drf_classes():
    code = """
        from rest_framework import filters, generics, pagination, views

        class Sized(pagination.PageNumberPagination):
            page_size = 20
            page_size_query_param = "size"  # expect: PGL205

        class Capped(Sized):  # expect: PGL201
            max_page_size = 100

        class ByScore(pagination.CursorPagination):
            page_size = 20
            ordering = "-score"

        class ByPinned(ByScore):
            ordering = ("pinned", "id")

        class ByKey(ByScore):
            ordering = "-id"

        class Base(generics.ListAPIView):
            queryset = Post.objects.order_by("id")

        class A(Base):
            pagination_class = Sized  # expect: PGL201

        class B(Base):
            pagination_class = Capped

        class C(Base):
            pagination_class = pagination.LimitOffsetPagination  # expect: PGL201, PGL205

        class D(Base):
            pagination_class = ByScore  # expect: PGL203

        class E(Base):
            pagination_class = ByPinned  # expect: PGL203

        class F(Base):
            pagination_class = ByKey

        class Sorted(generics.ListAPIView):
            queryset = Post.objects.all()
            filter_backends = [filters.OrderingFilter]
            ordering = ["-score", "id"]
            pagination_class = Capped

        class Both(views.APIView, pagination.LimitOffsetPagination):
            max_limit = 100

            def get(self, request):
                posts = Post.objects.order_by("id")
                return self.paginate_queryset(posts, request)  # expect: PGL201

        class ByHand(views.APIView):
            def get(self, request):
                paginator = pagination.PageNumberPagination()
                paginator.page_size = 10
                posts = Post.objects.order_by("id")
                return paginator.paginate_queryset(posts, request)  # expect: PGL201
    """
    assert_marks(project("django", code), ALL)


DEFAULT_VIEWS = """
    from rest_framework import generics, viewsets

    class A(viewsets.ModelViewSet):
        queryset = Post.objects.order_by("id")

    class B(generics.ListAPIView):  {}
        queryset = Post.objects.order_by("score")

    class Off(generics.ListAPIView):
        queryset = Post.objects.all()
        pagination_class = None
"""


def test_drfs_default_is_reported_once_at_the_setting():
    settings = """
        REST_FRAMEWORK = {
            "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination",  # expect: PGL201
            "PAGE_SIZE": 50,
        }
    """  # noqa: E501
    code = DEFAULT_VIEWS.format("# expect: PGL203")
    assert len(assert_marks(project("django", code, settings=settings), ALL)) == 2


def test_drfs_page_numbers_are_off_without_a_size():
    settings = """
        REST_FRAMEWORK = {"DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination"}
    """  # noqa: E501
    assert lint(project("django", DEFAULT_VIEWS.format(""), settings=settings), ALL) == []
    sized = settings.replace("{", '{"PAGE_SIZE": 50, ')
    assert lint(project("django", DEFAULT_VIEWS.format(""), settings=sized), ALL)


def test_a_drf_class_that_slices_for_itself():
    code = """
        from rest_framework import generics, pagination

        class Own(pagination.BasePagination):
            def paginate_queryset(self, queryset, request, view=None):
                start = int(request.query_params.get("offset", 0))
                self.total = queryset.count()  # expect: PGL104
                return queryset[start : start + 20]  # expect: PGL201

        class A(generics.ListAPIView):
            queryset = Post.objects.filter(pinned=True).order_by("id")
            pagination_class = Own

        class B(A):
            pass
    """
    assert_marks(project("django", code), ALL)


def test_ninja():
    code = """
        from ninja import NinjaAPI
        from ninja.pagination import CursorPagination, PageNumberPagination, RouterPaginated, paginate

        api = NinjaAPI()
        router = RouterPaginated()

        @api.get("/a")
        @paginate  # expect: PGL201, PGL205
        def a(request):
            return Post.objects.order_by("id")

        @api.get("/b")
        @paginate(PageNumberPagination, page_size=20)  # expect: PGL201, PGL203
        def b(request):
            return Post.objects.all()

        @api.get("/c")
        @paginate(CursorPagination)
        def c(request):
            return Post.objects.all()

        @router.get("/d", response=list[dict])  # expect: PGL201, PGL205
        def d(request):
            return Post.objects.order_by("id")

        @api.get("/e")
        def e(request, limit: int = 20):  # expect: PGL205
            return Post.objects.order_by("id")[:limit]
    """  # noqa: E501
    assert_marks(project("django", code), ALL)


def test_graphene_connections():
    code = """
        import graphene
        from graphene_django import DjangoConnectionField, DjangoObjectType

        class PostNode(DjangoObjectType):
            class Meta:
                model = Post

        class Query(graphene.ObjectType):
            posts = DjangoConnectionField(PostNode)  # expect: PGL201, PGL203
            ordered = DjangoConnectionField(PostNode, max_limit=None)  # expect: PGL201, PGL205

            def resolve_ordered(root, info, **kwargs):
                return Post.objects.order_by("id")
    """
    assert_marks(project("django", code), ALL)


def test_flask_sqlalchemy():
    code = """
        from flask_sqlalchemy.pagination import SelectPagination

        bp = Blueprint("posts", __name__)

        @bp.get("/a")
        def a():
            return db.paginate(db.select(Post).order_by(Post.id))  # expect: PGL201, PGL205

        @bp.get("/b")
        def b():
            return Post.query.order_by(Post.id).paginate(max_per_page=50)  # expect: PGL201

        @bp.get("/c/<int:page>")
        def c(page):
            size = request.args.get("per_page", 20, type=int)  # expect: PGL205
            return Post.query.paginate(page=page, per_page=size)  # expect: PGL201, PGL203

        @bp.get("/d")
        def d():
            return Post.query.paginate(page=1, per_page=5)

        @bp.get("/e")
        def e():
            posts = db.select(Post).order_by(Post.id)
            return SelectPagination(select=posts, session=db.session)  # expect: PGL201
    """
    assert_marks(project("flask", code), ALL)


def test_fastapi_pagination():
    code = """
        import fastapi_pagination
        from fastapi import FastAPI
        from fastapi_pagination import Page
        from fastapi_pagination.cursor import CursorPage
        from fastapi_pagination.ext.sqlalchemy import paginate

        app = FastAPI()

        @app.get("/a")
        def a(session) -> Page[dict]:
            return paginate(session, select(Post).order_by(Post.id))  # expect: PGL201

        @app.get("/b", response_model=CursorPage[dict])
        def b(session):
            return paginate(session, select(Post).order_by(Post.score, Post.id))

        @app.get("/c", response_model=CursorPage[dict])
        def c(session):
            return paginate(session, select(Post).order_by(Post.score))  # expect: PGL203

        @app.get("/d")
        def d(session) -> Page[dict]:
            return fastapi_pagination.paginate(session.query(Post).all())  # expect: PGL204
    """
    assert_marks(project("sqlalchemy", code), ALL)


def test_peewee():
    code = """
        from flask import request
        from playhouse.flask_utils import PaginatedQuery, object_list

        def a(page):
            return Post.select().order_by(Post.id).paginate(page, 20)  # expect: PGL201

        def b():
            size = int(request.args["size"])  # expect: PGL205
            return Post.select().order_by(Post.id).paginate(1, size)

        def c():
            return PaginatedQuery(Post, 20).get_object_list()  # expect: PGL201, PGL203

        def d():
            return object_list("posts.html", Post.select().order_by(Post.id))  # expect: PGL201

        def e():
            for page in range(1, Post.select().count()):
                print(list(Post.select().order_by(Post.id).paginate(page)))  # expect: PGL202
    """
    assert_marks(project("peewee", code), ALL)
