"""PGL503."""

from marks import assert_marks
from stored_models import django

NIGHTLY = """
        def nightly():
            for trap in Trap.objects.all():
                moths = Catch.objects.filter(trap=trap, checked=True).count()
                Census.objects.create(trap=trap, moths=moths, computed_at=timezone.now())
"""


def test_a_rollup_against_its_fallback():
    code = """
        def differs(trap):
            row = Census.objects.filter(trap=trap).first()
            return row.moths if row else Catch.objects.filter(trap=trap).count()  # expect: PGL503

        def agrees(trap: Trap):
            row = Census.objects.filter(trap=trap).first()
            return row.moths if row else trap.catches.filter(checked=True).count()
        """
    (found,) = assert_marks(django(NIGHTLY + code), "PGL503")
    assert "only the writer filters on `checked`" in found.message


A_CACHE_AGAINST_ITS_FALLBACK = [
    ("filter(checked=True).count()", "count()", "only the writer filters on `checked`"),
    ("count()", "exclude(family='x').count()", "only the fallback filters on `family`"),
    ("filter(season=1).count()", "filter(season=2).count()", "on `season` differently"),
    ("filter(weight__gt=0).count()", "filter(weight__gte=0).count()", "`weight` differently"),
    ("aggregate(n=Sum('weight'))['n']", "count()", "a sum and the fallback a count"),
    ("filter(weight__gt=0).count()", "filter(weight__gte=1).count()", None),
    ("exclude(checked=False).count()", "filter(checked=True).count()", None),
    ("filter(season=1, weight=2).count()", "filter(weight=2).filter(season=1).count()", None),
    ("filter(season=1).count()", "filter(**given).count()", None),
]


def check_a_cache_against_its_fallback(writer, fallback, difference):
    code = f"""
        def refresh():
            cache.set("total", Catch.objects.{writer})

        def total(given):
            n = cache.get("total")
            if n is None:
                n = Catch.objects.{fallback}  {"# expect: PGL503" if difference else ""}
            return n
        """
    for found in assert_marks(django(code), "PGL503"):
        assert difference in found.message


def test_a_cache_against_its_fallback():
    for case in A_CACHE_AGAINST_ITS_FALLBACK:
        check_a_cache_against_its_fallback(*case)
