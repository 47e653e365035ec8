"""Lowers LibCST's expressions to facts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

from pagelint.source import facts as f
from pagelint.source.facts import Node
from pagelint.source.lazy import Lazy
from pagelint.source.literals import number, unescape
from pagelint.source.python_cursor import Cst, Cursor, kind, written

OPERATORS = {
    "Add": "+",
    "Subtract": "-",
    "Multiply": "*",
    "Divide": "/",
    "FloorDivide": "//",
    "Modulo": "%",
    "Power": "**",
    "MatrixMultiply": "@",
    "LeftShift": "<<",
    "RightShift": ">>",
    "BitOr": "|",
    "BitAnd": "&",
    "BitXor": "^",
}
_COMPARISONS = {
    "Equal": "==",
    "NotEqual": "!=",
    "LessThan": "<",
    "LessThanEqual": "<=",
    "GreaterThan": ">",
    "GreaterThanEqual": ">=",
    "In": "in",
    "NotIn": "not in",
    "Is": "is",
    "IsNot": "is not",
}
_UNARY: dict[str, Literal["not", "-", "+", "~"]] = {
    "Not": "not",
    "Minus": "-",
    "Plus": "+",
    "BitInvert": "~",
}
_SINGLETONS = {"True": True, "False": False, "None": None}


class Expressions(Cursor):
    def expression(self, node: Cst) -> Node:
        lower = _LOWER[type(node).__name__]
        if not node.lpar:
            fact = lower(self, node)
            self.outer = fact.start
            return fact
        opens = [self.take("(") for _ in node.lpar]
        fact = lower(self, node)
        closes = [self.take(")") for _ in node.rpar]
        if kind(node) in ("Tuple", "GeneratorExp"):
            fact.start, fact.end = opens[-1], closes[0] + 1
        self.outer = opens[0]
        return fact

    def optional(self, node: Cst) -> Node | None:
        return None if node is None else self.expression(node)

    def name(self, node: Cst) -> Node:
        value = node.value
        if value in _SINGLETONS:
            return f.Constant(self.take(value), self.at, _SINGLETONS[value])
        return f.Name(self.take(value), self.at, value)

    def attribute(self, node: Cst) -> Node:
        value = self.expression(node.value)
        name = node.attr.value
        self.take(name)
        return f.Attribute(self.outer, self.at, value, name)

    def call(self, node: Cst) -> Node:
        func = self.expression(node.func)
        start = self.outer
        self.take("(")
        args, keywords = self.arguments(node.args)
        return f.Call(start, self.take(")") + 1, func, args, keywords)

    def arguments(self, nodes: Sequence[Cst]) -> tuple[tuple[Node, ...], tuple[f.Keyword, ...]]:
        args, keywords = [], []
        for node in nodes:
            if node.keyword is not None or node.star == "**":
                name = None if node.star else node.keyword.value
                start = self.take(name or "**")
                value = self.expression(node.value)
                keywords.append(f.Keyword(start, self.at, name, value))
            else:
                args.append(self.starred(node) if node.star else self.expression(node.value))
        return tuple(args), tuple(keywords)

    def starred(self, node: Cst) -> Node:
        start = self.take("*")
        value = self.expression(node.value)
        self.outer = start
        return f.Starred(start, self.at, value)

    def subscript(self, node: Cst) -> Node:
        value = self.expression(node.value)
        start = self.outer
        self.take("[")
        items = [self._index(node.slice[0].slice)]
        first, index = self.outer, items[0]
        items += [self._index(element.slice) for element in node.slice[1:]]
        comma = written(node.slice[-1].comma)
        if comma:
            self.take(",")
        if comma or len(items) > 1 or type(index) is f.Starred:
            index = f.Display(first, self.at, "tuple", tuple(items))
        return f.Subscript(start, self.take("]") + 1, value, index)

    def _index(self, node: Cst) -> Node:
        if kind(node) == "Index":
            return self.starred(node) if node.star else self.expression(node.value)
        lower = self.optional(node.lower)
        colon = self.take(":")
        start = colon if lower is None else self.outer
        upper = self.optional(node.upper)
        if written(node.second_colon):
            self.take(":")
        step = self.optional(node.step)
        self.outer = start
        return f.Slice(start, self.at, lower, upper, step)

    def numeral(self, node: Cst) -> Node:
        base = 0 if kind(node) == "Integer" else None
        return number(self.take(node.value), self.at, node.value, base)

    def ellipsis(self, node: Cst) -> Node:
        return f.Other(self.take("..."), self.at, ())

    def string(self, node: Cst) -> Node:
        value = node.value
        start = self.take(value)
        quoted = value.lstrip("rRbBuU")
        prefix = value[: -len(quoted)].lower()
        if "b" in prefix:
            return f.Other(start, self.at, ())
        body = quoted[3:-3] if quoted.startswith(('"""', "'''")) else quoted[1:-1]
        return f.Constant(start, self.at, body if "r" in prefix else unescape(body))

    def formatted(self, node: Cst) -> Node:
        start = self.take(node.start)
        parts = self._fields(node.parts, "r" in node.start.lower())
        self.at += len(node.end)
        return f.Interpolation(start, self.at, tuple(parts))

    def _fields(self, nodes: Sequence[Cst], raw: bool) -> list[Node]:
        parts: list[Node] = []
        for node in nodes:
            if kind(node).endswith("Text"):
                start = self.at
                self.at += len(node.value)
                text = node.value.replace("{{", "{").replace("}}", "}")
                parts.append(f.Constant(start, self.at, text if raw else unescape(text)))
                continue
            start = self.take("{")
            value = self.expression(node.expression)
            nested = []
            if node.format_spec is not None:
                self.take(":")
                nested = [
                    p for p in self._fields(node.format_spec, raw) if type(p) is not f.Constant
                ]
            self.take("}")
            parts.append(f.Other(start, self.at, (value, *nested)) if nested else value)
        return parts

    def adjacent(self, node: Cst) -> Node:
        pieces = []
        while kind(node) == "ConcatenatedString":
            pieces.append(self.expression(node.left))
            node = node.right
        pieces.append(self.expression(node))
        start = pieces[0].start
        texts = [str(piece.value) for piece in pieces if isinstance(piece, f.Constant)]
        if len(texts) == len(pieces):
            return f.Constant(start, self.at, "".join(texts))
        if type(pieces[0]) is f.Other:
            return f.Other(start, self.at, ())
        parts: list[Node] = []
        for piece in pieces:
            parts += piece.parts if isinstance(piece, f.Interpolation) else (piece,)
        return f.Interpolation(start, self.at, tuple(parts))

    def _operands(self, node: Cst, op: str) -> tuple[int, tuple[Node, ...]]:
        """The start and the operands of a run of one operator, which LibCST nests to the left."""
        operator, same, rights = type(node.operator), type(node), [node.right]
        left = node.left
        while type(left) is same and type(left.operator) is operator and not left.lpar:
            rights.append(left.right)
            left = left.left
        operands = [self.expression(left)]
        start = self.outer
        for right in reversed(rights):
            self.take(op)
            operands.append(self.expression(right))
        return start, tuple(operands)

    def binary(self, node: Cst) -> Node:
        op = OPERATORS[kind(node.operator)]
        start, operands = self._operands(node, op)
        return f.Binary(start, self.at, op, operands)

    def boolean(self, node: Cst) -> Node:
        op: Literal["and", "or"] = "and" if kind(node.operator) == "And" else "or"
        start, operands = self._operands(node, op)
        return f.Boolean(start, self.at, op, operands)

    def unary(self, node: Cst) -> Node:
        op = _UNARY[kind(node.operator)]
        start = self.take(op)
        operand = self.expression(node.expression)
        if op == "-" and kind(node.expression) in ("Integer", "Float"):
            if isinstance(operand, f.Constant) and isinstance(operand.value, int | float):
                return f.Constant(start, self.at, -operand.value)
            return f.Other(start, self.at, ())
        return f.Unary(start, self.at, op, operand)

    def comparison(self, node: Cst) -> Node:
        operands = [self.expression(node.left)]
        start, ops = self.outer, []
        for target in node.comparisons:
            ops.append(_COMPARISONS[kind(target.operator)])
            # "!=" has a second spelling, "<>".
            for word in (getattr(target.operator, "value", None) or ops[-1]).split():
                self.take(word)
            operands.append(self.expression(target.comparator))
        return f.Compare(start, self.at, tuple(ops), tuple(operands))

    def conditional(self, node: Cst) -> Node:
        then = self.expression(node.body)
        start = self.outer
        self.take("if")
        test = self.expression(node.test)
        self.take("else")
        otherwise = self.expression(node.orelse)
        return f.Conditional(start, self.at, test, then, otherwise)

    def _items(self, elements: Sequence[Cst]) -> tuple[Node, ...]:
        return tuple([self.expression(e.value if kind(e) == "Element" else e) for e in elements])

    def tuple_display(self, node: Cst) -> Node:
        first = self._items(node.elements[:1])
        start = self.outer
        items = first + self._items(node.elements[1:])
        if items and written(node.elements[-1].comma):
            self.take(",")
        return f.Display(start, self.at, "tuple", items)

    def list_display(self, node: Cst) -> Node:
        start = self.take("[")
        items = self._items(node.elements)
        return f.Display(start, self.take("]") + 1, "list", items)

    def set_display(self, node: Cst) -> Node:
        start = self.take("{")
        items = self._items(node.elements)
        return f.Display(start, self.take("}") + 1, "set", items)

    def dictionary(self, node: Cst) -> Node:
        start = self.take("{")
        keys, values = [], []
        for element in node.elements:
            keys.append(self.optional(getattr(element, "key", None)))
            values.append(self.expression(element.value))
        return f.Dictionary(start, self.take("}") + 1, tuple(keys), tuple(values))

    def _clauses(self, node: Cst) -> tuple[f.Clause, ...]:
        clauses = []
        while node is not None:
            start = self.keyword("for", node.asynchronous)
            target = self.expression(node.target)
            self.take("in")
            iterable = self.expression(node.iter)
            tests = tuple([self.after("if", condition.test) for condition in node.ifs])
            clauses.append(f.Clause(start, self.at, target, iterable, tests))
            node = node.inner_for_in
        return tuple(clauses)

    def keyword(self, word: str, asynchronous: Cst) -> int:
        start = self.take("async" if asynchronous else word)
        if asynchronous:
            self.take(word)
        return start

    def after(self, token: str, node: Cst) -> Node:
        self.take(token)
        return self.expression(node)

    def generator(self, node: Cst) -> Node:
        element = self.expression(node.elt)
        start = self.outer
        clauses = self._clauses(node.for_in)
        return f.Comprehension(start, self.at, "generator", None, element, clauses)

    def list_comprehension(self, node: Cst) -> Node:
        start = self.take("[")
        element, clauses = self.expression(node.elt), self._clauses(node.for_in)
        return f.Comprehension(start, self.take("]") + 1, "list", None, element, clauses)

    def set_comprehension(self, node: Cst) -> Node:
        start = self.take("{")
        element, clauses = self.expression(node.elt), self._clauses(node.for_in)
        return f.Comprehension(start, self.take("}") + 1, "set", None, element, clauses)

    def dict_comprehension(self, node: Cst) -> Node:
        start = self.take("{")
        key = self.optional(getattr(node, "key", None))
        element, clauses = self.expression(node.value), self._clauses(node.for_in)
        return f.Comprehension(start, self.take("}") + 1, "dict", key, element, clauses)

    def awaited(self, node: Cst) -> Node:
        start = self.take("await")
        value = self.expression(node.expression)
        return f.Await(start, self.at, value)

    def yielded(self, node: Cst) -> Node:
        start = self.take("yield")
        delegates = kind(node.value) == "From"
        value = self.after("from", node.value.item) if delegates else self.optional(node.value)
        return f.Yield(start, self.at, value, delegates)

    def walrus(self, node: Cst) -> Node:
        target = self.expression(node.target)
        start = self.outer
        value = self.expression(node.value)
        if isinstance(target, f.Name):
            return f.Walrus(start, self.at, target, value)
        return f.Other(start, self.at, (target, value))

    def anonymous(self, node: Cst) -> Node:
        start = self.take("lambda")
        parameters = self.parameters(node.params)
        value = self.expression(node.body)
        body: tuple[Node, ...] = (f.Exit(value.start, value.end, "return", value),)
        return f.Function(start, self.at, "<lambda>", parameters, (), None, False, Lazy(body))

    def parameters(self, node: Cst) -> tuple[f.Parameter, ...]:
        found = [self._parameter(p, "plain") for p in (*node.posonly_params, *node.params)]
        if kind(node.star_arg) == "Param":
            found.append(self._parameter(node.star_arg, "*"))
        found += [self._parameter(p, "keyword") for p in node.kwonly_params]
        if node.star_kwarg is not None:
            found.append(self._parameter(node.star_kwarg, "**"))
        return tuple(found)

    def _parameter(self, node: Cst, sort: Literal["plain", "keyword", "*", "**"]) -> f.Parameter:
        start = self.take(node.name.value)
        annotation = self.optional(node.annotation and node.annotation.annotation)
        default = self.optional(node.default)
        return f.Parameter(start, self.at, node.name.value, sort, default, annotation)


_LOWER: dict[str, Callable[[Expressions, Cst], Node]] = {
    "Attribute": Expressions.attribute,
    "Await": Expressions.awaited,
    "BinaryOperation": Expressions.binary,
    "BooleanOperation": Expressions.boolean,
    "Call": Expressions.call,
    "Comparison": Expressions.comparison,
    "ConcatenatedString": Expressions.adjacent,
    "Dict": Expressions.dictionary,
    "DictComp": Expressions.dict_comprehension,
    "Ellipsis": Expressions.ellipsis,
    "Float": Expressions.numeral,
    "FormattedString": Expressions.formatted,
    "GeneratorExp": Expressions.generator,
    "IfExp": Expressions.conditional,
    "Imaginary": Expressions.numeral,
    "Integer": Expressions.numeral,
    "Lambda": Expressions.anonymous,
    "List": Expressions.list_display,
    "ListComp": Expressions.list_comprehension,
    "Name": Expressions.name,
    "NamedExpr": Expressions.walrus,
    "Set": Expressions.set_display,
    "SetComp": Expressions.set_comprehension,
    "SimpleString": Expressions.string,
    "StarredDictComp": Expressions.dict_comprehension,
    "StarredElement": Expressions.starred,
    "Subscript": Expressions.subscript,
    "TemplatedString": Expressions.formatted,
    "Tuple": Expressions.tuple_display,
    "UnaryOperation": Expressions.unary,
    "Yield": Expressions.yielded,
}
