"""Measures each rule's finding before and after its fix, on PostgreSQL with a million rows.

    python benchmarks/database.py postgresql://USER@HOST:PORT/postgres [CODE...]

The user must be allowed to create databases: the script makes two, and drops them. It rewrites
database.json and docs/page-depth.svg, from which `make docs` fills the rules' pages.
Needs the `test` and `bench` extras.
"""

import argparse
import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from string import Template
from textwrap import indent
from urllib.parse import urlsplit

import psycopg
from psycopg.conninfo import make_conninfo
from scenario import measure, seed

import pagelint

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE.parent / "tests"), str(HERE.parent / "tests" / "paging")]
from pasting import HEADER, paste  # noqa: E402

FIGURES = HERE / "database.json"
PLOT = HERE.parent / "docs" / "page-depth.svg"
TABLES = {f.stem: tomllib.loads(f.read_text()) for f in (HERE / "scenarios").glob("*.toml")}
PROJECT = TABLES.pop("project")
SCENARIOS = dict(sorted(item for table in TABLES.values() for item in table.items()))
# With one process and no compiling, a plan's rows and its time tell the same story.
SESSION = "-c max_parallel_workers_per_gather=0 -c jit=off"


@contextmanager
def database(server, template="template0"):
    """A new database's name, and how to connect to it."""
    name = f"pagelint_bench_{os.urandom(4).hex()}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        try:
            yield name, make_conninfo(server, dbname=name, options=SESSION)
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def project(scenario):
    hooks = [PROJECT["hooks"][name] for name in scenario.get("hooks", ())]
    models = Template(PROJECT["models"]).substitute(
        {slot: indent(scenario.get(slot, ""), "    ") for slot in ("forum", "topic")},
        models="\n\n".join([scenario.get("models", ""), *hooks]),
    )
    files = {"__init__": "", "models": models, "code": PROJECT["imports"] + scenario["code"]}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "app").mkdir()
        (folder / "pyproject.toml").touch()
        for name, text in files.items():
            (folder / "app" / f"{name}.py").write_text(text)
        yield folder


def apart(function, *arguments):
    """Django can be set up only once in a process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def apply_fix(code, scenario, folder):
    """Apply the rule's fix, or put the code that it shows in place. Gives the fix, if any."""
    findings = pagelint.check(folder, select=[code], cache=False)
    if [finding.code for finding in findings] != [code]:
        sys.exit(f"{code}: the scenario should have one finding, but has {findings}")
    fix = findings[0].fix
    if fix and fix.level != "shown":
        command = [sys.executable, "-m", "pagelint", "check", "--select", code, "--no-cache"]
        subprocess.run(
            [*command, "--fix", "--unsafe-fixes", folder], check=True, stdout=subprocess.DEVNULL
        )
        return fix
    if fix and HEADER.match(fix.code):
        files = {f"app/{file.name}": file.read_text() for file in (folder / "app").glob("*.py")}
        for path, text in paste(files, fix.code).items():
            (folder / path).write_text(text)
        return fix

    def place(match):
        return match[1] + match[2] + fix.code.strip().replace("\n", "\n" + match[1])

    with open(folder / "app" / "code.py", "a") as stream:
        stream.write("\n\n" + re.sub(r"(?m)^( *)(.*)\$shown", place, scenario.get("after", "")))
    return fix


def stated(code, scenario, server, seeded):
    """The rows examined that the finding states, once `pagelint sizes` has measured the tables."""
    with project(scenario) as folder, database(server, seeded) as (name, _):
        url = urlsplit(server)._replace(path=f"/{name}").geturl()
        command = [sys.executable, "-m", "pagelint", "sizes", url]
        subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL)
        (finding,) = pagelint.check(folder, select=[code], cache=False)
    return int(re.search(r"about ([0-9,]*[0-9])", finding.message)[1].replace(",", ""))


def check_results(code, scenario, before, after):
    """A faster run is worth nothing if it gives the wrong answer."""
    if "right" in scenario:
        sound = before["result"] != before["right"] and after["result"] == after["right"]
    else:
        sound = (before["result"] != after["result"]) == scenario.get("changes_result", False)
    if not sound:
        sys.exit(f"{code}: unexpected results\nbefore: {before}\nafter: {after}")


def run_scenario(code, server, seeded):
    scenario = SCENARIOS[code]
    with project(scenario) as folder:
        with database(server, seeded) as (_, dsn):
            before = apart(measure, folder, dsn, scenario, None)
        fix = apply_fix(code, scenario, folder)
        with database(server, seeded) as (_, dsn):
            after = apart(measure, folder, dsn, scenario, fix.code if fix else "")
    cure = "the shown code" if fix and fix.level == "shown" else fix and f"the {fix.level} fix"
    figure = {"scenario": scenario["about"], "cure": cure or "the change that the help describes"}
    for pair in zip(before, after, strict=True):
        check_results(code, scenario, *pair)
    for name, runs in (("before", before), ("after", after)):
        side = figure[name] = dict(runs[-1])
        right, result = side.pop("right"), side.pop("result")
        if not scenario.get("heap_fetches"):
            del side["heap_fetches"]
        if "right" in scenario:
            figure["right"], side["result"] = written(right), written(result)
        if "depths" in scenario:
            side["by_depth"] = {key: [run[key] for run in runs] for key in ("examined", "ms")}
    if scenario.get("stated"):
        figure["stated"] = stated(code, scenario, server, seeded)
        if not 0.5 <= figure["stated"] / figure["before"]["examined"] <= 2:
            sys.exit(f"{code}: the finding is off by more than a factor of two: {figure}")
    return figure


def written(value):
    return "NULL" if value is None else f"{value:,}" if isinstance(value, int) else value


def plot(figure, depths):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    canvas = Figure(figsize=(9, 3.6), layout="constrained")
    titles = {"examined": "Rows examined for a page of 50", "ms": "Time for that page, ms"}
    lines = (("before", "OFFSET", "#c2410c", "o"), ("after", "Seek", "#1d4ed8", "s"))
    for axes, (key, title) in zip(canvas.subplots(1, 2), titles.items(), strict=True):
        for side, label, colour, marker in lines:
            values = figure[side]["by_depth"][key]
            axes.plot(depths, values, color=colour, marker=marker, markersize=4, label=label)
        axes.set_xscale("symlog", linthresh=100, linscale=0.5)
        axes.set(yscale="log", title=title, xlabel="Rows before the page")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:,.10g}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "pagelint"}):
        canvas.savefig(PLOT, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("server", metavar="URL")
    parser.add_argument("codes", nargs="*", metavar="CODE", help="measure only these again")
    arguments = parser.parse_args()
    codes = [code.upper() for code in arguments.codes] or list(SCENARIOS)
    if unknown := set(codes) - set(SCENARIOS):
        parser.error(f"no scenario for {', '.join(sorted(unknown))}")
    figures = json.loads(FIGURES.read_text())
    with database(arguments.server) as (seeded, dsn):
        with project({"code": ""}) as folder:
            apart(seed, folder, dsn, PROJECT["seed"])
        for code in codes:
            figure = figures[code] = run_scenario(code, arguments.server, seeded)
            rows = (f' "{key}": {json.dumps(value)}' for key, value in sorted(figures.items()))
            FIGURES.write_text("{\n" + ",\n".join(rows) + "\n}\n")
            print(code, figure["before"], "->", figure["after"], flush=True)
            if "depths" in SCENARIOS[code]:
                plot(figure, SCENARIOS[code]["depths"])


if __name__ == "__main__":
    try:
        main()
    except psycopg.Error as error:
        sys.exit(f"error: {error}")
