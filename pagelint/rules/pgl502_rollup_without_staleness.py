"""PGL502: a stored figure that can grow old unnoticed."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.aggregates import expiry
from pagelint.judge.aggregates.rollups import Rollup
from pagelint.judge.aggregates.staleness import ageless
from pagelint.judge.evidence import Evidence
from pagelint.rules.rule import Rule


def check(evidence: Evidence) -> Iterator[Finding]:
    for found in ageless(evidence):
        rows = evidence.rows_of(found.model)
        if isinstance(found.source, Rollup):
            column = f"`{evidence.schema[found.source.model].name}.{found.source.field}`"
            message = (
                f"{column} is served whatever its age, so if its writer stops, "
                f"the figure for {rows} freezes unnoticed"
            )
            action = f"Check when {column} was computed and count live if it is too old, or show it"
        else:
            message = (
                f"The cached aggregate of {rows} never expires and nothing invalidates it, "
                "so it keeps its first value"
            )
            action = f"Give the entry a timeout, or drop it whenever {rows} are written"
        related = [(found.written, "the figure is stored here")]
        fix = expiry(evidence, found)
        yield evidence.finding(RULE.code, None, found.site, message, action, related, fix)


RULE = Rule(
    code="PGL502",
    name="rollup-without-staleness",
    summary="A stored aggregate has no expiry, timestamp check or invalidation.",
    why="""\
A stored figure is wrong from the next write on. That is a fair trade while its age has a bound.
With no timeout, no invalidation and no look at when it was computed, it has none: a cache entry
keeps its first value, and a rollup whose job has died goes on being served.

Django's `timeout=None`, Flask-Caching's `timeout=0`, a Redis `SET` with no expiry,
`functools.cache` and a module's dictionary all keep an entry for ever.""",
    silent="""\
- Entries with a timeout, the library's default included.
- Entries that other code deletes, adjusts or rewrites, and keys that hold a version or a time.
- Rollups that a hook renews, or whose reader filters on, tests or shows one of the row's times.
- Counters on a parent row, which PGL301 to PGL308 cover.""",
    fix="Shown: the timeout, or the check of the row's age.",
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
