"""PGL108: an aggregate that a join multiplies."""

from engine_samples import COUNTS, django, sqlalchemy
from live import running
from marks import assert_marks, lint

MULTIPLIED = """
    from django.db.models import Count, Max

    def seed():
        author = Author.objects.create()
        for book in [Book.objects.create(author=author) for _ in range(2)]:
            Review.objects.bulk_create([Review(book=book)] * 1 + [Review(book=book)])

    def nested():
        books, reviews = Count("books"), Count("books__reviews")
        return Author.objects.annotate(n=books, m=reviews)  # expect: PGL108

    def in_two_steps():
        authors = Author.objects.annotate(n=Count("books"))
        return authors.annotate(m=Max("books__reviews__id"))  # expect: PGL108

    def distinct():
        return Author.objects.annotate(n=Count("books", distinct=True), m=Count("books__reviews"))

    def one_join():
        return Author.objects.annotate(n=Count("books"), m=Max("books__title"))
"""


def test_multiplied_counts_are_those_that_come_out_wrong():
    files = django(MULTIPLIED)
    assert_marks(files, COUNTS)
    with running("django", files) as live:
        live.run("app.code.seed")
        names = ("nested", "in_two_steps", "distinct", "one_join")
        assert [live.run(f"app.code.{name}").result.get().n for name in names] == [4, 4, 2, 2]


def test_multiplied_joins_in_sqlalchemy():
    code = """
    def seed(session):
        author = Author(name="a", books=[Book(), Book()])
        author.prizes.extend([Prize(), Prize(), Prize()])
        session.add(author)

    def both(session):
        rows = select(Author.id, func.count(Book.id)).join(Author.books)  # expect: PGL108
        return session.execute(rows.join(Author.prizes).group_by(Author.id)).one()[1]

    def distinct(session):
        rows = select(Author.id, func.count(Book.id.distinct())).join(Author.books).join(Prize)
        return session.execute(rows.group_by(Author.id)).one()[1]
    """
    files = sqlalchemy(code)
    assert_marks(files, COUNTS)
    with running("sqlalchemy", files) as live:
        live.run("app.code.seed")
        assert [live.run(f"app.code.{name}").result for name in ("both", "distinct")] == [6, 2]


def test_a_parent_counted_over_a_join():
    code = """
    def seed(session):
        session.add(Author(name="a", books=[Book(), Book()]))

    def counted(session):
        return session.query(func.count(Author.id)).join(Book).scalar()  # expect: PGL108

    def plain(session):
        return session.query(Author).join(Book).count()  # expect: PGL108

    def children(session):
        return session.query(Book).join(Author).count()

    def for_each(session):
        return session.query(func.count(Author.id)).join(Book).group_by(Author.id).scalar()

    def tested(session):
        return session.query(Author).join(Book).count() > 0
    """
    files = sqlalchemy(code)
    assert [f.level for f in assert_marks(files, "PGL108")] == ["error", "advice"]
    with running("sqlalchemy", files) as live:
        live.run("app.code.seed")
        assert [live.run(f"app.code.{name}").result for name in ("counted", "plain")] == [2, 2]


def test_a_filter_on_many_rows_is_reported_once_for_its_counts():
    code = """
    def seed():
        author = Author.objects.create()
        Book.objects.bulk_create(Book(author=author, status="out") for _ in range(2))

    def run():
        authors = Author.objects.filter(books__status="out")
        first = authors.count()  # expect: PGL108
        return first, authors.count(), authors.distinct().count()
    """
    files = django(code)
    (finding,) = assert_marks(files, "PGL108")
    assert finding.level == "warning"
    with running("django", files) as live:
        live.run("app.code.seed")
        assert live.run("app.code.run").result == (2, 2, 1)


def test_arithmetic_and_the_tables_on_the_way():
    code = """
    from django.db.models import Count, Sum

    def mixed():
        return Author.objects.annotate(n=Count("books") + Count("books__reviews"))  # expect: PGL108

    def looked_up():
        return Book.objects.values("status").annotate(n=Sum("author__id"))
    """
    assert_marks(django(code), "PGL108")


def test_a_count_of_rows_over_an_outer_join_that_only_filters():
    code = """
    def names(session):
        rows = session.query(Author.name, func.count()).outerjoin(Book)  # expect: PGL108
        return rows.filter(Book.id > 0).group_by(Author.name).all()

    def books(session):
        return session.query(Author.name, func.count()).join(Book).group_by(Author.name).all()
    """
    assert [f.level for f in assert_marks(sqlalchemy(code), "PGL108")] == ["warning"]


def test_a_relation_and_its_link_model_share_one_join():
    files = {
        "app/models.py": """
        from django.db import models
        from django.db.models import Count, Q

        class Person(models.Model):
            pass

        class Club(models.Model):
            members = models.ManyToManyField(Person, through="Seat")

        class Seat(models.Model):
            club = models.ForeignKey(Club, models.CASCADE)
            person = models.ForeignKey(Person, models.CASCADE)
            active = models.BooleanField(default=True)

        class Prize(models.Model):
            club = models.ForeignKey(Club, models.CASCADE)
            active = models.BooleanField(default=True)

        def seed():
            club = Club.objects.create()
            for _ in range(2):
                Seat.objects.create(club=club, person=Person.objects.create())
                Prize.objects.create(club=club)

        def seats():
            return Club.objects.annotate(n=Count("members", filter=Q(seat__active=True)))

        def both():
            return Club.objects.annotate(m=Count("members"), n=Count("seat"))

        def prizes():
            n = Count("members", filter=Q(prize__active=True))  # may: PGL108
            return Club.objects.annotate(n=n)  # may: PGL108
        """
    }
    assert len(assert_marks(files, "PGL108")) == 1
    with running("django", files) as live:
        live.run("app.models.seed")
        found = [live.run(f"app.models.{name}").result for name in ("seats", "both", "prizes")]
        assert [rows.get().n for rows in found] == [2, 2, 4]


SALES = """
from sqlalchemy import Column, ForeignKey, Integer, func
from sqlalchemy.orm import declarative_base

Base = declarative_base()

class Keyed:
    id = Column(Integer, primary_key=True)

class Price(Base, Keyed):
    __tablename__ = "price"
    id = Keyed.id
    cents = Column(Integer)

class Basket(Base, Keyed):
    __tablename__ = "basket"
    fee = Column(Integer)

class Sale(Base, Keyed):
    __tablename__ = "sale"
    basket_id = Column(ForeignKey("basket.id"))
    price_id = Column(ForeignKey("price.id"))

def priced(session):
    rows = session.query(func.sum(Sale.id)).join(Price, Price.id == Sale.price_id)
    return rows.scalar()

def takings(session):
    rows = session.query(Basket.id, func.sum(Price.cents)).join(Sale, Sale.basket_id == Basket.id)
    return rows.join(Price, Price.id == Sale.price_id).group_by(Basket.id).all()

def fees(session):
    rows = session.query(func.sum(Basket.fee))  # expect: PGL108
    return rows.join(Sale, Sale.basket_id == Basket.id).scalar()
"""


def test_a_key_taken_from_a_mixin_and_a_table_that_is_reached_through_the_join():
    assert_marks(SALES, "PGL108")


def test_a_join_to_one_row_adds_none():
    code = """
    from django.db import connection

    def total(join):
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT SUM(a.id) FROM app_review r JOIN app_book b ON b.id = r.book_id"
                " JOIN app_author a ON a.id = b.author_id JOIN app_shelf s ON {}"
            )
            return cursor.fetchone()[0]
    """
    shelf = """
    class Shelf(models.Model):
        book = models.ForeignKey(Book, models.CASCADE)
        """

    def reported(condition):
        files = django(code.format(condition))
        files["app/models.py"] += "        shelf = models.ForeignKey('Shelf', models.CASCADE)\n"
        files["app/models.py"] += shelf
        return [finding.code for finding in lint(files, "PGL108")]

    assert reported("s.id = r.shelf_id") == []
    assert reported("s.book_id = b.id") == ["PGL108"]
