"""What PGL303 reports, and what it leaves alone."""

import pytest
from counter_projects import IMPORTS, assert_marks


def test_counters_that_do_not_start_at_zero():
    assert_marks(
        """
from django.db import models
from django.db.models import F

class Item(models.Model):
    hits = models.IntegerField(null=True, default=0)  # advice: PGL303
    like_count = models.IntegerField()  # advice: PGL303
    shares = models.IntegerField(db_default=0)
    quantity = models.IntegerField(default=1)
    version = models.IntegerField(default=1)
    left = models.IntegerField(null=True)
    error_count = models.IntegerField(null=True)

def work():
    Item.objects.update(
        hits=F("hits") + 1, like_count=F("like_count") + 1, shares=F("shares") + 1,
        quantity=F("quantity") + 1, version=F("version") + 1, left=F("left") - 1, error_count=3,
    )
""",
        "PGL303",
    )


@pytest.mark.parametrize(
    ("options", "bump", "level", "declared"),
    [
        ("null=True", "item.n += 1", "warning", "(default=0)"),
        ("null=True", "item.n += 1; Item.objects.create(n=0)", "advice", "(default=0)"),
        ("null=True, default=1", "item.n += 1", "advice", "(default=1)"),
        ("null=True", "item.n = (item.n or 1) + 1", "advice", "(default=1)"),
        ("null=True, default=start", "item.n += 1", "advice", None),
        ("null=True", "if item.n is not None: item.n += 1", "advice", None),
    ],
)
def test_the_declaration_keeps_the_start_that_the_code_relies_on(options, bump, level, declared):
    code = f"""{IMPORTS}
class Item(models.Model):
    n = models.IntegerField({options})  # {level}: PGL303

def work(item: Item):
    {bump}
"""
    (finding,) = assert_marks(code, "PGL303")
    assert f"IntegerField{declared}" in finding.fix.code if declared else not finding.fix
