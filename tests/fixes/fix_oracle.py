"""Composes programs at random, fixes them, and runs each on the real ORM before and after.

    python tests/fixes/fix_oracle.py 10000      # with tests/ on PYTHONPATH

Many programs share one project, so that they cost one analysis and one database.
"""

import inspect
import random
import sys
import warnings
from dataclasses import dataclass, field
from textwrap import indent

from fix_oracle_models import HITS, TEMPLATE_RELATIONS, TEMPLATES, VOCABULARIES
from live import fix, running

# Their fixes must keep a program's result.
RULES = "PGL101,PGL102,PGL105,PGL106,PGL111"
BATCH = 250
# The ways in which the query `{a}` comes to its use, beside another query `{b}` or a `{other}`.
ROUTES = (
    *("return {use:a}",) * 6,
    *("q = {a}\nreturn {use:q}",) * 3,
    *("q = {a}\nif flag:\n    q = q{step}\nreturn {use:q}",) * 3,
    "q = {a} if flag else {b}\nreturn {use:q}",
    "q = {a}\nif flag:\n    q = {other}\nreturn {use:q}",
    "q = {other} if flag else {a}\nreturn {use:q}",
    "q = {a}\nall = []\nfor _ in (1, 2):\n    all.append({use:q})\n    q = {other}\nreturn all",
    "q = {a}\ntry:\n    1 / flag\nexcept ZeroDivisionError:\n    q = {other}\nreturn {use:q}",
    "q = {a}\ndef swap():\n    nonlocal q\n    q = {other}\nif flag:\n    swap()\nreturn {use:q}",
    "q = {{True: {a}, False: {other}}}[flag]\nreturn {use:q}",
    "q = flag and {other} or {a}\nreturn {use:q}",
    "q = {a}\nanswer = {use:q}\nreturn answer, {use:q}",
    "return {call}({a})",
    "return {call}({a}), {call}({b})",
    "return {call}({a}), {call}({other})",
    "return [{per_row} for k in {kilns}]",
    "rows = {kilns}\nreturn [({per_row}, k.name) for k in rows], flag",
)
# An unsafe fix takes a value that can't be followed for a query, so only safe fixes meet this.
OUT_OF_SIGHT = "return {call}({a} if flag else getattr(Hits, '__call__')())"


def _program(vocabulary, name, pick, unsafe):
    """The program's files. Its function is `name` in app/`name`.py."""

    def query():
        steps = [pick(vocabulary.steps) for _ in range(pick((0, 1, 1, 1, 2, 2, 3)))]
        return pick(vocabulary.sources) + "".join(steps)

    class Use:
        def __format__(self, of):
            return pick(vocabulary.uses).replace("{q}", parts.get(of, of))

    head, waits = vocabulary.head.format(name=name), "await " * ("async" in vocabulary.head)
    given = vocabulary.head.partition("(")[2].removesuffix("):")
    parts = {"a": query(), "b": query(), "other": pick(("Hits()", "[1, 2]", "()", "None"))}
    parts |= {"per_row": pick(vocabulary.per_row), "kilns": pick(vocabulary.kilns)}
    route, files = pick(ROUTES if unsafe else (*ROUTES, OUT_OF_SIGHT)), {}
    if "django" in vocabulary.imports and not pick(range(10)):
        files[f"app/templates/{name}.html"] = pick(TEMPLATES).replace(
            "{r}", pick(TEMPLATE_RELATIONS)
        )
        route = (
            "pots = [Pot.objects.filter(id=n).first() for n in (1, 3, 4, 9)]\n"
            f"return [render_to_string('{name}.html', {{{{'pot': pot}}}}) for pot in pots]"
        )
    route = route.replace("{call}(", f"{waits}use_{name}({given}, ")
    code = (
        f"{head}\n{indent(route.format(use=Use(), step=pick(vocabulary.steps), **parts), '    ')}"
    )
    if f"use_{name}" in code:
        helper = vocabulary.head.format(name=f"use_{name}").replace("):", ", q):")
        code += f"\n\n\n{helper}\n    return {Use():q}"
    return files | {
        f"app/{name}.py": f"{vocabulary.imports}from app.hits import Hits\n\n\n{code}\n"
    }


def project(orm, seeds, unsafe):
    first = VOCABULARIES[orm][0]
    files = {"app/__init__.py": "", "app/hits.py": HITS}
    files |= {"app/models.py": first.models, "app/seed.py": first.seed}
    for seed in seeds:
        pick = random.Random(f"{orm} {seed}").choice
        files |= _program(pick(VOCABULARIES[orm]), f"p{seed}", pick, unsafe)
    return files


def _results(orm, files, names):
    """What each program gives with its flag on and off. Any exception is one result."""
    found = {}
    with running(orm, files) as live, warnings.catch_warnings(action="ignore"):
        live.run("app.seed.seed")
        for name in names:
            function = getattr(live.module(f"app.{name}"), name)
            assert "flag" in inspect.signature(function).parameters
            found[name] = []
            for flag in (True, False):
                try:
                    found[name].append(repr(live.run(function, flag=flag).result))
                except Exception:
                    found[name].append("raises")
    return found


@dataclass
class Outcome:
    programs: int = 0
    # Those that a fix edited and that run without raising, and those whose result it changed.
    fixed: int = 0
    broken: list = field(default_factory=list)


def trial(orm, seeds, unsafe, outcome=None):
    outcome, files = outcome or Outcome(), project(orm, seeds, unsafe)
    fixed = fix(files, RULES, unsafe).files
    edited = {path for path in files if files[path] != fixed[path]}
    names = sorted({path.rpartition("/")[2].partition(".")[0] for path in edited} - {"models"})
    # Only what was edited has to be imported and run.
    kept = [
        p
        for p in files
        if not (stem := p.rpartition("/")[2].partition(".")[0])[1:].isdigit() or stem in names
    ]
    before, after = (_results(orm, {p: one[p] for p in kept}, names) for one in (files, fixed))
    outcome.programs += len(seeds)
    for name in names:
        outcome.fixed += before[name] != ["raises"] * 2
        # An unsafe fix may mend a query that the database refused.
        pairs = zip(before[name], after[name], strict=True)
        if any(old != new and not (unsafe and old == "raises") for old, new in pairs):
            own = [path for path in edited if f"/{name}." in path]
            code = [
                one[path].rpartition("import Hits\n\n\n")[2]
                for path in own
                for one in (files, fixed)
            ]
            outcome.broken.append(
                f"{orm} {name}: {before[name]} -> {after[name]}\n" + "\n".join(code)
            )
    return outcome


def main(total, unsafe, first=0):
    failed = False
    for orm in VOCABULARIES:
        outcome, share = Outcome(), total // len(VOCABULARIES)
        for start in range(first, first + share, BATCH):
            trial(orm, range(start, min(start + BATCH, first + share)), unsafe, outcome)
        print(*outcome.broken, sep="\n")
        counts = f"{outcome.programs} programs, {outcome.fixed} fixed, {len(outcome.broken)} broken"
        print(f"{orm}: {counts}", flush=True)
        failed |= bool(outcome.broken)
    return failed


if __name__ == "__main__":
    numbers = [int(word) for word in sys.argv[1:] if word.isdigit()]
    sys.exit(main(numbers[0], "--unsafe-fixes" in sys.argv, *numbers[1:]))
