"""What events carry: the tests that lead to them, and what is not known."""

import pytest
from engine_events import evidence_for
from engine_samples import django

from pagelint.flow.events.gaps import NotQuery
from pagelint.flow.events.guards import Expression, Guard
from pagelint.flow.events.writes import Write

STATUS = Expression("path", ("book", "status"))
IS_NEW = Expression("==", parts=(STATUS, Expression("constant", value="new")))


def guards_of(test, before="pass"):
    code = f"""
    NEW = "new"

    def save(book: Book, **options):
        {before}
        if {test}:
            Book.objects.update(title="")
    """
    [seen] = evidence_for(django(code)).all(Write)
    return seen.event.tests


@pytest.mark.parametrize(
    ("test", "holds"),
    [
        ("book.status == 'new'", True),
        ('"new"==book.status', True),
        ("book.status != 'new'", False),
        ("not book.status != 'new'", True),
        ("getattr(book, 'status') == 'new'", True),
    ],
)
def test_one_guard_for_each_way_to_write_a_test(test, holds):
    assert guards_of(test) == (Guard(IS_NEW, holds),)


def test_a_conjunction_is_split_and_a_key_is_a_path():
    created = Expression("path", ("options", "created"))
    found = guards_of("options.get('created') and not book.status")
    assert found == (Guard(created, True), Guard(STATUS, False))


def test_a_guard_knows_constants_and_definitions():
    [guard] = guards_of("fresh", before="fresh = book.status == NEW")
    left, right = guard.test.definition.parts
    assert (left, right.op, right.value) == (STATUS, "constant", "new")


def others(code, detail=False):
    evidence = evidence_for(django(code), detail)
    return evidence, [seen.action for seen in evidence.in_context(NotQuery)]


@pytest.mark.parametrize("measure", ["rows.count()", "len(rows)"])
def test_a_helper_that_is_also_given_something_else(measure):
    code = f"""
    def total(rows):
        return {measure}

    def books():
        return total(Book.objects.all())
    """
    assert others(code)[1] == []
    [found] = others(code + "\n    def words():\n        return total(['a'])")[1]
    assert found.kind == "a list"


@pytest.mark.parametrize(("other", "kinds"), [("None", ["a constant"]), ("Author.objects", [])])
def test_a_branch_that_gives_something_else(other, kinds):
    code = f"""
    def total(wanted):
        rows = Book.objects.all() if wanted else {other}
        return rows.count()
    """
    assert [one.kind for one in others(code)[1]] == kinds


def test_since_where_a_receiver_is_unknown():
    code = """
    import search

    def total(rows):
        return rows.filter().count()

    def passed(rows):
        return rows

    def view():
        found = search.run("a")
        narrowed = passed(found.narrow())
        return total(narrowed)
    """
    evidence, [found] = others(code, detail=True)
    assert evidence.text(found.origin.site) == 'search.run("a")'
    assert found.origin.reason == "pagelint does not know what `search.run()` returns"
