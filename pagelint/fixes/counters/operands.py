"""What a counter's fix is given: a whole number, a row, or a value that may be out of date."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.fixes.lineage import passed_for
from pagelint.flow.events.writes import Change
from pagelint.project.schema import Model
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.source.walk import children
from pagelint.syntax import conditions, variables
from pagelint.syntax.calls import is_builtin
from pagelint.syntax.nodes import NodeRef, Unfixable

if TYPE_CHECKING:
    from pagelint.judge.evidence import Evidence

_WHOLE_OPERATORS = ("+", "-", "*", "//", "%")
# These give a row or raise.
_FETCHING = {"get_object_or_404", "get_by_id", "get_or_404", "first_or_404", "one", "scalar_one"}
_FETCHING |= {"create", "acreate", "aget", "get_one"}
_DEEPEST = 6


def is_whole(evidence: Evidence, ref: NodeRef, depth: int = 0) -> bool:
    """Whether the expression is an integer on every path."""
    node = ref.node
    if depth > _DEEPEST:
        return False
    if isinstance(node, facts.Constant):
        return type(node.value) is int
    if is_builtin(ref, "len", "int") or (ref.method_call and ref.method_call[1] == "count"):
        return True
    if isinstance(node, facts.Conditional):
        parts = [ref.child(node.then), ref.child(node.otherwise)]
    elif getattr(node, "op", "") in _WHOLE_OPERATORS:
        parts = [ref.child(one) for one in children(node)]
    elif isinstance(node, facts.Call) and is_builtin(ref, "abs", "min", "max"):
        parts = [ref.child(one) for one in node.args]
    elif isinstance(node, facts.Name) and ref.functions and variables.reaching(ref, node.id):
        return all(_binds_whole(evidence, one, depth) for one in variables.reaching(ref, node.id))
    elif type(evidence.index.constant(ref.module, node)) is int:
        return True
    elif isinstance(node, facts.Attribute):
        fields = (model.fields.get(node.name) for model in evidence.schema.models.values())
        kinds = {(one.kind, one.null and not one.has_default) for one in fields if one}
        return kinds == {("integer", False)}
    else:
        return False
    return bool(parts) and all(is_whole(evidence, part, depth + 1) for part in parts)


def _binds_whole(evidence: Evidence, bound: NodeRef, depth: int) -> bool:
    node = bound.node
    try:
        if isinstance(node, facts.Parameter):
            if node.annotation and bound.text_of(node.annotation) == "int":
                return True
            values = list(passed_for(evidence, bound, node))
        else:
            values = [variables.assigned(bound)]
    except Unfixable:
        return False
    return all(is_whole(evidence, value, depth + 1) for value in values)


def is_row(ref: NodeRef, model: Model) -> bool:
    """For what flow saw to be a row: whether it can't be a key or None on any other path."""
    if not isinstance(ref.node, facts.Name) or not ref.functions:
        return False
    binders = variables.reaching(ref, ref.node.id)
    return bool(binders) and all(_binds_row(bound, model) for bound in binders)


def _binds_row(bound: NodeRef, model: Model) -> bool:
    node = bound.node
    if isinstance(node, facts.Parameter):
        said = bound.text_of(node.annotation).strip("'\"") if node.annotation else ""
        return node.name == "self" or (said == model.name and node.default is None)
    value = getattr(node, "value", None)
    value = value.value if isinstance(value, facts.Await) else value
    if not isinstance(node, facts.Assign) or not isinstance(value, facts.Call):
        return False
    # A session's `get` gives None for a missing row.
    name = last_name(value)
    return name in _FETCHING or (name == "get" and model.orm != "sqlalchemy")


def rests_on_old_read(bump: NodeRef, amount: NodeRef, change: Change, counters: set[str]) -> bool:
    """Whether the amount, or a test that lets the sum happen once, comes from the row as it was.

    Two calls at once then store the same number, where the database would add for each of them.
    """
    if not bump.functions:
        return False
    # The event may have the row in a caller's words.
    target = getattr(bump.node, "target", None) or next(iter(getattr(bump.node, "targets", ())), 0)
    row = bump.text_of(target.value) if isinstance(target, facts.Attribute) else change.row
    body = variables.below(variables.function_of(bump))
    stored = {one.text for one in body if variables.binder(one)}
    stored -= {f"{row}.{name}" for name in counters}
    tests = [test for _, (test, _) in conditions.tests_around(bump)]
    return bool(_reads_of(row, [amount])) or not stored.isdisjoint(_reads_of(row, tests))


def _reads_of(row: str, starts: list[NodeRef]) -> set[str]:
    """The row's attributes that the expressions take, also by way of variables."""
    found, pending = set(), list(starts)
    for ref in pending:
        for one in variables.below(ref):
            if isinstance(one.node, facts.Attribute) and one.text_of(one.node.value) == row:
                found.add(one.text)
            elif isinstance(one.node, facts.Name) and one.text != row:
                binders = variables.reaching(one, one.node.id)
                given = (b.child(v) for b in binders if (v := getattr(b.node, "value", None)))
                pending += [value for value in given if value not in pending]
    return found
