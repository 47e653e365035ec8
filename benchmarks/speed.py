"""Times pagelint on a real project, as CPU time against plain `flake8 -j1` in the same run.

    python benchmarks/speed.py [PROJECT] [--repeat N] [--view PATH]

PROJECT is a name in the corpus, a pin such as wagtail==8.0.1, or a folder, which is copied.
Plain flake8, djch and django-orm-lens get an environment of their own, without the plugin.
Exits 1 if a target is missed; the targets are set for pretix. Needs Linux.
"""

import argparse
import ast
import compileall
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from projects import DOWNLOADS, download

import pagelint

PAGELINT = [sys.executable, "-m", "pagelint", "check", ".", "--output-format", "concise"]
OTHERS = {"djch==0.1.9": ["check"], "django-orm-lens==1.13.5": ["nplusone"]}
MAX_MEGABYTES = 400
EDITS = itertools.count()


class Cost(NamedTuple):
    cpu: float
    wall: float
    # Of the largest process.
    megabytes: float


class Failed(Exception):
    pass


def run(command, folder):
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        # This usage takes in the workers that the process waited for.
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        said = errors.read()
    if process.returncode not in (0, 1) or "Traceback" in said:
        raise Failed(f"{' '.join(map(str, command))} exited with {process.returncode}\n{said}")
    return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024)


def reference_tool(pin):
    """The command of a package, installed where pagelint is not."""
    folder = DOWNLOADS / f"tools-{sys.implementation.cache_tag}"
    if not (folder / "bin" / "pip").exists():
        venv.create(folder, with_pip=True, symlinks=True)
    install = [folder / "bin" / "pip", "install", "-qq", "--only-binary=:all:", pin]
    if subprocess.run(install, check=False).returncode:
        raise Failed(f"pip could not install {pin}")
    return folder / "bin" / pin.partition("==")[0]


def first_statement(file):
    """The first statement of some function that starts a line, if there is one."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first = node.body[0]
            if first.lineno > node.lineno and not hasattr(first, "decorator_list"):
                return first
    return None


def views_to_edit(folder):
    """The view module of median size, and the largest."""
    files = (file.relative_to(folder) for file in folder.rglob("*.py"))
    views = [f for f in files if "views" in (f.stem, *f.parts) and first_statement(folder / f)]
    views.sort(key=lambda view: ((folder / view).stat().st_size, view))
    if not views:
        sys.exit("the project has no module or package called views: name a file with --view")
    return [views[len(views) // 2], views[-1]]


def edit(file):
    """Add a statement to a function, which also moves every line below it."""
    statement = first_statement(file)
    if statement is None:
        sys.exit(f"{file.name} has no function to edit")
    lines = file.read_bytes().splitlines(keepends=True)
    indent = lines[statement.lineno - 1][: statement.col_offset]
    lines.insert(statement.lineno - 1, indent + b"edited = %d\n" % next(EDITS))
    file.write_bytes(b"".join(lines))


@dataclass
class Row:
    name: str
    command: list
    against: "Row | None" = None
    target: float | None = None
    before: Callable = lambda: None
    costs: list[Cost] = field(default_factory=list)

    @property
    def median(self):
        return Cost(*map(statistics.median, zip(*self.costs, strict=True)))


def show(row):
    cost = row.median
    ratio = cost.cpu / (row.against or row).median.cpu
    cells = [row.name, f"{ratio:.3g}", row.target or "", f"{cost.cpu:.2f}", f"{cost.wall:.2f}"]
    print("|", " | ".join(map(str, [*cells, f"{cost.megabytes:.0f}"])), "|")
    return row.target is None or ratio <= row.target


def compare(folder, views, repeat):
    """Print the table, and say whether every target is met."""
    flake8 = [reference_tool(f"flake8=={version('flake8')}"), "--isolated", "-j1"]
    with_plugin = [sys.executable, "-m", "flake8", *flake8[1:]]
    if "pagelint" not in subprocess.check_output([*with_plugin, "--version"], text=True):
        sys.exit("flake8 does not see the plugin: install pagelint in this environment")
    forget = partial(shutil.rmtree, folder / ".pagelint_cache", ignore_errors=True)
    plain = Row("plain `flake8 -j1`", [*flake8, "."])
    cold = Row("cold, all default rules", PAGELINT, plain, 1.0, forget)
    rows = [plain, cold, Row("warm, nothing changed", PAGELINT, plain, 0.02)]
    for view in views:
        change = partial(edit, folder / view)
        alone = Row("plain flake8 on that file", [*flake8, view])
        name = "flake8 with the plugin on that file, edited, warm"
        rows += [Row(f"warm, `{view}` edited", PAGELINT, plain, 0.08, change), alone]
        rows.append(Row(name, [*with_plugin, view], alone, 4, change))
    for pin, arguments in OTHERS.items():
        try:
            rows.append(Row(pin.replace("==", " "), [reference_tool(pin), *arguments], plain))
        except Failed as error:
            print(error, file=sys.stderr)
    # In rounds, so that a machine whose speed drifts slows every command alike.
    for _ in range(repeat):
        for row in rows:
            row.before()
            row.costs.append(run(row.command, folder))
    print("| Run | CPU against flake8 | Target | CPU s | Wall s | Peak MB a process |")
    print("|---|--:|--:|--:|--:|--:|")
    met = [*map(show, rows), cold.median.megabytes < MAX_MEGABYTES]
    cores = len(os.sched_getaffinity(0))
    print(f"\nThe cold run kept {cold.median.cpu / cold.median.wall:.1f} of {cores} cores busy.")
    return all(met)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("project", nargs="?", default="pretix", metavar="PROJECT")
    parser.add_argument("--repeat", type=int, default=3, help="take the median of so many runs")
    parser.add_argument("--view", type=Path, metavar="PATH", help="the file to edit, in PROJECT")
    arguments = parser.parse_args()
    source = Path(arguments.project)
    source = source if source.is_dir() else download(arguments.project)
    if arguments.repeat < 1:
        parser.error("--repeat is at least 1")
    view = arguments.view
    if view and (view.is_absolute() or ".." in view.parts or not (source / view).is_file()):
        parser.error(f"--view takes the path of a file from {source}")
    # As pip does for an installed package. A checkout may have no bytecode.
    compileall.compile_dir(Path(pagelint.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "project")
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns(".*"))
        (folder / "pyproject.toml").touch()
        try:
            met = compare(folder, [view] if view else views_to_edit(folder), arguments.repeat)
        except Failed as error:
            sys.exit(str(error))
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
