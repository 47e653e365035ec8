"""PGL108: aggregates that multiply each other."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.counts.dialect import case_for
from pagelint.flow.events.reads import Aggregate
from pagelint.flow.values.query import Annotation, Query
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.rules.rule import Rule


def _to_many_joins(evidence: Evidence, query: Query, annotation: Annotation) -> tuple[str, ...]:
    """The joins to many rows that the aggregate's column lies behind."""
    key, _, path = annotation.path.rpartition(":")
    if key:
        return (key,) if key in _joined_to_many(evidence, query) else ()
    passed = evidence.schema.follow(query.model, path)
    names = [relation.name for relation in passed]
    return tuple(".".join(names[: n + 1]) for n, relation in enumerate(passed) if relation.many)


def _joined_to_many(evidence: Evidence, query: Query) -> list[str]:
    """The joined models whose rows each point at one row of the query's own model."""
    schema = evidence.schema
    own = {field.target for field in schema[query.model].fields.values()}
    # Of a table that is not declared, only its being counted tells that there may be several.
    counted = {a.path.rpartition(":")[0] for a in query.annotations if a.function == "count"}
    undeclared = [key for key in query.children if key in counted and not schema[key].fields]
    return undeclared + [
        key
        for key in query.joins
        if key not in own
        and any(
            field.target == query.model
            and not field.unique
            and (field.name,) != schema[key].primary_key
            for field in schema[key].fields.values()
        )
    ]


def _is_of_own_column(evidence: Evidence, query: Query, annotation: Annotation) -> bool:
    model = evidence.schema[query.model]
    named = annotation.path in model.fields or annotation.path in model.primary_key
    return named and not annotation.filtered


def multiplied(evidence: Evidence) -> Iterator[tuple[Occurrence[Aggregate], Annotation, str]]:
    """Each aggregate that another join to many rows inflates, with the name of that join."""
    for seen in evidence.in_context(Aggregate):
        query = seen.action.query
        paths = {a: _to_many_joins(evidence, query, a) for a in query.annotations if a.function}
        joined = _joined_to_many(evidence, query)
        for annotation, own in paths.items():
            if annotation.distinct or annotation.function not in ("count", "sum"):
                continue
            if not own and not _is_of_own_column(evidence, query, annotation):
                continue
            is_new = annotation in seen.action.added
            others = [
                j for a, joins in paths.items() if is_new or a in seen.action.added for j in joins
            ]
            extra = [join for join in (*others, *(joined if own else ())) if join not in own]
            if extra:
                yield seen, annotation, evidence.schema[extra[0]].name
                break


def check(evidence: Evidence) -> Iterator[Finding]:
    for seen, annotation, other in multiplied(evidence):
        site = annotation.site if annotation in seen.action.added else None
        dialect, case = case_for(evidence, seen.event.site, [seen])
        advice = dialect.multiplied_count(case, annotation)
        yield evidence.finding(
            RULE.code,
            seen,
            site if site and seen.event.site.holds(site) else seen.event.site,
            f"{evidence.quote(annotation.site or seen.event.site)} is multiplied by the join to "
            f"`{other}`, so the figure is too high",
            advice.help,
            [(annotation.site, "the aggregate is added here")],
            advice.fix,
        )


RULE = Rule(
    code="PGL108",
    name="multiplied-count",
    summary="Aggregates over different to-many joins multiply each other.",
    why="""\
Two joins to many rows give every pairing of those rows. A forum with 100 topics and 5 members
then counts 500 of each, and the database builds all 500 rows to do so.""",
    silent="""\
- Counts with `distinct`, subqueries, minimums and maximums.
- Several aggregates over the same relation.""",
    fix="""\
Unsafe, as the figure changes to the right one. In Django the aggregate moves to a subquery of its
own, so the pairings are never built. Where that is not possible, and in SQLAlchemy, a count of
rows is made distinct. For other aggregates the subquery is shown.""",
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
