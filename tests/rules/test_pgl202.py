"""PGL202: walks with a growing OFFSET."""

import pytest
from live import run_once
from marks import assert_marks, lint
from paging_projects import assert_levels, project


def test_offsets_that_grow_by_way_of_other_names():
    code = """
        class Export:
            offset = 0

            def run(self):
                posts = Post.objects.order_by("id")
                while list(posts[self.offset : self.offset + 100]):  # expect: PGL202
                    self.offset += 100

        def export():
            start, end = 0, 100
            while Post.objects.order_by("id")[start:end]:  # expect: PGL202
                start = end
                end += 100
    """
    assert_marks(project("django", code), "PGL2")


def test_walks_by_flask_s_pages():
    code = """
        def by_next():
            page = Post.query.order_by(Post.id).paginate(page=1, per_page=5)
            while page.items:
                page = page.next()  # expect: PGL202

        def by_number():
            number = 1
            while number:
                page = Post.query.order_by(Post.id).paginate(page=number, per_page=5)  # expect: PGL202
                number = page.next_num
    """  # noqa: E501
    assert_marks(project("flask", code), "PGL2")


def test_a_constant_range_of_few_rows():
    code = """
        def walks():
            for start in range(0, 60, 4):
                print(list(Post.objects.order_by("id")[start : start + 4]))
            for start in range(0, 2_000_000, 1000):
                print(list(Post.objects.order_by("id")[start : start + 1000]))  # expect: PGL202
    """
    assert_marks(project("django", code), "PGL2")


def test_a_select_is_never_what_is_sliced():
    from sqlalchemy import literal, select

    with pytest.raises(TypeError):
        select(literal(1))[0:5]
    code = """
from sqlalchemy import select

def chunks(names):
    names = names or select(Post.slug)
    for start in range(0, len(names), 100):
        yield names[start : start + 100]

def batches(session):
    names = session.query(Post.slug)
    for start in range(0, names.count(), 100):
        yield names[start : start + 100]  # expect: PGL202
"""
    assert_marks(project("sqlalchemy", code), "PGL202")


def test_a_walk_that_edits_its_filter_skips_rows():
    code = """
        def main():
            done = 0
            for start in range(0, Post.objects.count(), 5):
                for post in Post.objects.filter(topic=1).order_by("id")[start : start + 5]:
                    post.{} = 7
                    post.save()
                    done += 1
            return done
    """
    for column, done, level in (("topic", 10, "error"), ("score", 20, "warning")):
        files = project("django", code.format(column))
        assert run_once("django", files, "app.code.main").result == done
        (finding,) = lint(files, "PGL202")
        assert finding.level == level
        assert finding.message.startswith("This skips") == (level == "error")


def test_a_walk_that_stops_early_is_advice():
    code = """
        def newest(wanted):
            found, start = [], 0
            while True:
                found.extend(Post.objects.order_by("-id")[start : start + 9])  # advice: PGL202
                start += 9
                if len(found) >= wanted:
                    return found

        def every(last):
            found, start = [], 0
            while True:
                batch = list(Post.objects.order_by("-id")[start : start + 9])  # expect: PGL202
                found.extend(batch)
                start = min(last, start + 9)
                if len(batch) < 9:
                    return found
    """
    assert_levels(project("django", code), "PGL202")


@pytest.mark.parametrize(("column", "is_skipping"), [("topic", True), ("score", False)])
def test_a_session_flushes_what_the_loop_assigns(column, is_skipping):
    code = f"""
        def main(session):
            met, at = 0, 0
            posts = select(Post).where(Post.topic == 1).order_by(Post.id)
            while batch := session.scalars(posts.limit(5).offset(at)).all():
                at += 5
                for post in batch:
                    post.{column} = 7
                    met += 1
            return met
    """
    files = project("sqlalchemy", code)
    (finding,) = lint(files, "PGL202")
    assert (run_once("sqlalchemy", files, "app.code.main").result < 20) == is_skipping
    assert finding.message.startswith("This skips") == is_skipping
