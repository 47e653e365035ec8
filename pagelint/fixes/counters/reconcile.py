"""Writes the program that recounts a counter."""

from __future__ import annotations

import keyword
from collections.abc import Iterator
from textwrap import indent
from typing import TYPE_CHECKING

from pagelint.fixes.counters.definition import (
    Program,
    Recount,
    RefusedError,
    UnsettledError,
    constant,
)
from pagelint.fixes.dialects import dialect_of
from pagelint.flow.values.query import Condition
from pagelint.judge.counters.definitions import doubt
from pagelint.judge.counters.model import Counter, Definition
from pagelint.project.layout import Layout
from pagelint.project.schema import Model

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_OPERATORS = ("=", "!=", "<", "<=", ">", ">=", "null")
# What the program imports for itself, which no model may hide.
_TAKEN = ("Count", "Sum", "Q", "QuerySet", "COUNTER", "select", "update", "func", "fn", "rows")
_PROGRAM = '''\
"""Recounts a stored counter. It also serves as the counter's backfill.

    {usage}
"""

{imports}

COUNTER = {name!r}
{loaded}

{helpers}{define} _batch({context}last, size):
{batch}


{define} _locked({context}ids):
{locked}


{define} _actual({context}ids):
{actual}


{define} _drifted({context}stored):
    actual = {wait}_actual({context}list(stored)) if stored else {{}}
    numbers = [(key, old, actual.get(key) or 0) for key, old in stored.items()]
    return [(key, old, new) for key, old, new in numbers if old != new]


{define} _correct({context}ids):
    # Counted again with the parents locked, so that no bump made meanwhile is lost.
{correct}
    return drifted


{define} reconcile({context}batch_size=500, pause=0.1, sample=1.0, dry_run=False):
    """Check the parents in batches, `pause` seconds apart, and store the true numbers.

    `sample` is the share of the parents to check. A `dry_run` only reports.
    """
    report = dict(checked=0, wrong=0, negative=0, null=0, too_high=0, too_low=0, examples=[])
    last = None
    while stored := {wait}_batch({context}last, batch_size):
        last = list(stored)[-1]
        stored = {{key: old for key, old in stored.items() if random.random() < sample}}
        drifted = {wait}_drifted({context}stored)
        if drifted and not dry_run:
            drifted = {wait}_correct({context}[key for key, _, _ in drifted])
{commit}        report["checked"] += len(stored)
        for key, old, new in drifted:
            report["wrong"] += 1
            report["null"] += old is None
            report["negative"] += old is not None and old < 0
            report["too_high"] += max((old or 0) - new, 0)
            report["too_low"] += max(new - (old or 0), 0)
            if len(report["examples"]) < 10:
                report["examples"].append({{"key": key, "stored": old, "actual": new}})
        {sleep}(pause)
    print(COUNTER, "(dry run)" if dry_run else "(corrected)", report)
    return report
'''


def reconciliation(evidence: Evidence, counter: Counter, root_name: str) -> str:
    """Raises `RefusedError` unless the counter's definition is certain."""
    definition = _certain(evidence, counter)
    parent, child = evidence.schema[counter.model], evidence.schema[definition.child]
    names: dict[str, str] = {}
    imports: set[str] = set()
    loaded: list[str] = []
    dialect = dialect_of(parent.orm if child.orm in (parent.orm, "") else "sql").counters
    if definition.link == "path" and not dialect.follows_paths:
        raise RefusedError(
            "its rows are more than one relation away, which only Django's code follows"
        )
    registry = dialect.registry

    def name(model: Model) -> str:
        if model.key not in names:
            path, _, qualname = model.key.partition("::")
            alias = model.name
            while alias in (*names.values(), *_TAKEN):
                alias += "_"
            names[model.key] = alias
            if qualname == model.name and not model.abstract:
                module = _module(evidence.index.layout, path, root_name)
                renamed = f" as {alias}" * (alias != qualname)
                imports.add(f"from {module} import {qualname}{renamed}")
            elif registry and not model.abstract and model.app:
                # A factory makes it from an abstract class, so only the ORM's registry has it.
                source, call = registry
                imports.add(source)
                loaded.append(f"{alias} = {call}({model.app!r}, {model.name!r})\n")
            else:
                raise RefusedError(f"no class for `{model.name}` is in sight")
        return names[model.key]

    recount = Recount(parent, counter.field, child, definition, evidence.knowledge.dialect, name)
    program = dialect.program(recount)
    return _program(program, counter.name, sorted(imports), "".join(loaded))


def _certain(evidence: Evidence, counter: Counter) -> Definition:
    definition, parent = counter.definition, evidence.schema[counter.model]
    if definition is None:
        raise UnsettledError("it is a tally: no rows are seen to stand behind it")
    if why := doubt(counter, definition):
        raise UnsettledError(why)
    if counter.field not in parent.fields:
        raise RefusedError("its column is not in sight")
    if len(parent.primary_key) != 1:
        raise RefusedError(f"`{parent.name}` has no one-column primary key to walk in batches")
    for condition, negated in _comparisons(definition.conditions, False):
        *path, last = condition.column.split(".")
        passed = evidence.schema.follow(definition.child, ".".join(path)) if path else []
        field = evidence.schema[passed[-1].target if passed else definition.child].fields.get(last)
        if field is None or len(passed) < len(path) or any(step.many for step in passed):
            raise UnsettledError(f"its condition on `{condition.column}` is not on a plain column")
        if condition.op not in _OPERATORS:
            raise UnsettledError(f"its condition on `{condition.column}` is not a plain comparison")
        # Python, and Django's `exclude`, take NULL for "not that"; SQL takes it for neither.
        denies = negated or condition.op == "!=" or constant(condition) is False
        as_in_sql = counter.recounts and (
            not dialect_of(parent.orm).counters.negation_keeps_null
            or constant(condition) is not False
        )
        if (
            field.null
            and condition.op != "null"
            and denies
            and not (as_in_sql or definition.settled)
        ):
            raise UnsettledError(f"the code does not show whether a NULL `{last}` is counted")
    return definition


def _comparisons(
    conditions: tuple[Condition, ...], negated: bool
) -> Iterator[tuple[Condition, bool]]:
    for condition in conditions:
        if condition.parts:
            yield from _comparisons(condition.parts, negated != (condition.op == "not"))
        else:
            yield condition, negated


def _module(layout: Layout, path: str, root_name: str) -> str:
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    folders = ["/".join(parts[: end + 1]) for end in range(len(parts) - 1)]
    # Imports begin below manage.py, or else at the outermost package.
    starts = [n + 1 for n, folder in enumerate(folders) if layout.file(f"{folder}/manage")]
    starts += [n for n, folder in enumerate(folders) if layout.file(folder)]
    if layout.file("") and not layout.file("manage"):
        parts = [root_name, *parts]
    else:
        parts = parts[starts[0] if starts else int(parts[0] == "src") :]
    if not all(part.isidentifier() and not keyword.iskeyword(part) for part in parts):
        raise RefusedError(f"{path} can't be imported by a dotted name")
    return ".".join(parts)


def _program(program: Program, name: str, models: list[str], loaded: str) -> str:
    def body(text: str, levels: int = 1) -> str:
        return indent(text, "    " * levels)

    context = f"{program.context}, " if program.context else ""
    wait = "await " * program.is_async
    correct = (
        f"drifted = {wait}_drifted({context}{wait}_locked({context}ids))\n"
        f"for key, _, new in drifted:\n    {program.store}"
    )
    if program.transaction:
        correct = f"{program.transaction}\n{body(correct)}"
    standard = ["import asyncio", "import random"] if wait else ["import random", "import time"]
    groups = (standard, program.imports, models)
    return _PROGRAM.format(
        usage=program.usage,
        imports="\n\n".join("\n".join(group) for group in groups if group),
        name=name,
        loaded=loaded,
        helpers=f"{program.helpers}\n\n" if program.helpers else "",
        define="async def" if wait else "def",
        wait=wait,
        context=context,
        batch=body(program.batch),
        locked=body(program.locked),
        actual=body(program.actual),
        correct=body(correct),
        commit=body(f"{program.commit}\n", 2) if program.commit else "",
        sleep="await asyncio.sleep" if wait else "time.sleep",
    )
