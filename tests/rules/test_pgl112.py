"""PGL112: an aggregate over a join, under a page."""

import adapter_projects
import pytest
from count_projects import project, same
from live import prove, run_once
from marks import assert_marks, lint

PAGED = """
from django.core.paginator import Paginator
from django.db.models import Count, Max, Q, Sum
page = Paginator({}, 3).get_page(request.GET.get("page"))
return [vars(row) | {{"_state": 0}} for row in page]
"""
COUNTED = "Forum.objects.annotate(n=Count('topics'))"
JOINED = (
    "session.query(Forum.name, func.count(Topic.id){}).outerjoin(Topic).group_by(Forum.id)"
    ".order_by(Forum.name)"
)
OFFSET = "def run(session, start=1):\n    return [tuple(r) for r in {}.offset(start).limit(3)]"


@pytest.mark.parametrize(
    "rows",
    [
        f"{COUNTED}.order_by('name')",
        "Forum.objects.annotate(Count('topics')).order_by('name')",
        "Forum.objects.annotate(n=Count('topics', filter=Q(topics__closed=True))).order_by('id')",
        "Forum.objects.annotate(n=Sum('topics__views'), m=Max('topics__id')).order_by('name')",
        "Forum.objects.annotate(n=Count('tags', distinct=True) + 1).order_by('name')",
    ],
)
def test_django_no_longer_joins_for_the_total(rows):
    proof = same("django", PAGED.format(rows), "PGL112", "unsafe")
    assert ["JOIN" in run.sql[0] for run in (proof.before, proof.after)] == [True, False]


@pytest.mark.parametrize(
    "rows",
    [
        f"{COUNTED}.order_by('-n')",
        f"{COUNTED}.filter(n__gt=1).order_by('name')",
        "Forum.objects.values('rank').annotate(n=Count('topics')).order_by('rank')",
        "Topic.objects.annotate(n=Max('forum__rank')).order_by('views')",
        f"{COUNTED}.filter(pk=1).order_by('name')",
    ],
)
def test_lists_that_a_subquery_would_not_help(rows):
    twin = f"{COUNTED}.order_by('name')"
    found = [lint(project("django", PAGED.format(one)), "PGL112") for one in (rows, twin)]
    assert list(map(len, found)) == [0, 1]


def test_only_a_page_is_reported():
    code = """
    from django.db.models import Count
    list(Forum.objects.annotate(n=Count("topics")).order_by("name"))
    list(Forum.objects.annotate(n=Count("topics")).order_by("id")[:5])
    list(Forum.objects.annotate(n=Count("topics")).order_by("name")[:5])  # expect: PGL112
    """
    (finding,) = assert_marks(project("django", code), "PGL112")
    assert finding.level == "advice"


@pytest.mark.parametrize(
    "rows",
    [
        "Forum.objects.filter(topics__closed=True).annotate(n=Count('topics')).order_by('name')",
        "Forum.objects.filter(tags__id__gt=0).annotate(n=Count('topics')).order_by('name')",
        f"{COUNTED}.distinct().order_by('name')",
    ],
)
def test_no_fix_where_the_join_does_more_than_feed_the_aggregate(rows):
    (finding,) = lint(project("django", PAGED.format(rows)), "PGL112")
    assert finding.fix is None


@pytest.mark.parametrize("label", ["", ".label('n')"])
def test_sqlalchemy(label):
    proof = same("sqlalchemy", OFFSET.format(JOINED.format(label)), "PGL112", "unsafe")
    assert proof.after.result == [("b", 0), ("c", 2), ("d", 1)]
    assert ["GROUP BY" in run.sql[0] for run in (proof.before, proof.after)] == [True, False]


def test_an_inner_join_also_filters_so_it_stays():
    code = OFFSET.format(JOINED.format("").replace("outerjoin", "join"))
    (finding,) = lint(project("sqlalchemy", code), "PGL112")
    assert finding.fix is None


def test_peewee():
    rows = (
        "Forum.select(Forum, fn.COUNT(Topic.id).alias('n')).join(Topic, JOIN.LEFT_OUTER)"
        ".group_by(Forum.id).order_by(Forum.name)"
    )
    code = f"def run(page=1):\n    return [f.n for f in {rows}.paginate(page, 3)]"
    proof = prove(
        "peewee", adapter_projects.project("peewee", code), "app.code.run", select="PGL112"
    )
    assert proof.after.result == proof.before.result == [2, 4, 0]
    assert ["GROUP BY" in run.sql[0] for run in (proof.before, proof.after)] == [True, False]


def test_tortoise_gets_help_alone():
    rows = "Forum.annotate(n=Count('topics')).order_by('name').offset(start).limit(3)"
    files = adapter_projects.project("tortoise", f"async def run(start=0):\n    await {rows}")
    (finding,) = lint(files, "PGL112")
    assert finding.fix is None and "one grouped query" in finding.help
    (statement,) = run_once("tortoise", files, "app.code.run").sql
    assert statement.index("GROUP BY") < statement.index("LIMIT")


@pytest.mark.parametrize(
    ("narrowing", "level"), [("", "warning"), ("rank=request.GET['r']", "advice")]
)
def test_a_lookup_is_advice(narrowing, level):
    code = PAGED.format(f"{COUNTED}.filter({narrowing}).order_by('-id')")
    (finding,) = lint(project("django", code), "PGL112", growing=("Forum",))
    assert finding.level == level


@pytest.mark.parametrize(("other", "is_fixed"), [("all()", True), ("values('rank')", False)])
def test_a_shared_aggregate_must_suit_every_caller(other, is_fixed):
    helper = "def counted(rows):\n    return rows.annotate(n=Count('topics'))\n"
    code = PAGED.format("counted(Forum.objects.order_by('name'))").replace(
        "page =", f"{helper}page ="
    )
    code = code.replace("\nreturn [", f"\ncounted(Forum.objects.{other})\nreturn [")
    (finding,) = lint(project("django", code), "PGL112")
    assert (finding.fix is not None) == is_fixed


@pytest.mark.parametrize(
    ("order", "levels"),
    [("func.count(Topic.id).desc()", []), ("start.order", ["advice"]), ("Forum.id", ["warning"])],
)
def test_only_a_known_sort_by_the_aggregate_silences(order, levels):
    code = OFFSET.format(JOINED.format("").replace("order_by(Forum.name)", f"order_by({order})"))
    found = lint(project("sqlalchemy", code), "PGL112", growing=("Forum",))
    assert [finding.level for finding in found] == levels


@pytest.mark.parametrize(("more", "is_fixed"), [("", True), (" & (Topic.views > 0)", False)])
def test_a_join_with_a_condition_of_its_own_stays(more, is_fixed):
    join = f"outerjoin(Topic, (Topic.forum_id == Forum.id){more})"
    code = OFFSET.format(JOINED.format("").replace("outerjoin(Topic)", join))
    (finding,) = lint(project("sqlalchemy", code), "PGL112")
    assert (finding.fix is not None) == is_fixed
