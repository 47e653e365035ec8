"""PGL109: any other read for each row."""

from engine_samples import django
from marks import assert_marks


def test_reads_are_graded_like_counts():
    code = """
    def overview():
        for author in Author.objects.all():
            author.books.exists()  # expect: PGL109
        for author in Author.objects.all()[:3]:
            author.books.exists()  # expect: PGL109
        for author in Author.objects.prefetch_related("books"):
            author.books.exists()
    """
    assert [f.level for f in assert_marks(django(code), "PGL109")] == ["warning", "advice"]
