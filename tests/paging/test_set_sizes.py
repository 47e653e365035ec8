"""How large a set is taken to be, and why."""

import json

import pytest
from marks import assert_marks, lint
from paging_projects import assert_levels, notes, project

from pagelint.project import sizes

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
            Pass.objects.filter(reader=owner)[start : start + 9]  # advice: PGL201
            Pass.objects.filter(shelf=owner)[start : start + 9]  # advice: PGL201
            Pass.objects.all()[start : start + 9]  # advice: PGL201
            Loan.objects.filter(reader=owner)[start : start + 9]  # advice: PGL201
            Setting.objects.all()[start : start + 9]  # advice: PGL201
            ReaderSetting.objects.all()[start : start + 9]  # advice: PGL201
    """
    assert_levels(library(code), "PGL201")


def test_few_groups():
    code = """
        from django.db.models import Count
        from django.db.models.functions import TruncMinute, TruncMonth
        from app.models import Loan

        def charts():
            list(Loan.objects.values("state").annotate(n=Count("id")))[:3]
            list(Loan.objects.values("shelf").annotate(n=Count("id")))[:3]  # expect: PGL204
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
            paginate_by = 9  # expect: PGL201

            def get_queryset(self):
                return self.request.reader.tokens.select_related("reader")

        class Loans(ListView):
            paginate_by = 9  # expect: PGL201

            def get_queryset(self):
                return self.request.reader.loans.select_related("reader")

        class Groups(ListView):
            context_object_name = "groups"
            paginate_by = 9  # expect: PGL201

            def get_queryset(self):
                return self.model.objects.order_by("name")

        class Readers(ListView):
            context_object_name = "readers"
            paginate_by = 9  # expect: PGL201

            def get_queryset(self):
                return self.model.objects.order_by("name")
    """
    assert [finding.reason for finding in assert_marks(library(code), "PGL201")] == [
        "the rows belong to one `Reader`",
        "the rows belong to one `Reader`",
        "the model is not in sight",
        "the model is not in sight",
    ]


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


def test_one_owner_s_settings_are_few():
    models = """
        from django.db import models

        class Address(models.Model):
            owner = models.ForeignKey("auth.User", models.CASCADE)

        class Membership(models.Model):
            member = models.ForeignKey("auth.User", models.CASCADE)
            group = models.ForeignKey("auth.Group", models.CASCADE)

        class Entry(models.Model):
            owner = models.ForeignKey("auth.User", models.CASCADE)
            key = models.CharField(max_length=20)

            class Meta:
                unique_together = [("owner", "key")]
    """
    code = """
        from app.models import Address, Entry, Membership

        def pages(owner, start):
            Address.objects.filter(owner=owner)[start : start + 9]  # advice: PGL201
            Address.objects.all()[start : start + 9]  # advice: PGL201
            Membership.objects.filter(member=owner)[start : start + 9]  # advice: PGL201
            Membership.objects.filter(group=owner)[start : start + 9]  # advice: PGL201
            Entry.objects.filter(owner=owner)[start : start + 9]  # advice: PGL201
            Entry.objects.all()[start : start + 9]  # expect: PGL201
    """
    assert_levels({"app/models.py": models, "app/code.py": code}, "PGL201")


def test_a_declared_model_is_bounded():
    assert lint(notes(), "PGL2", bounded=("Note",)) == []
    assert [finding.level for finding in lint(notes(), "PGL2")] == ["warning"]


STOCK = "from django.contrib import admin\nfrom app.models import Note\nadmin.site.register(Note)"


FORM = "from django import forms\nclass NoteForm(forms.ModelForm):\n  class Meta:\n    model = Note"


API = "from rest_framework.serializers import *\nclass S(ModelSerializer):\n  class Meta:\n    model = Note"  # noqa: E501


CODE = "from app.models import Note\ndef add():\n  Note.objects.create()"


BULK = "from app.models import Note\ndef add(notes):\n  Note.objects.bulk_create(notes)"


FACTORY = "from django.forms import *\ndef edit(request):\n  inlineformset_factory(Blog, Note)"


TYPED = "def add(request, form):\n  Note.objects.create(name=form.cleaned_data['name'])"


MANY = TYPED.replace("\n  ", "\n  for _ in range(request.n): ")
MADE = "from app.models import Note\ndef preview():\n  one = Note()"
PUBLIC = "warning", "code outside the admin creates `Note` rows"
STAFF = "advice", "only staff are seen to create `Note` rows"
UNBOUNDED = "warning", "nothing in sight bounds `Note`"
OTHERS = """
    from django.db import models

    class A(models.Model): pass
    class B(models.Model): pass
    class C(models.Model): pass

    def fill():
        A.objects.create(), B.objects.create(), C.objects.create()
"""


@pytest.mark.parametrize(
    ("files", "grade"),
    [
        (notes(), UNBOUNDED),
        (notes(others=OTHERS), ("advice", "no code for ordinary users is seen to create")),
        (notes(others=OTHERS, demo=CODE), ("advice", "no code for ordinary users is seen")),
        (notes(others=OTHERS, services=CODE), ("advice", "nothing suggests that `Note` gets")),
        (notes(others=OTHERS, services=BULK), ("warning", "`Note` rows are created in bulk")),
        (notes("position = models.IntegerField()"), ("advice", "`Note` rows are arranged by hand")),
        (notes(order='"name"'), ("advice", "the rows are listed alphabetically by `name`")),
        (notes(admin=STOCK), STAFF),
        (notes(admin=STOCK, seed=CODE), STAFF),
        (notes(admin=STOCK, services=CODE), PUBLIC),
        (notes(admin=STOCK, services=CODE.replace("app.models", "payments")), STAFF),
        (notes(admin=STOCK, services=f"{MADE}\n  return str(one)"), STAFF),
        (notes(admin=STOCK, services=f"{MADE}\n  one.save()"), PUBLIC),
        (notes(admin=STOCK, services=f"{MADE}\n  return one"), PUBLIC),
        (notes(admin=STOCK, forms=FORM), PUBLIC),
        (notes(admin=STOCK, api=API), PUBLIC),
        (notes(dashboard_forms=FORM), STAFF),
        (notes(dashboard_forms=FORM, api=API), STAFF),
        (notes(dashboard_forms=FORM, dashboard=BULK), ("warning", "`Note` rows are created in")),
        (notes(dashboard="", forms=f"from app.dashboard import Base\n{FORM}"), STAFF),
        (notes(admin=STOCK, services=CODE.replace("add", "copy_notes")), STAFF),
        (notes(admin=STOCK, services=CODE.replace("add", "add_copyright")), PUBLIC),
        (notes(dashboard_forms=FORM, services=CODE), STAFF),
        (notes(dashboard_forms=FORM, services=f"{CODE}\ndef job(): add()"), PUBLIC),
        (notes(dashboard=CODE), UNBOUNDED),
        (notes(dashboard=FACTORY, api=API), STAFF),
        (notes(dashboard=FORM, edit=FACTORY), PUBLIC),
        (notes(dashboard=TYPED, api=API), STAFF),
        (notes(dashboard=FORM, edit=TYPED), PUBLIC),
        (notes(dashboard=MANY, api=API), PUBLIC),
        (notes(dashboard=TYPED.replace("['name']", ""), api=API), PUBLIC),
    ],
)
def test_who_creates_the_rows_decides_the_level(files, grade):
    (finding,) = lint(files, "PGL201")
    assert (finding.level, finding.reason[: len(grade[1])]) == grade


SHOP = """
    from datetime import timedelta
    from django.db import models

    class Organization(models.Model):
        pass

    class Basket(models.Model):
        pass

    class Sale(models.Model):
        organization = models.ForeignKey(Organization, models.CASCADE)
        basket = models.ForeignKey(Basket, models.CASCADE)
        buyer = models.ForeignKey("auth.User", models.CASCADE)
        state = models.CharField(max_length=9)
        at = models.DateTimeField()

    class AuditLog(models.Model):
        basket = models.ForeignKey(Basket, models.CASCADE)
        level = models.IntegerField()
        at = models.DateTimeField()

    class PushToken(models.Model):
        pass

    def fill(rows):
        PushToken.objects.bulk_create(rows)

    def page(start, one, now):
        return {}[start : start + 9]
"""


@pytest.mark.parametrize(
    ("query", "level", "reason"),
    [
        ("Sale.objects.all()", "warning", "nothing in sight bounds `Sale`"),
        ("Sale.objects.filter(organization=one)", "warning", "nothing in sight bounds `Sale`"),
        ("Sale.objects.filter(basket=one)", "advice", "the rows belong to one `Basket`"),
        ("Sale.objects.filter(basket__id=one)", "advice", "the rows belong to one `Basket`"),
        ("Sale.objects.filter(buyer=one)", "advice", "the rows are one user's own"),
        ("Sale.objects.filter(state__icontains=one)", "advice", "the hits of a search"),
        ('Sale.objects.filter(state="pending")', "advice", "rows that wait to be handled"),
        ('Sale.objects.filter(state="paid")', "warning", "nothing in sight bounds `Sale`"),
        ("Sale.objects.filter(at__gt=now - timedelta(1))", "advice", "a recent `at`"),
        ('Sale.objects.filter(id__in=AuditLog.objects.values("level"))', "warning", "bounds"),
        ('AuditLog.objects.filter(basket=one).order_by("-at")', "warning", "looks like a log"),
        ('AuditLog.objects.filter(basket=one).order_by("level")', "advice", "to one `Basket`"),
        ("Sale.objects.filter(one)", "advice", "a filter that can't be read"),
        ('Sale.objects.none().order_by("id")', "advice", "a filter that can't be read"),
        ('Sale.objects.filter(one, state="paid")', "warning", "nothing in sight bounds `Sale`"),
        ("PushToken.objects.all()", "warning", "created in bulk"),
    ],
)
def test_what_narrows_a_set(query, level, reason):
    (finding,) = lint(SHOP.format(query), "PGL201")
    assert finding.level == level
    assert reason in finding.reason


@pytest.mark.parametrize(
    ("name", "column", "creator", "level"),
    [
        ("Note", "at = models.DateTimeField()", CODE, "advice"),
        ("Reply", "at = models.DateTimeField()", CODE, "warning"),
        ("Status", "at = models.IntegerField()", CODE, "advice"),
    ],
)
def test_among_many_tables_only_streams_are_taken_to_grow(name, column, creator, level):
    files = notes(column, others=OTHERS, services=creator)
    files["app/models.py"] = files["app/models.py"].replace("name = ", "text = ")
    renamed = {path: text.replace("Note", name) for path, text in files.items()}
    assert [finding.level for finding in lint(renamed, "PGL201")] == [level]


def test_a_log_of_what_staff_do_is_not_vast():
    code = SHOP.format("AuditLog.objects.all()")
    (log,), (staff,) = lint(code, "PGL201"), lint(code.replace("Audit", "Moderation"), "PGL201")
    assert (log.level, staff.level) == ("warning", "advice")


def test_the_settings_outrank_the_code():
    code = SHOP.format("Sale.objects.filter(buyer=one)")
    assert [finding.level for finding in lint(code, "PGL201", growing=("Sale",))] == ["warning"]
    assert lint(code, "PGL201", bounded=("Sale",)) == []


def test_measured_sizes_outrank_names_and_give_the_number():
    def measured(rows):
        return sizes.parse(json.dumps({"version": 1, "tables": {"app_note": rows}}).encode())

    files = notes("position = models.IntegerField()")
    (finding,) = lint(files, "PGL201", sizes=measured(400_000))
    assert (finding.level, finding.rows_examined) == ("warning", 400_000)
    assert finding.message.endswith("the last page reads about 400,000 `Note` rows to return 20")
    assert lint(files, "PGL201", sizes=measured(300)) == []
