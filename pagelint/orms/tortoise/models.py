"""Reads Tortoise's model declarations."""

from __future__ import annotations

from pagelint.orms.common import method_names
from pagelint.orms.declared import Declared, field_names, fields_of, inherited, link, meta, option
from pagelint.project.index import Index
from pagelint.project.schema import Field, Model, Relation, Schema, TableIndex
from pagelint.project.symbols import ClassInfo, Variable, argument, keyword, last_name
from pagelint.source import facts

_KNOWN = ("tortoise", "builtins", "typing", "abc")


def declare(index: Index, schema: Schema) -> None:
    modules = [module for module in index.modules() if "migrations/" not in module.path]
    if not any("tortoise" in module.packages for module in modules):
        return
    classes = [cls for module in modules for cls in module.classes if _is_model(index, cls)]
    models = [_model(index, cls) for cls in classes]
    schema.add(models)
    for cls, model in zip(classes, models, strict=True):
        for declared in fields_of(index, cls):
            _add_field(schema, model, declared)
        if not model.primary_key:
            model.fields = {"id": Field("id", "id", "integer", True, True)} | model.fields
        _read_indexes(index, cls, model)


def _is_model(index: Index, cls: ClassInfo) -> bool:
    bases = index.library_bases(cls)
    if "tortoise.Model" in bases:
        return True
    # Its base is out of sight: then its fields tell.
    return (
        any(name.partition(".")[0] not in _KNOWN for name in bases)
        and any("tortoise" in base.module.packages for base in index.ancestors(cls))
        and any(field.declared_as.startswith("tortoise.") for field in fields_of(index, cls))
    )


def manager_class(index: Index, variable: Variable | None) -> ClassInfo | None:
    """The project's own class in `manager = Published()`."""
    if variable is None or not isinstance(variable.value, facts.Call):
        return None
    found = index.resolve(variable.scope.module, variable.value.func)
    own = isinstance(found, ClassInfo) and index.inherits(found, {"tortoise.Manager"})
    return found if own and isinstance(found, ClassInfo) else None


def _model(index: Index, cls: ClassInfo) -> Model:
    ordering = inherited(index, cls, "ordering")
    manager = manager_class(index, meta(index, cls, "manager"))
    return Model(
        cls.key,
        cls.name,
        "tortoise",
        table=str(option(index, cls, "table") or cls.name.lower()),
        abstract=option(index, cls, "abstract") is True,
        complete=all(name.partition(".")[0] in _KNOWN for name in index.library_bases(cls)),
        bases=tuple(base.key for base in index.ancestors(cls)[1:]),
        ordering=field_names(index.constant(ordering.scope, ordering.value)) if ordering else (),
        members=method_names(index, cls),
        query_classes=(manager.key,) if manager else (),
        site=cls.site(cls.node),
    )


def _add_field(schema: Schema, model: Model, declared: Declared) -> None:
    name, call, kind = declared.variable.name, declared.call, declared.declared_as
    single, many = kind.endswith("OneToOneField"), kind.endswith("ManyToManyField")
    foreign = single or kind.endswith("ForeignKeyField")
    if foreign or many:
        node = argument(call, 0, "to") or keyword(call, "model_name")
        relation = Relation(name, declared.target(schema, model, node), many)
        back = declared.index.constant(
            declared.variable.scope, argument(call, 4 if many else 1, "related_name")
        )
        relation.back = None if back is False else str(back or f"{model.table}s")
        relation.key, relation.site = None if many else name, declared.variable.site
        if many:
            through = schema.by_table(str(declared.option("through") or ""))
            relation.through = through.key if through else ""
        link(schema, model, relation, many=not single)
    if many:
        return
    field = model.fields[name] = declared.field(
        str(declared.option("source_field") or (f"{name}_id" if foreign else name)),
        primary=declared.option("primary_key", "pk") is True,
        unique=single,
        indexed=declared.option("db_index", "index") is True,
    )
    if foreign:
        field.kind, field.target = "other", model.relations[name].target
        on_delete = argument(call, 2, "on_delete")
        written = on_delete.value if isinstance(on_delete, facts.Constant) else last_name(on_delete)
        field.on_delete = str(written or "CASCADE").replace(" ", "_")


def _read_indexes(index: Index, cls: ClassInfo, model: Model) -> None:
    def add(names: object, unique: bool, variable: Variable, partial: bool = False) -> None:
        found = [model.find_field(name) for name in field_names(names)]
        fields = tuple(field.name if field else "" for field in found)
        model.indexes.append(TableIndex(fields, unique, partial=partial, site=variable.site))

    for key in ("unique_together", "indexes", "constraints"):
        variable = meta(index, cls, key)
        if variable is None or not isinstance(variable.value, facts.Display):
            continue
        listed = variable.value.items
        if listed and isinstance(listed[0], facts.Constant):  # one group, not a list of them
            listed = (variable.value,)
        for node in listed:
            if not isinstance(node, facts.Call):
                add(index.constant(variable.scope, node), key == "unique_together", variable)
            elif last_name(node).endswith(("Index", "UniqueConstraint")):
                names = index.constant(variable.scope, keyword(node, "fields"))
                partial = keyword(node, "condition") is not None
                add(names, "Unique" in last_name(node), variable, partial)
