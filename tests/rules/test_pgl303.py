"""What PGL303 reports, and what it leaves alone."""

from counter_projects import assert_marks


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
