"""Whether an expression needs parentheses in the place that it is put."""

from __future__ import annotations

import re
from functools import lru_cache

from pagelint.source import facts, native
from pagelint.syntax.nodes import NodeRef, Unfixable

BARE, LAMBDA, CONDITIONAL, OR, AND, NOT, COMPARISON, ARITHMETIC, AWAIT, ATOM = range(10)
_LEVELS = {
    "Yield": BARE,
    "NamedExpr": BARE,
    "Tuple": BARE,
    "GeneratorExp": BARE,
    "Lambda": LAMBDA,
    "IfExp": CONDITIONAL,
    "Or": OR,
    "And": AND,
    "Not": NOT,
    "Comparison": COMPARISON,
    "BinaryOperation": ARITHMETIC,
    "UnaryOperation": ARITHMETIC,
    "Integer": AWAIT,  # `1.real` does not parse
    "Await": AWAIT,
}
_DOTTED = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*(\(\))?)*")


@lru_cache(maxsize=1024)
def level(code: str) -> int:
    """How tightly an expression binds. Raises `Unfixable` if it is not an expression."""
    if _DOTTED.fullmatch(code):
        return ATOM
    # The second is for lines that only brackets can hold together.
    for source in (code, f"({code}\n)"):
        try:
            node = native.parse(source, "expression")
        except native.ParseError:
            continue
        if source != code:
            return BARE
        names = (type(getattr(node, "operator", None)).__name__, type(node).__name__)
        return ATOM if node.lpar else next((_LEVELS[n] for n in names if n in _LEVELS), ATOM)
    raise Unfixable


def is_bare(code: str) -> bool:
    """Whether it is an expression that can't stand without parentheses."""
    try:
        return level(code) == BARE
    except Unfixable:
        return False


def is_atom(node: facts.Node) -> bool:
    return isinstance(node, facts.Name | facts.Attribute | facts.Call | facts.Subscript)


def is_parenthesised(ref: NodeRef) -> bool:
    """Whether parentheses, its own or a call's, hold it and nothing else."""
    start, end = ref.node.start, ref.node.end
    before = ref.source[max(0, start - 200) : start].rstrip()
    commented = "#" in before.rpartition("\n")[2]
    return (
        before.endswith("(") and not commented and ref.source[end : end + 200].lstrip()[:1] == ")"
    )


def needed(ref: NodeRef) -> int:
    """How tightly an expression must bind to stand at the node."""
    parent, node = ref.parent.node if ref.parent else None, ref.node
    if is_parenthesised(ref):
        return BARE
    if isinstance(parent, facts.Attribute | facts.Await):
        return ATOM
    if isinstance(parent, facts.Subscript):
        return ATOM if node is parent.value else LAMBDA
    if isinstance(parent, facts.Call):
        return ATOM if node is parent.func else LAMBDA
    if isinstance(parent, facts.Unary) and (parent.start, parent.end) != (node.start, node.end):
        return NOT if parent.op == "not" else AWAIT
    if isinstance(parent, facts.Binary):
        return AWAIT
    if isinstance(parent, facts.Compare | facts.Starred):
        return ARITHMETIC
    if isinstance(parent, facts.Boolean):
        return NOT if parent.op == "and" else AND
    if isinstance(parent, facts.Conditional | facts.Clause | facts.Interpolation):
        return OR
    return LAMBDA


def fitted(code: str, least: int) -> str:
    """The expression, in parentheses if it binds less tightly than `least`."""
    return code if level(code) >= least else f"({code})"
