"""Integers that are added to and yet count nothing."""

from marks import assert_marks


def test_a_column_of_flags_is_no_counter():
    assert_marks(
        """
        from django.db import models

        class Member(models.Model):
            panels = models.IntegerField(null=True)
            visits = models.IntegerField(null=True)  # expect: PGL303

        def visit(pk):
            member = Member.objects.get(pk=pk)
            member.panels += 4
            member.visits += 1
            member.save()

        def hide(pk, panel):
            member = Member.objects.get(pk=pk)
            member.panels &= ~panel
            member.save()
        """,
        "PGL303",
    )
