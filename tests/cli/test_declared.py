"""Paginators and request handlers that a project describes in its settings."""

import re
import tomllib
from pathlib import Path

import pytest
from marks import assert_marks, lint

from pagelint.project import declared
from pagelint.run import settings

MODELS = """
    from django.db import models

    class Post(models.Model):
        score = models.IntegerField()
"""
MANUAL = (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8")
PAGES = "PGL201,PGL203,PGL205"


def paginators(toml):
    return declared.paginators(tomllib.loads(toml)["tool"]["pagelint"]["paginators"])


def test_the_manuals_paginators():
    (example,) = re.findall(r"```toml\n(# page = .*?)```", MANUAL, re.DOTALL)
    code = """
    from acme import paging
    from acme.paging import Pager, paginate as take
    from app.models import Post

    def a(request):
        return take(Post.objects.order_by("score"), request.GET["p"])  # expect: PGL201, PGL203

    def b(request):
        size = request.GET["size"]  # expect: PGL205
        return paging.paginate(Post.objects.order_by("id"), 1, per_page=size)

    def c(request):
        pager = Pager(Post.objects.order_by("id"), 20)  # expect: PGL201
        return pager.page(request.GET["p"])

    def first(request):
        return Pager(Post.objects.order_by("id"), 20).page(1)
    """
    files = {"app/models.py": MODELS, "app/views.py": code}
    assert_marks(files, PAGES, paginators=paginators(example))
    assert lint(files, PAGES) == []


@pytest.mark.parametrize("definition", ["def cut(rows, n): ...", "class cut: ..."])
def test_a_paginator_of_the_projects_own_whose_code_shows_nothing(definition):
    toml = """
    [tool.pagelint.paginators.app.tools.cut]
    parameters = "rows, n"
    rows = "rows"
    page = "n"
    cursor_help = "Use {seek} instead"
    """
    code = """
    from app.models import Post
    from app.tools import cut

    def view(request):
        return cut(Post.objects.order_by("id"), request.GET["p"])
    """
    files = {"app/models.py": MODELS, "app/views.py": code, "app/tools.py": definition}
    (finding,) = lint(files, PAGES, paginators=paginators(toml))
    assert finding.help.startswith("Use {seek} instead")
    assert lint(files, PAGES) == []


@pytest.mark.parametrize(
    ("mark", "code"),
    [
        ("acme.rpc.endpoint", "@rpc.endpoint\ndef f(n): return {}"),
        ("acme.Api.endpoint", "api = Api()\n@api.endpoint('a')\ndef f(n): return {}"),
        ("app.views.api.endpoint", "api = make()\n@api.endpoint\ndef f(n): return {}"),
        ("app.views.exposed", "def exposed(f): return f\n@exposed\ndef f(n): return {}"),
        ("acme.Controller", "class A(Controller):\n def get(self, n): return {}"),
        ("app.views.Base", "class Base: ...\nclass A(Base):\n def show(self, n): return {}"),
    ],
)
def test_what_marks_a_handler(mark, code):
    head = "from acme import Api, Controller, rpc\nfrom app.models import Post\n"
    files = {"app/models.py": MODELS, "app/views.py": head + code.format("Post.objects.count()")}
    assert len(lint(files, "PGL104", handlers=declared.handlers([mark]))) == 1
    assert lint(files, "PGL104", handlers=("acme.other",)) == []


GOOD = 'parameters = ["q"]\nrows = "q"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('paginators = ["a.b"]', "`paginators` must be a table for each one"),
        ('paginators = { "a.b" = true }', "`a.b` in `paginators` must be a table"),
        ('handlers = "endpoint"', "`endpoint` in `handlers` must be the dotted name"),
        ("[tool.pagelint.paginators.paginate]\n" + GOOD, "`paginate` in `paginators` must be"),
        ("TABLE", "needs `rows`"),
        ('TABLE rows = "q"', 'has `rows = "q"`, which `parameters` does not list'),
        (
            f"TABLE {GOOD}sise = 'n'",
            'unknown key `sise` in `paginators."a.b"`; did you mean `size`',
        ),
        (f"TABLE {GOOD}size = 20", '`size` in `paginators."a.b"` must be a name, not 20'),
        (f"TABLE {GOOD}counts = 'no'", "must be true or false, not 'no'"),
        (f"TABLE {GOOD}returns = ['x']", 'must be "page" or "list" or "query"'),
        (f"TABLE {GOOD}methods = [1]", "must be a list of names"),
        (f"TABLE {GOOD}page = 'q'", "uses one parameter for two"),
        (f"TABLE {GOOD}from-request = 'size'", "needs `maximum`, or `capped = true`"),
        (f"TABLE {GOOD}in-tuple = true\nin_tuple = true", "`in-tuple` is set twice"),
    ],
)
def test_a_wrong_declaration_is_refused_with_its_cause(tmp_path, text, message):
    text = text.replace("TABLE", '[tool.pagelint.paginators."a.b"]\n')
    (tmp_path / "pyproject.toml").write_text(f"[tool.pagelint]\n{text}")
    with pytest.raises(settings.UsageError, match=re.escape(message)):
        settings.load(tmp_path)
