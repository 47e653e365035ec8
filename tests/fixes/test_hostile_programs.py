"""Unsafe fixes keep the result of programs that were written to break them."""

import pytest
from hostile_programs import files_of, programs
from live import ON_POSTGRES, fix, prove, run_once
from pasting import paste

# PostgreSQL rejects what those few are about, such as an alias in HAVING.
PROGRAMS = {
    title: code for title, code in programs() if not (ON_POSTGRES and title.endswith("on SQLite"))
}


@pytest.mark.parametrize("title", PROGRAMS)
@pytest.mark.filterwarnings("ignore:.*(detached|cartesian)")
def test_a_fix_is_left_out_or_keeps_the_result(title):
    orm, rule, _ = title.split(" ", 2)
    for is_twin in (False, True):
        files = files_of(orm, PROGRAMS[title], is_twin)
        fixed = fix(files, rule)
        assert fixed.findings
        assert fixed.files != files or not is_twin
        if fixed.files != files:
            before, after = (run_once(orm, one, "app.code.run") for one in (files, fixed.files))
            assert after.result == before.result


@pytest.mark.parametrize(
    ("use", "right"),
    [
        ("{'total': total}", {"total": 8}),
        ("{'total_pages': -(-total // size)}", {"total_pages": 3}),
        ("{'total': total, 'pages': (total + size - 1) // size}", {"total": 8, "pages": 3}),
        ("{'total': total, 'more': start + size < total}", {"total": 8, "more": True}),
    ],
)
def test_a_total_may_be_reported_divided_and_held_against_the_position(use, right):
    code = f"""
    def run(start, size):
        total = Topic.objects.order_by("id")[start : start + size].count()
        return {use}
    """
    proof = prove("django", files_of("django", code), "app.code.run", 3, 3, select="PGL103")
    assert proof.after.result == right


@pytest.mark.parametrize(("cap", "right"), [(5, (5, "5+")), (8, (8, "8")), (9, (8, "8"))])
def test_a_spare_row_shows_only_in_the_test(cap, right):
    code = """
    def run(cap):
        total = Topic.objects.order_by()[:cap].count()
        return total, f"{cap}+" if total > cap else str(total)
    """
    proof = prove("django", files_of("django", code), "app.code.run", cap, select="PGL107")
    assert proof.after.result == right
    assert "else str(total)" in proof.files["app/code.py"]


def test_the_test_of_a_new_rows_relationship_is_reported_by_no_other_rule():
    code = """
    def has_any(forum: Forum):
        return forum.topics.count() > 0

    def run(session):
        forums = [Forum(), Forum(topics=[Topic()]), session.get(Forum, 1)]
        return tuple(map(eval("has_any"), forums))
    """
    proof = prove("sqlalchemy", files_of("sqlalchemy", code), "app.code.run", select="PGL1")
    assert proof.after.result == proof.before.result == (False, True, True)
    assert not proof.remaining


def test_shown_code_imports_inside_the_function_where_the_top_would_make_a_cycle():
    files = files_of("django", "from app.tools import sizes\nreturn sizes(Forum.objects.all())")
    files["app/models.py"] = "import app.tools\n" + files["app/models.py"]
    files["app/tools.py"] = (
        "def sizes(forums):\n"
        "    return [forum.topics.count() for forum in forums]\n\n\n"
        "ELSEWHERE = [sizes]\n"
    )
    (finding,) = fix(files, "PGL101").findings
    changed = paste(files, finding.fix.code)
    assert "\n    from app.models import Topic" in changed["app/tools.py"]
    after = run_once("django", changed, "app.code.run")
    assert (after.result, len(after.sql)) == ([1, 2, 0, 5], 2)


def test_shown_counts_of_one_loop_have_names_of_their_own():
    code = """
    found = []
    for forum in Forum.objects.distinct():
        found.append({
            "open": forum.topics.filter(closed=False).count(),
            "closed": forum.topics.filter(closed=True).count(),
        })
    return found
    """
    first, second = (one.fix.code for one in fix(files_of("django", code), "PGL101").findings)
    assert "open_counts = " in first and "closed_counts = " in second


@pytest.mark.parametrize(("table", "has_code"), [("topic", True), ("{}", False)])
def test_raw_sql_is_restated_only_if_it_is_written_out(table, has_code):
    code = f"""
    def has_rows(cursor, name):
        cursor.execute("SELECT COUNT(*) FROM {table}".format(name))
        return cursor.fetchone()[0] > 0

    def run():
        from django.db import connection
        return has_rows(connection.cursor(), "topic")
    """
    (finding,) = fix(files_of("django", code), "PGL106").findings
    assert bool(finding.fix) == has_code


@pytest.mark.parametrize(("size", "has_code"), [(20, True), (-1, False), (500, False)])
def test_a_cap_is_not_shown_that_the_projects_own_sizes_would_break(size, has_code):
    code = f"""
    from fastapi import Depends, FastAPI
    from pydantic import BaseModel

    app = FastAPI()

    class Paging(BaseModel):
        size: int = 50

    USUAL = Paging(size={size})

    @app.get("/")
    def run(session, paging: Paging = Depends()):
        return session.query(Topic).order_by(Topic.id).limit(paging.size).all()
    """
    (finding,) = fix(files_of("sqlalchemy", code), "PGL205").findings
    assert bool(finding.fix) == has_code


@pytest.mark.parametrize(("row", "has_code"), [("topic: Topic", True), ("topic", False)])
def test_no_session_is_asked_of_an_object_that_is_only_guessed_to_be_a_row(row, has_code):
    code = f"""
    def run(session, {row}):
        topic.views += 1
        session.commit()
    """
    (finding,) = fix(files_of("sqlalchemy", code), "PGL302").findings
    assert bool(finding.fix) == has_code


def test_a_select_from_any_caller_has_its_order_cleared():
    code = """
    from sqlalchemy import Select

    def total(session, rows: Select):
        return session.scalar(select(func.count()).select_from(rows.subquery()))

    def run(session):
        limited = eval("total(session, select(Topic).limit(2))")
        return total(session, select(Topic).order_by(Topic.views)), limited
    """
    proof = prove("sqlalchemy", files_of("sqlalchemy", code), "app.code.run", select="PGL102")
    assert proof.after.result == proof.before.result == (8, 2)


@pytest.mark.parametrize(("key", "level"), [("count", "shown"), ("total", "unsafe")])
def test_a_number_that_may_be_the_pages_own_is_not_changed(key, level):
    code = f"""
    def run(start):
        page = Topic.objects.order_by("id")[start : start + 3]
        return {{"{key}": page.count(), "results": [one.id for one in page]}}
    """
    (finding,) = fix(files_of("django", code), "PGL103").findings
    assert finding.fix.level == level


@pytest.mark.parametrize(("field", "right"), [("DateTimeField", [2]), ("TimestampField", None)])
def test_peewee_compares_a_row_value_only_with_what_needs_no_conversion(field, right):
    code = f"""
from datetime import datetime
def after(at, key):
    rows = Tick.select().where((Tick.at, Tick.id) > (at, key)).order_by(Tick.at, Tick.id).limit(5)
    return [one.id for one in rows]
def run():
    for year in (2019, 2021):
        Tick.create(at=datetime(year, 1, 1))
    return after(datetime(2020, 1, 1), 0)
-- models
class Tick(BaseModel):
    at = {field}()
"""
    files = files_of("peewee", code)
    fixed = fix(files, "PGL206")
    assert fixed.findings and (fixed.files != files) == bool(right)
    assert not right or run_once("peewee", fixed.files, "app.code.run").result == right


def test_the_reason_names_the_code_that_is_not_known_to_be_harmless():
    code = """
    def run(sink):
        for forum in Forum.objects.all():
            sink.notify(forum.topics.count())
    """
    (finding,) = fix(files_of("django", code), "PGL101").findings
    assert finding.fix.level == "shown"
    assert finding.fix.reason.startswith("`sink.notify(")


def test_a_query_is_followed_into_a_function_of_another_module():
    files = files_of("sqlalchemy", "pass")
    files["app/code.py"] = (
        "from app import tools\n\n\ndef run(session):\n    return tools.ranked(session).count()\n"
    )
    files["app/tools.py"] = (
        "from app.models import Topic\n\n\ndef ranked(session):\n"
        "    return session.query(Topic).order_by(Topic.views)\n"
    )
    proof = prove("sqlalchemy", files, "app.code.run", select="PGL102", unsafe=False)
    assert proof.after.result == proof.before.result == 8


def test_a_public_function_still_counts_for_rows_from_code_that_is_not_checked():
    code = """
    def sizes(forums):
        return [forum.topics.count() for forum in forums]

    def run():
        return sizes(Forum.objects.all())
    """
    files = fix(files_of("django", code), "PGL101").files
    files["app/other.py"] = (
        "from app.code import Forum, sizes\ndef run():\n    return sizes(Forum.objects.all())\n"
    )
    own, other = (run_once("django", files, f"app.{name}.run") for name in ("code", "other"))
    assert own.result == other.result == [1, 2, 0, 5]
    assert (len(own.sql), len(other.sql)) == (1, 5)


@pytest.mark.parametrize(
    "title",
    [
        "django PGL101 the rows' manager is of another database",
        "django PGL101 the counted model's manager picks a database",
        "peewee PGL101 the counted model has a database of its own",
    ],
)
def test_code_that_is_shown_for_two_databases_keeps_the_result(title):
    orm = title.partition(" ")[0]
    files = files_of(orm, PROGRAMS[title])
    (finding,) = fix(files, "PGL101").findings
    assert "databases" in finding.fix.reason
    changed = paste(files, finding.fix.code)
    before, after = (run_once(orm, one, "app.code.run") for one in (files, changed))
    assert after.result == before.result


@pytest.mark.parametrize(("dialect", "level"), [("postgres", "unsafe"), ("mysql", "shown")])
def test_no_prefetch_is_applied_over_a_text_key_where_text_ignores_case(dialect, level):
    code = """
return [[town.id for town in land.towns.all()] for land in Land.objects.all()]
-- models
class Land(models.Model):
    code = models.CharField(max_length=2, primary_key=True)
class Town(models.Model):
    land = models.ForeignKey(Land, models.CASCADE, related_name="towns")
"""
    files = files_of("django", code)
    files["pyproject.toml"] += f'dialect = "{dialect}"\n'
    (finding,) = fix(files, "PGL110").findings
    assert finding.fix.level == level
