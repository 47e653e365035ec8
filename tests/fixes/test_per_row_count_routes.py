"""PGL101 where the number takes a longer way: variables, helpers, partials and declarations."""

import pytest
from count_projects import DJANGO_MODELS, left, project, same
from live import fix, run_once
from test_per_row_count_fixes import (
    API,
    BOARDS,
    LISTED,
    METHOD,
    OVER_BOARDS,
    RENDER,
    SA_COUNT,
    SA_FORUMS,
    SA_SELECT,
    SERIALIZER,
    SOURCE,
    VIEWSET,
    applied,
)

NEWEST = "Forum.objects.order_by('id').last()"
RANKED = "list(Forum.objects.filter(rank=0))"


def models_with(code):
    return {"app/models.py": f"{DJANGO_MODELS}\n\n{code}\n"}


@pytest.mark.parametrize(
    "statements",
    [
        f"n = session.execute({SA_COUNT}).one()[0]",
        f"n = session.scalars({SA_COUNT}).first()",
        "n = session.query(func.count(Topic.id)).filter(Topic.forum_id == f.id).first()[0]",
        "n = session.query(Topic).filter(Topic.forum == f).count()",
        f"result = session.execute({SA_COUNT}); n = result.scalar() or 0",
        f"result = session.execute({SA_COUNT}); row = result.one(); n = row[0]",
        f"statement = {SA_COUNT}; n = session.scalar(statement)",
        f"statement = {SA_COUNT}; result = session.execute(statement); n = result.scalar_one()",
    ],
)
def test_a_result_is_followed_to_its_number(statements):
    body = statements.replace("; ", "\n    ")
    code = f"found = []\nfor f in {SA_FORUMS}:\n    {body}\n    found.append(n)\nreturn found"
    proof = applied("sqlalchemy", code)
    assert proof.after.result == [5, 0, 2, 1]
    assert "result" not in proof.files["app/code.py"]
    assert "statement" not in proof.files["app/code.py"]


def test_an_awaited_result_in_a_variable():
    code = f"""
    found = []
    for f in (await session.execute({SA_SELECT})).scalars().all():
        result = await session.execute({SA_COUNT})
        found.append(result.scalar_one())
    return found
    """
    applied("sqlalchemy", code)


@pytest.mark.parametrize(
    "code",
    [
        f"return [session.execute({SA_COUNT}).one() for f in {SA_FORUMS}]",
        f"return [session.scalars({SA_COUNT}).all() for f in {SA_FORUMS}]",
        f"for f in {SA_FORUMS}:\n    r = session.execute({SA_COUNT})\n    print(r.scalar(), r)",
        f"return [session.scalar({SA_COUNT}) for f in await session.scalars({SA_SELECT})]",
    ],
)
def test_what_is_not_a_number_is_not_replaced_by_one(code):
    assert not left("sqlalchemy", code, "PGL101")


def test_a_stored_counter_replaces_the_whole_aggregate():
    count = OVER_BOARDS.format("b.posts.aggregate(n=Count('id'))['n']")
    proof = applied("django", f"from django.db.models import Count\n{count}", BOARDS)
    assert proof.after.result == [2, 0, 3]


@pytest.mark.parametrize(
    ("test", "right"),
    [
        ("session.execute(select(func.count(Topic.id)).where(Topic.views > 9)).one()[0] > 0", 0),
        ("session.scalar(select(func.count(Topic.views)).where(Topic.closed)) > 0", 1),
    ],
)
def test_a_test_for_existence_is_put_on_the_number(test, right):
    assert same("sqlalchemy", f"return {test}", "PGL106", "unsafe").after.result == right


def test_the_truth_of_a_row_is_not_that_of_its_number():
    code = "return bool(session.execute(select(func.count(Topic.id))).first())"
    files = project("sqlalchemy", code)
    assert fix(files, "PGL106").files == files
    twin = project("sqlalchemy", code.replace("first", "scalar"))
    assert fix(twin, "PGL106").files != twin


@pytest.mark.parametrize(
    ("code", "queries"),
    [
        (
            """
            total = 0
            for f in Forum.objects.all():
                shut = f.topics.filter(closed=True)
                total += shut.count()
            return total
            """,
            1,
        ),
        (
            """
            shut = Topic.objects.filter(closed=True)
            return [shut.filter(forum=f).count() for f in Forum.objects.all()], shut.count()
            """,
            2,
        ),
    ],
)
def test_a_query_in_a_variable(code, queries):
    applied("django", code, queries=queries)


def test_a_helper_that_builds_its_statement_first():
    code = f"""
    def size(session, key):
        statement = {SA_COUNT.replace("f.id", "key")}
        return session.scalar(statement) or 0

    def run(session):
        return [size(session, f.id) for f in {SA_FORUMS}]
    """
    applied("sqlalchemy", code)


def test_a_helper_keeps_its_count_for_other_rows():
    code = f"""
    def line(forum):
        return forum.describe().upper()

    def run():
        some = [f.describe() for f in Forum.objects.filter(rank=1)]
        return [line(f) for f in Forum.objects.all()], some, {NEWEST}.describe()
    """
    describe = 'return f"{self.name}: {self.topics.count()}"'
    models = DJANGO_MODELS.replace(describe, 'return "%s: %d" % (self.name, self.topics.count())')
    applied("django", code, {"app/models.py": models}, queries=4)


def test_a_fallback_of_the_projects_own_gets_its_number():
    code = """
    def size(forum):
        return forum.total if hasattr(forum, "total") else forum.topics.count()

    def run():
        return [size(f) for f in Forum.objects.all()]
    """
    assert "total=Coalesce(" in applied("django", code).files["app/code.py"]


@pytest.mark.parametrize(
    "code",
    [
        # A recount must not store a number that is as old as the list.
        """
        def recount(forum):
            forum.rank = forum.topics.count()
            forum.save()

        def run():
            for f in Forum.objects.all():
                recount(f)
        """,
        # Another caller holds the same rows while it writes.
        """
        def is_big(forum):
            return forum.topics.count() > 2

        def forums():
            return list(Forum.objects.all())

        def grow():
            forum = forums()[0]
            forum.topics.create()
            return is_big(forum)

        def run():
            return [is_big(f) for f in forums()]
        """,
        """
        def is_big(forum):
            forum = forum.topics.first().forum
            return forum.topics.count() > 2

        def run():
            return [is_big(f) for f in Forum.objects.all()]
        """,
    ],
)
def test_a_helper_that_could_read_a_wrong_number_is_left(code):
    assert not left("django", code, "PGL101")


def test_a_tested_name_is_one_that_no_row_has():
    other = "Forum.objects.annotate(annotated_total=Value(99)).get(name='a')"
    code = API.format(**VIEWSET) + (
        "\nfrom django.db.models import Value\n"
        f"def one():\n    return ForumSerializer({other}).data\n"
    )
    proof = applied("django", code, {"app/serializers.py": SERIALIZER.format(**METHOD)})
    assert run_once("django", proof.files, "app.code.one").result["total"] == 3


def test_a_source_becomes_a_method_where_a_row_may_lack_the_number():
    field = {"field": "size = " + SOURCE.format("topics"), "name": "size"}
    more = {"app/serializers.py": SERIALIZER.format(**field)}
    proof = applied("django", API.format(**VIEWSET), more)
    assert run_once("django", proof.files, "app.code.create").result == {"name": "e", "size": 0}


def test_a_source_stays_where_data_is_shown_unsaved():
    field = {"field": "size = " + SOURCE.format("topics"), "name": "size"}
    code = API.format(**VIEWSET) + (
        "\ndef echo(data):\n    given = ForumSerializer(data=data)\n"
        "    return given.is_valid() and given.data\n"
    )
    more = {"app/serializers.py": SERIALIZER.format(**field)}
    assert not left("django", code, "PGL101", more)


ADMIN = """
from unittest.mock import Mock
from django.contrib import admin
from django.contrib.admin.utils import label_for_field, lookup_field

{}

def run(request):
    request.user = Mock()
    page = Page({}, admin.site)
    label = label_for_field("size", page.model, page)
    return label, [lookup_field("size", row, page)[2] for row in page.get_queryset(request)]
"""
COLUMN = "@admin.register(Forum)\nclass Page(admin.ModelAdmin):\n    list_display = ['size']"


def test_a_models_property_as_an_admin_column():
    assert applied("django", ADMIN.format(COLUMN, "Forum")).after.result == ("Size", [1, 2, 0, 5])


def test_an_admin_column_keeps_its_heading():
    more = models_with("Forum.size.fget.short_description = 'Topics'")
    files = project("django", ADMIN.format(COLUMN, "Forum"), more)
    fixed = fix(files, "PGL101")
    assert fixed.findings
    after = run_once("django", fixed.files, "app.code.run")
    assert after.result == ("Topics", [1, 2, 0, 5])


def test_an_inline():
    inline = (
        "class Page(admin.TabularInline):\n    model = Topic\n    readonly_fields = ['size']\n\n"
        "    def size(self, obj):\n        return obj.forum.member_set.count()"
    )
    applied("django", ADMIN.format(inline, "Forum"))


LOOP = '{% for f in forums %}{% include "row.html" with forum=f only %}{% endfor %}'
ROW = {"app/templates/page.html": LOOP, "app/templates/row.html": "{{ forum.topics.count }}"}


def test_a_partial():
    assert applied("django", RENDER, ROW).files["app/templates/row.html"] == (
        "{{ forum.topic_count }}"
    )


def test_a_partial_with_another_user_is_left():
    other = {"app/templates/one.html": '{% include "row.html" %}'}
    assert not left("django", RENDER, "PGL101", ROW | other)


def test_a_property_serves_a_template_that_has_another_user():
    code = RENDER + f"\ndef one(it):\n    return render(it, 'page.html', {{'forums': [{NEWEST}]}})"
    page = {"app/templates/page.html": "{% for f in forums %}{{ f.size }}{% endfor %}"}
    proof = applied("django", code, page)
    assert run_once("django", proof.files, "app.code.one", None).result.content == b"1"


PEOPLE = """
class Person(models.Model):
    home = models.ForeignKey(Forum, models.CASCADE, null=True)
    follows = models.ManyToManyField("self", symmetrical=False, related_name="followers")
    friends = models.ManyToManyField("self")
"""


def test_links_between_rows_of_one_model():
    seed = """
    from app.models import Person

    def seed():
        a, b, c = (Person.objects.create() for _ in "abc")
        a.follows.add(b, c)
        b.follows.add(c)
    """
    loop = "from app.models import Person\nreturn [{} for p in Person.objects.order_by('id')]"
    more = models_with(PEOPLE) | {"app/seed.py": seed}
    proof = applied("django", loop.format("(p.follows.count(), p.followers.count())"), more)
    assert proof.after.result == [(2, 0), (1, 1), (0, 2)]
    assert not left("django", loop.format("p.friends.count()"), "PGL101", more)


@pytest.mark.parametrize(
    "code",
    [
        f"rows = {RANKED}\nrows.append({NEWEST})\nreturn [f.topics.count() for f in rows]",
        f"rows = {RANKED}\nrows[0] = {NEWEST}\nreturn [f.topics.count() for f in rows]",
        f"""
        def pin(forums):
            forums.insert(0, {NEWEST})

        def run():
            rows = {RANKED}
            pin(rows)
            return [f.topics.count() for f in rows]
        """,
        """
        def export(query):
            return list(query.values())

        def run():
            rows = Forum.objects.all()
            return [f.topics.count() for f in rows], export(rows.filter(rank=1))
        """,
    ],
)
def test_rows_that_other_code_changes_are_left(code):
    assert "_counts.get(" in left("django", code, "PGL101")


@pytest.mark.parametrize(
    ("statement", "tail"),
    [
        (f"context['forums'] = {RANKED}; context['forums'].append({NEWEST})", ""),
        ("context['plain'] = context['forums'].values()", ""),
        ("pass", "{% for row in forums.values %}{{ row }}{% endfor %}"),
    ],
)
def test_rows_that_the_context_puts_to_other_uses_are_left(statement, tail):
    code = RENDER.replace("    return", f"    {statement}\n    return")
    page = "{% for f in forums %}{{ f.topics.count }}{% endfor %}" + tail
    assert not left("django", code, "PGL101", {"app/templates/page.html": page})


@pytest.mark.parametrize(
    "code",
    [
        """
        seen = []
        for f in Forum.objects.all():
            seen.append(f.topics.exclude(views__in=seen).count())
        """,
        """
        for t in Topic.objects.all():
            t.forum_id = 2
            print(t.forum.member_set.count())
        """,
        """
        LIMITS = {"least": 0}

        def run():
            for f in Forum.objects.all():
                print(f.topics.filter(views__gte=LIMITS["least"]).count())
                LIMITS["least"] += 1
        """,
        """
        least = 0
        some = Topic.objects.filter(views__gte=least)
        least = 2
        return [some.filter(forum=f).count() for f in Forum.objects.all()]
        """,
        """
        class Report:
            def step(self):
                self.least += 1

            def run(self):
                for f in Forum.objects.all():
                    print(f.topics.filter(views__gte=self.least).count())
                    self.step()
        """,
    ],
)
def test_a_count_whose_terms_change_is_left(code):
    assert not left("django", code, "PGL101")


def test_a_template_shows_nothing_for_a_null_parent():
    code = "from app.models import Person\n" + RENDER.replace("Forum.", "Person.")
    page = "{% for p in forums %}{{ p.home.topics.count }}{% endfor %}"
    more = models_with(PEOPLE) | {"app/templates/page.html": page}
    assert not left("django", code, "PGL101", more)


def test_shown_code_does_not_take_unpacked_values_for_the_key():
    code = """
    for forum, views in Topic.objects.values_list("forum", "views"):
        print(Topic.objects.filter(forum=forum, views=views).count())
    """
    assert not left("django", code, "PGL101")


def test_a_serializers_method_that_its_own_code_calls_too():
    field = """total = serializers.SerializerMethodField()

    def to_representation(self, forum):
        return super().to_representation(forum), self.get_total(Forum.objects.get(name="a"))"""
    more = {"app/serializers.py": SERIALIZER.format(field=field, name="total")}
    files = project("django", API.format(**LISTED), more)
    fixed = fix(files, "PGL101").files
    assert "hasattr" in fixed["app/serializers.py"]
    before, after = (run_once("django", one, "app.code.run") for one in (files, fixed))
    assert list(after.result) == list(before.result)


def test_a_view_that_adds_rows_to_its_page_is_left():
    query = f"""queryset = Forum.objects.all()

    def paginate_queryset(self, queryset):
        return [{NEWEST}, *queryset[:2]]"""
    more = {"app/serializers.py": SERIALIZER.format(**METHOD)}
    assert not left("django", API.format(**LISTED | {"query": query}), "PGL101", more)
