"""Code that a framework calls for each row. Each verdict is held against the queries sent."""

import pytest
from engine_samples import COUNTS, django, sqlalchemy
from live import running
from marks import assert_marks, lint

SEED = """
    def seed():
        for _ in range(3):
            Review.objects.create(book=Book.objects.create(author=Author.objects.create()))
"""
DRF = """
    from rest_framework import serializers, viewsets

    class Total(serializers.Field):
        def get_attribute(self, author):
            return author

        def to_representation(self, author):
            return author.books.count()  # MARK

    class Short(serializers.Serializer):
        total = Total()

    class Detailed(serializers.Serializer):
        total = serializers.IntegerField(source="book_total")

    class Authors(viewsets.ReadOnlyModelViewSet):
        queryset = ROWS

        def get_serializer_class(self):
            return Short if self.action == "list" else Detailed

    def run(request):
        Authors.as_view({"get": "list"})(request)
"""
NESTED = """
    from rest_framework import serializers

    class Writer(serializers.Serializer):
        total = serializers.IntegerField(source="books.count")  # MARK
        secret = serializers.IntegerField(source="books.count", write_only=True)

    class Shelf(serializers.Serializer):
        authors = Writer(many=True)

    def run():
        Shelf({"authors": ROWS}).data
"""
ADMIN = """
    from unittest import mock
    from django.contrib import admin
    from django.contrib.admin.utils import lookup_field

    @admin.register(Author)
    class AuthorAdmin(admin.ModelAdmin):
        list_display = ["name", "book_total"]  # MARK

        def get_queryset(self, request):
            return super().get_queryset(request).all()LOAD

    def run(request):
        request.user, shown = mock.Mock(), admin.site.get_model_admin(Author)
        for row in shown.get_changelist_instance(request).result_list:
            lookup_field("book_total", row, shown)
"""
TABLE = """
    import django_tables2 as tables

    class Authors(tables.Table):
        total = tables.Column(empty_values=())

        def render_total(self, record):
            return record.books.count()  # MARK

    class Listing(tables.SingleTableView):
        table_class = Authors
        queryset = ROWS

    def run(request):
        view = Listing(request=request, kwargs={})
        list(view.get_table().as_values())
"""
GRAPHENE = """
    import graphene
    from graphene_django import DjangoObjectType

    class Writer(DjangoObjectType):
        total = graphene.Int()

        class Meta:
            model = Author
            fields = ["name"]
            skip_registry = True

        def resolve_total(self, info):
            return self.books.count()  # MARK

    class Query(graphene.ObjectType):
        authors = graphene.List(Writer)

        def resolve_authors(root, info):
            return ROWS

    def run():
        assert not graphene.Schema(query=Query).execute("{ authors { total } }").errors
"""
STRAWBERRY = """
    import strawberry

    @strawberry.type
    class Writer:
        @strawberry.field
        def total(self) -> int:
            return self.books.count()  # MARK

    @strawberry.type
    class Query:
        @strawberry.field
        def authors(self) -> list[Writer]:
            return ROWS

    def run():
        assert not strawberry.Schema(Query).execute_sync("{ authors { total } }").errors
"""
NINJA = """
    from ninja import Router, Schema
    from ninja.testing import TestClient

    router = Router()

    class Writer(Schema):
        total: int

        @staticmethod
        def resolve_total(author):
            return author.books.count()  # MARK

    @router.get("/", response=list[Writer])
    def authors(request):
        return ROWS

    def run():
        assert TestClient(router).get("/").status_code == 200
"""
PROGRAMS = {
    "drf": DRF,
    "nested": NESTED,
    "admin": ADMIN,
    "table": TABLE,
    "graphene": GRAPHENE,
    "strawberry": STRAWBERRY,
    "ninja": NINJA,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_django_frameworks(name, monkeypatch):
    monkeypatch.setenv("NINJA_SKIP_REGISTRY", "1")
    assert_verdict_matches_queries(name, prefetched=False)
    assert_verdict_matches_queries(name, prefetched=True)


def assert_verdict_matches_queries(name, prefetched):
    code = PROGRAMS[name].replace("ROWS", "Author.objects.order_by('pk')LOAD")
    code = code.replace("LOAD", ".prefetch_related('books')" if prefetched else "")
    files = django(code.replace("MARK", "" if prefetched else "expect: PGL101") + SEED)
    assert_marks(files, COUNTS)
    with running("django", files) as live:
        live.run("app.code.seed")
        counts = [
            sql
            for sql in live.run("app.code.run").sql
            if 'COUNT(*) AS "__count" FROM "app_book"' in sql
        ]
    assert len(counts) == (0 if prefetched else 3)


def test_fastapi_response_models_read_properties():
    code = """
    from fastapi import APIRouter
    from pydantic import BaseModel

    router = APIRouter()

    class Listed(BaseModel):
        name: str
        prize_total: int  # expect: PGL101

    class Single(BaseModel):
        prize_total: int

    class Wrapped(BaseModel):
        prize_total: int  # expect: PGL101

    class Envelope(BaseModel):
        authors: list[Wrapped]

    @router.get("/", response_model=list[Listed])
    def authors(session):
        return session.scalars(select(Author)).all()

    @router.get("/one")
    def author(session) -> Single:
        return session.get(Author, 1)

    @router.get("/wrapped")
    def wrapped(session):
        return Envelope(authors=session.scalars(select(Author)))
    """
    assert_marks(sqlalchemy(code), COUNTS)


@pytest.mark.parametrize(
    "body", ["self.list(request)", "self.paginate_queryset(self.get_queryset())"]
)
@pytest.mark.parametrize(("served", "is_reported"), [("archived", False), ("other", True)])
def test_an_extra_action_gets_the_query_that_is_chosen_for_it(body, served, is_reported):
    view = f"""
    from rest_framework import mixins, pagination, viewsets
    from rest_framework.decorators import action
    from app.models import Post

    class Numbered(pagination.PageNumberPagination):
        page_size = 9

    class Posts(viewsets.GenericViewSet, mixins.ListModelMixin):
        pagination_class = Numbered

        def get_queryset(self):
            if self.action == "list":
                return Post.objects.order_by("id")
            elif self.action == "{served}":
                return Post.objects.order_by("id")
            return Post.objects.all()

        @action(detail=False)
        def archived(self, request):
            return {body}
    """
    models = "from django.db import models\nclass Post(models.Model):\n    pass\n"
    assert bool(lint({"app/models.py": models, "app/api.py": view}, "PGL203")) == is_reported
