"""Lowers LibCST's statements to facts, with the cursor that lowers expressions."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pagelint.source import facts as f
from pagelint.source.facts import Node
from pagelint.source.lazy import Lazy
from pagelint.source.python_cursor import Cst, kind, written
from pagelint.source.python_expressions import OPERATORS, Expressions

Facts = Sequence[Node]


class Statements(Expressions):
    def body(self, node: Cst) -> tuple[Node, ...]:
        found: list[Node] = []
        for statement in node.body:
            found += _LOWER[type(statement).__name__](self, statement)
        return tuple(found)

    def _suite(self, keyword: str, node: Cst) -> tuple[Node, ...]:
        if node is None:
            return ()
        self.take(keyword)
        return self.body(node.body)

    def bare_expression(self, node: Cst) -> Facts:
        value = self.expression(node.value)
        return () if isinstance(value, f.Constant) and type(value.value) is str else (value,)

    def assign(self, node: Cst) -> Facts:
        targets = [self.expression(node.targets[0].target)]
        start = self.outer
        targets += [self.expression(other.target) for other in node.targets[1:]]
        value = self.expression(node.value)
        return (f.Assign(start, self.at, tuple(targets), value, None),)

    def annotated(self, node: Cst) -> Facts:
        target = self.expression(node.target)
        start = self.outer
        annotation, value = self.expression(node.annotation.annotation), self.optional(node.value)
        return (f.Assign(start, self.at, (target,), value, annotation),)

    def augmented(self, node: Cst) -> Facts:
        target = self.expression(node.target)
        start, op = self.outer, OPERATORS[kind(node.operator).removesuffix("Assign")]
        value = self.after(op, node.value)
        return (f.AugAssign(start, self.at, target, op, value),)

    def type_alias(self, node: Cst) -> Facts:
        start = self.take("type")
        target = self.expression(node.name)
        self._type_parameters(node.type_parameters)
        value = self.expression(node.value)
        return (f.Assign(start, self.at, (target,), f.Other(value.start, value.end, ()), None),)

    def _type_parameters(self, node: Cst) -> None:
        if node is not None:
            for parameter in node.params:
                self.take(parameter.param.name.value)
                self.optional(getattr(parameter.param, "bound", None))
                self.optional(parameter.default)
            self.take("]")

    def returned(self, node: Cst) -> Facts:
        start = self.take("return")
        value = self.optional(node.value)
        return (f.Exit(start, self.at, "return", value),)

    def raised(self, node: Cst) -> Facts:
        start = self.take("raise")
        value = self.optional(node.exc)
        cause = [self.after("from", node.cause.item)] if node.cause else []
        return (*cause, f.Exit(start, self.at, "raise", value))

    def jump(self, node: Cst) -> Facts:
        if kind(node) == "Break":
            return (f.Exit(self.take("break"), self.at, "break", None),)
        return (f.Exit(self.take("continue"), self.at, "continue", None),)

    def nothing(self, node: Cst) -> Facts:
        self.take(kind(node).lower())
        for item in getattr(node, "names", ()):
            self.take(item.name.value)
        return ()

    def deleted(self, node: Cst) -> Facts:
        start = self.take("del")
        target = self.expression(node.target)
        return (f.Other(start, self.at, (target,)),)

    def asserted(self, node: Cst) -> Facts:
        start = self.take("assert")
        test = self.expression(node.test)
        message = self.optional(node.msg)
        fails = f.Unary(test.start, test.end, "not", test)
        branch = f.Branch(start, self.at, fails, (f.Exit(start, self.at, "raise", message),))
        return (f.If(start, self.at, (branch,), ()),)

    def _dotted(self, node: Cst) -> str:
        owner = self._dotted(node.value) + "." if kind(node) == "Attribute" else ""
        name: str = node.attr.value if owner else node.value
        self.take(name)
        return owner + name

    def _aliases(self, nodes: Sequence[Cst]) -> list[tuple[str, str | None]]:
        found = []
        for node in nodes:
            name, alias = self._dotted(node.name), None
            if node.asname:
                self.take("as")
                alias = self._dotted(node.asname.name)
            found.append((name, alias))
        return found

    def _import_start(self, node: Cst, keyword: str) -> int:
        lazy = self.take("lazy") if kind(node).startswith("Lazy") else len(self.text)
        return min(lazy, self.take(keyword))

    def imported(self, node: Cst) -> Facts:
        start, found = self._import_start(node, "import"), []
        for name, alias in self._aliases(node.names):
            module = name if alias else name.partition(".")[0]
            found.append(f.Import(start, self.at, alias or module, module, None, 0))
        return found

    def imported_from(self, node: Cst) -> Facts:
        start = self._import_start(node, "from")
        module = self._dotted(node.module) if node.module else ""
        self.take("import")
        level = len(node.relative)
        if kind(node.names) == "ImportStar":
            return (f.Import(start, self.take("*") + 1, "*", module, "*", level),)
        names = self._aliases(node.names)
        if written(node.rpar):
            self.take(")")
        return [f.Import(start, self.at, bind or name, module, name, level) for name, bind in names]

    def branches(self, node: Cst) -> Facts:
        found: list[f.Branch] = []
        while kind(node) == "If":
            start = self.take("elif" if found else "if")
            test, body = self.expression(node.test), self.body(node.body)
            found.append(f.Branch(start, self.at, test, body))
            node = node.orelse
        otherwise = self._suite("else", node)
        return (f.If(found[0].start, self.at, tuple(found), otherwise),)

    def for_loop(self, node: Cst) -> Facts:
        start = self.keyword("for", node.asynchronous)
        target, iterable = self.expression(node.target), self.after("in", node.iter)
        body, otherwise = self.body(node.body), self._suite("else", node.orelse)
        return (f.For(start, self.at, target, iterable, body, otherwise),)

    def while_loop(self, node: Cst) -> Facts:
        start = self.take("while")
        test = self.expression(node.test)
        body, otherwise = self.body(node.body), self._suite("else", node.orelse)
        return (f.While(start, self.at, test, body, otherwise),)

    def managed(self, node: Cst) -> Facts:
        start = self.keyword("with", node.asynchronous)
        if written(node.lpar):
            self.take("(")
        managers, targets = [], []
        for item in node.items:
            managers.append(self.expression(item.item))
            targets.append(self.after("as", item.asname.name) if item.asname else None)
        self.take(":")
        body = self.body(node.body)
        return (f.With(start, self.at, tuple(managers), tuple(targets), body),)

    def tried(self, node: Cst) -> Facts:
        start = self.take("try")
        body = self.body(node.body)
        handlers = tuple([self._handler(handler) for handler in node.handlers])
        otherwise, final = self._suite("else", node.orelse), self._suite("finally", node.finalbody)
        return (f.Try(start, self.at, body, handlers, otherwise, final),)

    def _handler(self, node: Cst) -> tuple[Node, ...]:
        start = self.take("except")
        if node.type is None:
            return self.body(node.body)
        caught = self.expression(node.type)
        head: Node = f.Other(caught.start, caught.end, (caught,))
        if node.name:
            target = self.after("as", node.name.name)
            head = f.Assign(start, self.at, (target,), head, None)
        return (head, *self.body(node.body))

    def matched(self, node: Cst) -> Facts:
        start = self.take("match")
        subject, found = self.expression(node.subject), []
        for case in node.cases:
            opening = self.take("case")
            captures: list[Node] = []
            self._pattern(case.pattern, captures)
            guard = (self.after("if", case.guard),) if case.guard else ()
            test = f.Other(opening, self.take(":"), guard)
            body = self.body(case.body)
            found.append(f.Branch(opening, self.at, test, (*captures, *body)))
        return subject, f.If(start, self.at, tuple(found), ())

    def _pattern(self, node: Cst, captures: list[Node]) -> None:
        """Pass a pattern's words and literals; the colon that ends the case passes its brackets."""
        sort, name = kind(node), None
        if sort in ("MatchValue", "MatchSingleton"):
            self.expression(node.value)
        elif sort == "MatchAs" and node.pattern:
            self._pattern(node.pattern, captures)
            self.take("as")
            name = node.name
        elif sort in ("MatchAs", "MatchStar"):
            name = node.name
            if name is None:
                self.take("_")
        elif sort == "MatchMapping":
            for element in node.elements:
                self.expression(element.key)
                self.take(":")
                self._pattern(element.pattern, captures)
            name = node.rest
        elif sort == "MatchSequenceElement":
            self._pattern(node.value, captures)
        elif sort in ("MatchOrElement", "MatchKeywordElement"):
            self.optional(getattr(node, "key", None))
            self._pattern(node.pattern, captures)
        else:
            self.optional(getattr(node, "cls", None))
            for inner in (*node.patterns, *getattr(node, "kwds", ())):
                self._pattern(inner, captures)
        if name is not None:
            target = self.expression(name)
            value = f.Other(target.start, target.end, ())
            captures.append(f.Assign(target.start, target.end, (target,), value, None))

    def _decorators(self, node: Cst) -> tuple[Node, ...]:
        return tuple([self.expression(decorator.decorator) for decorator in node.decorators])

    def function(self, node: Cst) -> Facts:
        decorators = self._decorators(node)
        start = self.keyword("def", node.asynchronous)
        name, end = self._dotted(node.name), self.at
        self._type_parameters(node.type_parameters)
        parameters = self.parameters(node.params)
        self.take(")")
        returns = self.after("->", node.returns.annotation) if node.returns else None
        is_async, body = node.asynchronous is not None, Lazy(self.body(node.body))
        return (f.Function(start, end, name, parameters, decorators, returns, is_async, body),)

    def class_definition(self, node: Cst) -> Facts:
        decorators = self._decorators(node)
        start = self.take("class")
        name, end = self._dotted(node.name), self.at
        self._type_parameters(node.type_parameters)
        if written(node.lpar):
            self.take("(")
        bases, keywords = self.arguments((*node.bases, *node.keywords))
        self.take(":")
        return (f.Class(start, end, name, bases, keywords, decorators, Lazy(self.body(node.body))),)


_LOWER: dict[str, Callable[[Statements, Cst], Facts]] = {
    "AnnAssign": Statements.annotated,
    "Assert": Statements.asserted,
    "Assign": Statements.assign,
    "AugAssign": Statements.augmented,
    "Break": Statements.jump,
    "ClassDef": Statements.class_definition,
    "Continue": Statements.jump,
    "Del": Statements.deleted,
    "Expr": Statements.bare_expression,
    "For": Statements.for_loop,
    "FunctionDef": Statements.function,
    "Global": Statements.nothing,
    "If": Statements.branches,
    "Import": Statements.imported,
    "ImportFrom": Statements.imported_from,
    "LazyImport": Statements.imported,
    "LazyImportFrom": Statements.imported_from,
    "Match": Statements.matched,
    "Nonlocal": Statements.nothing,
    "Pass": Statements.nothing,
    "Raise": Statements.raised,
    "Return": Statements.returned,
    "SimpleStatementLine": Statements.body,
    "Try": Statements.tried,
    "TryStar": Statements.tried,
    "TypeAlias": Statements.type_alias,
    "While": Statements.while_loop,
    "With": Statements.managed,
}
