"""Ways in which applications really spell a list, each with its silent twin."""

from engine_samples import COUNTS, django, sqlalchemy
from marks import assert_marks


def test_django_idioms():
    code = """
    from concurrent.futures import ThreadPoolExecutor
    from dataclasses import dataclass
    from functools import partial
    from operator import attrgetter
    from asgiref.sync import sync_to_async
    from django.contrib import admin
    from django.db.models import Count
    from rest_framework import decorators, serializers, views, viewsets

    @dataclass
    class Card:
        author: Author

        def total(self):
            return self.author.books.count()

    def cards():
        return [Card(a).total() for a in Author.objects.all()]  # expect: PGL101

    def total(kind, author):
        return author.books.filter(status=kind).count()

    def with_partial():
        return list(map(partial(total, "out"), Author.objects.all()))  # expect: PGL101

    def with_getter():
        return sorted(Author.objects.all(), key=attrgetter("book_total"))  # expect: PGL101

    def in_threads(pool: ThreadPoolExecutor):
        return pool.map(lambda a: a.books.count(), Author.objects.all())  # expect: PGL101

    async def wrapped():
        async for author in Author.objects.all():
            await sync_to_async(author.books.count)()  # expect: PGL101

    def annotated_over_the_property():
        return [a.n for a in Author.objects.annotate(n=Count("books"))]

    class Hybrid(serializers.Serializer):
        total = serializers.SerializerMethodField()

        def get_total(self, author):
            return author.n if hasattr(author, "n") else author.books.count()

    class Plain(serializers.Serializer):
        total = serializers.SerializerMethodField(method_name="count_books")

        def count_books(self, author):
            return Book.objects.filter(author=author).count()  # expect: PGL101

    class InAction(serializers.Serializer):
        total = serializers.ReadOnlyField(source="reviews.count")  # expect: PGL101

    class Listing(views.APIView):
        def get(self, request):
            Hybrid(Author.objects.annotate(n=Count("books")), many=True).data
            return Plain(instance=Author.objects.all(), many=True).data

    class Authors(viewsets.GenericViewSet):
        queryset = Author.objects.all()

        @decorators.action(detail=True)
        def books(self, request, pk):
            return InAction(self.get_object().books.all(), many=True).data

    @admin.display(description="Books")
    def shelf(author):
        return author.books.count()  # expect: PGL101

    class BookInline(admin.TabularInline):
        model = Book
        readonly_fields = ["reviewed"]

        def reviewed(self, book):
            return book.reviews.count()  # expect: PGL101

    class AuthorAdmin(admin.ModelAdmin):
        list_display = ("name", shelf)
        readonly_fields = ["once"]
        inlines = [BookInline]

        def once(self, author):
            return author.books.count()

    admin.site.register(Author, AuthorAdmin)
    """
    assert_marks(django(code), COUNTS)


def test_an_admin_registered_elsewhere_and_a_view_set_up_in_the_urls():
    files = django(
        """
    from django.contrib import admin

    class AuthorAdmin(admin.ModelAdmin):
        list_display = ["total"]

        def total(self, obj):
            return obj.books.count()  # expect: PGL101
    """,
        listed="{% for a in object_list %}{{ a.books.count }}{% endfor %} {# expect: PGL101 #}",
    )
    files["app/urls.py"] = """
    from django.views.generic import ListView
    from app.models import Author

    view = ListView.as_view(model=Author, template_name="listed.html")
    """
    assert_marks(files, COUNTS)


def test_sqlalchemy_idioms():
    code = """
    import asyncio
    from marshmallow import Schema, fields
    from sqlalchemy.orm import Query

    async def total(session, author):
        return await session.scalar(select(func.count(Book.id)).filter_by(author_id=author.id))

    async def gathered(session):
        authors = await session.scalars(select(Author))
        return await asyncio.gather(*(total(session, a) for a in authors))  # expect: PGL101

    def by_column(session):
        for (pk,) in session.query(Author.id):
            session.query(Book).filter_by(author_id=pk).count()  # expect: PGL101

    def streamed(session):
        for author in session.query(Author).yield_per(100):
            session.query(Book).with_parent(author).count()  # expect: PGL101

    class Generic:
        model = None

        def page(self, session):
            rows = select(self.model).order_by(self.model.id)
            return session.scalar(select(func.count()).select_from(rows.alias()))  # expect: PGL102

    def unwrapped(session):
        rows = select(Book).order_by(Book.id)
        return session.scalar(select(func.count()).select_from(rows))  # expect: PGL102

    def from_statement(session):
        rows = session.query(Book).order_by(Book.id)
        return session.scalar(rows.statement.with_only_columns(func.count()))  # expect: PGL102

    def cleared(session, rows: Query):
        return rows.order_by(Book.id).order_by(None).count()

    class Shown(Schema):
        total = fields.Method("count_prizes")
        again = fields.Function(lambda author: author.prizes.count())  # expect: PGL101
        prize_total = fields.Integer()  # expect: PGL101

        def count_prizes(self, author):
            return author.prizes.count()  # expect: PGL101

    class Single(Schema):
        prize_total = fields.Integer()

    listing = Shown(many=True)

    def dumped(session):
        return listing.dump(session.query(Author).all()), Single().dump(session.get(Author, 1))
    """
    assert_marks(sqlalchemy(code), COUNTS)


def test_a_count_that_stands_in_for_an_annotation_read_from_the_rows_dict():
    code = """
    from django.db.models import Count

    def size(author):
        known = author.__dict__.get("size")
        return author.books.count() if known is None else known

    def view(request):
        return [size(author) for author in Author.objects.annotate(size=Count("books"))]

    def bare(request):
        return [size(author) for author in Author.objects.all()]  # expect: PGL101
    """
    assert_marks(django(code), "PGL101")
