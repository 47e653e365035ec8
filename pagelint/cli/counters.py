"""`pagelint counters`. It imports the engine only once it runs, to keep `check` quick."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from difflib import get_close_matches
from typing import TYPE_CHECKING

from pagelint.cli.common import add_project_arguments, prepare_work
from pagelint.report.terminal import ProgressLine, shown_path, tell
from pagelint.run.plan import Options, Plan
from pagelint.run.session import Session
from pagelint.run.settings import UsageError
from pagelint.source.limits import with_room

if TYPE_CHECKING:
    from pagelint.judge.counters.model import Counter
    from pagelint.judge.evidence import Evidence

    Found = tuple[Plan, Evidence, Counter]

NAME = "counters"
HELP = "print each stored counter's checklist, or the code that recounts one"


def register(parser: ArgumentParser) -> None:
    add_project_arguments(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--output-format", choices=("text", "json"), help="(default: text)")
    add("--reconcile", metavar="MODEL.FIELD", help="print code that recounts this counter")
    parser.add_argument("--problems", action="store_true", help="show only the problems")
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> int:
    return with_room(lambda: _run(arguments))


def _run(arguments: Namespace) -> int:
    from pagelint.judge.counters.inference import counters
    from pagelint.report.counters import describe, lines, only_problems

    progress = ProgressLine()
    found: list[Found] = []
    for plan in prepare_work(arguments, arguments.paths, progress, Options()).plans:
        evidence = _evidence(plan, progress)
        found += [(plan, evidence, counter) for counter in counters(evidence)]
    if arguments.reconcile is not None:
        return _reconcile(_named(found, arguments.reconcile))
    described = [
        describe(evidence, counter, plan.root)
        for plan, evidence, counter in found
        if counter.site is None or counter.site.path in plan.targets
    ]
    if arguments.output_format == "json":
        print(json.dumps(only_problems(described) if arguments.problems else described, indent=2))
    else:
        print("\n".join(lines(described, checklists=not arguments.problems)))
    return 0


def _evidence(plan: Plan, progress: ProgressLine) -> Evidence:
    session, job = Session(), replace(plan.job, codes=frozenset(("PGL001",)))
    try:
        evidence = session.evidence(job)
        unread = [*plan.unopened, *session.check(job).findings]
    finally:
        progress.clear()
    reasons = {one.location.path: one.message for one in unread}
    for path, reason in sorted(reasons.items()):
        if not plan.ignores(path, "PGL001"):
            tell(f"warning: {shown_path(plan.root / path)} was not analysed: {reason}")
    return evidence


def _names(evidence: Evidence, counter: Counter) -> list[str]:
    model = evidence.schema[counter.model]
    column = model.fields[counter.field].column if counter.field in model.fields else counter.field
    return [counter.name, f"{model.app}.{counter.name}", f"{model.table}.{column}"]


def _named(found: list[Found], wanted: str) -> Found:
    word = wanted.strip().lower()
    matches = [one for one in found if word in map(str.lower, _names(*one[1:]))]
    if len(matches) > 1:
        listed = ", ".join(_names(*one[1:])[2] for one in matches)
        raise UsageError(f"`{wanted}` names several counters; give one of {listed}")
    if not matches:
        known = {counter.name.lower(): counter.name for _, _, counter in found}
        near = get_close_matches(word, known, 1)
        hint = f"did you mean `{known[near[0]]}`? " if near else ""
        raise UsageError(
            f"no counter `{wanted}` was found; {hint}`pagelint counters` lists them, "
            "and `counters` in `[tool.pagelint]` declares one"
        )
    return matches[0]


def _reconcile(found: Found) -> int:
    from pagelint.fixes.counters.definition import RefusedError, UnsettledError
    from pagelint.fixes.counters.reconcile import reconciliation
    from pagelint.report.counters import setting

    plan, evidence, counter = found
    try:
        print(reconciliation(evidence, counter, plan.root.name), end="")
    except RefusedError as refusal:
        tell(f"no reconciliation for `{counter.name}`: {refusal}")
        if isinstance(refusal, UnsettledError):
            tell("To settle what it counts, check this and put it in pyproject.toml:")
            print(*setting(evidence, counter), sep="\n", file=sys.stderr)
        return 1
    return 0
