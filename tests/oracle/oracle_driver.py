"""Composes programs, runs them with few and with more rows, and compares with the findings."""

import random
from collections import Counter
from dataclasses import dataclass
from itertools import product
from textwrap import dedent, indent

from live import running
from marks import lint

CODES = "PGL101,PGL102,PGL109,PGL110"
_BATCH = 250


@dataclass(frozen=True)
class Use:
    """What is done with each `row`: in Python and, if it can be, as a template or a dotted path."""

    code: str
    template: str = ""
    path: str = ""


@dataclass(frozen=True)
class Context:
    """A module that defines `run`. In it ROWS is the query, and USE, PATH or PROPERTY the use."""

    code: str
    template: str = ""
    partial: str = ""

    def takes(self, use):
        text = self.code + self.template + self.partial
        return bool(("PATH" not in text or use.path) and ("SHOW" not in text or use.template))


def compose(spec, number):
    """That many different programs, the same ones each time."""
    every = [
        (chain, load, context, use)
        for chain, load, context, use in product(spec.CHAINS, spec.LOADS, spec.CONTEXTS, spec.USES)
        if context.takes(use)
    ]
    assert number <= len(every)
    return random.Random(1).sample(every, number)


def _files(spec, name, program):
    chain, load, context, use = program
    words = {
        "ROWS": chain.replace("LOAD", load),
        "USE": use.code,
        "PATH": use.path,
        "SHOW": use.template,
        "PROPERTY": f"use_{spec.USES.index(use)}",
        "NAME": name,
    }

    def fill(text):
        for word, value in words.items():
            text = text.replace(word, value)
        return dedent(text)

    files = {f"app/{name}.py": dedent(spec.IMPORTS) + fill(context.code)}
    for suffix, text in (("", context.template), ("_part", context.partial)):
        if text:
            files[f"app/templates/{name}{suffix}.html"] = fill(text)
    return files


def _models(spec):
    template = "@property\ndef use_{}(row):\n    return {}\n"
    properties = "\n".join(template.format(n, use.code) for n, use in enumerate(spec.USES))
    return dedent(spec.MODELS).replace("    PROPERTIES", indent(properties, "    "))


def _truth(few, more, lazy):
    grown = Counter(more) - Counter(few)
    # An eager load lists the rows' keys, so its text changes though it is still one query.
    repeated = [sql for sql in grown if more.count(sql) >= 6]
    counts = [sql for sql in more if "count(" in sql.lower()]
    codes = {
        "PGL101" if sql in counts else "PGL110" if sql in lazy else "PGL109" for sql in repeated
    }
    return codes | {"PGL102" for sql in counts if "ORDER BY" in sql}


def disagreements(spec, number):
    programs = {f"p{n}": program for n, program in enumerate(compose(spec, number))}
    names, seen, wrong = list(programs), Counter(), []
    for start in range(0, len(names), _BATCH):
        batch = {name: _files(spec, name, programs[name]) for name in names[start : start + _BATCH]}
        files = {"app/__init__.py": "", "app/models.py": _models(spec), "app/seed.py": spec.SEED}
        files |= {path: text for own in batch.values() for path, text in own.items()}
        with running(spec.ORM, files) as live:
            live.run("app.seed.add", 2)
            lazy = set(live.run("app.seed.lazy_loads").sql)
            few = {name: live.run(f"app.{name}.run").sql for name in batch}
            live.run("app.seed.add", 4)
            more = {name: live.run(f"app.{name}.run").sql for name in batch}
        findings = lint(files, CODES)
        lines = files["app/models.py"].split("\n")
        for name, own in batch.items():
            found = {f.code for f in findings if f.location.path in own}
            # A fault in a property stands there, whoever calls it.
            used = "".join(own.values())
            found |= {
                f.code
                for f in findings
                if f.location.path == "app/models.py"
                and f"use_{spec.USES.index(programs[name][3])}" in used
                and lines[f.location.row - 1].strip() == f"return {programs[name][3].code}"
            }
            truth = _truth(few[name], more[name], lazy)
            seen.update(truth or {"nothing"})
            if found != truth:
                wrong.append(f"reported {sorted(found)}, ran {sorted(truth)}: {programs[name]}")
    return wrong, seen
