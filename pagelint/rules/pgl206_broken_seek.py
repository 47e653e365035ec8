"""PGL206: a seek that scans or is wrong."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding, Grade
from pagelint.fixes.pages import edits
from pagelint.flow.events.pages import Page
from pagelint.judge.blame import Verdict, causes
from pagelint.judge.evidence import Evidence, Occurrence
from pagelint.judge.paging import orders, pages, seeks
from pagelint.judge.paging.growth import Scale, size
from pagelint.judge.paging.ties import tie_grade
from pagelint.project import hints
from pagelint.rules.rule import Rule

_WORDING = {
    "scans": (
        "This seek is an OR with no bound on {first} alone, "
        "so the database reads all earlier {rows}, as with OFFSET",
        "Add the condition {first} {op}= the cursor's value beside the OR",
    ),
    "loose": (
        "This seek's OR also lets in {rows} from before the cursor's {first}, so pages repeat rows",
        "Add the condition {first} {op}= the cursor's value beside the OR",
    ),
    "tuples": (
        "Python compares these tuples itself, so the seek is never sent and {rows} are lost",
        "Make the columns a row value, so that the database compares them",
    ),
    "conjunction": (
        "This seek wants every sort column past the cursor, so it skips {rows} of later pages",
        "Compare the next column only among the rows that tie in {first}",
    ),
    "astray": (
        "This seeks by {first}, which is not what the {rows} are sorted by, so pages lose rows",
        "Seek on the sort columns, with the key last",
    ),
    "breaker": (
        "This seeks by {first} alone, so {rows} that tie with a page's last are lost or repeated",
        "Put the key in the order and in the cursor, and compare it among the rows that tie",
    ),
}


def _grade(evidence: Evidence, seen: Occurrence[Page], fault: seeks.Fault) -> Verdict:
    query = seen.action.query
    if fault.kind == "scans":
        found = size(evidence, query)
        if found.scale == Scale.SOME:
            return Grade("warning", "code only seeks in a set that it expects to be large")
        return found.verdict
    grade = Grade("error", "the filter and the order do not agree on which rows come next")
    if fault.kind != "breaker":
        return grade.doubted(fault.hint, "warning")
    first = orders.order_of(evidence.schema, query)[:1]
    ties = tie_grade(evidence, query, first)
    if isinstance(ties, str):
        return Grade("advice", ties)
    if ties.level == "advice" and not hints.UNIQUE_VALUE(fault.leading.column):
        return Grade("warning", "ties are rare, but each one at a page's edge loses a row for good")
    return ties.doubted(fault.hint, "warning")


def check(evidence: Evidence) -> Iterator[Finding]:
    faults = {
        Occurrence(seen.event, seen.trace): fault
        for seen in pages.pages(evidence)
        for fault in seeks.faults(evidence, seen.action.query)
    }
    for cause in causes(
        evidence,
        RULE.code,
        faults,
        lambda seen: _grade(evidence, seen, faults[seen]),
        lambda seen: faults[seen].site,
    ):
        seen = cause.worst
        query, fault = seen.action.query, faults[seen]
        rows = evidence.rows_of(query.model)
        words = {"first": f"`{fault.leading.column}`", "op": fault.leading.op, "rows": rows}
        message, help = (text.format(**words) for text in _WORDING[fault.kind])
        yield cause.finding(
            message,
            help,
            [(query.order_site, "the order is set here"), *pages.related_places(seen)],
            partial(edits.correct_seek, evidence, query, fault),
            cost=f"a seek that {'scans' if fault.kind == 'scans' else 'loses or repeats'} {rows}",
        )


RULE = Rule(
    code="PGL206",
    name="broken-seek",
    summary="A keyset seek scans the table or returns the wrong rows.",
    why="""\
`c > x OR (c = x AND id > y)` is right, but PostgreSQL can't start an index scan from it, so it is
as slow as OFFSET; `c >= x` beside it fixes that. `(Model.c, Model.id) > (x, y)` is compared by
Python, which makes it `c > x` in SQLAlchemy and false in Peewee. A seek on a column with ties and
no tie-breaker, one that joins its comparisons with AND, or one on the key of rows that are sorted
by something else, loses rows between pages.""",
    silent="""\
- Row values (`tuple_`, `Tuple`), and an OR with a bound on its first column.
- Seeks on a unique column.
- Range filters, such as `since`, whose value is not decoded from a token, taken from a page's last
  row or named as a cursor.
- An OR with further branches, such as one for NULLs.""",
    fix="""\
Unsafe: the bound is added, or the tuple becomes a row value. A tie-breaker needs another value in
the cursor, so that seek is shown.""",
    bad="""\
from django.db.models import Q

from shop.models import Order


def after(placed, key):
    later = Q(placed__gt=placed) | Q(placed=placed, id__gt=key)
    return Order.objects.filter(later).order_by("placed", "id")[:50]
""",
    good="""\
from django.db.models import Q

from shop.models import Order


def after(placed, key):
    later = Q(placed__gte=placed) & (Q(placed__gt=placed) | Q(id__gt=key))
    return Order.objects.filter(later).order_by("placed", "id")[:50]
""",
    check=check,
)
