"""The tests that decide whether code runs. One of them may be what makes a value fit to use."""

from __future__ import annotations

from collections.abc import Iterator

from pagelint.source import facts
from pagelint.syntax import variables
from pagelint.syntax.nodes import NodeRef

_CONDITIONAL = (facts.If, facts.Conditional, facts.Boolean, facts.Try, facts.While)


def is_guarded(ref: NodeRef, place: NodeRef) -> bool:
    """Whether there is a row for which the code at `place` runs, and that at `ref` may not."""
    for outer in ref.upwards():
        clauses = getattr(outer.node, "clauses", ())
        tests = [test for clause in clauses for test in clause.tests]
        if any(not outer.child(test).site.holds(ref.site) for test in tests):
            return True
        if isinstance(outer.node, _CONDITIONAL) and not outer.site.holds(place.site):
            return True
    if not ref.functions:
        return False
    since = place.node.end if ref.functions[-1:] == place.functions[-1:] else 0
    return any(
        isinstance(one.node, facts.Exit)
        and since <= one.node.start
        and one.node.end <= ref.node.start
        and one.functions[0] in ref.functions
        for one in variables.below(variables.function_of(ref))
    )


def tests_before(loop: NodeRef, ref: NodeRef) -> Iterator[NodeRef]:
    """The loop's tests that may be made before the expression is reached."""
    for one in variables.below(loop):
        node = one.node
        if isinstance(node, facts.Clause):
            tests = node.tests
        elif node.start > ref.node.start:
            continue
        elif isinstance(node, facts.Boolean):
            tests = node.operands
        else:
            tests = (node.test,) if hasattr(node, "test") else ()
        yield from (test for test in map(one.child, tests) if not test.site.holds(ref.site))
