"""PGL502 and PGL503."""

import pytest
from marks import assert_marks, lint
from stored_models import django, flask

from pagelint.rules import all_rules


@pytest.mark.parametrize("code", [code for code in all_rules() if code[3] in "45"])
def test_examples(code):
    rule = all_rules()[code]
    assert [finding.code for finding in lint(rule.bad, code)] == [code]
    assert not lint(rule.good, code)


def test_entries_that_never_age():
    found = assert_marks(
        django("""
        client = redis.Redis()
        MEMO = {}
        EMPTIED = {}

        def forever():
            return cache.get_or_set("a", Catch.objects.count, None)  # expect: PGL502

        def by_default():
            return cache.get_or_set("b", Catch.objects.count)

        def deleted(trap):
            return cache.get_or_set(f"c:{trap}", Catch.objects.count, None)

        def versioned(version):
            return cache.get_or_set(f"d:{version}", Catch.objects.count, None)

        def on_write(catch):
            cache.delete(f"c:{catch.trap_id}")
            EMPTIED.clear()
            cleared.cache_clear()

        def plain_set():
            n = client.get("e")  # expect: PGL502
            client.set("e", Catch.objects.count())

        def with_expiry():
            n = client.get("f"), client.get("g")
            client.set("f", Catch.objects.count(), ex=60)
            client.set("g", Catch.objects.count())
            client.expire("g", 60)

        def stamped():
            n = client.get("h")
            client.set("h", json.dumps([timezone.now(), Catch.objects.count()]))

        def memos(trap):
            if trap not in MEMO:  # expect: PGL502
                MEMO[trap] = Catch.objects.filter(trap=trap).count()
            if trap not in EMPTIED:
                EMPTIED[trap] = Catch.objects.filter(trap=trap).count()

        @functools.cache  # expect: PGL502
        def kept():
            return Catch.objects.count()

        @functools.lru_cache(maxsize=1)
        def cleared():
            return Catch.objects.count()
        """),
        "PGL502",
    )
    assert found[0].fix.code == 'cache.get_or_set("a", Catch.objects.count, 300)\n'
    assert found[1].fix.code.endswith('client.expire("e", 300)\n')


def test_flask_says_never_with_zero():
    (found,) = assert_marks(
        flask("""
        @store.memoize(timeout=0)  # expect: PGL502
        def forever():
            return Catch.query.count()

        @store.memoize(timeout=None)
        def by_default():
            return Catch.query.count()
        """),
        "PGL502",
    )
    assert found.fix.code == "@store.memoize(timeout=300)\n"


NIGHTLY = """
        def nightly():
            for trap in Trap.objects.all():
                moths = Catch.objects.filter(trap=trap, checked=True).count()
                Census.objects.create(trap=trap, moths=moths, computed_at=timezone.now())
"""


def test_rollups_of_unknown_age():
    code = """
        def blind(trap):
            return Census.objects.filter(trap=trap).latest("computed_at").moths  # expect: PGL502

        def checked(trap, cutoff):
            return Census.objects.filter(trap=trap, computed_at__gt=cutoff).first().moths

        def shown(trap):
            row = Census.objects.filter(trap=trap).first()
            return {"moths": row.moths, "as_of": row.computed_at}

        def recount(trap: Trap):
            trap.total = trap.catches.count()
            trap.save()

        def counter(pk):
            return Trap.objects.get(pk=pk).total
        """
    assert_marks(django(NIGHTLY + code), "PGL502")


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


@pytest.mark.parametrize(
    ("writer", "fallback", "difference"),
    [
        ("filter(checked=True).count()", "count()", "only the writer filters on `checked`"),
        ("count()", "exclude(family='x').count()", "only the fallback filters on `family`"),
        ("filter(season=1).count()", "filter(season=2).count()", "on `season` differently"),
        ("filter(weight__gt=0).count()", "filter(weight__gte=0).count()", "`weight` differently"),
        ("aggregate(n=Sum('weight'))['n']", "count()", "a sum and the fallback a count"),
        ("filter(weight__gt=0).count()", "filter(weight__gte=1).count()", None),
        ("exclude(checked=False).count()", "filter(checked=True).count()", None),
        ("filter(season=1, weight=2).count()", "filter(weight=2).filter(season=1).count()", None),
        ("filter(season=1).count()", "filter(**given).count()", None),
    ],
)
def test_a_cache_against_its_fallback(writer, fallback, difference):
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
