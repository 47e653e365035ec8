"""How serious a cost that grows with a set is, and where the findings about pages stand."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from pagelint.findings import Grade
from pagelint.flow import uses
from pagelint.flow.values.query import Query
from pagelint.judge.blame import Cause, S, Verdict, causes
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import filters
from pagelint.judge.paging.growth import Scale, size
from pagelint.judge.paging.tables import referrers, staff_path, table_size
from pagelint.project import hints
from pagelint.project.hints import Hint
from pagelint.project.schema import FOREIGN
from pagelint.source.places import Span

# Code that serves this many lists is shared code, and likely to meet one that grows.
MANY_LISTS = 3
# Where the models are not in sight, several views may well list the same one.
_MANY_VIEWS = 10


def for_staff(evidence: Evidence, seen: Occurrence[Any]) -> str:
    """Why only staff seem to reach the entry point, or ""."""
    root = seen.root
    name = staff_path(root.site.path)
    if not name:
        names = uses.access_names(evidence.index, root.key, root.site)
        own = root.key.rpartition("::")[2].split(".")
        name = next((n for n in (*own, *names) if hints.STAFF_CHECK(n) or hints.PERMISSION(n)), "")
    return name and f"the name `{name}` suggests a page that only staff open"


def cost_grade(evidence: Evidence, seen: Occurrence[Any]) -> Grade | str:
    """The grade of a cost that grows with the event's set, or the proof that it is small."""
    found = size(evidence, seen.action.query)
    verdict = found.verdict
    if isinstance(verdict, str) or found.scale == Scale.VAST:
        return verdict
    return verdict.doubted(for_staff(evidence, seen)).doubted(entry_hint(seen, hints.LOOKUP))


def load_grade(evidence: Evidence, seen: Occurrence[Any]) -> Grade | str:
    """As `cost_grade`, where Python builds each row. That is felt in a far smaller table."""
    query = seen.action.query
    found, is_whole = size(evidence, query), not filters.pins(evidence, query)
    is_whole = is_whole and not filters.selective(evidence, query) and not filters.has_unread(query)
    if found.scale == Scale.SOME and is_whole and seen.root.handler and query.model != FOREIGN:
        grade = Grade("warning", f"nothing limits the {evidence.rows_of(query.model)} to a few")
        return grade.doubted(for_staff(evidence, seen))
    return cost_grade(evidence, seen)


def entry_hint(seen: Occurrence[Any], hint: Hint) -> str:
    """What the name of the entry point, or of its class or module, suggests."""
    path, _, name = seen.root.key.partition("::")
    module = path.rpartition("/")[2].removesuffix(".py")
    return next(filter(None, map(hint, (*name.split("."), module))), "")


def page_causes(
    evidence: Evidence,
    code: str,
    found: Iterable[S],
    judge: Callable[[S], Verdict],
    at: Callable[[S], Span] = lambda seen: seen.event.site,
) -> list[Cause[S]]:
    """As `causes`. One query that branches page in several ways is one fault."""
    found = list(found)
    inherited = _inherited(evidence, found)

    def verdict(seen: S) -> Verdict:
        return "the view only inherits another view's page" if seen in inherited else judge(seen)

    placed = causes(evidence, code, found, verdict, at)
    return merged(
        placed, lambda cause: frozenset((s.root.key, s.action.query.origin) for s in cause.uses)
    )


def merged(placed: list[Cause[S]], key: Callable[[Cause[S]], Hashable]) -> list[Cause[S]]:
    """Causes with the same key become one, which stands where the first of the worst does."""
    kept: dict[Hashable, Cause[S]] = {}
    for cause in sorted(placed, key=lambda cause: -cause.grades[cause.worst].rank):
        first = kept.setdefault(key(cause), cause)
        if first is not cause:
            first.grades |= cause.grades
            first.sound += cause.sound
    return sorted(kept.values(), key=lambda cause: cause.site)


def in_helpers(placed: list[Cause[S]]) -> list[Cause[S]]:
    """Causes that stand at many callers of one helper become one, which stands in the helper."""

    def helper(cause: Cause[S]) -> Span | None:
        pager = cause.worst.action.pager
        return None if pager and pager.default else cause.worst.event.site

    counts = Counter(helper(one) for one in placed if one.grades[one.worst].level != "advice")
    for cause in placed:
        if (site := helper(cause)) and counts[site] >= MANY_LISTS:
            cause.site = site
    return merged(placed, lambda cause: cause.site)


def _inherited(evidence: Evidence, found: list[S]) -> set[S]:
    """A view that only inherits another view's page is no further use of it."""

    def page(seen: S) -> tuple[object, ...]:
        query = seen.action.query
        return seen.event.site, query.model, query.origin, query.filters, query.order

    taken = {(seen.root.key, page(seen)) for seen in found if seen.root.kind == "framework"}

    def is_inherited(seen: S) -> bool:
        own = seen.event.chain[0] == seen.root.site
        cls = evidence.index.find_class(seen.root.key) if own else None
        bases = evidence.index.ancestors(cls)[1:] if cls else []
        return any((base.key, page(seen)) in taken for base in bases)

    return set(filter(is_inherited, found))


def with_breadth(evidence: Evidence, cause: Cause[S]) -> Cause[S]:
    """Shared code that serves several whole lists is a warning, though no one list is."""
    lists: dict[S, object] = {}
    for seen, grade in cause.grades.items():
        query: Query = seen.action.query
        found = size(evidence, query)
        unsure = found.scale == Scale.SOME and not found.narrowed and grade.reason == found.reason
        # A framework's default serves every list, however small they all are.
        is_default = getattr(getattr(seen.action, "pager", None), "default", False)
        is_seldom = for_staff(evidence, seen) or entry_hint(seen, hints.LOOKUP)
        if unsure and not is_default and seen.root.handler and not is_seldom:
            lists[seen] = seen.root.key if query.model == FOREIGN else query.model
    unknown = all(seen.action.query.model == FOREIGN for seen in lists)
    if (count := len(set(lists.values()))) >= (_MANY_VIEWS if unknown else MANY_LISTS):
        grade = Grade("warning", f"it serves {count} lists, and nothing bounds them")
        worse = {seen: old for seen, old in cause.grades.items() if old.level != "advice"}
        raised = worse | dict.fromkeys(lists, grade)
        cause.grades = raised | {s: old for s, old in cause.grades.items() if s not in raised}
    return cause


def largest(evidence: Evidence, cause: Cause[S]) -> S:
    """Of the worst uses, the one with the largest set, which the message names."""

    def rank(seen: S) -> tuple[int, ...]:
        found, model = size(evidence, seen.action.query), evidence.schema[seen.action.query.model]
        rows = found.measured.rows if found.measured else 0
        # Among equals, the table that the schema turns on is the one that its owners know.
        central = (not hints.CONTAINER(model.name)) * (1 + referrers(evidence, model.key))
        table = table_size(evidence, model.key).scale
        return cause.grades[seen].rank, rows, found.scale, table, central

    best = max(cause.grades, key=rank)
    cause.grades = {best: cause.grades[best]} | cause.grades
    return best
