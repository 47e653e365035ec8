"""Lints code whose expected findings are marked in it.

`expect: PGL101` in a comment marks a line that must be reported, and `may: PGL101` one that may.
"""

import re
from textwrap import dedent

from pagelint.project.knowledge import Knowledge
from pagelint.rules import all_rules
from pagelint.run.analysis import analyse
from pagelint.run.job import Job

MARK = re.compile(r"(expect|may):\s*(PGL\d{3}(?:\s*,\s*PGL\d{3})*)")


def codes(select):
    prefixes = tuple(select.split(","))
    return frozenset(code for code in all_rules() if code.startswith(prefixes)) | {"PGL001"}


def lint(files, select="PGL", **knowledge):
    """The findings for {path: text}, or for one file's text."""
    files = {"app/code.py": files} if isinstance(files, str) else files
    encoded = {path: dedent(text).encode() for path, text in files.items()}
    return analyse(Job(encoded, codes(select), Knowledge(**knowledge)))


def marked(files, kind, selected):
    return {
        (path, row, code.strip())
        for path, text in files.items()
        for row, line in enumerate(text.split("\n"), 1)
        for word, listed in MARK.findall(line)
        for code in listed.split(",")
        if word == kind and code.strip() in selected
    }


def assert_marks(files, select="PGL", **knowledge):
    """The findings must be exactly those marked, each on the line where it starts."""
    files = {"app/code.py": files} if isinstance(files, str) else files
    findings = lint(files, select, **knowledge)
    found = {(f.location.path, f.location.row, f.code) for f in findings}
    expected, allowed = (marked(files, kind, codes(select)) for kind in ("expect", "may"))
    problems = [f"missed {site}" for site in sorted(expected - found)]
    problems += [
        f"false alarm {site}: {f.message}"
        for f in findings
        if (site := (f.location.path, f.location.row, f.code)) not in expected | allowed
    ]
    assert not problems, "\n".join(problems)
    return findings


def read_project(folder):
    files = (p for p in sorted(folder.rglob("*")) if p.suffix in (".py", ".html", ".j2"))
    return {p.relative_to(folder).as_posix(): p.read_text(encoding="utf-8") for p in files}
