"""Gives a fix its level from an allow-list: whatever is not known to be harmless lowers it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pagelint.findings import FixLevel
from pagelint.fixes import references, steps
from pagelint.fixes.lineage import Lineage
from pagelint.flow.events.gaps import NotQuery
from pagelint.flow.values.query import Query
from pagelint.orms.django import managers
from pagelint.project.symbols import ClassInfo
from pagelint.source.places import Span
from pagelint.syntax.nodes import NodeRef

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence, Occurrence

DETACHED = "the relationship's row may not be in a session yet"
GIVEN = "the query comes from out of sight, and may have a limit already"
OLD_ROW = "the row may have been fetched before the last of the counted rows was written"
UNPROVED = "it rests on code that pagelint may not have seen"
_LEVELS: tuple[FixLevel, ...] = ("shown", "unsafe", "safe")
_QUERY_BASES = ("Query", "Select", "Session")
# Hooks and options that change every statement, and may treat the fixed one differently.
_REWRITING = {"sqlalchemy": ("do_orm_execute", "before_compile")}
_CLASS_OPTIONS = {"sqlalchemy": ("query_cls", "query_class")}
# These kinds only say that something is out of sight, so the code is still worth showing.
_DOUBTS = ("unseen", "variants", "untyped", "unproved", "foreign", "hook", "lock")


@dataclass(frozen=True, slots=True)
class Safety:
    """The level of a fix, and why it is no higher."""

    level: FixLevel = "safe"
    reason: str = ""
    # The fixed code may well give another result, so it is not shown either.
    is_refuted: bool = False

    def refuted(self, reason: object) -> Safety:
        """With no code at all, if there is a reason."""
        return Safety("shown", str(reason), True) if reason and not self.is_refuted else self

    def within(self, other: Safety) -> Safety:
        """The lower of the two."""
        return self.refuted(other.is_refuted and other.reason).at_most(other.level, other.reason)

    def at_most(self, level: FixLevel, reason: object) -> Safety:
        """Lowered to `level` if there is a reason, which is a clause that the user sees."""
        is_lower = _LEVELS.index(level) < _LEVELS.index(self.level)
        return Safety(level, str(reason)) if reason and is_lower else self


@dataclass(frozen=True, slots=True)
class AllowList:
    """What one fix can bear. Each field is a list of words; the kinds are those of `steps`.

    A kind of step in neither list leaves the finding without code, and a doubt with shown code.
    """

    # The kinds of step that are harmless, and those that leave it right for all that is in sight.
    safe: str = ""
    unsafe: str = ""
    # The methods that the fix adds, drops or moves. No class of the query or model may define one.
    touches: str = ""
    # For a fix that is never safe: the reason.
    never_safe: str = ""

    def assess(
        self,
        evidence: Evidence,
        queries: Sequence[Query],
        receiver: NodeRef | None = None,
        site: Span | None = None,
    ) -> Safety:
        """`queries` are all that flow saw at the event's `site`, at fault or not.

        With no `receiver`, the expression for the query, nothing is proved and no fix is safe.
        """
        safety = Safety().at_most("unsafe", self.never_safe)
        for kind in other_receivers(evidence, site):
            reason = f"the code is also given {kind or 'an unknown value'}"
            # None has no methods, with or without the fix.
            is_open = kind in ("", "None")
            safety = safety.at_most("unsafe", reason) if is_open else safety.refuted(reason)
        for query in queries:
            safety = safety.at_most("shown", refusal(query))
            safety = self._bearing(safety, steps.of_query(evidence, query))
            safety = safety.refuted(self.override(evidence, query))
            for kind, reason in _out_of_sight(evidence, query):
                safety = self._lowered(safety, kind, reason)
        if len({query.orm for query in queries}) > 1:
            return safety.refuted("queries of several ORMs reach it")
        if receiver is None or safety.is_refuted:
            return safety.at_most("unsafe", UNPROVED)
        lineage = Lineage(evidence, receiver, queries)
        safety = safety.refuted(lineage.objection)
        # A dynamic relationship counts a new object's rows in memory, but can't be built on.
        is_dynamic = any(query.parent and query.style == "query" for query in queries)
        safety = safety.at_most("unsafe", is_dynamic and lineage.is_bare and DETACHED)
        for step in lineage.steps:
            # A helper's callers may each have a model of their own.
            query = next((one for one in queries if step.site.holds(one.origin)), queries[0])
            safety = self._bearing(safety, steps.of_call(evidence, query, step))
        # With no step of a query's own on the way, it may be any object that has the method.
        kind = "untyped" if lineage.is_given else "unproved" if lineage.is_lost else "foreign"
        return self._lowered(safety, kind, lineage.doubt)

    def _bearing(self, safety: Safety, found: Iterator[steps.Step]) -> Safety:
        for kind, words in found:
            safety = self._lowered(safety, kind, f"the query has {words}")
        return safety

    def _lowered(self, safety: Safety, kind: str, reason: str) -> Safety:
        if kind in ("copy", *self.safe.split()):
            return safety
        if kind in self.unsafe.split():
            return safety.at_most("unsafe", reason)
        return safety.at_most("shown", reason) if kind in _DOUBTS else safety.refuted(reason)

    def override(self, evidence: Evidence, query: Query) -> str:
        """Which class has its own version of a method that the fix touches, if one does."""
        keys = {*evidence.schema[query.model].query_classes, query.custom, query.manager} - {""}
        if query.orm != "django":
            keys |= evidence.derived(_query_classes)
        for cls in filter(None, map(evidence.index.find_class, sorted(keys))):
            for name in self.touches.split():
                if cls.key not in evidence.schema.models and evidence.index.member(cls, name):
                    return f"`{cls.name}` has its own `{name}`"
        return next(filter(None, (_patch(evidence, name) for name in self.touches.split())), "")


def refusal(query: Query) -> str:
    """Why no fix at all is applied to the query, if there is a reason."""
    if query.guessed:
        return "the receiver is only guessed to be a query"
    return "the query takes locks" if query.locked else "the query is raw" if query.raw else ""


def in_sight(evidence: Evidence, rows: NodeRef, queries: Sequence[Query]) -> Safety:
    """Shown, unless the expression only ever gives the queries that flow saw there."""
    lineage = Lineage(evidence, rows, queries)
    return Safety().at_most("shown", lineage.is_lost and lineage.doubt)


def is_in_request(group: Sequence[Occurrence[Any]]) -> bool:
    """Whether each serves a request or fills a template, after which its rows are let go."""
    return all(
        seen.root.handler or not all(site.path.endswith(".py") for site in seen.event.chain)
        for seen in group
    )


def other_receivers(evidence: Evidence, site: Span | None) -> list[str]:
    """What else than a query the code at an event's site is given, such as "a list"."""
    return evidence.derived(_other_receivers).get(site, [])


def _other_receivers(evidence: Evidence) -> dict[Span | None, list[str]]:
    found: dict[Span | None, list[str]] = {}
    for seen in evidence.in_context(NotQuery):
        found.setdefault(seen.event.site, []).append(seen.action.kind)
    return found


def _query_classes(evidence: Evidence) -> set[str]:
    """SQLAlchemy and Peewee can be told to use such a class for any model."""
    index = evidence.index
    paths = {path for base in _QUERY_BASES for path in index.sources.saying(base)}
    modules = (index.module(path) for path in paths if path.endswith(".py"))
    return {
        cls.key
        for module in modules
        for cls in module.classes
        if any(base.endswith(_QUERY_BASES) for base in index.library_bases(cls))
    }


def _patch(evidence: Evidence, name: str) -> str:
    for owner in ("QuerySet", "Query", "Manager", "Select"):
        for site in references.occurrences(evidence, f"{owner}.{name}"):
            if re.match(r"\s*=[^=]", evidence.index.sources.text(site.path).text[site.end :][:9]):
                return f"the project replaces `{owner}.{name}`"
    return ""


def has_unread_manager(evidence: Evidence, query: Query) -> bool:
    cls = evidence.index.find_class(query.model)
    if cls is None or query.orm != "django":
        return False
    is_made = evidence.index.member(cls, "objects") is not None
    is_made = is_made and "objects" not in managers.of_model(evidence.index, cls)
    return is_made or bool(references.occurrences(evidence, f"{cls.name}.add_to_class"))


def _out_of_sight(evidence: Evidence, query: Query) -> Iterator[steps.Step]:
    """What else takes part in the query: a "foreign" class, or a "hook" of the project's own."""
    index, model = evidence.index, evidence.schema[query.model]
    cls = index.find_class(model.key)
    if not isinstance(cls, ClassInfo):
        yield "foreign", "the model is out of sight"
        return
    if not model.complete:
        yield "foreign", f"`{model.name}` inherits from a class out of sight"
    own = [found for key in model.query_classes if (found := index.find_class(key))]
    for one in own:
        # What the ORM's methods call in turn, such as `_clone`, is not worth listing.
        hidden = (name for name in one.names if name.startswith("_") and name != "_queryset_class")
        yield from (("hook", f"`{one.name}` has its own `{name}`") for name in hidden)
    if query.orm == "django":
        declared = managers.of_model(index, cls)
        bases = [base for one in own for base in index.library_bases(one)]
        is_foreign = any(one.foreign for one in declared.values())
        if is_foreign or not all(base.startswith(("django.", "typing.")) for base in bases):
            yield "foreign", f"`{model.name}` has a manager from a library"
        if has_unread_manager(evidence, query):
            yield "hook", f"`{model.name}` has a manager that pagelint can't read"
    for kind, words in (("hook", _REWRITING), ("foreign", _CLASS_OPTIONS)):
        for word in words.get(query.orm, ()):
            if references.occurrences(evidence, word):
                yield kind, f"the project changes its queries through `{word}`"
