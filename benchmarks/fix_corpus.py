"""Applies every fix to copies of real projects, and checks that nothing broke.

    python benchmarks/fix_corpus.py PROJECT... [--select CODES] [--safe-only] [--diffs FOLDER]

After the fixes, each changed file must compile, pyflakes must find no new undefined name, a second
run must change nothing, and no new finding may appear. Also prints the share of findings at each
fix level. The projects themselves are only read.
"""

import argparse
import ast
import difflib
import json
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

from pyflakes import checker, messages

LEVELS = ("safe", "unsafe", "shown", "none")
# Once a list is paged or counted in the database, these can see what was there all along.
UNCOVERED = {"PGL201": "PGL204", "PGL104": "PGL103"}


def check(folder, select, *flags):
    """The findings that remain, and what the fixer had to say."""
    command = [sys.executable, "-m", "pagelint", "check", ".", "--exit-zero", "--no-baseline"]
    command += ["--output-format", "json", *(["--select", select] if select else []), *flags]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"pagelint failed in {folder}:\n{done.stderr}")
    return json.loads(done.stdout), done.stderr.splitlines()


def contents(folder):
    files = (p for p in folder.rglob("*") if p.is_file() and ".pagelint_cache" not in p.parts)
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def undefined(path, data):
    with warnings.catch_warnings(action="ignore"):
        compile(data, path, "exec", dont_inherit=True)
        found = checker.Checker(ast.parse(data), path).messages
    kinds = (messages.UndefinedName, messages.UndefinedLocal, messages.ImportStarUsage)
    return {message.message_args[0] for message in found if isinstance(message, kinds)}


def level(finding):
    fix = finding["fix"]
    return "none" if fix is None else fix["applicability"]


def new_findings(before, after):
    """By file and rule, since lines move."""
    old, new = (Counter((f["filename"], f["code"]) for f in found) for found in (before, after))
    mended = old - new
    for (path, code), number in (new - old).items():
        if not any(fixed == UNCOVERED.get(code) for _, fixed in mended):
            yield f"{number} new {code} in {path}"


def try_project(source, folder, arguments):
    """The findings before the fixes, the files changed, and what went wrong."""
    shutil.copytree(source, folder, symlinks=True, ignore=shutil.ignore_patterns(".pagelint_cache"))
    flags = ["--fix"] if arguments.safe_only else ["--fix", "--unsafe-fixes"]
    old = contents(folder)
    before, _ = check(folder, arguments.select)
    after, said = check(folder, arguments.select, *flags)
    new = contents(folder)
    changed = sorted(path for path in new if new[path] != old.get(path))
    problems = [line for line in said if "not fixed" in line or "nothing was fixed" in line]
    problems += new_findings(before, after)
    for path in (path for path in changed if path.endswith(".py")):
        try:
            names = undefined(path, new[path]) - undefined(path, old[path])
            problems += [f"{path}: `{name}` is undefined" for name in sorted(names)]
        except SyntaxError as error:
            problems.append(f"{path} does not compile: {error}")
    check(folder, arguments.select, *flags)
    if contents(folder) != new:
        problems.append("a second run changed something")
    if arguments.diffs:
        arguments.diffs.mkdir(parents=True, exist_ok=True)
        with open(arguments.diffs / f"{source.name}.diff", "wb") as stream:
            for path in changed:
                sides = old[path].splitlines(True), new[path].splitlines(True)
                name = path.encode()
                stream.writelines(difflib.diff_bytes(difflib.unified_diff, *sides, name, name))
        (arguments.diffs / f"{source.name}.json").write_text(json.dumps(before, indent=1))
    return before, changed, problems


def print_levels(findings):
    print(f"\n{'rule':8}{'findings':>9}" + "".join(f"{name:>13}" for name in LEVELS))
    for code in [*sorted({finding["code"] for finding in findings}), "all"]:
        tally = Counter(level(f) for f in findings if code in (f["code"], "all"))
        total = tally.total()
        cells = (f"{tally[name]:>6} ({tally[name] / max(total, 1):>4.0%})" for name in LEVELS)
        print(f"{code:8}{total:>9}" + "".join(cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("projects", nargs="+", type=Path, metavar="PROJECT")
    parser.add_argument("--select", metavar="CODES", help="default: the default rules")
    parser.add_argument("--safe-only", action="store_true", help="leave out the unsafe fixes")
    parser.add_argument("--diffs", type=Path, metavar="FOLDER", help="keep diffs and findings")
    arguments = parser.parse_args()
    findings, failed = [], False
    for source in (project.resolve() for project in arguments.projects):
        with tempfile.TemporaryDirectory() as scratch:
            found, changed, problems = try_project(source, Path(scratch, source.name), arguments)
        print(f"{source.name}: {len(found)} findings, {len(changed)} files changed", flush=True)
        for problem in problems:
            print(f"  {problem}")
        findings += [finding for finding in found if finding["code"] != "PGL001"]
        failed = failed or bool(problems)
    print_levels(findings)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
