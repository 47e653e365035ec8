"""Replays commits in which maintainers fixed a fault of pagelint's kinds: would it have been found?

    python benchmarks/history.py CLONES [--set first|second|counters] [--only TEXT]

CLONES holds a git clone of each project, as OWNER+NAME. Nothing in them is run.
A fix is found if, on the commit's parent, a finding with a fitting code stands on the faulty lines
or names them as a related place. The commits, codes and lines are model-labelled.
"""

import argparse
import csv
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from projects import CORPUS, checkout

from pagelint.rules import OPT_IN, all_rules


def read(path):
    with open(path, encoding="utf-8") as stream:
        return list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))


def spans(sites):
    """Reads `a.py:3-5,9 b.py:7`."""
    for site in sites.split():
        path, lines = site.split(":")
        for span in lines.split(","):
            first, _, last = span.partition("-")
            yield path, int(first), int(last or first)


def touches(finding, root, sites):
    return any(
        Path(place["filename"]) == root / path
        and place["location"]["row"] <= last
        and place["end_location"]["row"] >= first
        for place in (finding, *finding["related"])
        for path, first, last in spans(sites)
    )


def replay(clones, fix):
    """ "default", "found" (as advice, or by an opt-in rule) or "missed"."""
    root = checkout(clones, fix["repo"], fix["commit"] + "^")
    codes = [code for code in fix["codes"].split(",") if code in all_rules()]
    if not codes:
        return "missed"
    # Selected rules report at every level, so one run answers both questions.
    flags = ["--select", ",".join(codes), "--output-format", "json", "--exit-zero"]
    command = [sys.executable, "-m", "pagelint", "check", ".", *flags]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{done.stderr}\npagelint failed in {root}")
    found = [
        f for f in json.loads(done.stdout) if f["code"] in codes and touches(f, root, fix["sites"])
    ]
    if any(f["level"] != "advice" and f["code"] not in OPT_IN for f in found):
        return "default"
    return "found" if found else "missed"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clones", type=Path, metavar="CLONES")
    parser.add_argument("--set", choices=("first", "second", "counters"), help="default: all")
    parser.add_argument("--only", default="", metavar="TEXT", help="in OWNER/NAME@COMMIT")
    arguments = parser.parse_args()
    drifts = read(CORPUS / "counter_fixes.tsv")
    fixes = read(CORPUS / "fixes.tsv") + [fix | {"set": "counters"} for fix in drifts]
    results = {}
    for fix in fixes:
        name = f"{fix['repo']}@{fix['commit'][:10]}"
        if arguments.set in (None, fix["set"]) and arguments.only in name:
            outcome = replay(arguments.clones, fix)
            results.setdefault(fix["set"], Counter())[outcome] += 1
            if outcome != "default":
                word = "missed" if outcome == "missed" else "not by default"
                print(f"{word}: {name} {fix['codes']} {fix['sites']}  {fix['kind']}", flush=True)
    print("\n| Set | Fixes | Found | By a default run |\n|---|--:|--:|--:|")
    for name, counts in results.items():
        total, default = counts.total(), counts["default"]
        cells = (f"{n} ({n / total:.0%})" for n in (default + counts["found"], default))
        print(f"| {name} | {total} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
