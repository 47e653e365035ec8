"""PGL101: one COUNT for each row."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding
from pagelint.fixes.counts import advice
from pagelint.flow.events.reads import Count
from pagelint.judge import per_row
from pagelint.judge.evidence import Evidence
from pagelint.rules.rule import Rule


def check(evidence: Evidence) -> Iterator[Finding]:
    judge = partial(per_row.of_query, evidence)
    for cause in per_row.placed(evidence, RULE.code, evidence.in_context(Count), judge):
        seen, number = cause.worst, len(per_row.query_sites(cause))
        counted = evidence.rows_of(seen.action.query.model)
        sent = f"One COUNT of {counted} is" if number == 1 else f"{number} COUNTs are"
        if number > 1 and per_row.has_branches(evidence, cause):
            sent = f"Up to {sent}"
        yield cause.finding(
            f"{sent} sent for {per_row.each_row(evidence, seen)}, "
            "so the number of queries grows with the list",
            "Select the number with the rows, in a correlated subquery",
            per_row.related_places(cause, "COUNT"),
            advice(cause, lambda dialect, case: dialect.per_row_count(case)),
            cost=f"{number} COUNT{'s' * (number > 1)} for each row",
            counts_per_row=number,
        )


RULE = Rule(
    code="PGL101",
    name="per-row-count",
    summary="One COUNT query is sent for each row of a list.",
    why="""\
A page of 50 rows then costs 51 queries, and an export of the table costs one for every row in it.
The count is found in loops, comprehensions, `map` and sort keys, and where there is no visible
loop: serializers, admin and table columns, GraphQL resolvers, response models, templates,
choice labels, sitemaps, feeds, and hooks that a base class calls for each item.
It may be several properties and helpers away, in a row's `__str__`, or in a deferred column. A loop
over days or over values from the request counts too.

The finding stands at the expression in the loop, and names every COUNT behind it. Counts on one
line are one finding, and so is a loop with counts on five or more lines. A partial that
three or more loops include, or a helper that four or more call, is reported once, in itself.

It is advice in a migration, a script or an admin's inline, over a slice of ten rows or fewer, for
rows with one value of a field alone, where the code writes for each item anyway, and where the
receiver or the loop's items are not in sight. In a job it is a warning only if the list or the
counted table seems large, and in the admin only if the table is measured or listed in `growing`.

A list of one parent's rows that has no pages is taken to be short, and so is a small table on a
page for staff. It is a warning if the counted table seems large, or the loop has six or more
counts, but not if a helper only counts for some of the rows.""",
    silent="""\
- A relation that the rows' query prefetches, where the ORM then counts in memory. If that query is
  out of sight, a prefetch of the relation anywhere in the project is enough.
- `list.count` and `str.count`, and any receiver that is not known to be a query.
- Loops over ten constants or fewer, model classes, chunks of ids or a `bounded` model.
- Loops over one row, picked by a unique key or a slice of one.
- A count behind a cache, a memo or a run-once flag, or that only stands in for a number which the
  caller passes.
- A count in the loop's iterable, in a subquery, or just before the loop is left.""",
    fix="""\
Unsafe. If a stored counter holds this very number, and this is not its recount, the fix reads the
counter. Otherwise it puts a correlated count on the query that yields the rows, with the count's
own filters and the default manager, and reads that at the site: in the loop, or in the serializer,
admin column or template that the view feeds. SQLAlchemy gets one more column where the loop alone
uses the rows, and else a deferred `column_property` that the query undefers. In a longer
helper, or a serializer that also gets single objects, it keeps the old count for a row that lacks
the annotation.

Where the rows' query can't be changed or is distinct, or the foreign key has no index, one grouped
query before the loop is shown. Where the code writes the counted rows meanwhile, or other views
share the template, there is only the help.

It is never `annotate(Count(...))`, which is PGL112: that joins, so it multiplies with other joins,
ignores default managers, and counts for every row of the table before a page is cut.
Where reads far outnumber writes, a counter cache is cheaper still.""",
    bad="""\
from django.db import models


class Forum(models.Model):
    name = models.CharField(max_length=80)


class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")


def overview():
    return [(forum.name, forum.topics.count()) for forum in Forum.objects.all()]
""",
    good="""\
from django.db import models
from django.db.models.functions import Coalesce


class Forum(models.Model):
    name = models.CharField(max_length=80)


class Topic(models.Model):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="topics")


def overview():
    topics = Topic.objects.filter(forum=models.OuterRef("pk")).order_by().values("forum")
    total = models.Subquery(topics.annotate(n=models.Count("*")).values("n"))
    forums = Forum.objects.annotate(topic_count=Coalesce(total, 0))
    return [(forum.name, forum.topic_count) for forum in forums]
""",
    check=check,
)
