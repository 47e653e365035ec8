"""The tests that decide whether a piece of code runs."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.source import facts
from pagelint.source.walk import walk
from pagelint.syntax.nodes import NodeRef

# A test, and how it came out.
Test = tuple[NodeRef, bool]


def tests_around(ref: NodeRef) -> Iterator[tuple[NodeRef, Test]]:
    """Each `if`, conditional, `and` or `or` around the node, with its test and outcome."""
    for inner in ref.upwards():
        outer = inner.parent
        node = outer.node if outer else None
        if outer and outer.parent and isinstance(node, facts.Branch):
            if inner.node is not node.test:
                yield outer.parent, (outer.child(node.test), True)
        elif outer and isinstance(node, facts.If):
            earlier = (branch for branch in node.branches if branch.end <= inner.node.start)
            yield from ((outer, (outer.child(one).child(one.test), False)) for one in earlier)
        elif outer and isinstance(node, facts.Conditional) and inner.node is not node.test:
            yield outer, (outer.child(node.test), inner.node is node.then)
        elif outer and isinstance(node, facts.Boolean):
            before = node.operands[: node.operands.index(inner.node)]
            yield from ((outer, (outer.child(part), node.op == "and")) for part in before)


def guards(ref: NodeRef) -> list[Test]:
    """The tests that were passed on the way to a node, those that could leave early included."""
    found = [test for _, test in tests_around(ref)]
    for inner in ref.upwards():
        for earlier in (inner.block or ()) if inner.parent else ():
            if isinstance(earlier, facts.If) and earlier.end <= inner.node.start and inner.parent:
                found += [
                    (inner.parent.child(earlier).child(branch).child(branch.test), False)
                    for branch in earlier.branches
                    if any(isinstance(part, facts.Exit) for part in walk(branch.body))
                ]
    return [part for test in found for part in split(*test)]


def test_with(ref: NodeRef) -> NodeRef | None:
    """The test that the node is a part of."""
    holders = (one for one in ref.upwards() if one.parent)
    return next((one for one in holders if getattr(one.holder, "test", None) is one.node), None)


def split(test: NodeRef, outcome: bool) -> Iterator[Test]:
    """The simpler tests whose outcomes follow from this one's."""
    node = test.node
    if isinstance(node, facts.Unary) and node.op == "not":
        yield from split(test.child(node.operand), not outcome)
    elif isinstance(node, facts.Boolean) and (node.op == "and") == outcome:
        for part in node.operands:
            yield from split(test.child(part), outcome)
    else:
        yield test, outcome
