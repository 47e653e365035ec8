"""Reading an attribute."""

from __future__ import annotations

from pagelint.flow.database import rows
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call
from pagelint.flow.python import callables, calls, guesses, names
from pagelint.flow.python.branches import each
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    RECORD,
    UNKNOWN,
    Choice,
    Const,
    FieldValue,
    Function,
    Instance,
    Items,
    Many,
    Row,
    Super,
    Term,
    Unknown,
    Value,
    flags_of,
    lookup,
    shared,
    unknown,
    unseen,
)
from pagelint.flow.values.query import PARAM, Query
from pagelint.project import decorators
from pagelint.project.index import Member
from pagelint.project.schema import Relation
from pagelint.project.symbols import ClassInfo, External, FunctionInfo, Package, Variable
from pagelint.source import facts
from pagelint.source.places import Span

# Enumerations whose members are written as a value and a label.
_LABELLED = frozenset(("django.TextChoices", "django.IntegerChoices", "django.Choices"))
PROPERTY = "builtins.property"


def read(
    frame: Frame,
    owner: Value,
    name: str,
    site: Span,
    hint: str = "",
    node: facts.Node | None = None,
) -> Value:
    """`owner.name`. `hint` is the last name in `node`, the owner's expression."""
    if type(owner) is Choice:
        return each(owner, lambda one: read(frame, one, name, site, hint, node))
    found = None if type(owner) is Unknown else own(frame, owner, name, site, node)
    if found is not None:
        return found
    for receiver, handler in frame.machine.attributes.get(name, ()):
        if receiver in ("", hint) and (found := handler(frame, owner, name, site)) is not None:
            return found
    if frame.language == "python" and node and (method := callables.bound_method(owner, name)):
        return method
    if type(owner) is External:
        return External(f"{owner.dotted}.{name}")
    if type(owner) is Instance:
        return unseen(owner.flags)
    if type(owner) is not Unknown and type(owner) is not Row:
        return unknown(flags_of(owner))
    if row := guesses.row_with(frame, owner, name, hint):
        return read(frame, row, name, site)
    if type(owner) is Row:
        frame.hedged = frame.hedged or (frame.trying > 0 and rows.is_opaque(owner))
        return unseen(owner.flags)
    if type(owner) is Unknown and (guess := guesses.many_with(frame, owner, name)):
        return rows.follow(frame, *guess, site)
    return unknown(owner.flags)


def own(
    frame: Frame, owner: Value, name: str, site: Span, node: facts.Node | None = None
) -> Value | None:
    """The attribute, if the project or its ORM defines it."""
    if type(owner) is Row:
        return _of_row(frame, owner, name, site, node)
    if type(owner) is Instance:
        found = lookup(owner.attributes, name)
        if found is None and name == "__class__":
            return owner.cls
        return found or _member(frame, owner, frame.index.member(owner.cls, name), site, node)
    if type(owner) is Package:
        return names.value_of(frame, frame.index.inside(owner, name))
    if type(owner) is ClassInfo:
        return _of_class(frame, owner, name, site)
    if type(owner) is Query:
        orm = frame.machine.orms[owner.orm]
        member = orm.query_member(frame, owner, name)
        found = _member(frame, owner, member, site, node)
        return found or orm.query_attribute(frame, owner, name, site)
    if type(owner) is Term and owner.name == RECORD:
        return lookup(owner.keywords, name)
    if type(owner) is Const and name == "value":  # of an enumeration's member
        return owner
    if type(owner) is Super:
        cls = class_of(frame, owner.owner) or owner.after
        return _member(frame, owner.owner, frame.index.member(cls, name, owner.after), site, node)
    return None


def class_of(frame: Frame, value: Value) -> ClassInfo | None:
    if isinstance(value, Row):
        return frame.index.find_class(value.model)
    if isinstance(value, Instance):
        return value.cls
    return value if isinstance(value, ClassInfo) else None


def _of_class(frame: Frame, cls: ClassInfo, name: str, site: Span) -> Value | None:
    model = frame.schema.of_class(cls.key)
    if model is not None:
        found = frame.machine.orms[model.orm].model_attribute(frame, model, name, site)
        if found is not None:
            return found
    member = frame.index.member(cls, name)
    if isinstance(member, FunctionInfo) and member.is_property:
        on_class = any("class" in name.lower() for name in member.decorators)
        return _member(frame, cls, member, site, None) if on_class else UNKNOWN
    if isinstance(member, FunctionInfo):
        return Function(member, cls if "classmethod" in member.decorators else None)
    value = None if member is None else names.value_of(frame, member)
    if type(value) is Items and value.items and frame.index.inherits(cls, _LABELLED):
        return value.items[0]
    return value


def _of_row(frame: Frame, row: Row, name: str, site: Span, node: facts.Node | None) -> Value | None:
    found = lookup(row.attributes, name) if row.attributes else None
    if (
        found is None
        and row.annotations
        and any(annotation.name == name for annotation in row.annotations)
    ):
        found = unknown(row.flags)
    if found is not None:
        frame.hedged = frame.hedged or frame.trying > 0
        return unknown(row.flags) if found == UNKNOWN else found
    for load in row.eager:
        if load.attribute == name and (
            relation := frame.schema[row.model].relations.get(load.relation)
        ):
            query = rows.related_query(frame, row, relation, load, site)
            item = rows.row_of(frame, query)
            return Many(item, "rows", query) if relation.many else item
    declared = _declared(frame, row.model, name)
    if type(declared) is str:
        return FieldValue(row.model, declared, row.flags)
    if type(declared) is Relation:
        return rows.follow(frame, row, declared, site)
    cls = frame.index.find_class(row.model)
    if cls is None or name == "__class__":
        return cls
    member = frame.index.member(cls, name)
    if isinstance(member, FunctionInfo):
        return _member(frame, row, member, site, node)
    # A class attribute of a model may be a descriptor; only a constant surely reads the same.
    value = names.value_of(frame, member) if member else None
    if isinstance(member, Variable) and _is_method(member, value):
        return _member(frame, row, member, site, node)
    if isinstance(value, Const):
        return value if value.value or name.isupper() else None
    return frame.machine.orms[row.orm].row_attribute(frame, row, name, value or UNKNOWN, site)


def _declared(frame: Frame, key: str, name: str) -> Relation | str | None:
    """The model's relation that an attribute stands for, or the name of its field."""

    def find() -> Relation | str | None:
        model = frame.schema[key]
        if name in model.relations:
            return model.relations[name]
        column = model.fields.get(name) or (model.find_field(name) if name[-3:] == "_id" else None)
        if column is not None:
            return column.name
        return model.primary_key[0] if name == "pk" and model.primary_key else None

    return frame.index.memo.get(("declared", key, name), find, None)


def _is_method(variable: Variable, value: Value | None) -> bool:
    """`total = property(get_total)`, `size = total` or a lambda, in a class's body."""
    if type(value) is Term:
        return value.name == PROPERTY
    wrapped = isinstance(variable.value, facts.Call)  # as by `staticmethod`
    return type(value) is Function and value.bound is None and not wrapped


def _member(
    frame: Frame, owner: Value, member: Member | None, site: Span, node: facts.Node | None
) -> Value | None:
    if member is None:
        return None
    if not isinstance(member, FunctionInfo):
        value = names.value_of(frame, member)
        if type(member) is Variable and _is_method(member, value):
            if isinstance(value, Function):
                return replace(value, bound=owner)
            assert isinstance(value, Term)
            return calls.call(frame, value.args[0], Call(site, (owner,), name=member.name))
        # In an object that is not in sight, a subclass or a caller may have set it otherwise.
        placeholder = isinstance(value, Const) and value.value in (None, True, False)
        return UNKNOWN if placeholder and flags_of(owner) & PARAM else value
    if "staticmethod" in member.decorators:
        return Function(member)
    if "classmethod" in member.decorators:
        return Function(member, class_of(frame, owner) or UNKNOWN)
    function = Function(member, owner)
    if not member.is_property:
        return function
    value = calls.call(frame, function, Call(site, name=member.node.name, receiver=node))
    return shared(value) if decorators.is_cached(frame.index, member) else value
