"""Runs a small project, given as {path: text}, on a real ORM and a real database.

    with running("django", files) as live:       # imports it and creates its tables
        live.run("app.seed.seed")
        run = live.run("app.code.overview", 20)  # run.result, run.sql

    proof = prove("django", files, "app.code.overview", select="PGL101")
    assert proof.after.result == proof.before.result

The database is SQLite, or PostgreSQL when PAGELINT_TEST_POSTGRES holds a server's URL. Keep the
files in folders ("app/models.py"): for Django each folder is an app. What a function is given, and
what the project may declare for itself, is said by each ORM's module here.
"""

import importlib
import inspect
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from live import database
from live.database import ON_POSTGRES
from pagelint.run.fixing import fix_in_memory
from pagelint.run.plan import Options, prepare
from pagelint.run.review import review
from pagelint.run.settings import Selection, parse_codes

__all__ = ["ON_POSTGRES", "Fixed", "Proof", "Run", "fix", "prove", "run_once", "running"]

ORMS = ("django", "sqlalchemy", "peewee", "tortoise", "sql")
SEED = "app.seed.seed"
_NOT_QUERIES = ("BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE", "PRAGMA")


@dataclass
class Run:
    result: object
    # The statements sent, with their placeholders; transaction control is left out.
    sql: list[str]


class Live:
    def __init__(self, folder, files):
        self.folder = folder
        self.files = files
        self.packages = {path.partition("/")[0].removesuffix(".py") for path in files}
        self.sent = []
        self.call = None

    def module(self, name):
        return importlib.import_module(name)

    def load(self):
        """Import the project's files and give all that they define or import."""
        paths = [p for p in self.files if p.endswith(".py") and "migrations/" not in p]
        names = [path[:-3].removesuffix("/__init__").replace("/", ".") for path in paths]
        found = [value for name in names for value in vars(self.module(name)).values()]
        return list({id(value): value for value in found}.values())

    def owns(self, thing):
        return getattr(thing, "__module__", "").partition(".")[0] in self.packages

    def run(self, function, *args, **keywords):
        """Call a function, or the one of that dotted name, await it if need be, and commit."""
        if isinstance(function, str):
            module, _, name = function.rpartition(".")
            function = getattr(self.module(module), name)

        def invoke(**offered):
            """Parameters named like what the ORM offers get that; `args` fill the others."""
            wanted, rest = inspect.signature(function).parameters, list(args)
            leading = []
            for name, parameter in wanted.items():
                if parameter.kind is not parameter.POSITIONAL_OR_KEYWORD or name in keywords:
                    break
                if name not in offered and not rest:
                    break
                leading.append(offered.pop(name) if name in offered else rest.pop(0))
            named = {name: value for name, value in offered.items() if name in wanted}
            return function(*leading, *rest, **(named | keywords))

        self.sent.clear()
        result = self.call(invoke, inspect.iscoroutinefunction(function))
        return Run(result, [s for s in self.sent if not s.lstrip().startswith(_NOT_QUERIES)])


@contextmanager
def _written(files):
    with tempfile.TemporaryDirectory(prefix="pagelint-") as name:
        folder = Path(name).resolve()
        for path, text in {"pyproject.toml": "", **files}.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(dedent(text), encoding="utf-8")
        yield folder


def _forget(live):
    sys.path.remove(str(live.folder))
    for name in [name for name in sys.modules if name.partition(".")[0] in live.packages]:
        del sys.modules[name]


@contextmanager
def running(orm, files):
    """The project, imported, on an empty database. Only one can run at a time."""
    assert orm in ORMS, orm
    with _written(files) as folder, ExitStack() as cleanup:
        live = Live(folder, files)
        sys.path.insert(0, str(folder))
        cleanup.callback(_forget, live)
        database.empty()
        live.call = importlib.import_module(f"live.on_{orm}").start(live, cleanup)
        yield live


def run_once(orm, files, function, *args, seed=SEED, **keywords):
    """Seed a new database, unless `seed` is None, and run the function on it."""
    with running(orm, files) as live:
        if seed is not None:
            live.run(seed)
        return live.run(function, *args, **keywords)


@dataclass
class Fixed:
    files: dict[str, str]
    # What is reported before the fixes, and after them.
    findings: list
    remaining: list


def fix(files, select, unsafe=True):
    """The project after `pagelint check --fix`. Settings go in a "pyproject.toml" of `files`."""
    with _written(files) as folder:
        options = Options(Selection(parse_codes(f"{select},PGL001", "select")), cache=False)
        (plan,) = prepare([folder], options).plans
        outcome = fix_in_memory(plan, unsafe, to_disk=False)
        findings = review(plan).findings if outcome.changed else outcome.review.findings
    assert not outcome.problems, outcome.problems
    assert not [f for f in findings if f.code == "PGL001"], findings
    changed = {path: data.decode() for path, data in outcome.changed.items()}
    return Fixed(
        {p: dedent(t) for p, t in files.items()} | changed, findings, outcome.review.findings
    )


@dataclass
class Proof(Fixed):
    before: Run
    after: Run


def prove(orm, files, function, *args, select, unsafe=True, seed=SEED, **keywords):
    """Run the function, fix the project, and run it again on the same data.

    Some file must change. What the two runs must have in common is for the test to say.
    """
    fixed = fix(files, select, unsafe)
    assert fixed.files != {p: dedent(t) for p, t in files.items()}, fixed.findings
    before = run_once(orm, files, function, *args, seed=seed, **keywords)
    after = run_once(orm, fixed.files, function, *args, seed=seed, **keywords)
    return Proof(fixed.files, fixed.findings, fixed.remaining, before, after)
