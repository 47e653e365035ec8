"""The quick ways through facts miss nothing."""

from dataclasses import fields

from pagelint.source import facts
from pagelint.source.lazy import Lazy
from pagelint.source.python import parse_python
from pagelint.source.walk import calls_in, children, walk

CODE = """
total: kind() = a(b(), key=c()).d[e()]
bare: other()
if f() < g() and h() + i():
    rows = [j(), lambda: k()]
else:
    l()
"""


def inside(value):
    if isinstance(value, Lazy):
        return list(value.get())
    if isinstance(value, tuple):
        return [node for item in value for node in inside(item)]
    return [value] if isinstance(value, facts.Node) else []


def test_children_are_the_nodes_in_the_fields_in_their_order():
    for node in walk(parse_python(CODE).body, bodies=True):
        held = tuple(getattr(node, field.name) for field in fields(node))
        assert children(node, bodies=True) == inside(held)


def test_every_call_is_found():
    names = sorted(call.func.id for call in calls_in(parse_python(CODE).body))
    assert names == [*"abcefghijk", "kind", "l", "other"]
