"""PGL204: pages that are cut in Python."""

from live import running
from marks import assert_marks
from paging_projects import ROWS, project


def test_lists_in_memory():
    code = """
        def lists(start, size):
            everything = list(Post.objects.order_by("id"))
            print(everything[:3], everything)
            best = sorted(Post.objects.all(), key=str)
            print(best[:3])
            print(best[start : start + size])  # expect: PGL204
            print(list(Post.objects.order_by("id"))[:-1])
            print(list(Post.objects.order_by("id")[:100])[start : start + size])
            keys = list(Post.objects.values_list("id", flat=True))
            for first in range(0, len(keys), 100):
                print(keys[first : first + 100])
    """
    assert_marks(project("django", code), "PGL202,PGL204")


def test_a_queryset_that_has_run_is_sliced_in_memory():
    code = """
        from app.far import posts

        def near(start):
            rows = Post.objects.order_by("id")
            if rows:
                return rows[start : start + 9]  # expect: PGL204

        def far(start):
            return posts()[start : start + 9]
    """
    far = """
        from app.models import Post

        def posts():
            rows = Post.objects.order_by("id")
            print(len(rows))
            return rows
    """
    assert_marks(project("django", code, far=far), "PGL204")


def test_graphene_s_own_connection_loads_every_row():
    code = """
        import graphene

        class Node(graphene.ObjectType):
            slug = graphene.String()

        class Posts(graphene.relay.Connection):
            class Meta:
                node = Node

        class Query(graphene.ObjectType):
            posts = graphene.relay.ConnectionField(Posts)  # expect: PGL204
            total = graphene.Int()

            def resolve_posts(root, info, **asked):
                return Post.objects.order_by("id")

            def resolve_total(root, info):
                return Post.objects.count()  # expect: PGL104

        def main():
            return graphene.Schema(Query).execute("{ posts(first: 2) { edges { cursor } } }").data
    """
    files = project("django", code)
    with running("django", files) as live:
        live.run("app.seed.seed")
        run = live.run("app.code.main")
    assert len(run.result["posts"]["edges"]) == 2
    assert ["LIMIT" in sql for sql in run.sql] == [False]
    assert_marks(files, "PGL104,PGL2")


def test_islice_loads_a_whole_queryset():
    code = """
        from itertools import islice

        def main(start):
            rows = Post.objects.order_by("id")
            page = list(islice(rows, start, start + 5))  # expect: PGL204
            return len(page), len(rows._result_cache)

        def newest():
            return list(islice(Post.objects.order_by("-id"), 5))  # expect: PGL204

        def streamed():
            return list(islice(Post.objects.iterator(), 5))

        def limited():
            return list(islice(Post.objects.all()[:50], 5))
    """
    files = project("django", code)
    with running("django", files) as live:
        live.run("app.seed.seed")
        assert live.run("app.code.main", 5).result == (5, ROWS)
    assert_marks(files, "PGL204")


def test_a_caller_of_unknown_rows_does_not_move_the_blame_off_a_helper():
    code = """
from django.db import models

class Board(models.Model):
    def first_pin(self):
        return list(self.pins.filter(shown=True))[:1]  # expect: PGL204

class Pin(models.Model):
    board = models.ForeignKey(Board, models.CASCADE, related_name="pins")
    shown = models.BooleanField()

def known(pk):
    return Board.objects.get(pk=pk).first_pin()

def guessed(board):
    return board.first_pin()
"""
    assert_marks(code, "PGL204")
