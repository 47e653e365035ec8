"""PGL307: a bump that is stored by a full save, hooks and all."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.counters.upkeep import alone
from pagelint.judge.counters.inference import counters
from pagelint.judge.counters.saves import cascades
from pagelint.judge.evidence import Evidence
from pagelint.rules.rule import Rule


def check(evidence: Evidence) -> Iterator[Finding]:
    # Of a count and a sum that share their code, the finding names the count.
    for counter in sorted(counters(evidence), key=lambda one: not one.counts_rows):
        for found in cascades(evidence, counter):
            yield evidence.finding(
                RULE.code,
                None,
                found.save,
                f"Each change of `{counter.name}` saves the whole row and runs the save hooks of "
                f"`{evidence.schema[counter.model].name}`",
                f"Write `{counter.field}` alone, with an UPDATE that runs no hook",
                [
                    (found.seen.event.site, "the counter changes here"),
                    *((hook.event.site, "this runs each time") for hook in found.hooks),
                ],
                alone(evidence, counter, found),
            )


RULE = Rule(
    code="PGL307",
    name="counter-save-cascade",
    summary="A counter is stored by a full save of a parent that has save hooks.",
    why="""\
A counter changes far more often than the rest of its row. Saving the whole object each time runs
its overrides and receivers, which may reindex, clear caches or save other rows in turn. It also
writes every column back, over any edit made since the row was read.""",
    silent="""\
- Parents without save hooks, and hooks that read the counter.
- Saves limited to named fields.
- Saves that also store other fields which the function has assigned.""",
    fix="""\
Shown: the statement that writes the counter alone.""",
    bad="""\
from django.db import models
from django.db.models import F

from search import reindex


class Article(models.Model):
    views = models.IntegerField(default=0)

    def save(self, **options):
        super().save(**options)
        reindex(self)


def record_view(article: Article):
    article.views = F("views") + 1
    article.save()
""",
    good="""\
from django.db import models
from django.db.models import F

from search import reindex


class Article(models.Model):
    views = models.IntegerField(default=0)

    def save(self, **options):
        super().save(**options)
        reindex(self)


def record_view(article: Article):
    Article.objects.filter(pk=article.pk).update(views=F("views") + 1)
""",
    check=check,
)
