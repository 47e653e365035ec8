"""Each paging mistake is one finding, and sound pages that resemble it are none."""

import pytest
from marks import assert_marks

LIBRARY = """
    from sqlalchemy import Column, Integer
    from sqlalchemy.orm import declarative_base

    Base = declarative_base()

    class Book(Base):
        __tablename__ = "book"
        id = Column(Integer, primary_key=True)

    class Tag(Base):
        __tablename__ = "tag"
        id = Column(Integer, primary_key=True)
"""
EVENTS = """
    from django.db import models

    class Speaker(models.Model):
        event = models.IntegerField()
        code = models.CharField(max_length=9)
        name = models.CharField(max_length=9)

        class Meta:
            unique_together = [("event", "code")]

    class Talk(models.Model):
        speakers = models.ManyToManyField(Speaker, related_name="talks")
"""


def test_a_filter_on_related_rows_may_hold_the_rest_of_a_key():
    views = """
    from django.views.generic import ListView

    class OfTalks(ListView):
        paginate_by = 20

        def get_queryset(self):
            return Speaker.objects.filter(talks__in=self.kwargs["talks"]).order_by("code")

    class Everyone(ListView):
        paginate_by = 20  # expect: PGL203
        queryset = Speaker.objects.order_by("code")
    """
    assert_marks(EVENTS + views, "PGL203")


def test_a_paginator_that_delegates_does_not_repeat_the_views_finding():
    views = """
    from rest_framework import generics, pagination

    class Either(pagination.PageNumberPagination):
        page_size = 20

        def paginate_queryset(self, queryset, request, view=None):
            if request.GET.get("offset"):
                return pagination.LimitOffsetPagination().paginate_queryset(queryset, request)
            return super().paginate_queryset(queryset, request, view)

    class Speakers(generics.ListAPIView):
        pagination_class = Either  # expect: PGL203
        queryset = Speaker.objects.order_by("name")
    """
    assert_marks(EVENTS + views, "PGL203")


def test_a_view_that_inherits_a_reported_page_is_not_reported_again():
    views = """
    from django.views.generic import ListView

    class Paged:
        paginate_by = 20

    class Few(Paged, ListView):
        queryset = Speaker.objects.filter(pk__in=[1, 2])

    class Speakers(Paged, ListView):  # expect: PGL201
        queryset = Speaker.objects.order_by("id")

    class Confirm(Speakers):
        template_name = "confirm.html"

    class Talks(Speakers):  # expect: PGL201
        queryset = Talk.objects.order_by("id")
    """
    assert_marks(EVENTS + views, "PGL201")


def test_a_paging_helpers_total_is_one_finding_though_a_caller_wants_page_one():
    views = """
    from flask import Flask

    app = Flask(__name__)

    def fill(session, page):
        books = session.query(Book).filter(Book.id > 0).order_by(Book.id)
        total = books.count()  # expect: PGL104
        return total, books.offset(page * 20).limit(20).all()

    @app.route("/")
    def home():
        return fill(app.session, 0)

    @app.route("/<int:page>")
    def later(page):
        return fill(app.session, page)
    """
    assert_marks(LIBRARY + views, "PGL104")


@pytest.mark.parametrize("rule", ['"/<int:n>", view_func=books', '"/<int:n>", "books", books'])
def test_a_function_routed_by_a_call_answers_requests(rule):
    views = f"""
    from flask import Flask

    app = Flask(__name__)

    def books(n):
        return app.session.query(Book).offset(n).limit(20).all()  # expect: PGL201

    def trimmed(n):
        return app.session.query(Book).offset(n).limit(20).all()

    app.add_url_rule({rule})
    """
    assert_marks(LIBRARY + views, "PGL201")


def test_a_helpers_other_query_does_not_move_its_finding_to_the_callers():
    views = """
    from flask import Flask

    app = Flask(__name__)

    def take(books, off):
        return books.offset(off).limit(20).all()  # expect: PGL201

    def fill(session, n):
        session.query(Tag).limit(3).all()
        return take(session.query(Book), n * 20)

    def by_tag(n):
        return fill(app.session, n)

    @app.route("/<int:n>")
    def newest(n):
        return fill(app.session, n)
    """
    assert_marks(LIBRARY + views, "PGL201")


def test_a_time_stamped_on_a_change_of_state_does_not_tie_in_that_state():
    assert_marks(
        """
        from django.db import models
        from django.utils.timezone import now
        from django.views.generic import ListView

        class Mail(models.Model):
            state = models.CharField(max_length=9)
            sent = models.DateTimeField(null=True)

            def send(self):
                self.state = "sent"
                self.sent = now()

        class Sent(ListView):
            paginate_by = 20
            queryset = Mail.objects.filter(state="sent").order_by("sent")

        class Every(ListView):
            paginate_by = 20  # expect: PGL203
            queryset = Mail.objects.order_by("sent")
        """,
        "PGL203",
    )
