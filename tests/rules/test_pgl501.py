"""PGL501: keys, gates and the stores that it knows."""

from marks import assert_marks
from stored_models import django, flask

WRONG = " # expect: PGL501"
ASIDE = """
def tally({parameters}):
    {before}
    key = {key}
    figure = cache.get(key){mark}
    if figure is None:
        figure = {figure}
        cache.set(key, figure, 60)
    return figure
"""
BOTH = "Catch.objects.filter(trap=trap, family=family).count()"
WATCHED = "Catch.objects.filter(trap_id=watch.trap_id, family=watch.family).count()"
ASKED = "Catch.objects.filter(family=request.GET.get('family')).count()"
LOADED = "watch = Watch.objects.get(pk=number)"


# What the key lacks ends in "?" where that is in doubt.
KEY_AGAINST_FILTERS = [
    ("trap, family", "", "f'n:{trap.pk}'", BOTH, "`family`"),
    ("trap, family", "", "'n'", BOTH, "`trap` and `family`"),
    ("trap, family", "", "'n:%s' % trap.slug", BOTH, "`family`"),
    ("trap, family", "", "'n:{}:{}'.format(trap.id, family)", BOTH, None),
    ("trap, family", "p = [trap.pk]; p.append(family)", "':'.join(p)", BOTH, None),
    (
        "trap, family",
        "h = hashlib.md5(); h.update(family)",
        "f'{trap}{h.digest()}'",
        BOTH,
        None,
    ),
    ("trap, family, digest", "", "f'n:{trap.pk}:{digest}'", BOTH, "`family`?"),
    ("trap", "family = 'moth'", "f'n:{trap.pk}'", BOTH, None),
    ("trap", "family = trap.slug", "f'n:{trap.pk}'", BOTH, None),
    ("trap, family", "if not family: return 0", "f'n:{trap.pk}'", BOTH, "`family`"),
    ("trap, family", "if family != 'moth': return 0", "f'n:{trap.pk}'", BOTH, None),
    ("watch", "", "f'n:{watch.trap.pk}'", WATCHED, "`watch.family`"),
    ("watch", "", "f'n:{watch.pk}'", WATCHED, None),
    ("watch", "", "watch.cache_key", WATCHED, "`watch.trap_id` and `watch.family`?"),
    ("number", LOADED, "f'n:{watch.trap_id}'", WATCHED, "`watch.family`"),
    ("number", LOADED, "f'n:{number}'", WATCHED, None),
    ("request", "", "f'n:{request.user.pk}'", ASKED, '`request.GET["family"]`'),
    ("request", "", "request.path", ASKED, '`request.GET["family"]`'),
    ("request", "", "request.get_full_path()", ASKED, None),
    ("request", "", "request.GET.urlencode()", ASKED, None),
    ("request", "", "request.META['QUERY_STRING']", ASKED, None),
    ("request", "", "request.GET['family']", ASKED, None),
    ("trap: Trap", "", "'n'", "trap.catches.count()", "`trap`"),
    ("trap: Trap, f", "", "f'n{trap.pk}'", "trap.catches.of_family(f).count()", "`f`"),
    ("trap: Trap, r", "", "f'n{trap.pk}'", "trap.catches.filter(region=r).count()", None),
    ("f", "", "'n'", "Catch.objects.filter(Q(family=f) | Q(season=1)).count()", "`f`"),
    ("f", "", "'n'", "Catch.objects.exclude(family=f).aggregate(Sum('weight'))", "`f`"),
    ("f", "", "'n'", "Catch.objects.aggregate(n=Count('id', filter=Q(family=f)))", "`f`"),
    ("f", "", "'n'", "list(Catch.objects.of_family(f).values('id').annotate(Sum('w')))", "`f`"),
    ("**filters", "", "'n'", "Catch.objects.filter(**filters).count()", "`filters`"),
    ("**filters", "", "repr(filters)", "Catch.objects.filter(**filters).count()", None),
    ("", "", "'n'", "Catch.objects.filter(season=timezone.now().year).count()", None),
    ("now", "", "'n'", "Catch.objects.filter(season=now.year).count()", "`now.year`?"),
    ("", "", "'n'", "{f: Catch.objects.filter(family=f).count() for f in NAMES}", None),
    ("f", "", "'n'", "list(Catch.objects.filter(family=f))", None),
]


def check_key_against_filters(parameters, before, key, figure, missing):
    mark = WRONG if missing else ""
    code = ASIDE.format(parameters=parameters, before=before, key=key, figure=figure, mark=mark)
    for finding in assert_marks(django(code), "PGL501"):
        assert f"leaves out {missing.rstrip('?')}, so" in finding.message
        assert finding.level == ("advice" if missing.endswith("?") else "error")
        assert "the request's SQL equals the SQL it was computed from" in finding.help


def test_key_against_filters():
    for case in KEY_AGAINST_FILTERS:
        check_key_against_filters(*case)


def check(files):
    return assert_marks(files, "PGL501")


def test_stores():
    check(
        django("""
        client = redis.Redis()
        fast = caches["fast"]

        def named(family):
            n = caches["fast"].get("a")  # expect: PGL501
            caches["fast"].add("a", Catch.objects.filter(family=family).count())

        def alias(family):
            n = fast.get("b")  # expect: PGL501
            fast.set("b", {"n": Catch.objects.filter(family=family).count()})

        def lazily(family):
            rows = Catch.objects.filter(family=family)
            cache.get_or_set("c", lambda: rows.count())  # expect: PGL501
            cache.get_or_set("d", rows.count)  # expect: PGL501
            cache.get_or_set(f"e{family}", rows.count)

        async def awaited(family):
            n = await cache.aget("f")  # expect: PGL501
            await cache.aset("f", await Catch.objects.filter(family=family).acount())

        def in_redis(trap, family):
            raw = client.get(f"g:{trap}")  # expect: PGL501
            n = Catch.objects.filter(trap=trap, family=family).count()
            client.setex(f"g:{trap}", 60, json.dumps({"n": n}))

        def in_hash(r: redis.Redis, trap, family):
            raw = r.hget(f"h:{trap}", family)
            r.hset(f"h:{trap}", family, Catch.objects.filter(trap=trap, family=family).count())

        def not_a_cache(widget, family):
            n = widget.get("i")
            widget.set("i", Catch.objects.filter(family=family).count())
        """)
    )


def test_gates():
    check(
        django("""
        def lists_one_filter_of_two(family, season):
            rows = Catch.objects.all()
            if family:
                rows = rows.filter(family=family)
            if season:
                rows = rows.filter(season=season)
            if not family:
                if (n := cache.get("a")) is not None:  # expect: PGL501
                    return n
            return rows.count()

        def lists_both(family, season):
            rows = Catch.objects.filter(family=family, season=season)
            if family or season:
                return rows.count()
            return cache.get("b") or rows.count()

        def gates_the_write_alone(checked):
            rows = Catch.objects.all()
            if checked:
                rows = rows.filter(checked=True)
            n = cache.get("c")  # expect: PGL501
            if n is None:
                n = rows.count()
                if not checked:
                    cache.set("c", n)
            return n

        def compares_afterwards(family):
            entry = cache.get("d")
            if entry and entry["family"] == family:
                return entry["n"]
            n = Catch.objects.filter(family=family).count()
            cache.set("d", {"family": family, "n": n})
            return n

        def asks_the_query(family):
            rows = Catch.objects.filter(family=family)
            if not rows.query.where:
                return cache.get_or_set("e", rows.count)

        def unrelated(family):
            banner = cache.get("banner")
            return {"banner": banner, "n": Catch.objects.filter(family=family).count()}
        """)
    )


def test_helpers():
    check(
        django("""
        def key_of(trap, family):
            return f"n:{trap.pk}"

        def full_key(trap, family):
            return f"m:{trap.pk}:{family}"

        def compute(trap, family):
            return Catch.objects.filter(trap=trap, family=family).count()

        def through(trap, kind):
            cache.get_or_set(key_of(trap, kind), lambda: compute(trap, kind))  # expect: PGL501
            cache.get_or_set(full_key(trap, kind), lambda: compute(trap, kind))

        def cached_count(key, rows):
            n = cache.get(key)
            if n is None:
                n = rows.count()
                cache.set(key, n)
            return n

        def right(family):
            return cached_count(f"a:{family}", Catch.objects.filter(family=family))

        def wrong(family):
            return cached_count("b", Catch.objects.filter(family=family))  # expect: PGL501

        def by_sql(rows):
            return cache.get_or_set(hashlib.md5(str(rows.query).encode()).hexdigest(), rows.count)

        def also_right(family):
            return by_sql(Catch.objects.filter(family=family))

        def always_wrong(family):
            return cache.get_or_set("c", lambda: compute(1, family))  # expect: PGL501

        def two_families():
            return always_wrong("moth"), always_wrong("beetle")

        def follows(trap, family):
            return cache.get_or_set(f"d:{trap.pk}", lambda: compute(trap, family))

        def only_caller(trap):
            return follows(trap, trap.usual_family)
        """)
    )


def test_objects():
    check(
        django("""
        class Report:
            family = "moth"

            def __init__(self, trap, season):
                self.trap, self.season = trap, season

            @property
            def key(self):
                return f"r:{self.trap.pk}"

            def lacks_the_season(self):
                rows = Catch.objects.filter(trap=self.trap, season=self.season)
                return cache.get_or_set(self.key, rows.count)  # expect: PGL501

            def constant_of_the_class(self):
                rows = Catch.objects.filter(trap=self.trap, family=self.family)
                return cache.get_or_set(f"s:{self.trap.pk}", rows.count)

        def own_cache(trap):
            return trap.cache.get_or_set("n", lambda: Catch.objects.filter(trap=trap).count())
        """)
    )


def test_dictionary_memos():
    check(
        django("""
        TOTALS = {}

        def lasting(trap, family):
            if trap not in TOTALS:  # expect: PGL501
                TOTALS[trap] = Catch.objects.filter(trap=trap, family=family).count()
            return TOTALS[trap]

        def pair(trap, family):
            try:
                return TOTALS[trap, family]
            except KeyError:
                TOTALS[trap, family] = Catch.objects.filter(trap=trap, family=family).count()

        def local(season):
            memo, other = {}, {}
            for w in Watch.objects.all():
                if w.trap_id not in memo:  # expect: PGL501
                    memo[w.trap_id] = Catch.objects.filter(trap=w.trap, family=w.family).count()
                if other.get(w.trap_id) is None:
                    other[w.trap_id] = Catch.objects.filter(trap=w.trap, season=season).count()

        def fresh_each_turn(traps):
            for w in Watch.objects.all():
                memo = {}
                for trap in traps:
                    if trap not in memo:
                        memo[trap] = Catch.objects.filter(trap=trap, family=w.family).count()

        def no_memo(context, family):
            if "n" not in context:
                context["n"] = Catch.objects.filter(family=family).count()
        """)
    )


def test_flask():
    check(
        flask("""
        @store.cached(timeout=60)  # expect: PGL501
        def by_path():
            return {"n": Catch.query.filter_by(family=request.args["family"]).count()}

        @store.cached(timeout=60, query_string=True)
        def by_query_string(trap):
            return {"n": Catch.query.filter_by(trap_id=trap, family=request.args["f"]).count()}

        @store.cached(timeout=60, key_prefix="all")  # expect: PGL501
        def by_prefix(trap):
            return Catch.query.filter(Catch.trap_id == trap).count()

        @store.memoize(60)  # expect: PGL501
        def for_everyone(trap):
            return Catch.query.filter_by(trap_id=trap, owner_id=current_user.id).count()

        @store.memoize(60, args_to_ignore=["trap"])  # expect: PGL501
        def ignoring(trap):
            return Catch.query.filter_by(trap_id=trap).count()

        @store.memoize(60)
        def by_arguments(trap):
            return Catch.query.filter_by(trap_id=trap).count()

        @store.cached(unless=lambda: bool(request.args))
        def gated():
            return {"n": Catch.query.filter_by(family=request.args.get("family")).count()}

        def summed(trap, family):
            total = store.get(f"w:{trap}")  # expect: PGL501
            if total is None:
                chosen = (Catch.trap_id == trap) & (Catch.family == family)
                total = db.session.scalar(select(func.sum(Catch.weight)).where(chosen))
                store.set(f"w:{trap}", total)
            return total
        """)
    )


def test_rollup_tables():
    check(
        django("""
        def nightly():
            for trap in Trap.objects.all():
                moths = Catch.objects.filter(trap=trap).count()
                Census.objects.create(trap=trap, moths=moths, computed_at=timezone.now())

        def ungated(trap, family):
            row = Census.objects.filter(trap=trap).first()
            if row is not None:
                return row.moths  # expect: PGL501
            return Catch.objects.filter(trap=trap, family=family).count()

        def as_a_value(trap, family):
            rows = Census.objects.filter(trap=trap)
            n = rows.values_list("moths", flat=True).first()  # expect: PGL501
            return n or Catch.objects.filter(trap=trap, family=family).count()

        def gated(trap, family):
            row = Census.objects.filter(trap=trap).first()
            if row is not None and not family:
                return row.moths
            return Catch.objects.filter(trap=trap, family=family).count()

        def side_by_side(trap, family):
            row = Census.objects.filter(trap=trap).first()
            return {"all": row.moths, "some": Catch.objects.filter(family=family).count()}
        """)
    )


def test_a_cursor():
    check(
        django("""
        def tally(cursor, family):
            n = cache.get("n")  # expect: PGL501
            if n is None:
                cursor.execute("SELECT COUNT(*) FROM app_catch WHERE family = %s", [family])
                n = cursor.fetchone()[0]
                cache.set("n", n)
            return n
        """)
    )


def test_a_fallback_must_stand_in_for_the_entry():
    check(
        django("""
        def stored():
            return cache.get("total")

        def live(family):
            return Catch.objects.filter(family=family).count()

        def either(family):
            return stored() or live(family)  # expect: PGL501

        def page(family):
            return render({"label": f"{live(family)} moths"})

        def cached_page(family):
            return stored() or page(family)
        """)
    )


def test_recursion_and_long_chains_end():
    steps = "".join(f"    k{n + 1} = k{n} or k{n}\n" for n in range(300))
    code = (
        "\ndef key_of(n):\n    return key_of(n - 1) + key_of(n - 2)\n"
        f"def tally(k0, family):\n{steps}"
        "    rows = Catch.objects.filter(season=k0, family=family)\n"
        "    return cache.get_or_set(k300, rows.count)  # expect: PGL501\n"
        "def again(n):\n    rows = Catch.objects.filter(season=n)\n"
        "    return cache.get_or_set(key_of(n), lambda: rows.count() + again(n - 1))\n"
    )
    check(django(code))


LIST = """
        from rest_framework import generics, pagination
        from rest_framework.response import Response

        class Pages(pagination.PageNumberPagination):
            page_size = 20

        class Catches(generics.ListAPIView):
            queryset = Catch.objects.order_by("id")
            pagination_class = Pages
            {filters}

            def list(self, request):
                key = {key}
                data = cache.get(key){mark}
                if data is None:
                    data = super().list(request).data
                    cache.set(key, data, 60)
                return Response(data)
"""


def test_the_total_in_a_cached_list_response():
    by_page = "f\"catches:{request.query_params.get('page')}\""
    for filters, key, mark in (
        ("filterset_fields = ['family']", by_page, WRONG),
        ("search_fields = ['family']", by_page, WRONG),
        ("filterset_fields = ['family']", "request.get_full_path()", ""),
        ("filterset_fields = ['family']", "request.GET.urlencode()", ""),
        ("filterset_fields = ['family']", "request.GET.get('family')", ""),
        ("", by_page, ""),
    ):
        check(django(LIST.format(filters=filters, key=key, mark=mark)))
