"""Reads SQLAlchemy's, Flask-SQLAlchemy's and SQLModel's declarations."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from pagelint.orms import fields
from pagelint.orms.common import declarations, kind_of, method_names
from pagelint.orms.sqlalchemy.relations import Attribute, add_relation, type_names
from pagelint.project.index import Index
from pagelint.project.schema import (
    FOREIGN,
    Field,
    Model,
    Schema,
    TableIndex,
    snake_case,
)
from pagelint.project.symbols import (
    ClassInfo,
    FunctionInfo,
    Scope,
    Variable,
    keyword,
    last_name,
)
from pagelint.source import facts
from pagelint.source.walk import walk

PACKAGES = ("sqlalchemy", "flask_sqlalchemy", "sqlmodel")
_BASES = {"DeclarativeBase", "DeclarativeBaseNoMeta", "declarative_base", "Model", "SQLModel"}
_ALCHEMY = ("advanced_alchemy", "litestar")
_COLUMNS = ("Column", "mapped_column")
_RELATIONSHIPS = ("relationship", "Relationship", "dynamic_loader")
_MADE = (*_COLUMNS, *_RELATIONSHIPS, "Field")


def declare(index: Index, schema: Schema) -> None:
    modules = list(index.modules())
    if all(module.packages.isdisjoint(PACKAGES + _ALCHEMY) for module in modules):
        return
    classes = [cls for module in modules for cls in module.classes if _is_model(index, cls)]
    found = [(_model(index, cls), cls, _attributes(index, cls)) for cls in classes]
    tables = [
        (
            Model(
                f"{module.path}::{name}",
                name,
                "sqlalchemy",
                _in_schema(index, module, table, call),
                site=variable.site,
            ),
            variable,
            call,
        )
        for module in modules
        if "migrations/" not in module.path
        for name, variable in module.names.items()
        if isinstance(variable, Variable) and isinstance(call := variable.value, facts.Call)
        if last_name(call) == "Table" and call.args
        if isinstance(table := index.constant(module, call.args[0]), str)
    ]
    schema.add([*(model for model, _, _ in found), *(model for model, _, _ in tables)])
    for model, variable, call in tables:
        _read_table_arguments(index, schema, model, variable.scope, call.args[1:])
    for model, cls, attributes in found:
        plain = index.inherits(cls, {"sqlmodel.SQLModel"})
        for declared in attributes:
            if _is_column(declared, plain):
                model.fields[declared.name] = _field(index, schema, declared)
        model.fields |= {f.name: f for f in _inherited(index, cls) if f.name not in model.fields}
        arguments = index.member(cls, "__table_args__")
        if isinstance(arguments, Variable) and isinstance(arguments.value, facts.Display):
            _read_table_arguments(index, schema, model, arguments.scope, arguments.value.items)
    for model, _, attributes in found:
        for declared in attributes:
            if declared.call and last_name(declared.call) in _RELATIONSHIPS:
                add_relation(index, schema, model, declared, declared.call)


def _is_model(index: Index, cls: ClassInfo) -> bool:
    bases = [name.partition(".") for name in index.library_bases(cls)]
    if any(package in PACKAGES and name in _BASES for package, _, name in bases):
        if index.inherits(cls, {"sqlmodel.SQLModel"}):
            return any(keyword(base.node, "table") for base in index.ancestors(cls))
        return True
    if _alchemy_bases(index, cls):
        return True
    if all(package in ("builtins", "typing", "abc", "enum", "pydantic") for package, _, _ in bases):
        return "__tablename__" in cls.names if cls.node.bases or cls.node.decorators else False
    return index.member(cls, "__tablename__") is not None or (
        any(name == "Model" and package == "unresolved" for package, _, name in bases)
        and any(last_name(v.value) in _COLUMNS for v in declarations(index, cls).values())
    )


def _alchemy_bases(index: Index, cls: ClassInfo) -> list[str]:
    """Advanced Alchemy's declarative bases, which Litestar passes on: "UUIDAuditBase"."""
    bases = (name.partition(".") for name in index.library_bases(cls))
    return [name for package, _, name in bases if package in _ALCHEMY and name.endswith("Base")]


def _inherited(index: Index, cls: ClassInfo) -> Iterator[Field]:
    for name in _alchemy_bases(index, cls):
        if name.startswith(("BigInt", "Identity")):
            yield Field("id", "id", "integer", primary=True, indexed=True)
        elif name.startswith(("UUID", "NanoID")):
            # Versions 6 and 7 rise with time.
            key = Field("id", "id", primary=True, indexed=True, type_name="uuid")
            yield replace(key, filled_by="other" if name.startswith("UUIDv") else "random")
        for column in ("created_at", "updated_at") if "Audit" in name else ():
            yield Field(column, column, "time", type_name="datetime", filled_by="clock")


def _model(index: Index, cls: ClassInfo) -> Model:
    named = index.member(cls, "__tablename__")
    table = index.constant(named.scope, named.value) if isinstance(named, Variable) else None
    plain = index.inherits(cls, {"sqlmodel.SQLModel"})
    columns = plain or any(_is_column(declared, False) for declared in _attributes(index, cls))
    query_class = index.member(cls, "query_class")
    own = isinstance(query_class, Variable) and index.resolve(query_class.scope, query_class.value)
    known = (*PACKAGES, *_ALCHEMY, "builtins", "typing", "flask_login")
    if not isinstance(table, str):
        table = cls.name.lower() if plain else snake_case(cls.name)
    arguments = index.member(cls, "__table_args__")
    if isinstance(arguments, Variable) and arguments.value is not None:
        last = getattr(arguments.value, "items", (arguments.value,))[-1:]
        table = _in_schema(index, arguments.scope, table, *last)
    return Model(
        cls.key,
        cls.name,
        "sqlalchemy",
        table,
        abstract="__abstract__" in cls.names or not (columns or "__table__" in cls.names),
        complete=all(name.partition(".")[0] in known for name in index.library_bases(cls))
        and index.member(cls, "__table__") is None,
        bases=tuple(base.key for base in index.ancestors(cls)[1:]),
        members=method_names(index, cls),
        query_classes=(own.key,) if isinstance(own, ClassInfo) else (),
        site=cls.site(cls.node),
    )


def _in_schema(index: Index, scope: Scope, table: str, options: facts.Node | None = None) -> str:
    """ "schema.table", if the call or dictionary names a schema."""
    node = keyword(options, "schema") if isinstance(options, facts.Call) else None
    if isinstance(options, facts.Dictionary):
        pairs = zip(options.keys, options.values, strict=True)
        node = next((v for key, v in pairs if getattr(key, "value", "") == "schema"), None)
    name = index.constant(scope, node)
    return f"{name}.{table}" if isinstance(name, str) else table


def _attributes(index: Index, cls: ClassInfo) -> list[Attribute]:
    found = []
    for name, variable in declarations(index, cls).items():
        if isinstance(variable.value, facts.Attribute):  # `id = Mixin.id`
            named = index.resolve(variable.scope, variable.value)
            variable = named if isinstance(named, Variable) else variable
        call = variable.value if isinstance(variable.value, facts.Call) else None
        if call and last_name(call) == "deferred" and call.args:
            call = call.args[0] if isinstance(call.args[0], facts.Call) else None
        if call and last_name(inner := fields.unfold(index, variable.scope, call)[1]) in _MADE:
            call = inner
        found.append(Attribute(name, variable.scope, variable.node, call, variable.node.annotation))
    for base in index.ancestors(cls):
        for name, member in base.names.items():
            if isinstance(member, FunctionInfo) and "declared_attr" in member.decorators:
                last = member.node.body.get()[-1:]
                made = last[0].value if last and isinstance(last[0], facts.Exit) else None
                if isinstance(made, facts.Call) and index.member(cls, name) is member:
                    found.append(Attribute(name, base, member.node, made, member.node.returns))
    return [declared for declared in found if not declared.name.startswith("__")]


def _is_column(declared: Attribute, plain: bool) -> bool:
    made_by = last_name(declared.call)
    if made_by in _COLUMNS:
        return True
    if plain:
        annotated = declared.annotation and last_name(declared.annotation) != "ClassVar"
        return bool(annotated) and made_by not in _RELATIONSHIPS
    return declared.call is None and last_name(declared.annotation) == "Mapped"


def _field(index: Index, schema: Schema, declared: Attribute) -> Field:
    scope, names = declared.scope, type_names(declared.annotation)
    calls = [declared.call] if declared.call else []
    # `Mapped[intpk]` with `intpk = Annotated[int, mapped_column(...)]`, and SQLModel's `sa_column`.
    for node in walk([declared.annotation] if declared.annotation else []):
        alias = index.resolve(scope.module, node) if isinstance(node, facts.Name) else None
        if isinstance(alias, Variable) and isinstance(alias.value, facts.Subscript):
            names += type_names(alias.value)
            inside = walk([alias.value])
            calls += [n for n in inside if isinstance(n, facts.Call) and last_name(n) in _COLUMNS]
    calls += [c for call in calls if isinstance(c := keyword(call, "sa_column"), facts.Call)]
    arguments = [part for call in calls for part in call.args]

    def given(*keys: str) -> facts.Node | None:
        return next((node for call in calls for key in keys if (node := keyword(call, key))), None)

    def option(*keys: str) -> object:
        return index.constant(scope, given(*keys))

    foreign = next(
        (n for n in arguments if isinstance(n, facts.Call) and last_name(n) == "ForeignKey"), None
    )
    reference = foreign.args[0] if foreign and foreign.args else given("foreign_key")
    on_delete = (
        index.constant(scope, keyword(foreign, "ondelete")) if foreign else option("ondelete")
    )
    column = next((n.value for n in arguments[:1] if isinstance(n, facts.Constant)), None)
    types = [_type_of(index, scope, node) for node in arguments if node is not foreign]
    types = [n for n in (*types, *names) if n and n not in ("Mapped", "Optional", "Annotated")]
    kinds = [kind_of(name) for name in types]
    primary, nullable = option("primary_key") is True, option("nullable")
    optional = not names or "None" in names or "Optional" in names
    default = given("default", "server_default", "insert_default", "default_factory")
    if default is None and isinstance(declared.node, facts.Assign) and not declared.call:
        default = declared.node.value
    if isinstance(default, facts.Call) and last_name(default) == "text" and default.args:
        default = default.args[0]
    value = index.constant(scope, default)
    field = Field(
        declared.name,
        column if isinstance(column, str) else declared.name,
        next((kind for kind in kinds if kind != "other"), "other"),
        primary,
        unique=option("unique") is True,
        null=not primary and (nullable is True if nullable is not None else optional),
        indexed=primary or True in (option("index"), option("unique")),
        default=int(value) if isinstance(value, str) and value.isdecimal() else value,
        has_default=default is not None,
        target=_referenced(index, schema, scope, reference) if reference else None,
        on_delete=str(on_delete or "").upper(),
        declared_as="sqlalchemy.Column",
        site=scope.site(declared.node),
        type_name=next((n for n in types if kind_of(n) != "other"), "".join(types[:1])).lower(),
    )
    typed = [*arguments, *filter(None, (declared.annotation, given("sa_type", "type_")))]
    return fields.describe(index, scope, field, calls, typed)


def _type_of(index: Index, scope: Scope, node: facts.Node) -> str:
    """The name of a column's type; for the project's own `TypeDecorator`, of the one it wraps."""
    cls = index.resolve(scope.module, node.func if isinstance(node, facts.Call) else node)
    wrapped = index.member(cls, "impl") if isinstance(cls, ClassInfo) else None
    known = isinstance(wrapped, Variable) and kind_of(last_name(node)) == "other"
    named_as_key = last_name(node).lower().endswith(("uuid", "guid"))
    if named_as_key:
        return "UUID"
    return last_name(wrapped.value if known and isinstance(wrapped, Variable) else node)


def _referenced(index: Index, schema: Schema, scope: Scope, node: facts.Node) -> str:
    """The model whose column "table.id" or `Model.id` names."""
    if isinstance(node, facts.Attribute):
        found = index.resolve(scope.module, node.value)
        if isinstance(found, ClassInfo):
            return found.key
    table = str(index.constant(scope, node) or "").rpartition(".")[0]
    model = schema.by_table(table)
    return model.key if model else FOREIGN + table


def _read_table_arguments(
    index: Index, schema: Schema, model: Model, scope: Scope, nodes: tuple[facts.Node, ...]
) -> None:
    def column(node: facts.Node) -> str:
        if isinstance(node, facts.Call) and last_name(node) in ("desc", "asc"):
            inner = node.args[0] if node.args else getattr(node.func, "value", node.func)
            return ("-" if last_name(node) == "desc" else "") + column(inner)
        name = node.value if isinstance(node, facts.Constant) else last_name(node)
        field = None if isinstance(node, facts.Call) else model.find_field(str(name))
        return field.name if field else ""

    for call in nodes:
        if not isinstance(call, facts.Call) or not call.args:
            continue
        kind, first = last_name(call), index.constant(scope, call.args[0])
        if kind == "Column" and isinstance(first, str):
            model.fields[first] = _field(index, schema, Attribute(first, scope, call, call, None))
        elif kind == "PrimaryKeyConstraint":
            for name in filter(None, map(column, call.args)):
                model.fields[name.lstrip("-")].primary = True
        elif kind == "ForeignKeyConstraint" and len(call.args) > 1:
            local, remote = (getattr(part, "items", ()) for part in call.args[:2])
            for name, reference in zip(map(column, local), remote, strict=False):
                if name in model.fields:
                    model.fields[name].target = _referenced(index, schema, scope, reference)
        elif kind in ("Index", "UniqueConstraint"):
            include = keyword(call, "postgresql_include")
            model.indexes.append(
                TableIndex(
                    tuple(map(column, call.args[kind == "Index" :])),
                    kind != "Index" or index.constant(scope, keyword(call, "unique")) is True,
                    tuple(map(column, getattr(include, "items", ()))),
                    any((k.name or "").endswith("_where") for k in call.keywords),
                    scope.site(call),
                    fields.covered_rows(index, scope, model, fields.where_option(call)),
                    keyword(call, "postgresql_nulls_not_distinct") is None,
                )
            )
