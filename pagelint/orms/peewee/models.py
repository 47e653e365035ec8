"""Reads Peewee's model declarations."""

from __future__ import annotations

from pagelint.orms.common import method_names
from pagelint.orms.declared import Declared, field_names, fields_of, inherited, link, option
from pagelint.project.hints import TABLELESS_BASE
from pagelint.project.index import Index
from pagelint.project.schema import Field, Model, Relation, Schema, TableIndex, snake_case
from pagelint.project.symbols import (
    ClassInfo,
    External,
    ModuleInfo,
    Variable,
    argument,
    flatten,
    keyword,
    last_name,
)
from pagelint.source import facts

PACKAGES = ("peewee", "playhouse", "flask_peewee", "peewee_async")
_KNOWN = (*PACKAGES, "builtins", "typing", "abc", "flask_login")
_AUTOMATIC = ("AutoField", "IdentityField", "PrimaryKeyField", "AutoIncrementField")


def declare(index: Index, schema: Schema) -> None:
    modules = [module for module in index.modules() if "migrations/" not in module.path]
    if all(module.packages.isdisjoint(PACKAGES) for module in modules):
        return
    classes = [cls for module in modules for cls in module.classes if _is_model(index, cls)]
    extended = {base for cls in classes for base in index.ancestors(cls)[1:]}
    models = [_model(index, cls, cls in extended) for cls in classes]
    schema.add(models)
    for cls, model in zip(classes, models, strict=True):
        for declared in fields_of(index, cls):
            _add_field(schema, cls, model, declared)
        _read_meta(index, cls, model)
    for module in modules:
        if not module.packages.isdisjoint(PACKAGES):
            _read_added_indexes(index, schema, module)


def _is_model(index: Index, cls: ClassInfo) -> bool:
    bases = [name.partition(".") for name in index.library_bases(cls)]
    if any(package in PACKAGES and name.endswith("Model") for package, _, name in bases):
        return True
    # Its base is out of sight: then its fields tell.
    return (
        any(package not in _KNOWN for package, _, _ in bases)
        and any("peewee" in base.module.packages for base in index.ancestors(cls))
        and any(_is_peewee_field(index, declared) for declared in fields_of(index, cls))
    )


def _is_peewee_field(index: Index, declared: Declared) -> bool:
    found = index.resolve(declared.variable.scope.module, declared.call.func)
    return isinstance(found, External) and found.dotted.startswith("peewee.")


def _model(index: Index, cls: ClassInfo, extended: bool) -> Model:
    legacy = inherited(index, cls, "legacy_table_names")
    snake = legacy is not None and index.constant(legacy.scope, legacy.value) is False
    table = option(index, cls, "table_name") or option(index, cls, "db_table")
    # Peewee has no abstract models: a base is one whose table nobody creates.
    named_as_base = bool(TABLELESS_BASE(cls.name))
    empty = not any(fields_of(index, cls))
    name = str(table or (snake_case(cls.name) if snake else cls.name.lower()))
    space = inherited(index, cls, "schema")
    prefix = space and index.constant(space.scope, space.value)
    return Model(
        cls.key,
        cls.name,
        "peewee",
        table=f"{prefix}.{name}" if isinstance(prefix, str) else name,
        abstract=not table and extended + named_as_base + empty >= 2,
        complete=all(name.partition(".")[0] in _KNOWN for name in index.library_bases(cls)),
        bases=tuple(base.key for base in index.ancestors(cls)[1:]),
        members=method_names(index, cls),
        site=cls.site(cls.node),
    )


def _add_field(schema: Schema, cls: ClassInfo, model: Model, declared: Declared) -> None:
    name, call, kind = declared.variable.name, declared.call, declared.declared_as
    foreign, many = kind.endswith(("ForeignKeyField", "ForeignKey")), "ManyToMany" in kind
    if foreign or many:
        target = declared.target(schema, model, argument(call, 0, "model"))
        # A subclass's copy of a foreign key loses the name of its way back.
        own = declared.variable.scope is cls
        back = declared.option("backref", "related_name") if own else None
        back = str(back or model.name.lower() + ("s" if many else "_set"))
        relation = Relation(name, target, many, None if many else name)
        relation.site, relation.back = declared.variable.site, None if back in "+!" else back
        if many:
            through = keyword(call, "through_model")
            linked = declared.target(schema, model, through) if through else ""
            relation.through = linked if linked in schema.models else ""
        link(schema, model, relation)
        if declared.option("lazy_load") is False:
            relation.loading = "never"
    if many:
        return
    default = f"{name}_id" if foreign and not name.endswith("_id") else name
    indexed = declared.option("index")
    field = model.fields[name] = declared.field(
        str(declared.option("column_name", "db_column") or default),
        primary=declared.option("primary_key") is True or kind.endswith(_AUTOMATIC),
        unique=False,
        indexed=foreign if indexed is None else indexed is True,
    )
    if foreign:
        field.kind, field.target = "other", model.relations[name].target
        field.on_delete = str(declared.option("on_delete") or "").upper().replace(" ", "_")


def _read_meta(index: Index, cls: ClassInfo, model: Model) -> None:
    key = inherited(index, cls, "primary_key")
    if key is not None and isinstance(key.value, facts.Call):
        for name in field_names(tuple(index.constant(key.scope, n) for n in key.value.args)):
            if name in model.fields:
                model.fields[name].primary = True
    elif key is None and not model.primary_key:
        model.fields = {"id": Field("id", "id", "integer", True, True)} | model.fields
    indexes = inherited(index, cls, "indexes")
    listed = indexes and index.constant(indexes.scope, indexes.value)
    for entry in listed if isinstance(listed, tuple) else ():
        if indexes and isinstance(entry, tuple) and len(entry) == 2:
            found = TableIndex(field_names(entry[0]), entry[1] is True, site=indexes.site)
            model.indexes.append(found)


def _read_added_indexes(index: Index, schema: Schema, module: ModuleInfo) -> None:
    """`Post.add_index(Post.topic, Post.created.desc())`, or of `Post.index(...)`."""
    for call in flatten(module.body):
        if not isinstance(call, facts.Call) or last_name(call) != "add_index":
            continue
        owner = call.func.value if isinstance(call.func, facts.Attribute) else None
        cls = index.resolve(module, owner)
        if not isinstance(cls, ClassInfo) or schema[cls.key].orm != "peewee" or not call.args:
            continue
        made, partial = _index_call(index, module, call)
        unique = index.constant(module, keyword(made, "unique")) is True
        fields = tuple(map(_indexed, made.args))
        partial = partial or keyword(made, "where") is not None
        schema[cls.key].indexes.append(
            TableIndex(fields, unique, partial=partial, site=module.site(call))
        )


def _index_call(index: Index, module: ModuleInfo, call: facts.Call) -> tuple[facts.Call, bool]:
    """The call that lists the index's fields, and whether `.where(...)` follows it."""
    found = index.resolve(module, call.args[0]) if isinstance(call.args[0], facts.Name) else None
    node = found.value if isinstance(found, Variable) else call.args[0]
    partial = False
    while isinstance(node, facts.Call) and isinstance(node.func, facts.Attribute):
        if node.func.name == "index":
            return node, partial
        partial, node = partial or node.func.name == "where", node.func.value
    return call, False


def _indexed(node: facts.Node) -> str:
    if isinstance(node, facts.Call) and isinstance(node.func, facts.Attribute):
        name = _indexed(node.func.value) if node.func.name in ("asc", "desc") else ""
        return f"-{name}" if name and node.func.name == "desc" else name
    return node.name if isinstance(node, facts.Attribute) else ""
