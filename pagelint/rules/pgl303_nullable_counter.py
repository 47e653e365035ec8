"""PGL303: a counter that does not start at zero."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.counters.upkeep import zeroed
from pagelint.judge.counters.inference import counters
from pagelint.judge.evidence import Evidence
from pagelint.rules.rule import Rule


def check(evidence: Evidence) -> Iterator[Finding]:
    for counter in counters(evidence):
        field = evidence.schema[counter.model].fields.get(counter.field)
        rises = [s for s in counter.changes if s.action.how == "add" and s.action.sign >= 0]
        if field is None or field.site is None or not rises or field.kind != "integer":
            continue
        if field.null:
            message = f"`{counter.name}` may be NULL, and NULL plus one is NULL or an error"
        elif counter.lacks_zero(field):
            message = f"`{counter.name}` has no default of zero, so each insert must know its start"
        else:
            continue
        yield evidence.finding(
            RULE.code,
            None,
            field.site,
            message,
            f"Make `{counter.field}` non-null with a default of 0"
            + (", after setting its NULLs to 0" if field.null else ""),
            [(rises[0].event.site, "it is raised here")],
            zeroed(evidence, counter, field.site, field.null),
        )


RULE = Rule(
    code="PGL303",
    name="nullable-counter",
    summary="A counter that is raised is nullable or has no default of zero.",
    why="""\
In SQL, NULL plus one is NULL, so such a counter never starts; in Python it raises. Each reader and
writer has to put zero in its place, and a sort puts those rows first or last by the database's
whim. SQLAlchemy's `Column(Integer)` is nullable unless it says otherwise.""",
    silent="""\
- Columns that nothing adds to, positions, and sets of flags.
- Non-null amounts, such as a quantity, that each row is given a start for.""",
    fix="""\
Shown: the declaration, and the statement that clears the NULLs.""",
    bad="""\
from django.db import models
from django.db.models import F


class Article(models.Model):
    views = models.IntegerField(null=True)


def record_view(pk):
    Article.objects.filter(pk=pk).update(views=F("views") + 1)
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
