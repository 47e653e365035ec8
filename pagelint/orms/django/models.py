"""Reads Django's model declarations."""

from __future__ import annotations

from dataclasses import replace

from pagelint.orms import fields
from pagelint.orms.common import declarations, kind_of, method_names
from pagelint.orms.django import builtin, managers
from pagelint.project.index import Index
from pagelint.project.schema import FOREIGN, Field, Model, Relation, Schema, TableIndex
from pagelint.project.symbols import ClassInfo, Scope, Variable, argument, keyword, last_name
from pagelint.source import facts

_ROOTS = {"django.Model", "django.AbstractUser", "django.AbstractBaseUser"}
_ROOTS |= {f"django.{name}" for name in ("User", "Group", "Permission", "Site", "FlatPage")}
_HARMLESS = {"django.Model", "builtins.object", "typing.Generic", "abc.ABC"}
_HARMLESS |= {*builtin.USER_BASES, "django.PermissionsMixin"}
_NOT_MODELS = ("django.", "rest_framework.", "builtins.", "typing.", "abc.", "enum.", "pydantic.")
_MODEL_PACKAGES = ("model_utils.", "django_extensions.", "mptt.", "polymorphic.", "safedelete.")
_TO_ONE = ("ForeignKey", "OneToOneField", "ParentalKey")
_USER_NAMES = ("AUTH_USER_MODEL", "get_user_model")


def declare(index: Index, schema: Schema) -> None:
    classes = [
        cls
        for module in index.modules()
        if "/migrations/" not in module.path
        for cls in module.classes
        if _is_model(index, cls)
    ]
    keys = {cls.key for cls in classes}
    models = [_model(index, cls) for cls in classes]
    _name_factory_made(index, {model.key: model for model in models})
    schema.add(models)
    for cls, model in zip(classes, models, strict=True):
        for name, variable in declarations(index, cls).items():
            if isinstance(variable.value, facts.Call) and variable.index is None:
                _add_field(index, schema, model, name, variable, variable.value)
        builtin.inherit(model, index.library_bases(cls))
        _read_composite_key(index, cls, model)
        if not model.primary_key:
            model.fields = {"id": Field("id", "id", "integer", True, True)} | model.fields
        _read_meta(index, cls, model)
    for model in models:
        if not model.abstract:
            _link(schema, model)
    builtin.declare_user(index, schema)
    for model in models:
        for parent in (schema[key] for key in model.bases if key in keys):
            if not parent.abstract:
                model.relations = parent.relations | model.relations
                model.ordering = model.ordering or parent.ordering
                model.indexes += [i for i in parent.indexes if i not in model.indexes]


def _name_factory_made(index: Index, models: dict[str, Model]) -> None:
    """After `Post = make_model(AbstractPost)` the abstract class stands for that model."""
    extended = {key for model in models.values() for key in model.bases}
    for module in (module for module in index.modules() if "models" in module.path):
        for name, variable in module.names.items():
            if isinstance(variable, Variable) and name[:1].isupper():
                cls = _given_to_factory(index, module, variable.value)
                model = models.get(cls.key) if cls and cls.key not in extended else None
                if model is not None and model.abstract:
                    model.table = model.table.replace(model.name.lower(), name.lower())
                    model.abstract, model.name = False, name


def _given_to_factory(index: Index, scope: Scope, node: facts.Node | None) -> ClassInfo | None:
    single = isinstance(node, facts.Call) and len(node.args) == 1
    found = index.resolve(scope, node.args[0]) if single and isinstance(node, facts.Call) else None
    return found if isinstance(found, ClassInfo) else None


def _is_model(index: Index, cls: ClassInfo) -> bool:
    bases = index.library_bases(cls)
    if not _ROOTS.isdisjoint(bases):
        return True
    if any(base.startswith(_MODEL_PACKAGES) and base.endswith("Model") for base in bases):
        return True
    # It may get to be a model through a library's class: then its fields tell.
    if all(base.startswith(_NOT_MODELS) for base in bases):
        return False
    return any(
        isinstance(variable.value, facts.Call) and _is_model_field(index, variable, variable.value)
        for base in index.ancestors(cls)
        if "django" in base.module.packages
        for variable in base.names.values()
        if isinstance(variable, Variable)
    )


def _is_model_field(index: Index, variable: Variable, call: facts.Call) -> bool:
    found = index.resolve(variable.scope.module, call.func)
    dotted = getattr(found, "dotted", "")
    return dotted.startswith("django.db.models") and dotted.endswith(("Field", "ForeignKey"))


def _meta(index: Index, cls: ClassInfo, name: str) -> Variable | None:
    meta = index.member(cls, "Meta")
    found = index.member(meta, name) if isinstance(meta, ClassInfo) else None
    return found if isinstance(found, Variable) else None


def _option(index: Index, cls: ClassInfo, name: str) -> object:
    variable = _meta(index, cls, name)
    return variable and index.constant(variable.scope, variable.value)


def _says(index: Index, cls: ClassInfo, name: str) -> bool:
    """Whether the class's own `Meta` turns the option on."""
    option = _meta(index, cls, name)
    own = option is not None and option.scope is cls.names.get("Meta")
    return own and _option(index, cls, name) is True


def is_unmanaged(index: Index, cls: ClassInfo) -> bool:
    """Whether the model's table may be made by something else than Django's migrations."""
    return _meta(index, cls, "managed") is not None and _option(index, cls, "managed") is not True


def _app_label(index: Index, cls: ClassInfo) -> str:
    """`Meta.app_label`, the label in the nearest apps.py, or else the name of the app's folder."""
    if label := _option(index, cls, "app_label"):
        return str(label)
    folders = cls.path.split("/")[:-1]
    if "models" in folders:
        folders = folders[: len(folders) - 1 - folders[::-1].index("models")]
    folders = _app_folder(index, folders)
    for name in ("apps", "__init__"):
        path = index.layout.file("/".join([*folders, name]))
        for config in index.module(path).classes if path else ():
            member = index.member(config, "label")
            if isinstance(member, Variable) and index.member(config, "name"):
                return str(index.constant(member.scope, member.value) or folders[-1])
    return "".join(folders[-1:])


def _app_folder(index: Index, folders: list[str]) -> list[str]:
    """A package with no apps.py and no migrations is part of the app around it that has some."""
    for size in range(len(folders), 0, -1):
        inside = "/".join(folders[:size])
        if index.layout.exists(f"{inside}/migrations"):
            return folders[:size]
        if index.layout.file(f"{inside}/apps"):
            break
    return folders


def _table(index: Index, cls: ClassInfo) -> str:
    bases = [base for base in index.ancestors(cls)[1:] if _is_model(index, base)]
    concrete = [base for base in bases if not _says(index, base, "abstract")]
    if concrete and _says(index, cls, "proxy"):
        return _table(index, concrete[0])
    # A table's name is not inherited from a model that has that table.
    named = _meta(index, cls, "db_table")
    if named and all(_meta(index, base, "db_table") is not named for base in concrete):
        name = index.constant(named.scope, named.value)
        if isinstance(name, str):
            return name.replace('"', "")
    return f"{_app_label(index, cls)}_{cls.name.lower()}"


def _model(index: Index, cls: ClassInfo) -> Model:
    app = _app_label(index, cls)
    classes = managers.query_classes(index, cls)
    return Model(
        cls.key,
        cls.name,
        "django",
        table=_table(index, cls),
        app=app,
        abstract=_says(index, cls, "abstract"),
        complete=_HARMLESS.issuperset(index.library_bases(cls)),
        bases=tuple(base.key for base in index.ancestors(cls)[1:]),
        members=method_names(index, cls),
        managers=tuple(managers.of_model(index, cls)),
        query_classes=tuple(own_class.key for own_class in classes),
        query_methods=tuple(sorted({name for c in classes for name in method_names(index, c)})),
        site=cls.site(cls.node),
    )


def user_model(index: Index, schema: Schema) -> str:
    def search() -> str:
        setting = index.setting("AUTH_USER_MODEL")
        name = setting and index.constant(setting.scope, setting.value)
        chosen = schema.named(name) if isinstance(name, str) else None
        if chosen is not None:
            return chosen.key
        classes = [
            index.find_class(model.key)
            for model in schema.models.values()
            if model.orm == "django" and not model.abstract
        ]
        users = [cls for cls in classes if cls and index.inherits(cls, builtin.USER_BASES)]
        return users[0].key if len(users) == 1 else f"{FOREIGN}User"

    return index.memo.get("user model", search, FOREIGN)


def _target(
    index: Index, schema: Schema, model: Model, scope: Scope, node: facts.Node | None
) -> str:
    for _ in range(4):  # through a few variables
        if last_name(node) in _USER_NAMES:
            return user_model(index, schema)
        found = index.resolve(scope.module, node) or _given_to_factory(index, scope.module, node)
        if isinstance(found, ClassInfo):
            return found.key
        if not isinstance(found, Variable):
            break
        scope, node = found.scope, found.value
    name = node.value if isinstance(node, facts.Constant) else last_name(node)
    if isinstance(node, facts.Call):  # get_model("app", "Model")
        name = ".".join(str(index.constant(scope, part)) for part in node.args)
    if name == "self":
        return model.key
    known = schema.named(str(name), model.key) if not isinstance(node, facts.Name) else None
    return known.key if known else FOREIGN + str(name).rpartition(".")[2]


def _add_field(
    index: Index, schema: Schema, model: Model, name: str, variable: Variable, call: facts.Call
) -> None:
    scope, site = variable.scope, variable.site
    declared_as, call = fields.unfold_field(index, scope, call)

    def option(key: str) -> object:
        return index.constant(scope, keyword(call, key))

    def expanded(key: str) -> str | None:
        text = option(key)
        if text is None and key == "related_name" and (cls := index.find_class(model.key)):
            text = _option(index, cls, "default_related_name")
        if not isinstance(text, str):
            return None
        text = text.replace("%(model_name)s", "%(class)s").replace("%(app_label)s", model.app)
        return text.replace("%(class)s", model.name.lower())

    many = declared_as.endswith(("ManyToManyField", "GenericRelation"))
    target = None
    if declared_as.endswith("GenericForeignKey"):
        model.relations[name] = Relation(name, FOREIGN, many=False, generic=True, site=site)
        return
    if declared_as.endswith("CompositePrimaryKey"):
        return
    if declared_as.endswith("TaggableManager"):
        model.relations[name] = Relation(name, f"{FOREIGN}Tag", many=True, generic=True, site=site)
        return
    if many or declared_as.endswith(_TO_ONE):
        target = _target(index, schema, model, scope, argument(call, 0, "to"))
        relation = Relation(name, target, many, None if many else name, site=site)
        relation.generic = declared_as.endswith("GenericRelation")
        if not relation.generic:
            single = declared_as.endswith("OneToOneField")
            back = expanded("related_name") or model.name.lower() + ("" if single else "_set")
            relation.back = None if back.endswith("+") else back
            # Until it is linked, this holds the name that filters use for the way back.
            relation.query_name = (
                expanded("related_query_name") or expanded("related_name") or model.name.lower()
            )
        if many and not relation.generic:
            through = keyword(call, "through")
            relation.through = _target(index, schema, model, scope, through) if through else ""
        model.relations[name] = relation
    if many or not (target or "Field" in declared_as):
        return
    primary = option("primary_key") is True
    unique = primary or option("unique") is True or declared_as.endswith("OneToOneField")
    indexed = option("db_index")
    default = keyword(call, "default") or keyword(call, "db_default")
    model.fields[name] = Field(
        name,
        expanded("db_column") or (f"{name}_id" if target else name),
        "other" if target else kind_of(declared_as),
        primary,
        unique,
        null=option("null") is True,
        indexed=unique
        or (indexed is True if indexed is not None else bool(target))
        or declared_as.endswith("SlugField"),
        default=index.constant(scope, default),
        has_default=default is not None,
        target=target,
        on_delete=last_name(argument(call, 1, "on_delete")) if target else "",
        declared_as=declared_as,
        site=site,
    )
    fields.describe(index, scope, model.fields[name], [call])


def _names(value: object) -> tuple[str, ...]:
    values = value if isinstance(value, tuple) else (value,)
    return tuple(item if isinstance(item, str) else "" for item in values)


def _read_composite_key(index: Index, cls: ClassInfo, model: Model) -> None:
    key = index.member(cls, "pk")
    if not isinstance(key, Variable) or not isinstance(key.value, facts.Call):
        return
    names = [str(index.constant(key.scope, node)) for node in key.value.args]
    parts = {field.name: field for field in map(model.find_field, names) if field}
    for field in parts.values():
        field.primary = True
    model.fields = parts | model.fields  # in the order of the key
    if parts:
        model.indexes.append(TableIndex(tuple(parts), True, site=key.site))


def _read_meta(index: Index, cls: ClassInfo, model: Model) -> None:
    if _option(index, cls, "order_with_respect_to"):
        model.fields["_order"] = Field("_order", "_order", "integer", has_default=True)
        model.ordering = ("_order",)
        # Django numbers each parent's rows in turn, though no constraint says so.
        model.numbered_within = str(_option(index, cls, "order_with_respect_to"))
    if (ordering := _meta(index, cls, "ordering")) is not None:
        model.ordering = _names(index.constant(ordering.scope, ordering.value))
        if isinstance(ordering.value, facts.Display):
            written = (_sort_key(index, ordering.scope, node) for node in ordering.value.items)
            model.ordering = tuple(written)
    for key in ("unique_together", "index_together"):
        groups, variable = _option(index, cls, key), _meta(index, cls, key)
        if variable and isinstance(groups, tuple) and groups:
            for group in groups if isinstance(groups[0], tuple) else (groups,):
                unique = key.startswith("unique")
                model.indexes.append(TableIndex(_names(group), unique, site=variable.site))
    for key in ("indexes", "constraints"):
        variable = _meta(index, cls, key)
        listed = variable.value if variable else None
        for call in listed.items if isinstance(listed, facts.Display) else ():
            if variable and isinstance(call, facts.Call):
                found = read_index(index, variable.scope, call)
                model.indexes += [found] if found else []


def _sort_key(index: Index, scope: Scope, node: facts.Node) -> str:
    """ "-created" for that string or `F("created").desc()`; "" for another expression."""
    match node:
        case facts.Call(func=facts.Attribute(value=inner, name="asc" | "desc" as way), keywords=()):
            name = _sort_key(index, scope, inner)
            return f"-{name}" if name and way == "desc" else name
        case facts.Call(args=(inner,)) if last_name(node) == "F":
            return _sort_key(index, scope, inner)
    return _names(index.constant(scope, node))[0] if type(node) is not facts.Display else ""


def read_index(index: Index, scope: Scope, call: facts.Call) -> TableIndex | None:
    """An `Index(...)` or `UniqueConstraint(...)`."""
    if not last_name(call).endswith(("Index", "UniqueConstraint")):
        return None
    listed = index.constant(scope, keyword(call, "fields"))
    include = index.constant(scope, keyword(call, "include"))
    return TableIndex(
        _names(listed or tuple(_sort_key(index, scope, part) for part in call.args)),
        unique="Unique" in last_name(call),
        include=_names(include) if include else (),
        partial=keyword(call, "condition") is not None,
        site=scope.site(call),
        where=fields.covered_rows(index, scope, None, keyword(call, "condition")),
        nulls_distinct=index.constant(scope, keyword(call, "nulls_distinct")) is not False,
    )


def _link(schema: Schema, model: Model) -> None:
    """Give the other side of each relation its way back."""
    tables = [schema[key] for key in model.bases if key in schema.models]
    inherited = {name for base in tables if not base.abstract for name in base.relations}
    for name, relation in list(model.relations.items()):
        if relation.remote or (name in inherited and relation.back):
            if not relation.remote:
                del model.relations[name]  # the parent table's own is used
            continue
        query_name, relation.query_name = relation.query_name, ""
        if relation.back is None or relation.generic:
            continue
        if relation.target.startswith(FOREIGN) and relation.target not in schema.models:
            key = relation.target
            schema.add([Model(key, key.removeprefix(FOREIGN), "django", complete=False)])
        single = relation.key is not None and model.fields[name].declared_as.endswith("OneField")
        schema[relation.target].relations.setdefault(
            relation.back,
            replace(
                relation,
                name=relation.back,
                target=model.key,
                many=not single,
                remote=True,
                back=name,
                query_name=query_name,
            ),
        )
