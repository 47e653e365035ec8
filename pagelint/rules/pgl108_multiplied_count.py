"""PGL108: an aggregate that a join to many rows multiplies."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pagelint.findings import Finding, Grade
from pagelint.fixes.counts import advice
from pagelint.flow import surroundings
from pagelint.flow.database import joins
from pagelint.flow.database.joins import Fanout
from pagelint.flow.events.reads import Aggregate, Count
from pagelint.flow.values.query import Annotation, Condition, Query
from pagelint.judge import counting
from pagelint.judge.blame import Cause, Verdict, causes
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import filters
from pagelint.judge.paging.tables import shows_its_tables
from pagelint.rules.rule import Rule
from pagelint.source.places import Span

# A row that comes twice changes these. An average only changes if rows repeat unevenly.
_ADDITIVE = ("count", "sum", "array_agg", "string_agg", "group_concat", "json_agg", "jsonb_agg")


def _repeating(evidence: Evidence, query: Query, annotation: Annotation) -> list[Fanout]:
    """The joins that make the aggregate read a row twice, where that can't be what is meant."""
    if annotation.distinct or annotation.function not in _ADDITIVE:
        return []
    # In a group for each tag's name, a post is counted once for each tag on purpose.
    grouped = {column.rpartition(":")[0] or column.rpartition(".")[0] for column in query.group}
    candidates = joins.multipliers(evidence.schema, query, annotation)
    if annotation.function == "count" and not annotation.tables:
        candidates = _only_filtering(evidence, query)
    many = [one.join for one in joins.to_many(evidence.schema, query)]
    found = [
        one
        for one in candidates
        if _is_in_sight(evidence, query, one)
        and one.join.name not in grouped
        and not _shares_link(evidence, query, annotation, one)
        # A price is summed once for each sale, and the sale's one shop adds no row.
        and one.join in many
        and not _is_on_the_way(query, annotation, one)
    ]
    # `count(Topic.id)`, in a group for each topic, is a way to count the joined rows.
    key = {query.model, *evidence.schema[query.model].primary_key}
    per_row = not key.isdisjoint(query.group) or not (query.group or _is_total(query))
    is_own = annotation.tables in ((), (query.model,)) and annotation.function == "count"
    return [] if is_own and per_row and len(found) == 1 else found


def _is_on_the_way(query: Query, annotation: Annotation, fanout: Fanout) -> bool:
    name = fanout.join.name
    if any(table.startswith(f"{name}.") for table in annotation.tables):
        return True
    later = query.joined[query.joined.index(fanout.join) + 1 :]
    columns = (c for one in later if one.name in annotation.tables for p in one.equal for c in p)
    return any(column.startswith(f"{name}:") for column in columns)


def _shares_link(evidence: Evidence, query: Query, annotation: Annotation, fanout: Fanout) -> bool:
    """Django's aggregates join a many-to-many relation's link table once, by either name."""
    if fanout.join.made_by != "annotate":
        return False
    model = evidence.schema[query.model]
    one, other = (
        model.find_relation(p.partition(".")[0]) for p in (annotation.path, fanout.join.name)
    )
    if one is None or other is None or "." in fanout.join.name:
        return False
    return one.through == other.target or other.through == one.target


def _only_filtering(evidence: Evidence, query: Query) -> list[Fanout]:
    """For `COUNT(*)`: the outer joins to many rows, if nothing of them is selected or grouped by.

    An inner join is as likely there to have its rows counted.
    """
    read = (*query.columns, *query.group, *(t for a in query.annotations for t in a.tables))
    found = [one for one in joins.to_many(evidence.schema, query) if not one.pinned]
    is_read = any(name.startswith(one.join.name) for one in found for name in read)
    return (
        [] if is_read else [one for one in found if one.join.outer and one.join.made_by == "join"]
    )


def _is_in_sight(evidence: Evidence, query: Query, fanout: Fanout) -> bool:
    """Whether anything says that the join can match many rows: its model, or a count of them."""
    is_declared = bool(evidence.schema[fanout.join.model].fields)
    return fanout.join.known and (is_declared or _is_counted(query, fanout))


def _is_counted(query: Query, fanout: Fanout) -> bool:
    """Nobody counts the rows of a join that has only one."""
    return any(a.function == "count" and fanout.join.name in a.tables for a in query.annotations)


def _conditions(query: Query) -> list[Condition]:
    found = list(query.filters + query.optional)
    for condition in found:
        found += condition.parts
    return found


def _is_total(query: Query) -> bool:
    return query.shape in ("count", "aggregate")


def _names_a_row(evidence: Evidence, query: Query, condition: Condition) -> bool:
    field = filters.resolve(evidence.schema, query, condition.column)[1]
    return condition.op == "=" and field is not None and bool(field.target or field.unique)


def _is_by_name(evidence: Evidence, query: Query, annotation: Annotation) -> bool:
    """As in `values("name").annotate(Count("name"))`, where each name is that of one row."""
    field = evidence.schema[query.model].fields.get(annotation.path)
    is_name = field is not None and field.kind == "text" and not field.enumerated
    return is_name and annotation.function == "count" and query.group == (annotation.path,)


def _grade(evidence: Evidence, query: Query, found: list[Fanout]) -> Grade:
    """That of the join which most surely repeats rows."""

    def of(fanout: Fanout) -> Grade:
        name = fanout.join.name.partition("#")[0]
        is_open = not _is_counted(query, fanout)
        # A filter after `annotate` joins the aggregated relation anew, which nobody means.
        read = (f"{table}." for annotation in query.annotations for table in annotation.tables)
        is_second = "#" in fanout.join.name and any(one.startswith(f"{name}.") for one in read)
        is_narrowed = (fanout.join.made_by == "join" and fanout.join.held) or any(
            one.operand
            and not one.operand.column
            and f"{one.column}.".startswith((f"{name}:", f"{name}."))
            and not isinstance(one.operand.constant, bool)
            and not one.operand.is_constant
            and (not is_second or _names_a_row(evidence, query, one))
            for one in query.filters + query.optional
        )
        # The other branches of an OR may hold exactly for the rows that have no match.
        is_branch = any(
            f"{part.column}.".startswith((f"{name}:", f"{name}."))
            for one in _conditions(query)
            if one.op == "or" and fanout.join.made_by == "filter"
            for part in _conditions(query.but(filters=one.parts, optional=()))
        )
        return (
            Grade("error", "the result is too high whenever the join matches twice")
            .doubted(None if fanout.certain else "part of the query or its models is out of sight")
            .doubted("a filter may leave the join one row" if is_narrowed and is_open else None)
            .doubted("it is one branch of an OR, which may match once" if is_branch else None)
            .doubted(counting.GUESSED if query.guessed else None)
        )

    return max(map(of, found), key=lambda grade: grade.rank)


def _multiplied(evidence: Evidence, seen: Occurrence[Aggregate]) -> dict[Annotation, list[Fanout]]:
    query, added = seen.action.query, seen.action.added
    if query.shape in ("column", "columns") and query.columns and not (query.group or added):
        # As in `id__in=rows.values("id").filter(...)`, which leaves the aggregates unread.
        read = {*query.columns, *(one.column for one in _conditions(query))}
        read |= {key.column for key in query.order or ()}
        query = query.but(annotations=tuple(one for one in query.annotations if one.name in read))
    found = {one: _repeating(evidence, query, one) for one in query.annotations}
    return {annotation: repeating for annotation, repeating in found.items() if repeating}


def _aggregates(evidence: Evidence) -> list[Cause[Occurrence[Aggregate]]]:
    events = evidence.in_context(Aggregate)
    # A query is judged as it runs, where that is in sight, and once.
    ran = {(seen.root, a.site) for seen in events if seen.action.final for a in seen.action.added}
    reported: dict[object, Span] = {}

    def place(seen: Occurrence[Aggregate]) -> Span:
        first, site = next(iter(_multiplied(evidence, seen))), seen.event.site
        is_new = first in seen.action.added and (
            seen.action.final or site.holds(first.site or site)
        )
        return reported.setdefault(
            (seen.root, first.site), first.site if first.site and is_new else site
        )

    def judge(seen: Occurrence[Aggregate]) -> Verdict:
        action = seen.action
        if not action.final and any((seen.root, one.site) in ran for one in action.added):
            return None
        multiplied = _multiplied(evidence, seen)
        found = [one for some in multiplied.values() for one in some]
        if not found:
            return "no join repeats the rows that it reads"
        names = {one.name for one in multiplied}
        is_tested = any(
            one.column in names and one.operand and one.operand.constant == (one.op in (">=", "<"))
            for one in _conditions(action.query)
        )
        is_tested |= names <= surroundings.compared_with_zero(evidence.index, seen.event.site)
        is_weighted = len(found) == 1 and all(
            one.function == "sum" and one.tables == (action.query.model,) for one in multiplied
        )
        is_weighted |= all(one.join.made_by == "filter" for one in found) and all(
            _is_by_name(evidence, action.query, one) for one in multiplied
        )
        own = ((), (action.query.model,))
        is_held = all(one.filtered and one.tables in own for one in multiplied)
        reason = "the value may be meant to count once for each joined row"
        return (
            _grade(evidence, action.query, found)
            .doubted(reason if is_weighted else None)
            .doubted(
                None if any(one.tables for one in multiplied) else "it may count pairs", "warning"
            )
            .doubted("the aggregate's own filter may leave the join one row" if is_held else None)
            .doubted("a test against zero comes out the same" if is_tested else None)
        )

    return causes(evidence, RULE.code, events, judge, place)


def _joins_of_count(evidence: Evidence, count: Count) -> list[Fanout]:
    """For `query(Parent).join(Child).count()`: the joins that repeat the parent."""
    query = count.query
    if query.shape != "rows" or query.distinct or query.group or query.combined or query.loaded:
        return []
    if any(annotation.function for annotation in query.annotations):
        return []
    found = joins.to_many(evidence.schema, query)
    found = [one for one in found if not one.pinned and _is_in_sight(evidence, query, one)]
    return [one for one in found if one.join.made_by in ("join", "filter")]


def _held_to_a_value(evidence: Evidence, query: Query, found: list[Fanout]) -> str:
    """Such a filter is often written by someone who knows that one row at most can match."""
    for fanout in found if shows_its_tables(evidence) else ():
        name = fanout.join.name.partition("#")[0]
        for condition in query.filters:
            is_beyond = condition.column.startswith((f"{name}.", f"{name}:"))
            field = filters.resolve(evidence.schema, query, condition.column)[1]
            if is_beyond and condition.op == "=" and field and field.kind != "boolean":
                child = evidence.schema[fanout.join.model].name
                return f"the filter may match one `{child}` at most, though no key says so"
    return ""


def _joined(evidence: Evidence, fanout: Fanout) -> str:
    return f"the join to {evidence.rows_of(fanout.join.model)}"


def check(evidence: Evidence) -> Iterator[Finding]:
    for cause in _aggregates(evidence):
        yield _aggregate_finding(evidence, cause)

    def judge(seen: Occurrence[Count]) -> Verdict:
        found = _joins_of_count(evidence, seen.action)
        if not found or seen.event.use == "zero" or seen.action.mixed:
            return None
        # Nobody writes a filter to get pairs, as one may write a join.
        is_filter = any(one.join.made_by == "filter" for one in found)
        return (
            _grade(evidence, seen.action.query, found)
            .doubted("a row that matches twice is counted twice", "warning")
            .doubted(counting.runs_rarely(evidence, seen))
            .doubted(_held_to_a_value(evidence, seen.action.query, found))
            .doubted("it may be a test for repeats" if seen.event.use == "small" else None)
            .doubted(None if is_filter else "the number of pairs may be what is meant")
        )

    first: dict[Span | None, Span] = {}

    def place(seen: Occurrence[Count]) -> Span:
        """One finding for each join, at the first count over it."""
        join = _joins_of_count(evidence, seen.action)[0].join
        return first.setdefault(join.site or seen.event.site, seen.event.site)

    for counted in causes(evidence, RULE.code, evidence.in_context(Count), judge, place):
        count, fanout = counted.worst.action, _joins_of_count(evidence, counted.worst.action)[0]
        name = evidence.schema[count.query.model].name or "row"
        yield counted.finding(
            f"The count can be too high: {_joined(evidence, fanout)} repeats each `{name}`, "
            "once for each match",
            "Count distinct rows, or test the relation with EXISTS in place of the join",
            [
                (fanout.join.site, "the join is made here"),
                *((seen.event.site, "counted here too") for seen in counted.uses),
            ],
            advice(counted, lambda dialect, case: dialect.repeated_count(case)),
        )


def _aggregate_finding(evidence: Evidence, cause: Cause[Occurrence[Aggregate]]) -> Finding:
    multiplied = _multiplied(evidence, cause.worst)
    annotation, (fanout, *_) = next(iter(multiplied.items()))
    related: list[tuple[Any, str]] = [(one.site, "this is multiplied") for one in multiplied]
    return cause.finding(
        f"{evidence.quote(annotation.site or cause.site)} comes out too high: "
        f"{_joined(evidence, fanout)} repeats what it reads",
        "Compute each aggregate in a subquery of its own",
        [*related, (fanout.join.site, "the join is made here")],
        advice(cause, lambda dialect, case: dialect.multiplied_count(case, annotation)),
        also=lambda seen: _earlier_places(seen, annotation),
    )


def _earlier_places(seen: Occurrence[Aggregate], annotation: Annotation) -> list[Span]:
    """The aggregate, and each call that adds one or groups by them."""
    events = (e for e in seen.trace.events if isinstance(e.action, Aggregate))
    sites = [e.site for e in events if annotation in e.action.query.annotations]
    return [*filter(None, [annotation.site]), *sites]


RULE = Rule(
    code="PGL108",
    name="multiplied-count",
    summary="A join to many rows multiplies a count or another aggregate.",
    why="""\
Two joins to many rows give every pairing of those rows. A forum with 100 topics and 5 members
then counts 500 of each, and the database builds all 500 rows to do so. Sums and collected lists
repeat in the same way, also inside arithmetic. One join is enough to multiply an aggregate of the
parent itself: a count of forums, joined to their topics, is a count of topics.

It is an error, or a warning for a plain count behind a filter on a to-many relation. It is advice
for a plain count over an explicit join, which may be meant to count pairs, and where
a filter on the joined table may leave one row, though no key says so. In Django, a filter on a
relation after `annotate()` has aggregated it joins it a second time, and is an error.""",
    silent="""\
- Aggregates with `distinct`, subqueries, minimums, maximums and averages.
- Several aggregates over the same relation.
- A join that a unique key and the filters hold to one row, or whose columns the query groups by.
- `count(Topic.id)` grouped by the topic, which is a way to count the joined rows.
- A count that is only tested against zero.""",
    fix="""\
Unsafe, as the result changes to the right one. In Django the aggregate moves to a subquery of its
own, so the pairings are never built. Where that is not possible, and in the other ORMs, a count of
rows is made distinct.""",
    bad="""\
from django.db import models


class Forum(models.Model):
    name = models.CharField(max_length=80)


class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")


class Member(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="members")


def overview():
    return Forum.objects.annotate(
        topic_count=models.Count("topics"),
        member_count=models.Count("members"),
    )
""",
    good="""\
from django.db import models


class Forum(models.Model):
    name = models.CharField(max_length=80)


class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")


class Member(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="members")


def overview():
    return Forum.objects.annotate(
        topic_count=models.Count("topics", distinct=True),
        member_count=models.Count("members", distinct=True),
    )
""",
    check=check,
)
