"""The code that the pagination rules show is pasted where it says, and run on each ORM."""

import json
import re
from textwrap import dedent

import pytest
import stored_live
from live import run_once, running
from marks import lint
from paging_projects import ROWS, ids, project
from pasting import has_code, paste, pasted

STYLES = {
    "django": ("django", "Post.objects.filter(topic=1)", "{}[start : start + 7]", "list({})"),
    "select": (
        "sqlalchemy",
        "select(Post).where(Post.topic == 1)",
        "{}.offset(start).limit(7)",
        "session.scalars({}).all()",
    ),
    "query": (
        "sqlalchemy",
        "session.query(Post).filter(Post.topic == 1)",
        "{}.limit(7).offset(start)",
        "{}.all()",
    ),
    "peewee": (
        "peewee",
        "Post.select().where(Post.topic == 1)",
        "{}.offset(start).limit(7)",
        "list({})",
    ),
    "tortoise": ("tortoise", "Post.filter(topic=1)", "{}.offset(start).limit(7)", "await {}"),
}
# An order, and that order made unique.
ORDERS = [
    (["-id"], ["-id"]),
    (["-score"], ["-score", "-id"]),
    (["score", "slug", "id"], ["score", "slug"]),
    (["-pinned", "score"], ["-pinned", "score", "id"]),
    (["pinned", "score"], ["pinned", "score", "id"]),
]
ROUTE = "from fastapi import FastAPI\napp = FastAPI()\n@app.get('/')\n"


def ordered(style, keys):
    orm, query = STYLES[style][:2]
    if orm in ("django", "tortoise"):
        return f"{query}.order_by({', '.join(map(repr, keys))})"
    columns = (f"Post.{key[1:]}.desc()" if key[0] == "-" else f"Post.{key}" for key in keys)
    return f"{query}.order_by({', '.join(columns)})"


def loaded(style, query):
    return STYLES[style][3].format(STYLES[style][2].format(query))


def counted(style, query):
    if style == "select":
        return f"session.scalar(select(func.count()).select_from({query}.subquery()))"
    return f"{'await ' * (style == 'tortoise')}{query}.count()"


def with_main(style, parameters, *lines, route=""):
    orm = STYLES[style][0]
    given = ", ".join(["session"] * (orm == "sqlalchemy") + parameters)
    body = "".join(f"    {line}\n" for line in lines)
    return project(orm, f"{route}{'async ' * (orm == 'tortoise')}def main({given}):\n{body}")


def walk(orm, files, step):
    """The ids on all pages. `step(live, cursor)` gives a page's ids and the next cursor."""
    found, cursor = [], None
    with running(orm, files) as live:
        live.run("app.seed.seed")
        for _ in range(ROWS):
            page, cursor = step(live, cursor)
            assert not any(re.search(r"OFFSET (?!\?)", sql) for sql in live.sent)
            found += page
            if not cursor:
                assert step(live, "2")[0] == found[:7]  # an old link gives the first page
                return found


def request(**query):
    from django.test import RequestFactory

    return RequestFactory().get("/", {name: value for name, value in query.items() if value})


# PGL201


def listing(style, order):
    report = "return {'ids': [post.id for post in page]}"
    page = f"page = {loaded(style, ordered(style, order))}"
    return with_main(style, ["start: int = 0"], page, report, route=ROUTE)


HELPER = """
from fastapi import FastAPI
app = FastAPI()

def posts(session, skip: int = 0, size: int = 7):
    rows = select(Post).where(Post.topic == 1).order_by(Post.score.desc())
    return session.scalars(rows.offset(skip).limit(size)).all()

@app.get("/")
def main(session, start: int = 0):
    page = posts(session, {})
    return {{"ids": [post.id for post in page]}}
"""


@pytest.mark.parametrize("given", ["start", "skip=start, size=7", "start * 7"])
@pytest.mark.parametrize("is_apart", [False, True])
def test_a_seek_in_a_helper_takes_its_cursor_from_the_route(given, is_apart):
    def step(live, cursor):
        result = live.run(f"app.{'views' if is_apart else 'code'}.main", after=cursor).result
        return result["ids"], result["next"]

    code = HELPER.format(given)
    files = project("sqlalchemy", code)
    if is_apart:
        helper, _, view = code.partition('@app.get("/")\n')
        files = project("sqlalchemy", helper)
        files["app/views.py"] = f"from app.code import posts\n{ROUTE}{view}"
    assert walk("sqlalchemy", pasted(files, "PGL201"), step) == ids("-score", "-id", topic=1)


def test_a_caller_that_cannot_send_the_cursor_gets_no_code():
    code = HELPER.format("start").replace('{"ids": [post.id for post in page]}', "page")
    assert not has_code(project("sqlalchemy", code), "PGL201")


def test_a_helper_with_a_caller_that_needs_its_offset_gets_no_code():
    code = HELPER.format("start") + "\ndef second(session):\n    return posts(session, 7)\n"
    assert not has_code(project("sqlalchemy", code), "PGL201")


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("order", "unique"), ORDERS)
def test_a_seek_gives_every_row_once_in_the_same_order(style, order, unique):
    def step(live, cursor):
        result = live.run("app.code.main", after=cursor).result
        return result["ids"], result["next"]

    files = pasted(listing(style, order), "PGL201")
    assert walk(STYLES[style][0], files, step) == ids(*unique, topic=1)
    assert lint(files, "PGL2") == []


@pytest.mark.parametrize("style", STYLES)
def test_no_seek_is_shown_for_an_order_with_nulls(style):
    assert has_code(listing(style, ["score"]), "PGL201")
    assert not has_code(listing(style, ["rank"]), "PGL201")


@pytest.mark.parametrize("style", STYLES)
def test_the_index_of_a_seek_can_be_declared(style):
    orm, files = STYLES[style][0], listing(style, ["score", "slug"])
    (finding,) = lint(files, "PGL201")
    *lines, index = finding.fix.code.partition("needs this index.\n")[2].strip().split("\n")
    imports = "".join(f"{line[4:]}\n" for line in lines if " import " in line)
    declared = (
        f"    class Meta:\n        indexes = [{index[4:]}]" if "Meta" in lines[-1] else index[4:]
    )
    files["app/models.py"] = f"{imports}{files['app/models.py']}{declared}\n"
    assert run_once(orm, files, "app.code.main").result["ids"] == ids("score", "slug", topic=1)[:7]
    assert "index" not in lint(files, "PGL201")[0].fix.code


TYPED = {
    "django": (
        "import uuid\nfrom django.db import models\nclass Post(models.Model):\n"
        "    id = models.UUIDField(primary_key=True)\n    at = models.DateTimeField()\n"
        "    day = models.DateField()\n"
        "    price = models.DecimalField(max_digits=5, decimal_places=2)",
        "def seed():\n    Post.objects.bulk_create(Post(**r) for r in RECORDS)",
    ),
    "query": (
        "import datetime, decimal, uuid\nfrom sqlalchemy.orm import *\n"
        "class Base(DeclarativeBase):\n    pass\nclass Post(Base):\n    __tablename__ = 'post'\n"
        "    id: Mapped[uuid.UUID] = mapped_column(primary_key=True)\n"
        "    at: Mapped[datetime.datetime]\n    day: Mapped[datetime.date]\n"
        "    price: Mapped[decimal.Decimal]",
        "def seed(session):\n    session.add_all(Post(**r) for r in RECORDS)",
    ),
}


@pytest.mark.parametrize("style", TYPED)
@pytest.mark.filterwarnings("ignore:.*(Decimal|naive)")
def test_a_cursor_carries_times_decimals_and_uuids(style):
    query = re.sub(r"filter\(.*?\)", "filter()", ordered(style, ["day", "price", "at"]))
    report = "return {'ids': [post.id.int for post in page]}"
    files = with_main(style, ["start=0"], f"page = {loaded(style, query)}", report)
    files["app/models.py"], seed = TYPED[style]
    files["app/seed.py"] = (
        "from app.models import *\nfrom datetime import *\nfrom decimal import Decimal\n"
        "RECORDS = [dict(id=uuid.UUID(int=n), day=date(2020, 1, 1 + n // 16), price=Decimal(n // 8)"
        f" / 10, at=datetime(2020, 1, 1, microsecond=n // 4)) for n in range(30)]\n{seed}"
    )

    def step(live, cursor):
        result = live.run("app.code.main", after=cursor).result
        return result["ids"], result["next"]

    assert walk(STYLES[style][0], pasted(files, "PGL201"), step) == list(range(30))


LINKS = "{% for p in posts %}{{ p.id }} {% endfor %}|{% if posts.has_next %}{{ posts.next_page_number }}{% endif %}"  # noqa: E501
VIEWS = {
    "get_page": """
        def main(request):
            paginator = Paginator(Post.objects.order_by("-score"), 7)
            page = paginator.get_page(request.GET.get("page"))
            context = {
                "posts": page,
                "range": paginator.get_elided_page_range(
                    page.number, on_each_side=2
                ),
            }
            return render(request, "posts.html", context)
    """,
    "retries": """
        def main(request):
            paginator = Paginator(Post.objects.order_by("-score"), 7)
            number = request.GET.get("page", 1)
            try:
                posts = paginator.page(number)
            except EmptyPage:
                posts = paginator.page(paginator.num_pages)
            return render(request, "posts.html", {"posts": posts})
    """,
    "list view": """
        class Posts(ListView):
            queryset = Post.objects.order_by("-score")
            context_object_name = "posts"
            template_name = "posts.html"
            paginate_by = 7

        def main(request):
            return Posts.as_view()(request).render()
    """,
}


def django_view(view, template=LINKS):
    imports = (
        "from django.core.paginator import EmptyPage, Paginator\n"
        "from django.shortcuts import render\nfrom django.views.generic import ListView\n"
    )
    return project("django", imports + dedent(view)) | {"app/templates/posts.html": template}


@pytest.mark.parametrize("view", VIEWS)
def test_the_next_link_of_a_template_carries_the_cursor(view):
    def step(live, cursor):
        html = live.run(lambda: live.module("app.code").main(request(page=cursor))).result.content
        listed, _, link = html.decode().partition("|")
        return [*map(int, listed.split())], link

    files = pasted(django_view(VIEWS[view]), "PGL201")
    assert walk("django", files, step) == ids("-score", "-id")


@pytest.mark.parametrize(
    ("old", "new", "template"),
    [
        ("", "", "{% if posts.paginator.num_pages > 1 %}" + LINKS + "{% endif %}"),
        ("", "", "{% for n in posts.paginator.page_range %}{{ n }}{% endfor %}"),
        ("", "", "{% if posts.number == 1 %}welcome{% endif %}" + LINKS),
        ("", "", "{% pager page=posts %}"),
        ("", "", "Page {{ posts.number }}" + LINKS),
        ("", "", "{% for p in posts %}{{ p.id }}{% endfor %}"),
        ("", "", "{% include 'of/a/library.html' %}" + LINKS),
        ("", "", "{% with other=posts %}{{ other.number }}{% endwith %}" + LINKS),
        ("context = {", "print(paginator.count)\n            context = {", LINKS),
        ('"-score"', 'request.GET["sort"]', LINKS),
        ('"-score"', '"score" if request.GET else "slug"', LINKS),
    ],
)
def test_no_seek_is_shown_where_the_view_needs_more(old, new, template):
    view = VIEWS["get_page"]
    assert has_code(django_view(view), "PGL201")
    assert not has_code(django_view(view.replace(old, new), template), "PGL201")


def test_a_seek_in_place_of_a_slice_by_the_request():
    view = """
        from django.http import Http404, JsonResponse

        def main(request):
            try:
                number = int(request.GET["page"])
            except ValueError:
                number = 1
            if number < 1:
                raise Http404
            page = Post.objects.order_by("score")[(number - 1) * 7 : number * 7]
            return JsonResponse({
                "page": number,
                "ids": [post.id for post in page],
            })
    """

    def step(live, cursor):
        response = live.run(lambda: live.module("app.code").main(request(after=cursor))).result
        return json.loads(response.content)["ids"], json.loads(response.content)["next"]

    assert walk("django", pasted(project("django", view), "PGL201"), step) == ids("score", "id")


@pytest.mark.parametrize(
    "call",
    [
        "Post.query.order_by(Post.score).paginate(page=number, per_page=7)",
        "db.paginate(db.select(Post).order_by(Post.score), page=number, per_page=7)",
    ],
)
def test_a_seek_in_place_of_flasks_paginate(call):
    view = f"""
        pages = Blueprint("pages", __name__)

        @pages.route("/")
        def main():
            number = request.args.get("p", 1, type=int)
            page = {call}
            return {{
                "ids": [post.id for post in page.items],
                "next": page.next_num,
                "total": page.total,
            }}
    """

    def step(live, cursor):
        def call():
            from flask import current_app

            with current_app.test_request_context(query_string={"p": cursor}):
                return live.module("app.code").main()

        result = live.run(call).result
        return result["ids"], result["next"]

    assert walk("sqlalchemy", pasted(project("flask", view), "PGL201"), step) == ids("score", "id")


DRF = """
    from rest_framework import generics, pagination, serializers

    class Serializer(serializers.Serializer):
        id = serializers.IntegerField()

    class Pages(pagination.PageNumberPagination):
        page_size = 7

    class Posts(generics.ListAPIView):
        queryset = Post.objects.order_by("-slug")
        serializer_class = Serializer
        pagination_class = Pages
"""
NINJA = """
    from ninja import Router, Schema
    from ninja.pagination import PageNumberPagination, paginate

    router = Router()

    class Row(Schema):
        id: int

    @router.get("/", response=list[Row])
    @paginate(PageNumberPagination, page_size=7)
    def posts(request):
        return Post.objects.order_by("-slug")
"""


@pytest.mark.parametrize("view", [DRF, NINJA], ids=["drf", "ninja"])
def test_a_librarys_cursor_keeps_the_order(view):
    def fetch(code, url):
        from django.test import RequestFactory
        from ninja.testing import TestClient

        if view is DRF:
            return code.Posts.as_view()(RequestFactory().get(url)).data
        client = vars(code).setdefault("client", TestClient(code.router))
        return client.get("/?" + url.partition("?")[2]).json()

    with running("django", pasted(project("django", view), "PGL201")) as live:
        live.run("app.seed.seed")
        found, url = [], "/"
        while url:
            data = live.run(fetch, live.module("app.code"), url).result
            assert len(data["results"]) == min(7, ROWS - len(found))
            found, url = found + [row["id"] for row in data["results"]], data["next"]
    assert found == ids("-slug")
    assert not has_code(project("django", view.replace("-slug", "pinned")), "PGL201")


def test_sql_has_no_seek_that_could_be_pasted():
    sql = "SELECT * FROM post WHERE topic = 1 ORDER BY id LIMIT 7 OFFSET ?"
    code = f"def page(conn, start):\n    conn.execute({sql!r}, [start])"
    assert not has_code(project("sql", code), "PGL201")


# PGL202

LOOPS = {
    "range": ("for start in range(0, {total}, 7):", "    batch = {batch}"),
    "while": (
        "start = 0",
        "while True:",
        "    batch = {batch}",
        "    if not batch:",
        "        break",
        "    start += 7",
    ),
}


def job(style, loop, order=("-score", "id")):
    save = {
        "select": "session.flush()",
        "query": "session.flush()",
        "tortoise": "await post.save()",
    }
    parts = {"total": counted(style, "posts"), "batch": loaded(style, "posts")}
    return with_main(
        style,
        [],
        f"posts = {ordered(style, order)}",
        "found = []",
        *(line.format(**parts) for line in loop),
        "    for post in batch:",
        "        found.append(post.id)",
        "        post.topic = 0",
        f"        {save.get(style, 'post.save()')}",
        "return found",
    )


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("loop", LOOPS)
def test_batches_see_every_row_in_order_while_the_filtered_column_changes(style, loop):
    orm, files = STYLES[style][0], job(style, LOOPS[loop])
    assert len(run_once(orm, files, "app.code.main").result) < ROWS // 2
    done = run_once(orm, pasted(files, "PGL202"), "app.code.main")
    assert done.result == ids("-score", "id", topic=1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("range(0, {total}", "range(7, {total}"),
        ("{total}", "min({total}, 500_000)"),
        ("{batch}", "{batch}\n        print(start)"),
    ],
)
def test_no_batches_are_shown_for_a_loop_that_needs_its_offset(old, new):
    assert has_code(job("django", LOOPS["range"]), "PGL202")
    assert not has_code(
        job("django", [line.replace(old, new) for line in LOOPS["range"]]), "PGL202"
    )


# PGL104


def totalled(style, result, total=None):
    lines = f"posts = {ordered(style, ['id'])}", f"page = {loaded(style, 'posts')}"
    lines += f"total = {total or counted(style, 'posts')}", f"return {result}"
    return with_main(style, ["start: int"], *lines, route=ROUTE)


def with_cap(files, cap):
    code = files["app/code.py"].replace("10_001", str(cap + 1)).replace("10_000", str(cap))
    return files | {"app/code.py": code}


@pytest.mark.parametrize(
    ("style", "total"),
    [
        *((style, None) for style in STYLES),
        ("select", "session.scalar(select(func.count(Post.id)).where(Post.topic == 1))"),
        (
            "select",
            "session.execute(select(func.count()).select_from(Post).filter_by(topic=1)).scalar()",
        ),
        ("query", "session.query(func.count(Post.id)).filter(Post.topic == 1).scalar() or 0"),
    ],
)
def test_a_capped_total_is_a_number_with_a_flag(style, total):
    files = pasted(totalled(style, "{'total': total, 'pages': (total + 6) // 7}", total), "PGL104")
    for cap, expected in ((20, (False, 20, 3)), (10, (True, 10, 2))):
        done = run_once(STYLES[style][0], with_cap(files, cap), "app.code.main", 0)
        assert tuple(done.result.values()) == expected
        assert "LIMIT" in done.sql[-1] and "ORDER BY" not in done.sql[-1]


def test_a_total_inside_a_statement_is_taken_before_it():
    files = with_main("django", [], "return {'posts': Post.objects.count()}", route=ROUTE)
    assert run_once("django", pasted(files, "PGL104"), "app.code.main").result == {
        "posts": ROWS,
        "posts_is_capped": False,
    }


@pytest.mark.parametrize("style", STYLES)
def test_a_total_that_is_only_compared_stops_past_the_page(style):
    files = pasted(totalled(style, "total > start + 7"), "PGL104")
    more = [run_once(STYLES[style][0], files, "app.code.main", n).result for n in (12, 13)]
    assert more == [True, False]


@pytest.mark.parametrize(
    "use",
    ["len(page) / total", "total - len(page)", "total == 5000", "limit_to(total)", "f(n=total)"],
)
def test_no_cap_is_shown_where_it_would_falsify_another_number(use):
    assert has_code(totalled("django", "{'total': total}"), "PGL104")
    assert not has_code(totalled("django", f"{{'total': total, 'other': {use}}}"), "PGL104")


def test_a_capped_total_in_sql():
    row = "conn.execute('select count(*) AS n FROM post;').fetchone()"
    view = f"{ROUTE}def main(conn):\n    total = {row}[0]\n    return {{'total': total}}"
    (finding,) = lint(project("sql", view), "PGL104")
    files = paste(project("sql", view), finding.fix.code.replace("10001", "10_001"))
    for cap, expected in ((100, (False, ROWS)), (10, (True, 10))):
        done = run_once("sql", with_cap(files, cap), "app.code.main")
        assert tuple(done.result.values()) == expected
        assert "LIMIT" in done.sql[-1]
    assert not has_code(project("sql", view.replace("()[0]", "()")), "PGL104")


@pytest.mark.parametrize(
    ("orm", "total"),
    [
        ("django", "Post.objects.count()"),
        ("sql", "conn.execute('SELECT COUNT(*) FROM post').fetchone()[0]"),
    ],
)
def test_no_cap_is_shown_for_a_total_that_callers_compute_with(orm, total):
    def files(result, use):
        return project(
            orm, f"def size(conn):\n    return {result}\n{ROUTE}def main(conn):\n    return {use}"
        )

    assert has_code(files("0", f"{{'posts': {total}}}"), "PGL104")
    assert not has_code(files(total, "size(conn) - 1"), "PGL104")
    assert not has_code(files(f"[], {total}", "size(conn)[1] - 1"), "PGL104")
    assert not has_code(files(f"{{'posts': {total}}}", "size(conn)['posts'] - 1"), "PGL104")


# PGL204


@pytest.mark.parametrize("style", ["django", "query", "peewee"])
def test_a_slice_with_its_total_moves_into_the_database(style):
    rows = f"rows = {STYLES[style][3].format(ordered(style, ['id']))}"
    result = "return [post.id for post in rows[start : start + 7]], len(rows)"
    files = pasted(with_main(style, ["start"], rows, result), "PGL204")
    done = run_once(STYLES[style][0], files, "app.code.main", 7)
    assert done.result == (ids("id", topic=1)[7:14], ROWS // 2)
    assert "LIMIT" in done.sql[0]


@pytest.mark.parametrize(
    "rows",
    [
        "[post for post in Post.objects.all() if post.pinned]",
        "sorted(Post.objects.all(), key=str)",
    ],
)
def test_no_slice_is_shown_for_rows_that_python_filters_or_sorts(rows):
    def files(rows):
        return with_main("django", ["start"], f"rows = {rows}", "return rows[start : start + 7]")

    assert has_code(files("list(Post.objects.all())"), "PGL204")
    assert not has_code(files(rows), "PGL204")


def test_a_paginator_gets_the_query_in_place_of_its_list():
    view = VIEWS["retries"].replace(
        'Post.objects.order_by("-score")', 'list(Post.objects.order_by("id"))'
    )
    with running("django", pasted(django_view(view), "PGL204")) as live:
        live.run("app.seed.seed")
        done = live.run(lambda: live.module("app.code").main(request(page=6)))
    assert done.result.content == b"36 37 38 39 40 |"
    assert "LIMIT" in done.sql[-1]


# PGL205


def test_no_cap_is_shown_where_a_request_without_a_size_gets_every_row():
    def files(rest):
        lines = (
            "size = request.GET.get('size', 20)",
            f"return Post.objects.all()[: int(size)]{rest}",
        )
        return with_main("django", ["request"], *lines)

    assert has_code(files(""), "PGL205")
    assert not has_code(files(" if size else list(Post.objects.all())"), "PGL205")


@pytest.mark.parametrize(
    "read", ["int(request.GET.get('size', 150))", "request.GET.get('size', 150); size = int(size)"]
)
def test_a_size_from_the_request_is_capped(read):
    lines = f"size = {read}", "return Post.objects.order_by('id')[:size]"
    with running("django", pasted(with_main("django", ["request"], *lines), "PGL205")) as live:
        main = live.module("app.code").main
        sizes = [main(request(size=size)).query.high_mark for size in (5, None, 9000)]
    assert sizes == [5, 150, 150]


@pytest.mark.parametrize(
    "declared", ["limit: int = 20", "limit: int", "limit: int = Query(20, ge=1)"]
)
def test_a_declared_size_gets_a_maximum(declared):
    route = f"from fastapi import Query\n{ROUTE}"
    files = with_main("django", [declared], "return Post.objects.all()[:limit]", route=route)
    with running("django", pasted(files, "PGL205")) as live:
        (parameter,) = live.module("app.code").app.openapi()["paths"]["/"]["get"]["parameters"]
    assert parameter["schema"]["maximum"] == 100
    assert parameter["schema"].get("default") == (20 if "20" in declared else None)


@pytest.mark.parametrize(
    ("old", "new", "option"),
    [
        ("page_size = 7", "page_size_query_param = 'size'", "max_page_size"),
        ("= Pages", "= pagination.LimitOffsetPagination", "max_limit"),
    ],
)
def test_a_pagination_class_gets_a_maximum(old, new, option):
    with running("django", pasted(project("django", DRF.replace(old, new)), "PGL205")) as live:
        assert getattr(live.module("app.code").Posts.pagination_class, option) == 100


def test_flasks_paginate_gets_a_maximum():
    view = f"{ROUTE}def main():\n    return Post.query.order_by(Post.id).paginate()"
    with running("sqlalchemy", pasted(project("flask", view), "PGL205")) as live:

        def size():
            from flask import current_app

            with current_app.test_request_context("/?per_page=5000"):
                return live.module("app.code").main().per_page

        assert live.run(size).result == 100


# PGL203


def test_a_tie_breaker_that_is_not_applied_is_shown_in_place():
    files = with_main("django", ["start"], "return [*Post.objects.order_by('score')[start:][:7]]")
    files["app/migrations/0002_fill.py"] = files.pop("app/code.py")
    (finding,) = lint(files, "PGL203")
    assert finding.fix.reason == "it is in a migration"
    changed = paste(files, finding.fix.code)["app/migrations/0002_fill.py"]
    assert "order_by('score', 'id')[start" in changed


# PGL113 and PGL207


@pytest.mark.parametrize("style", STYLES)
def test_the_total_counts_the_query_that_is_paged(style):
    whole = {
        "django": "Post.objects.count()",
        "select": "session.scalar(select(func.count(Post.id)))",
        "query": "session.query(Post).count()",
        "peewee": "Post.select().count()",
        "tortoise": "await Post.all().count()",
    }
    files = pasted(totalled(style, "{'total': total}", whole[style]), "PGL113")
    assert run_once(STYLES[style][0], files, "app.code.main", 0).result == {"total": ROWS // 2}


@pytest.mark.parametrize(
    ("orm", "rows"),
    [
        (
            "django",
            "Trap.objects.filter(catches__weight__gt=1, total=0).order_by('id')[start:][:2]",
        ),
        (
            "django",
            "Trap.objects.filter(catches__isnull=False, total=0).order_by('id')[start:][:2]",
        ),
        (
            "sqlalchemy",
            "session.query(Trap).join(Trap.catches).filter(Catch.weight > 1, Trap.total == 0)"
            ".order_by(Trap.id).offset(start).limit(2)",
        ),
    ],
)
def test_exists_gives_each_parent_once(orm, rows):
    code = f"def main({'session, ' * (orm != 'django')}start):\n    return [t.id for t in {rows}]"
    catches = [(trap, "moth", True, 2) for trap in (1, 1, 1, 3, 4)]

    def page(files):
        with running(orm, files) as live:
            stored_live.seed(live, [0, 0, 7, 0], catches)
            return live.run("app.code.main", 0).result

    files = stored_live.project(orm, code)
    assert set(page(files)) == {1}
    assert page(pasted(files, "PGL207")) == [1, 4]


# PGL103


@pytest.mark.parametrize("style", STYLES)
def test_a_count_takes_the_place_of_the_pages_length(style):
    files = pasted(totalled(style, "{'total': total}", "len(page)"), "PGL103")
    assert run_once(STYLES[style][0], files, "app.code.main", 0).result == {"total": ROWS // 2}
