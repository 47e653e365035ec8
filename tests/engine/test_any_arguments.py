"""No handler fails on a call with fewer, more or other arguments than its library takes."""

import keyword
import random
from importlib import import_module

import pytest
from engine_events import machine_for
from marks import lint
from paging_projects import project

from pagelint.libraries import all_frameworks

QUERIES = {
    "django": "Post.objects.all()",
    "sqlalchemy": "session.query(Post)",
    "peewee": "Post.select()",
    "tortoise": "Post.all()",
}
VALUES = ("x", "1", "'id'", "''", "None", "[]", "{}", "rows", "Post", "Post.id", "*x", "[rows]")
RECEIVERS = ("x", "rows", "rows", "Post", "Post()", "Post.id", "session", "{}", "[]", "''")


def is_name(text):
    return all(part.isidentifier() and not keyword.iskeyword(part) for part in text.split("."))


def calls(orm, seed):
    """A module that calls every name which has a handler."""
    chance = random.Random(seed)
    packages = {p for one in all_frameworks() for p in one.packages + one.watches}
    imports = "".join(f"import {package}\n" for package in sorted(packages))
    machine = machine_for(project(orm, imports))
    own = import_module(f"pagelint.orms.{orm}.queries").METHODS
    functions = [name for name in machine.functions if is_name(name)]
    imports += "".join(f"import {name.partition('.')[0]}\n" for name in functions)
    callees = [name.removeprefix("builtins.") for name in functions]
    callees += [f"rows.{name}" for name in own]
    callees += [f"{chance.choice(RECEIVERS)}.{name}" for name in machine.methods if is_name(name)]
    callees += [f"x.{name}" for name in machine.methods if is_name(name)]
    lines = [imports]
    for number, callee in enumerate(callees):
        lines += [f"def f{number}(x, session):", f"    rows = {QUERIES[orm]}"]
        for length in range(4):
            lines.append(f"    print({callee}({', '.join(chance.choices(VALUES, k=length))}))")
    return "\n".join(lines)


@pytest.mark.parametrize("orm", QUERIES)
def test_calls_with_any_arguments_are_analysed(orm):
    code = calls(orm, 0)
    assert code.count("def f") > 300
    assert [f.message for f in lint(project(orm, code)) if f.code == "PGL001"] == []
