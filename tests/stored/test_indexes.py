"""PGL401, PGL402 and PGL404, and the indexes that migrations declare."""

from textwrap import dedent

import pytest
from marks import assert_marks

DJANGO = """
from django.db import models
from django.db.models import F

class Shop(models.Model):
    name = models.CharField(max_length=20)

class Sale(models.Model):
    shop = models.ForeignKey(Shop, models.CASCADE)
    made = models.DateTimeField(null=True)
    pinned = models.BooleanField()
    price = models.IntegerField()
    code = models.CharField(max_length=20)

    class Meta:
        indexes = [{indexes}]
"""
ALCHEMY = """
from sqlalchemy import *
from sqlalchemy.orm import DeclarativeBase

class Base(DeclarativeBase):
    pass

class Sale(Base):
    __tablename__ = "sales"
    id = Column(Integer, primary_key=True)
    made = Column("made_at", DateTime)
    price = Column(Integer)
    code = Column(String)
"""
COVERING = 'models.Index(fields=["made"], include=["code", "pinned"], name="cover")'


def index(*fields):
    return f"models.Index(fields={list(fields)}, name='sale')"


def mark(code, expected):
    return f"  # expect: {code}" if expected else ""


@pytest.mark.parametrize(
    ("indexes", "query", "expected"),
    [
        ("", "order_by('-made', '-id')", True),
        ("", "order_by('-id')", False),
        (index("made", "id"), "order_by('-made', '-id')", False),
        (index("made"), "order_by('-made', 'id')", False),
        (index("made"), "order_by(F('made').desc(nulls_last=True))", True),
        (index("made"), "order_by(F('made').desc(nulls_first=True))", False),
        (index("shop", "made"), "filter(shop=shop).order_by('made')", False),
        (index("shop", "made"), "filter(shop__gt=shop).order_by('made')", True),
        (index("shop", "made"), "order_by('made')", True),
        (index("pinned", "made"), "order_by('-pinned', 'made')", True),
        (index("pinned"), "order_by('-pinned', 'made')", True),
        (index("-pinned", "made"), "order_by('pinned', '-made')", False),
        ("models.Index(F('made').desc(), name='sale')", "order_by('made')", False),
        ("", "order_by('shop__name')", False),
        ("", "filter(pk__in=shop).order_by('made')", False),
    ],
)
def test_paged_orders(indexes, query, expected):
    code = f"""
def page(shop, start):
    return Sale.objects.{query}[start : start + 20]{mark("PGL401", expected)}
"""
    assert_marks(DJANGO.format(indexes=indexes) + code, "PGL401")


@pytest.mark.parametrize(
    ("other", "query", "expected"),
    [
        ("", "filter(code=x).first()", True),
        ("", "filter(code__in=x).count()", True),
        ("", "get(code=x)", True),
        ("", "filter(code=x)", True),
        ("", "order_by('code')[:10]", True),
        ("", "filter(made=x).order_by('code')", True),
        ("", "filter(made__gt=x, code=x).first()", False),
        ("", "filter(shop=x, code=x).first()", False),
        ("", "filter(shop__name=x, code=x).first()", False),
        ("", "filter(code=x).order_by('made')[:10]", False),
        ("", "filter(code__contains=x).first()", False),
        ("", "filter(pinned=True).count()", False),
        ("", "filter(price=x).first()", False),
        ("", "filter(made=x).order_by('code').count()", False),
        (index("code"), "filter(code=x).first()", False),
        (index("made", "code"), "filter(made=x).order_by('code')[:10]", False),
    ],
)
def test_include_columns(other, query, expected):
    code = f"""
def find(x):
    return Sale.objects.{query}{mark("PGL402", expected)}
"""
    assert_marks(DJANGO.format(indexes=f"{COVERING}, {other}") + code, "PGL402")


def test_a_caller_may_add_the_key():
    code = """
def with_code(code):
    return Sale.objects.filter(code=code)

def find(code, made):
    return with_code(code).filter(made=made).first()
"""
    assert_marks(DJANGO.format(indexes=COVERING) + code, "PGL402")


def django_migration(*operations):
    listed = ", ".join(f"migrations.{operation}" for operation in operations)
    return f"class Migration(migrations.Migration):\n    operations = [{listed}]\n"


ADD = f"AddIndex(model_name='sale', index={index('price')})"


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ((), False),
        (("RemoveIndex('sale', 'sale')",), True),
        (("RemoveIndex('sale', 'other')",), False),
        (("RenameIndex('sale', 'new', 'sale')", "RemoveIndex('sale', name='new')"), True),
        (("SeparateDatabaseAndState(state_operations=[RemoveIndex('sale', 'sale')])",), False),
    ],
)
def test_django_migrations(later, expected):
    code = f"""
def page(start):
    return Sale.objects.order_by("price")[start : start + 20]{mark("PGL401", expected)}

def find(code):
    return Sale.objects.filter(code=code).first()  # expect: PGL402
"""
    files = {
        "app/models.py": DJANGO.format(indexes="") + code,
        "app/migrations/0001_a.py": django_migration(ADD, f"AddIndex('sale', {COVERING})"),
        "app/migrations/0002_b.py": django_migration(*later),
    }
    assert_marks(files, "PGL401,PGL402")


def revision(own, down, upgrade):
    return dedent(f"""
        from alembic import op
        revision = {own!r}
        down_revision = {down!r}

        def upgrade():
            {upgrade}

        def downgrade():
            op.drop_index("ix")
        """)


CREATE = "op.create_index(op.f('ix'), 'sales', ['made_at'], postgresql_include=['code'])"


@pytest.mark.parametrize(
    ("first", "second", "indexed"),
    [
        (CREATE, "pass", True),
        (CREATE, "op.drop_index('ix', table_name='sales')", False),
        ("op.drop_index('ix')", CREATE, True),
        (
            "with op.batch_alter_table('sales') as b: "
            "b.create_index('ix', [text('made_at DESC')], postgresql_include=['code'])",
            "pass",
            True,
        ),
    ],
)
def test_alembic_migrations(first, second, indexed):
    code = f"""
def page(session, start):
    sales = session.query(Sale).order_by(Sale.made){mark("PGL401", not indexed)}
    return sales.offset(start).limit(20)

def find(session, code):
    return session.scalar(select(Sale).where(Sale.code == code)){mark("PGL402", indexed)}
"""
    # The files' names are not in the order of the revisions.
    files = {
        "app/models.py": ALCHEMY + code,
        "alembic/versions/z.py": revision("z", None, first),
        "alembic/versions/a.py": revision("a", "z", second),
    }
    assert_marks(files, "PGL401,PGL402")


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ("Sale.objects.update(price=0)", True),
        ("Sale.objects.all().delete(); Sale.objects.bulk_create(rows)", True),
        ("for sale in Sale.objects.all(): sale.save()", True),
        ("for sale in Sale.objects.filter(pinned=True): sale.save()", False),
        ("for sale in Sale.objects.all():\n        if sale.price: sale.save()", False),
        ("Sale.objects.filter(pinned=True).update(price=0)", False),
        ("Sale.objects.bulk_update(rows, ['price'])", False),
        ("Sale.objects.all().delete()", False),
        ("Shop.objects.update(name='')", False),
    ],
)
def test_rewritten_tables(job, expected):
    models = DJANGO.format(indexes=COVERING).rstrip() + mark("PGL404", expected)
    assert_marks(f"{models}\n\ndef job(rows):\n    {job}\n", "PGL404")
