"""Reads the options of a field's declaration, in any ORM, through the project's own factories."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pagelint.project.index import Index
from pagelint.project.schema import NOT_NULL, Computed, Field, Model
from pagelint.project.symbols import (
    ClassInfo,
    External,
    FunctionInfo,
    Scope,
    Variable,
    keyword,
    last_name,
)
from pagelint.source import facts
from pagelint.source.walk import walk

Arguments = dict[str, facts.Node]

_MAX_FACTORIES = 4
_DEFAULTS = ("default", "default_factory", "insert_default", "db_default", "server_default")
_CLOCKS = frozenset(("now", "utcnow", "today", "time", "time_ns", "localtime"))
_SQL_CLOCKS = ("now", "current_timestamp", "current_date", "localtimestamp", "utc_timestamp")
_RANDOM = frozenset(("uuid1", "uuid4", "token_hex", "token_urlsafe", "get_random_string")) | {
    *("urandom", "random", "randint", "gen_random_uuid", "uuid_generate_v4", "RandomUUID", "UUID4")
}


def unfold(index: Index, scope: Scope, call: facts.Call) -> tuple[str, facts.Call]:
    """The library's name for what a call makes, and the call that the library gets.

    It sees through `partial(Column, nullable=False)`, a function that returns a field, and the
    `__init__` of a field's subclass.
    """
    for _ in range(_MAX_FACTORIES):
        found = index.resolve(scope.module, call.func)
        if isinstance(found, ClassInfo):
            return index.library_name(scope.module, call.func), _initialised(index, found, call)
        if isinstance(found, Variable | FunctionInfo) and (inner := _made_by(index, found, call)):
            scope, call = found.scope, inner
        else:
            return found.name if isinstance(found, External) else "", call
    return "", call


def unfold_field(index: Index, scope: Scope, call: facts.Call) -> tuple[str, facts.Call]:
    """As `unfold`, but a factory that ends in no field class goes by its own name."""
    name, inner = unfold(index, scope, call)
    name = name or last_name(inner)
    if "Field" in name or name.endswith("Key") or inner.func is call.func:
        return name, inner
    return last_name(call), call


def _made_by(index: Index, maker: Variable | FunctionInfo, call: facts.Call) -> facts.Call | None:
    if isinstance(maker, FunctionInfo):
        last = next(reversed(maker.node.body.get()), None)
        if isinstance(last, facts.Exit) and isinstance(last.value, facts.Call):
            return _forwarded(index, maker, call, last.value)
        return None
    made = maker.value
    if not isinstance(made, facts.Call) or last_name(made) != "partial" or not made.args:
        return None
    fixed = {k.name: _filled(index, maker.scope, k.value, {}) for k in made.keywords if k.name}
    return _call(call, made.args[0], made.args[1:] + call.args, fixed | _keywords(call))


def _initialised(index: Index, cls: ClassInfo, call: facts.Call) -> facts.Call:
    for base in index.ancestors(cls):
        method = base.names.get("__init__")
        if not isinstance(method, FunctionInfo):
            continue
        for node in method.node.body.get():
            if isinstance(node, facts.Call) and last_name(node) == "__init__":
                # `Base.__init__(self, ...)` passes the object as an argument.
                plain = [last_name(first) for first in node.args[:1]] == ["self"]
                upwards = replace(node, args=node.args[plain:])
                call = replace(_forwarded(index, method, call, upwards), func=call.func)
    return call


def _forwarded(index: Index, info: FunctionInfo, call: facts.Call, inner: facts.Call) -> facts.Call:
    """`inner`, a call in the function's body, with the arguments of `call` put in."""
    positional, named = list(call.args), _keywords(call)
    bound: Arguments = {}
    for parameter in info.node.parameters[info.node.name == "__init__" :]:
        if parameter.kind == "*":
            bound["*"] = facts.Display(call.start, call.end, "tuple", tuple(positional))
        elif parameter.kind == "plain" and positional:
            bound[parameter.name] = positional.pop(0)
        elif given := named.pop(parameter.name, parameter.default):
            bound[parameter.name] = given
    for name, value, forced in _set_options(info):
        if forced or name not in named:
            named[name] = _filled(index, info.scope, value, bound)
    args: list[facts.Node] = []
    for node in inner.args:
        spread = getattr(bound.get("*"), "items", ())
        args += spread if type(node) is facts.Starred else [_filled(index, info.scope, node, bound)]
    own = {k.name: _filled(index, info.scope, k.value, bound) for k in inner.keywords if k.name}
    passed = named if any(k.name is None for k in inner.keywords) else {}
    return _call(call, inner.func, args, own | passed)


def _set_options(info: FunctionInfo) -> Iterator[tuple[str, facts.Node, bool]]:
    """`kwargs["null"] = True` and `kwargs.setdefault("null", True)`; only the first is forced."""
    rest = {parameter.name for parameter in info.node.parameters if parameter.kind == "**"}
    for node in info.node.body.get():
        match node:
            case facts.Assign(
                targets=(facts.Subscript(value=held, index=facts.Constant(value=str(name))),),
                value=facts.Node() as value,
            ) if last_name(held) in rest:
                fallback = value.args[1:] if isinstance(value, facts.Call) else ()
                if fallback and last_name(value) in ("get", "pop"):
                    yield name, fallback[0], False
                else:
                    yield name, value, True
            case facts.Call(func=facts.Attribute(value=held), args=args) if last_name(held) in rest:
                if last_name(node) == "update":
                    yield from ((name, value, True) for name, value in _keywords(node).items())
                elif last_name(node) == "setdefault" and len(args) == 2:
                    yield str(getattr(args[0], "value", "")), args[1], False


def _filled(index: Index, scope: Scope, node: facts.Node, bound: Arguments) -> facts.Node:
    """An expression of a factory, with its parameters and its module's constants put in."""
    if isinstance(node, facts.Name) and node.id in bound:
        return bound[node.id]
    if isinstance(node, facts.Call):
        named = {name: _filled(index, scope, v, bound) for name, v in _keywords(node).items()}
        return _call(node, node.func, [_filled(index, scope, a, bound) for a in node.args], named)
    value = index.constant(scope.module, node)
    if isinstance(node, facts.Interpolation):
        parts = [_filled(index, scope, part, bound) for part in node.parts]
        texts = [str(part.value) for part in parts if isinstance(part, facts.Constant)]
        value = "".join(texts) if len(texts) == len(parts) else None
    return facts.Constant(node.start, node.end, value) if isinstance(value, str | int) else node


def _keywords(call: facts.Call) -> Arguments:
    return {k.name: k.value for k in call.keywords if k.name}


def _call(
    at: facts.Node, func: facts.Node, args: Iterable[facts.Node], named: Arguments
) -> facts.Call:
    keywords = tuple(facts.Keyword(at.start, at.end, name, value) for name, value in named.items())
    return facts.Call(at.start, at.end, func, tuple(args), keywords)


def describe(
    index: Index,
    scope: Scope,
    field: Field,
    calls: list[facts.Call],
    types: Iterable[facts.Node] = (),
) -> Field:
    """Fill in what the keywords of `calls` say. `types` are the nodes that give its type."""
    given = {name: node for call in reversed(calls) for name, node in _keywords(call).items()}
    field.options = literals(index, scope, given)
    field.type_name = field.type_name or field.declared_as.rpartition(".")[2].lower()
    stamped = True in (field.options.get("auto_now"), field.options.get("auto_now_add"))
    source = next((name for name in _DEFAULTS if name in given), None)
    if stamped:
        field.filled_by = "clock"
    elif source is not None:
        _read_default(index, scope, field, given[source], source in _DEFAULTS[-2:])
    field.refreshed = field.options.get("auto_now") is True or "onupdate" in given
    field.enumerated = (
        field.options.get("choices") is not None
        or "enum" in field.type_name
        or any(_is_enumeration(index, scope, node) for node in walk(types))
    )
    return field


def literals(index: Index, scope: Scope, given: Arguments) -> dict[str, object]:
    values = {name: index.constant(scope, node) for name, node in given.items()}
    return {
        name: Computed(last_name(node))
        if values[name] is None and not isinstance(node, facts.Constant)
        else values[name]
        for name, node in given.items()
    }


def _is_enumeration(index: Index, scope: Scope, node: facts.Node) -> bool:
    if not isinstance(node, facts.Name | facts.Attribute):
        return False
    found = index.resolve(scope, node)
    if isinstance(found, ClassInfo):
        return any(base.startswith("enum.") for base in index.library_bases(found))
    return last_name(node) in ("Enum", "ENUM", "Literal")


def _read_default(index: Index, scope: Scope, field: Field, node: facts.Node, sql: bool) -> None:
    parts = list(walk([node], bodies=True))
    function = index.resolve(scope, node)
    if isinstance(function, FunctionInfo):
        parts += walk(function.node.body.get())
    names = {last_name(part) for part in parts}
    texts = [p.value.lower() for p in parts if type(p) is facts.Constant and type(p.value) is str]
    if sql or not names.isdisjoint(("func", "fn", "text", "SQL", "Now")):
        words = [*texts, *map(str.lower, names)]
        if any(word.startswith(_SQL_CLOCKS) or "(now()" in word for word in words):
            field.filled_by = "database clock"
        elif any(word.partition("(")[0] in _RANDOM for word in (*texts, *names)):
            field.filled_by = "random"
    elif not isinstance(node, facts.Call):  # a call is made once, when the class is defined
        if not _RANDOM.isdisjoint(names):
            field.filled_by = "random"
        elif any(name in _CLOCKS or name.endswith("_now") for name in names):
            field.filled_by = "clock"
    if not field.filled_by and field.default is None and not isinstance(node, facts.Constant):
        field.filled_by = "other"


def covered_rows(
    index: Index, scope: Scope, model: Model | None, node: facts.Node | None
) -> tuple[tuple[str, object], ...]:
    """A partial index's condition as `TableIndex.where` has it; () if it is any more than that."""
    pairs = list(_equalities(index, scope, node)) if node else []
    if any(isinstance(value, Computed) and value != NOT_NULL for _, value in pairs):
        return ()
    found = [model.find_field(name) if model else None for name, _ in pairs]
    return tuple((f.name if f else name, v) for f, (name, v) in zip(found, pairs, strict=True))


def _equalities(index: Index, scope: Scope, node: facts.Node) -> Iterator[tuple[str, object]]:
    def value_of(given: facts.Node) -> object:
        value = index.constant(scope, given)
        return value if value is not None or type(given) is facts.Constant else Computed("")

    match node:
        case facts.Binary(op="&", operands=parts):
            for part in parts:
                yield from _equalities(index, scope, part)
        case facts.Compare(ops=("==",), operands=(column, given)):
            yield last_name(column), value_of(given)
        case facts.Call(func=facts.Attribute(value=column, name="is_"), args=(given,)):
            yield last_name(column), value_of(given)
        case facts.Call(args=()) if last_name(node) == "Q":
            for name, given in _keywords(node).items():
                if name.endswith("__isnull"):
                    yield name.removesuffix("__isnull"), None if value_of(given) else NOT_NULL
                else:
                    yield name, Computed("") if "__" in name else value_of(given)
        case facts.Call(args=(facts.Constant(value=str(sql)),)) | facts.Constant(value=str(sql)):
            match sql.lower().split():
                case [name, "is", "null"]:
                    yield name, None
                case [name, "is", "not", "null"]:
                    yield name, NOT_NULL
                case [name] | [name, "=" | "is", "true"]:
                    yield name, True
                case ["not", name] | [name, "=" | "is", "false"]:
                    yield name, False
                case _:
                    yield "", Computed("")
        case _:
            yield "", Computed("")


def where_option(call: facts.Call) -> facts.Node | None:
    """The condition of a partial index, by any ORM's keyword for it."""
    dialects = (k.value for k in call.keywords if (k.name or "").endswith("where"))
    return keyword(call, "condition") or next(dialects, None)
