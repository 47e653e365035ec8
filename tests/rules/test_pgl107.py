"""PGL107: a capped count that is tested for exceeding its cap."""

from marks import assert_marks
from paging_projects import project


def test_a_capped_count_that_is_taken_anew_before_the_test():
    code = """
def size():
    number = len(Post.objects.all()[:20])
    if number == 20:
        number = Post.objects.count()
    return number > 20

def stale():
    number = len(Post.objects.all()[:20])  # expect: PGL107
    return number > 20
"""
    assert_marks(project("django", code), "PGL107")
