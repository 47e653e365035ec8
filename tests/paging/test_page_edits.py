"""Each edit of the pagination rules, run before and after."""

from textwrap import dedent

import pytest
from live import fix, prove
from paging_projects import ROWS, ids, project

NATURAL = "if start < 0:\n    raise ValueError\n"


def proven(orm, code, select, *args):
    harness = "sqlalchemy" if orm == "flask" else orm
    proof = prove(harness, project(orm, code), "app.code.main", *args, select=select)
    assert proof.remaining == []
    assert len(proof.after.sql) <= len(proof.before.sql)
    return proof


def main(orm, parameters, body):
    session = "session, " * (orm == "sqlalchemy")
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    return f"{'async ' * (orm == 'tortoise')}def main({session}{parameters}):\n{lines}"


@pytest.mark.parametrize(
    ("orm", "body"),
    [
        ("django", "page = Post.objects.all()[start : start + 7]\ntotal = page.count()"),
        ("django", "posts = Post.objects.all()\ntotal = posts[start : start + 7].count()"),
        ("django", "qs = Post.objects.all()\nqs = qs[start : start + 7]\ntotal = qs.count()"),
        (
            "django",
            "qs = Post.objects.all()\nif start:\n    qs = qs[start:][:7]\ntotal = qs.count()",
        ),
        ("sqlalchemy", "q = session.query(Post).offset(start).limit(7)\ntotal = q.count()"),
        (
            "sqlalchemy",
            "q = select(Post).limit(7).offset(start)\n"
            "total = session.scalar(select(func.count()).select_from(q.subquery()))",
        ),
        ("peewee", "page = Post.select().paginate(start, 7)\ntotal = page.count()"),
        ("tortoise", "page = Post.all().offset(start).limit(7)\ntotal = await page.count()"),
    ],
)
def test_the_total_is_taken_before_paging(orm, body):
    proof = proven(orm, main(orm, "start", f"{body}\nreturn total"), "PGL103", 2)
    assert (proof.before.result, proof.after.result) == (7, ROWS)


@pytest.mark.parametrize(("cap", "more"), [(ROWS - 1, True), (ROWS, False)])
@pytest.mark.parametrize(
    ("orm", "count"),
    [
        ("django", "Post.objects.all()[:cap].count()"),
        ("sqlalchemy", "session.query(Post).limit(cap).count()"),
        (
            "sqlalchemy",
            "session.scalar(select(func.count()).select_from(select(Post).limit(cap).subquery()))",
        ),
        ("peewee", "Post.select().limit(cap).count()"),
        ("tortoise", "await Post.all().limit(cap).count()"),
    ],
)
def test_a_cap_gets_its_spare_row(orm, count, cap, more):
    proof = proven(orm, main(orm, "cap", f"found = {count}\nreturn found > cap"), "PGL107", cap)
    assert (proof.before.result, proof.after.result) == (False, more)


@pytest.mark.parametrize(
    ("orm", "page", "order"),
    [
        ("django", "Post.objects.order_by('-score')[start : start + 7]", ["-score", "-id"]),
        ("django", "Post.objects.all()[start : start + 7]", ["id"]),
        ("sqlalchemy", "session.query(Post).offset(start).limit(7)", ["id"]),
        (
            "sqlalchemy",
            "session.scalars(select(Post).limit(7).offset(start).order_by(Post.score.desc()))",
            ["-score", "-id"],
        ),
        ("flask", "Post.query.order_by(Post.score).paginate(page=start - 5, per_page=7)", None),
        ("peewee", "Post.select().order_by(Post.score).offset(start).limit(7)", ["score", "id"]),
        ("peewee", "Post.select().paginate(start - 5, 7)", ["id"]),
        (
            "tortoise",
            "await Post.all().order_by('-score').offset(start).limit(7)",
            ["-score", "-id"],
        ),
        ("tortoise", "await Post.all().offset(start).limit(7)", ["id"]),
    ],
)
def test_an_order_gets_its_tie_breaker(orm, page, order):
    code = main(orm, "start", f"page = {page}\nreturn [post.id for post in page]")
    proof = proven(orm, code, "PGL203", 7)
    assert proof.after.result == ids(*order or ["score", "id"])[7:14]
    assert "id" in proof.after.sql[0].partition("ORDER BY")[2]


@pytest.mark.parametrize(
    ("declared", "order"),
    [
        ("model = Post\n    ordering = '-score'", ["-score", "-id"]),
        ("model = Post\n    ordering = ['pinned', 'score']", ["pinned", "score", "id"]),
        ("model = Post\n    ordering = ('score',)", ["score", "id"]),
        ("queryset = Post.objects.filter(score__gte=0)", ["id"]),
    ],
)
@pytest.mark.filterwarnings("ignore:Pagination may yield")
def test_a_view_gets_its_tie_breaker(declared, order):
    code = (
        "from django.views.generic import ListView\n\n"
        f"class Posts(ListView):\n    {declared}\n    paginate_by = 7\n\n"
        "def main(request):\n"
        "    return [p.id for p in Posts.as_view()(request, page=2).context_data['page_obj']]\n"
    )
    assert proven("django", code, "PGL203").after.result == ids(*order)[7:14]


@pytest.mark.parametrize(
    ("orm", "body"),
    [
        ("django", "page = list(Post.objects.order_by('id'))[start : start + 7]"),
        ("django", "rows = list(Post.objects.order_by('id'))\npage = rows[start : start + 7]"),
        ("sqlalchemy", "page = session.query(Post).order_by(Post.id).all()[start : start + 7]"),
        (
            "sqlalchemy",
            "rows = session.execute(select(Post).order_by(Post.id)).scalars().all()\n"
            "page = rows[start : start + 7]",
        ),
        ("flask", "rows = Post.query.order_by(Post.id).all()\npage = rows[start : start + 7]"),
        ("peewee", "page = Post.select().order_by(Post.id)[start : start + 7]"),
        ("peewee", "rows = Post.select().order_by(Post.id)\npage = rows[start : 7 + start]"),
        ("peewee", "rows = list(Post.select().order_by(Post.id))\npage = rows[start : start + 7]"),
        ("tortoise", "rows = await Post.all().order_by('id')\npage = rows[start : start + 7]"),
        ("tortoise", "page = (await Post.all().order_by('id'))[start : start + 7]"),
    ],
)
def test_the_database_takes_the_page(orm, body):
    code = main(orm, "start", f"{NATURAL}{body}\nreturn type(page), [post.id for post in page]")
    proof = proven(orm, code, "PGL204", 35)
    assert proof.before.result == proof.after.result == (list, [36, 37, 38, 39, 40])
    assert "LIMIT" not in proof.before.sql[0] and "LIMIT" in proof.after.sql[0]


LOOKUPS = "Q(score__lt=score) | Q(score=score, id__lt=key)"
COLUMNS = "(Post.score < score) | ((Post.score == score) & (Post.id < key))"
SEEKS = {
    "django": "Post.objects.filter({}).order_by('-score', '-id')[:30]",
    "tortoise": "await Post.filter({}).order_by('-score', '-id').limit(30)",
    "sqlalchemy": "session.query(Post).where({}).order_by(Post.score.desc(), Post.id.desc())[:30]",
    "peewee": "Post.select().where({}).order_by(Post.score.desc(), Post.id.desc()).limit(30)",
}


@pytest.mark.parametrize(
    ("orm", "test", "was_right"),
    [
        ("django", LOOKUPS, True),
        ("django", "Q(score__lt=score) | Q(id__lt=key)", False),
        ("tortoise", LOOKUPS, True),
        ("sqlalchemy", COLUMNS, True),
        ("sqlalchemy", "or_(Post.score < score, and_(Post.score == score, Post.id < key))", True),
        ("sqlalchemy", "(Post.score, Post.id) < (score, key)", False),
        ("peewee", COLUMNS, True),
        ("peewee", "(Post.score, Post.id) < (score, key)", False),
    ],
)
def test_a_seek_is_corrected(orm, test, was_right):
    body = f"page = {SEEKS[orm].format(test)}\nreturn [post.id for post in page]"
    proof = proven(orm, main(orm, "score, key", body), "PGL206", 1, 20)
    order = ids("-score", "-id")
    assert proof.after.result == order[order.index(20) + 1 :]
    assert (proof.before.result == proof.after.result) == was_right


@pytest.mark.parametrize(
    ("select", "body", "doubt"),
    [
        (
            "PGL204",
            "rows = list(Post.objects.all())\nDOUBT\nreturn rows[start : start + 7]",
            "rows",
        ),
        (
            "PGL204",
            "rows = list(Post.objects.filter(score=1))\nDOUBT\nreturn rows[start : start + 7]",
            "Post.objects.update(score=2)",
        ),
        ("PGL204", "return list(Post.objects.all())[start DOUBT: start + 7]", "- 7"),
        (
            "PGL107",
            "rows = Post.objects.all()[:start]\nDOUBT\nreturn rows.count() > start",
            "[*rows]",
        ),
        (
            "PGL203",
            "return list(Post.objects.order_by('score')DOUBT[start : start + 7])",
            ".select_for_update()",
        ),
    ],
)
def test_a_doubtful_edit_is_not_applied(select, body, doubt):
    def remaining(doubt):
        code = main("django", "start", NATURAL + body.replace("DOUBT", doubt))
        fixed = fix(project("django", code), select)
        assert fixed.findings
        return len(fixed.remaining)

    assert (remaining(""), remaining(doubt)) == (0, 1)


@pytest.mark.parametrize(
    ("check", "is_applied"),
    [("", False), ("page = max(page, 1)", True), ("if page < 1:\n    raise KeyError", True)],
)
def test_a_slice_by_the_request_moves_only_if_it_cannot_be_negative(check, is_applied):
    body = f"page = int(request.GET['page'])\n{check}\n"
    body += "return list(Post.objects.all())[(page - 1) * 7 : page * 7]"
    (finding,) = fix(project("django", main("django", "request", body)), "PGL204").findings
    assert finding.fix.level == ("unsafe" if is_applied else "shown")


@pytest.mark.parametrize(
    ("orm", "code", "order"),
    [
        (
            "django",
            """
            def visible(rows):
                return rows.filter(score__gte=0)

            def main(start):
                other = str(visible(Post.objects.all()).query)
                return other, visible(Post.objects.all())[start : start + 7]
            """,
            ["id"],
        ),
        (
            "django",
            """
            def main(start):
                posts = Post.objects.order_by("score")
                return list(posts.values_list("score").distinct()), posts[start : start + 7]
            """,
            ["score", "id"],
        ),
        (
            "django",
            """
            def posts():
                return Post.objects.order_by("score")

            def main(start):
                return list(posts().values_list("score").distinct()), posts()[start : start + 7]
            """,
            ["score", "id"],
        ),
        (
            "sqlalchemy",
            """
            def main(session, start):
                posts = session.query(Post).order_by(Post.score)
                first = posts.order_by(Post.slug).first().id
                return first, posts.offset(start).limit(7)
            """,
            ["score", "id"],
        ),
        (
            "sqlalchemy",
            """
            class Repository:
                def __init__(self, session, model):
                    self.session, self.model = session, model

                def page(self, start):
                    return self.session.query(self.model).offset(start).limit(7).all()

            def main(session, start):
                return None, Repository(session, Post).page(start)
            """,
            ["id"],
        ),
    ],
)
def test_the_key_reaches_the_page_and_no_other_query(orm, code, order):
    code = dedent(code) + "def ids(SESSION start):\n    other, page = main(SESSION start)\n"
    code = code.replace("SESSION", "session," * (orm == "sqlalchemy"))
    files = project(orm, f"{code}    return other, [post.id for post in page]\n")
    proof = prove(orm, files, "app.code.ids", 7, select="PGL203")
    assert proof.remaining == []
    assert proof.after.result == (proof.before.result[0], ids(*order)[7:14])


def test_a_default_order_is_written_again_as_it_stands():
    files = project(
        "django", main("django", "start", "return list(Post.objects.all()[start:][:7])")
    )
    files["app/models.py"] += (
        "    parent = models.ForeignKey('self', models.CASCADE, null=True)\n"
        "    class Meta:\n        ordering = ['parent_id']\n"
    )
    assert 'order_by("parent_id", "id")' in fix(files, "PGL203").files["app/code.py"]


@pytest.mark.parametrize("start", [0, 7])
def test_the_order_reaches_the_page_by_every_branch(start):
    body = """posts = Post.objects.order_by()
if start:
    posts = posts.filter(score__gte=0)
else:
    posts = posts.filter(topic__gte=0)
return [post.id for post in posts[start : start + 7]]"""
    proof = proven("django", main("django", "start", body), "PGL203", start)
    assert "ORDER BY" in proof.after.sql[0]
    assert proof.after.result == ids("id")[start : start + 7]


@pytest.mark.parametrize(
    ("orm", "posts", "other", "page"),
    [
        (
            "django",
            "Post.objects.all()",
            "sorted(posts.values_list('score').distinct())",
            "posts[start : start + 7]",
        ),
        (
            "sqlalchemy",
            "session.query(Post)",
            "posts.with_entities(func.count(Post.id)).scalar()",
            "posts.offset(start).limit(7)",
        ),
    ],
)
def test_other_uses_of_the_query_get_no_order(orm, posts, other, page):
    body = f"posts = {posts}\nreturn {other}, [post.id for post in {page}]"
    proof = proven(orm, main(orm, "start", body), "PGL203", 7)
    assert proof.after.result == (proof.before.result[0], ids("id")[7:14])
    assert ["ORDER BY" in sql for sql in proof.after.sql] == [False, True]


def test_a_page_whose_variable_is_used_again():
    body = """page = db.paginate(db.select(Post), page=start, per_page=7)
if page.total > 99:
    page = None
return [post.id for post in page.items]"""
    assert (
        proven("flask", main("flask", "start", body), "PGL203", 2).after.result == ids("id")[7:14]
    )


@pytest.mark.parametrize(
    ("use", "edited"),
    [("first()", 'objects.order_by("score", "id")'), ("values('score').distinct()", '"id")[start')],
)
def test_every_override_that_gets_the_query_is_read(use, edited):
    code = f"""
    class Lister:
        def note(self, posts):
            pass

        def page(self, start):
            posts = Post.objects.order_by("score")
            self.note(posts)
            return list(posts[start : start + 7])

    class Other(Lister):
        def note(self, posts):
            print(posts.{use})
    """
    assert edited in fix(project("django", code), "PGL203").files["app/code.py"].replace("'", '"')


def test_a_cleared_order_is_filled_in():
    body = "return [post.id for post in Post.objects.order_by()[start : start + 7]]"
    proof = proven("django", main("django", "start", body), "PGL203", 7)
    assert 'Post.objects.order_by("id")[' in proof.files["app/code.py"].replace("'", '"')


def test_a_reversed_order_stays_reversed():
    body = """posts = Post.objects.order_by("score").reverse()
return list(posts.values_list("score").distinct()), [post.id for post in posts[start:][:7]]"""
    files = project("django", main("django", "start", body))
    assert fix(files, "PGL203").remaining
    straight = {path: text.replace(".reverse()", "") for path, text in files.items()}
    assert not fix(straight, "PGL203").remaining


def test_a_slice_that_may_end_before_it_starts_stays_in_python():
    def remaining(stop):
        body = f"{NATURAL}end = abs(end)\n"
        body += f"return session.query(Post).order_by(Post.id).all()[start:{stop}]"
        return fix(
            project("sqlalchemy", main("sqlalchemy", "start, end", body)), "PGL204"
        ).remaining

    assert (len(remaining("end")), len(remaining("start + end"))) == (1, 0)
