"""What a count rule asks an ORM's dialect for, and what it gets back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic

from pagelint.findings import Fix
from pagelint.fixes import provenance
from pagelint.fixes.draft import Draft
from pagelint.fixes.lineage import Lineage
from pagelint.fixes.pages.snippet import offer
from pagelint.fixes.safety import AllowList, Safety, refusal
from pagelint.fixes.steps import KINDS
from pagelint.flow.events.reads import Count, Measure
from pagelint.flow.events.trace import A, Event
from pagelint.flow.values.query import Query
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.places import Span
from pagelint.source.walk import walk
from pagelint.syntax.nodes import NodeRef, around, at

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence


@dataclass(frozen=True)
class Case(Generic[A]):
    """One finding: where it stands, and each way that the analysis came to it."""

    evidence: Evidence
    site: Span
    group: list[Occurrence[A]]

    @property
    def event(self) -> Event[A]:
        return self.group[0].event

    @property
    def action(self) -> A:
        return self.group[0].action

    @property
    def query(self) -> Query:
        action: Any = self.action
        query: Query = action.query
        return query

    @property
    def orm(self) -> str:
        action: Any = self.action
        orm: str = getattr(action, "query", action).orm
        return orm

    @property
    def everyone(self) -> list[Occurrence[A]]:
        """Every use of the code that sends the query, at fault or not. An edit changes them all."""
        by_site = self.evidence.derived(_by_site)
        return by_site[type(self.action), self.event.site] or self.group

    @property
    def is_of_new_row(self) -> bool:
        """Whether it is a dynamic relationship, and the code on the way makes a parent object."""
        if self.query.style != "query" or self.query.parent is None:
            return False
        if "new" in self._parents():
            return True
        name = self.evidence.schema[self.query.parent.model].name
        steps = {step for seen in self.everyone for step in seen.event.chain}
        refs = (around(self.evidence.index, step) for step in steps if step.path.endswith(".py"))
        nodes = (node for ref in refs for one in ref.functions[:1] for node in walk(one.body.get()))
        return any(isinstance(node, facts.Call) and last_name(node) == name for node in nodes)

    def may_be_detached(self, receiver: NodeRef) -> bool:
        """Whether it is a dynamic relationship as it stands, of a row not proved to be stored.

        That counts and slices in memory, but raises if a query is built on it.
        """
        actions: list[Any] = [seen.action for seen in self.everyone]
        is_unproved = any(origin != "stored" for origin in self._parents())
        queries = [action.query for action in actions]
        is_bare = any({KINDS.get(step) for step in query.steps} <= {"copy"} for query in queries)
        return is_unproved and (is_bare or Lineage(self.evidence, receiver, queries).is_bare)

    def _parents(self) -> Iterator[provenance.Origin]:
        """Where the rows come from whose dynamic relationships reach the site."""
        actions: list[Any] = [seen.action for seen in self.everyone]
        dynamic = (a.query.parent for a in actions if a.query.parent and a.query.style == "query")
        for site in {parent.site for parent in dynamic}:
            ref = at(self.evidence.index, site)
            if ref is None or not isinstance(ref.node, facts.Attribute):
                yield "unknown"
            else:
                yield provenance.origin_of(self.evidence, ref.child(ref.node.value))

    def assess(self, allowed: AllowList, receiver: NodeRef | None) -> Safety:
        """The level of an edit at the code that sends the query."""
        actions: list[Any] = [seen.action for seen in self.everyone]
        queries = list(dict.fromkeys(action.query for action in actions))
        # A caller may only guess at its row, while in the model's own method `self` is certain.
        certain = self.evidence.derived(_certain_origins)
        queries = [q.but(guessed=False) if q.origin in certain else q for q in queries]
        return allowed.assess(self.evidence, queries, receiver, self.event.site)

    def draft(self, safety: Safety, message: str, build: Callable[[Draft], object]) -> Fix | None:
        return offer(self.evidence, message, build, safety)


def _certain_origins(evidence: Evidence) -> set[Span]:
    actions: list[Any] = [seen.action for seen in (*evidence.all(Count), *evidence.all(Measure))]
    return {a.query.origin for a in actions if a.query.parent and not a.query.guessed}


def _by_site(evidence: Evidence) -> dict[tuple[type, Span], list[Occurrence[Any]]]:
    found = defaultdict(list)
    for kind in (Count, Measure):
        for seen in evidence.in_context(kind):
            found[kind, seen.event.site].append(seen)
    return found  # type: ignore[return-value]


@dataclass(frozen=True)
class Advice:
    help: str
    fix: Fix | None


def is_untouchable(query: Query) -> bool:
    return bool(refusal(query))


def correcting(query: Query) -> Safety:
    """The level of a fix that corrects a result."""
    return Safety("unsafe", "it changes the result").at_most("shown", refusal(query))
