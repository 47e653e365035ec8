"""PGL502: a stored aggregate that can grow old unnoticed."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding
from pagelint.fixes.aggregates import expiry
from pagelint.flow.stored.rollups import Rollup
from pagelint.judge.aggregates.served import route
from pagelint.judge.aggregates.staleness import ages
from pagelint.judge.evidence import Evidence
from pagelint.rules.rule import Rule


def check(evidence: Evidence) -> Iterator[Finding]:
    for found in ages(evidence):
        rows, grade = evidence.rows_of(found.model), found.verdict
        if isinstance(grade, str):
            evidence.silent(RULE.code, found.site, grade)
            continue
        if isinstance(found.source, Rollup):
            column = f"`{evidence.schema[found.source.model].name}.{found.source.field}`"
            message = (
                f"{column} is served whatever its age, so it freezes unnoticed if its writer stops"
            )
            action = f"Check when {column} was computed and count live if it is too old, or show it"
        else:
            message = (
                f"The cached aggregate of {rows} never expires and nothing invalidates it, "
                "so it keeps its first value"
            )
            action = f"Give the entry a timeout, or drop it whenever {rows} are written"
        yield evidence.finding(
            RULE.code,
            None,
            found.site,
            message,
            action,
            [(found.written, "the aggregate is stored here")],
            partial(expiry, evidence, found),
            grade=grade,
            routes=[route(evidence, found.served, grade)] if found.served else (),
            tables=[found.model],
            cost=f"an aggregate of {rows} of any age",
        )


RULE = Rule(
    code="PGL502",
    name="rollup-without-staleness",
    summary="A stored aggregate has no expiry, timestamp check or invalidation.",
    why="""\
A stored aggregate is wrong from the next write on. That is a fair trade while its age has a bound.
With no timeout, no invalidation and no look at when it was computed, it has none: a cache entry
keeps its first value, and a rollup whose job has died goes on being served.

Django's `timeout=None`, Flask-Caching's `timeout=0`, a Redis `SET` with no expiry,
`functools.cache` and a module's dictionary all keep an entry for ever.""",
    silent="""\
- Entries with a timeout, the library's default included.
- Entries that other code deletes, adjusts or rewrites. A key with a version or a time is advice.
- Rollups that a hook renews, or whose reader filters on, tests or shows one of the row's times.
- Counters on a parent row, which PGL301 to PGL308 cover.""",
    fix="Shown: the timeout, for a cache that has one.",
    bad="""\
from django.core.cache import cache

from shop.models import Order


def total():
    return cache.get_or_set("orders", lambda: Order.objects.count(), timeout=None)
""",
    good="""\
from django.core.cache import cache

from shop.models import Order


def total():
    return cache.get_or_set("orders", lambda: Order.objects.count(), timeout=300)
""",
    check=check,
)
