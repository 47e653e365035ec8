"""PGL105 gives no code where the mapping makes loading and counting differ."""

import pytest
from count_projects import project
from hostile_programs import files_of
from live import fix, prove, run_once
from marks import lint

from pagelint.fixes.counts import measuring
from pagelint.syntax.nodes import Unfixable

HYBRID = """
    from sqlalchemy.ext.hybrid import hybrid_property

    @hybrid_property
    def busy(self):
        return {}
"""
FORUM = '    members = relationship("Member")\n'
INNER = '    members = relationship("Member", lazy="joined"{})\n'


def forum(code, old, new):
    files = project("sqlalchemy", code)
    return files | {"app/models.py": files["app/models.py"].replace(old, new)}


def check(orm, hostile, counting, twin):
    """`counting` is the hostile program as the fix would have it."""
    assert (
        run_once(orm, hostile, "app.code.run").result
        != run_once(orm, counting, "app.code.run").result
    )
    (finding,) = fix(hostile, "PGL105").findings
    assert finding.fix is None or not (finding.fix.code or finding.fix.edits)
    proof = prove(orm, twin, "app.code.run", select="PGL105")
    assert proof.files != twin and proof.after.result == proof.before.result


@pytest.mark.filterwarnings("ignore:.*(cartesian|Identity map)")
@pytest.mark.parametrize(
    ("query", "old", "hostile", "twin"),
    [
        ("query(Forum)", FORUM, INNER.format(", innerjoin=True"), INNER.format("")),
        (
            "query(Forum)",
            FORUM,
            '    __mapper_args__ = {"primary_key": ["rank"]}\n' + FORUM,
            '    __mapper_args__ = {"eager_defaults": True}\n' + FORUM,
        ),
        (
            "query(Forum).filter(Forum.busy >= 0)",
            FORUM,
            FORUM + HYBRID.format("Topic.views"),
            FORUM + HYBRID.format("self.rank"),
        ),
    ],
)
def test_a_mapping_that_merges_or_drops_rows(query, old, hostile, twin):
    code = f"return len(session.{query}.all())"
    counting = forum(f"return session.{query}.count()", old, hostile)
    check("sqlalchemy", forum(code, old, hostile), counting, forum(code, old, twin))


def test_a_join_along_a_key_with_no_constraint():
    def files(size):
        found = project("django", f"Member.objects.create(forum_id=99)\nreturn {size}")
        key = "ForeignKey(Forum, models.CASCADE"
        models = found["app/models.py"].replace(f"{key})", f"{key}, db_constraint=False)")
        return found | {"app/models.py": models}

    rows = "Member.objects.select_related('forum')"
    twin = files("len(Member.objects.all())")
    check("django", files(f"len({rows})"), files(f"{rows}.count()"), twin)


@pytest.mark.parametrize("given", ["1", "None", "Topic.objects.get(pk=1)"])
def test_a_recount_takes_a_row_a_key_or_none(given):
    code = f"""
    def purge(topic):
        Post.objects.filter(topic=topic)._raw_delete("default")

    def run(request):
        Post.objects.create(topic_id=1)
        eval("purge({given})")
        counted = Topic.objects.get(pk=1).post_count, Post.objects.count()
        purge(Topic.objects.get(pk=2))
        return counted
    """
    proof = prove("django", files_of("django", code), "app.code.run", select="PGL301")
    assert "getattr(topic" in proof.files["app/code.py"] and not proof.remaining
    assert proof.after.result == ((1, 1) if given == "None" else (0, 0))


@pytest.mark.parametrize(("named", "level"), [("Sealed as Text", "shown"), ("Sealed", "safe")])
def test_a_converting_field_under_another_name(named, level):
    fields = """
        from django.db import models

        class Sealed(models.TextField):
            def from_db_value(self, value, expression, connection):
                return unseal(value)
    """
    code = f"""
        from django.db import models
        from django.db.models import TextField as {"Other" if " " in named else "Text"}
        from app.fields import {named}

        class Note(models.Model):
            body = Text()

        def number():
            return len(Note.objects.all())
    """
    (finding,) = lint({"app/fields.py": fields, "app/models.py": code}, "PGL105")
    assert (finding.code, finding.fix.level) == ("PGL105", level)


def test_a_builder_that_gives_up_leaves_the_finding_without_a_fix(monkeypatch):
    def give_up(dialect, case):
        raise Unfixable

    monkeypatch.setattr(measuring, "count_instead", give_up)
    files = project("django", "return len(Forum.objects.get(pk=1).topics.all())")
    assert [(one.code, one.fix) for one in lint(files, "PGL105")] == [("PGL105", None)]
