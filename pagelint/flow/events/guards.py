"""The tests that lead to an event, as trees."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from pagelint.flow.values.query import Scalar
from pagelint.source.codec import stored


@stored
@dataclass(slots=True, unsafe_hash=True)
class Expression:
    """A test, or a part of one.

    | `op` | Stands for | Has |
    |---|---|---|
    | "path" | `a.b`; also `a["b"]`, `a.get("b")` and `getattr(a, "b")` | `path`: ("a", "b") |
    | "constant" | a literal, or a name for one | `value`; a name's `path` |
    | "call" | `a.f(x, y)` | `path`: ("a", "f"); `parts`: the arguments |
    | "list" | a list, tuple or set | `parts` |
    | "is" "==" "in" "<" "<=" ">" ">=" | a comparison, with a constant on the right | two `parts` |
    | "and" "or" "not" | `a != b` is "not" of "==" | `parts` |
    | "other" | anything else | `parts`; `value` names the kind of node |
    """

    op: str
    path: tuple[str, ...] = ()
    value: Scalar = None
    parts: tuple[Expression, ...] = ()
    # For a local name that is assigned just once, such as `fresh = self.pk is None`: its value.
    # For a flag that branches turn over: the tests under which it ends up true.
    definition: Expression | None = field(default=None, compare=False)

    def walk(self) -> Iterator[Expression]:
        """Itself and all that is in it, definitions included."""
        yield self
        for part in (*self.parts, *([self.definition] if self.definition else ())):
            yield from part.walk()


@stored
@dataclass(slots=True, unsafe_hash=True)
class Guard:
    """A test, and how it came out. `not`, a true `and` and a false `or` are already split up."""

    test: Expression
    holds: bool
    # Tells apart the values that the test's names have had.
    version: int = 0

    def opposite(self) -> Guard:
        return Guard(self.test, not self.holds, self.version)
