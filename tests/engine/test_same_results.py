"""Findings depend on the files alone: not on the cache, their order, processes or hash seed."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from marks import codes, read_project

from pagelint.run import flow_cache, following
from pagelint.run.analysis import analyse
from pagelint.run.job import Job
from pagelint.source import parallel

FIXTURES = Path(__file__).parents[2] / "test_fixtures"
EDITS = [
    ("\n", "\n\n"),
    (".all()", ".prefetch_related('x')"),
    (".prefetch_related(", ".filter("),
    (".count()", ".exists()"),
    ("related_name=", "verbose_name="),
    ("order_by(", "filter("),
    ("class ", "class X"),
    ("def ", "def x"),
    ("import ", "import x, "),
    (" for ", " four "),
]


@pytest.fixture(scope="module")
def project():
    cases = random.Random(1).sample(sorted((FIXTURES / "cases").iterdir()), 20)
    files = {path: text for case in cases for path, text in read_project(case).items()}
    return {path: text.encode() for path, text in files.items()}


def run(files, **options):
    return analyse(Job(files, codes("PGL"), **options))


def test_warm_equals_cold_through_random_changes(project, tmp_path):
    chance, files, removed = random.Random(7), dict(project), {}
    results = set()
    for _ in range(15):
        for path in chance.sample(sorted(files), 3):
            old, new = chance.choice([e for e in EDITS if e[0].encode() in files[path]] or EDITS)
            files[path] = files[path].replace(old.encode(), new.encode(), 1)
        if chance.random() < 0.2:
            path = chance.choice(sorted(files))
            removed[path] = files.pop(path)
        elif removed and chance.random() < 0.3:
            files.update([removed.popitem()])
        cold = run(files)
        assert run(files, cache_dir=tmp_path) == cold
        results.add(tuple(cold))
    assert len(results) > 8


def test_order_of_files_and_number_of_processes(project, monkeypatch):
    expected = run(project)
    monkeypatch.setattr(flow_cache, "_FILES_PER_PROCESS", 1)
    assert run(project, processes=3) == expected
    monkeypatch.setattr(parallel, "can_fork", lambda: False)
    monkeypatch.setattr(following, "analyse_file", None)  # so only spawned workers can do it
    assert run(project, processes=2) == expected
    monkeypatch.undo()
    monkeypatch.setattr(
        flow_cache, "spread", lambda work, paths, *_, **__: (work(p) for p in paths[::-1])
    )
    assert run(dict(reversed(project.items()))) == expected


def test_hash_seed(project, tmp_path):
    for path, data in {**project, "pyproject.toml": b""}.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(data)
    command = [sys.executable, "-m", "pagelint", "check", "--select", "PGL", "--no-cache"]
    outputs = {
        subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True
        ).stdout
        for seed in ("1", "2", "3")
    }
    assert len(outputs) == 1
    assert b"PGL101" in outputs.pop()
