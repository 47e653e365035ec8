"""The facts: a small syntax tree that Python and templates are both lowered to.

`start` and `end` are character offsets into the decoded text, in which every line ends in
"\\n". They leave out parentheses around an expression. Nodes compare by identity.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from pagelint.source.codec import stored
from pagelint.source.lazy import Lazy

Language = Literal["python", "django", "jinja"]


@dataclass(slots=True, eq=False)
class Node:
    start: int
    end: int


# Expressions. One that stands in a body is an expression statement.


@stored
@dataclass(slots=True, eq=False)
class Name(Node):
    id: str


@stored
@dataclass(slots=True, eq=False)
class Constant(Node):
    value: str | int | float | bool | None


@stored
@dataclass(slots=True, eq=False)
class Attribute(Node):
    value: Node
    name: str


@stored
@dataclass(slots=True, eq=False)
class Keyword(Node):
    """`name=value`; `**value` has no name."""

    name: str | None
    value: Node


@stored
@dataclass(slots=True, eq=False)
class Call(Node):
    func: Node
    args: tuple[Node, ...]
    keywords: tuple[Keyword, ...]


@stored
@dataclass(slots=True, eq=False)
class Starred(Node):
    value: Node


@stored
@dataclass(slots=True, eq=False)
class Subscript(Node):
    value: Node
    index: Node


@stored
@dataclass(slots=True, eq=False)
class Slice(Node):
    lower: Node | None
    upper: Node | None
    step: Node | None


@stored
@dataclass(slots=True, eq=False)
class Binary(Node):
    """`a + b + c`: a run of one operator is one node, so long sums stay shallow."""

    op: str
    operands: tuple[Node, ...]


@stored
@dataclass(slots=True, eq=False)
class Boolean(Node):
    op: Literal["and", "or"]
    operands: tuple[Node, ...]


@stored
@dataclass(slots=True, eq=False)
class Unary(Node):
    op: Literal["not", "-", "+", "~"]
    operand: Node


@stored
@dataclass(slots=True, eq=False)
class Compare(Node):
    """`a < b <= c`, with one more operand than operators ("not in" and "is not" are one each)."""

    ops: tuple[str, ...]
    operands: tuple[Node, ...]


@stored
@dataclass(slots=True, eq=False)
class Conditional(Node):
    test: Node
    then: Node
    otherwise: Node


@stored
@dataclass(slots=True, eq=False)
class Display(Node):
    """A list, tuple or set written out; also such an assignment target."""

    kind: Literal["list", "tuple", "set"]
    items: tuple[Node, ...]


@stored
@dataclass(slots=True, eq=False)
class Dictionary(Node):
    """A key of None stands for `**value`."""

    keys: tuple[Node | None, ...]
    values: tuple[Node, ...]


@stored
@dataclass(slots=True, eq=False)
class Clause(Node):
    target: Node
    iterable: Node
    tests: tuple[Node, ...]


@stored
@dataclass(slots=True, eq=False)
class Comprehension(Node):
    kind: Literal["list", "set", "dict", "generator"]
    key: Node | None
    element: Node
    clauses: tuple[Clause, ...]


@stored
@dataclass(slots=True, eq=False)
class Interpolation(Node):
    """An f-string: its literal pieces, as constants, and its expressions, in order."""

    parts: tuple[Node, ...]


@stored
@dataclass(slots=True, eq=False)
class Await(Node):
    value: Node


@stored
@dataclass(slots=True, eq=False)
class Yield(Node):
    value: Node | None
    delegates: bool


@stored
@dataclass(slots=True, eq=False)
class Walrus(Node):
    target: Name
    value: Node


@stored
@dataclass(slots=True, eq=False)
class Other(Node):
    """Anything whose value is of no interest (bytes, `...`, `del`), with the expressions in it."""

    children: tuple[Node, ...]


# Statements. `pass`, `global`, `nonlocal` and docstrings leave no fact.


@stored
@dataclass(slots=True, eq=False)
class Assign(Node):
    targets: tuple[Node, ...]
    value: Node | None
    annotation: Node | None


@stored
@dataclass(slots=True, eq=False)
class AugAssign(Node):
    """`target += value` has the operator "+"."""

    target: Node
    op: str
    value: Node


@stored
@dataclass(slots=True, eq=False)
class Exit(Node):
    kind: Literal["return", "raise", "break", "continue"]
    value: Node | None


@stored
@dataclass(slots=True, eq=False)
class Branch(Node):
    test: Node
    body: tuple[Node, ...]


@stored
@dataclass(slots=True, eq=False)
class If(Node):
    """`if` with its `elif`s. `assert` and `match` are lowered to it too."""

    branches: tuple[Branch, ...]
    otherwise: tuple[Node, ...]


@stored
@dataclass(slots=True, eq=False)
class For(Node):
    target: Node
    iterable: Node
    body: tuple[Node, ...]
    otherwise: tuple[Node, ...]


@stored
@dataclass(slots=True, eq=False)
class While(Node):
    test: Node
    body: tuple[Node, ...]
    otherwise: tuple[Node, ...]


@stored
@dataclass(slots=True, eq=False)
class With(Node):
    managers: tuple[Node, ...]
    targets: tuple[Node | None, ...]
    body: tuple[Node, ...]


@stored
@dataclass(slots=True, eq=False)
class Try(Node):
    body: tuple[Node, ...]
    handlers: tuple[tuple[Node, ...], ...]
    otherwise: tuple[Node, ...]
    final: tuple[Node, ...]


@stored
@dataclass(slots=True, eq=False)
class Import(Node):
    """One imported name. The span is the whole statement's.

    `import a.b` binds "a" to module "a"; `import a.b as c` binds "c" to module "a.b";
    `from ..a import b as c` binds "c" to member "b" of module "a" at level 2. A star import
    binds "*" to member "*".
    """

    binds: str
    module: str
    member: str | None
    level: int


@stored
@dataclass(slots=True, eq=False)
class Parameter(Node):
    name: str
    kind: Literal["plain", "keyword", "*", "**"]
    default: Node | None
    annotation: Node | None


@stored
@dataclass(slots=True, eq=False)
class Function(Node):
    """A `def`, a Jinja macro, or a lambda (named "<lambda>", its body one `return`).

    The span of a `def` or `class` runs from that keyword (or `async`) to the end of its name.
    """

    name: str
    parameters: tuple[Parameter, ...]
    decorators: tuple[Node, ...]
    returns: Node | None
    is_async: bool
    body: Lazy[tuple[Node, ...]]


@stored
@dataclass(slots=True, eq=False)
class Class(Node):
    name: str
    bases: tuple[Node, ...]
    keywords: tuple[Keyword, ...]
    decorators: tuple[Node, ...]
    body: Lazy[tuple[Node, ...]]


# Templates. `{{ x }}` is an expression statement and Jinja's `set` an assignment.


@stored
@dataclass(slots=True, eq=False)
class Filter(Node):
    """`value|name:arg`; also Jinja's `value is name`."""

    value: Node
    name: str
    args: tuple[Node, ...]
    keywords: tuple[Keyword, ...]


@stored
@dataclass(slots=True, eq=False)
class Scope(Node):
    """`with`, and the names that `blocktranslate` binds."""

    bindings: tuple[Keyword, ...]
    body: tuple[Node, ...]


@stored
@dataclass(slots=True, eq=False)
class Include(Node):
    template: Node
    bindings: tuple[Keyword, ...]
    only: bool


@stored
@dataclass(slots=True, eq=False)
class Extends(Node):
    template: Node


@stored
@dataclass(slots=True, eq=False)
class Block(Node):
    """Also Django's `partialdef`, which is only shown in its place if it is "inline"."""

    name: str
    body: tuple[Node, ...]
    kind: Literal["block", "partial", "inline"] = "block"


@stored
@dataclass(slots=True, eq=False)
class MacroImport(Node):
    """Jinja's `from template import member as binds`; `import template as binds` has no member."""

    template: Node
    member: str | None
    binds: str
    with_context: bool = False


@stored
@dataclass(slots=True, eq=False)
class Tag(Node):
    """Any other Django tag: `{% name arg key=value as target %}`."""

    name: str
    args: tuple[Node, ...]
    keywords: tuple[Keyword, ...]
    target: str | None


@stored
@dataclass(slots=True, eq=False)
class Module:
    language: Language
    body: tuple[Node, ...]


@stored
@dataclass(slots=True, eq=False)
class Unreadable:
    """A file that has no facts, with the reason and the place (both counted from 1)."""

    reason: str
    row: int = 1
    column: int = 1
