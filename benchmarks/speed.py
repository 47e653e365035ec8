"""Times pagelint on a real project, as CPU time against plain `flake8 -j1` in the same run.

    python benchmarks/speed.py [PROJECT] [--repeat N] [--view PATH] [--edits N] [--others]

PROJECT is a name in the corpus, a pin such as wagtail==8.0.1, or a folder, which is copied.
Plain flake8, djch and django-orm-lens get an environment of their own, without the plugin.
Exits 1 if a target is missed; the targets are set for pretix. Needs Linux.
"""

import argparse
import ast
import compileall
import itertools
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable
from contextlib import closing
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
MAX_SERVER_MEGABYTES = 500
EDITS = itertools.count()
FIELD = re.compile(
    rb"(?m)^    \w+(?:: .*)? = ([\w.]*(?:(?:Char|Boolean|Integer)Field|[cC]olumn))\("
)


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


def first_statement(data):
    """The first statement of some function that starts a line, if there is one."""
    for node in ast.walk(ast.parse(data)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first = node.body[0]
            if first.lineno > node.lineno and not hasattr(first, "decorator_list"):
                return first
    return None


def files_in(folder, name):
    """The modules of that name or in a package of that name, from the smallest to the largest."""
    files = (file.relative_to(folder) for file in folder.rglob("*.py"))
    found = [f for f in files if name in (f.stem, *f.parts) and "tests" not in f.parts]
    return sorted(found, key=lambda file: ((folder / file).stat().st_size, file))


def views_to_edit(folder):
    """The view module of median size, and the largest."""
    views = [f for f in files_in(folder, "views") if first_statement((folder / f).read_bytes())]
    if not views:
        sys.exit("the project has no module or package called views: name a file with --view")
    return [views[len(views) // 2], views[-1]]


def edited(data):
    """With a statement added to a function, which also moves every line below it."""
    statement = first_statement(data)
    if statement is None:
        sys.exit("the view has no function to edit")
    lines = data.splitlines(keepends=True)
    indent = lines[statement.lineno - 1][: statement.col_offset]
    lines.insert(statement.lineno - 1, indent + b"edited = %d\n" % next(EDITS))
    return b"".join(lines)


def commented(data):
    return b"# %d\n%s" % (next(EDITS), data)


def with_an_import(data):
    """Before the first import of a whole module, or else at the end."""
    at = re.search(rb"(?m)^import |\Z", data).start()
    return b"%s\nimport added_%d\n%s" % (data[:at], next(EDITS), data[at:])


def with_a_member(member, data):
    """In the class that has the most fields."""
    classes = re.split(rb"(?m)^(?=class )", data)
    largest = max(classes, key=lambda text: len(FIELD.findall(text)))
    found = FIELD.search(largest)
    line = member % {b"name": b"added_%d" % next(EDITS), b"kind": found[1]}
    return data.replace(largest, largest[: found.start()] + line + largest[found.start() :])


with_a_field = partial(with_a_member, b"    %(name)s = %(kind)s()\n")
with_a_method = partial(with_a_member, b"    def %(name)s(self):\n        return 1\n")


def change(file, how):
    file.write_bytes(how(file.read_bytes()))


class Editor:
    """Keeps one file open in `pagelint server`."""

    def __init__(self, folder, view):
        command = [sys.executable, "-m", "pagelint", "server"]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe)
        self.data, self.uri = (folder / view).read_bytes(), (folder / view).as_uri()
        self.send("initialize", {"rootUri": folder.as_uri(), "capabilities": {}}, id=0)
        self.send("initialized", {})
        document = {"uri": self.uri, "languageId": "python", "version": 0}
        self.send("textDocument/didOpen", {"textDocument": document | {"text": self.data.decode()}})
        self.wait_for(0)

    def send(self, method, params, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def wait_for(self, version):
        while line := self.process.stdout.readline():
            while self.process.stdout.readline().strip():
                pass
            message = json.loads(self.process.stdout.read(int(line.split()[1])))
            if message.get("method") == "window/showMessage":
                raise Failed(message["params"]["message"])
            if message.get("params", {}).get("version") == version:
                return
        raise Failed("the server has exited")

    def cpu(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def pause(self):
        """Until the server is idle, as it is between a user's bursts of typing."""
        before = None
        while before != (before := self.cpu()):
            time.sleep(1)

    def type(self):
        """What it costs from an edit to its diagnostics."""
        version, text = next(EDITS) + 1, edited(self.data).decode()
        document = {"uri": self.uri, "version": version}
        cpu, start = self.cpu(), time.perf_counter()
        self.send(
            "textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": text}]}
        )
        self.wait_for(version)
        wall, cpu = time.perf_counter() - start, self.cpu() - cpu
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return Cost(cpu, wall, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024)

    def close(self):
        self.process.stdin.close()
        self.process.wait()


def time_the_server(folder, view, plain, repeat, edits):
    """Print its rows, and say whether their targets are met."""
    row = Row("the server, from that edit to its diagnostics", [], plain)
    with closing(Editor(folder, view)) as editor:
        for _ in range(3 * repeat):
            editor.pause()
            row.costs.append(editor.type())
        show(row)
        peak = max(cost.megabytes for cost in (*row.costs, *(editor.type() for _ in range(edits))))
    ratio = row.median.wall / plain.median.wall
    print(f"\nThe server's wall time is {ratio:.3g} times plain flake8's on the file (target 3).")
    print(f"After {edits} more edits its peak is {peak:.0f} MB (target {MAX_SERVER_MEGABYTES}).")
    return ratio <= 3 and peak < MAX_SERVER_MEGABYTES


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


def compare(folder, views, repeat, edits, others):
    """Print the table, and say whether every target is met."""
    flake8 = [reference_tool(f"flake8=={version('flake8')}"), "--isolated", "-j1"]
    with_plugin = [sys.executable, "-m", "flake8", *flake8[1:]]
    if "pagelint" not in subprocess.check_output([*with_plugin, "--version"], text=True):
        sys.exit("flake8 does not see the plugin: install pagelint in this environment")
    forget = partial(shutil.rmtree, folder / ".pagelint_cache", ignore_errors=True)
    plain = Row("plain `flake8 -j1`", [*flake8, "."])
    cold = Row("cold, all default rules", PAGELINT, plain, 0.9, forget)
    rows = [plain, cold, Row("nothing changed", PAGELINT, plain, 0.015)]
    with_fields = [f for f in files_in(folder, "models") if FIELD.search((folder / f).read_bytes())]
    for models in with_fields[-1:]:
        for name, how, target in (
            ("a comment", commented, 0.06),
            ("a field", with_a_field, 0.2),
            ("a method", with_a_method, None),
            ("an import", with_an_import, None),
        ):
            before = partial(change, folder / models, how)
            rows.append(Row(f"{name} added to `{models}`", PAGELINT, plain, target, before))
    beside = folder / views[0].parent
    rows.append(
        Row("a new file", PAGELINT, plain, 0.06, lambda: (beside / f"new_{next(EDITS)}.py").touch())
    )
    # The targets are for the first view, so it comes last, next to the server's row.
    for view in reversed(views):
        before = partial(change, folder / view, edited)
        targets = (0.04, 6) if view == views[0] else (None, None)
        alone = Row("plain flake8 on that file", [*flake8, view])
        name = "flake8 with the plugin on that file, edited"
        rows += [Row(f"`{view}` edited", PAGELINT, plain, targets[0], before), alone]
        rows.append(Row(name, [*with_plugin, view], alone, targets[1], before))
    for pin, arguments in OTHERS.items() if others else ():
        try:
            rows.insert(1, Row(pin.replace("==", " "), [reference_tool(pin), *arguments], plain))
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
    met.append(time_the_server(folder, views[0], alone, repeat, edits))
    cores = len(os.sched_getaffinity(0))
    print(f"The cold run kept {cold.median.cpu / cold.median.wall:.1f} of {cores} cores busy.")
    return all(met)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("project", nargs="?", default="pretix", metavar="PROJECT")
    parser.add_argument("--repeat", type=int, default=3, help="take the median of so many runs")
    parser.add_argument("--view", type=Path, metavar="PATH", help="the file to edit, in PROJECT")
    parser.add_argument("--edits", type=int, default=1000, help="how many the server is sent")
    parser.add_argument("--others", action="store_true", help="also time two other linters")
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
            views = [view] if view else views_to_edit(folder)
            met = compare(folder, views, arguments.repeat, arguments.edits, arguments.others)
        except Failed as error:
            sys.exit(str(error))
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
