"""PGL501: a stored aggregate served for a question that it does not answer."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pagelint.findings import Finding, Grade
from pagelint.fixes.aggregates import gate
from pagelint.flow.stored.rollups import Rollup
from pagelint.flow.stored.served import Served
from pagelint.judge.aggregates.scope import Coverage, coverage
from pagelint.judge.aggregates.served import route, served
from pagelint.judge.evidence import Evidence
from pagelint.rules.rule import Rule
from pagelint.source.places import Span


def check(evidence: Evidence) -> Iterator[Finding]:
    judged = {one: coverage(one, evidence.schema) for one in evidence.derived(served)}
    wrong = {one.chain for one, found in judged.items() if found.missing}
    by_callee: dict[tuple[Span, ...], list[Coverage]] = {}
    for one, found in judged.items():
        by_callee.setdefault(one.chain[1:], []).append(found)
    placed: dict[Span, list[Served]] = {}
    for one, found in judged.items():
        chain, callers = one.chain, by_callee.get(one.chain)
        if not found.missing:
            if chain not in wrong:
                evidence.silent(RULE.code, chain[0], "the key or a test covers every filter")
        elif callers and all(not caller.missing and caller.varies for caller in callers):
            evidence.silent(
                RULE.code, chain[0], "each caller passes only what follows from the key"
            )
        elif not any(chain[start:] in wrong for start in range(1, len(chain))):
            placed.setdefault(chain[0], []).append(one)
    for group in placed.values():
        group.sort(key=lambda one: -_grade(one, judged[one]).rank)
        yield _finding(evidence, {one: judged[one] for one in group})


def _grade(one: Served, found: Coverage) -> Grade:
    grade = Grade("error", "the query depends on a value that neither the key nor a test has")
    by_name = getattr(one.source, "store", "") == "cache"
    guessed = one.aggregate.query.guessed
    return (
        grade.doubted("the cache is known by its name alone" if by_name else "", "warning")
        .doubted(found.doubt)
        .doubted("the receiver is only guessed to be a query" if guessed else "")
    )


def _finding(evidence: Evidence, group: dict[Served, Coverage]) -> Finding:
    one, found = next(iter(group.items()))
    names = " and ".join(f"`{name}`" for name in list(found.missing)[:3])
    noun = one.aggregate.function if one.aggregate.function in ("count", "sum") else "total"
    what = f"{noun} of {evidence.rows_of(one.aggregate.query.model)}"
    source = one.source
    related = [
        (need.site, f"the {noun} depends on `{name}`") for name, need in found.missing.items()
    ]
    if isinstance(source, Rollup):
        column = f"`{evidence.schema[source.model].name}.{source.field}`"
        message = (
            f"A narrower request gets the wider {noun}: {column} is served whatever {names} is"
        )
        action = f"Use {column} only when {names} narrows nothing"
        related.append((source.writes[0][0], f"the stored {noun} is computed here"))
    else:
        message = (
            f"The cache key leaves out {names}, so a {what} computed for one value "
            "is served for every other"
        )
        action = f"Put {names} in the key"
        related.append((one.chain[-1], "the cache is read here"))
        if one.write:
            related.append((one.write.site, f"the {noun} is stored here"))
    return evidence.finding(
        RULE.code,
        None,
        one.chain[0],
        message,
        f"{action}. To fail closed when a filter is added later, serve the stored aggregate only "
        "when the request's SQL equals the SQL it was computed from",
        related,
        partial(gate, evidence, one, found),
        routes=[route(evidence, use, _grade(use, its)) for use, its in group.items()],
        tables=[one.aggregate.query.model],
        cost=f"another request's {what}",
    )


RULE = Rule(
    code="PGL501",
    name="ungated-cached-aggregate",
    summary="A cached or stored aggregate is served for a narrower scope than its key describes.",
    why="""\
A stored aggregate answers one query. If that query has a filter whose value is not in the key, the
first request decides what every later one sees: the wrong number, or another tenant's.

A gate that lists the filters ("use the cache unless `family` is set") fails open as soon as
someone adds another. A gate that compares the request's SQL with the SQL that the aggregate was
computed from fails closed: any new filter makes it count afresh.

The rule reads Django's cache, Flask-Caching with its `cached` and `memoize`, Redis clients,
`functools.cache`, dictionary memos, and columns that are set to an aggregate and then read in
place of a live one. A cached response of a Django REST framework list holds its paginator's total,
under the filters that the view offers.""",
    silent="""\
- Keys that carry every filter, or the row that the filters' values come from.
- A test before the read, or on what was read, that involves the missing value.
- A filter that follows from another in the key, as a country does from a town.
- Memos that don't live long enough to see the value change.

A key with a part of unknown meaning, such as a digest passed in, makes the finding advice.""",
    fix="""\
Shown: a digest of the SQL joins the key, or a rollup is served only for the SQL that it stores.
There is no code where other code reads, writes or drops the entry by its key.""",
    bad="""\
from django.core.cache import cache

from shop.models import Order


def total(shop_id, status):
    key = f"orders:{shop_id}"
    total = cache.get(key)
    if total is None:
        total = Order.objects.filter(shop_id=shop_id, status=status).count()
        cache.set(key, total, 600)
    return total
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
    total = orders.count()
    cache.set(key, (sql, total), 600)
    return total
""",
    check=check,
)
