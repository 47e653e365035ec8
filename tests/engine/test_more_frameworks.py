"""Pyramid, Litestar, the admins for SQLAlchemy, and decorators that may keep a result."""

import pytest
from engine_samples import COUNTS, django, sqlalchemy
from marks import assert_marks, lint

PAGE = "{% for a in rows %}{{ a.prizes.count() }}{% endfor %} {# expect: PGL101 #}"
ROWS = '{"rows": request.db.query(Author).all()}'


@pytest.mark.parametrize(
    "code",
    [
        f'@view_config(renderer="app:templates/page.jinja2")\ndef v(request): return {ROWS}',
        f'@view_config(renderer="page.jinja2")\ndef v(context, request): return {ROWS}',
        f'def v(request): return {ROWS}\ndef main(c): c.add_view(v, renderer="page.jinja2")',
        f'def v(request): return render_to_response("app:templates/page.jinja2", {ROWS})',
        f'@view_defaults(renderer="page.jinja2")\nclass V:\n @view_config()\n def v(self): return {ROWS}',  # noqa: E501
        f'def v(request): return Template(template_name="page.jinja2", context={ROWS})',
    ],
)
def test_what_a_view_returns_reaches_its_template(code):
    head = "from pyramid.view import view_config, view_defaults\nfrom app.models import Author\n"
    head += (
        "from pyramid.renderers import render_to_response\nfrom litestar.response import Template\n"
    )
    files = sqlalchemy("") | {"app/views.py": head + code, "app/templates/page.jinja2": PAGE}
    (finding,) = assert_marks(files, COUNTS)
    assert "each `Author`" in finding.message


def test_a_pyramid_view_handles_requests():
    code = """
    from pyramid.view import view_config

    {}
    def totals(request):
        return {{"authors": request.db.query(Author).count()}}
    """
    assert len(lint(sqlalchemy(code.format('@view_config(renderer="json")')), "PGL104")) == 1
    assert lint(sqlalchemy(code.format("")), "PGL104") == []


def test_flask_admins_columns():
    code = """
    from flask_admin.contrib.sqla import ModelView

    def won(view, context, author, name):
        return author.prizes.count()  # expect: PGL101

    def unused(view, context, author, name):
        return author.prizes.count()

    class Formatted(ModelView):
        column_list = ["name", "won"]
        column_formatters = {"won": won, "hidden": unused}

    class Computed(ModelView):
        column_list = ["name", "prize_total"]  # expect: PGL101

    def install(admin, session):
        admin.add_view(Formatted(Author, session))
        admin.add_view(Computed(Author, session))
    """
    assert_marks(sqlalchemy(code), COUNTS)


def test_sqladmins_columns():
    code = """
    from sqladmin import ModelView

    class Formatted(ModelView, model=Author):
        column_list = [Author.id]
        column_formatters = {Author.id: lambda m, a: m.prizes.count()}  # expect: PGL101

    class Plain(ModelView, model=Author):
        column_list = [Author.id]
        column_formatters_detail = {Author.id: lambda m, a: m.prizes.count()}
    """
    assert_marks(sqlalchemy(code), COUNTS)


DECORATORS = """
    import functools
    from django.core.cache import cache
    from django.views.decorators.cache import never_cache
    from acme import memorial_staff_only, memoize

    def cached_by_name_alone(function):
        def wrapper(*args):
            print("calling")
            return function(*args)
        return wrapper

    def remembered(function):
        def wrapper(*args):
            if (found := cache.get(args)) is None:
                found = function(*args)
                cache.set(args, found)
            return found
        return wrapper

    def small(function):
        return functools.lru_cache(8)(function)

    @{}
    def total(author):
        return author.books.count()

    def report():
        return [total(author) for author in Author.objects.all()]
"""


@pytest.mark.parametrize(
    ("decorator", "keeps"),
    [
        *((name, True) for name in ("functools.cache", "memoize(60)", "remembered", "small")),
        *((name, False) for name in ("memorial_staff_only", "never_cache", "cached_by_name_alone")),
    ],
)
def test_a_decorator_is_a_cache_by_what_it_does(decorator, keeps):
    found = lint(django(DECORATORS.format(decorator)), "PGL101")
    assert any(finding.level != "advice" for finding in found) != keeps
    assert lint(django(DECORATORS.replace("@{}", "")), "PGL101")
