"""PGL203's fix on composed queries: it keeps the rows and their order, or it is not applied."""

import pytest
from live import fix, running
from stored_live import project, seed

CATCHES = [(n % 3 + 1, "mb"[n % 2], n % 4 == 0, n * 7 % 5) for n in range(12)]
# Each query, and the code for the sort keys of a row `r` of it.
QUERIES = {
    "django": [
        ("Catch.objects.order_by('-weight').reverse()", "r.weight"),
        ("Catch.objects.order_by('trap').select_related('trap')", "r.trap_id"),
        ("Catch.objects.order_by('-trap__total', 'family')", "r.trap.total, r.family"),
        ("Catch.objects.values('family', 'weight').distinct().order_by('family')", "r['family']"),
        ("Catch.objects.values('weight').annotate(n=models.Count('id')).order_by('n')", "r['n']"),
        ("Catch.objects.values_list('weight', flat=True).order_by('weight')", "r"),
        ("Trap.objects.annotate(n=models.Count('catches')).order_by('-n')", "r.n"),
        ("(Catch.objects.filter(weight=1) | Catch.objects.filter(checked=True))", "0"),
        (
            "Catch.objects.filter(weight=1).union(Catch.objects.all()).order_by('weight')",
            "r.weight",
        ),
        ("Trap.objects.get(pk=1).catches.order_by(*['weight'])", "r.weight"),
    ],
    "sqlalchemy": [
        ("session.query(Catch).join(Trap).order_by(Trap.total, Catch.family)", "r.family"),
        ("session.query(Catch.family, Catch.weight).distinct().order_by(Catch.family)", "r[0]"),
        ("session.query(Catch.weight, func.count()).group_by(Catch.weight)", "0"),
        ("session.query(Catch.weight).order_by(desc(Catch.weight))", "r[0]"),
        ("session.query(other).order_by(other.weight)", "r.weight"),
        ("session.query(aliased(Catch))", "0"),
        (
            "session.query(Catch).join(other, other.id == Catch.id).order_by(Catch.weight)",
            "r.weight",
        ),
        ("session.query(Catch).union(session.query(Catch)).order_by(Catch.weight)", "r.weight"),
        ("session.query(Trap, Catch).join(Catch).order_by(Catch.weight)", "r[1].weight"),
        ("session.query(Catch).with_entities(Catch.family).order_by(Catch.family)", "r[0]"),
        ("session.query(session.query(Catch.weight).subquery())", "0"),
    ],
    "peewee": [
        ("Catch.select().order_by(-Catch.weight)", "r.weight"),
        ("Catch.select(Catch.family, Catch.weight).distinct().order_by(Catch.family)", "r.family"),
        ("Catch.select().join(Trap).order_by(Trap.total, Catch.family)", "r.family"),
        ("other.select().order_by(other.weight)", "r.weight"),
        ("Catch.alias().select()", "0"),
        ("Trap.get_by_id(1).catches.order_by(Catch.weight)", "r.weight"),
        ("(Catch.select().where(Catch.weight == 1) | Catch.select())", "0"),
    ],
}
ALIASES = {
    "django": "",
    "sqlalchemy": "from sqlalchemy.orm import aliased\n    other = aliased(Catch)",
    "peewee": "other = Catch.alias()",
}
PAGES = {"django": "rows[start : start + 2]"}


@pytest.mark.parametrize("orm", QUERIES)
def test_the_rows_and_their_order_stay(orm):
    session, page = (
        "session, " * (orm == "sqlalchemy"),
        PAGES.get(orm, "rows.offset(start).limit(2)"),
    )
    code = "".join(
        f"def page_{n}({session}start):\n    {ALIASES[orm]}\n    rows = {query}\n"
        f"    return [({keys}) for r in {page}]\n"
        for n, (query, keys) in enumerate(QUERIES[orm])
    )
    files = project(orm, code)
    fixed = fix(files, "PGL203")
    assert len(fixed.findings) - len(fixed.remaining) >= 3

    def pages(files):
        with running(orm, files) as live:
            seed(live, [5, 5, 9], CATCHES)
            return {
                query: [live.run(f"app.code.page_{n}", at).result for at in range(0, 14, 2)]
                for n, (query, _) in enumerate(QUERIES[orm])
            }

    assert pages(fixed.files) == pages(files)
