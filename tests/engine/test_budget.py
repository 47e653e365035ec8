"""The work for one root is bounded, and the same in any order of the files."""

import pytest
from engine_events import evidence_for, machine_for
from engine_samples import django

from pagelint.flow import budget
from pagelint.flow.events.pages import Page
from pagelint.flow.roots import analyse_file
from pagelint.flow.values.query import REQUEST


def dispatcher(handlers):
    tests = "".join(
        f"\n        if terms[0] == {n}:\n            return by_{n}(rows, terms)"
        for n in range(handlers)
    )
    functions = "".join(
        f"\n    def by_{n}(rows, terms):\n        return narrow(rows.filter(title={n}), terms[1:])"
        for n in range(handlers)
    )
    return django(f"\n    def narrow(rows, terms):{tests}\n        return rows{functions}")


VIEW = """
    from app.code import narrow
    from app.models import Book

    def view(request):
        start = int(request.GET["start"])
        return narrow(Book.objects.all(), request.terms)[start : start + 20]
"""


@pytest.mark.parametrize(("handlers", "widened"), [(2, False), (12, True)])
def test_past_its_budget_a_root_is_widened_and_says_so(handlers, widened):
    pages = evidence_for(dispatcher(handlers) | {"app/views.py": VIEW}).all(Page)
    assert {bool(seen.root.widened) for seen in pages} == {widened}
    for seen in pages:
        query = seen.action.query
        assert query.model.endswith("::Book") and query.offset.flags & REQUEST


def test_work_that_another_root_has_done_is_charged_too():
    files = dispatcher(7) | {"app/views.py": VIEW}
    machine = machine_for(files)
    # Each run gets further with what the last has left behind.
    runs = [analyse_file(machine, "app/views.py") for _ in range(4)]
    assert runs[0].traces[0].root.widened
    assert all(run == runs[0] for run in runs)


def test_the_last_resort_has_no_budget(monkeypatch):
    monkeypatch.setattr(budget.Budget, "__init__", with_limit(0))
    pages = evidence_for(dispatcher(2) | {"app/views.py": VIEW}).all(Page)
    assert {seen.root.widened for seen in pages} == {budget.PRECISIONS[-1].reason}


def with_limit(limit, original=budget.Budget.__init__):
    return lambda self, *args: original(self, *args, limit=limit)


def test_a_cycle_of_values_is_worked_out_a_few_times_each():
    values = "".join(
        f"\n    def make{n}():\n        return V{(n + 2) % 40}"
        f"\n    V{n} = [V{(n + 1) % 40}, V{(n + 3) % 40}, make{n}()]"
        for n in range(40)
    )
    machine = machine_for(django(values))
    analyse_file(machine, "app/code.py")
    assert 40 <= len(machine.summaries) <= 40 * 8
