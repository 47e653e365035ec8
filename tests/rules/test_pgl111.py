"""PGL111: an order that the count beside it discards."""

from count_projects import project
from marks import assert_marks


def test_only_an_order_in_the_counts_own_expression_is_dead():
    code = """
    rows = Topic.objects.order_by("id")
    rows.count()
    Topic.objects.count()
    Topic.objects.order_by().count()
    Topic.objects.order_by("id")[:5].count()
    Topic.objects.filter(forum__in=Forum.objects.order_by("id")[:2]).count()
    rows.order_by("views").count()  # expect: PGL111
    """
    assert_marks(project("django", code), "PGL111")
    assert_marks(project("sqlalchemy", "session.query(Topic).order_by(Topic.id).count()"), "PGL111")
