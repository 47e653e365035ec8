"""The edits that fixes are made of. `«»` marks the place in a sample."""

import ast

import pytest

from pagelint.fixes.draft import attempt
from pagelint.fixes.splice import splice
from pagelint.judge.evidence import Evidence
from pagelint.project.index import Index
from pagelint.project.knowledge import Knowledge
from pagelint.project.schema import Model, Schema
from pagelint.source.cache import Store
from pagelint.source.places import Span
from pagelint.source.sources import Sources

PATH = "app/code.py"


def edited(marked, build, more=None):
    """The text after the edits, or None if they are refused."""
    site = Span(PATH, marked.index("«"), marked.index("»") - 1)
    files = {PATH: marked.replace("«", "").replace("»", ""), "app/__init__.py": "", **(more or {})}
    sources = Sources({path: text.encode() for path, text in files.items()}, Store(None))
    schema = Schema()
    schema.add([Model("app/models.py::Topic", "Topic", "django")])
    evidence = Evidence(Index(sources), schema, {}, Knowledge(), None)
    fix = attempt(evidence, "safe", "", lambda draft: build(draft, site))
    return fix and splice(PATH, files[PATH].encode(), fix.edits).decode()


class Substitute(ast.NodeTransformer):
    def __init__(self, code):
        self.code = code

    def visit_Name(self, node):
        return ast.parse(self.code, mode="eval").body if node.id == "x" else node


@pytest.mark.parametrize(
    "place",
    [
        *("«x».y", "«x»()", "f(«x», 1)", "f(«x»)", "«x»[0]", "-«x»", "not «x»", "«x» ** 2"),
        *("1 - «x»", "«x» < 2", "a and «x»", "«x» or a", "«x» if a else b", "await «x»", "[*«x»]"),
        *("[a for a in «x»]", "[a for a in b if «x»]", "f(a=«x»)", "assert «x», 1", "(«x»).y"),
    ],
)
@pytest.mark.parametrize("code", ["a.b", "a + 1", "not a", "a is None", "a if b else c", "await a"])
def test_a_replacement_keeps_its_meaning(place, code):
    marked = f"async def f():\n    {place}\n"
    wanted = Substitute(code).visit(ast.parse(marked.replace("«", "").replace("»", "")))
    text = edited(marked, lambda draft, site: draft.replace(site, code))
    assert ast.dump(ast.parse(text)) == ast.dump(wanted)


@pytest.mark.parametrize(
    ("marked", "code"),
    [
        ("a = «f(  # why\n    1)»\n", "b"),
        ('a = f"{«x»}"\n', 'g("b")'),
        ('a = f"{«x»=}"\n', "b"),
        ("a = «x»\n", "b +"),
    ],
)
def test_a_replacement_that_would_lose_or_break_something_is_refused(marked, code):
    assert edited(marked, lambda draft, site: draft.replace(site, code)) is None


@pytest.mark.parametrize(
    ("marked", "wanted"),
    [
        ("n = «a.b()».c()\n", "n = a.b().x().c()\n"),
        ("n = f(«a or b»)\n", "n = f((a or b).x())\n"),
        ("n = (\n    «a\n    .b()»\n)\n", "n = (\n    a\n    .b()\n    .x()\n)\n"),
    ],
)
def test_append(marked, wanted):
    assert edited(marked, lambda draft, site: draft.append(site, ".x()")) == wanted


def test_statements_go_in_at_the_right_indent():
    def build(draft, site):
        name = draft.fresh(site, "n")
        draft.insert_before(site, f"{name} = 1")
        draft.insert_after(site, f"del {name}")

    text = edited("def f(n):\n\tif n:\n\t\tg(«n»)  # why\n", build)
    assert text == "def f(n):\n\tif n:\n\t\tn_2 = 1\n\t\tg(n)  # why\n\t\tdel n_2\n"
    assert edited("def f(n):\n    if n: g(«n»)\n", build) is None


@pytest.mark.parametrize(
    ("head", "wanted", "said"),
    [
        ("from django.db import models\n", None, "models.Count"),
        ("from django.db.models import Count as N\n", None, "N"),
        (
            "from django.db.models import Avg, Q\n",
            "from django.db.models import Avg, Count, Q\n",
            "",
        ),
        ('"""Doc."""\n', '"""Doc."""\nfrom django.db.models import Count\n\n\n', ""),
        (
            "import os\n\nfrom .models import Topic\n",
            "import os\n\nfrom django.db.models import Count\n\nfrom .models import Topic\n",
            "",
        ),
        (
            "from django.urls import path\n",
            "from django.db.models import Count\nfrom django.urls import path\n",
            "",
        ),
        (
            "from other import Count\n",
            "from django.db.models import Count as django_Count\nfrom other import Count\n",
            "django_Count",
        ),
    ],
)
def test_a_library_name_is_said_in_the_files_style(head, wanted, said):
    def build(draft, site):
        draft.replace(site, draft.library(site, "Count", "django.db.models"))

    body = "def f():\n    return {}\n"
    text = edited(head + body.format("«x»"), build)
    assert text == (wanted or head) + body.format(said or "Count")


MODELS = "class Forum:\n    pass\nclass Topic:\n    pass\n"
LOCAL = "def f():\n    from app.models import Topic\n\n    return Topic\n"


@pytest.mark.parametrize(
    ("head", "models", "wanted"),
    [
        ("from . import models\n", MODELS, "return models.Topic\n"),
        ("from .models import Forum\n", MODELS, "from .models import Forum, Topic\n"),
        # A file that loads no model may be imported before any can be.
        ("import os\n", MODELS, LOCAL),
        ("import os\n", "from app.code import f\n" + MODELS, LOCAL),
        ("if TYPE_CHECKING:\n    from app.models import Topic\n", MODELS, LOCAL),
    ],
)
def test_a_model_is_imported_where_that_is_sure_to_work(head, models, wanted):
    def build(draft, site):
        draft.replace(site, draft.project(site, "app/models.py::Topic"))

    assert wanted in edited(head + "def f():\n    return «x»\n", build, {"app/models.py": models})


@pytest.mark.parametrize(
    ("elsewhere", "wanted"),
    [
        ("", "site.apps.shop.models"),
        ("from shop.models import Forum\n", "shop.models"),
        ("from shop.forms import Form\n", "shop.models"),
        ("from apps.shop.models import Forum\n", "apps.shop.models"),
        ("from shop import Client\n", "site.apps.shop.models"),
    ],
)
def test_a_module_is_named_as_the_project_names_it(elsewhere, wanted):
    def build(draft, site):
        draft.replace(site, draft.project(site, "site/apps/shop/models.py::Topic"))

    files = {f"{folder}/__init__.py": "" for folder in ("site", "site/apps", "site/apps/shop")}
    files |= {"site/apps/shop/models.py": MODELS, "site/apps/shop/forms.py": "class Form: pass"}
    files |= {"site/urls.py": elsewhere}
    assert f"from {wanted} import Topic" in edited("def f():\n    return «x»\n", build, files)


def test_new_imports_stand_together():
    def build(draft, site):
        names = [draft.library(site, "A", "django.a"), draft.library(site, "B", "django.b")]
        draft.replace(site, " + ".join(names))

    text = edited("from . import models\ndef f():\n    return «x»\n", build)
    assert text.startswith("from django.a import A\nfrom django.b import B\n\nfrom . import models")
