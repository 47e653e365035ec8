"""Facts come back from their text as they were."""

from pagelint.source import facts
from pagelint.source.packing import pack, unpack
from pagelint.source.python import parse_python
from pagelint.source.walk import count, walk

CODE = """
class Shop:
    def total(self, rows=()):
        def weigh(row):
            return f(row, *row.parts, key=lambda part: part.size, **{})

        return [weigh(row) for row in rows if row.kind in ("a", None)]
"""


def definitions(module):
    nodes = walk(module.body, bodies=True)
    return [node for node in nodes if isinstance(node, facts.Function | facts.Class)]


def test_a_body_knows_its_size_without_being_counted():
    found = definitions(unpack(pack(parse_python(CODE))))
    assert len(found) == 4
    assert [node.body.size for node in found] == [count(node.body.get()) for node in found]


def test_members_have_keys_and_what_a_function_holds_has_none():
    found = definitions(unpack(pack(parse_python(CODE)), "shop.py::"))
    assert [node.body.key for node in found] == ["shop.py::Shop", "shop.py::Shop.total", "", ""]
