"""PGL404."""

from index_models import COVERING, DJANGO, mark
from marks import assert_marks

REWRITTEN_TABLES = [
    ("Sale.objects.update(price=0)", True),
    ("Sale.objects.all().delete(); Sale.objects.bulk_create(rows)", True),
    ("for sale in Sale.objects.all(): sale.save()", True),
    ("for sale in Sale.objects.filter(pinned=True): sale.save()", False),
    ("for sale in Sale.objects.all():\n        if sale.price: sale.save()", False),
    ("Sale.objects.filter(pinned=True).update(price=0)", False),
    ("Sale.objects.bulk_update(rows, ['price'])", False),
    ("Sale.objects.all().delete()", False),
    ("Shop.objects.update(name='')", False),
]


def check_rewritten_tables(job, expected):
    models = DJANGO.format(indexes=COVERING).rstrip() + mark("PGL404", expected)
    assert_marks(f"{models}\n\ndef job(rows):\n    {job}\n", "PGL404")


def test_rewritten_tables():
    for case in REWRITTEN_TABLES:
        check_rewritten_tables(*case)
