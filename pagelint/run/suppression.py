"""Applies `noqa` comments to findings, and reports those that hide nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from pagelint.findings import Finding, Fix
from pagelint.rules import rule_names
from pagelint.run import noqa
from pagelint.run.noqa import Noqa
from pagelint.source.places import Location
from pagelint.source.text import Text

UNUSED = "PGL002"


def places(finding: Finding) -> tuple[Location, ...]:
    """Where a finding can be asked for or silenced."""
    return (finding.location, finding.view) if finding.view else (finding.location,)


def _on_the_way(finding: Finding) -> list[Location]:
    """Its own places, and those where it may have stood when it was accepted."""
    return [*places(finding), *(step for route in finding.routes for step in route.steps)]


def candidates(findings: Sequence[Finding]) -> list[tuple[str, Location]]:
    """Each code and place that may have been accepted. The findings' own come first."""
    own = [(f.code, f.location) for f in findings]
    return list(dict.fromkeys(own + [(f.code, at) for f in findings for at in _on_the_way(f)]))


def without_accepted(finding: Finding, accepts: Callable[[str, Location], bool]) -> Finding | None:
    """What is left of a finding once the routes through accepted places have dropped out."""
    if any(accepts(finding.code, place) for place in places(finding)):
        return None
    return finding.with_routes(lambda route: not any(accepts(finding.code, s) for s in route.steps))


class Suppressions:
    """Given all of a project's findings; reads a file's comments only when asked about it."""

    def __init__(self, findings: Iterable[Finding], text_of: Callable[[str], Text]) -> None:
        self._text_of = text_of
        self._standing: dict[str, dict[str, set[Location]]] = defaultdict(lambda: defaultdict(set))
        self._comments: dict[str, list[Noqa]] = {}
        self._hidden: dict[tuple[str, Location], int] = {}
        self._used: set[tuple[str, int, str]] = set()
        self._own: set[tuple[str, Location]] = set()
        for finding in findings:
            self._own.update((finding.code, place) for place in places(finding))
            for place in _on_the_way(finding):
                self._standing[place.path][finding.code].add(place)

    def hides(self, code: str, place: Location) -> bool:
        return self.comment_row(code, place) is not None

    def comment_row(self, code: str, place: Location) -> int | None:
        self._read(place.path)
        return self._hidden.get((code, place))

    def unused(self, path: str, selected: frozenset[str]) -> Iterator[Finding]:
        text = self._text_of(path)
        comments = self._read(path)
        excused = [c for c in comments if c.names(UNUSED)]
        for comment in comments:
            if any(c.whole_file or comment.row in c.line for c in excused):
                continue
            idle = [
                code
                for code in comment.codes
                if code.prefix.startswith("PGL")
                and all(
                    rule in selected and (path, comment.start, rule) not in self._used
                    for rule in rule_names()
                    if rule.startswith(code.prefix)
                )
            ]
            if idle:
                names = ", ".join(code.prefix for code in idle)
                yield Finding(
                    UNUSED,
                    f"`noqa: {names}` hides nothing, and would hide a new finding here",
                    text.location(idle[0].start, idle[-1].end),
                    help=f"Remove {names} from the comment.",
                    fix=Fix("unsafe", f"Remove {names}", (noqa.removal(text, comment, idle),)),
                    reason="no finding stands here or is reached from here",
                )

    def _read(self, path: str) -> list[Noqa]:
        if path in self._comments:
            return self._comments[path]
        rows = {place.row for standing in self._standing[path].values() for place in standing}
        comments = self._comments[path] = noqa.find(self._text_of(path), rows)
        for comment in comments:
            for code, standing in self._standing[path].items():
                if not comment.names(code):
                    continue
                hidden = [p for p in standing if comment.whole_file or p.row in comment.line]
                # One that names the rule and has no finding on its own line reaches further.
                if comment.codes and not any((code, place) in self._own for place in hidden):
                    hidden += filter(comment.is_near, standing)
                if hidden:
                    self._used.add((path, comment.start, code))
                    self._hidden.update({(code, place): comment.row for place in hidden})
        return comments
