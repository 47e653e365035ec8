"""Holds pagelint's findings on real projects against a model-labelled sample of their lines.

    python benchmarks/accuracy.py [PROJECT...] [--select CODES]

A true site must be a finding's place or a related place, and a trap must not be a finding's place.
Findings on unlabelled lines are not judged.
"""

import argparse
import csv
import sys
from collections import Counter
from pathlib import Path

from projects import CORPUS, download, pins

import pagelint

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from statements import first_line


def read_labels(project, prefixes):
    with open(CORPUS / "labels.tsv", encoding="utf-8") as stream:
        rows = list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))
    name = project.replace("-", "_")
    return [row for row in rows if row["project"] == name and row["code"].startswith(prefixes)]


def judge(project, prefixes):
    """Each of the project's labels, and whether pagelint agrees with it."""
    folder = download(project).resolve()
    findings = pagelint.check(folder, select=prefixes, cache=False)
    for label in read_labels(project, prefixes):
        file = folder / label["path"]
        text = file.read_text(encoding="utf-8")
        same = [finding for finding in findings if finding.code == label["code"]]
        places = [finding.location for finding in same]
        if label["verdict"] == "report":  # a shared helper's finding names its callers
            places += [related.location for finding in same for related in finding.related]
        reported = {first_line(file.name, text, at.row) for at in places if Path(at.path) == file}
        found = first_line(file.name, text, int(label["line"])) in reported
        yield label, found == (label["verdict"] == "report")


def share(right, total):
    return f"{right} of {total} ({right / total:.0%})" if total else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("projects", nargs="*", metavar="PROJECT", help=", ".join(pins()))
    parser.add_argument("--select", default="PGL", metavar="CODES", help="default: every rule")
    arguments = parser.parse_args()
    if unknown := set(arguments.projects) - set(pins()):
        parser.error(f"no labels for {', '.join(sorted(unknown))}; try {', '.join(pins())}")
    prefixes = tuple(code.strip().upper() for code in arguments.select.split(","))
    total, right = Counter(), Counter()
    for project in arguments.projects or pins():
        for label, agrees in judge(project, prefixes):
            for rule in (label["code"], "all"):
                total[rule, label["verdict"]] += 1
                right[rule, label["verdict"]] += agrees
            if not agrees:
                word = "missed" if label["verdict"] == "report" else "false alarm"
                print("{}: {project}/{path}:{line} {code}  {why}".format(word, **label), flush=True)
    print("\n| Rule | True sites found | Traps left alone |\n|---|---|---|")
    for rule in sorted({rule for rule, _ in total}):
        cells = (share(right[rule, kind], total[rule, kind]) for kind in ("report", "silent"))
        print(f"| {rule} | {' | '.join(cells)} |")


if __name__ == "__main__":
    try:
        main()
    except pagelint.UsageError as error:
        sys.exit(f"error: {error}")
