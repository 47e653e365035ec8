"""The counters' checklists, as text and as JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pagelint.flow.values.query import Condition
from pagelint.judge.counters.definitions import columns_of, doubt, is_constant, keys_to
from pagelint.judge.counters.model import Counter, Definition
from pagelint.judge.evidence import Evidence
from pagelint.project.schema import Model
from pagelint.report.checklist import checklist, meaning, render
from pagelint.report.terminal import counted, printable, shown_path
from pagelint.source.places import Span

_SHOWN_PLACES = 5


def describe(evidence: Evidence, counter: Counter, root: Path) -> dict[str, Any]:
    def place(site: Span) -> dict[str, Any]:
        at = evidence.locate(site)
        return {"filename": str(root / at.path), "location": {"row": at.row, "column": at.column}}

    definition = counter.definition
    return {
        "name": counter.name,
        "orm": counter.orm,
        "kind": "tally" if definition is None else "counter",
        "declared": place(counter.site) if counter.site else None,
        "summary": meaning(evidence, counter),
        "counts": definition
        and {
            "model": evidence.schema[definition.child].name or None,
            "key": definition.key or None,
            "summed": definition.summed or None,
            "distinct": definition.distinct or None,
            "conditions": [render(condition) for condition in definition.conditions],
            "doubt": doubt(counter, definition) or None,
        },
        "checks": [
            {
                "name": check.name,
                "status": check.status,
                "message": check.message,
                "places": [place(site) for site in check.places],
            }
            for check in checklist(evidence, counter)
        ],
    }


def _place(place: dict[str, Any]) -> str:
    return f"{shown_path(Path(place['filename']))}:{place['location']['row']}"


def only_problems(counters: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The counters that have problems, with those checks alone."""
    kept = ([c for c in one["checks"] if c["status"] == "problem"] for one in counters)
    return [one | {"checks": own} for one, own in zip(counters, kept, strict=True) if own]


def _places(check: dict[str, Any], margin: int) -> Iterator[str]:
    places = list(dict.fromkeys(map(_place, check["places"])))
    shown = places if check["status"] == "problem" else places[:_SHOWN_PLACES]
    yield from (f"{'':{margin}}{place}" for place in shown)
    if len(shown) < len(places):
        yield f"{'':{margin}}and {len(places) - len(shown)} more"


def lines(counters: list[dict[str, Any]], checklists: bool = True) -> Iterator[str]:
    """The problems, then each counter's checklist, then the totals."""
    faulty = only_problems(counters)
    for counter in faulty:
        for check in counter["checks"]:
            yield printable(f"problem {counter['name']}  {check['name']}: {check['message']}")
            yield from _places(check, 4)
    yield from [""] * bool(faulty)
    for counter in counters if checklists else ():
        declared = f"  {_place(counter['declared'])}" if counter["declared"] else ""
        yield f"{counter['kind']} {printable(counter['name'])}{declared}"
        yield f"  {printable(counter['summary'])}"
        for check in counter["checks"]:
            yield f"  {check['status']:8}{check['name']:16}{printable(check['message'])}"
            yield from _places(check, 28) if check["status"] != "problem" else ()
        yield ""
    tallies = sum(counter["kind"] == "tally" for counter in counters)
    problems = sum(len(counter["checks"]) for counter in faulty)
    yield (
        f"Found {counted(len(counters) - tallies, 'counter')} and "
        f"{counted(tallies, 'tally', 'tallies')}, with {counted(problems, 'problem')}."
    )


def setting(evidence: Evidence, counter: Counter) -> list[str]:
    """The lines of TOML that would settle the definition, as far as the code suggests one."""
    schema, found = evidence.schema, counter.definition or Definition("")
    child = schema[found.child]
    keys = [found.path or found.key] if found.key else keys_to(schema, child.key, counter.model)
    others = [m for m in schema.models.values() if not m.abstract and not counter.definition]
    rows = [f"{child.name}.{key}" for key in keys if child.key in schema.models]
    rows += [f"{m.name}.{key}" for m in others for key in keys_to(schema, m.key, counter.model)]
    given = {"rows": rows[0] if rows else "Child.foreign_key"}
    tests = [_in_python(one, child) for one in found.conditions]
    given |= {"where": " and ".join(filter(None, tests))}
    given |= {"sum": found.summed * (found.summed in child.fields), "distinct": found.distinct}
    table = ", ".join(f"{key} = {json.dumps(text)}" for key, text in given.items() if text)
    known = {found.key, found.summed, found.distinct, "content_type"}
    known |= set(columns_of(one for one, test in zip(found.conditions, tests, strict=True) if test))
    notes = [f"# `rows` may also be {', '.join(rows[1:6])}."] * bool(rows[1:])
    if unread := sorted(counter.watched - known):
        notes.append(f"# Add to `where` what these have to do with it: {', '.join(unread)}.")
    elif not all(tests):
        notes.append("# Add to `where` the condition that could not be read.")
    entry = f"{json.dumps(counter.name)} = {{ {table} }}"
    return [printable(line) for line in ("[tool.pagelint.counters]", *notes, entry)]


def _in_python(condition: Condition, child: Model) -> str:
    """ "" if it is not a comparison of one of the child's columns with a constant."""
    parts = [_in_python(part, child) for part in condition.parts]
    if parts:
        joined = (" or " if condition.op == "or" else " and ").join(parts)
        return f"{'not ' * (condition.op == 'not')}({joined})" if all(parts) else ""
    column, operand = condition.column, condition.operand
    if operand is None or not is_constant(condition) or column not in child.fields:
        return ""
    if condition.op == "null":
        return f"{column} is {'' if operand.constant else 'not '}None"
    operator = {"=": "==", "in": "", "like": ""}.get(condition.op, condition.op)
    return operator and f"{column} {operator} {operand.constant!r}"
