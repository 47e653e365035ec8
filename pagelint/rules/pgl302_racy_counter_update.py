"""PGL302: a change of a counter that a concurrent one can undo."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.counters.bumps import atomic, spared
from pagelint.judge.counters.races import erased_bumps, lost_updates
from pagelint.judge.evidence import Evidence
from pagelint.rules.rule import Rule


def check(evidence: Evidence) -> Iterator[Finding]:
    def name(model: str, field: str) -> str:
        return "`" + f"{evidence.schema[model].name}.{field}".lstrip(".") + "`"

    for site, group in lost_updates(evidence).items():
        seen, save = group[0].seen, group[0].save
        counter = name(seen.action.model, seen.action.field)
        yield evidence.finding(
            RULE.code,
            seen,
            site,
            f"{counter} is read, changed in Python and written back, so of two concurrent "
            "changes one is lost",
            f"Let the database add to {counter}, or lock the row before it is read",
            [
                (seen.event.site, "the sum is done here"),
                (save.site if save else None, "it is stored here"),
            ],
            atomic(evidence, site, group),
        )
    for site, race in erased_bumps(evidence).items():
        counter = name(race.seen.action.model, race.seen.action.field)
        yield evidence.finding(
            RULE.code,
            race.seen,
            site,
            f"{evidence.quote(site)} writes back the old {counter}, which erases the change just "
            "made in the database",
            f"Read {counter} anew before the save, or save only the fields that changed",
            [(race.seen.event.site, "the database changes it here")],
            spared(evidence, site, race),
        )


RULE = Rule(
    code="PGL302",
    name="racy-counter-update",
    summary="A counter is changed in Python and saved, so concurrent changes are lost.",
    why="""\
Two requests read 7, both add 1, and both write 8. A transaction does not help at the usual
isolation level; a row lock does, and so does a sum that the database works out. That has a trap
of its own: a full `save()` of an object loaded before the sum writes the old number back.""",
    silent="""\
- Rows that are locked, new, or guarded by a version column.
- Database expressions, such as `F("n") + 1` and `Model.n + 1`.
- Values that are never saved, or that were just recounted.
- Objects that are no models, and columns that hold a position or a price.""",
    fix="""\
Unsafe: the database does the sum, or the save that would erase it leaves the column as it is. The
fix is only shown if a caller, a hook or later code could meet the expression in place of the
number, or save it twice.""",
    bad="""\
from django.db import models


class Article(models.Model):
    views = models.IntegerField(default=0)


def record_view(pk):
    article = Article.objects.get(pk=pk)
    article.views += 1
    article.save()
""",
    good="""\
from django.db import models
from django.db.models import F


class Article(models.Model):
    views = models.IntegerField(default=0)


def record_view(pk):
    Article.objects.filter(pk=pk).update(views=F("views") + 1)
""",
    check=check,
)
