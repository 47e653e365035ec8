"""An edit repeats only the rules and fixes that it can change, and gives a cold run's findings."""

import ast
import random
from pathlib import Path
from textwrap import dedent

import pytest
from marks import codes, read_project

from pagelint.project.knowledge import Knowledge
from pagelint.rules import EVERY_QUERY, all_rules
from pagelint.run import pipeline, verdict_cache
from pagelint.run.job import Job
from pagelint.run.session import Session
from pagelint.run.shift import Shift

FIXTURES = Path(__file__).parents[2] / "test_fixtures"
MODELS, VIEWS, JOBS, TOOLS = (f"shop/{name}.py" for name in ("models", "views", "jobs", "tools"))
FILES = {
    MODELS: """
        from django.db import models

        class Book(models.Model):
            title = models.CharField(max_length=80)
            added = models.DateTimeField(auto_now_add=True)

            def label(self):
                return self.title
    """,
    VIEWS: """
        from django.core.paginator import Paginator
        from shop.models import Book

        def other(request):
            return 1

        def books(request):
            return Paginator(Book.objects.order_by("title"), 20).page(request.GET["page"])
    """,
    JOBS: """
        from shop.models import Book

        def idle():
            return 1

        def any_left():
            return Book.objects.filter(title="").count() > 0
    """,
    TOOLS: """
        def tool(cursor):
            return "nothing"
    """,
}
TABLE = '"CREATE TABLE log (id integer primary key)"'
SCHEMA, TEST, TIES = "schema", "PGL106", "PGL203"


def checked(session, files, selected="PGL", **options):
    job = Job({path: text.encode() for path, text in files.items()}, codes(selected), **options)
    result = session.check(job)
    findings = session.with_fixes(result.findings)
    assert not session.failures
    return result, findings


@pytest.fixture
def ran(monkeypatch):
    found, check, declare = set(), pipeline._checked, verdict_cache.declare
    monkeypatch.setattr(pipeline, "_checked", lambda r, e: found.add(r.code) or check(r, e))
    monkeypatch.setattr(verdict_cache, "declare", lambda *a: found.add(SCHEMA) or declare(*a))
    return found


@pytest.mark.parametrize("kept", ["in memory", "on disk"])
@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        (MODELS, "class Book", "# Comment\n\nclass Book", set()),
        (VIEWS, "from django", "# Comment\nfrom django", set()),
        (VIEWS, "return 1", "x = 2\n    return x", set()),
        (JOBS, "return 1", "x = 2\n    return x", set()),
        (TOOLS, "nothing", "something", set()),
        (JOBS, "> 0", "> 0  # Comment", {TEST}),
        (JOBS, 'title=""', "title=''", {TEST}),
        (VIEWS, '"title"', '"title", "pk"', {TIES}),
        ("shop/new.py", "", "import os\n", {SCHEMA}),
        (TOOLS, '"nothing"', TABLE, {SCHEMA, TEST, TIES}),
        (MODELS, "max_length=80", "unique=True", {SCHEMA, TEST, TIES}),
    ],
)
def test_what_an_edit_repeats(path, old, new, expected, kept, ran, tmp_path):
    files = {path: dedent(text) for path, text in FILES.items()}
    job = Job({}, frozenset((TEST, TIES)), cache_dir=tmp_path if kept == "on disk" else None)

    def check(session, files, cache_dir=job.cache_dir):
        encoded = {path: text.encode() for path, text in files.items()}
        return session.check(Job(encoded, job.codes, cache_dir=cache_dir))

    session = Session()
    before = check(session, files)
    assert {finding.code for finding in before.findings} == {TEST, TIES}
    ran.clear()
    edited = files | {path: files.get(path, "").replace(old, new, 1)}
    warm = check(Session() if kept == "on disk" else session, edited)
    assert ran == expected
    assert warm == check(Session(), edited, None)
    assert check(session, files) == before


@pytest.mark.parametrize(("path", "expected"), [(TOOLS, set()), (JOBS, {TEST})])
def test_a_fix_is_kept_until_a_file_that_it_read_is_edited(path, expected, ran, tmp_path):
    files = {path: dedent(text) for path, text in FILES.items()}
    assert checked(Session(), files, TEST, cache_dir=tmp_path)[1][0].fix.edits
    ran.clear()
    files[path] = f"# Comment\n{files[path]}"
    warm = checked(Session(), files, TEST, cache_dir=tmp_path)
    assert ran == expected
    assert warm == checked(Session(), files, TEST)


@pytest.mark.parametrize(("old", "new", "expected"), [("1", "2", set()), ("1", "rows()", {TIES})])
def test_a_fix_that_looks_for_callers_is_kept_until_there_is_another(old, new, expected, ran):
    files, session = {path: dedent(text) for path, text in FILES.items()}, Session()
    files[VIEWS] = files[VIEWS].replace('Book.objects.order_by("title")', "rows()")
    files[VIEWS] += '\ndef rows():\n    return Book.objects.order_by("title")\n'
    files[TOOLS] = "def rows():\n    return 1\n"
    assert checked(session, files, TIES)[1][0].fix.edits
    files[TOOLS] = files[TOOLS].replace(old, new)
    ran.clear()
    warm = checked(session, files, TIES)
    assert ran == expected
    assert warm == checked(Session(), files, TIES)


def test_other_settings_repeat_the_rules(tmp_path):
    files = {path: dedent(text) for path, text in FILES.items()}
    small, large = Knowledge(bounded=("Book",)), Knowledge(growing=("Book",))
    before = checked(Session(), files, cache_dir=tmp_path, knowledge=small)
    warm = checked(Session(), files, cache_dir=tmp_path, knowledge=large)
    assert before != warm == checked(Session(), files, knowledge=large)


def test_an_interrupted_check_keeps_the_findings(ran):
    def stop(stage, done, total):
        if stage == "analysing":
            raise KeyboardInterrupt

    files, session = {path: dedent(text) for path, text in FILES.items()}, Session()
    checked(session, files, TEST)
    ran.clear()
    with pytest.raises(KeyboardInterrupt):
        checked(
            session,
            files | {TOOLS: FILES[TOOLS].replace(" " * 8, "").replace("no", "")},
            TEST,
            progress=stop,
        )
    warm = checked(session, files, TEST)
    assert ran == set()
    assert warm == checked(Session(), files, TEST)


def test_the_rules_that_need_every_query_are_listed():
    assert {code for code, rule in all_rules().items() if rule.every_query} == EVERY_QUERY


def test_only_ranges_of_untouched_lines_move():
    shift = Shift("a\nbb\nc\nd\ne", "new\na\nbb\n# c\nc\nD\ne")
    assert [shift.span(*one) for one in ((2, 4), (0, 4), (2, 6), (7, 8), (9, 10), (0, 0))] == [
        *((6, 8), (4, 8), None, None, (17, 18), (0, 0))
    ]
    assert shift.location(1, 1, 2, 3) == (2, 1, 3, 3)
    assert shift.location(2, 1, 3, 2) is shift.location(4, 1, 4, 2) is None


def edit(chance, text):
    """With one statement removed, repeated, moved, respelled or given a neighbour."""
    statements = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt)]
    if not statements:
        return text
    one, lines = chance.choice(statements), text.split("\n")
    first = min(node.lineno for node in (one, *getattr(one, "decorator_list", ()))) - 1
    own, indent = lines[first : one.end_lineno], " " * one.col_offset
    lines[first : one.end_lineno] = chance.choice(
        [
            [f"{indent}pass"],
            own * 2,
            ["# moved", "", *own],
            [f"{indent}added = 1", *own],
            [*own[:-1], f"{own[-1]}  # remark"],
            [own[0], "# inside", *own[1:]],
            [line.replace('"', "'").replace(", ", ",") for line in own],
            [f"{indent}if added:", *(f"    {line}" for line in own)],
        ]
    )
    try:
        ast.parse("\n".join(lines))
    except SyntaxError:
        return text
    return "\n".join(lines)


def next_version(chance, files, original):
    path, draw = chance.choice(sorted(original)), chance.random()
    if path not in files or draw < 0.1:
        return files | {path: original[path]}
    if draw < 0.17:
        return {other: text for other, text in files.items() if other != path}
    if not path.endswith(".py"):
        return files | {path: f"\n{files[path]}"}
    return files | {path: edit(chance, files[path])}


@pytest.mark.parametrize("seed", range(8))
def test_findings_and_fixes_stay_those_of_a_cold_run(seed, tmp_path):
    chance, session = random.Random(seed), Session()
    cases = chance.sample(sorted((FIXTURES / "cases").iterdir()), 3)
    files = original = {path: text for case in cases for path, text in read_project(case).items()}
    options = {"cache_dir": tmp_path} if seed % 2 else {}
    assert checked(session, files, **options)[1]
    for _ in range(10):
        files = next_version(chance, files, original)
        warm = checked(Session() if options else session, files, **options)
        assert warm == checked(Session(), files)
