"""Python's built-ins and standard library, as far as rows pass through them."""

from __future__ import annotations

from pagelint.flow.database import rows
from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import (
    attributes,
    calls,
    containers,
    expressions,
    loops,
    numbers,
    origins,
    targets,
)
from pagelint.flow.python.branches import each
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    FALSE,
    NEVER,
    NONE,
    TRUE,
    UNKNOWN,
    AggregateResult,
    Choice,
    Const,
    FieldValue,
    Instance,
    Items,
    Many,
    Mapping,
    Row,
    Super,
    Term,
    Text,
    Unknown,
    Value,
    flagged,
    flags_of,
    items,
    lookup,
    many,
    mapping,
    number_flags,
    options,
    string,
    unknown,
    with_attribute,
)
from pagelint.flow.values.merging import MAX_OPTIONS, join
from pagelint.flow.values.query import PARAM, REQUEST, ROW, STEP, Query
from pagelint.project import hints
from pagelint.project.symbols import ClassInfo, External
from pagelint.source.places import Span
from pagelint.syntax.usage import path_of

LIBRARY = Library(watches=("jinja2",))
_EMPTY: dict[str, Value] = {
    "builtins.list": Items(()),
    "builtins.set": Items(()),
    "builtins.dict": Mapping(),
}


def _builtins(*names: str) -> list[str]:
    return [f"builtins.{name}" for name in names]


def _items(frame: Frame, call: Call, index: int = 0) -> Many:
    return loops.iterate(frame, call.get(index) or Items(()), call.site, call.node(index))


def _derived(source: Many, item: Value | None = None) -> Many:
    return many(item or source.item, source.over, source.query, source.size)


@LIBRARY.function("builtins.len")
def _len(frame: Frame, call: Call) -> Value:
    def measure(value: Value) -> Value:
        if isinstance(value, Instance):
            return calls.send(frame, value, Call(call.site, name="__len__"))
        return rows.measure(frame, value, call.site, call.node(0))

    given = call.get(0) or UNKNOWN
    # Most lengths are of strings and lists. Only these may be of a query at another time.
    if isinstance(given, Choice) or frame.as_passed(path_of(call.node(0))):
        origins.note_other(frame, given, "len", call.site)
    return each(given, measure)


@LIBRARY.function(*_builtins("list", "tuple"), "collections.deque")
def _list(frame: Frame, call: Call) -> Value:
    first = call.get(0) or Items(())
    return first if isinstance(first, Items) else _items(frame, call)


@LIBRARY.function(
    *_builtins("set", "frozenset", "reversed", "iter", "aiter"),
    *("itertools.cycle", "tqdm.tqdm"),
)
def _same_items(frame: Frame, call: Call) -> Value:
    given = call.get(0)
    if call.name.endswith("set") and isinstance(given, Items) and all(map(string, given.items)):
        return given  # as a set that is written out is
    return _derived(_items(frame, call)) if call.args else Items(())


@LIBRARY.function("builtins.sorted")
def _sorted(frame: Frame, call: Call) -> Value:
    written = call.get(0)
    if isinstance(written, Items) and len(written.items) == 3 and not call.keywords:
        bounds = [item for item in written.items if isinstance(item, Const)]
        if len(bounds) == 2:  # `sorted((1, size, 100))[1]` keeps the size between the two
            return Many(numbers.smallest(written.items), "fixed")
    return _derived(loops.apply_key(frame, call.get(0) or UNKNOWN, call, call.site_of(0)))


@LIBRARY.function("itertools.groupby")
def _groupby(frame: Frame, call: Call) -> Value:
    source = loops.apply_key(frame, call.get(0) or UNKNOWN, call, call.site_of(0))
    return many(items((UNKNOWN, _derived(source))), "unknown")


@LIBRARY.function("itertools.batched", "more_itertools.chunked")
def _batched(frame: Frame, call: Call) -> Value:
    return many(_derived(_items(frame, call)), "fixed")


@LIBRARY.function("builtins.min", "builtins.max")
def _extreme(frame: Frame, call: Call) -> Value:
    if len(call.args) == 1:
        written = call.args[0]
        if isinstance(written, Items) and call.name.endswith("min") and not call.keywords:
            return numbers.smallest(written.items)
        return loops.apply_key(frame, call.args[0], call, call.site_of(0)).item
    if call.name.endswith("min"):
        return numbers.smallest(call.args)
    counted = [
        value for value in call.args if isinstance(value, (Term, FieldValue, AggregateResult))
    ]
    return counted[0] if len(counted) == 1 else unknown(call.flags)  # as in `max(0, n - 1)`


@LIBRARY.function(*_builtins("sum", "any", "all"))
def _fold(frame: Frame, call: Call) -> Value:
    source = _items(frame, call)
    if call.name.endswith("sum") and source.item == Const(1):
        return rows.measure(frame, source, call.site, None)
    return UNKNOWN


@LIBRARY.function("builtins.next", "builtins.anext")
def _next(frame: Frame, call: Call) -> Value:
    item, default = flagged(_items(frame, call).item, ROW if frame.repetitions else 0), call.get(1)
    return item if default is None or isinstance(default, Const) else join((item, default))


@LIBRARY.function("builtins.enumerate")
def _enumerate(frame: Frame, call: Call) -> Value:
    source = _items(frame, call)
    return _derived(source, items((UNKNOWN, source.item)))


@LIBRARY.function("builtins.zip", "itertools.zip_longest")
def _zip(frame: Frame, call: Call) -> Value:
    sources = [_items(frame, call, index) for index in range(len(call.args))]
    if not sources:
        return UNKNOWN
    shortest = min(sources, key=lambda source: ("fixed", "rows", "unknown").index(source.over))
    return _derived(shortest, items(source.item for source in sources))


@LIBRARY.function("itertools.chain")
def _chain(frame: Frame, call: Call) -> Value:
    sources = [_items(frame, call, index) for index in range(len(call.args))]
    return containers.extended(Items(()), sources)


@LIBRARY.function("builtins.map", "builtins.filter")
def _map(frame: Frame, call: Call) -> Value | None:
    if len(call.args) != 2:
        return None
    source = _items(frame, call, 1)
    mapped = loops.apply(frame, call.args[0], source, call.site_of(1), call.site_of(0))
    return mapped if call.name.endswith("map") else _derived(source)


@LIBRARY.function("builtins.range", "itertools.count")
def _range(frame: Frame, call: Call) -> Value:
    ends = [end.value for end in call.args if type(end) is Const and type(end.value) is int]
    # With a step, or with no end, it numbers batches.
    if len(call.args) not in (1, 2) or call.name.endswith("count"):
        return Many(unknown(STEP), "fixed")
    if len(ends) < len(call.args):
        chosen = call.flags & (REQUEST | PARAM)
        return Many(unknown(STEP | chosen), "unknown")
    size = ends[-1] - sum(ends[:-1])
    if size <= loops.FEW_TURNS:
        return Many(unknown(STEP), "fixed")
    return Many(unknown(STEP), "unknown", size=size)


@LIBRARY.function(*_builtins("int", "abs", "float", "round", "str"), "copy.copy", "copy.deepcopy")
def _same_value(frame: Frame, call: Call) -> Value:
    first = call.get(0) or UNKNOWN
    if call.name.endswith("str"):
        calls.show(frame, first, call.site)
    if call.name.startswith("copy") or isinstance(first, (FieldValue, AggregateResult)):
        return first
    if isinstance(first, Const) and isinstance(first.value, int) and call.name.endswith("int"):
        return first
    return unknown(number_flags(first))


@LIBRARY.function("typing.cast")
def _cast(frame: Frame, call: Call) -> Value | None:
    return call.get(1)


@LIBRARY.function("builtins.bool")
def _bool(frame: Frame, call: Call) -> Value:
    value, node = call.get(0), call.node(0)
    if node is not None and isinstance(value, Query | Choice):
        expressions.ask_truth(frame, value, node)
    return join((TRUE, FALSE))


@LIBRARY.function("sys.exit", "os._exit", "os.abort", "builtins.exit", "builtins.quit")
def _exit(frame: Frame, call: Call) -> Value:
    return NEVER


@LIBRARY.function("dataclasses.replace", "copy.replace", "attr.evolve", "attrs.evolve")
def _replaced(frame: Frame, call: Call) -> Value | None:
    return _copy(frame, call.get(0) or UNKNOWN, call)


@LIBRARY.method("model_copy", "copy", "_replace")
def _copy(frame: Frame, original: Value, call: Call) -> Value | None:
    """A copy of a dataclass, a named tuple or a Pydantic model, with some fields changed."""
    if not isinstance(original, Instance):
        return None
    changes = call.keywords
    if call.name in ("model_copy", "copy"):
        changes = getattr(call.get(None, "update"), "entries", ())
    copy: Row | Instance = original
    for name, value in changes:
        copy = with_attribute(copy, name, value)
    return copy


@LIBRARY.function("builtins.dict", "collections.OrderedDict", "collections.defaultdict")
def _dict(frame: Frame, call: Call) -> Value:
    first = call.get(0)
    if call.name.endswith("defaultdict"):
        empty = _EMPTY.get(first.dotted) if isinstance(first, External) else None
        return Mapping(rest=None if empty is None else Many(empty, "fixed"))
    if first is None or isinstance(first, Mapping):
        base = first or Mapping(rest=Many(UNKNOWN) if call.open else None)
        return mapping(base.entries + call.keywords, base.rest)
    source = _items(frame, call)
    return mapping(call.keywords, _derived(source, containers.unpack(source.item, 2)[-1]))


@LIBRARY.function("builtins.locals")
def _locals(frame: Frame, call: Call) -> Value:
    return mapping(frame.names.items())


@LIBRARY.function("builtins.super")
def _super(frame: Frame, call: Call) -> Value:
    owner = frame.function and frame.function.owner
    this = frame.names.get(frame.self_name)
    return each(this, lambda one: Super(one, owner)) if owner and this else UNKNOWN


@LIBRARY.function("builtins.type")
def _type(frame: Frame, call: Call) -> Value | None:
    bases = call.get(1)
    if isinstance(bases, Items) and len(bases.items) == 1:  # a subclass that adds nothing in sight
        return bases.items[0]
    return attributes.class_of(frame, call.args[0]) if len(call.args) == 1 else None


@LIBRARY.function("builtins.isinstance")
def _isinstance(frame: Frame, call: Call) -> Value:
    wanted = call.get(1)
    kinds = wanted.items if isinstance(wanted, Items) else (wanted,)
    value = call.get(0) or UNKNOWN
    if isinstance(value, Row) and not value.guessed:
        cls = attributes.class_of(frame, value)
        if cls is not None and any(kind in frame.index.mro(cls) for kind in kinds):
            return TRUE
    plain = all(isinstance(kind, External) and kind.dotted.startswith("builtins") for kind in kinds)
    never = all(isinstance(one, (Query, Row)) or one == NONE for one in options(value))
    return FALSE if plain and never else UNKNOWN


def _is_ready(frame: Frame, row: Row, name: str) -> bool | None:
    """Whether a query or earlier code has put that attribute on the row."""
    loaded = [*(a.name for a in row.annotations), *(load.attribute for load in row.eager)]
    if name in loaded or lookup(row.attributes, name) is not None:
        frame.hedged = True
        return True
    model = frame.schema[row.model]
    if name in model.members or name in model.relations or model.find_field(name):
        return None
    if rows.is_opaque(row) or (row.eager and hints.PREFETCHED(name)):
        frame.hedged = True
    return None


@LIBRARY.function("builtins.hasattr")
def _hasattr(frame: Frame, call: Call) -> Value:
    owner, name = call.get(0), string(call.get(1))
    if not isinstance(owner, Row) or not name:
        return UNKNOWN
    if _is_ready(frame, owner, name):
        return TRUE
    return FALSE if _lacks_prefetch(owner, name) else UNKNOWN


@LIBRARY.attribute("__dict__")
def _own_attributes(frame: Frame, owner: Value, name: str, site: Span) -> None:
    """As with `hasattr`, the code looks for what a query or earlier code may have put there."""
    if isinstance(owner, Row) and (owner.annotations or owner.attributes or rows.is_opaque(owner)):
        frame.hedged = True


def _lacks_prefetch(row: Row, name: str) -> bool:
    """Whether only an eager load would have set the attribute, and the row has had none."""
    return name.startswith("_prefetched") and not (row.eager or row.opaque or row.flags & PARAM)


@LIBRARY.function("builtins.getattr")
def _getattr(frame: Frame, call: Call) -> Value:
    owner, name, default = call.get(0), string(call.get(1)), call.get(2)
    if isinstance(names := _names(frame, owner, call.get(1)), Choice) or (names and not name):
        first, rest = call.args[0], call.args[2:]
        return each(names, lambda one: _getattr(frame, replace(call, args=(first, one, *rest))))
    if owner is None or name is None:
        return unknown(flags_of(owner))
    if isinstance(owner, Row) and default is not None:
        # A query as the default is only for rows that have nothing better.
        ready = _is_ready(frame, owner, name)
        if not ready and _lacks_prefetch(owner, name):
            return default
        if ready or (frame.hedged and any(isinstance(one, Query) for one in options(default))):
            default = None
    if isinstance(owner, External) and string(default) and "settings" in owner.dotted.split("."):
        setting = frame.index.setting(name)
        chosen = setting and frame.index.constant(setting.scope, setting.value)
        return Const(chosen) if isinstance(chosen, str) else default or UNKNOWN
    found = attributes.read(frame, owner, name, call.site, node=call.node(0))
    if isinstance(owner, Row) and isinstance(found, Unknown) and _is_counted(owner, name):
        return replace(found, known="not None")  # so a fallback for None is not taken
    return found if default is None or default == NONE else join([found, default])


def _is_counted(row: Row, name: str) -> bool:
    return any(one.name == name and one.function == "count" for one in row.annotations)


def _names(frame: Frame, owner: Value | None, name: Value | None) -> Value | None:
    """The names that `getattr` may be given, if it is not just one."""
    if isinstance(name, Choice):
        return name if isinstance(owner, ClassInfo | Query | Instance) else None
    # `getattr(self, f"by_{kind}")`
    prefix = name.parts[0] if isinstance(name, Text) else None
    if not isinstance(owner, Instance) or not isinstance(prefix, str):
        return None
    members = {one for base in frame.index.ancestors(owner.cls) for one in base.names}
    found = sorted(one for one in members if one.startswith(prefix))
    return join(map(Const, found)) if 0 < len(found) <= MAX_OPTIONS else None


@LIBRARY.function("builtins.setattr")
def _setattr(frame: Frame, call: Call) -> Value:
    if len(call.args) == 3 and (name := string(call.args[1])):
        targets.set_attribute(frame, call.node(0), call.args[0], name, call.args[2])
    return NONE
