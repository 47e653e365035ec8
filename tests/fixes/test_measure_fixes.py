"""PGL105 and PGL106: the same answer, for less."""

import pytest
from count_projects import pasted, project, same
from live import fix

RENDER = """
from django.template.loader import render_to_string
return [render_to_string("page.html", {"forum": Forum.objects.get(name=n)}) for n in "ab"]
"""
OPEN = "select(Topic).where(Topic.views > 0)"


@pytest.mark.parametrize(
    ("orm", "code", "level"),
    [
        ("django", "return len(Topic.objects.filter(closed=False)) * 2", "safe"),
        ("django", "return len(list(Member.visible.values_list('id')))", "safe"),
        ("django", "return f'{len(Topic.objects.open())}'", "safe"),
        (
            "django",
            "rows = Topic.objects.all()\n"
            "if request:\n    rows = rows.filter(views=1)\nreturn len(rows)",
            "safe",
        ),
        ("django", "rows = list(Topic.objects.all())\nreturn len(rows)", "unsafe"),
        ("django", "return len(Forum.objects.filter(topics__views=0).distinct())", "unsafe"),
        ("sqlalchemy", "return len(session.query(Topic).filter_by(closed=True).all())", "safe"),
        ("sqlalchemy", "return len(session.query(Topic).order_by(Topic.id).all())", "safe"),
        ("sqlalchemy", f"return len(session.scalars({OPEN}.order_by(Topic.id)).all())", "safe"),
        ("sqlalchemy", f"return -len((await session.execute({OPEN})).scalars().all())", "safe"),
        ("sqlalchemy", "rows = session.query(Topic).all()\nreturn len(rows)", "unsafe"),
    ],
)
def test_the_database_counts(orm, code, level):
    proof = same(orm, code, "PGL102,PGL105,PGL106", level)
    assert all("count(" in sql.lower() for sql in proof.after.sql)


@pytest.mark.parametrize(
    "code",
    [
        "return len(Forum.objects.order_by('topics__views'))",
        "return len(Topic.objects.values('closed').distinct())",
    ],
)
def test_a_number_that_can_differ_is_not_safe(code):
    files = project("django", code)
    assert fix(files, "PGL105", unsafe=False).files == files
    twin = project("django", code.replace("'topics__views'", "'name'").replace(".distinct()", ""))
    assert fix(twin, "PGL105", unsafe=False).files != twin


@pytest.mark.parametrize(
    "code",
    [
        "rows = Topic.objects.all() if request else []\nreturn len(rows) + 1",
        "return [len(forum.topics.all()) for forum in Forum.objects.all()]",
        "rows = Topic.objects.all()\nreturn len(rows) if rows else None",
        "rows = Topic.objects.all()\nreturn [len(rows) + n for n in (1, 2)]",
    ],
)
def test_a_count_that_would_fail_or_cost_more_is_not_applied(code):
    files = project("django", code)
    assert fix(files, "PGL105").files == files
    twin = project("django", "rows = Topic.objects.all()\nreturn len(rows) + 1")
    assert fix(twin, "PGL105").files != twin


def test_a_repository_is_not_taken_for_a_query():
    code = """
    class Topics:
        def all(self):
            return Topic.query.all()

    def run():
        return len(Topics().all())
    """
    (finding,) = fix(project("sqlalchemy", code), "PGL105").findings
    assert finding.fix is None


def test_a_collection_gets_shown_code():
    _, run = pasted("sqlalchemy", "return [len(f.members) for f in session.query(Forum)]", "PGL105")
    assert run.result == [3, 2, 0, 1] and "count(*)" in run.sql[-1]


@pytest.mark.parametrize(
    "test", ["len(f.members) == 0", "not len(f.members)", "len(f.members) > 0"]
)
def test_a_shown_test_of_a_collection_keeps_its_sense(test):
    _, run = pasted("sqlalchemy", f"return [{test} for f in session.query(Forum)]", "PGL105")
    assert "LIMIT" in run.sql[-1]


@pytest.mark.parametrize("views", [0, 9])
@pytest.mark.parametrize(
    "test", ["{} > 0", "0 == {}", "not {} < 1", "({} <= 0) + 1", "bool({})", "1 if {} else 2"]
)
def test_each_test_against_zero_in_django(test, views):
    count = f"Topic.objects.filter(views={views}).count()"
    proof = same("django", f"return {test.format(count)}", "PGL106", "safe")
    assert "COUNT" not in proof.after.sql[0]


@pytest.mark.parametrize("views", [0, 9])
@pytest.mark.parametrize(
    ("orm", "code"),
    [
        ("django", "return await Topic.objects.filter(views={}).acount() == 0"),
        ("django", "return len(Topic.objects.filter(views={})) > 0"),
        ("sqlalchemy", "return session.query(Topic).filter_by(views={}).count() > 0"),
        ("sqlalchemy", "rows = session.query(Topic).filter_by(views={})\nreturn not rows.count()"),
        ("sqlalchemy", "return session.get(Forum, 1).topics.filter_by(views={}).count() == 0"),
        ("sqlalchemy", "forum = session.get(Forum, {} // 9 + 1)\nreturn forum.topics.count() > 0"),
        (
            "sqlalchemy",
            "return session.query(func.count(Topic.id)).filter_by(views={}).scalar() > 0",
        ),
        (
            "sqlalchemy",
            "return (await session.execute(\n"
            "    select(func.count()).select_from(Topic).where(Topic.views == {})\n"
            ")).scalar_one() == 0",
        ),
        (
            "sqlalchemy",
            "rows = select(Topic).where(Topic.views == {})\n"
            "return session.scalar(select(func.count()).select_from(rows.subquery())) >= 1",
        ),
        ("sqlalchemy", "return len(session.scalars(select(Topic).filter_by(views={})).all()) > 0"),
    ],
)
def test_existence_is_asked_instead(orm, code, views):
    level = "safe" if orm == "django" else "unsafe"
    proof = same(orm, code.format(views), "PGL105,PGL106", level)
    assert type(proof.after.result) is bool
    assert "count(" not in proof.after.sql[-1].lower()


@pytest.mark.parametrize(
    ("orm", "rows"), [("django", "Topic.objects.all()"), ("sqlalchemy", "session.query(Topic)")]
)
def test_a_variable_that_is_only_tested_takes_the_answer(orm, rows):
    proof = same(orm, f"found = {rows}.count()\nreturn found == 0", "PGL106", "unsafe")
    assert "return not found" in proof.files["app/code.py"]
    _, run = pasted(orm, f"found = {rows}.count()\nreturn found > 0, found == 0", "PGL106")
    assert run.result == (True, False) and "count(" not in run.sql[0].lower()


@pytest.mark.parametrize(("column", "has_code"), [("Topic.id", True), ("Member.id", False)])
def test_a_count_that_is_taken_in_steps(column, has_code):
    code = f"""
    statement = select(func.count({column})).select_from(Topic)
    statement = statement.outerjoin(Member, Member.id == -Topic.id)
    result = session.execute(statement)
    number = result.scalar_one()
    return number == 0
    """
    if has_code:
        assert "EXISTS" in pasted("sqlalchemy", code, "PGL106")[1].sql[0]
    else:
        assert [one.fix for one in fix(project("sqlalchemy", code), "PGL106").findings] == [None]


@pytest.mark.parametrize(
    ("template", "becomes"),
    [
        ("{{ forum.topics.all|length }}", "{{ forum.topics.count|default:0 }}"),
        ("{% if forum.topics.count %}y{% endif %}", "{% if forum.topics.exists %}y{% endif %}"),
        (
            "{% if forum.topics.count == 0 and forum %}y{% endif %}",
            "{% if forum.topics.exists is False and forum %}y{% endif %}",
        ),
        (
            "{% if forum.topics.all|length > 0 %}y{% endif %}",
            "{% if forum.topics.exists %}y{% endif %}",
        ),
    ],
)
def test_templates(template, becomes):
    path = "app/templates/page.html"
    proof = same("django", RENDER, "PGL105,PGL106", "safe", {path: template})
    assert proof.files[path] == becomes


@pytest.mark.parametrize(
    ("rows", "right"),
    [
        ("session.query(Forum).join(Topic).all()", 3),
        ("session.scalars(select(Topic.views)).unique().all()", 3),
    ],
)
def test_rows_that_the_orm_merges_get_a_shown_count_that_does_too(rows, right):
    assert pasted("sqlalchemy", f"return len({rows})", "PGL105")[1].result == right


def test_a_join_to_the_parent_merges_no_rows():
    same("sqlalchemy", "return len(session.query(Topic).join(Forum).all())", "PGL105", "unsafe")


@pytest.mark.parametrize("rows", ["forum.topics", "forum.topics.filter_by(closed=false)"])
def test_the_length_of_a_dynamic_relationship_in_jinja(rows):
    code = """
    from pathlib import Path

    from flask import Flask, render_template

    def run(session):
        with Flask("app", root_path=Path(__file__).parent).app_context():
            return render_template("page.html", forum=session.get(Forum, 1))
    """
    path = "app/templates/page.html"
    proof = same("sqlalchemy", code, "PGL105", "unsafe", {path: f"{{{{ {rows}.all()|length }}}}"})
    assert proof.files[path] == f"{{{{ {rows}.count() }}}}"
