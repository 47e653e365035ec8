"""Draws findings at random from real projects, for a reader to judge.

    python benchmarks/draw.py FOLDER [--findings 60] [--shown] [--seed 0] [-- FLAGS OF CHECK]

FOLDER holds a checkout of each project. The draw is from all their findings together, or with
--shown from those that have shown code. It prints what a user is told, as Markdown.
"""

import argparse
import json
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path


def findings(project, flags):
    command = [sys.executable, "-P", "-m", "pagelint", "check", "--output-format", "json", *flags]
    done = subprocess.run(command, cwd=project, stdout=subprocess.PIPE, text=True)
    if done.returncode not in (0, 1):
        sys.exit(f"pagelint failed on {project}")
    return [{**finding, "project": project.name} for finding in json.loads(done.stdout)]


def where(place):
    return f"{place['filename']}:{place['location']['row']}"


def describe(number, finding, with_code):
    yield f"## {number}. {finding['code']} at {where(finding)}\n"
    yield f"{finding['message']}\n"
    yield f"- {finding['level']}: {finding['reason']}"
    yield from (f"- {where(place)}: {place['message']}" for place in finding["related"][:8])
    yield f"- help: {finding['help']}"
    fix = finding["fix"]
    if fix and fix["edits"]:
        yield f"- fix, which the linter can apply ({fix['applicability']}): {fix['message']}"
    yield ""
    if with_code:
        yield f"{fix['message']}:\n\n```\n{fix['code'].rstrip()}\n```\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("flags", nargs="*")
    parser.add_argument("--findings", type=int, default=60)
    parser.add_argument("--shown", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_intermixed_args()
    projects = sorted(path for path in arguments.folder.iterdir() if path.is_dir())
    pool = [finding for project in projects for finding in findings(project, arguments.flags)]
    if arguments.shown:
        pool = [finding for finding in pool if finding["fix"] and finding["fix"]["code"]]
    for key in ("project", "code"):
        print(dict(sorted(Counter(finding[key] for finding in pool).items())), file=sys.stderr)
    drawn = random.Random(arguments.seed).sample(pool, min(arguments.findings, len(pool)))
    for number, finding in enumerate(sorted(drawn, key=where), 1):
        print("\n".join(describe(number, finding, arguments.shown)))


if __name__ == "__main__":
    main()
