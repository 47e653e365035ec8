"""Lists the findings that differ between two revisions of pagelint on real projects.

    python benchmarks/compare.py OLD [NEW] [--clones FOLDER] [--only NAME...] [--default]

NEW is the working tree unless a revision is given. The projects are the pinned corpus, or each
folder in FOLDER. Exit status is 0 if the JSON is the same, and 1 if not.
"""

import argparse
import io
import json
import subprocess
import sys
import tarfile
from collections import Counter
from hashlib import sha256
from pathlib import Path

from projects import DOWNLOADS, download, pins

CHECKOUT = Path(__file__).resolve().parent.parent
# `python -m` would put the project, which is the working directory, on the import path.
START = (
    "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); "
    "runpy.run_module('pagelint', run_name='__main__')"
)


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=CHECKOUT, check=True, stdout=subprocess.PIPE)


def exported(revision):
    """A folder with the package as it is at a revision."""
    folder = DOWNLOADS / "revisions" / git("rev-parse", revision).stdout.decode().strip()
    if not folder.exists():
        with tarfile.open(fileobj=io.BytesIO(git("archive", revision, "pagelint").stdout)) as tar:
            tar.extractall(folder, filter="data")
    return folder


def findings(tree, project, flags):
    """The JSON findings of one tree. Those of a commit are kept, since a commit never changes."""
    kept = tree / f"{sha256(ascii((project, flags)).encode()).hexdigest()[:16]}.json"
    if tree != CHECKOUT and kept.exists():
        return json.loads(kept.read_text(encoding="utf-8"))
    command = [sys.executable, "-P", "-c", START, str(tree), "check", "--no-cache", *flags]
    done = subprocess.run(
        [*command, "--output-format=json"], cwd=project, capture_output=True, check=False
    )
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(f"pagelint failed on {project}:\n{done.stderr.decode()}")
    if tree != CHECKOUT:
        kept.write_bytes(done.stdout)
    return json.loads(done.stdout)


def differences(old, new, project, fields):
    """(mark, finding) for each finding that is gone (-), new (+) or changed (~)."""

    def by_place(found):
        return {
            (f["filename"], f["location"]["row"], f["location"]["column"], f["code"]): f
            for f in found
        }

    before, after = by_place(old), by_place(new)
    for key in sorted(before.keys() | after.keys()):
        path, row, _, code = key
        place = f"{code} {path.removeprefix(f'{project}/')}:{row}"
        if key not in after:
            yield "-", f"{place} {before[key]['message']}"
        elif key not in before:
            yield "+", f"{place} {after[key]['message']}"
        elif fields and (changed := [n for n in before[key] if before[key][n] != after[key][n]]):
            yield "~", f"{place} differs in {', '.join(changed)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("old", metavar="OLD")
    parser.add_argument("new", metavar="NEW", nargs="?")
    parser.add_argument("--clones", type=Path, metavar="FOLDER", help="a folder of projects")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="only these projects")
    parser.add_argument("--default", action="store_true", help="a default run, not every rule")
    parser.add_argument("--places", action="store_true", help="compare only codes and places")
    arguments = parser.parse_args()
    if arguments.clones:
        projects = {p.name: p.resolve() for p in sorted(arguments.clones.iterdir()) if p.is_dir()}
    else:
        projects = {name: download(name) for name in arguments.only or pins()}
    trees = exported(arguments.old), exported(arguments.new) if arguments.new else CHECKOUT
    flags = () if arguments.default else ("--select=PGL",)
    same = True
    for name in arguments.only or projects:
        old, new = (findings(tree, projects[name], flags) for tree in trees)
        found = list(differences(old, new, projects[name], not arguments.places))
        marks = Counter(mark for mark, _ in found)
        print(
            f"{name}: {len(old)} findings, then {len(new)}; "
            f"{marks['-']} gone, {marks['+']} new, {marks['~']} changed",
            flush=True,
        )
        for mark, text in found:
            print(f"  {mark} {text[:200]}")
        same &= not found
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
