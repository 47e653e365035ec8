"""PGL302's expression goes on no row that is new, or that other code holds."""

import pytest
from count_projects import project, same, shown
from marks import lint

BUMP = "topic.views += 1\n"
NEW = "Topic(forum_id=1, closed=False, views=0)"


@pytest.mark.parametrize(
    ("orm", "find", "save"),
    [
        ("django", "Topic.objects.filter(views=9).first()", "topic.save()"),
        (
            "sqlalchemy",
            "session.query(Topic).filter_by(views=9).first()",
            "session.add(topic); session.commit()",
        ),
    ],
)
@pytest.mark.parametrize(
    "code",
    [
        "def run(session):\n    topic = {find}\n    if topic is None:\n        topic = {new}\n",
        "def find(session):\n    return {find} or {new}\n"
        "def run(session):\n    topic = find(session)\n",
    ],
)
def test_a_row_that_may_be_new(orm, find, save, code):
    code = code.format(find=find, new=NEW) + f"    {BUMP}    {save}"
    (finding,) = lint(project(orm, code), "PGL302")
    assert finding.fix is None


def test_a_row_that_is_sure_to_be_stored():
    code = "topic, _ = Topic.objects.get_or_create(forum_id=2)\n" + BUMP + "topic.save()\n"
    proof = same("django", code + "return Topic.objects.get(forum=2).views", "PGL302", "unsafe")
    assert proof.after.result == 1


def test_rows_that_a_list_still_holds():
    code = """
    topics = list(Topic.objects.all())
    for topic in reversed(topics):
        topic.views += 1
        topic.save()
    return topics
    """
    assert "select_for_update" in shown("django", code, "PGL302")


def test_an_async_caller_that_reads_the_number():
    code = """
    async def bump(session):
        topic = await session.get(Topic, 1)
        topic.views += 1
        await session.commit()

    async def run(session):
        topic = await session.get(Topic, 1)
        await bump(session)
        return topic.views
    """
    assert "Topic.views + 1" in shown("sqlalchemy", code, "PGL302")


@pytest.mark.parametrize(
    ("orm", "fetched", "other", "save"),
    [
        ("django", "Topic.objects.get(pk=1)", "remembered(1)", "topic.save()"),
        (
            "django",
            "Topic.objects.first()",
            "Forum.objects.get(pk=1).topics.first()",
            "topic.save()",
        ),
        ("sqlalchemy", "session.get(Topic, 1)", "remembered(session)", "session.commit()"),
    ],
)
def test_a_row_that_the_function_does_not_fetch_itself(orm, fetched, other, save):
    def level(source):
        helper = f"def remembered(session):\n    return {fetched}\n"
        code = f"{helper}def run(session):\n    topic = {source}\n    {BUMP}    {save}"
        return lint(project(orm, code), "PGL302")[0].fix.level

    assert (level(fetched), level(other)) == ("unsafe", "shown")
