"""PGL307: a bump that is stored by a full save, hooks and all."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding, Grade
from pagelint.fixes.counters import upkeep
from pagelint.flow.events.writes import (
    HOOK_ROW,
    SOME,
    Change,
    Edited,
    Write,
)
from pagelint.judge.counters.inference import raised_columns
from pagelint.judge.counters.model import (
    Counter,
    FullSave,
)
from pagelint.judge.counters.saves import hooks_read, save_hooks, stores
from pagelint.judge.counters.writes import WriteLog, around, parting
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.project import hints
from pagelint.project.mentions import mentions_at
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def full_saves(evidence: Evidence, counter: Counter) -> Iterator[FullSave]:
    """The full saves that store nothing but counters, and fire the parent's hooks."""
    hooks = save_hooks(evidence, counter.model)
    hooked = {one.seen.event.site for one in counter.upkeep if one.hook and one.seen}
    for seen in counter.changes if hooks else ():
        change = seen.action
        routine = change.how == "add" or (change.how == "recount" and seen.event.site in hooked)
        own = seen.event.depth == (evidence.derived(WriteLog).hook_of(seen) is not None)
        if not routine or not own or not change.pending or change.new or change.row == HOOK_ROW:
            continue
        save = next((event for event in around(seen)[1] if stores(evidence, event, seen)), None)
        write = save and save.action
        if not save or not isinstance(write, Write) or write.bulk:
            continue
        whole = write.columns is None or (write.columns == (SOME,) and "override" in write.fires)
        fired = [hook for hook in hooks if hook.action.kind in write.fires]
        site = save.chain[parting(seen.event, save)]
        changes = [
            event
            for event in seen.trace.events[: seen.trace.events.index(save)]
            if isinstance(event.action, Change) and event.action.row == change.row
            if event.depth == seen.event.depth
            and event.action.pending
            and event.action.how != "set"
        ]
        fields = {event.action.field for event in changes}
        if not whole or not fired:
            evidence.silent(RULE.code, site, "the save is limited to named fields, or runs no hook")
        elif any(hooks_read(evidence, counter.model, name, fired) for name in fields):
            evidence.silent(RULE.code, site, "the hooks read the counter")
        elif _saves_more(evidence, counter, seen, site, fields):
            evidence.silent(RULE.code, site, "the save also stores other changes")
        else:
            yield FullSave(seen, site, fired, changes)


def _saves_more(
    evidence: Evidence, counter: Counter, own: Occurrence[Change], save: Span, fields: set[str]
) -> bool:
    """Whether the function or any caller needs the save for more than these fields."""
    if evidence.schema[counter.model].name in mentions_at(evidence.index, save).constructed():
        return True  # the row may be new
    for seen in (one for one in counter.changes if one.event.site == own.event.site):
        before, after = around(seen)
        until = next((n for n, event in enumerate(after) if stores(evidence, event, seen)), 0)
        # What the row's own `save` assigns is the work of its hook.
        between = [event for event in after[:until] if save not in event.chain]
        for edit in (event.action for event in (*before, *between)):
            if (
                isinstance(edit, Edited)
                and edit.row == seen.action.row
                and edit.field not in fields
            ):
                return True
    return False


def grade(evidence: Evidence, counter: Counter, found: FullSave) -> Grade:
    result = Grade("warning", "the save stores nothing else, and the hooks do not read the counter")
    if found.seen.action.how == "add" and not (
        found.seen.action.atomic or found.seen.action.locked
    ):
        result = result.doubted(
            "the sum is done in Python, and the UPDATE for PGL302 ends this too"
        )
    if found.is_handed_on(evidence.index):
        result = result.doubted("the row is passed to other code first, which may change it")
    if field := found.mutable_field(evidence.index, evidence.schema[counter.model]):
        result = result.doubted(f"the save may also store a change made inside `{field}`")
    return result.doubted(counter.unlikely).doubted(hints.test_code(found.site.path))


def check(evidence: Evidence) -> Iterator[Finding]:
    # Of a count and a sum that share their code, the finding names the count.
    for counter in sorted(raised_columns(evidence), key=lambda one: not one.counts_rows):
        parent = evidence.schema[counter.model].name
        for found in full_saves(evidence, counter):
            level = grade(evidence, counter, found)
            callers = [s for s in counter.changes if s.event.site == found.seen.event.site]
            yield evidence.finding(
                RULE.code,
                None,
                found.site,
                f"Each change of `{counter.name}` saves the whole row and runs the save hooks of "
                f"`{parent}`",
                f"Write `{counter.field}` alone, with an UPDATE that runs no hook",
                [
                    (found.seen.event.site, "the counter changes here"),
                    *((hook.event.site, "this runs each time") for hook in found.hooks),
                ],
                partial(upkeep.alone, evidence, counter, found),
                routes=[evidence.route(seen, level, [found.site]) for seen in callers],
                cost=f"a full save of a `{parent}`, with its hooks",
                tables=[counter.model],
            )


RULE = Rule(
    code="PGL307",
    name="counter-save-cascade",
    summary="A counter is stored by a full save of a parent that has save hooks.",
    why="""\
A counter changes far more often than the rest of its row. Saving the whole object each time runs
its overrides and receivers, which may reindex, clear caches or save other rows in turn. It also
writes every column back, over any edit made since the row was read.

It is advice where the function also names a field that may change in place, such as JSON.""",
    silent="""\
- Parents without save hooks, and hooks that read the counter.
- Saves limited to named fields.
- Saves that also store other changes: the function's, a caller's or a form's.""",
    fix="""\
Shown: the statement that writes the counter alone. There is no code for a session's objects, which
it saves by itself, for a row that other code may have changed, or where a hook may refuse the
save.""",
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
