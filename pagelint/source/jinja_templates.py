"""Lowers a Jinja template to facts."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from pagelint.source import facts as f
from pagelint.source.facts import Node
from pagelint.source.jinja_expressions import Expressions
from pagelint.source.jinja_lexer import Markup, markup
from pagelint.source.lazy import Lazy
from pagelint.source.template_blocks import Blocks, Body, Closed
from pagelint.source.text import UnreadableError

_BLOCKS = ("if", "for", "set", "with", "block", "macro", "call", "filter", "autoescape", "trans")
_ENDS = {f"end{name}" for name in _BLOCKS}


def lower_jinja(text: str) -> Body:
    pieces = list(markup(text))
    blocks = Blocks(piece.tokens[0].text for piece in pieces if piece.is_tag)
    for piece in pieces:
        tag = _Tag(piece, blocks)
        if piece.is_tag:
            tag.statement()
        else:
            tag.output()
        if not tag.done:
            raise tag.unexpected("the end of the tag")
    return blocks.result()


def _unknown(node: Node) -> f.Other:
    return f.Other(node.start, node.end, ())


class _Tag(Expressions):
    def __init__(self, piece: Markup, blocks: Blocks) -> None:
        super().__init__(piece.tokens)
        self.blocks = blocks
        self.start, self.end = piece.start, piece.tokens[-1].end
        self.word = piece.tokens[0]

    def statement(self) -> None:
        name = self.name().id
        if name in _ENDS:
            self.blocks.close(name[3:], self.start, self.end)
            if name == "endblock" and not self.done:
                self.name()
        else:
            _STATEMENTS.get(name, _Tag.extension)(self)
        # Jinja allows a colon where Python would have one.
        self.accept(":")

    def output(self) -> None:
        self.blocks.add(self.several(self.expression))

    def branch(self) -> None:
        self.blocks.branch(self.word.text, self.start, self.several(self.plain))

    def otherwise(self) -> None:
        self.blocks.otherwise("else", self.start, ("if", "for"))

    def jump(self) -> None:
        breaks = self.word.text == "break"
        self.blocks.add(f.Exit(self.start, self.end, "break" if breaks else "continue", None))

    def _target(self) -> Node:
        target = self.primary()
        if self.accept("."):
            return f.Attribute(target.start, self.token.end, target, self.name().id)
        return target

    def loop(self) -> None:
        target = self.several(self._target)
        self.expect("in")
        rows = self.several(self.plain)
        test = self.expression() if self.accept("if") else None
        self.accept("recursive")

        def finish(c: Closed) -> Body:
            body = c.body
            if test is not None:
                body = (f.If(test.start, c.end, (f.Branch(test.start, c.end, test, body),), ()),)
            return (f.For(c.start, c.end, target, rows, body, c.otherwise),)

        self.blocks.open("for", self.start, finish)

    def _filters(self, value: Node) -> Node:
        while self.accept("|"):
            value = self.filter(value.start, value)
        return value

    def assignment(self) -> None:
        targets = (self.several(self._target),)
        if self.accept("="):
            value = self.several(self.expression)
            return self.blocks.add(f.Assign(self.start, self.end, targets, value, None))
        text = self._filters(_unknown(targets[0]))
        self.blocks.open(
            "set", self.start, lambda c: (*c.body, f.Assign(c.start, c.end, targets, text, None))
        )

    def filtered(self) -> None:
        text = f.Other(self.at, self.at, ())
        value = self._filters(self.filter(self.at, text))
        self.blocks.open("filter", self.start, lambda c: (*c.body, value))

    def escaped(self) -> None:
        self.output()
        self.blocks.open("autoescape", self.start)

    def _open_scope(self, bindings: list[f.Keyword], first: Body = ()) -> None:
        self.blocks.open(
            self.word.text,
            self.start,
            lambda c: (f.Scope(c.start, c.end, tuple(bindings), first + c.body),),
        )

    def scope(self) -> None:
        bindings, unpacked = [], []
        while not self.done:
            target = self.several(self._target)
            self.expect("=")
            value = self.expression()
            if isinstance(target, f.Name):
                bindings.append(f.Keyword(target.start, self.at, target.id, value))
            else:
                unpacked.append(f.Assign(target.start, self.at, (target,), value, None))
            if not self.done:
                self.expect(",")
        self._open_scope(bindings, tuple(unpacked))

    def translated(self) -> None:
        bindings = []
        if self.token.kind == "string":
            self.next()
        while not self.done and not self.accept(":"):
            name = self.name()
            if self.accept("="):
                value = self.expression()
                bindings.append(f.Keyword(name.start, self.at, name.id, value))
            elif name.id not in ("trimmed", "notrimmed"):
                bindings.append(f.Keyword(name.start, name.end, name.id, name))
            self.accept(",")
        self._open_scope(bindings)

    def pluralize(self) -> None:
        if not self.done:
            self.name()

    def block(self) -> None:
        name = self.name().id
        self.accept("scoped")
        self.accept("required")
        self.blocks.open("block", self.start, lambda c: (f.Block(c.start, c.end, name, c.body),))

    def extends(self) -> None:
        self.blocks.add(f.Extends(self.start, self.end, self.expression()))

    def _context(self) -> bool | None:
        if self.accept("with", "context"):
            return True
        return False if self.accept("without", "context") else None

    def include(self) -> None:
        template = self.expression()
        self.accept("ignore", "missing")
        self.blocks.add(f.Include(self.start, self.end, template, (), self._context() is False))

    def imported(self) -> None:
        template = self.expression()
        self.expect("as")
        binds, context = self.name().id, bool(self._context())
        self.blocks.add(f.MacroImport(self.start, self.end, template, None, binds, context))

    def imported_from(self) -> None:
        template, names = self.expression(), []
        self.expect("import")
        while (context := self._context()) is None:
            member = self.name().id
            names.append((member, self.name().id if self.accept("as") else member))
            if not self.accept(","):
                context = self._context()
                break
        for name in names:
            self.blocks.add(f.MacroImport(self.start, self.end, template, *name, bool(context)))
            # An expression of any size is not repeated for each name.
            if not isinstance(template, f.Constant | f.Name):
                template = _unknown(template)

    def _parameters(self) -> tuple[f.Parameter, ...]:
        found = []
        self.expect("(")
        for _ in self.listed(")"):
            name = self.name()
            default = self.expression() if self.accept("=") else None
            found.append(f.Parameter(name.start, self.at, name.id, "plain", default, None))
        return tuple(found)

    def macro(self) -> None:
        name, parameters = self.name(), self._parameters()
        head = self.word.start, name.end, name.id
        self.blocks.open(
            "macro",
            self.start,
            lambda c: (f.Function(*head, parameters, (), None, False, Lazy(c.body)),),
        )

    def call(self) -> None:
        """The macro's call, and then the body, whose parameters have unknown values."""
        parameters = self._parameters() if self.sees("(") else ()
        self.blocks.add(self.expression())
        self._open_scope([f.Keyword(p.start, p.end, p.name, _unknown(p)) for p in parameters])

    def _expressions(self) -> Body:
        found = []
        while not self.done:
            found.append(self.expression())
            self.accept(",")
        return tuple(found)

    def printed(self) -> None:
        self.blocks.add(*self._expressions())

    def extension(self) -> None:
        args: Body = ()
        with suppress(UnreadableError):
            args = self._expressions()
        while not self.done:
            self.next()
        self.blocks.foreign(f.Tag(self.start, self.end, self.word.text, args, (), None))


_STATEMENTS: dict[str, Callable[[_Tag], None]] = {
    "autoescape": _Tag.escaped,
    "block": _Tag.block,
    "break": _Tag.jump,
    "call": _Tag.call,
    "continue": _Tag.jump,
    "do": _Tag.output,
    "elif": _Tag.branch,
    "else": _Tag.otherwise,
    "extends": _Tag.extends,
    "filter": _Tag.filtered,
    "for": _Tag.loop,
    "from": _Tag.imported_from,
    "if": _Tag.branch,
    "import": _Tag.imported,
    "include": _Tag.include,
    "macro": _Tag.macro,
    "pluralize": _Tag.pluralize,
    "print": _Tag.printed,
    "set": _Tag.assignment,
    "trans": _Tag.translated,
    "with": _Tag.scope,
}
