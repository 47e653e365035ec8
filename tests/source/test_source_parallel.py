import multiprocessing
import os
from itertools import pairwise

import pytest

from pagelint.source import parallel
from pagelint.source.parallel import spread

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")


@pytest.fixture
def forking(monkeypatch):
    # A test runner may have threads of its own.
    monkeypatch.setattr(parallel, "can_fork", lambda: True)


def test_a_closure_runs_in_other_processes(forking):
    base = 100
    results = list(spread(lambda n: (base + n, os.getpid()), range(30), 3))
    assert sorted(value for value, _ in results) == list(range(100, 130))
    assert os.getpid() not in {pid for _, pid in results}
    assert multiprocessing.active_children() == []


def test_in_runs_neighbours_go_to_the_same_worker(forking):
    results = sorted(spread(lambda n: (n, os.getpid()), range(1000), 2, in_runs=True))
    assert [n for n, _ in results] == list(range(1000))
    # Each change of worker at least halves what is left.
    assert sum(a != b for (_, a), (_, b) in pairwise(results)) <= 22


def test_spawned_workers(monkeypatch):
    monkeypatch.setattr(parallel, "can_fork", lambda: False)
    assert sorted(spread(abs, [-1, -2, -3], 2)) == [1, 2, 3]


@pytest.mark.parametrize(("items", "processes"), [([1], 4), ([1, 2], 1)])
def test_little_work_runs_inline(items, processes):
    assert set(spread(lambda _: os.getpid(), items, processes)) == {os.getpid()}


def test_a_daemon_runs_inline(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert set(spread(lambda _: os.getpid(), range(9), 2)) == {os.getpid()}


def test_an_item_that_kills_workers_costs_only_itself(forking):
    results = spread(lambda n: os._exit(1) if n in (3, 9) else n, range(10), 2, lost=lambda n: -n)
    assert sorted(results) == [-9, -3, 0, 1, 2, 4, 5, 6, 7, 8]


def test_without_lost_such_an_item_is_done_here(forking):
    me = os.getpid()
    assert sorted(spread(lambda n: n if os.getpid() == me else os._exit(1), range(3), 2)) == [
        0,
        1,
        2,
    ]


def test_workers_that_never_come_up(forking, monkeypatch):
    monkeypatch.setattr(parallel, "_serve", lambda *_: os._exit(1))
    assert sorted(spread(abs, [-1, -2], 2, lost=lambda _: None)) == [1, 2]


def test_an_exception_reaches_the_caller_and_ends_the_workers(forking):
    with pytest.raises(ZeroDivisionError):
        list(spread(lambda n: 1 / n, range(9), 2))
    assert multiprocessing.active_children() == []
