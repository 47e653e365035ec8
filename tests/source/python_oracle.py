"""Holds the facts of a text against what CPython's own parser makes of it."""

import ast
import warnings
from itertools import accumulate

from pagelint.source import facts as f
from pagelint.source.walk import walk

KINDS = {
    ast.Name: f.Name,
    ast.Attribute: f.Attribute,
    ast.Call: f.Call,
    ast.keyword: f.Keyword,
    ast.Starred: f.Starred,
    ast.Subscript: f.Subscript,
    ast.Slice: f.Slice,
    ast.BoolOp: f.Boolean,
    ast.Compare: f.Compare,
    ast.IfExp: f.Conditional,
    ast.List: f.Display,
    ast.Tuple: f.Display,
    ast.Set: f.Display,
    ast.Dict: f.Dictionary,
    ast.ListComp: f.Comprehension,
    ast.SetComp: f.Comprehension,
    ast.DictComp: f.Comprehension,
    ast.Lambda: f.Function,
    ast.Await: f.Await,
    ast.Yield: f.Yield,
    ast.YieldFrom: f.Yield,
    ast.NamedExpr: f.Walrus,
    ast.JoinedStr: f.Interpolation,
    ast.Assign: f.Assign,
    ast.AnnAssign: f.Assign,
    ast.AugAssign: f.AugAssign,
    ast.Return: f.Exit,
    ast.Raise: f.Exit,
    ast.Import: f.Import,
    ast.ImportFrom: f.Import,
    ast.BinOp: f.Binary,
    ast.Constant: f.Constant,
}


def cpython_tree(text):
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def _compared(node):
    """The children that have a fact of their own."""
    kind = type(node).__name__
    if kind == "JoinedStr":  # Before Python 3.12 the places inside are wrong.
        return []
    if kind == "TypeAlias":
        return [node.name]
    if kind == "Expr" and isinstance(getattr(node.value, "value", None), str):
        return []
    if kind == "UnaryOp" and isinstance(node.operand, ast.Constant):
        return []
    if kind == "BinOp" and type(getattr(node.left, "op", None)) is type(node.op):
        return [*_compared(node.left), node.right]
    unkept = (ast.pattern, getattr(ast, "type_param", ast.pattern))
    return [child for child in ast.iter_child_nodes(node) if not isinstance(child, unkept)]


def missing_facts(text, tree, module):
    """The nodes of CPython's tree with no fact of the same kind, span and value."""
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]

    def offset(row, column):
        return starts[row - 1] + len(lines[row - 1].encode()[:column].decode())

    found = {
        (type(fact), fact.start, fact.end, fact.value if type(fact) is f.Constant else None)
        for fact in walk(module.body, bodies=True)
    }
    missing, stack = [], [tree]
    while stack:
        node = stack.pop()
        stack += _compared(node)
        if type(node) not in KINDS:
            continue
        kind, value = KINDS[type(node)], None
        if kind is f.Constant:
            value = node.value
            huge = type(value) is int and value >= 1 << 64
            if huge or value in (..., float("inf")) or isinstance(value, bytes | complex):
                kind, value = f.Other, None
        start, end = (
            offset(node.lineno, node.col_offset),
            offset(node.end_lineno, node.end_col_offset),
        )
        if (kind, start, end, value) not in found:
            missing.append((kind.__name__, node.lineno, text[start:end]))
    return missing
