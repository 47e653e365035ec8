"""Sets that stay small by their keys, their groups or the forms that fill them."""

import pytest
from marks import assert_marks, lint
from paging_projects import project
from test_judgement import API, FORM, PUBLIC, tags

MODELS = """
    from django.db import models

    class Shelf(models.Model):
        position = models.IntegerField()

    class Reader(models.Model):
        pass

    class Token(models.Model):
        group = models.ForeignKey("auth.Group", models.CASCADE)
        reader = models.ForeignKey(Reader, models.CASCADE, related_name="tokens")

    class Loan(models.Model):
        reader = models.ForeignKey(Reader, models.CASCADE, related_name="loans")
        shelf = models.ForeignKey(Shelf, models.CASCADE, related_name="loans")
        state = models.CharField(max_length=9, choices=[("out", "Out"), ("in", "In")])
        at = models.DateTimeField(auto_now_add=True)

        class Meta:
            constraints = [
                models.UniqueConstraint(
                    fields=["reader", "shelf"], condition=models.Q(state="out"), name="one"
                )
            ]

    class Pass(models.Model):
        reader = models.ForeignKey(Reader, models.CASCADE)
        shelf = models.ForeignKey(Shelf, models.CASCADE, related_name="tokens")

        class Meta:
            unique_together = [("reader", "shelf")]

    class Setting(models.Model):
        key = models.CharField(max_length=20, unique=True)

    class ReaderSetting(models.Model):
        reader = models.ForeignKey(Reader, models.CASCADE)
        key = models.CharField(max_length=20)
"""


def library(code):
    return {"app/models.py": MODELS, "app/code.py": code}


def test_a_key_that_leaves_only_few_values_open():
    code = """
        from app.models import Loan, Pass, ReaderSetting, Setting

        def pages(owner, start):
            Pass.objects.filter(reader=owner)[start : start + 9]
            Pass.objects.filter(shelf=owner)[start : start + 9]  # expect: PGL201
            Pass.objects.all()[start : start + 9]  # expect: PGL201
            Loan.objects.filter(reader=owner)[start : start + 9]  # expect: PGL201
            Setting.objects.all()[start : start + 9]
            ReaderSetting.objects.all()[start : start + 9]  # expect: PGL201
    """
    assert_marks(library(code), "PGL201")


def test_few_groups():
    code = """
        from django.db.models import Count
        from django.db.models.functions import TruncMinute, TruncMonth
        from app.models import Loan

        def charts():
            list(Loan.objects.values("state").annotate(n=Count("id")))[:3]
            list(Loan.objects.values("shelf").annotate(n=Count("id")))[:3]
            list(Loan.objects.values("reader").annotate(n=Count("id")))[:3]  # expect: PGL204
            monthly = Loan.objects.annotate(when=TruncMonth("at")).values("when")
            list(monthly.annotate(n=Count("id")))[:3]
            fine = Loan.objects.annotate(when=TruncMinute("at")).values("when")
            list(fine.annotate(n=Count("id")))[:3]  # expect: PGL204
    """
    assert_marks(library(code), "PGL204")


def test_groups_by_an_enum():
    code = """
        import enum
        from sqlalchemy import func, select
        from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

        class Base(DeclarativeBase):
            pass

        class State(enum.Enum):
            OUT = 1

        class Loan(Base):
            __tablename__ = "loan"
            id: Mapped[int] = mapped_column(primary_key=True)
            state: Mapped[State]
            title: Mapped[str]

        def charts(session):
            session.execute(select(Loan.state, func.count()).group_by(Loan.state)).all()[:3]
            titles = select(Loan.title, func.count()).group_by(Loan.title)
            session.execute(titles).all()[:3]  # expect: PGL204
    """
    assert_marks(code, "PGL204")


def test_rows_of_no_known_model_go_by_their_names():
    code = """
        from django.views.generic import ListView

        class Tokens(ListView):
            paginate_by = 9

            def get_queryset(self):
                return self.request.reader.tokens.select_related("reader")

        class Loans(ListView):
            paginate_by = 9  # expect: PGL201

            def get_queryset(self):
                return self.request.reader.loans.select_related("reader")

        class Groups(ListView):
            context_object_name = "groups"
            paginate_by = 9

            def get_queryset(self):
                return self.model.objects.order_by("name")

        class Readers(ListView):
            context_object_name = "readers"
            paginate_by = 9  # expect: PGL201

            def get_queryset(self):
                return self.model.objects.order_by("name")
    """
    assert_marks(library(code), "PGL201")


def test_the_database_s_catalogue():
    code = """
        from flask import Flask

        app = Flask(__name__)

        @app.route("/")
        def health(conn):
            conn.execute("SELECT count(*) FROM sqlite_master").fetchone()
            conn.execute("SELECT count(*) FROM pg_catalog.pg_stat_activity").fetchone()
            conn.execute("SELECT count(*) FROM post").fetchone()  # expect: PGL104
    """
    assert_marks(project("sql", code), "PGL104")


FACTORY = "from django.forms import *\ndef edit(request):\n  inlineformset_factory(Blog, Tag)"
TYPED = "def add(request, form):\n  Tag.objects.create(name=form.cleaned_data['name'])"
MANY = TYPED.replace("\n  ", "\n  for _ in range(request.n): ")


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (tags(dashboard=FACTORY, api=API), None),
        (tags(dashboard=FORM, edit=FACTORY), PUBLIC),
        (tags(dashboard=TYPED, api=API), None),
        (tags(dashboard=FORM, edit=TYPED), PUBLIC),
        (tags(dashboard=MANY, api=API), PUBLIC),
        (tags(dashboard=TYPED.replace("['name']", ""), api=API), PUBLIC),
    ],
)
def test_forms_without_a_class_of_their_own(files, reason):
    helps = [finding.help for finding in lint(files, "PGL201")]
    assert [f"because {reason};" in text for text in helps] == [True] * (reason is not None)


def test_a_constant_range_of_few_rows():
    code = """
        def walks():
            for start in range(0, 60, 4):
                print(list(Post.objects.order_by("id")[start : start + 4]))
            for start in range(0, 2_000_000, 1000):
                print(list(Post.objects.order_by("id")[start : start + 1000]))  # expect: PGL202
    """
    assert_marks(project("django", code), "PGL2")


@pytest.mark.parametrize(("source", "ties"), [("last_loan", False), ("self.shelf", True)])
def test_a_stamp_copied_from_the_last_child(source, ties):
    field = f"""at = models.DateTimeField(auto_now_add=True)
        seen = models.DateTimeField()
        def touch(self, last_loan): self.seen = {source}.at if {source} else self.at"""
    assert bool(lint(tags(field, '"seen"'), "PGL203")) == ties
