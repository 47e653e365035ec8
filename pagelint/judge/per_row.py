"""What the per-row rules share: whether an event costs a query for each row, and how much."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from pagelint.findings import Grade
from pagelint.flow import surroundings, uses
from pagelint.flow.events.reads import LazyLoad, Preload, Read
from pagelint.flow.events.trace import Loop
from pagelint.flow.values.query import PARAM, REQUEST, ROW, UNSEEN, Condition, Parent, Query
from pagelint.judge import counting, stakes
from pagelint.judge.blame import Cause, Verdict, causes
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging.growth import size
from pagelint.source.places import Span

S = TypeVar("S", bound=Occurrence[Any])
# A loop of no more turns than this is short.
FEW = 10
# A partial or helper that this many loops share is reported once, in itself. A helper takes more,
# since each of its loops may have a fix of its own.
_SHARED_PARTIAL, _SHARED_HELPER = 3, 4
# A loop with queries on this many lines is one finding, at the first of them.
_CROWDED = 5


def _preloads(evidence: Evidence) -> set[str]:
    return {seen.action.relation for seen in evidence.all(Preload)}


def is_ever_preloaded(evidence: Evidence, relation: Parent | LazyLoad) -> bool:
    """Whether the project loads that relation eagerly anywhere, for rows reached that way."""
    names = evidence.derived(_preloads)
    if relation.via == "*":
        return True
    if not relation.via:
        return relation.relation in names
    return not names.isdisjoint((f"{relation.via}.{relation.relation}", f"{relation.via}.*"))


def unless_loaded(
    evidence: Evidence, seen: Occurrence[Any], verdict: Verdict, relation: Parent | LazyLoad
) -> Verdict:
    """The verdict for rows from out of sight, where an eager load may have served the relation.

    A parameter with no known caller is taken as it stands.
    """
    if not isinstance(verdict, Grade):
        return verdict
    if relation.via == "*":
        return "the rows' query has an eager load that may cover any relation"
    flags = relation.row_flags if isinstance(relation, LazyLoad) else seen.action.query.flags
    is_parameter = flags & (PARAM | UNSEEN) == PARAM and seen.root.kind == "function"
    if is_parameter or not is_ever_preloaded(evidence, relation):
        return verdict
    return f"the rows' query is out of sight, and the project prefetches `{relation.relation}`"


def of_loop(evidence: Evidence, seen: Occurrence[Any]) -> Verdict:
    """How much it matters that the event is repeated. None if it is in no loop."""
    loop = seen.event.loop
    if loop is None:
        return None
    if seen.event.incidental:
        return "it runs only when a cache misses, or deep inside a call that writes"
    rows = loop.query
    if rows and evidence.is_bounded(rows.model):
        return f"the settings say that {evidence.rows_of(rows.model)} stay few"
    if rows and counting.gives_one_row(evidence, rows):
        return "the loop goes over one row at most"
    measured = rows and size(evidence, rows).measured
    if measured and measured.rows <= FEW and not evidence.is_growing(rows.model if rows else ""):
        return measured.reason
    most = (loop.size or (rows.limit and rows.limit.constant)) if rows else None
    is_short = isinstance(most, int) and most <= FEW
    return (
        Grade("warning", _length(evidence, loop))
        .doubted(f"the loop goes over at most {most} rows" if is_short else None)
        .doubted(stakes.doubt(evidence, seen, loop))
    )


def _length(evidence: Evidence, loop: Loop) -> str:
    """What is known of how long the list is."""
    query = loop.query
    if query is None:
        if loop.size is not None:
            return f"the loop has {loop.size} turns"
        is_chosen = loop.flags & REQUEST and not loop.rows
        return "the request decides how long the loop is" if is_chosen else "no limit is in sight"
    rows = evidence.rows_of(query.model)
    if _is_of_values(query):
        rows = f"values in {rows}"
    if loop.size is not None:
        return f"the list has up to {loop.size} {rows}"
    if query.limit is None and loop.kind != "loop":  # the framework may well cut a page
        return f"the {loop.kind} is given a list of {rows}"
    if query.limit is None:
        return f"the list has all matching {rows}, with no limit in sight"
    size = query.limit.constant
    return f"the list is a page of {f'{size} ' if isinstance(size, int) else ''}{rows}"


def _is_of_values(query: Query) -> bool:
    return query.distinct == "rows" and query.shape in ("column", "columns")


def of_query(evidence: Evidence, seen: Occurrence[Any]) -> Verdict:
    """Whether the event's query is sent for each row."""
    query: Query = seen.action.query
    loop, verdict = seen.event.loop, of_loop(evidence, seen)
    if loop is None or not isinstance(verdict, Grade):
        return verdict
    if query.loaded or (query.maybe_loaded and query.parent is None):
        return "the rows are in memory already"
    in_template = not query.origin.path.endswith(".py")
    if query.guessed and not query.flags and in_template:
        return "nothing in sight gives the template's variable a value"
    if not (loop.rows or _is_keyed_by_item(evidence, query) or _is_long(evidence, loop, query)):
        return "the loop's items are not known to be rows, or to be many"
    # `row.relation.count()`, with the relation named on the item itself, leaves no doubt.
    is_plain = query.parent and query.parent.flags & ROW and seen.event.in_loop == 1
    if query.guessed and (in_template or not is_plain):
        verdict = verdict.doubted(counting.GUESSED)
    if query.maybe_loaded and query.parent:
        return unless_loaded(evidence, seen, verdict, query.parent)
    return verdict


def is_reported(evidence: Evidence, seen: Occurrence[Any]) -> bool:
    """Whether a default run says that the event's query is sent for each row."""
    verdict = of_query(evidence, seen)
    return isinstance(verdict, Grade) and verdict.level != "advice"


def runs_per_row(evidence: Evidence, seen: Occurrence[Any], query: Query) -> bool:
    return isinstance(of_query(evidence, seen), Grade)


def _is_long(evidence: Evidence, loop: Loop, query: Query) -> bool:
    """Whether the query is sent for each of many values, such as days or what a request lists."""
    keyed = [one for one in query.filters if one.operand and one.operand.flags & ROW]
    if not keyed or any(one.op == "in" for one in keyed):  # `pk__in=chunk` is a batch
        return False
    if loop.size is not None:
        return loop.size > FEW
    fields = (evidence.schema[query.model].fields.get(c.column.partition(".")[0]) for c in keyed)
    return bool(loop.flags & REQUEST) or any(field and field.kind == "time" for field in fields)


def _is_keyed_by_item(evidence: Evidence, query: Query) -> bool:
    """Whether the item of a loop over unknown things is used as a row, or as a row's key."""
    if query.parent is not None and query.parent.flags & ROW:
        return True
    return any(_is_key(evidence, query, condition) for condition in query.filters)


def _is_key(evidence: Evidence, query: Query, condition: Condition) -> bool:
    if condition.op in ("or", "and"):
        return any(_is_key(evidence, query, part) for part in condition.parts)
    if condition.op != "=" or not condition.operand or not condition.operand.flags & ROW:
        return False
    key, _, path = condition.column.rpartition(":")
    key = key or query.model
    passed = evidence.schema.follow(key, path)
    name = path.rpartition(".")[2]
    if len(passed) == path.count(".") + 1:
        return True
    field = evidence.schema[passed[-1].target if passed else key].fields.get(name)
    if field is None:
        return name in ("id", "pk") or name.endswith("_id")
    return field.target is not None or field.primary or name.endswith("_id")


def placed(
    evidence: Evidence, code: str, found: Iterable[S], judge: Callable[[S], Verdict]
) -> list[Cause[S]]:
    """The faults, each at the expression inside its loop, with the best understood use first."""
    looped = [seen for seen in found if seen.event.loop]
    looped.sort(key=lambda s: (not (s.event.loop and s.event.loop.query), len(s.event.chain)))
    verdicts = {seen: judge(seen) for seen in looped}
    wrong = [seen for seen, verdict in verdicts.items() if isinstance(verdict, Grade)]
    loops: dict[object, set[Span]] = defaultdict(set)
    # For each loop: the first query on each of its lines.
    lines: dict[object, dict[int, Span]] = defaultdict(dict)
    # The branches of one `if` in a helper are one fault, at the first of their queries.
    branches: dict[Span, Span] = {}
    for site in sorted(map(_shared_place, wrong)):
        branches.setdefault(uses.branching_at(evidence.index, site) or site, site)
    for seen in sorted(wrong, key=lambda seen: seen.event.loop_site):
        site = seen.event.loop_site
        loops[_shared_key(seen)].add(seen.event.loop.site if seen.event.loop else site)
        lines[_loop_key(seen)].setdefault(evidence.locate(site).row, site)

    def place(seen: S) -> Span:
        shared = _shared_place(seen)
        least = _SHARED_HELPER if shared.path.endswith(".py") else _SHARED_PARTIAL
        if len(loops[_shared_key(seen)]) >= least:
            return branches[uses.branching_at(evidence.index, shared) or shared]
        firsts, row = lines[_loop_key(seen)], evidence.locate(seen.event.loop_site).row
        return firsts[min(firsts) if len(firsts) >= _CROWDED else row]

    return causes(evidence, code, looped, verdicts.get, place)


def _shared_place(seen: Occurrence[Any]) -> Span:
    """What other loops may reach too: the expression in an included template, or the query."""
    first, *rest = seen.event.chain[-seen.event.in_loop :]
    steps = [step for step in rest if not step.path.endswith(".py") and step.path != first.path]
    return steps[-1] if steps else seen.event.site


def _shared_key(seen: Occurrence[Any]) -> object:
    """A helper that counts whatever query it is given is not the cause that its callers share."""
    query = getattr(seen.action, "query", None)
    return _shared_place(seen), query and query.origin


def _loop_key(seen: Occurrence[Any]) -> object:
    return seen.event.loop and seen.event.loop.site, seen.event.loop_site.path


def query_sites(cause: Cause[Any]) -> list[Span]:
    """The different queries behind the finding, on the worst route through it."""
    worst = cause.worst
    same = (seen for seen in cause.uses if seen.event.loop == worst.event.loop)
    return list(dict.fromkeys(seen.event.site for seen in same))


def has_branches(evidence: Evidence, cause: Cause[Any]) -> bool:
    """Whether a test on the way from the loop to a query may leave that query out."""
    steps = {step for seen in cause.uses for step in seen.event.chain[-seen.event.in_loop :]}
    return any(surroundings.is_conditional(evidence.index, step) for step in sorted(steps))


def related_places(cause: Cause[Any], what: str) -> list[tuple[Span | None, str]]:
    """Every query, every loop that shares the finding, and what yields the rows."""
    loop = cause.worst.event.loop
    source = None if loop is None else loop.query.origin if loop.query else loop.site
    return [
        *((seen.event.site, f"a {what} runs here") for seen in cause.uses),
        (source, "the rows come from here"),
        *((seen.event.loop_site, "reached for each row from here") for seen in cause.uses),
    ]


def each_row(evidence: Evidence, seen: Occurrence[Any]) -> str:
    loop = seen.event.loop
    if loop and loop.query and _is_of_values(loop.query):
        return "each distinct value"
    name = evidence.schema[loop.query.model].name if loop and loop.query else ""
    return f"each `{name}`" if name else "each row" if loop and loop.rows else "each item"


def is_in_memory(evidence: Evidence, query: Query) -> bool:
    """Whether the rows are loaded already, or may well be."""
    if query.loaded:
        return True
    if not query.maybe_loaded:
        return False
    return query.parent is None or is_ever_preloaded(evidence, query.parent)


def is_lazy_load(read: Read) -> bool:
    return read.how == "load" and read.query.bare
