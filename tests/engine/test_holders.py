"""A query is still known after it has gone through each of Python's ways to hold a value."""

from textwrap import dedent, indent

import pytest
from engine_events import evidence_for
from engine_samples import django
from marks import lint

from pagelint.flow.events.writes import Write

HEAD = """
import asyncio, collections, contextlib, enum, functools, types
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

def Q():
    return Book.objects.order_by("id")
"""
# Code for the module, and code for a view that leaves the query in `rows`.
IDIOMS = {
    "break": ("", "rows = None\nfor k in keys:\n    if k:\n        rows = Q()\n        break"),
    "continue": (
        "",
        "rows = None\n"
        "for k in keys:\n"
        "    if k:\n"
        "        rows = Q()\n"
        "        continue\n"
        "    print(k)",
    ),
    "while with break": ("", "while True:\n    rows = Q()\n    if keys: break\n    rows = None"),
    "else of while": ("", "while keys:\n    pass\nelse:\n    rows = Q()"),
    "suppress": ("", "with contextlib.suppress(KeyError):\n    return keys[0]\nrows = Q()"),
    "handler after an assignment": (
        "",
        "rows = None\ntry:\n    rows = Q()\n    return keys.x()\nexcept E:\n    pass",
    ),
    "namespace": ("", "ns = types.SimpleNamespace(rows=Q())\nrows = ns.rows"),
    "namedtuple": ("P = collections.namedtuple('P', ['rows', 'n'])", "rows, n = P(Q(), 1)"),
    "NamedTuple": ("class P(NamedTuple):\n    rows: Any\n    n: int", "rows, n = P(Q(), 1)"),
    "TypedDict": ("class P(TypedDict):\n    rows: Any", "rows = P(rows=Q())['rows']"),
    "post_init": (
        "@dataclass\nclass P:\n    n: int\n    def __post_init__(self):\n        self.rows = Q()",
        "rows = P(1).rows",
    ),
    "closure before its names": ("", "def get():\n    return base\nbase = Q()\nrows = get()"),
    "enter": ("class C:\n    def __enter__(self): return Q()", "with C() as rows:\n    pass"),
    "enter gives itself": (
        "class C:\n    def __enter__(self):\n        self.rows = Q()\n        return self",
        "with C() as c:\n    rows = c.rows",
    ),
    "bound method": ("", "f = Q().filter if keys else Q().exclude\nrows = f(title=1)"),
    "getattr of a choice": ("", "rows = getattr(Q(), 'filter' if keys else 'exclude')(title=1)"),
    "getattr by prefix": (
        "class S:\n"
        "    def by_a(self): return Q()\n"
        "    def get(self, k): return getattr(self, f'by_{k}')()",
        "rows = S().get(keys)",
    ),
    "table by enum": (
        "class K(enum.Enum):\n    A = 1\nT = {K.A: Book}",
        "rows = T[keys].objects.order_by('id')",
    ),
    "table by class": ("T = {Book: Q}", "rows = T[keys]()"),
    "property call": (
        "class S:\n    def g(self): return Q()\n    rows = property(g)",
        "rows = S().rows",
    ),
    "staticmethod call": ("class S:\n    h = staticmethod(Q)", "rows = S().h()"),
    "thread": ("", "rows = await asyncio.to_thread(Q)"),
    "executor": ("", "rows = await keys.run_in_executor(None, Q)"),
    "gather": ("async def g(): return Q()", "rows, n = await asyncio.gather(g(), g())"),
    "cached": ("g = functools.lru_cache(Q)", "rows = g()"),
    "default of next": ("", "rows = next(iter(keys), Q())"),
}


@pytest.mark.parametrize("idiom", IDIOMS)
def test_the_query_is_still_known(idiom):
    def messages(start):
        outer, inner = IDIOMS[idiom]
        body = f"{inner}\nstart = {start}\nreturn list(rows[start : start + 20])"
        code = f"{HEAD}{outer}\nasync def view(request, keys):\n{indent(body, '    ')}"
        return [finding.message for finding in lint(django(indent(code, "    ")), "PGL201")]

    [message] = messages("int(request.GET['start'])")
    assert "`Book`" in message
    assert messages("0") == []


@pytest.mark.parametrize(
    ("members", "named", "value"),
    [
        ("class State(enum.Enum):\n    OPEN = 'open'", "State.OPEN.value", "open"),
        ("class State(models.TextChoices):\n    OPEN = 'o', 'Open'", "State.OPEN", "o"),
        ("class State:\n    NEW, OPEN = range(2)", "State.OPEN", 1),
        ("class State:\n    NEW, OPEN = range(4, 6)", "State.OPEN", 5),
        ("NEW, OPEN = 'n', 'o'", "OPEN", "o"),
    ],
)
def test_named_constants(members, named, value):
    code = dedent("""
        import enum
        from django.db import models
        {0}
        def close(book):
            if book.status == {1}:
                Book.objects.filter(status={1}).update(title="")
    """).format(members, named)
    [seen] = evidence_for(django(indent(code, "    "))).all(Write)
    assert seen.event.tests[0].test.parts[1].value == value
    assert seen.action.filters[0].operand.constant == value
