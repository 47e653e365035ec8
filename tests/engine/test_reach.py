"""Less common ways to a count, and what only looks like one."""

from engine_samples import COUNTS, django, sqlalchemy
from live import running
from marks import assert_marks, lint


def test_one_queryset_under_two_names_in_a_template():
    code = """
    from django.shortcuts import render

    def page(request):
        books = Book.objects.order_by("title")[:20]
        return render(request, "page.html", {"books": books, "object_list": books})
    """
    files = django(code, page="{% if books %}{{ object_list.count }}{% endif %}")
    assert_marks(files, COUNTS)
    page = "{% if books %}{{ object_list.count }}{% endif %}"
    other = code.replace('"object_list": books', '"object_list": Book.objects.order_by("id")[:20]')
    assert "PGL102" in [finding.code for finding in lint(django(other, page=page), COUNTS)]
    with running("django", files) as live:
        live.module("app.models").Author.objects.create().books.create()
        assert not [sql for sql in live.run("app.code.page").sql if "COUNT" in sql]


def test_rows_that_are_listed_only_for_their_number():
    code = """
    def summed():
        return sum(1 for _ in Book.objects.all())  # expect: PGL105

    def listed():
        return len([book for book in Book.objects.all()])  # expect: PGL105

    def chosen():
        return sum(1 for book in Book.objects.all() if book.title)

    def used():
        books = Book.objects.all()
        return sum(1 for _ in books), [book.title for book in books]

    def locked():
        return len(Book.objects.select_for_update())
    """
    assert_marks(django(code), COUNTS)


def test_a_join_multiplies_the_rows_own_count():
    code = """
    from django.db.models import Count

    def wrong():
        return Author.objects.aggregate(a=Count("id"), b=Count("books"))  # expect: PGL108

    def right():
        return Author.objects.aggregate(a=Count("id", distinct=True), b=Count("books"))
    """
    files = django(code)
    assert_marks(files, COUNTS)
    with running("django", files) as live:
        author = live.module("app.models").Author.objects.create()
        author.books.create()
        author.books.create()
        assert live.run("app.code.wrong").result == {"a": 2, "b": 2}
        assert live.run("app.code.right").result == {"a": 1, "b": 2}


def test_rows_whose_model_is_not_in_sight():
    code = """
    import pandas
    from django.db import models

    class Prize(models.Model):
        author = models.ForeignKey(Author, models.CASCADE, related_name="reviews")

    def action(queryset):
        return [row.books.count() for row in queryset]  # expect: PGL101

    def of_either_model(things):
        return [thing.reviews.count() for thing in things]  # expect: PGL101

    def frames(paths):
        return [pandas.read_csv(path).books.count() for path in paths]
    """
    assert_marks(django(code), COUNTS)


def test_what_an_action_or_a_mixin_changes():
    code = """
    from django_auto_prefetching import AutoPrefetchViewSetMixin
    from rest_framework import serializers, viewsets
    from rest_framework.decorators import action

    class Reviewed(serializers.Serializer):
        n = serializers.IntegerField(source="reviews.count")  # expect: PGL101

    class Writers(serializers.Serializer):
        n = serializers.IntegerField(source="books.count")

    class Authors(AutoPrefetchViewSetMixin, viewsets.ModelViewSet):
        queryset = Author.objects.all()
        serializer_class = Writers

        @action(detail=False, serializer_class=Reviewed)
        def books(self, request):
            return self.get_serializer(Book.objects.all(), many=True).data
    """
    assert_marks(django(code), COUNTS)


def test_strawberry_fields_that_are_declared():
    code = """
    import strawberry
    import strawberry_django

    @strawberry_django.type(Author)
    class Writer:
        @strawberry_django.field
        def total(self) -> int:
            return self.books.count()  # expect: PGL101

    @strawberry.type
    class Title:
        id: int

        @strawberry.field
        def total(self) -> int:
            return Review.objects.filter(book_id=self.id).count()  # expect: PGL101

    def titles():
        return [Title(id=book.id) for book in Book.objects.all()]

    @strawberry.type
    class Query:
        writers: list[Writer] = strawberry_django.field()
        books: list[Title] = strawberry.field(resolver=titles)
    """
    assert_marks(django(code), COUNTS)


def test_pydantic_wrappers():
    code = """
    from typing import Generic, TypeVar
    from fastapi import APIRouter
    from pydantic import BaseModel, TypeAdapter

    router, T = APIRouter(), TypeVar("T")

    class A(BaseModel):
        prize_total: int  # expect: PGL101

    class B(BaseModel):
        prize_total: int  # expect: PGL101

    class C(BaseModel):
        prize_total: int  # expect: PGL101

    class D(BaseModel):
        prize_total: int

    class Page(BaseModel):
        items: list[A]

    class Many(BaseModel, Generic[T]):
        items: list[T]

    class One(BaseModel, Generic[T]):
        item: T

    @router.get("/a", response_model=Page)
    def a(session):
        return {"items": session.query(Author).all()}

    @router.get("/b", response_model=Many[B])
    def b(session):
        return {"items": session.query(Author).all()}

    def c(session):
        return TypeAdapter(list[C]).validate_python(session.query(Author).all())

    @router.get("/d", response_model=One[D])
    def d(session):
        return {"item": session.get(Author, 1)}
    """
    assert_marks(sqlalchemy(code), COUNTS)


def test_awaitable_attributes():
    code = """
    async def titles(session):
        for book in await session.scalars(select(Book)):
            await book.awaitable_attrs.author  # expect: PGL110
    """
    assert_marks(sqlalchemy(code), "PGL110")


def test_jinja_filters_and_globals():
    code = """
    from flask import Flask, render_template

    app = Flask(__name__)

    @app.template_filter("prizes")
    def count_prizes(author):
        return author.prizes.count()

    @app.template_global()
    def total(author):
        return author.prizes.count()

    def page(session):
        return render_template("page.html", authors=session.query(Author).all())
    """
    page = """
    {% for author in authors %}
      {{ author|prizes }} {# expect: PGL101 #}
      {{ total(author) }} {# expect: PGL101 #}
    {% endfor %}
    {{ authors|first|prizes }}
    {{ authors|sum("prize_total") }} {# expect: PGL101 #}
    {{ authors|sort(attribute="prize_total") }} {# expect: PGL101 #}
    {{ authors|map(attribute="name") }}
    """
    assert_marks(sqlalchemy(code) | {"app/templates/page.html": page}, COUNTS)


def test_models_and_exports_of_libraries():
    code = """
    from django.db import models
    from import_export.resources import ModelResource
    from model_utils.models import TimeStampedModel
    from django_filters import FilterSet
    from taggit.managers import TaggableManager

    class Shelf(TimeStampedModel):
        tags = TaggableManager()

        def size(self):
            return self.slot_set.count()

    class Slot(TimeStampedModel):
        shelf = models.ForeignKey(Shelf, models.CASCADE)

    def sizes():
        return [shelf.size() for shelf in Shelf.objects.all()]  # expect: PGL101

    def tags():
        return [shelf.tags.count() for shelf in Shelf.objects.all()]  # expect: PGL101

    def prefetched_tags():
        return [shelf.tags.count() for shelf in Shelf.objects.prefetch_related("tags")]

    class Search(FilterSet):
        pass

    def found(request):
        shelves = Search(request.GET, queryset=Shelf.objects.all()).qs
        return [shelf.tags.count() for shelf in shelves]  # expect: PGL101

    def found_with_tags(request):
        shelves = Search(request.GET, Shelf.objects.prefetch_related("tags")).qs
        return [shelf.tags.count() for shelf in shelves]

    class Export(ModelResource):
        class Meta:
            model = Author

        def dehydrate_total(self, author):
            return author.books.count()  # expect: PGL101
    """
    assert_marks(django(code), COUNTS)


def test_multiplied_counts_of_tables_that_are_not_declared():
    code = """
    import sqlite3

    def both(db: sqlite3.Connection):
        db.execute(
            "SELECT COUNT(c.id), COUNT(m.id) FROM boards b "  # expect: PGL108
            "LEFT JOIN cards c ON c.board_id = b.id "
            "LEFT JOIN members m ON b.id = m.board_id GROUP BY b.id"
        )

    def perhaps_one(db: sqlite3.Connection):
        db.execute(
            "SELECT COUNT(c.id), s.theme FROM boards b LEFT JOIN cards c ON c.board_id = b.id "
            "LEFT JOIN settings s ON s.board_id = b.id GROUP BY b.id"
        )
    """
    assert_marks(code, "PGL108")


def test_sizes_capped_through_a_list():
    code = """
    def smallest(request):
        return list(Book.objects.all()[: min([int(request.GET["n"]), 100])])

    def middle(request):
        return list(Book.objects.all()[: sorted((1, int(request.GET["n"]), 100))[1]])

    def bare(request):
        return list(Book.objects.all()[: int(request.GET["n"])])  # expect: PGL205
    """
    assert_marks(django(code), "PGL205")


def test_a_load_is_blamed_on_the_loop_that_changes_its_row():
    code = """
    from django.db import models

    class Edition(models.Model):
        book = models.ForeignKey(Book, models.CASCADE)

        def credit(self, review):
            return self.book.title, review.pk

    def credits(edition):
        return [edition.credit(review) for review in Review.objects.all()]

    def all_credits():
        for edition in Edition.objects.all():
            credits(edition)  # expect: PGL110
    """
    [finding] = assert_marks(django(code), "PGL110")
    assert "for each `Edition`" in finding.message
