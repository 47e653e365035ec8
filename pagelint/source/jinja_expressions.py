"""Parses the expressions in one Jinja tag. Only brackets recurse, and the lexer limits those."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Literal

from pagelint.source import facts as f
from pagelint.source.facts import Node
from pagelint.source.jinja_lexer import Token
from pagelint.source.literals import number, unescape
from pagelint.source.template_blocks import quoted, syntax_error
from pagelint.source.text import UnreadableError

Arguments = tuple[tuple[Node, ...], tuple[f.Keyword, ...]]

_SINGLETONS = {"true": True, "false": False, "none": None}
_SINGLETONS |= {name.title(): value for name, value in _SINGLETONS.items()}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in")
# From the loosest to the tightest. All of them, even "**", group from the left.
_ARITHMETIC = (("+", "-"), ("~",), ("*", "/", "//", "%"), ("**",))


class Expressions:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._index = 0
        self.token = tokens[0]
        # Where the token taken last ends.
        self.at = 0

    def next(self) -> Token:
        token = self.token
        if token.kind == "end":
            raise self.unexpected()
        self._index += 1
        self.token, self.at = self._tokens[self._index], token.end
        return token

    def sees(self, *texts: str) -> bool:
        ahead = self._tokens[self._index : self._index + len(texts)]
        return self.token.text == texts[0] and tuple(token.text for token in ahead) == texts

    def accept(self, *texts: str) -> bool:
        if not self.sees(*texts):
            return False
        for _ in texts:
            self.next()
        return True

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.unexpected(f"'{text}'")

    def name(self) -> f.Name:
        if self.token.kind != "name":
            raise self.unexpected("a name")
        token = self.next()
        return f.Name(token.start, token.end, token.text)

    @property
    def done(self) -> bool:
        return self.token.kind == "end"

    def unexpected(self, wanted: str = "") -> UnreadableError:
        found = quoted(self.token.text)
        reason = f"expected {wanted}, found {found}" if wanted else f"unexpected {found}"
        return syntax_error(reason, self.token.start)

    def listed(self, closer: str) -> Iterator[None]:
        """Yield before each item of a list with commas, and take its closing bracket."""
        while not self.accept(closer):
            yield
            if not self.sees(closer):
                self.expect(",")

    def several(self, item: Callable[[], Node]) -> Node:
        """One item, or a tuple of them without brackets."""
        start, items = self.token.start, [item()]
        if not self.sees(","):
            return items[0]
        while self.accept(",") and not self.done and not self.sees(")"):
            items.append(item())
        return f.Display(start, self.at, "tuple", tuple(items))

    def expression(self) -> Node:
        # The `then if test else` parts that wait for what follows them.
        waiting: list[tuple[int, Node, Node]] = []
        start, value = self.token.start, self.plain()
        while self.accept("if"):
            test = self.plain()
            if self.accept("else"):
                waiting.append((start, test, value))
                start, value = self.token.start, self.plain()
            else:
                value = f.Conditional(start, self.at, test, value, f.Other(self.at, self.at, ()))
        for start, test, then in reversed(waiting):
            value = f.Conditional(start, self.at, test, then, value)
        return value

    def plain(self) -> Node:
        """An expression with no `if` in it outside brackets."""
        return self._boolean("or")

    def _boolean(self, op: Literal["and", "or"]) -> Node:
        start = self.token.start
        operands: list[Node] = []
        while not operands or self.accept(op):
            operands.append(self._boolean("and") if op == "or" else self._negation())
        return f.Boolean(start, self.at, op, tuple(operands)) if operands[1:] else operands[0]

    def _negation(self) -> Node:
        starts = []
        while self.sees("not"):
            starts.append(self.next().start)
        value = self._comparison()
        for start in reversed(starts):
            value = f.Unary(start, self.at, "not", value)
        return value

    def _comparison(self) -> Node:
        start, ops, operands = self.token.start, [], [self._arithmetic(0)]
        while self.token.text in _COMPARISONS or self.sees("not", "in"):
            ops.append("not in" if self.accept("not", "in") else self.next().text)
            operands.append(self._arithmetic(0))
        return f.Compare(start, self.at, tuple(ops), tuple(operands)) if ops else operands[0]

    def _arithmetic(self, level: int) -> Node:
        if level == len(_ARITHMETIC):
            return self._unary()
        start, value = self.token.start, self._arithmetic(level + 1)
        while (op := self.token.text) in _ARITHMETIC[level]:
            operands = [value]
            while self.accept(op):
                operands.append(self._arithmetic(level + 1))
            value = f.Binary(start, self.at, op, tuple(operands))
        return value

    def _unary(self) -> Node:
        start, signs = self.token.start, []
        while self.token.text in ("-", "+"):
            signs.append(self.next())
        value = self._postfix(self.token.start, self.primary())
        for sign in reversed(signs):
            literal = value.value if isinstance(value, f.Constant) else None
            if sign.text == "-" and (type(literal) is int or type(literal) is float):
                value = f.Constant(sign.start, self.at, -literal)
            else:
                value = f.Unary(sign.start, self.at, "-" if sign.text == "-" else "+", value)
        while self.token.text in ("|", "is", "("):
            if self.accept("|"):
                value = self.filter(start, value)
            elif self.accept("is"):
                value = self._test(start, value)
            else:
                value = self._call(start, value)
        return value

    def primary(self) -> Node:
        kind, text, start, end = self.token
        if kind == "string":
            pieces = []
            while self.token.kind == "string":
                pieces.append(unescape(self.next().text[1:-1]))
            return f.Constant(start, self.at, "".join(pieces))
        if kind in ("integer", "float"):
            return number(start, end, self.next().text, 0 if kind == "integer" else None)
        if text in _SINGLETONS:
            return f.Constant(start, end, _SINGLETONS[self.next().text])
        if kind == "name":
            return self.name()
        if self.accept("("):
            return self._bracketed(start)
        if self.accept("["):
            items = tuple([self.expression() for _ in self.listed("]")])
            return f.Display(start, self.at, "list", items)
        if not self.accept("{"):
            raise self.unexpected("an expression")
        keys, values = [], []
        for _ in self.listed("}"):
            keys.append(self.expression())
            self.expect(":")
            values.append(self.expression())
        return f.Dictionary(start, self.at, tuple(keys), tuple(values))

    def _bracketed(self, start: int) -> Node:
        items = tuple([self.expression() for _ in self.listed(")")])
        if len(items) == 1 and self._tokens[self._index - 2].text != ",":
            return items[0]
        return f.Display(start, self.at, "tuple", items)

    def _postfix(self, start: int, value: Node) -> Node:
        while True:
            if self.sees("("):
                value = self._call(start, value)
            elif self.accept("["):
                first = self.token.start
                items = tuple([self._subscript() for _ in self.listed("]")])
                index = items[0] if len(items) == 1 else f.Display(first, self.at, "tuple", items)
                value = f.Subscript(start, self.at, value, index)
            elif not self.accept("."):
                return value
            elif self.token.kind == "integer":
                value = f.Subscript(start, self.token.end, value, self.primary())
            else:
                value = f.Attribute(start, self.token.end, value, self.name().id)

    def _subscript(self) -> Node:
        start = self.token.start
        lower = None if self.sees(":") else self.expression()
        if lower is not None and not self.sees(":"):
            return lower
        upper, step = self._bound(), self._bound()
        return f.Slice(start, self.at, lower, upper, step)

    def _bound(self) -> Node | None:
        given = self.accept(":") and self.token.text not in (":", ",", "]")
        return self.expression() if given else None

    def _call(self, start: int, func: Node) -> Node:
        args, keywords = self._arguments()
        return f.Call(start, self.at, func, args, keywords)

    def _arguments(self) -> Arguments:
        args: list[Node] = []
        keywords = []
        for _ in self.listed(")") if self.accept("(") else ():
            first = self.token
            named = first.kind == "name" and self.accept(first.text, "=")
            star = self.next().text if not named and first.text in ("*", "**") else ""
            value = self.expression()
            if named or star == "**":
                keywords.append(
                    f.Keyword(first.start, self.at, None if star else first.text, value)
                )
            else:
                args.append(f.Starred(first.start, self.at, value) if star else value)
        return tuple(args), tuple(keywords)

    def _dotted(self) -> str:
        names = [self.name().id]
        while self.accept("."):
            names.append(self.name().id)
        return ".".join(names)

    def filter(self, start: int, value: Node) -> Node:
        name = self._dotted()
        args, keywords = self._arguments()
        return f.Filter(start, self.at, value, name, args, keywords)

    def _test(self, start: int, value: Node) -> Node:
        negated, name = self.accept("not"), self._dotted()
        kind, text = self.token[:2]
        # As in `x is divisibleby 3`, one argument needs no brackets.
        if text in ("[", "{") or not (kind in ("operator", "end") or text in ("else", "or", "and")):
            arguments: Arguments = (self._postfix(self.token.start, self.primary()),), ()
        else:
            arguments = self._arguments()
        test = f.Filter(start, self.at, value, name, *arguments)
        return f.Unary(start, self.at, "not", test) if negated else test
