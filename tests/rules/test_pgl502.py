"""PGL502."""

from marks import assert_marks
from stored_models import django, flask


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
            return cache.get_or_set(f"d:{version}", Catch.objects.count, None)  # expect: PGL502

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
            n = client.get("h")  # expect: PGL502
            total = Catch.objects.count()
            client.set("h", json.dumps([timezone.now(), total]))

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
    assert [finding.level for finding in found[:4]] == ["warning", "advice", "warning", "advice"]
    assert found[0].fix.code.endswith("Catch.objects.count, 300)  # expect: PGL502\n")
    assert found[2].fix.code.endswith('client.expire("e", 300)\n')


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
    assert "@store.memoize(timeout=300)" in found.fix.code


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
