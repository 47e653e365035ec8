"""PGL501: a stored figure served for a question that it does not answer."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.findings import Finding
from pagelint.fixes.aggregates import gate
from pagelint.judge.aggregates.rollups import Rollup
from pagelint.judge.aggregates.scope import Verdict, judge
from pagelint.judge.aggregates.served import Served, served
from pagelint.judge.evidence import Evidence
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def check(evidence: Evidence) -> Iterator[Finding]:
    judged = [(one, judge(one, evidence.schema)) for one in evidence.derived(served)]
    wrong = {one.chain for one, verdict in judged if verdict.missing}
    by_callee: dict[tuple[Span, ...], list[Verdict]] = {}
    for one, verdict in judged:
        by_callee.setdefault(one.chain[1:], []).append(verdict)
    for one, verdict in judged:
        chain = one.chain
        if not verdict.missing or any(chain[start:] in wrong for start in range(1, len(chain))):
            continue
        # A helper is right if each caller passes it nothing but what follows from the key.
        callers = by_callee.get(chain)
        if not callers or any(found.missing or not found.varies for found in callers):
            yield _finding(evidence, one, verdict)


def _finding(evidence: Evidence, served: Served, verdict: Verdict) -> Finding:
    names = " and ".join(f"`{name}`" for name in list(verdict.missing)[:3])
    noun = served.figure.function if served.figure.function in ("count", "sum") else "figure"
    figure = f"{noun} of {evidence.rows_of(served.figure.query.model)}"
    source = served.source
    related = [(site, f"the figure depends on `{name}`") for name, site in verdict.missing.items()]
    if isinstance(source, Rollup):
        column = f"`{evidence.schema[source.model].name}.{source.field}`"
        message = (
            f"{column} is served whatever {names} is, in place of a {figure} that depends on it, "
            "so a narrower request gets the wider figure"
        )
        action = f"Use {column} only when {names} narrows nothing"
        related.append((source.writers[0].event.site, "the stored figure is computed here"))
    else:
        message = (
            f"The cache key leaves out {names}, so a {figure} computed for one value "
            "is served for every other"
        )
        action = f"Put {names} in the key"
        related.append((served.chain[-1], "the cache is read here"))
        if served.write:
            related.append((served.write.site, "the figure is stored here"))
    return evidence.finding(
        RULE.code,
        None,
        served.chain[0],
        message,
        f"{action}. To fail closed when a filter is added later, serve the stored figure only "
        "when the request's SQL equals the SQL it was computed from",
        related,
        gate(evidence, served),
    )


RULE = Rule(
    code="PGL501",
    name="ungated-cached-aggregate",
    summary="A cached or stored aggregate is served for a narrower scope than its key describes.",
    why="""\
A stored figure answers one query. If that query has a filter whose value is not in the key, the
first request decides what every later one sees: the wrong number, or another tenant's.

A gate that lists the filters ("use the cache unless `family` is set") fails open as soon as
someone adds another. A gate that compares the request's SQL with the SQL that the figure was
computed from fails closed: any new filter makes it count afresh.

The rule reads Django's cache, Flask-Caching with its `cached` and `memoize`, Redis clients,
`functools.cache`, dictionary memos, and columns that are set to an aggregate and then read in
place of a live one.""",
    silent="""\
- Keys that carry every filter, or the row that the filters' values come from.
- A test before the read, or on what was read, that involves the missing value.
- Keys with a part of unknown meaning, such as a digest passed in, which may stand for the rest.
- A filter that follows from another in the key, as an organiser does from an event.
- Memos that don't live long enough to see the value change.""",
    fix="Shown: the gate on the SQL, for your ORM and your cache.",
    bad="""\
from django.core.cache import cache

from shop.models import Order


def total(shop_id, status):
    key = f"orders:{shop_id}"
    figure = cache.get(key)
    if figure is None:
        figure = Order.objects.filter(shop_id=shop_id, status=status).count()
        cache.set(key, figure, 600)
    return figure
""",
    good="""\
from django.core.cache import cache

from shop.models import Order


def total(shop_id, status):
    key = f"orders:{shop_id}"
    orders = Order.objects.filter(shop_id=shop_id, status=status)
    sql = repr(orders.query.sql_with_params())
    stored = cache.get(key)
    if stored and stored[0] == sql:
        return stored[1]
    figure = orders.count()
    cache.set(key, (sql, figure), 600)
    return figure
""",
    check=check,
)
