"""Reads `relationship(...)`, and the way back that its `backref` adds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from pagelint.flow.python.annotations import unquote
from pagelint.orms import fields
from pagelint.project.index import Index
from pagelint.project.schema import (
    FOREIGN,
    Model,
    Relation,
    Schema,
)
from pagelint.project.symbols import (
    Scope,
    argument,
    last_name,
)
from pagelint.source import facts
from pagelint.source.walk import walk

_LOADING: dict[object, Literal["eager", "query", "never"]] = {
    **dict.fromkeys(("joined", "selectin", "subquery", "immediate", False), "eager"),
    **dict.fromkeys(("dynamic", "write_only"), "query"),
    **dict.fromkeys(("raise", "raise_on_sql", "noload"), "never"),
}
_COLLECTIONS = {"list", "List", "set", "Set", "dict", "Dict", "Sequence"}
_QUERIED = {"DynamicMapped": "dynamic", "WriteOnlyMapped": "write_only"}


@dataclass(slots=True)
class Attribute:
    """A class attribute that may be a column or a relationship."""

    name: str
    scope: Scope
    node: facts.Node
    call: facts.Call | None
    annotation: facts.Node | None


def type_names(annotation: facts.Node | None) -> list[str]:
    """The names in an annotation, outermost first; "None" stands for the constant."""
    names = []
    for node in walk([annotation] if annotation else []):
        if isinstance(node, facts.Constant):
            quoted = unquote(node)
            names += type_names(quoted) if quoted else []
            names += ["None"] if node.value is None or "None" in str(node.value) else []
        elif isinstance(node, facts.Name | facts.Attribute):
            names.append(last_name(node))
    return names


def _options(call: facts.Call) -> dict[str, facts.Node]:
    found = {k.name: k.value for k in call.keywords if k.name}
    extra = found.get("sa_relationship_kwargs")
    if isinstance(extra, facts.Dictionary):
        pairs = zip(extra.keys, extra.values, strict=True)
        found |= {str(key.value): value for key, value in pairs if isinstance(key, facts.Constant)}
    return found


def add_relation(
    index: Index, schema: Schema, model: Model, declared: Attribute, call: facts.Call
) -> None:
    scope, options, names = declared.scope, _options(call), type_names(declared.annotation)
    named = argument(call, 0, "argument")
    if isinstance(named, facts.Function):
        named = getattr(named.body.get()[0], "value", None)
    written = named.value if isinstance(named, facts.Constant) else last_name(named)
    candidates = (
        schema.named(n.rpartition(".")[2], model.key) for n in (str(written), *names[::-1]) if n
    )
    target = next(filter(None, candidates), None) or schema[FOREIGN + str(written)]
    link = options.get("secondary") or options.get("link_model")
    hinted = " ".join(
        str(n.value) if isinstance(n, facts.Constant) else last_name(n)
        for n in walk([options[k] for k in ("foreign_keys", "primaryjoin") if k in options], True)
    )
    theirs, ours = _keys_to(target, model, hinted), _keys_to(model, target, hinted)
    uselist = index.constant(scope, options.get("uselist"))
    listed = not _COLLECTIONS.isdisjoint(names) or not _QUERIED.keys().isdisjoint(names)
    remote = not link and bool(theirs or not ours) and "remote_side" not in options
    if theirs and ours and (names or target is not model):
        remote = listed if names else "post_update" not in options and remote
    many = bool(link) or (listed if names else remote)
    lazy = index.constant(scope, options.get("lazy"))
    lazy = next((_QUERIED[name] for name in names if name in _QUERIED), lazy)
    keys = theirs if remote else ours
    back = index.constant(scope, options.get("back_populates"))
    relation = model.relations[declared.name] = Relation(
        declared.name,
        target.key,
        many if uselist is None else uselist is True,
        keys[0] if len(keys) == 1 and not link else None,
        remote,
        back if isinstance(back, str) else None,
        through=_link_model(index, schema, scope, link) if link else None,
        loading="query" if last_name(call) == "dynamic_loader" else _LOADING.get(lazy, "lazy"),
        ordered="order_by" in options,
        conditional="primaryjoin" in options,
        site=scope.site(declared.node),
        options=fields.literals(index, scope, options) | ({} if lazy is None else {"lazy": lazy}),
    )
    if (backref := options.get("backref")) is not None and not model.abstract:
        _add_backref(index, scope, model, target, relation, backref)


def _keys_to(holder: Model, target: Model, hinted: str) -> list[str]:
    keys = [f.name for f in holder.fields.values() if f.target in (target.key, *target.bases)]
    return [key for key in keys if key in hinted] if hinted and keys else keys


def _link_model(index: Index, schema: Schema, scope: Scope, node: facts.Node) -> str:
    name = index.constant(scope, node)
    model = schema.by_table(name) if isinstance(name, str) else schema.named(last_name(node))
    return model.key if model else ""


def _add_backref(
    index: Index, scope: Scope, model: Model, target: Model, relation: Relation, node: facts.Node
) -> None:
    options = _options(node) if isinstance(node, facts.Call) else {}
    name = index.constant(
        scope, argument(node, 0, "name") if isinstance(node, facts.Call) else node
    )
    if isinstance(name, str):
        relation.back = name
        if (known := target.relations.get(name)) and known.target in model.bases:
            return  # the relationship is inherited, and leads back to the class that declares it
        single = index.constant(scope, options.get("uselist")) is False
        target.relations[name] = replace(
            relation,
            name=name,
            target=model.key,
            many=not single and (relation.through is not None or not relation.remote),
            remote=relation.through is None and not relation.remote,
            back=relation.name,
            loading=_LOADING.get(index.constant(scope, options.get("lazy")), "lazy"),
            ordered="order_by" in options,
            options=fields.literals(index, scope, options),
        )
