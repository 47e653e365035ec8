"""The count rules' fixes in Peewee and Tortoise, applied or shown, and run."""

import pytest
from adapter_projects import project
from live import fix, prove, run_once, running
from pasting import paste


def function(orm, body):
    head = "def run():" if orm == "peewee" else "async def run():"
    return project(orm, "\n    ".join([head, *body.split("\n")]) + "\n")


def levels(fixed):
    return {
        finding.fix.level for finding in fixed.findings if finding.location.path == "app/code.py"
    }


SORTED = "Topic.select().order_by(Topic.title)"
FORUM = "forum = await Forum.get(id=2)\n"
SAME_RESULT = [
    ("peewee", "PGL102", "safe", f"return {SORTED}.select(fn.COUNT(Topic.id)).scalar()"),
    ("peewee", "PGL105", "safe", "return len(Topic.select().where(Topic.score > 0))"),
    ("peewee", "PGL105", "safe", "return len(list(Topic.select().order_by(Topic.title).dicts()))"),
    ("peewee", "PGL105", "safe", "return len(Topic.select().execute())"),
    ("peewee", "PGL105", "safe", "return len(Forum.get_by_id(2).topics)"),
    ("peewee", "PGL105", "unsafe", "return len(Forum.select().join(Topic))"),
    ("peewee", "PGL105", "unsafe", "return len(Topic.select(Topic.score).distinct())"),
    ("peewee", "PGL105", "unsafe", "return len(Topic.filter(score=9)) == 0"),
    ("peewee", "PGL106", "unsafe", "return Topic.filter(score=1).count() > 0"),
    ("peewee", "PGL106", "unsafe", f"rows = {SORTED}.filter(score=9)\nreturn not rows.count()"),
    ("peewee", "PGL111", "safe", "return Topic.select().order_by(Topic.title.desc()).count()"),
    ("peewee", "PGL111", "safe", "return Forum.get_by_id(2).topics.order_by(Topic.id).count()"),
    ("tortoise", "PGL105", "safe", "return len(await Topic.filter(score=1))"),
    ("tortoise", "PGL105", "safe", "return 2 ** len(await Topic.all().values_list('id'))"),
    ("tortoise", "PGL105", "safe", f"{FORUM}return len(await forum.topics)"),
    ("tortoise", "PGL105", "unsafe", "topics = await Topic.all()\nreturn len(topics)"),
    ("tortoise", "PGL105", "unsafe", "return len(await Topic.filter(score=9)) == 0"),
    ("tortoise", "PGL106", "unsafe", "return await Topic.filter(score=1).count() > 0"),
    ("tortoise", "PGL106", "unsafe", "return await Topic.filter(score=9).count() == 0"),
    ("tortoise", "PGL111", "safe", "return await Topic.all().order_by('-score').count()"),
    ("tortoise", "PGL111", "safe", f"{FORUM}return await forum.topics.order_by('id').count()"),
]  # fmt: skip


@pytest.mark.parametrize(("orm", "code", "level", "body"), SAME_RESULT)
def test_an_applied_fix_keeps_the_result(orm, code, level, body):
    files = function(orm, body)
    if code == "PGL102":  # PostgreSQL rejects the code as it was
        fixed = fix(files, code)
        with running(orm, fixed.files) as live:
            live.run("app.seed.seed")
            after = live.run("app.code.run")
        assert after.result == 12 and "ORDER BY" not in after.sql[0]
    else:
        fixed = prove(orm, files, "app.code.run", select=code)
        assert fixed.after.result == fixed.before.result
        assert len(fixed.after.sql) <= len(fixed.before.sql)
    assert levels(fixed) == {level}
    assert not fixed.remaining


MULTIPLIED = {
    "peewee": "a, b = fn.COUNT(Topic.id), fn.COUNT(Notice.id)\n"
    "rows = Forum.select(a, b).join(Topic).join_from(Forum, Notice).group_by(Forum.id)\n"
    "return sorted(rows.tuples())",
    "tortoise": "rows = Forum.annotate(a=Count('topics'), b=Count('notices__id'))\n"
    "return sorted(pair for pair in await rows.values_list('a', 'b') if pair[0])",
}


@pytest.mark.parametrize("orm", MULTIPLIED)
def test_multiplied_counts_come_right(orm):
    proof = prove(orm, function(orm, MULTIPLIED[orm]), "app.code.run", select="PGL108")
    assert proof.before.result == [(4, 4), (4, 4), (16, 16), (16, 16)]
    assert proof.after.result == [(2, 2), (2, 2), (4, 4), (4, 4)]


EACH_FORUM = "for row in Forum.select().order_by(Forum.id)"
EACH_TOPIC = "for row in Topic.select().where(Topic.score > 0).order_by(Topic.id).limit(5)"
AWAITED = "for row in await Forum.all().order_by('id')"
ONE_QUERY_FOR_ALL = [
    ("peewee", "PGL101", f"[row.topics.count() {EACH_FORUM}]", 1),
    ("peewee", "PGL101", f"[row.topics.where(Topic.score > 0).count() {EACH_FORUM}]", 1),
    ("peewee", "PGL101", f"[Topic.select().where(Topic.forum == row).count() {EACH_FORUM}]", 1),
    ("peewee", "PGL101", f"[(row.topics.count(), row.notice_set.count()) {EACH_FORUM}]", 1),
    ("peewee", "PGL101", f"[row.topics.count() {EACH_FORUM}.join(Owner).paginate(2, 4)]", 1),
    ("peewee", "PGL110", f"[row.forum.name {EACH_TOPIC}]", 1),
    ("peewee", "PGL110", f"[(row.forum.name, row.author.name, row.id) {EACH_TOPIC}]", 1),
    ("tortoise", "PGL110", f"[(await row.owner).name {AWAITED}]", 1),
    ("tortoise", "PGL110", f"[[t.title async for t in row.topics] {AWAITED}]", 2),
    ("tortoise", "PGL110", f"[[t.title for t in await row.topics.all()] {AWAITED}]", 2),
    ("tortoise", "PGL110", f"[len(await row.topics) {AWAITED}.prefetch_related('topics')]", 2),
]


@pytest.mark.parametrize(("orm", "code", "rows", "queries"), ONE_QUERY_FOR_ALL)
def test_the_rows_query_brings_what_each_row_asked_for(orm, code, rows, queries):
    proof = prove(orm, function(orm, f"return {rows}"), "app.code.run", select=code)
    assert proof.after.result == proof.before.result
    assert len(proof.after.sql) == queries < len(proof.before.sql)
    assert not proof.remaining


def shown_code(files, code):
    (finding,) = [f for f in fix(files, code).findings if f.location.path == "app/code.py"]
    assert finding.fix.level == "shown"
    return finding.fix.code


def test_a_multiplied_sum_in_peewee_becomes_a_subquery():
    joined = "join(Topic).join_from(Forum, Notice)"
    rows = f"Forum.select(fn.SUM(Topic.score)).{joined}.group_by(Forum).order_by(Forum.id)"
    files = function("peewee", f"return list({rows}.scalars())")
    changed = paste(files, shown_code(files, "PGL108"))
    before, after = (run_once("peewee", one, "app.code.run").result for one in (files, changed))
    assert after == [1, 2] * 2 != before


FORUMS = {
    "peewee": "Forum.select().order_by(Forum.id)",
    "tortoise": "await Forum.all().order_by('id')",
}
PER_ROW = [
    ("peewee", "PGL101", "row.topics.count()"),
    ("peewee", "PGL101", "row.topics.where(Topic.score > 0).order_by(Topic.title).count()"),
    ("peewee", "PGL101", "Topic.select().where((Topic.forum == row) & (Topic.score == 0)).count()"),
    ("peewee", "PGL101", "Topic.filter(author=row.owner_id, score=1).count()"),
    ("peewee", "PGL101", "Topic.select(fn.COUNT(1)).where(Topic.forum == row.id).scalar()"),
    ("peewee", "PGL109", "row.topics.where(Topic.score > 0).exists()"),
    ("peewee", "PGL109", "row.topics.order_by(Topic.title.desc()).first()"),
    ("peewee", "PGL109", "list(row.topics.order_by(Topic.id).execute())"),
    ("peewee", "PGL109", "Owner.get_by_id(row.owner_id)"),
    ("peewee", "PGL109", "Topic.get_or_none(Topic.forum == row, title='topic 3')"),
    ("tortoise", "PGL101", "await row.topics.all().count()"),
    ("tortoise", "PGL101", "await row.topics.filter(score=1).exclude(title='topic 1').count()"),
    ("tortoise", "PGL101", "await Topic.filter(forum=row, score=0).order_by('id').count()"),
    ("tortoise", "PGL101", "await Topic.filter(author_id=row.owner_id).count()"),
    ("tortoise", "PGL109", "await Topic.exists(forum=row, title='topic 3')"),
    ("tortoise", "PGL109", "await row.topics.order_by('-title').first()"),
    ("tortoise", "PGL109", "await row.topics.filter(score=1)"),
    ("tortoise", "PGL109", "await Owner.get(id=row.owner_id)"),
]  # fmt: skip


@pytest.mark.parametrize(("orm", "code", "use"), PER_ROW)
def test_shown_code_gives_each_rows_value_in_two_queries(orm, code, use):
    # No fix is applied to a distinct query.
    files = function(orm, f"return [{use} for row in {FORUMS[orm]}.distinct()]")
    pasted = paste(files, shown_code(files, code))
    before, after = (run_once(orm, one, "app.code.run") for one in (files, pasted))
    assert repr(after.result) == repr(before.result) and len(set(map(repr, after.result))) > 1
    assert (len(before.sql), len(after.sql)) == (7, 2)


def test_a_peewee_prefetch_is_only_shown():
    files = function("peewee", f"return [len(row.topics) {EACH_FORUM}]")
    after = run_once("peewee", paste(files, shown_code(files, "PGL110")), "app.code.run")
    assert (after.result, len(after.sql)) == ([2, 4, 0] * 2, 2)


def test_a_second_tortoise_prefetch_is_not_applied():
    rows = f"[[t async for t in row.topics] {AWAITED}.prefetch_related('notices')]"
    (finding,) = fix(function("tortoise", f"return {rows}"), "PGL110").findings
    assert finding.fix is None and "topics" in finding.help


def test_shown_code_awaits_what_a_loop_streams():
    body = "n = 0\nasync for f in Forum.all():\n    n += await f.topics.all().count()\nreturn n"
    files = function("tortoise", body)
    after = run_once("tortoise", paste(files, shown_code(files, "PGL101")), "app.code.run")
    assert (after.result, len(after.sql)) == (12, 2)
