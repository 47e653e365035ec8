"""PGL110: a relation loaded lazily for each row."""

from engine_samples import django
from marks import assert_marks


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
