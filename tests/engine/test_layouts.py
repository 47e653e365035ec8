"""Imports that no folder above the importing file explains, and those that lead nowhere."""

import os
from textwrap import dedent

import pytest
from engine_samples import COUNTS, DJANGO
from marks import lint

import pagelint
from pagelint.project.index import Index
from pagelint.project.unresolved import unresolved_imports
from pagelint.source.cache import Store
from pagelint.source.context import context_files
from pagelint.source.discovery import list_files
from pagelint.source.globs import Globs
from pagelint.source.sources import Sources

# Nothing here can be guessed from names: it takes the helper, and so the import.
HELPER = "from .models import Author\ndef total(a: Author):\n    return a.books.count()\n"
USE = "\ndef f(things):\n    return [total(a) for a in Author.objects.all()]\n"
IMPORTS = "from shop.models import Author\nfrom shop.helpers import total"


def shop(folder):
    return {
        f"{folder}/__init__.py": "",
        f"{folder}/models.py": DJANGO,
        f"{folder}/helpers.py": HELPER,
    }


def reported(files):
    return [f.location.path for f in lint(files, COUNTS)]


@pytest.mark.parametrize(
    "lines",
    [
        IMPORTS,
        "from shop import helpers, models\nAuthor, total = models.Author, helpers.total",
        "from shop.models import *\nfrom shop.helpers import *",
        "import shop.helpers\nfrom shop.models import Author\ntotal = shop.helpers.total",
    ],
)
@pytest.mark.parametrize("above", ["backend", "site/apps"])
def test_a_package_inside_another_may_be_on_the_path(above, lines):
    packages = {f"{above}/__init__.py": "", f"{above.partition('/')[0]}/__init__.py": ""}
    files = shop(f"{above}/shop") | packages
    assert reported(files | {"jobs.py": lines + USE}) == ["jobs.py"]
    assert reported(files | {"jobs.py": lines.replace("shop", "store") + USE}) == []


def test_a_namespace_package_in_two_folders():
    files = shop("core/acme/shop") | {"web/acme/site/__init__.py": ""}
    for lines in (
        IMPORTS.replace("shop", "acme.shop"),
        "from acme import shop\nAuthor, total = shop.models.Author, shop.helpers.total",
    ):
        assert reported(files | {"web/acme/site/jobs.py": lines + USE}) == ["web/acme/site/jobs.py"]


def test_a_module_that_wraps_a_library_is_not_taken_for_it():
    files = shop("site/shop") | {"site/__init__.py": ""}
    files["jobs.py"] = "from shop.models import Author\nfrom tally import total" + USE
    own = "def total(a):\n    return a.books.count()\n"
    assert reported(files | {"site/tally.py": own}) == ["jobs.py"]
    assert reported(files | {"site/tally.py": "import tally\n" + own}) == []


def warnings(files):
    sources = Sources({path: text.encode() for path, text in files.items()}, Store(None))
    return [(path, message) for path, _, message in unresolved_imports(Index(sources))]


def test_of_two_candidates_the_nearer_wins_and_a_tie_is_a_warning():
    files = shop("a/shop") | shop("b/shop") | {"a/__init__.py": "", "b/__init__.py": ""}
    files = {path: dedent(text) for path, text in files.items()}
    assert warnings(files | {"a/jobs.py": IMPORTS}) == []
    (path, message), _ = warnings(files | {"jobs.py": IMPORTS})
    assert path == "jobs.py"
    assert "`shop.models` may mean a/shop/models.py or b/shop/models.py" in message


@pytest.mark.parametrize(
    ("line", "warns"),
    [
        ("from shop.modles import Author", True),
        ("from .modles import Author", True),
        ("from shop.helpers import total", False),
        ("from requests.models import Response", False),
        ("from shop._version import version", False),
        ("from shop.tests.factories import Factory", False),
        ("try:\n    from .extra import *\nexcept ImportError:\n    pass", False),
    ],
)
def test_an_import_into_the_project_that_leads_nowhere(line, warns):
    files = {"shop/__init__.py": "", "shop/helpers.py": "", "shop/a.py": line, "shop/b.py": line}
    assert [path for path, _ in warnings(files)] == ["shop/a.py"] * warns


def test_a_library_that_shares_its_name_with_a_part_of_a_namespace_package():
    files = {"shop/packaging/__init__.py": "", "shop/email/__init__.py": ""}
    lines = "from packaging.tags import Tag\nfrom email.utils import quote\n"
    assert warnings(files | {"shop/a.py": lines + "import shop.email"}) == []
    assert len(warnings(files | {"shop/a.py": lines})) == 1


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(dedent(text))


def checked(folder):
    found = pagelint.check(folder, select=["PGL101", "PGL001"], cache=False)
    return [os.path.basename(f.location.path) for f in found]


@pytest.mark.parametrize(
    ("top", "member"),
    [
        ('[tool.uv.workspace]\nmembers = ["*"]', 'dependencies = ["Shop_Core>=1"]'),
        ("", '[tool.uv.sources]\ncore = { path = "../core" }'),
        ("", '[tool.poetry.dependencies]\ncore = { path = "../core", develop = true }'),
        ("", 'dependencies = ["core @ file:///${PROJECT_ROOT}/../core"]'),
    ],
)
def test_a_member_sees_the_member_that_it_depends_on(tmp_path, top, member):
    files = shop("core/src/shop") | {"web/jobs.py": IMPORTS + USE, "pyproject.toml": top}
    files["core/pyproject.toml"] = '[project]\nname = "shop-core"'
    files["core/src/shop/own.py"] = IMPORTS + USE
    write(tmp_path, files | {"web/pyproject.toml": '[project]\nname = "web"'})
    assert checked(tmp_path / "web") == []
    write(tmp_path, {"web/pyproject.toml": f'[project]\nname = "web"\n{member}'})
    assert checked(tmp_path / "web") == ["jobs.py"]


def test_of_a_dependency_only_what_is_imported_or_declares_something_is_read(tmp_path):
    files = shop("core/shop") | {"core/shop/views.py": "", "core/shop/signals.py": "@receiver"}
    files["web/pyproject.toml"] = '[tool.uv.sources]\ncore = { path = "../core" }'

    def read(code):
        write(tmp_path, files | {"web/jobs.py": code})
        listing = list_files(tmp_path / "web", Globs([]))
        return {os.path.basename(path) for path in context_files(tmp_path / "web", listing)}

    expected = {"__init__.py", "helpers.py", "models.py", "signals.py"}
    assert read("def f():\n    from shop import (\n        helpers,\n    )") == expected
    assert read("import json") == set()


@pytest.mark.parametrize(
    ("target", "links"),
    [
        ("site/common", {"shop": "common"}),
        ("elsewhere/common", {"shop": "../elsewhere/common"}),
        ("site/common", {f"shop/{n}.py": f"../common/{n}.py" for n in ("models", "helpers")}),
    ],
)
def test_linked_modules(tmp_path, target, links):
    write(tmp_path, shop(target) | {"site/pyproject.toml": "", "site/jobs.py": IMPORTS + USE})
    assert checked(tmp_path / "site") == []
    for link, to in links.items():
        (tmp_path / "site" / link).parent.mkdir(exist_ok=True)
        (tmp_path / "site" / link).symlink_to(to)
    assert checked(tmp_path / "site") == ["jobs.py"]
