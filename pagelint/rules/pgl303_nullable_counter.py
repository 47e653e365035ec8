"""PGL303: a counter that does not start at zero."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding, Grade
from pagelint.fixes.counters import upkeep
from pagelint.flow.events.writes import (
    Change,
    Write,
)
from pagelint.judge.counters import definitions, guards
from pagelint.judge.counters.inference import raised_columns
from pagelint.judge.counters.model import (
    Counter,
)
from pagelint.judge.counters.writes import WriteLog, around
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.project import hints
from pagelint.project.mentions import mentions_at
from pagelint.project.schema import Field
from pagelint.rules.rule import Rule


def start_of(counter: Counter, field: Field) -> int | None:
    """The number from which the code counts; None if that is not known."""
    if field.has_default:
        given = field.default if field.default is not None else field.options.get("server_default")
        return int(given) if isinstance(given, int | str) and str(given).isdigit() else None
    stand_ins = {seen.action.if_null for seen in counter.bumps} - {None}
    return 0 if not stand_ins else stand_ins.pop() if len(stand_ins) == 1 else None


def fault(evidence: Evidence, counter: Counter, field: Field) -> tuple[str, Grade] | None:
    """What is wrong with the column, as the end of a sentence about it."""
    rises = [seen for seen in counter.bumps if seen.action.sign >= 0]
    if not rises or field.kind != "integer":
        return None
    if field.null:
        found = _nullable(evidence, counter, field, rises)
        harm = "and NULL plus one is NULL or an error"
        if all(_handles_null(counter, seen) for seen in rises):
            harm = "so each reader and writer has to allow for that"
        return f"may be NULL, {harm}", found.doubted(counter.unlikely)
    by_ones = all(seen.action.step == "one" for seen in counter.bumps)
    if not field.has_default and (
        counter.counts_rows or (by_ones and hints.COUNTING(counter.field))
    ):
        reason = "an insert that leaves it out fails at once, and no number goes wrong"
        return "has no default, so each insert must know its start", Grade("advice", reason)
    return None


def _nullable(
    evidence: Evidence, counter: Counter, field: Field, rises: list[Occurrence[Change]]
) -> Grade:
    if field.has_default:
        return Grade("advice", "new rows get a default, so only a NULL that is stored matters")
    exposed = [seen for seen in rises if not _handles_null(counter, seen)]
    if not exposed:
        return Grade("advice", "each increment in sight allows for NULL")
    writes = evidence.derived(WriteLog).of_model(Write, counter.model)
    given = {one.column for s in writes if s.action.op == "insert" for one in s.action.filters}
    setters = (mentions_at(evidence.index, seen.event.site).name for seen in counter.changes)
    if (
        counter.field in given
        or "__init__" in setters
        or any(s.action.new for s in counter.changes)
    ):
        return Grade("advice", "code that makes the rows gives it a start")
    found = Grade("error" if counter.certain else "warning", "new rows start with NULL")
    return found.doubted(hints.test_code(exposed[0].event.site.path))


def _handles_null(counter: Counter, seen: Occurrence[Change]) -> bool:
    earlier = [event.action for event in around(seen)[0] if isinstance(event.action, Change)]
    is_set = any(one.field == counter.field and one.how != "add" for one in earlier)
    return is_set or seen.action.if_null is not None or _tests_itself(counter, seen)


def _tests_itself(counter: Counter, seen: Occurrence[Change]) -> bool:
    filtered = definitions.columns_of(seen.action.filters)
    return counter.field in (*guards.names(seen.event), *filtered)


def check(evidence: Evidence) -> Iterator[Finding]:
    for counter in raised_columns(evidence):
        field = evidence.schema[counter.model].fields.get(counter.field)
        if field is None or field.site is None or not counter.bumps:
            continue
        if (found := fault(evidence, counter, field)) is None:
            evidence.silent(RULE.code, field.site, "it can't be NULL, and nothing lacks its start")
            continue
        start = start_of(counter, field)
        # Where the code asks for NULL before it adds, NULL may mean "not tracked".
        meant = field.null and any(_tests_itself(counter, seen) for seen in counter.bumps)
        fixable = start is not None and not meant
        default = f"a default of {start}" if start is not None and fixable else "the right default"
        yield evidence.finding(
            RULE.code,
            None,
            field.site,
            f"`{counter.name}` {found[0]}",
            f"Make `{counter.field}` non-null with {default}"
            + (", after filling its NULLs" if field.null else ""),
            [(counter.bumps[0].event.site, "it is changed here")],
            partial(upkeep.non_null, evidence, counter, field, start or 0) if fixable else None,
            grade=found[1],
            tables=[counter.model],
        )


RULE = Rule(
    code="PGL303",
    name="nullable-counter",
    summary="A counter that is raised is nullable or has no default.",
    why="""\
In SQL, NULL plus one is NULL, so such a counter never starts; in Python it raises. Each reader and
writer has to put zero in its place, and a sort puts those rows first or last by the database's
whim. SQLAlchemy's `Column(Integer)` is nullable unless it says otherwise.""",
    silent="""\
- Columns that nothing adds to, and sets of flags.
- Non-null columns with a default other than zero, on which the code may well rely.
- Non-null amounts, such as a quantity, that each row is given a start for.""",
    fix="""\
Shown: the declaration, and the statement that clears the NULLs. Both keep the number that the code
starts from. There is no code where NULL seems to mean "not tracked", or where a validator or a
constraint may refuse that number.""",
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
