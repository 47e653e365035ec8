"""The counters' checklists, as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pagelint.judge.counters.checklist import checklist, meaning, render
from pagelint.judge.counters.definitions import doubt
from pagelint.judge.counters.model import Counter
from pagelint.judge.evidence import Evidence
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


def lines(counters: list[dict[str, Any]]) -> Iterator[str]:
    for counter in counters:
        declared = f"  {_place(counter['declared'])}" if counter["declared"] else ""
        yield f"{counter['kind']} {printable(counter['name'])}{declared}"
        yield f"  {printable(counter['summary'])}"
        for check in counter["checks"]:
            yield f"  {check['status']:8}{check['name']:16}{printable(check['message'])}"
            places = list(dict.fromkeys(map(_place, check["places"])))
            shown = places if check["status"] == "problem" else places[:_SHOWN_PLACES]
            yield from (f"{'':28}{place}" for place in shown)
            if len(shown) < len(places):
                yield f"{'':28}and {len(places) - len(shown)} more"
        yield ""
    tallies = sum(counter["kind"] == "tally" for counter in counters)
    problems = sum(check["status"] == "problem" for one in counters for check in one["checks"])
    yield (
        f"Found {counted(len(counters) - tallies, 'counter')} and "
        f"{counted(tallies, 'tally', 'tallies')}, with {counted(problems, 'problem')}."
    )
