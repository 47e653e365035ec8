"""PGL110: a relation loaded lazily for each row."""

import adapter_projects
import pytest
from engine_samples import django
from marks import assert_marks, lint


def test_only_the_first_use_of_a_relation_that_is_not_loaded():
    code = """
    def overview():
        for book in Book.objects.all():
            book.author.name  # expect: PGL110
            book.author.pk
        for book in Book.objects.select_related("author"):
            book.author.name
    """
    (finding,) = assert_marks(django(code), "PGL110")
    assert (finding.level, finding.cost) == ("warning", "1 query for each row")


@pytest.mark.parametrize(("test", "is_fixed"), [("Topic.id < 3", True), ("SQL('id < 3')", False)])
def test_no_join_is_added_beside_an_sql_fragment(test, is_fixed):
    code = f"def run():\n    return [t.forum.name for t in Topic.select().where({test})]"
    files = adapter_projects.project("peewee", f"from peewee import SQL\n{code}")
    (finding,) = lint(files, "PGL110")
    assert bool(finding.fix and finding.fix.edits) == is_fixed
