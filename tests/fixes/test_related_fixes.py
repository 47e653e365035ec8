"""PGL108 gives the right figures; PGL109's shown code and PGL110's fix need fewer queries."""

import re
from textwrap import dedent, indent

import pytest
from count_projects import DJANGO_MODELS, left, project, same, shown
from live import fix, prove, run_once
from pasting import paste

AGGREGATES = """
from django.db.models import Count, Q, Sum
rows = Forum.objects.annotate({}).order_by("name")
return [list(row.values())[3:] for row in rows.values()]
"""
JOINED = """
rows = select({}, func.count(Member.id)).select_from(Forum).outerjoin(Topic).outerjoin(Member)
return [list(row) for row in session.execute(rows.group_by(Forum.id).order_by(Forum.id))]
"""
SIZES = [[5, 3], [0, 2], [2, 0], [1, 1]]


@pytest.mark.parametrize(
    ("orm", "code", "right"),
    [
        ("django", AGGREGATES.format('a=Count("topics"), b=Count("member")'), SIZES),
        ("django", AGGREGATES.format('Count("topics"), Count("member")'), SIZES),
        (
            "django",
            AGGREGATES.format('a=Sum("topics__views"), b=Count("tags")'),
            [[4, 3], [None, 2], [0, 0], [0, 1]],
        ),
        (
            "django",
            AGGREGATES.format('a=Count("topics", filter=Q(topics__closed=True)), b=Count("tags")'),
            [[2, 3], [0, 2], [1, 0], [0, 1]],
        ),
        (
            "django",
            "from django.db.models import Count\n"
            'return Forum.objects.aggregate(a=Count("topics"), b=Count("member"))',
            {"a": 8, "b": 6},
        ),
        ("sqlalchemy", JOINED.format("func.count(Topic.id)"), SIZES),
    ],
)
def test_multiplied_figures_become_right(orm, code, right):
    proof = prove(orm, project(orm, code), "app.code.run", select="PGL108")
    assert proof.before.result != right
    assert (proof.after.result, len(proof.after.sql)) == (right, 1)
    assert not proof.remaining


def test_a_multiplied_sum_in_sqlalchemy_is_shown():
    code = JOINED.format("func.sum(Topic.views)").replace("Member.id", "Member.id.distinct()")
    files = paste(project("sqlalchemy", code), shown("sqlalchemy", code, "PGL108"))
    assert run_once("sqlalchemy", files, "app.code.run").result == [
        [4, 3],
        [None, 2],
        [0, 0],
        [0, 1],
    ]


@pytest.mark.parametrize(
    ("orm", "read"),
    [
        ("django", "[f.topics.filter(views=2).exists() for f in Forum.objects.all()]"),
        (
            "django",
            "[f.topics.filter(views=0).order_by('-id').first() for f in Forum.objects.all()]",
        ),
        ("django", "[f.member_set.first() for f in Forum.objects.all()]"),
        ("django", "[Forum.objects.get(pk=t.forum_id) for t in Topic.objects.all()]"),
        ("django", "[list(Topic.objects.filter(forum=f)) for f in Forum.objects.all()]"),
        (
            "sqlalchemy",
            "[bool(session.query(Topic).filter_by(forum_id=f.id, views=2).first()) "
            "for f in session.query(Forum)]",
        ),
    ],
)
def test_shown_reads_keep_the_result_where_they_are_pasted(orm, read):
    assert left(orm, f"return repr({read})", "PGL109")


@pytest.mark.parametrize(
    "read",
    [
        "Topic.objects.filter(forum=f, views=f.rank).first()",
        "f.topics.last()",
        "f.topics.aggregate(n=Max('views'))",
    ],
)
def test_a_read_that_no_one_key_answers_gets_no_code(read):
    code = f"from django.db.models import Max\nreturn [{read} for f in Forum.objects.all()]"
    assert left("django", code, "PGL109") is None


@pytest.mark.parametrize(
    ("orm", "code", "queries"),
    [
        ("django", "[t.forum.name for t in Topic.objects.all()]", 1),
        ("django", "[[t.id for t in f.topics.all()] for f in Forum.objects.all()[:3]]", 2),
        ("django", "[sorted(g.id for g in t.forum.tags.all()) for t in Topic.objects.all()]", 2),
        ("sqlalchemy", "[t.forum.name for t in session.query(Topic).order_by(Topic.id)]", 2),
        ("sqlalchemy", "[{m.id for m in f.members} for f in session.scalars(select(Forum))]", 2),
        (
            "sqlalchemy",
            "[{m.id for m in t.forum.members} for t in session.query(Topic).order_by(Topic.id)]",
            3,
        ),
    ],
)
def test_a_relation_is_loaded_with_the_rows(orm, code, queries):
    proof = same(orm, f"return {code}", "PGL110", "unsafe")
    assert len(proof.after.sql) == queries < len(proof.before.sql)


@pytest.mark.parametrize(
    "code",
    [
        "return [t.forum.name for t in Topic.objects.only('views')]",
        "return [list(f.topics.all()) for f in Forum.objects.iterator()]",
        "for f in Forum.objects.all():\n    f.topics.create()\n    print(list(f.topics.all()))",
    ],
)
def test_an_eager_load_that_would_fail_or_go_stale_gets_no_code(code):
    assert left("django", code, "PGL110") is None


def test_the_admin_prefetches_since_a_join_would_switch_off_its_own():
    models = """
    class Link(models.Model):
        forum = models.ForeignKey(Forum, models.CASCADE)
        topic = models.ForeignKey(Topic, models.CASCADE, null=True)
    """
    code = """
    from django.contrib import admin
    from django.contrib.admin.utils import lookup_field
    from django.contrib.auth.models import User
    from app.models import Link

    @admin.register(Link)
    class LinkAdmin(admin.ModelAdmin):
        list_display = ["forum", "views"]

        def views(self, obj):
            return obj.topic.views

    def run(request):
        Link.objects.bulk_create(Link(forum_id=1, topic_id=n) for n in range(1, 6))
        request.user = User(is_superuser=True)
        page = admin.site.get_model_admin(Link)
        rows = page.get_changelist_instance(request).result_list
        return [[str(lookup_field(n, row, page)[2]) for n in page.list_display] for row in rows]
    """
    more = {"app/models.py": f"{DJANGO_MODELS}\n\n{dedent(models)}"}
    proof = same("django", code, "PGL110", "unsafe", more)
    assert '.prefetch_related("topic")' in proof.files["app/code.py"]
    # The five reads of a topic become one, and the forum is still joined in.
    assert len(proof.after.sql) == len(proof.before.sql) - 4


@pytest.mark.parametrize("session", ["db.session", "self.db", "db_session"])
@pytest.mark.parametrize(
    ("select", "body"),
    [
        ("PGL106", "n = {0}.scalar(select(func.count(Topic.id)))\nprint(n > 0, n == 0)"),
        (
            "PGL109",
            "return [{0}.query(Forum).filter_by(id=t.forum_id).first() for t in {0}.query(Topic)]",
        ),
    ],
)
def test_shown_code_uses_the_projects_name_for_the_session(session, select, body):
    code = "def run(self, db, db_session):\n" + indent(body.format(session), "    ")
    assert re.search(rf"(^|\s){session}\.(scalar|query)\(", shown("sqlalchemy", code, select))


def test_a_climb_up_a_tree_is_loaded_one_step():
    tree = """
    from django.db import models

    class Node(models.Model):
        parent = models.ForeignKey("self", models.CASCADE, null=True)

        def depth(self):
            return 1 + self.parent.depth() if self.parent else 0
    """
    code = "from tree.models import Node\nreturn [node.depth() for node in Node.objects.all()]"
    fixed = fix(project("django", code, {"tree/models.py": tree}), "PGL110")
    assert 'Node.objects.all().select_related("parent")]' in fixed.files["app/code.py"]


@pytest.mark.parametrize(
    "helper",
    [
        "def newest(rows):\n    ordered = rows.order_by('-pk')\n    return list(ordered)\n"
        "TOPICS, TAGS = (lambda: newest(Topic.objects.all())), (lambda: newest(Tag.objects.all()))",
        "def newest(model):\n    return list(model.objects.order_by('-pk'))\n"
        "TOPICS, TAGS = (lambda: newest(Topic)), (lambda: newest(Tag))",
    ],
)
def test_a_helper_for_any_model_is_not_given_one_models_relation(helper):
    code = (
        f"{helper}\ndef run():\n    return [t.forum.name for t in newest(Topic{{}})], len(TAGS())"
    )
    code = code.format(".objects.all()" if "(rows)" in helper else "")
    fixed = fix(project("django", code), "PGL110")
    assert fixed.findings
    assert run_once("django", fixed.files, "app.code.run").result == (list("dccaaaaa"), 3)
