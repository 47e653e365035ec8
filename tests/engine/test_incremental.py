"""An edit repeats only the flow that it can change, and leaves what a cold run would make."""

import ast
import random
from pathlib import Path
from textwrap import dedent

import pytest
from marks import codes, read_project

from pagelint.flow.python import functions
from pagelint.flow.roots import Piece, analyse_file
from pagelint.project.knowledge import Knowledge
from pagelint.run import following
from pagelint.run.job import Job
from pagelint.run.session import Session
from pagelint.source.cache import Store
from pagelint.source.sources import Sources

CASES = Path(__file__).parents[2] / "test_fixtures" / "cases"
MODELS, HELPERS, VIEWS, JOBS = (
    f"shop/{name}.py" for name in ("models", "helpers", "views", "jobs")
)
FILES = {
    MODELS: """
        from django.db import models

        class Author(models.Model):
            name = models.CharField(max_length=80)

            def total(self):
                return self.books.count()

            def label(self):
                return self.name

        class Book(models.Model):
            author = models.ForeignKey(Author, models.CASCADE, related_name="books")

        class Shelf(models.Model):
            place = models.IntegerField()
    """,
    HELPERS: """
        from shop.models import Author

        def authors():
            return Author.objects.all()

        def unused():
            return 1
    """,
    VIEWS: """
        from django.shortcuts import render
        from shop.helpers import authors

        def report(request):
            totals = [author.total() for author in authors()]
            return render(request, "shop/report.html", {"authors": authors(), "totals": totals})
    """,
    JOBS: """
        from shop.extras import every
        from shop.models import Author, Shelf

        def job():
            Shelf.objects.filter(place=1).count()
            every(Author.objects.all())
            return [(a.label(), a.stock()) for a in Author.objects.all()]
    """,
}
STOCK = "    def stock(self):\n        return self.books.count()\n\n    def label"
EVERY = "def every(rows):\n    return [row.books.count() for row in rows]\n"
TEMPLATE = "{% for author in authors %}{{ author.books.count }}{% endfor %}"


def traces(session, files, **options):
    job = Job({path: text.encode() for path, text in files.items()}, codes("PGL10"), **options)
    return session.evidence(job).traces, session.check(job)


@pytest.fixture
def followed(monkeypatch):
    paths, follow = [], following.analyse_file
    monkeypatch.setattr(
        following, "analyse_file", lambda m, p, r: paths.append(p) or follow(m, p, r)
    )
    return paths


@pytest.mark.parametrize("kept", ["in memory", "on disk"])
@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        (MODELS, "class Author", "# Comment\n\nclass Author", []),
        (MODELS, "(max_length=80)", "(\n        max_length = 80,\n    )", []),
        ("shop/new.py", "", "import os\n", ["shop/new.py"]),
        (HELPERS, "return 1", "return 2", [HELPERS]),
        (HELPERS, "def unused", "def added():\n    pass\n\ndef unused", [HELPERS]),
        (HELPERS, "import Author", "import Book, Author", [HELPERS]),
        (HELPERS, "import Author", "import Book as Author", [HELPERS, VIEWS]),
        (HELPERS, "import Author", "import Author\nfrom shop.jobs import *", [HELPERS, VIEWS]),
        (HELPERS, ".all()", ".prefetch_related('books')", [HELPERS, VIEWS]),
        (HELPERS, "def unused()", "def unused(x)", [HELPERS]),
        (HELPERS, "def authors()", "def authors(x=1)", [HELPERS, VIEWS]),
        (MODELS, "import models", "import models\nimport json", [MODELS]),
        (MODELS, "def total(self)", "def total(self, x=1)", [MODELS, VIEWS]),
        (MODELS, "self.books.count()", "0", [MODELS, VIEWS]),
        (MODELS, "    name =", "    born = models.IntegerField()\n    name =", [MODELS]),
        (MODELS, "IntegerField()", "IntegerField(unique=True)", [JOBS, MODELS]),
        (MODELS, "    def label", STOCK, [JOBS, MODELS]),
        (MODELS, "def label", "def spare(self):\n        pass\n\n    def label", [MODELS]),
        ("shop/extras.py", "", EVERY, ["shop/extras.py", JOBS]),
        ("shop/templates/shop/report.html", "", TEMPLATE, [VIEWS]),
    ],
)
def test_what_an_edit_repeats(path, old, new, expected, kept, followed, tmp_path):
    files = {path: dedent(text) for path, text in FILES.items()}
    session, options = Session(), {"cache_dir": tmp_path if kept == "on disk" else None}
    before = traces(session, files, **options)
    assert len(before[1].findings) == 1
    followed.clear()
    edited = files | {path: files.get(path, "").replace(old, new, 1)}
    warm = traces(Session() if kept == "on disk" else session, edited, **options)
    assert followed == expected
    assert warm == traces(Session(), edited)
    assert traces(session, files, **options) == before


@pytest.mark.parametrize("kept", ["in memory", "on disk"])
def test_only_the_definitions_that_read_an_edit_are_followed_again(kept, monkeypatch, tmp_path):
    files = {path: dedent(text) for path, text in FILES.items()}
    files[VIEWS] += "\ndef other(request):\n    return render(request, 'shop/report.html')\n"
    files["shop/templates/shop/report.html"] = TEMPLATE
    session, options = Session(), {"cache_dir": tmp_path if kept == "on disk" else None}
    traces(session, files, **options)
    # The files are numbered anew.
    files["shop/admin.py"] = ""
    traces(session, files, **options)
    ran, run_body = set(), functions.run_body
    monkeypatch.setattr(functions, "run_body", lambda f, i: ran.add(i.key) or run_body(f, i))
    files[HELPERS] = files[HELPERS].replace(".all()", ".prefetch_related('books')")
    warm = traces(Session() if kept == "on disk" else session, files, **options)
    assert f"{VIEWS}::report" in ran
    assert ran.isdisjoint({f"{VIEWS}::other", f"{HELPERS}::unused"})
    assert warm == traces(Session(), files)


def without_a_statement(chance, text):
    """With `pass` in the place of some statement of a function or class."""
    holders = (
        n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.FunctionDef | ast.ClassDef)
    )
    statements = [one for holder in holders for one in holder.body if one.lineno > holder.lineno]
    if not statements:
        return text
    one, lines = chance.choice(statements), text.split("\n")
    first = min(node.lineno for node in (one, *getattr(one, "decorator_list", ())))
    lines[first - 1 : one.end_lineno] = [" " * one.col_offset + "pass"]
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(8))
def test_traces_stay_those_of_a_cold_run(seed):
    chance, session = random.Random(seed), Session()
    cases = chance.sample(sorted(CASES.iterdir()), 3)
    original = {path: text for case in cases for path, text in read_project(case).items()}
    files = dict(original)
    assert traces(session, files)[0]
    for _ in range(10):
        path, draw = chance.choice(sorted(original)), chance.random()
        if path not in files or draw < 0.2:
            files[path] = original[path]
        elif draw < 0.3 or not path.endswith(".py"):
            del files[path]
        elif draw < 0.5:
            files[path] = f"# moved\n{files[path]}"
        else:
            files[path] = without_a_statement(chance, files[path])
        assert traces(session, files) == traces(Session(), files)


def test_summaries_of_unchanged_files_outlive_a_check(monkeypatch, tmp_path):
    files = {path: dedent(text) for path, text in FILES.items()}
    traces(Session(), files, cache_dir=tmp_path)
    session, ran, run_body = Session(), [], functions.run_body
    encoded = {path: text.encode() for path, text in files.items()}
    session.warm(Job(encoded, codes("PGL10"), cache_dir=tmp_path), [VIEWS])
    monkeypatch.setattr(functions, "run_body", lambda f, i: ran.append(i.key) or run_body(f, i))
    files[VIEWS] = files[VIEWS].replace("    totals =", "    x = 1\n    totals =")
    warm = traces(session, files)
    assert ran == [f"{VIEWS}::report"]
    assert warm == traces(Session(), files)


@pytest.mark.parametrize("seed", range(4))
def test_no_cache_hides_a_read(seed):
    """What a file's analysis reads must not depend on which files were analysed before it."""
    cases = random.Random(seed).sample(sorted(CASES.iterdir()), 5)
    files = {path: text.encode() for case in cases for path, text in read_project(case).items()}
    sources = Sources(files, Store(None))
    paths = [path for path in files if path.endswith(".py")]
    shared = following.Follower(sources, Knowledge(), True)
    for path in paths:
        shared(path)
    for path in paths:
        alone = following.Follower(sources, Knowledge(), True)(path)
        assert alone.reads & ~shared(path).reads == 0, path


TOTALS = """
from shop.models import Author, Book
AUTHORS, BOOKS = Author.objects.count(), Book.objects.count()
SOME = Author.objects.filter(name="").count()
def both():
    return AUTHORS + BOOKS
def some():
    return SOME
"""


@pytest.mark.parametrize("case", [None, *random.Random(0).sample(sorted(CASES.iterdir()), 8)])
def test_no_cache_hides_a_read_between_definitions(case):
    texts = read_project(case) if case else {MODELS: dedent(FILES[MODELS]), HELPERS: TOTALS}
    files = {path: text.encode() for path, text in texts.items()}
    sources = Sources(files, Store(None))

    def reads(follower, path, only=None):
        memo, found = follower.index.memo, {}

        def reuse(key, follow):
            piece, found[key], _ = memo.measure(follow if only in (None, key) else Piece)
            return piece

        with follower.recorder.start():
            analyse_file(follower.machine, path, reuse)
        return found

    shared = following.Follower(sources, Knowledge(), True)
    for path in [path for path in files if path.endswith(".py")]:
        together = reads(shared, path)
        for key in together:
            alone = reads(following.Follower(sources, Knowledge(), True), path, key)[key]
            assert alone & ~together[key] == 0, (path, key)


def test_an_interrupted_check_keeps_what_it_has_done(followed, tmp_path):
    def stop(stage, done, total):
        if (stage, done) == ("analysing", 3):
            raise KeyboardInterrupt

    files = {path: dedent(text) for path, text in FILES.items()}
    with pytest.raises(KeyboardInterrupt):
        traces(Session(), files, cache_dir=tmp_path, progress=stop)
    warm = traces(Session(), files, cache_dir=tmp_path)
    assert followed == sorted(files)
    assert warm == traces(Session(), files)
