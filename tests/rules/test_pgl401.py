"""PGL401, and the indexes that migrations declare."""

from textwrap import dedent

import pytest
from index_models import ALCHEMY, COVERING, DJANGO, index, mark
from marks import assert_marks, lint

from pagelint.project.sizes import Sizes, TableSize

PAGED_ORDERS = [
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
]


def check_paged_orders(indexes, query, expected):
    code = f"""
def page(shop, start):
    return Sale.objects.{query}[start : start + 20]{mark("PGL401", expected)}
"""
    assert_marks(DJANGO.format(indexes=indexes) + code, "PGL401")


def test_paged_orders():
    for case in PAGED_ORDERS:
        check_paged_orders(*case)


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


def test_a_measured_table_decides():
    code = "\ndef page(start):\n    return Sale.objects.order_by('price')[start : start + 20]"

    def findings(rows):
        sizes = Sizes((TableSize("app_sale", rows),))
        return lint(DJANGO.format(indexes="") + code, "PGL401", sizes=sizes)

    (large,) = findings(400_000)
    assert (large.level, large.rows_examined) == ("warning", 400_000)
    assert "sorts about 400,000 rows" in large.message
    assert findings(400) == []


def test_no_index_is_shown_for_filters_out_of_sight():
    def fix(rows):
        code = (
            f"\nfrom lib import scoped\ndef page(n):\n    return {rows}.order_by('price')[n:][:9]"
        )
        (finding,) = lint(DJANGO.format(indexes="") + code, "PGL401")
        return finding.fix

    assert fix("Sale.objects.all()") and not fix("scoped(Sale.objects.all())")
