"""Assignments to the fields of rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pagelint.flow.database import changes, locks, rows
from pagelint.flow.events.writes import Change, Edited
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    UNKNOWN,
    Const,
    FieldValue,
    Instance,
    Row,
    Unknown,
    Value,
    flags_of,
    options,
)
from pagelint.flow.values.query import ROW
from pagelint.project.schema import FOREIGN
from pagelint.project.symbols import last_name
from pagelint.source import facts
from pagelint.syntax.usage import path_of

if TYPE_CHECKING:
    from pagelint.flow.frame import Frame


def note_store(
    frame: Frame, statement: facts.Node, target: facts.Node, owner: Value, value: Value
) -> None:
    """Called for `owner.name = value` and `owner[key] = value`, augmented assignments too."""
    if not isinstance(target, facts.Attribute) or type(owner) is Instance:
        return
    known = [one for one in options(owner) if isinstance(one, Row)]
    # Of a row that is fetched or else made, the fetched one is what others may write too.
    having = [one for one in known if frame.schema[one.model].find_field(target.name)]
    row = min(having or known, key=lambda one: one.new, default=None)
    if row is None and any(isinstance(one, Unknown) for one in options(owner)):
        row = _guess(frame, target)
    if row is None:
        if target.name in frame.schema.field_names and isinstance(owner, Unknown):
            frame.emit(Edited("", target.name, path_of(target.value), False), frame.site(statement))
        return
    if row.model == FOREIGN:
        row = replace(_guess(frame, target) or row, locked=row.locked)
    model, site = frame.schema[row.model], frame.site(statement)
    field = model.find_field(target.name)
    if field is None and target.name in model.relations:
        field = model.fields.get(model.relations[target.name].key or "")
    # A property's setter, or a base class out of sight, may make a column of any attribute.
    may_store = not field.primary if field else target.name in model.members or not model.complete
    if may_store and not row.new:
        fetched, name = not row.opaque and not row.guessed, field.name if field else target.name
        frame.emit(Edited(row.model if field else "", name, path_of(target.value), fetched), site)
    if changes.is_numeric(field) if field else row.model.startswith(FOREIGN):
        change = _change(frame, statement, target, row, value)
        if change.how == "add" and locks.is_versioned(frame, row.model):
            change = replace(change, locked=True)
        if field is not None or change.how != "set":
            frame.emit(change, site)


def _guess(frame: Frame, target: facts.Attribute) -> Row | None:
    name, hint = target.name, last_name(target.value)

    def find() -> Row | None:
        model = changes.model_with(frame, name, hint)
        named = [one for one in frame.schema.called(hint) if one.find_field(name)]
        model = named[0] if len(named) == 1 else model
        return Row(model.key, model.orm, guessed=True) if model else None

    return frame.index.memo.get(("stored in", name, hint), find, None)


def _change(
    frame: Frame, statement: facts.Node, target: facts.Attribute, row: Row, value: Value
) -> Change:
    root = path_of(target.value).partition(".")[0]
    change = Change(
        row.orm,
        row.model,
        target.name,
        "set",
        pending=True,
        row=path_of(target.value),
        locked=row.locked,
        new=row.new,
        guessed=row.guessed,
        of_item=bool(flags_of(row, frame.names.get(root, row)) & ROW),
    )
    found = changes.classify(frame, change, value)
    if isinstance(statement, facts.AugAssign):
        if statement.op not in ("+", "-"):
            return replace(change, masks=statement.op in ("|", "&", "^"))
        if found.how == "add":
            return found
        return _bump(frame, change, statement.op, statement.value)
    if found.how != "set" or not isinstance(statement, facts.Assign):
        return found
    node = changes.defined(frame, statement.value)
    return _written_bump(frame, change, node) or _annotated(frame, change, row, node) or change


def _bump(frame: Frame, change: Change, op: str, amount: facts.Node) -> Change:
    value: Value = Const(amount.value) if isinstance(amount, facts.Constant) else UNKNOWN
    if isinstance(amount, facts.Attribute):
        owner = frame.names.get(path_of(amount.value))
        if isinstance(owner, Row) and amount.name in frame.schema[owner.model].fields:
            value = FieldValue(owner.model, amount.name)
    return changes.bump(frame, change, op, value, frame.site(amount))


def _written_bump(frame: Frame, change: Change, node: facts.Node | None) -> Change | None:
    """`row.n = row.n + 1`, where nothing is known about the value of `row.n`."""
    if isinstance(node, facts.Call) and last_name(node) == "max":
        parts = [part for given in node.args for part in getattr(given, "items", (given,))]
        return next(filter(None, (_written_bump(frame, change, part) for part in parts)), None)
    if isinstance(node, facts.Binary) and node.op in ("+", "-") and len(node.operands) == 2:
        for old, amount in (node.operands, node.operands[::-1])[: 2 if node.op == "+" else 1]:
            if changes.reads_back(frame, old, change):
                if_null = changes.old_value(frame, old)[1]
                return _bump(frame, replace(change, if_null=if_null), node.op, amount)
    return None


def _annotated(frame: Frame, change: Change, row: Row, node: facts.Node | None) -> Change | None:
    """`row.n = row.actual`, where the query has annotated the row with a count."""
    if not isinstance(node, facts.Attribute) or path_of(node.value) != change.row:
        return None
    for annotation in row.annotations:
        relation = frame.schema[row.model].find_relation(annotation.path)
        if annotation.name == node.name and annotation.function == "count" and relation:
            counted = rows.related_query(
                frame, Row(row.model, row.orm), relation, None, frame.site(node)
            )
            return replace(change, how="recount", counted=counted, exact=not annotation.filtered)
    return None
