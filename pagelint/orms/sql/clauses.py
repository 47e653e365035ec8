"""Reads the columns, values and conditions of a statement in the terms of the schema."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from sqlglot import exp

from pagelint.flow.values.query import UNCAPPED, Condition, Operand, Scalar
from pagelint.orms.sql.parameters import Filling
from pagelint.orms.sql.placeholders import MARKER
from pagelint.orms.sql.tables import field_of
from pagelint.project.schema import FOREIGN, Schema
from pagelint.source.places import Span
from pagelint.syntax.usage import MIRRORED

_COMPARISONS: dict[type, str] = {exp.EQ: "=", exp.NEQ: "!=", exp.NullSafeEQ: "="}
_COMPARISONS |= {exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_NAMES = (exp.Column, exp.Identifier, exp.Var)
_MAX_CONDITIONS = 40
_MAX_DEPTH = 8


def bare(node: exp.Expr) -> exp.Expr:
    """Without the parentheses, casts and alias around it."""
    while isinstance(node, exp.Paren | exp.Cast | exp.Alias):
        node = node.this
    return node


@dataclass(slots=True)
class Context:
    """What one run of a statement is read against."""

    schema: Schema
    # The expression that holds the SQL.
    site: Span
    fillings: list[Filling]
    opaque: bool = False
    # The model's key for each alias of an enclosing statement, and for a trigger's NEW and OLD.
    outer: dict[str, str] = field(default_factory=dict)
    trigger_model: str = ""
    # The statement as it is shown to the user.
    text: str = ""

    def filling(self, node: exp.Expr) -> Filling | None:
        node = bare(node)
        match = MARKER.fullmatch(node.name) if isinstance(node, _NAMES) else None
        return (
            self.fillings[int(match[1])] if match and int(match[1]) < len(self.fillings) else None
        )

    def slots(self, node: exp.Expr) -> list[Operand]:
        found = [self.filling(part) for part in node.find_all(exp.Identifier, exp.Var)]
        return [filling[1] for filling in found if filling]

    def operand(self, node: exp.Expr) -> Operand:
        """A literal, a slot, or whatever is computed from slots."""
        if (filling := self.filling(node)) is not None:
            return filling[1]
        node = bare(node)
        if isinstance(node, exp.Null) or (constant := _constant(node)) is not None:
            return Operand(None if isinstance(node, exp.Null) else constant, True, site=self.site)
        slots, flags = self.slots(node), 0
        for slot in slots:
            flags |= slot.flags
        if isinstance(node, exp.Least | exp.Min | exp.Case):
            flags &= ~UNCAPPED
        return Operand(flags=flags, site=next((s.site for s in slots if s.flags), self.site))

    def model(self, table: exp.Expr | None) -> str:
        """The key of the project's model for a table, or of a stand-in."""
        name = table.name if isinstance(table, exp.Table) else ""
        model = self.schema.by_table(name)
        return model.key if model else FOREIGN + ("" if MARKER.search(name) else name.lower())


def _constant(node: exp.Expr) -> Scalar:
    if isinstance(node, exp.Boolean):
        return bool(node.this)
    sign, node = (-1, node.this) if isinstance(node, exp.Neg) else (1, node)
    if not isinstance(node, exp.Literal):
        return None
    if node.is_string:
        return node.name
    return sign * int(node.name) if node.name.isdecimal() and len(node.name) < 20 else None


@dataclass(slots=True)
class Tables:
    """The tables that a statement names. Columns are named as a filter on `main` would."""

    context: Context
    main: str
    # The model's key for each alias, in lower case.
    aliases: dict[str, str] = field(default_factory=dict)

    def locate(self, column: exp.Column) -> tuple[str, str]:
        """The model that has the column, and the name of its field."""
        schema, name = self.context.schema, column.name
        if column.table:
            alias = column.table.lower()
            row = self.context.trigger_model if alias in ("new", "old") else ""
            key = self.aliases.get(alias) or self.context.outer.get(alias) or row or FOREIGN + alias
        else:
            having = (k for k in (self.main, *self.aliases.values()) if field_of(schema[k], name))
            key = next(having, self.main)
        found = field_of(schema[key], name)
        return key, found.name if found else name.lower()

    def name(self, node: exp.Expr) -> str:
        """The name of a column or a row value; "" for anything else."""
        node = node.unnest() if isinstance(node, exp.Paren) else node.unalias()
        if isinstance(node, exp.Tuple):
            names = [self.name(part) for part in node.expressions]
            return ",".join(names) if all(names) else ""
        if not isinstance(node, exp.Column) or node.is_star or MARKER.fullmatch(node.name):
            return ""
        key, name = self.locate(node)
        return name if key == self.main else f"{key}:{name}"

    def conditions(self, node: exp.Expr | None, depth: int = 0) -> tuple[Condition, ...]:
        """The conditions in an expression, all of which must hold."""
        if node is None:
            return ()
        node = bare(node.this if isinstance(node, exp.Where) else node)
        parts = [p for p in _terms(node, exp.And) if not _is_always_true(p)]
        if len(parts) > _MAX_CONDITIONS or depth > _MAX_DEPTH:
            return (self._other(node),)
        return tuple(self._condition(part, depth) for part in parts)

    def _one(self, node: exp.Expr, depth: int) -> Condition:
        found = self.conditions(node, depth + 1)
        return found[0] if len(found) == 1 else Condition("and", "", None, found, self.context.site)

    def _other(self, node: exp.Expr, column: str = "") -> Condition:
        operand = replace(self.context.operand(node), constant=None, is_constant=False)
        return Condition("other", column, operand, site=self.context.site)

    def _condition(self, node: exp.Expr, depth: int) -> Condition:
        site = self.context.site
        if isinstance(node, exp.Or):
            sides = _terms(node, exp.Or)
            if len(sides) > _MAX_CONDITIONS:
                return self._other(node)
            return Condition("or", parts=tuple(self._one(side, depth) for side in sides), site=site)
        if isinstance(node, exp.Not):
            return _negated(self._one(node.this, depth))
        if isinstance(node, exp.Column) and (name := self.name(node)):
            return Condition("=", name, Operand(True, True), site=site)
        found = self._comparison(node)
        return _negated(found) if node.args.get("negate") else found

    def _comparison(self, node: exp.Expr) -> Condition:
        site, left, right = self.context.site, node.this, node.args.get("expression")
        if not isinstance(left, exp.Expr):
            return self._other(node)
        if isinstance(node, exp.In) or (isinstance(node, exp.EQ) and isinstance(right, exp.Any)):
            found = replace(self._other(node, self.name(left)), op="in")
            inner = node.find(exp.Select)
            if found.operand and inner is not None and not inner.args.get("limit"):
                found.operand.kind = "subquery"
            return found
        if isinstance(node, exp.Like | exp.ILike):
            return replace(self._other(node, self.name(left)), op="like")
        if isinstance(node, exp.Is) and isinstance(right, exp.Null):
            return Condition("null", self.name(left), Operand(True, True), site=site)
        op = "=" if isinstance(node, exp.Is) else _COMPARISONS.get(type(node))
        if op is None or right is None:
            return self._other(node, self.name(left))
        if not self.name(left) and self.name(right):
            left, right, op = right, left, MIRRORED.get(op, op) if op[0] in "<>" else op
        name, other = self.name(left), self.name(right)
        operand = Operand(site=site, column=other) if other else self.context.operand(right)
        return Condition(op, name, self.typed(name, operand), site=site)

    def typed(self, name: str, operand: Operand) -> Operand:
        """SQLite and MySQL write a boolean as 0 or 1."""
        key, _, name = name.rpartition(":")
        found = self.context.schema[key or self.main].fields.get(name)
        if found and found.kind == "boolean" and type(operand.constant) is int:
            return replace(operand, constant=bool(operand.constant))
        return operand


def _terms(node: exp.Expr, connector: type[exp.And | exp.Or]) -> list[exp.Expr]:
    found, pending = [], [node]
    while pending:
        part = bare(pending.pop())
        if isinstance(part, connector):
            pending += [part.expression, part.this]
        else:
            found.append(part)
    return found


def _is_always_true(node: exp.Expr) -> bool:
    """The `1 = 1` that code starts with, so that each further condition can begin with AND."""
    if isinstance(node, exp.EQ):
        return _constant(node.this) is not None and node.this == node.expression
    return _constant(node) in (True, 1)


def _negated(condition: Condition) -> Condition:
    operand = condition.operand
    if condition.op in ("=", "null") and operand and isinstance(operand.constant, bool):
        return replace(condition, operand=Operand(not operand.constant, True))
    return Condition("not", parts=(condition,), site=condition.site)
