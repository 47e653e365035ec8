"""The code that the pagination rules show is run on each ORM."""

import inspect
import re

import pytest
from live import running
from marks import lint
from paging_projects import RECORDS, ROWS, ids, project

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
        "{}.offset(start).limit(7)",
        "{}.all()",
    ),
    "peewee": (
        "peewee",
        "Post.select().where(Post.topic == 1)",
        "{}.offset(start).limit(7)",
        "list({})",
    ),
    "tortoise": ("tortoise", "Post.filter(topic=1)", "{}.offset(start).limit(7)", "(await {})"),
}
# An order, and the order of the seek that is shown for it.
ORDERS = [
    (["id"], ["id"]),
    (["-score"], ["-score", "-id"]),
    (["score", "slug", "id"], ["score", "slug"]),
    (["-pinned", "score"], ["-pinned", "score", "id"]),
    (["pinned", "score"], ["pinned", "score", "id"]),
    (["rank"], ["id"]),
]


def ordered(style, keys):
    orm, query = STYLES[style][:2]
    if orm in ("django", "tortoise"):
        return f"{query}.order_by({', '.join(map(repr, keys))})"
    columns = (f"Post.{key[1:]}.desc()" if key[0] == "-" else f"Post.{key}" for key in keys)
    return f"{query}.order_by({', '.join(columns)})"


def function(style, name, parameters, *lines):
    orm = STYLES[style][0]
    given = ", ".join(["session"] * (orm == "sqlalchemy") + parameters)
    body = "".join(f"    {line}\n" for line in lines)
    return f"{'async ' * (orm == 'tortoise')}def {name}({given}):\n{body}"


def shown(orm, code, select):
    (finding,) = lint(project(orm, code), select)
    assert finding.fix.level == "shown"
    return finding.fix.code


def run(style, code, *lines):
    orm = STYLES[style][0]
    with running(orm, project(orm, f"{code}\n{function(style, 'main', [], *lines)}")) as live:
        live.run("app.seed.seed")
        return live.run("app.code.main")


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("order", "sought"), ORDERS)
def test_a_seek_gives_every_row_once(style, order, sought):
    orm, _, page, listing = STYLES[style]
    query = ordered(style, order)
    code = shown(orm, function(style, "page", ["start"], f"return {page.format(query)}"), "PGL201")
    done = run(
        style,
        code,
        "found, after = [], None",
        f"while page := {listing.format(f'posts_after({query}, after)')}:",
        "    found += [post.id for post in page]",
        f"    after = {', '.join('page[-1].' + key.lstrip('-') for key in sought)}",
        "return found",
    )
    assert done.result == ids(*sought, topic=1)
    assert len(done.sql) == 4
    assert not any(re.search(r"OFFSET (?!\?)", sql) for sql in done.sql)
    assert lint(project(orm, code), "PGL2") == []


@pytest.mark.parametrize("style", STYLES)
def test_the_shown_index_can_be_declared(style):
    orm, _, page, _ = STYLES[style]
    body = f"return {page.format(ordered(style, ['-pinned', 'score']))}"
    index = shown(orm, function(style, "page", ["start"], body), "PGL201").rpartition("it: ")[2]
    assert re.findall('topic|pinned|score|(?<=[".])id', index) == ["topic", "pinned", "score", "id"]
    files = project(orm, "")
    files["app/models.py"] += {
        "django": f"    class Meta:\n        indexes = [{index}]\n",
        "tortoise": f"    class Meta:\n        from tortoise.indexes import Index\n        indexes = [{index}]\n",  # noqa: E501
        "sqlalchemy": f"from sqlalchemy import Index\n{index}\n",
        "peewee": f"{index}\n",
    }[orm]
    with running(orm, files) as live:
        assert live.run("app.seed.seed").sql


@pytest.mark.parametrize("style", STYLES)
def test_batches_see_every_row_while_the_filtered_column_changes(style):
    orm, query, page, listing = STYLES[style]
    loop = "for start in range(0, total, 7):", f"    print({listing.format(page.format(query))})"
    code = shown(orm, function(style, "job", ["total"], *loop), "PGL202")
    save = {"sqlalchemy": "session.flush()", "tortoise": "await post.save()"}.get(
        orm, "post.save()"
    )
    done = run(
        style,
        code,
        "found = []",
        f"{'async ' * (orm == 'tortoise')}for batch in posts_in_batches("
        f"{'session, ' * (style == 'select')}{query}):",
        "    for post in batch:",
        "        found.append(post.id)",
        "        post.topic = 0",
        f"        {save}",
        "return found",
    )
    assert done.result == ids("id", topic=1)


def counted(style, query):
    if style == "select":
        return f"session.scalar(select(func.count()).select_from({query}.subquery()))"
    return f"{'await ' * (style == 'tortoise')}{query}.count()"


def handler(style, result):
    _, query, page, listing = STYLES[style]
    lines = f"posts = {query}", f"page = {listing.format(page.format('posts'))}"
    lines += f"total = {counted(style, 'posts')}", f"return page, {result}"
    route = "from fastapi import FastAPI\napp = FastAPI()\n@app.get('/')\n"
    return route + function(style, "view", ["start: int"], *lines)


def call(style, name, *arguments):
    given = ", ".join(["session"] * (style == "select") + list(arguments))
    return f"{'await ' * (style == 'tortoise')}{name}({given})"


@pytest.mark.parametrize("style", STYLES)
def test_a_capped_total(style):
    code = shown(STYLES[style][0], handler(style, "total"), "PGL104")
    line = f"return {call(style, 'posts_total', ordered(style, ['score']))}"
    exact = run(style, code, line)
    assert exact.result == str(ROWS // 2)
    assert "LIMIT" in exact.sql[0] and "ORDER BY" not in exact.sql[0]
    assert run(style, code.replace("10_00", ""), line).result == "10,000+"


@pytest.mark.parametrize("style", STYLES)
def test_one_more_row_tells_whether_there_is_more(style):
    code = shown(STYLES[style][0], handler(style, "total > start + 7"), "PGL104")
    pages = [call(style, "page_and_more", ordered(style, ["id"]), start) for start in ("12", "13")]
    done = run(style, code, f"return [(len(page), more) for page, more in [{', '.join(pages)}]]")
    assert done.result == [(7, True), (7, False)]
    assert not any("COUNT" in sql.upper() for sql in done.sql)


@pytest.mark.parametrize("style", STYLES)
def test_the_shown_page_and_its_total(style):
    orm, query, page, listing = STYLES[style]
    whole = f"rows = sorted({listing.format(query)}, key=str)", "return rows[start : start + 7]"
    paged = f"rows = {listing.format(page.format(query))}", "return {'total': len(rows)}"
    setup = f"posts, start, size = {ordered(style, ['id'])}, 7, 7"
    for select, lines, total in (("PGL204", whole, "20"), ("PGL103", paged, "total")):
        code = shown(orm, function(style, "page", ["start"], *lines), select).split("\n")
        *imports, steps = "\n".join(code).split("\n\n")
        result = f"return [post.id for post in page], {total}"
        done = run(style, "".join(imports), setup, *steps.split("\n"), result)
        assert done.result == (ids("id", topic=1)[7:14], 20)


@pytest.mark.parametrize(("order", "sought"), ORDERS)
def test_a_seek_in_sql(order, sought):
    keys = ", ".join(f"{key[1:]} DESC" if key[0] == "-" else key for key in order)
    sql = f"SELECT * FROM post WHERE topic = 1 ORDER BY {keys} LIMIT 7 OFFSET ?"
    code = shown("sql", f"def page(conn, start):\n    conn.execute({sql!r}, [start])", "PGL201")
    first, following = re.findall("^SELECT.*", re.sub(r":(\w+)", r"%(\1)s", code), re.M)

    def walk(conn):
        conn.execute(code.rpartition("it: ")[2])
        found, page = [], conn.execute(first, {"topic": 1}).fetchall()
        while page:
            found += [row[0] for row in page]
            last = {f"last_{name}": value for name, value in RECORDS[found[-1] - 1].items()}
            page = conn.execute(following, {"topic": 1, **last}).fetchall()
        return found

    with running("sql", project("sql", "")) as live:
        live.run("app.seed.seed")
        assert live.run(walk).result == ids(*sought, topic=1)


def test_a_capped_total_in_sql():
    view = """
        from flask import Flask
        app = Flask(__name__)

        @app.route("/")
        def home(conn):
            return str(conn.execute("SELECT COUNT(*) FROM post").fetchone()[0])
    """
    sql = shown("sql", view, "PGL104").partition("\n")[0]
    with running("sql", project("sql", "")) as live:
        live.run("app.seed.seed")
        for text, total in ((sql, ROWS), (sql.replace("10001", "11"), 11)):
            assert (
                live.run(lambda conn, text=text: conn.execute(text).fetchone()[0]).result == total
            )


DRF = """
    from rest_framework import generics, pagination, serializers

    class Serializer(serializers.Serializer):
        id = serializers.IntegerField()

    class Pages(pagination.PageNumberPagination):
        page_size = 7

    class Posts(generics.ListAPIView):
        queryset = Post.objects.order_by({!r})
        serializer_class = Serializer
        pagination_class = Pages
"""


@pytest.mark.parametrize(("order", "sought"), [("-slug", "-slug"), ("pinned", "id")])
def test_drfs_cursor_class(order, sought):
    from django.test import RequestFactory

    view = inspect.cleandoc(DRF.format(order))
    code = shown("django", view, "PGL201")

    def walk(view):
        found, url = [], "/"
        while url:
            data = view(RequestFactory().get(url)).data
            found, url = found + [row["id"] for row in data["results"]], data["next"]
        return found

    files = project("django", f"{code}\n{view.replace('= Pages', '= PostCursor')}")
    with running("django", files) as live:
        live.run("app.seed.seed")
        found = live.run(walk, live.module("app.code").Posts.as_view()).result
    assert sorted(found) == ids("id")
    assert sought == "-slug" or found == ids(sought)
    assert lint(files, "PGL2") == []
