"""Edits a copy of a project at random, and holds each warm check against one without a cache.

python tests/engine/edit_trial.py FOLDER [SEED [EDITS]]
"""

import difflib
import random
import sys
import tempfile
from pathlib import Path

from random_edits import Edit

from pagelint.report.machine import as_json
from pagelint.run.plan import Options, prepare
from pagelint.run.review import review
from pagelint.run.session import Session
from pagelint.run.settings import Selection
from pagelint.source.limits import own_process


def checked(folder, cache, session=None):
    """The JSON report and the warnings as lines, and the places that the findings name."""
    options = Options(Selection(level="advice"), cache=cache)
    reviews = [review(plan, session=session) for plan in prepare([folder], options).plans]
    lines = "\n".join(as_json(reviews)).split("\n")
    lines += [f"{w}" for one in reviews for w in (*one.warnings, *one.tainting)]
    places = {
        (place.path, place.row)
        for finding in (finding for one in reviews for finding in one.findings)
        for place in (
            finding.location,
            *(related.location for related in finding.related),
            *(step for route in finding.routes[:3] for step in route.steps),
        )
    }
    return lines, sorted(places)


def write(folder, before, after):
    for path in before.keys() - after.keys():
        (folder / path).unlink()
    for path, text in after.items() - before.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")


def trial(original, folder, seed, edits):
    """For each edit: what it was, whether it changed the report, and how warm differs from cold.

    One warm check starts from the cache on disk, as the command does, and one keeps its session,
    as the server does.
    """
    chance, session = random.Random(seed), Session()
    files = original = original | {"pyproject.toml": ""}
    write(folder, {}, files)
    report, places = checked(folder, True)
    checked(folder, False, session)
    for _ in range(edits):
        name, edited = Edit(chance, files, original, places).make()
        write(folder, files, edited)
        before, files = report, edited
        report, places = checked(folder, False)
        warm = {"disk": checked(folder, True), "session": checked(folder, False, session)}
        differences = [
            line
            for kind, (lines, _) in warm.items()
            for line in difflib.unified_diff(report, lines, "cold", kind, lineterm="")
        ]
        yield name, report != before, differences


def main(source, seed="0", edits="20"):
    own_process()
    job = prepare([source], Options(cache=False)).plans[0].job
    files = {p: data.decode(errors="replace") for p, data in job.files.items() if ".." not in p}
    with tempfile.TemporaryDirectory() as scratch:
        for name, matters, differences in trial(files, Path(scratch), int(seed), int(edits)):
            print(
                name,
                "(the report changes)" * matters,
                *differences,
                sep="\n" * bool(differences) or " ",
                flush=True,
            )
            if differences:
                return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
