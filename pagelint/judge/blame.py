"""Decides where a finding stands: once for each cause, with its callers as routes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from pagelint.findings import Finding, Fix, Grade, Route
from pagelint.judge.evidence import Evidence, FixBuilder, Occurrence
from pagelint.source.places import Span

S = TypeVar("S", bound=Occurrence[Any])
# A fault's grade; or why there is no fault, as a clause; or None if the rule does not apply.
Verdict = Grade | str | None


@dataclass(eq=False)
class Cause(Generic[S]):
    """The place where one edit fixes a fault, with every use of the code there."""

    evidence: Evidence
    code: str
    site: Span
    # The uses at fault, worst first.
    grades: dict[S, Grade] = field(default_factory=dict)
    # The other uses of the same place. An edit there changes them too.
    sound: list[S] = field(default_factory=list)

    @property
    def uses(self) -> list[S]:
        return list(self.grades)

    @property
    def worst(self) -> S:
        return next(iter(self.grades))

    def _callers(self, seen: S) -> tuple[Span, ...]:
        """The first step of a use, and the call of the code that the finding stands in."""
        chain = seen.event.chain
        before = chain[: chain.index(self.site)] if self.site in chain else ()
        return (chain[0], *before[-1:])

    def finding(
        self,
        message: str,
        help: str,
        related: Iterable[tuple[Span | None, str]] = (),
        fix: Fix | FixBuilder | None = None,
        *,
        cost: str = "",
        also: Callable[[S], Iterable[Span]] = lambda seen: (),
        **details: Any,
    ) -> Finding:
        """One finding, with a route and a related place for each caller.

        `also` gives places off a use's call chain where a `noqa` accepts that use.
        """
        evidence, places = self.evidence, list(related)
        routes: dict[object, Route] = {}
        for seen, grade in self.grades.items():
            if (seen.event.chain, seen.root) not in routes:
                routes[seen.event.chain, seen.root] = evidence.route(seen, grade, also(seen))
        named = {place for place, _ in places}
        callers = {site: None for seen in self.grades for site in self._callers(seen)}
        places += [(site, "reached from here") for site in callers if site not in named]
        queries = (getattr(seen.action, "query", None) for seen in self.grades)
        details.setdefault("tables", {query.model: None for query in queries if query})
        return evidence.finding(
            self.code,
            self.worst,
            self.site,
            message,
            help,
            places,
            fix,
            routes=routes.values(),
            cost=cost,
            **details,
        )


def causes(
    evidence: Evidence,
    code: str,
    found: Iterable[S],
    judge: Callable[[S], Verdict],
    at: Callable[[S], Span] = lambda seen: seen.event.site,
) -> list[Cause[S]]:
    """The faults among the events, grouped by where each stands: by default, at the event itself.

    So a helper is reported once, in itself, even if some callers use it well. The reasons that
    `judge` gives for silence are recorded.
    """
    wrong: list[tuple[S, Grade]] = []
    sound: list[S] = []
    for seen in found:
        verdict = judge(seen)
        if isinstance(verdict, Grade):
            wrong.append((seen, verdict))
            continue
        sound.append(seen)
        if verdict:
            evidence.silent(code, seen, verdict)
    placed: dict[Span, Cause[S]] = {}
    for seen, grade in sorted(wrong, key=lambda pair: -pair[1].rank):
        site = at(seen)
        placed.setdefault(site, Cause(evidence, code, site)).grades[seen] = grade
    for seen in sound:
        for site in placed.keys() & seen.event.chain:
            placed[site].sound.append(seen)
    return [placed[site] for site in sorted(placed)]
